"""From a drug name, order string or code to its ingredients."""

from __future__ import annotations

import re
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from rxlucid.drugs.drug import Drug, DrugKind

if TYPE_CHECKING:
    from rxlucid.core.routes import Route

__all__ = ["Drug", "DrugKind", "ingredient_names", "resolve"]


@cache
def _names() -> dict[str, tuple[str, tuple[str, ...]]]:
    names = {}
    for line in (Path(__file__).parent / "data" / "ingredients.tsv").read_text().splitlines()[1:]:
        name, codes, others, brands = line.split("\t")
        for spelling in filter(None, [name, *others.split("|"), *brands.split("|")]):
            names[spelling.split("@")[0].lower()] = (
                name,
                tuple(code.split("@")[0] for code in filter(None, codes.lstrip("~").split("|")[:1])),
            )
    return names


def ingredient_names() -> frozenset[str]:
    """Every canonical ingredient name."""
    return frozenset(name for name, _ in _names().values())


@lru_cache(maxsize=65536)
def resolve(text: str, route: Route | None = None) -> Drug:
    """Read a name, order string or code; `route` is the one that the order gives apart from the name."""
    words = [text.lower()] if text.lower() in _names() else re.findall(r"[a-z]{3,}", text.lower())
    found = dict(_names()[word] for word in words if word in _names())
    leftover = tuple(word for word in words if word not in _names())
    kind = DrugKind.DRUG if found else DrugKind.UNKNOWN
    atc = tuple(code for codes in found.values() for code in codes)
    return Drug(text, kind, tuple(sorted(found)), route, None, atc, leftover)
