"""Known names that look like words that were not understood."""

import sys
from bisect import bisect_left
from functools import cache, lru_cache

from rapidfuzz import fuzz, process

from rxlucid.drugs.lexicon import Role, Term, name_key, terms

MOST_OFFERED = 3  # For each word.
LEAST_SIMILARITY = 75
SHORTEST_WORD = 4  # Letters. Almost any shorter word is one slip away from some name.


@lru_cache(maxsize=4096)
def look_alikes(words: tuple[str, ...]) -> tuple[str, ...]:
    """Names that the words may be a misspelling or the beginning of, likeliest first."""
    keys = [name_key(word) for word in words]
    if len(keys) > 1:  # One name may have been split, or have two words.
        keys.insert(0, "".join(keys))
    return tuple(dict.fromkeys(name for key in keys if len(key) >= SHORTEST_WORD for name in _like(key)))


def _like(key: str) -> list[str]:
    names, keys = _names(), _keys()
    hits = process.extract(key, keys, scorer=fuzz.ratio, score_cutoff=LEAST_SIMILARITY, limit=10)
    similar = [hit[0] for hit in hits]
    begun = sorted(keys[bisect_left(keys, key) : bisect_left(keys, key + chr(sys.maxunicode))], key=len)
    offered: dict[tuple[str, ...], str] = {}  # One name for each drug.
    for name in (*similar[:1], *begun, *similar[1:]):
        offered.setdefault(names[name][1], names[name][0])
    return list(offered.values())[:MOST_OFFERED]


@cache
def _keys() -> list[str]:
    return sorted(_names())


@cache
def _names() -> dict[str, tuple[str, tuple[str, ...]]]:
    return {
        key: (term.spelling.partition("@")[0], term.entry.ingredients if term.entry else (term.label,))
        for key, term in terms().items()
        if term.role in (Role.DRUG, Role.CLASS) and not _is_cut_short(term)
    }


def _is_cut_short(term: Term) -> bool:
    """`Isosorbide mono` is read, but the whole name is the one to offer."""
    whole = term.entry.ingredients[0] if term.entry else ""
    return whole != term.spelling and whole.startswith(term.spelling)
