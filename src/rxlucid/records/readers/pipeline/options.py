"""The choices that shape an import."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from rxlucid.core.dates import DateOrder

Level = Literal["ingredient", "atc3", "atc4"]
Period = Literal["day", "month", "year"]
Preset = Literal["paper"]


@dataclass(frozen=True)
class Options:
    level: Level = "ingredient"
    min_visits: int = 1
    preset: Preset | None = None
    visit_by: Period | None = None  # None goes by the source's own visits.
    date_order: DateOrder | None = None
    labs: bool = True
    same_day_labs: bool = (
        False  # The user vouches that a lab with no clock time came before that day's orders.
    )
    missing: Sequence[str] = ()
    without: Sequence[str] = ()  # Tables of MIMIC or OMOP to do without.
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # For a table: the names of each role.
    one_visit: bool = False
    fill_down: bool | None = None  # None refuses a table that seems to need it.
    split_on: str | None = None
    id_system: str | None = None  # For FHIR: the identifier that becomes patient_id.
    carry_conditions: bool = True
    code_patterns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # For MEDS.
