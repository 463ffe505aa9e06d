"""Units of dose and strength."""

from functools import cache
from typing import NamedTuple

from rxlucid.core.knowledge import CORE_DATA, listed, read_rows, spelling_key


class Unit(NamedTuple):
    name: str  # Singular, as results spell it.
    plural: str
    kind: str  # `count` for things that are counted; otherwise units of one kind convert.
    size: float  # In mg for a mass, in mL for a volume.
    ucum: str
    spellings: tuple[str, ...]


@cache
def unit_table() -> dict[str, Unit]:
    return {
        row["unit"]: Unit(
            row["unit"],
            row["plural"],
            row["kind"],
            float(row["size"]),
            row["ucum"],
            tuple(listed(row["spellings"])),
        )
        for row in read_rows(CORE_DATA / "units.tsv")
    }


@cache
def unit_spellings() -> dict[str, Unit]:
    return {spelling: unit for unit in unit_table().values() for spelling in unit.spellings}


def find_unit(word: str) -> Unit | None:
    """The unit that a word names (`TABS`, `gm`, `IU`), or None."""
    return unit_spellings().get(spelling_key(word))


def convert(value: float, unit: str | None, to: str | None) -> float | None:
    """An amount in another unit, or None where the two do not convert (mg and mL; tablets and mg)."""
    if unit == to:
        return value
    source, target = unit_table().get(unit or ""), unit_table().get(to or "")
    if source is None or target is None or source.kind != target.kind or source.kind == "count":
        return None
    return round(value * source.size / target.size, 9)
