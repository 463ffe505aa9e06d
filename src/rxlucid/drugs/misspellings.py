"""The names that a word is very likely a misspelling of. Only allergies are read so: a guess adds caution."""

import re
from functools import cache
from typing import NamedTuple

from rapidfuzz import process
from rapidfuzz.distance import OSA

from rxlucid.drugs import catalog
from rxlucid.drugs.lexicon import Role, table_key, terms
from rxlucid.drugs.properties import drug_classes

LETTERS_A_SLIP = 5
LETTERS_A_SLIP_BY_SOUND = 3  # Where the two sound alike, as `penisilin` and `penicillin` do.
SHORTEST_BRAND = 6  # Letters. Many brands are only a slip or two away from an everyday word.
SHORTEST_BEGINNING = 7
_VOWELS = str.maketrans("eiouy", "aaaaa")


class _Name(NamedTuple):
    spelling: str
    is_brand: bool


def meant_by(word: str, *, brands: bool = True) -> list[str]:
    """The nearest names of drugs and classes that start with the same sound, else the one that it begins."""
    if len(word) < LETTERS_A_SLIP:
        return []
    names, reach = _names_by_start().get(_start(word), {}), len(word) // LETTERS_A_SLIP_BY_SOUND
    hits = process.extract(word, list(names), scorer=OSA.distance, score_cutoff=reach, limit=None)
    near = [(slips, names[key]) for key, slips, _ in hits if _is_near(word, key, slips, names[key].is_brand)]
    # "Protein" is no slip for protein C.
    near = [
        (slips, name)
        for slips, name in near
        if (brands or not name.is_brand) and name.spelling.lower().split()[0] != word
    ]
    if near or len(word) < SHORTEST_BEGINNING:
        return [name.spelling for slips, name in near if slips == near[0][0]]
    begun = [key for key in names if key.startswith(word) and key in catalog.ingredients()]
    return sorted(begun, key=len)[:1]


def _is_near(word: str, key: str, slips: int, is_brand: bool) -> bool:
    if is_brand and len(word) < SHORTEST_BRAND:
        return False
    return slips <= min(len(word) // LETTERS_A_SLIP, 1 if is_brand else 2) or _sound(key) == _sound(word)


@cache
def _names_by_start() -> dict[str, dict[str, _Name]]:
    """Each name under its letters alone."""
    names = [
        _Name(term.spelling.partition("@")[0], term.is_brand)
        for term in terms().values()
        if term.role in (Role.DRUG, Role.CLASS)
    ]
    names += [_Name(name, False) for one in drug_classes().values() for name in (one.label, *one.other_names)]
    by_start: dict[str, dict[str, _Name]] = {}
    for name in names:
        key = table_key(name.spelling)
        by_start.setdefault(_start(key), {})[key] = name
    return by_start


def _start(word: str) -> str:
    return _consonants(word[:2])[:1]


def _consonants(word: str) -> str:
    return re.sub("c(?=[eiy])|z", "s", word.replace("ph", "f")).replace("k", "c")


def _sound(word: str) -> str:
    return _consonants(re.sub(r"(.)\1", r"\1", word.removesuffix("e"))).translate(_VOWELS)
