"""Joining FHIR records by their references, and handing them to the builder."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from datetime import datetime, tzinfo
from functools import cache, partial
from typing import Any

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.records.codes import Source
from rxlucid.records.readers.fhir.elements import AND, FOREVER
from rxlucid.records.readers.fhir.mixtures import additives
from rxlucid.records.readers.fhir.pages import cut_short
from rxlucid.records.readers.fhir.records import Record, Reference, VisitKey
from rxlucid.records.readers.fhir.resources import COMPONENT, DRUG_TIMES, LISTS, ORDER, Resources
from rxlucid.records.readers.pipeline.builder import Builder, Read
from rxlucid.records.readers.pipeline.drug_mapping import (
    DrugEntry,
    leaves_allergies_unknown,
    map_allergy,
    merged,
)
from rxlucid.records.readers.pipeline.labs import RESULT_TYPE, judged, range_limits
from rxlucid.records.readers.pipeline.ledger import REASON_TYPE, Reason
from rxlucid.records.readers.pipeline.meanings import Meaning, clinical_code, lab_code
from rxlucid.records.readers.pipeline.options import Options
from rxlucid.records.readers.pipeline.timeline import TIME, Types

_ROW: Types = {"patient_id": pl.String, "visit_id": pl.String, "time": TIME, "drop": REASON_TYPE}
_CODING: Types = dict.fromkeys(("system", "code", "name"), pl.String)
_VISIT: Types = _ROW | {"end": TIME, "date": TIME, "part_of": pl.String}
_FACT_TYPES = ("Condition", "Procedure", *DRUG_TIMES)
_NOW, _UNDATED = " now", " undated"  # No FHIR id has a space.
_INCOMPLETE = "list cut short"  # No drug, so the safety check names it as not checked.


def feed(
    resources: Resources, builder: Builder, fetched: Collection[str] | None, now: datetime | None
) -> None:
    builder.expect_labs(bool(resources.records["Observation"]))
    joined = _Joined(resources, builder)
    joined.add_patients()
    joined.add_visits(now)
    joined.add_clinical_facts()
    joined.add_drugs()
    joined.add_lists(fetched)
    joined.add_labs()
    for (kind, reason), count in sorted(resources.passed_over.items()):
        builder.ledger.pass_over(kind, reason, count)


class _Drugs:
    """Drug entries by number, so that a column can hold them."""

    def __init__(self) -> None:
        self._numbers: dict[DrugEntry, int] = {}
        self._entries: list[DrugEntry] = []

    def rows(self, rows: Iterable[tuple[tuple[Any, ...], DrugEntry]]) -> pl.DataFrame:
        numbered = [(*row, self._numbers.setdefault(entry, len(self._numbers))) for row, entry in rows]
        self._entries = list(self._numbers)
        return pl.DataFrame(numbered, _ROW | {"drug": pl.UInt32}, orient="row")

    def reader(self, map_entry: Callable[[DrugEntry], Meaning]) -> Read:
        return lambda number: map_entry(self._entries[number])


class _Joined:
    def __init__(self, resources: Resources, builder: Builder) -> None:
        self.resources, self.builder = resources, builder
        self.options: Options = builder.options
        self.records = {kind: list(found.values()) for kind, found in resources.records.items()}
        self.people = {person.id for person in self.records["Patient"]}
        self.heirs: dict[str | None, str] = {one: self._heir(one) for one in resources.replaced}
        visit_of = cache(self._visit)
        for found in self.records.values():
            for record in found:
                record.visit = visit_of(record.patient, record.encounter)
        self.zones: dict[str | None, tzinfo] = {}
        self.stays: dict[VisitKey, Record] = {}
        self.wholes: dict[VisitKey, str] = {}  # For an encounter within another, the outermost.
        self.latest: dict[str | None, datetime] = {}
        self.cited_again: list[Record] = []
        self.drugs, self.entry_of = _Drugs(), cache(resources.drug_entry)
        self.partial_searches = list(cut_short(resources.pages))

    def id_of(self, reference: Reference | None, kind: str) -> str | None:
        """Also for a resource that is cited but was not exported."""
        if reference is None:
            return None
        key = reference[1]
        if isinstance(found := self.resources.target(reference), str):
            return found
        is_other_type = "/" in key.partition("?")[0] and not key.startswith(f"{kind}/")
        return (
            None
            if is_other_type
            else key.removeprefix(f"{kind}/").removeprefix("urn:uuid:").rpartition("|")[2]
        )

    def _visit(self, patient: Reference | None, encounter: Reference | None) -> VisitKey:
        cited = self.id_of(patient, "Patient")
        return self.heirs.get(cited, cited), self.id_of(encounter, "Encounter")

    def _heir(self, patient: str) -> str:
        """The record into which this one was merged, perhaps by way of others."""
        chain = [patient]
        while (heir := self.id_of(self.resources.replaced.get(chain[-1]), "Patient")) in self.people:
            if heir is None or heir in chain:
                return patient
            chain.append(heir)
        return chain[-1]

    def clock(self, patient: str | None, time: datetime | None) -> datetime | None:
        """A patient's times on one local clock, so that they compare with each other and with dates."""
        if time is None or time.tzinfo is None:
            return time
        return time.astimezone(self.zones.setdefault(patient, time.tzinfo)).replace(tzinfo=None)

    def add_patients(self) -> None:
        people = self.records["Patient"]
        cited = {
            record.patient_id for kind, found in self.records.items() if kind != "Patient" for record in found
        }
        absent = sorted(filter(None, cited - self.people))
        rows = [
            (one.id, one.detail.sex, one.detail.birth and one.detail.birth.replace(tzinfo=None))
            for one in people
        ]
        rows += [(patient, None, None) for patient in absent]
        frame = pl.DataFrame(rows, {"patient_id": pl.String, "sex": pl.String, "birth": TIME}, orient="row")
        if self.options.id_system:
            frame = frame.with_columns(shown_id=_identifiers(people, absent, self.options.id_system))
        self.builder.add_patients("Patient", frame, implied=len(absent))
        if absent:
            self.builder.ledger.notes.append(
                f"Patients with no Patient resource, so no sex or age: {len(absent):,}."
            )

    def add_visits(self, now: datetime | None) -> None:
        encounters = sorted(self.records["Encounter"], key=lambda one: one.id)
        self.stays = {(one.patient_id, one.id): one for one in encounters}
        self._link_cited_conditions()
        # With neither a date nor an encounter, an illness of long ago would count as today's.
        for one in self.records["Condition"]:
            if one.is_past and not (one.time or one.encounter):
                one.drop = one.drop or Reason.RESOLVED
        spans: dict[VisitKey, list[datetime]] = {}
        for key, stay in self.stays.items():
            self._note_time(key[0], stay.time, stay.drop)
            if (whole := self._outermost(key)) != stay.id:
                self.wholes[key] = whole
        undated = set()
        for record in (one for kind in _FACT_TYPES for one in self.records[kind] if one.drop is None):
            patient, encounter = key = record.visit
            record.time = time = self._note_time(patient, record.time, None)
            if encounter:
                times = spans.setdefault(key, [])
                if time:
                    times.append(time)
            elif time is None:
                undated.add(patient)

        rows = [self._visit_row(key, stay, spans.get(key, [])) for key, stay in self.stays.items()]
        frame = pl.DataFrame(rows, _VISIT, orient="row").rename({"time": "start"})
        # An encounter that was never closed takes in later rows only if no other has begun since.
        is_last = pl.col("start") == pl.col("start").filter(
            pl.col("drop").is_null(), pl.col("part_of").is_null()
        ).max().over("patient_id")
        frame = frame.with_columns(end=pl.when((pl.col("end") != FOREVER) | is_last).then("end"))
        self.builder.add_visits("Encounter", frame)

        implied: list[tuple[Any, ...]] = [
            (*key, min(times, default=None), max(times, default=None))
            for key, times in spans.items()
            if key not in self.stays
        ]
        if now is not None:
            under_way = set(frame.filter(end=FOREVER)["patient_id"])
            for patient in set(self.builder.timeline.patients["patient_id"]) - under_way:
                implied.append((patient, _NOW, self._note_time(patient, now, None), None))
        implied += [(patient, _UNDATED, None, None) for patient in undated - self.latest.keys()]
        schema: Types = {"patient_id": pl.String, "visit_id": pl.String, "start": TIME, "end": TIME}
        self.builder.add_visits(None, pl.DataFrame(implied, schema, orient="row"))

    def _link_cited_conditions(self) -> None:
        """Some systems link only from Encounter.diagnosis, where a problem may be cited by many."""
        cited: dict[tuple[str | None, str], list[str]] = {}
        for (patient, _), stay in sorted(self.stays.items(), key=lambda item: str(item[1].time)):
            for reference in stay.detail.cites if stay.drop is None else ():
                cited.setdefault((patient, self.resources.target(reference)), []).append(stay.id)
        for place, record in enumerate(self.records["Condition"] if cited else ()):
            references = [(0, f"Encounter/{one}") for one in cited.get((record.patient_id, record.id), ())]
            linked = [
                replace(record, encounter=one, visit=self._visit(record.patient, one)) for one in references
            ]
            if linked and record.encounter is None:
                self.records["Condition"][place] = linked.pop(0)
            self.cited_again += [one for one in linked if one.visit != record.visit]

    def _note_time(self, patient: str | None, time: datetime | None, drop: Reason | None) -> datetime | None:
        local = self.clock(patient, time)
        if local and drop is None and local >= self.latest.get(patient, local):
            self.latest[patient] = local
        return local

    def _outermost(self, key: VisitKey) -> str:
        chain = [self.stays[key]]
        while (
            outer := self.stays.get((key[0], self.id_of(chain[-1].detail.part_of, "Encounter")))
        ) and not outer.drop:
            if outer in chain:
                return chain[0].id
            chain.append(outer)
        return chain[-1].id

    def _visit_row(self, key: VisitKey, stay: Record, times: list[datetime]) -> tuple[Any, ...]:
        start = self.clock(key[0], stay.time) or min(times, default=None)
        end = self.clock(key[0], stay.detail.end) or (FOREVER if stay.detail.is_open else None)
        shown = stay.time and stay.time.replace(tzinfo=None)
        return *key, start, stay.drop, end, shown, self.wholes.get(key)

    def _row(self, record: Record, drop: Reason | None = None) -> tuple[Any, ...]:
        """A fact with no encounter and no date, as on a problem list, is of the latest visit."""
        patient, encounter = record.visit
        time = self.clock(patient, record.time)
        if time is None and encounter is None:
            time = self.latest.get(patient)
            encounter = None if time else _UNDATED
        return patient, encounter, time, record.drop or drop

    def add_clinical_facts(self) -> None:
        conditions = self.records["Condition"]
        diagnosed = {record.visit for record in conditions if record.drop is None}
        rows = []
        for record in conditions:
            key = record.visit
            is_working = (
                key in self.wholes
                and self.stays[key].detail.is_emergency
                and (key[0], self.wholes[key]) in diagnosed
            )
            until = self.clock(key[0], record.until) if self.options.carry_conditions else None
            rows.append(
                (*self._row(record, Reason.SUPERSEDED if is_working else None), *record.detail, until)
            )
        self._add_codes("Condition", Source.DIAGNOSIS, rows)
        rows = [(*self._row(record), *record.detail, None) for record in self.cited_again]
        self._add_codes("Encounter.diagnosis", Source.DIAGNOSIS, rows)
        rows = [(*self._row(record), *record.detail, None) for record in self.records["Procedure"]]
        self._add_codes("Procedure", Source.PROCEDURE, rows)

    def _add_codes(self, kind: str, source: Source, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            frame = pl.DataFrame(rows, _ROW | _CODING | {"until": TIME}, orient="row")
            self.builder.add_facts(kind, source, frame, list(_CODING), partial(_codes, source))

    def add_drugs(self) -> None:
        """Dispenses, administrations and reported drugs stand in only for a patient who has no orders."""
        with_orders = {
            record.patient_id for record in self.records[ORDER] if record.is_order and not record.drop
        }
        read = self.drugs.reader(self.builder.map_order)

        def reason(record: Record) -> Reason | None:
            return Reason.NOT_AN_ORDER if not record.is_order and record.patient_id in with_orders else None

        for kind in (kind for kind in DRUG_TIMES if self.records[kind]):
            rows = self.drugs.rows(
                (self._row(one, reason(one)), self.entry_of(one.detail)) for one in self.records[kind]
            )
            self.builder.add_facts(kind, Source.MEDICATION, rows, ["drug"], read)

    def add_lists(self, fetched: Collection[str] | None) -> None:
        allergies = self.records["AllergyIntolerance"]
        if allergies:
            rows = self.drugs.rows((self._row(record), record.detail) for record in allergies)
            self.builder.add_to_list(
                "AllergyIntolerance", "allergies", rows, ["drug"], self.drugs.reader(map_allergy)
            )
        running = (record for kind in DRUG_TIMES for record in self.records[kind] if record.in_use)
        with_additives = cache(lambda entry: (entry, *additives(entry)))
        rows = self.drugs.rows(
            ((one.patient_id, None, None, None), entry)
            for one in running
            for entry in with_additives(self.entry_of(one.detail))
        )
        self.builder.add_to_list(
            None, "active_medications", rows, ["drug"], self.drugs.reader(self.builder.map_active)
        )

        for kind in ("AllergyIntolerance", ORDER):
            self.builder.know_list(LISTS[kind], self._wholly_listed(kind, fetched))
        if fetched is None and self.partial_searches:
            self._mark_partial_lists()

    def _mark_partial_lists(self) -> None:
        """What came can still raise alerts, but must not pass for the whole list."""
        held = {one for search in self.partial_searches for page in search for one in page.holds}
        for key in self.builder.lists:
            patients = {self._visit(patient, None)[0] for kind, patient in held if LISTS[kind] == key}
            patients &= self.builder.patients_with(key)  # A list of which nothing came stays unknown.
            rows = pl.DataFrame({"patient_id": pl.Series(list(patients), dtype=pl.String)})
            rows = rows.with_columns(drug=pl.lit(0))
            self.builder.add_to_list(None, key, rows, ["drug"], lambda _: Meaning(((_INCOMPLETE, None),)))
        self.builder.ledger.notes.append(
            f"Searches that lack a page, or some of their total: {len(self.partial_searches):,}. "
            f"Their lists of allergies and active drugs hold {_INCOMPLETE!r}."
        )

    def _wholly_listed(self, kind: str, fetched: Collection[str] | None) -> set[str | None]:
        """The patients for whom no record of this type means none, and not unknown."""
        records = self.records[kind]
        standing = [one for one in records if (one.in_use if kind == ORDER else one.drop is None)]
        doubt = "The server reported an error" if fetched is None and self.resources.has_failures else None
        if fetched is None and self.partial_searches:
            doubt = "Part of a search is missing"
        if any(one.patient_id is None for one in standing):
            doubt = f"One {kind} names no patient"
        if doubt and (records or fetched):
            self.builder.ledger.notes.append(f"{doubt}, so having no {kind} was not taken to mean none.")
            return set()
        if kind in (self.resources.in_bulk if fetched is None else fetched):
            listed = set(self.builder.timeline.patients["patient_id"])
        elif fetched is None:  # A Bundle that holds some of a patient's records of a type holds them all.
            listed = {one.patient_id for one in records if one.drop is not Reason.TENTATIVE}
        else:
            return set()
        return listed - {
            one.patient_id for one in standing if kind != ORDER and leaves_allergies_unknown(one.detail)
        }

    def add_labs(self) -> None:
        measures: Types = {
            "value": pl.Float64,
            "unit": pl.String,
            "low": pl.Float64,
            "high": pl.Float64,
            "flag": RESULT_TYPE,
            "comparator": pl.String,
            "range": pl.String,
        }
        for kind in (kind for kind in ("Observation", COMPONENT) if self.records[kind]):
            if not self.options.labs:
                self.builder.ledger.pass_over(kind, Reason.NOT_USED, len(self.records[kind]))
                continue
            rows = [
                (
                    *one.visit,
                    self.clock(one.patient_id, one.time),
                    one.drop,
                    *one.detail.test,
                    *one.detail[1:],
                )
                for one in self.records[kind]
            ]
            frame = pl.DataFrame(rows, _ROW | _CODING | measures, orient="row")
            # FHIR writes numbers with a point, so a range with commas is left unread.
            low, high = (limit.cast(pl.Float64, strict=False) for limit in range_limits(pl.col("range")))
            frame = frame.with_columns(pl.col("low").fill_null(low), pl.col("high").fill_null(high))
            self.builder.add_labs(kind, judged(frame), list(_CODING), lab_code)


def _codes(source: Source, system: str | None, code: str | None, name: str | None) -> Meaning:
    return merged([clinical_code(source, system, one, name) for one in (code or "").split(AND)])


def _identifiers(people: list[Record], absent: list[str], system: str) -> pl.Series:
    values = {
        person.id: next(
            (value for address, value in person.detail.identifiers if address.endswith(system)), None
        )
        for person in people
    }
    if lacking := [patient for patient, value in values.items() if value is None] + absent:
        known = sorted({address for person in people for address, _ in person.detail.identifiers})
        cause = f"patient {lacking[0]!r} has no identifier whose system ends in {system!r}"
        raise InputError(cause, fix=f"Give --id-system one of: {', '.join(known[:10]) or 'none'}.")
    if len(set(values.values())) < len(values):
        raise InputError(f"two patients share an identifier of {system!r}", fix="Leave --id-system out.")
    return pl.Series(list(values.values()), dtype=pl.String)
