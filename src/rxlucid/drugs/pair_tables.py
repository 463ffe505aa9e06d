"""A site's tables of drug pairs: those that add interactions, and those that regrade or silence them.

A table maps each key (see subjects.py) to its partners, and each partner to [rank, effect, advice].
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

from rxlucid.drugs.alerts import Finding
from rxlucid.drugs.subjects import ATC_KEY, CLASS_KEY, Part

PAIR_KINDS = ("ddinter", "twosides", "pairs")
OVERRIDES = "overrides"
Partners = Mapping[str, Sequence[Any]]

# How narrowly a key names a drug. An ATC class counts by the length of its code, 1 to 7.
_CLASS_DEPTH, _INGREDIENT_DEPTH, _COMBINATION_DEPTH = 4, 16, 17


class PairTable:
    def __init__(self, source: str, entries: Mapping[str, Partners]) -> None:
        self.source, self._entries = source, entries
        self.partners = lru_cache(maxsize=4096)(entries.__getitem__)

    @cached_property
    def keys(self) -> frozenset[str]:
        return frozenset(self._entries)

    def rows(self, one: Part, other: Part) -> Iterator[tuple[int, Finding]]:
        """The rows that fit two ingredients, each with how narrowly it names them."""
        for key in sorted(one.keys & self.keys):
            partners = self.partners(key)
            for partner in sorted(filter(partners.__contains__, other.keys)):
                rank, effect, advice = partners[partner]
                yield depth(key) + depth(partner), Finding(rank, effect, advice, self.source)


def depth(key: str) -> int:
    if key.startswith(ATC_KEY):
        return len(key) - len(ATC_KEY)
    if key.startswith(CLASS_KEY):
        return _CLASS_DEPTH
    return _COMBINATION_DEPTH if "+" in key else _INGREDIENT_DEPTH


def ruling(overrides: Sequence[PairTable], one: Part, other: Part) -> Finding | None:
    """The site's grade for a pair: that of the row which names it most narrowly, or the worst of equals."""
    rows = [row for table in overrides for row in table.rows(one, other)]
    return max(rows, key=lambda row: (row[0], row[1].rank))[1] if rows else None
