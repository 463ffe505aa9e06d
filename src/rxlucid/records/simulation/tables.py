"""The simulator's model-authored tables: conditions, the therapies that they call for, and allergies."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.records.codes import Source
from rxlucid.records.simulation.shapes import shape_named

DATA = Path(__file__).with_name("data")
UNEXPLAINED = "unexplained"  # The row of a formulary that holds the drugs given for no reason.


@dataclass(frozen=True)
class Condition:
    """A diagnosis or a procedure."""

    source: Source
    code: str
    rate: float  # The chance at a first visit, at the age of 60, before sex and risks.
    persists: float  # The chance that it is still there at the next visit.
    youngest: int
    oldest: int
    per_decade: float
    female_share: float
    needs: list[str]  # Any one of these.
    risks: dict[str, float]
    therapies: dict[str, float]


@dataclass(frozen=True)
class Therapy:
    """Products that stand in for one another; a patient takes one of them at most."""

    name: str
    products: list[tuple[str, ...]]  # Each product's ingredients.
    shares: list[float]
    after: list[str]  # Therapies that it is added to.
    avoid: list[str]  # Conditions and therapies that rule it out.
    indications: dict[str, float]  # The chance of starting it, by the code of the condition.

    @property
    def drugs(self) -> frozenset[str]:
        return frozenset(drug for product in self.products for drug in product)


@dataclass(frozen=True)
class Allergy:
    name: str
    rate: float
    avoided: frozenset[str]


@dataclass(frozen=True)
class Tables:
    """Each condition and therapy comes after those that it depends on."""

    conditions: dict[str, Condition]
    therapies: dict[str, Therapy]
    unexplained: Therapy
    allergies: list[Allergy]

    @property
    def drugs(self) -> list[str]:
        return sorted({drug for therapy in self.therapies.values() for drug in therapy.drugs})


@cache
def load_tables(shape_name: str) -> Tables:
    shape = shape_named(shape_name)
    conditions = {row["code"]: _condition(row) for row in read_rows(DATA / f"{shape.name}_conditions.tsv")}
    formulary = {
        row["therapy"]: _therapy(row, conditions.values())
        for row in read_rows(DATA / f"{shape.formulary}_therapies.tsv")
    }
    used = {name: therapy for name, therapy in formulary.items() if therapy.indications}
    condition_order = _ordered({code: [*one.needs, *one.risks] for code, one in conditions.items()})
    therapy_order = _ordered({name: [*one.after, *one.avoid] for name, one in used.items()})
    return Tables(
        {code: conditions[code] for code in condition_order},
        {name: used[name] for name in therapy_order},
        formulary[UNEXPLAINED],
        [
            Allergy(row["allergy"], float(row["rate"]), frozenset(listed(row["avoided"])))
            for row in read_rows(DATA / "allergies.tsv")
        ],
    )


def age_range(cell: str) -> tuple[int, int]:
    youngest, oldest = cell.split("-")
    return int(youngest), int(oldest)


def _ordered(depends_on: Mapping[str, list[str]]) -> list[str]:
    return [name for name in TopologicalSorter(depends_on).static_order() if name in depends_on]


def _weighted(cell: str) -> dict[str, float]:
    """Read `a: 3|b: 1`; a name without a number weighs 1."""
    parts = (entry.partition(": ") for entry in listed(cell))
    return {name: float(weight or 1) for name, _, weight in parts}


def _condition(row: dict[str, str]) -> Condition:
    youngest, oldest = age_range(row["ages"])
    return Condition(
        source=Source(row["source"]),
        code=row["code"],
        rate=float(row["rate"]),
        persists=float(row["persists"]),
        youngest=youngest,
        oldest=oldest,
        per_decade=float(row["per_decade"]),
        female_share=float(row["female"]),
        needs=listed(row["needs"]),
        risks=_weighted(row["risks"]),
        therapies=_weighted(row["therapies"]),
    )


def _therapy(row: dict[str, str], conditions: Iterable[Condition]) -> Therapy:
    name, shares = row["therapy"], _weighted(row["drugs"])
    return Therapy(
        name=name,
        products=[tuple(product.split(" + ")) for product in shares],
        shares=list(shares.values()),
        after=listed(row["after"]),
        avoid=listed(row["avoid"]),
        indications={one.code: one.therapies[name] for one in conditions if name in one.therapies},
    )
