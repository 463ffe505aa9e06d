"""Reading the project's own patient format into checked columns."""

import os
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson
import polars as pl

from rxlucid.core.dates import DateError
from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind
from rxlucid.core.memory import collector_paused
from rxlucid.core.shares import ALONE, Share
from rxlucid.drugs.alerts import MOST_DRUGS
from rxlucid.records.codes import VISIT_LISTS
from rxlucid.records.cohort import PATIENT_SCHEMA, SOURCE_TYPE, Cohort
from rxlucid.records.patient import Patient, parse_patient
from rxlucid.records.readers.date_order import DateWitnesses
from rxlucid.records.readers.patient_texts import NumberedText, Written, patient_texts
from rxlucid.records.shelf import Shelf

Patients = Cohort | Written
Tables = Sequence[pl.DataFrame]  # Patients, visits and events.

MAX_AGE = 130
PART_LENGTH = 2 * 2**20  # Characters of JSON: some 3,000 outpatients.
_SEXES = {"female": "female", "f": "female", "male": "male", "m": "male", "other": "other"}
_SOURCES = pl.Series("source", SOURCE_TYPE.categories, SOURCE_TYPE)
_NOT_STATED = ["", "unknown", "u", "n/a", "na", "nan"]


def read_cohort(source: Patients) -> Cohort:
    """Read patients from a path, one record, many records, or a pandas or Polars frame."""
    return read_share(source, ALONE)


