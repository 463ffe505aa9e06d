"""Many patients, held as columns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlucid.core.ragged import members
from rxlucid.records.codes import VISIT_LISTS

SOURCE_TYPE = pl.Enum([source.value for source in VISIT_LISTS])
PATIENT_SCHEMA = pl.Schema(
    {
        "patient_id": pl.String(),
        "sex": pl.Enum(["female", "male", "other"]),
        "allergies": pl.List(pl.String),
        "active_medications": pl.List(pl.String),
    }
)
VISIT_SCHEMA = pl.Schema({"patient": pl.UInt32(), "date": pl.Datetime("us"), "age": pl.Float32()})
EVENT_SCHEMA = pl.Schema({"visit": pl.UInt32(), "source": SOURCE_TYPE, "code": pl.Categorical()})
PART_EVENTS = 1_000_000
_MICROSECONDS_A_DAY = 86_400 * 10**6


@dataclass(frozen=True, eq=False)
class Cohort:
    """Three tables, each pointing to row numbers of the one before it.

    Visits are grouped by patient and in time order; events are grouped by visit. Make one with `assemble`.
    """

    patients: pl.DataFrame
    visits: pl.DataFrame
    events: pl.DataFrame
    code_names: Mapping[str, str] = field(default_factory=dict)
    origin: str | None = None  # The file that it came from, for messages.

    @classmethod
    def assemble(
        cls,
        patients: pl.DataFrame,
        visits: pl.DataFrame,
        events: pl.DataFrame,
        code_names: Mapping[str, str] | None = None,
        origin: str | None = None,
    ) -> "Cohort":
        """Build a cohort from tables in any order; an optional column that is absent becomes null."""
        visits, events = _conformed(visits, VISIT_SCHEMA), _conformed(events, EVENT_SCHEMA)
        order = _time_order(visits)
        if (np.diff(order) < 0).any():
            visits = visits[order]
            events = events.with_columns(visit=pl.Series(np.argsort(order), dtype=pl.UInt32)[events["visit"]])
        if (np.diff(events["visit"].to_numpy().astype(np.int64)) < 0).any():
            events = events.sort("visit", maintain_order=True)
        return cls(_conformed(patients, PATIENT_SCHEMA), visits, events, code_names or {}, origin)

    @classmethod
    def joined(cls, parts: Sequence["Cohort"]) -> "Cohort":
        """The patients of parts of one source, in order."""
        if len(parts) == 1:
            return parts[0]
        return cls(
            pl.concat([part.patients for part in parts], rechunk=True),
            _pointing_past([part.visits for part in parts], "patient", [len(part) for part in parts]),
            _pointing_past([part.events for part in parts], "visit", [len(part.visits) for part in parts]),
            parts[0].code_names,
            parts[0].origin,
        )

    def __len__(self) -> int:
        return len(self.patients)

    def __repr__(self) -> str:
        return f"Cohort({len(self):,} patients, {len(self.visits):,} visits)"

    @property
    def is_simulated(self) -> bool:
        """The simulator marks its patients' ids, and the mark survives any file."""
        return bool(self.patients["patient_id"].str.starts_with("sim-").any())

    @property
    def visit_offsets(self) -> NDArray[np.int64]:
        """Patient i has the visits from offsets[i] up to offsets[i + 1]."""
        return _offsets(self.visits["patient"], len(self))

    def filter(self, keep: NDArray[np.bool_]) -> "Cohort":
        """The patients for whom `keep` is true."""
        return self.take(np.flatnonzero(keep))

    def take(self, patients: NDArray[np.int64]) -> "Cohort":
        """These patients in this order, with little memory beyond that of the result."""
        visit_offsets, event_offsets = self.visit_offsets, _offsets(self.events["visit"], len(self.visits))
        parts, step = [], self._patients_with(PART_EVENTS)
        for start in range(0, max(len(patients), 1), step):
            some = patients[start : start + step]
            visits, numbers = _pointing_to(self.visits, "patient", visit_offsets, some)
            events, _ = _pointing_to(self.events, "visit", event_offsets, numbers)
            parts.append(Cohort(self.patients[some], visits, events, self.code_names, self.origin))
        return Cohort.joined(parts)

    def parts(self, events: int = PART_EVENTS) -> Iterator["Cohort"]:
        """Consecutive slices of about this many events."""
        step = self._patients_with(events)
        return (self.slice(start, start + step) for start in range(0, max(len(self), 1), step))

    def _patients_with(self, events: int) -> int:
        return max(events * len(self) // (len(self.events) + len(self) + 1), 1)

    def slice(self, start: int, stop: int) -> "Cohort":
        """The patients from `start` up to `stop`, at a cost that does not depend on the others."""
        if start == 0 and stop >= len(self):
            return self
        visits, first_visit = _pointing_between(self.visits, "patient", start, stop)
        events, _ = _pointing_between(self.events, "visit", first_visit, first_visit + len(visits))
        return Cohort(self.patients[start:stop], visits, events, self.code_names, self.origin)

    def to_frame(self) -> pl.DataFrame:
        """One row a patient, in the nested layout of the files."""
        events = self.events.lazy().with_columns(pl.col("code").cast(pl.String))
        lists = [pl.col("code").filter(source=source.value).alias(key) for source, key in VISIT_LISTS.items()]
        has_times = (self.visits["date"].dt.truncate("1d") != self.visits["date"]).any()
        visits = (
            self.visits.lazy()
            .with_row_index("visit")
            .join(events.group_by("visit").agg(lists), "visit", "left", maintain_order="left")
            .with_columns(
                pl.col(VISIT_LISTS.values()).fill_null([]),
                pl.col("date").dt.to_string("%Y-%m-%dT%H:%M:%S" if has_times else "%Y-%m-%d"),
            )
            .group_by("patient")
            .agg(visits=pl.struct("date", "age", *VISIT_LISTS.values()))
        )
        patients = self.patients.lazy().with_row_index("patient").with_columns(pl.col("sex").cast(pl.String))
        if self.code_names:
            patients = patients.join(self._names_by_patient(), "patient", "left", maintain_order="left")
        patients = patients.join(visits, "patient", "left", maintain_order="left")
        return patients.with_columns(pl.col("visits").fill_null([])).drop("patient").collect()

    def _names_by_patient(self) -> pl.LazyFrame:
        """Each patient carries the names of their own codes, so any part of a file stands alone."""
        names = pl.LazyFrame({"code": list(self.code_names), "name": list(self.code_names.values())})
        return (
            self.events.lazy()
            .join(names.cast({"code": pl.Categorical}), "code", maintain_order="left")
            .with_columns(patient=pl.lit(self.visits["patient"]).gather("visit"))
            .unique(["patient", "code"], keep="first", maintain_order=True)
            .group_by("patient")
            .agg(code_names=pl.struct(pl.col("code").cast(pl.String), "name"))
        )


def _conformed(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    if table.columns == schema.names() and table.dtypes == schema.dtypes():
        return table
    absent = [pl.lit(None).alias(name) for name in schema if name not in table.columns]
    return table.with_columns(absent).select(schema.names()).cast(schema)


def _time_order(visits: pl.DataFrame) -> NDArray[np.int64]:
    """By patient and time. An undated visit keeps its place, and so does one with no time within its day."""
    patient, dates = visits["patient"].to_numpy(), visits["date"].to_numpy()
    dated, time = ~np.isnat(dates), dates.view(np.int64)
    order = np.argsort(patient, kind="stable")
    movable = order[dated[order]]
    if ((np.diff(time[movable]) < 0) & (np.diff(patient[movable]) == 0)).any():
        day, time_of_day = np.divmod(time, _MICROSECONDS_A_DAY)
        for moves, key in ((dated, day), (dated & (time_of_day > 0), time)):
            movable = order[moves[order]]
            order[moves[order]] = movable[np.lexsort((key[movable], patient[movable]))]
    return order


def _offsets(pointers: pl.Series, count: int) -> NDArray[np.int64]:
    return np.searchsorted(pointers.to_numpy(), np.arange(count + 1, dtype=np.uint32))


def _pointing_to(
    table: pl.DataFrame, pointer: str, offsets: NDArray[np.int64], owners: NDArray[np.int64]
) -> tuple[pl.DataFrame, NDArray[np.int64]]:
    owner, rows = members(offsets, owners)
    return table[rows].with_columns(pl.Series(pointer, owner, pl.UInt32)), rows


def _pointing_past(tables: Sequence[pl.DataFrame], pointer: str, counts: Sequence[int]) -> pl.DataFrame:
    firsts = accumulate(counts, initial=0)
    return pl.concat([table.with_columns(table[pointer] + next(firsts)) for table in tables])


def _pointing_between(table: pl.DataFrame, pointer: str, start: int, stop: int) -> tuple[pl.DataFrame, int]:
    first, last = (table[pointer].search_sorted(bound, side="left") for bound in (start, stop))
    return table[first:last].with_columns(pl.col(pointer) - start), first
