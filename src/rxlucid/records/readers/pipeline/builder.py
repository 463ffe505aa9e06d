"""Gathering a source's rows into a cohort. Readers give patients, then visits, then facts, and labs last."""

from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, Literal

import polars as pl

from rxlucid.records.codes import Source
from rxlucid.records.readers.pipeline.drug_mapping import DrugMapper
from rxlucid.records.readers.pipeline.labs import ADULT_AGE
from rxlucid.records.readers.pipeline.ledger import REASON_TYPE, Ledger, Reason, because
from rxlucid.records.readers.pipeline.meanings import Meaning
from rxlucid.records.readers.pipeline.options import Options
from rxlucid.records.readers.pipeline.pairs import counted_pairs
from rxlucid.records.readers.pipeline.terms import meanings_of
from rxlucid.records.readers.pipeline.timeline import TIME, Timeline, end_of, with_defaults

Read = Callable[..., Meaning]  # Is given the values of the `spelled` columns, once for each distinct set.
PatientList = Literal["allergies", "active_medications"]

# What happens in the emergency department is recorded before the admission that it leads to.
_BEFORE_A_STAY = timedelta(days=1)
_LABS_BEFORE_A_VISIT = timedelta(days=30)
_NO_ENTRY = 0


class Builder:
    """Rows have `patient_id`, and may have `visit_id`, `time`, and in `drop` a reason to leave them out.

    Each distinct spelling is read once and numbered as an `entry`, so that rows stay in columns.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self.ledger = Ledger()
        self.map_order = DrugMapper(options.level)
        # The safety check needs more than a class.
        self.map_active = DrugMapper("ingredient", keeps_fluids=True)
        self.stays_only = False  # The source is about hospital stays, and rows between them make no visit.
        self.entries: list[tuple[Source | None, Meaning]] = [(None, Meaning())]
        self.facts: list[tuple[str, pl.DataFrame]] = []  # By table: visit, entry, rows.
        self.patient_rows: list[tuple[str, pl.DataFrame]] = []  # By table: patient, rows.
        self.ongoing: list[pl.DataFrame] = []  # visit, entry, until.
        self.lists: dict[PatientList, list[pl.DataFrame]] = {"allergies": [], "active_medications": []}
        self.orders: Counter[int] = Counter()
        self.visits_opened = 0
        self.labs_in_doubt = 0  # Dropped only because they have no clock time.
        self._lists_visits = False
        self._entry_numbers: dict[tuple[Any, ...], int] = {}
        self._order_times: list[pl.DataFrame] = []
        self._lab_rules: pl.DataFrame | None = None

    def expect_labs(self, has_labs: bool) -> None:
        """A source without any is spared the search for each visit's first order."""
        self.options = replace(self.options, labs=self.options.labs and has_labs)

    def add_patients(self, table: str | None, rows: pl.DataFrame, implied: int = 0) -> None:
        """With `sex`, `birth` or `age` where known. The last `implied` are only cited by other tables."""
        rows = with_defaults(rows, drop=REASON_TYPE, sex=pl.String)
        sexes = meanings_of("sex", rows["sex"]).cast(pl.String)
        rows = rows.with_columns(sexes, because(pl.col("patient_id").is_null(), Reason.NO_PATIENT))
        rows = rows.with_columns(because(~pl.col("patient_id").is_first_distinct(), Reason.REPEATED))
        if table:
            self.ledger.receive(table, len(rows) - implied)
        rows = self._sifted(table, rows)
        self.timeline = Timeline(rows, self.options.visit_by)
        self._count_by_patient(table, self.timeline.patients[: len(rows) - implied])

    def add_visits(self, table: str | None, rows: pl.DataFrame) -> None:
        """With `start`, `end`, `age`, `part_of`, and `date` where the start is to be shown otherwise."""
        rows = with_defaults(
            rows, start=TIME, end=TIME, date=TIME, age=pl.Float32, part_of=self.timeline.id_type
        )
        rows = self._sifted(table, self.timeline.with_patient(self._received(table, rows)))
        is_repeat = ~pl.struct("patient", "visit_id").is_first_distinct() & pl.col("visit_id").is_not_null()
        rows = self._sifted(table, rows.with_columns(because(is_repeat, Reason.REPEATED)))
        rows = self._sifted(table, self.timeline.add_visits(rows))
        self._lists_visits |= len(rows) > 0 and self.options.visit_by is None
        if table:
            self._keep(table, rows.with_columns(entry=pl.lit(_NO_ENTRY, pl.UInt32)))

    def add_facts(
        self, table: str, source: Source, rows: pl.DataFrame, spelled: Sequence[str], read: Read
    ) -> None:
        """Diagnoses, procedures or drugs. One with `until` also counts at later visits up to that time."""
        rows = self._understood(self.ledger.sift(table, self._received(table, rows)), source, spelled, read)
        if source is Source.MEDICATION:
            self._note_orders(rows)
        rows = self.ledger.sift(table, rows)
        before = len(self.timeline.visits)
        rows = self.timeline.place(rows, lead=self._lead(timedelta(0)), open_visits=not self.stays_only)
        self.visits_opened += len(self.timeline.visits) - before if self._lists_visits else 0
        rows = self.ledger.sift(table, rows)
        if source is Source.MEDICATION and self.options.labs:
            self._note_order_times(rows)
        if "until" in rows and rows["until"].null_count() < len(rows):
            self.ongoing.append(rows.select("visit", "entry", "until").drop_nulls())
        self._keep(table, rows)

    def abnormal_labs(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows whose `result` is high or low, for `add_labs`. The others are counted as dropped."""
        result = pl.col("result")
        rows = with_defaults(rows, drop=REASON_TYPE).with_columns(
            because(result == "normal", Reason.LAB_NORMAL)
        )
        rows = rows.with_columns(because(result.is_null() | (result == "abnormal"), Reason.LAB_UNJUDGED))
        self.ledger.receive(table, rows["drop"].count())
        return self.ledger.sift(table, rows)

    def add_labs(self, table: str, rows: pl.DataFrame, spelled: Sequence[str], read: Read) -> None:
        """Rows with a `result`, which `read` is given after the `spelled` values."""
        time = pl.col("time")
        rows = self._received(table, self.abnormal_labs(table, rows))
        rows = self.timeline.place(rows, lead=self._lead(_LABS_BEFORE_A_VISIT), open_visits=False)
        rows = self.ledger.sift(table, rows)
        rows = rows.hstack(self._rules_for_labs()[rows["visit"]])
        if "adults_only" in rows:
            rows = rows.with_columns(because(pl.col("adults_only") & pl.col("is_child"), Reason.LAB_UNJUDGED))
        first, has_no_clock = pl.col("first_order"), time == time.dt.truncate("1d")
        if self.options.same_day_labs:
            is_early = time.is_null() | (
                time <= pl.when(first == first.dt.truncate("1d")).then(end_of(first)).otherwise(first)
            )
        else:
            is_early = pl.when(has_no_clock).then(end_of(time)).otherwise(time) < first
        is_late = pl.col("has_orders") & ~is_early.fill_null(False)
        is_in_doubt = is_late & (time.is_null() | (has_no_clock & (time.dt.date() == first.dt.date())))
        self.labs_in_doubt += rows.select(is_in_doubt.sum()).item()
        rows = self.ledger.sift(table, rows.with_columns(because(is_late, Reason.LAB_LATE)))
        self._keep(
            table, self.ledger.sift(table, self._understood(rows, Source.LAB, [*spelled, "result"], read))
        )

    def add_to_list(
        self, table: str | None, key: PatientList, rows: pl.DataFrame, spelled: Sequence[str], read: Read
    ) -> None:
        """Allergies or active drugs. A patient whose rows say "none" gets an empty list."""
        if not (table or len(rows)):
            return
        rows = self._understood(self._sifted(table, self._received(table, rows)), None, spelled, read)
        rows = self._sifted(table, self.timeline.with_patient(rows))
        self.lists[key].append(rows[["patient", "entry"]])
        self._count_by_patient(table, rows)

    def know_list(self, key: PatientList, patient_ids: Collection[str | None]) -> None:
        """For these patients, a list with no entry means none."""
        if patient_ids:
            patients = self.timeline.patients.filter(pl.col("patient_id").is_in(list(patient_ids)))
            self.lists[key].append(patients.select("patient", entry=pl.lit(_NO_ENTRY, pl.UInt32)))

    def patients_with(self, key: PatientList) -> set[str | None]:
        """The ids of those for whom this list is known so far."""
        ids = self.timeline.patients["patient_id"]
        return {one for rows in self.lists[key] for one in ids.gather(rows["patient"])}

    def count_by_patient(self, table: str, rows: pl.DataFrame) -> None:
        """Enter rows whose content came in with the patients or the visits."""
        self._count_by_patient(
            table, self.ledger.sift(table, self.timeline.with_patient(self._received(table, rows)))
        )

    def _received(self, table: str | None, rows: pl.DataFrame) -> pl.DataFrame:
        if table:
            self.ledger.receive(table, len(rows))
        rows = with_defaults(rows, drop=REASON_TYPE, visit_id=self.timeline.id_type, time=TIME)
        return rows.drop("line") if "line" in rows else rows

    def _sifted(self, table: str | None, rows: pl.DataFrame) -> pl.DataFrame:
        if table:
            return self.ledger.sift(table, rows)
        return rows.filter(pl.col("drop").is_null()) if rows["drop"].null_count() < len(rows) else rows

    def _lead(self, usual: timedelta) -> timedelta:
        return _BEFORE_A_STAY if self.stays_only else usual

    def _understood(
        self, rows: pl.DataFrame, source: Source | None, spelled: Sequence[str], read: Read
    ) -> pl.DataFrame:
        # Telling rows apart by a 64-bit hash is much faster than by several columns of text.
        texts = rows[list(spelled)]
        hashes = texts.hash_rows()
        firsts = hashes.arg_unique()
        numbers = []
        for values in texts[firsts].iter_rows():
            number = self._entry_numbers.get(key := (read, values))
            if number is None:
                number = self._entry_numbers[key] = len(self.entries)
                self.entries.append((source, read(*values)))
            numbers.append(number)
        entries = hashes.replace_strict(hashes[firsts], pl.Series(numbers, dtype=pl.UInt32))
        rows = rows[[name for name in rows.columns if name not in spelled]].with_columns(entry=entries)
        if refusals := {number: why.value for number in numbers if (why := self.entries[number][1].drop)}:
            refused = entries.replace_strict(refusals, default=None, return_dtype=REASON_TYPE)
            rows = rows.with_columns(pl.col("drop").fill_null(refused))
        return rows

    def _note_orders(self, rows: pl.DataFrame) -> None:
        self.orders.update(dict(rows["entry"].filter(rows["drop"].is_null()).value_counts().iter_rows()))
        # A bag of fluid is no drug, but it is an order, and moves lab results as one.
        if self.options.labs and len(carriers := rows.filter(pl.col("drop") == Reason.CARRIER.value)):
            placed = self.timeline.place(carriers, lead=self._lead(timedelta(0)), open_visits=False)
            self._note_order_times(placed.drop_nulls("visit"))

    def _note_order_times(self, rows: pl.DataFrame) -> None:
        time = pl.col("time").fill_null(self.timeline.visits["start"].gather(rows["visit"]))
        self._order_times.append(rows.select("visit", time).group_by("visit").agg(first_order=pl.min("time")))
        self._lab_rules = None

    def _rules_for_labs(self) -> pl.DataFrame:
        """For each visit: `has_orders`, `first_order` and `is_child`."""
        if self._lab_rules is None or len(self._lab_rules) != len(self.timeline.visits):
            none = pl.DataFrame(schema={"visit": pl.UInt32, "first_order": TIME})
            firsts = (
                pl.concat([none, *self._order_times]).group_by("visit").min().with_columns(has_orders=True)
            )
            visits = (self.timeline.ages() < ADULT_AGE).to_frame("is_child").with_row_index("visit")
            rules = visits.join(firsts, "visit", "left", maintain_order="left").drop("visit")
            self._lab_rules = rules.with_columns(pl.col("has_orders", "is_child").fill_null(False))
        return self._lab_rules

    def _keep(self, table: str, rows: pl.DataFrame) -> None:
        self.facts.append((table, counted_pairs(rows, "visit", "entry")))

    def _count_by_patient(self, table: str | None, rows: pl.DataFrame) -> None:
        if table:
            self.patient_rows.append((table, rows.group_by("patient").len("rows")))
