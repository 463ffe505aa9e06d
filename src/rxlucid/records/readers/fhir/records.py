"""What is kept of a FHIR resource."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from rxlucid.records.readers.fhir import elements
from rxlucid.records.readers.fhir.elements import Coding, Json, listed, reference_key
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry
from rxlucid.records.readers.pipeline.ledger import Reason

DEEPEST = 8  # Bundles in Bundles, and mixtures of mixtures.

Reference = tuple[int, str]  # The Bundle that it stands in, and its key.
VisitKey = tuple[str | None, str | None]  # Patient and encounter.


class Person(NamedTuple):
    sex: str | None
    birth: datetime | None
    identifiers: tuple[tuple[str, str], ...]


class Stay(NamedTuple):
    end: datetime | None
    part_of: Reference | None
    is_emergency: bool
    is_open: bool
    cites: tuple[Reference, ...]  # Its conditions.


class Medicine(NamedTuple):
    entry: DrugEntry
    cited: Reference | None = None
    parts: tuple["Medicine", ...] = ()


class Result(NamedTuple):
    test: Coding
    value: float | None
    unit: str | None
    low: float | None
    high: float | None
    flag: str | None
    comparator: str | None
    range: str | None  # As text, where it has no numbers.


@dataclass(slots=True)
class Record:
    id: str
    patient: Reference | None
    encounter: Reference | None
    drop: Reason | None
    version: tuple[float, int]
    time: datetime | None = None
    detail: Any = None  # A Person, Stay, Coding, Medicine, Result or DrugEntry, by the type of resource.
    until: datetime | None = None
    in_use: bool = False
    is_order: bool = False
    is_past: bool = False
    visit: VisitKey = (None, None)  # Where the references lead, once every resource has been read.

    @property
    def patient_id(self) -> str | None:
        return self.visit[0]


def reference_in(reference: Json | None, kind: str, bundle: int) -> Reference | None:
    return (bundle, key) if (key := reference_key(reference, kind)) else None


def concept_and_reference(element: Json, name: str) -> tuple[Json | None, Json | None]:
    both = element.get(name) or {}  # R5 joins the two spellings.
    return (
        element.get(f"{name}CodeableConcept") or both.get("concept"),
        element.get(f"{name}Reference") or both.get("reference"),
    )


def ordered(
    concept: Json | None, reference: Json | None, routes: list[Json], bundle: int, contained: Any
) -> Medicine:
    """The drug of an order, which may cite a Medication in its `bundle` or among those `contained` in it."""
    medicine = _medicine(concept, reference, bundle, contained, 0)
    return medicine._replace(entry=medicine.entry._replace(route=elements.known_route(routes)))


def _medicine(
    concept: Json | None, reference: Json | None, bundle: int, contained: Any, depth: int
) -> Medicine:
    entry = elements.drug_entry(concept or {"text": (reference or {}).get("display")})
    cited = reference_in(reference, "Medication", bundle)
    if cited and cited[1].startswith("#") and depth < DEEPEST:
        for inner in listed(contained):
            if f"#{inner.get('id')}" in (cited[1], f"#{cited[1]}"):
                found = medication(inner, bundle, contained, depth + 1)
                return found._replace(entry=found.entry._replace(names=found.entry.names + entry.names))
    return Medicine(entry, cited)


def medication(resource: Json, bundle: int, contained: Any, depth: int) -> Medicine:
    parts = tuple(
        _medicine(*concept_and_reference(part, "item"), bundle, contained, depth)
        for part in listed(resource.get("ingredient"))
        if part.get("isActive") is not False
    )
    return Medicine(elements.drug_entry(resource.get("code"), resource.get("identifier")), None, parts)
