"""ATC classes: their names and their members."""

import re
from bisect import bisect_left
from functools import cache, lru_cache
from typing import NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.drugs import catalog
from rxlucid.drugs.catalog import CODE_LENGTHS, DRUG_DATA, Code, Entry

CODE_SHAPE = re.compile(r"[A-Z](\d\d([A-Z]([A-Z](\d\d)?)?)?)?")


class Member(NamedTuple):
    """An ingredient of a class. `route` is None where the class holds its systemic forms."""

    ingredient: str
    route: Route | None


def at_level(code: str, level: int) -> str | None:
    """The class of a code at level 1 to 5; None where the code is coarser than that."""
    length = CODE_LENGTHS[level - 1]
    return code[:length] if len(code) >= length else None


def current(code: str) -> str:
    """Today's spelling of a code that an earlier edition of ATC filed elsewhere."""
    return _moved().get(code, code)


def class_name(code: str) -> str | None:
    """The name of a class of level 1 to 4, or None where we do not know the class."""
    found = catalog.atc_classes().get(code.upper())
    return found.name if found else None


@lru_cache(maxsize=4096)
def members(code: str) -> tuple[Member, ...]:
    """The ingredients of a class, each with the route by which it belongs there.

    The partners in a combination count only where the class holds nothing but combinations:
    hydrochlorothiazide is a member of C09B (ACE inhibitor combinations), but not of C09.
    """
    found = filed_under(code)
    single = [(entry, own) for entry, own in found if len(entry.ingredients) == 1 and not own.shared]
    unique = {
        Member(name, own.routes[0])
        for entry, own in found
        for name in entry.ingredients
        if len(entry.ingredients) == 1 or not single
    }
    return tuple(sorted(unique, key=lambda member: (member.ingredient, member.route or "")))


def filed_under(code: str) -> list[tuple[Entry, Code]]:
    """Every ingredient and product in a class of any level, with its code there."""
    code, index = code.upper(), _by_code()
    if len(code) not in CODE_LENGTHS:
        return []
    within = index[bisect_left(index, (code,)) : bisect_left(index, (f"{code}~",))]
    entries = dict(sorted((place, entry) for _, place, entry in within)).values()
    return [(entry, own) for entry in entries for own in entry.codes if own.atc.startswith(code)]


@cache
def _by_code() -> list[tuple[str, int, Entry]]:
    """Each code as the tables write it, with its entry and that entry's place there."""
    entries = enumerate((*catalog.ingredients().values(), *catalog.products()))
    return sorted(
        (code.removeprefix("~"), place, entry) for place, entry in entries for code in listed(entry.atc)
    )


@cache
def _moved() -> dict[str, str]:
    return {row["former"]: row["current"] for row in read_rows(DRUG_DATA / "atc_moved.tsv")}
