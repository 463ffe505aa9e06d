"""Routes of administration, and the words that prescriptions and order fields use for them."""

from enum import StrEnum
from functools import cache
from typing import NamedTuple

from rxlucid.core.knowledge import CORE_DATA, listed, read_rows, spelling_key


class Route(StrEnum):
    BUCCAL = "buccal"
    DIALYSIS = "dialysis"
    ENTERAL = "enteral"
    EPIDURAL = "epidural"
    INHALED = "inhaled"
    INJECTION = "injection"  # Injected, with no word of where.
    INTRA_ARTICULAR = "intra-articular"
    INTRADERMAL = "intradermal"
    INTRAMUSCULAR = "intramuscular"
    INTRAPERITONEAL = "intraperitoneal"
    INTRATHECAL = "intrathecal"
    INTRAVENOUS = "intravenous"
    IRRIGATION = "irrigation"
    NASAL = "nasal"
    OPHTHALMIC = "ophthalmic"
    ORAL = "oral"
    OROMUCOSAL = "oromucosal"
    OTIC = "otic"
    PERINEURAL = "perineural"
    RECTAL = "rectal"
    SUBCUTANEOUS = "subcutaneous"
    SUBLINGUAL = "sublingual"
    TOPICAL = "topical"
    TRANSDERMAL = "transdermal"
    VAGINAL = "vaginal"

    @property
    def systemic(self) -> bool:
        """Whether a drug given this way is usually meant to reach the whole body."""
        return route_table()[self].systemic


class RouteFacts(NamedTuple):
    wording: str  # As a label says it.
    verb: str
    systemic: bool
    snomed: str  # Empty where the table has no code.
    spellings: list[str]  # Safe in running text.
    order_codes: list[str]  # Mean the route only as a field of their own: `ID`, `TOP`, `NG`.


@cache
def route_table() -> dict[Route, RouteFacts]:
    return {
        Route(row["route"]): RouteFacts(
            row["wording"],
            row["verb"],
            row["systemic"] == "yes",
            row["snomed"],
            listed(row["spellings"]),
            listed(row["order_codes"]),
        )
        for row in read_rows(CORE_DATA / "routes.tsv")
    }


@cache
def route_spellings() -> dict[str, Route]:
    return {
        spelling: route
        for route, facts in route_table().items()
        for spelling in facts.spellings + facts.order_codes
    }


def find_route(field: str) -> Route | None:
    """The route that a whole field names (`PO/NG`, `IV DRIP`, `Oral route`), or None."""
    return route_spellings().get(spelling_key(field).removesuffix(" route").removesuffix(" use"))