def read_share(source: Patients, share: Share) -> Cohort:
    """This process's patients. Those of the others are neither parsed nor kept."""
    if isinstance(source, Cohort) and share.scattered:
        return source.filter(share.owns(np.arange(len(source))))
    if isinstance(source, Cohort):
        return source.slice(*(len(source) * rank // share.count for rank in (share.rank, share.rank + 1)))
    reader = _Reader(source, share)
    parts = list(reader.check(reader.parts(patient_texts(source, share))))
    return Cohort.joined([reader.cohort(parts.pop(0)) for _ in range(len(parts))])


def cohort_of(parsed: Sequence[Patient]) -> Cohort:
    """As `read_cohort`, for one or more records that have passed `parse_patient`."""
    reader = _Reader(parsed, ALONE)
    (tables,) = reader.check([_Part(reader, range(1, len(parsed) + 1), parsed)])
    return reader.cohort(tables)


def read_in_parts(source: Patients) -> Iterator[Cohort]:
    """The patients in order, a few thousand at a time. Bad input raises here, before the first part."""
    if isinstance(source, Cohort):
        return iter([source])
    reader, shelf = _Reader(source, ALONE), Shelf()
    for tables in reader.check(reader.parts(patient_texts(source, ALONE))):
        shelf.add(tables)
    return map(reader.cohort, shelf)


class _Reader:
    """Checks each part as it comes, and at the end what only the whole can show."""

    def __init__(self, source: Written, share: Share) -> None:
        self.origin = str(source) if isinstance(source, str | os.PathLike) else None
        self.share, self.dates = share, DateWitnesses()
        self.code_names: dict[str, str] = {}
        self.ignored_keys: set[str] = set()

    def parts(self, texts: Iterable[NumberedText]) -> Iterator["_Part"]:
        lines, patients, length = [], [], 0
        for line, text in texts:
            try:
                patients.append(parse_patient(text, self.ignored_keys))
            except InputError as error:
                raise self.error(line, error.cause, error.fix) from None
            lines.append(line)
            if (length := length + len(text)) >= PART_LENGTH:
                yield _Part(self, lines, patients)
                lines, patients, length = [], [], 0
        if lines:
            yield _Part(self, lines, patients)

    def check(self, parts: Iterable["_Part"]) -> Iterator[Tables]:
        ids, lines = [], []
        with collector_paused():
            for part in parts:
                tables = part.tables()
                ids.append(tables[0]["patient_id"])
                lines.append(np.array(part.lines))
                yield tables
        if not ids:
            if self.share.count > 1:
                cause = f"there are too few patients for {self.share.count} ranks"
                raise InputError(cause, file=self.origin, fix="Give more, or train in one process.")
            raise InputError("there are no patients", file=self.origin, fix="Give one JSON object a line.")
        if self.ignored_keys:
            keys = ", ".join(map(repr, sorted(self.ignored_keys)[:20]))
            warnings.warn(f"{self.origin or 'records'}: these keys are not used: {keys}", stacklevel=4)
        self._require_distinct(pl.concat(ids), np.concatenate(lines))
        self.dates.settle(self.share, self.date_error)

    def cohort(self, tables: Tables) -> Cohort:
        patients, visits, events = tables
        if visits["date"].dtype == pl.String:
            visits = visits.with_columns(date=self.dates.finish(visits["date"]))
        return Cohort.assemble(patients, visits, events, self.code_names, self.origin)

    def error(self, line: int, cause: str, fix: str | None) -> InputError:
        if self.origin is None or file_kind(self.origin) == ".parquet":
            return InputError(f"record {line}: {cause}", file=self.origin, fix=fix)
        return InputError(cause, file=self.origin, line=line, fix=fix)

    def date_error(self, line: int, error: DateError) -> InputError:
        return self.error(line, str(error), "Write it as YYYY-MM-DD.")

    def _require_distinct(self, ids: pl.Series, lines: np.ndarray) -> None:
        if len(ids) > 1 and ids.n_unique() < len(ids):
            repeat = ids.is_first_distinct().index_of(False) or 0
            cause = f"patient_id {ids[repeat]!r} is repeated (first at {lines[ids.index_of(ids[repeat])]})"
            raise self.error(int(lines[repeat]), cause, "Put all of a patient's visits in one record.")


class _Part:
    """Some patients of a file, as many as exist as Python objects at one time."""

    def __init__(self, reader: _Reader, lines: Sequence[int], patients: Sequence[Any]) -> None:
        self.reader, self.lines, self.patients = reader, lines, patients
        self.visits = [visit for patient in self.patients for visit in patient["visits"]]
        sizes = [len(patient["visits"]) for patient in self.patients]
        self.patient_of_visit = np.repeat(np.arange(len(sizes), dtype=np.uint32), sizes)

    def tables(self) -> Tables:
        for patient in self.patients:
            if names := patient.get("code_names"):
                self.reader.code_names |= {one["code"]: one["name"] for one in names}
        visits = [pl.Series("patient", self.patient_of_visit), self._dates().alias("date"), self._ages()]
        return self._patients(), pl.DataFrame(visits), self._events()

    def _line_of(self, visit: int | np.integer) -> int:
        return self.lines[int(self.patient_of_visit[visit])]

    def _patients(self) -> pl.DataFrame:
        rows = [
            {
                "patient_id": str(one["patient_id"]),
                "sex": sex,
                "allergies": one.get("allergies"),
                "active_medications": one.get("active_medications"),
            }
            for one, sex in zip(self.patients, self._sexes(), strict=True)
        ]
        # Polars makes a Series of each Python list, which is slower than decoding JSON.
        return pl.read_json(orjson.dumps(rows), schema=PATIENT_SCHEMA)

    def _sexes(self) -> Iterator[str | None]:
        sexes, meanings = [one.get("sex") for one in self.patients], {}
        for written in dict.fromkeys(sexes):
            plain = unicodedata.normalize("NFKC", written or "").lower().rstrip(".")
            if plain not in _SEXES and plain not in _NOT_STATED:
                fix = "Use female, male, other or unknown."
                raise self.reader.error(self.lines[sexes.index(written)], f"sex is {written!r}", fix)
            meanings[written] = _SEXES.get(plain)
        return map(meanings.get, sexes)

    def _dates(self) -> pl.Series:
        texts = pl.Series([visit.get("date") for visit in self.visits], dtype=pl.String)
        try:
            return self.reader.dates.read(texts, self._line_of)
        except DateError as error:
            raise self.reader.date_error(self._line_of(error.position), error) from None

    def _ages(self) -> pl.Series:
        ages = pl.Series([visit.get("age") for visit in self.visits], dtype=pl.String, strict=False)
        years = ages.cast(pl.Float32, strict=False).to_numpy()
        others = np.flatnonzero(~((years >= 0) & (years <= MAX_AGE)))
        if len(others) > ages.null_count():
            written = ages.gather(others)
            if (odd := written.str.to_lowercase().is_in(_NOT_STATED).index_of(False)) is not None:
                fix = f"Give years from 0 to {MAX_AGE}, or null."
                raise self.reader.error(self._line_of(others[odd]), f"age is {written[odd]!r}", fix)
        return pl.Series("age", years, nan_to_null=True)

    def _events(self) -> pl.DataFrame:
        lists = [visit.get(key) or () for visit in self.visits for key in VISIT_LISTS.values()]
        lengths = np.fromiter(map(len, lists), dtype=np.int64, count=len(lists))
        for place in np.flatnonzero(lengths > MOST_DRUGS) // len(VISIT_LISTS):
            if len(set(self.visits[place].get("medications") or ())) > MOST_DRUGS:
                cause = f"a visit has over {MOST_DRUGS} different medications, more than can be checked"
                raise self.reader.error(self._line_of(place), cause, "Are several visits in one?")
        visit, source = np.divmod(
            np.repeat(np.arange(len(lists), dtype=np.uint32), lengths), len(VISIT_LISTS)
        )
        codes = list(chain.from_iterable(lists))
        code = pl.Series("code", codes, pl.String).cast(pl.Categorical)
        events = pl.DataFrame([pl.Series("visit", visit), _SOURCES[source], code])
        return events if all(codes) else events.filter(pl.col("code") != "")
