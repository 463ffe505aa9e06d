"""The built-in tables of ingredients and products, with their ATC codes by route."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route

DRUG_DATA = Path(__file__).with_name("data")
CODE_LENGTHS = (1, 3, 4, 5, 7)  # Of ATC levels 1 to 5.


class Code(NamedTuple):
    """An ATC code of an entry. The tables write it `~S01ED51@ophthalmic`, with `~` and `@` optional."""

    atc: str
    routes: tuple[Route | None, ...]  # The usual one first; None stands for any systemic route.
    shared: bool  # Other drugs are filed under it too, so the code alone does not name this one.

    @property
    def local(self) -> bool:
        return self.routes[0] is not None and not self.routes[0].systemic


class Entry(NamedTuple):
    """An ingredient, a combination, or a form of one ingredient that has a code of its own."""

    ingredients: tuple[str, ...]
    atc: str  # The cells as the table has them: few of them are ever needed in one run.
    other_names: str
    brands: str

    @property
    def codes(self) -> tuple[Code, ...]:
        return _codes(self.atc)


class AtcClass(NamedTuple):
    name: str
    routes: str  # Of its members, where they differ from those of the class above.


@cache
def ingredients() -> dict[str, Entry]:
    return {
        row["ingredient"]: Entry((row["ingredient"],), row["atc"], row["other_names"], row["brands"])
        for row in read_rows(DRUG_DATA / "ingredients.tsv")
    }


@cache
def products() -> tuple[Entry, ...]:
    return tuple(
        Entry(tuple(listed(row["ingredients"])), row["atc"], row["other_names"], row["brands"])
        for row in read_rows(DRUG_DATA / "products.tsv")
    )


@cache
def combinations() -> dict[tuple[str, ...], Entry]:
    """The products of several ingredients, by their sorted names."""
    return {entry.ingredients: entry for entry in products() if len(entry.ingredients) > 1}


@cache
def atc_classes() -> dict[str, AtcClass]:
    rows = read_rows(DRUG_DATA / "atc_classes.tsv")
    return {row["code"]: AtcClass(row["name"], row["routes"]) for row in rows}


@cache
def _codes(cell: str) -> tuple[Code, ...]:
    codes = []
    for written in listed(cell):
        atc, _, routes = written.removeprefix("~").partition("@")
        names = (routes or _class_routes(atc[:5])).split(",")
        fitting = tuple(None if name == "systemic" else Route(name) for name in names)
        codes.append(Code(atc, fitting, written.startswith("~")))
    return tuple(codes)


@cache
def _class_routes(atc: str) -> str:
    above = (atc_classes().get(atc[:length]) for length in reversed(CODE_LENGTHS))
    return next((one.routes for one in above if one and one.routes), "systemic")
