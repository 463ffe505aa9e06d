"""Reading the project's own patient format: JSON Lines, JSON, Parquet, records and frames."""

import json
import os
import re
import unicodedata
import warnings
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import orjson
import polars as pl

from rxlucid.core.dates import DateError, parse_dates
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_bytes, open_text
from rxlucid.core.memory import collector_paused
from rxlucid.drugs.alerts import MOST_DRUGS
from rxlucid.records.codes import VISIT_LISTS
from rxlucid.records.cohort import PATIENT_SCHEMA, SOURCE_TYPE, Cohort
from rxlucid.records.patient import Patient, parse_patient

Patients = Cohort | PathLike | Mapping[str, Any] | Iterable[Any]  # The last is records or a frame.
NumberedText = tuple[int, str | bytes]

MAX_LINE_LENGTH = 32 * 2**20
MAX_AGE = 130
_CHUNK = 1000  # Patients that exist as Python objects at one time.
_SEXES = {"female": "female", "f": "female", "male": "male", "m": "male", "other": "other"}
_SOURCES = pl.Series(SOURCE_TYPE.categories, dtype=SOURCE_TYPE)
_NOT_STATED = ["", "unknown", "u", "n/a", "na", "nan"]


def read_cohort(source: Patients) -> Cohort:
    """Read patients from a path, one record, many records, or a pandas or Polars frame."""
    if isinstance(source, Cohort):
        return source
    if isinstance(source, str | os.PathLike):
        if file_kind(source) in (".csv", ".tsv", ".xlsx", ".xls"):
            raise InputError("is a table, not a patient file", file=source, fix="Use `rxlucid import table`.")
        texts = _parquet_texts(source) if file_kind(source) == ".parquet" else _json_texts(source)
        return _Columns(str(source)).read(texts)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _Columns(None).read(enumerate(_frame_texts(source.lazy().collect()), start=1))
    if hasattr(source, "to_dict"):
        source = source.to_dict("records")
    records: Any = [source] if isinstance(source, Mapping) else source
    return _Columns(None).read(enumerate(map(_record_text, records), start=1))


def _record_text(record: Any) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "isoformat"):
            return value.isoformat() if value == value else None  # pandas' NaT is unequal to itself.
        if hasattr(value, "tolist"):
            return value.tolist()
        return dict(value) if isinstance(value, Mapping) else sorted(value)

    try:
        return orjson.dumps(record, default=plain)
    except orjson.JSONEncodeError as error:
        raise InputError(f"a patient holds a value that JSON cannot ({error})") from None


def _frame_texts(frame: pl.DataFrame) -> Iterator[str]:
    for rows in frame.iter_slices(20 * _CHUNK):
        yield from rows.to_struct().struct.json_encode()


def _parquet_texts(path: PathLike) -> Iterator[NumberedText]:
    with open_bytes(path) as stream:
        try:
            frame = pl.read_parquet(stream.read())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"is not a whole Parquet file ({error})", file=path) from None
    return enumerate(_frame_texts(frame), start=1)


def _json_texts(path: PathLike) -> Iterator[NumberedText]:
    with open_text(path) as stream:
        lines = enumerate(iter(partial(stream.readline, MAX_LINE_LENGTH), ""), start=1)
        filled = ((number, line) for number, line in lines if not line.isspace())
        first_number, first = next(filled, (0, ""))
        if first.strip() == "{" or first.lstrip().startswith("[") or file_kind(path) == ".json":
            yield from _document_texts(path, first + stream.read(), first_number)
            return
        for number, line in chain([(first_number, first)] if first else [], filled):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError("is over the limit of 32 MB a patient", file=path, line=number)
            yield number, line


def _document_texts(path: PathLike, text: str, line: int) -> Iterator[NumberedText]:
    """The patients of a JSON array, or of objects that span lines, each with the line that it starts on."""
    body = text.strip()
    if body.startswith("["):
        if not body.endswith("]"):
            cause = "the JSON array is never closed"
            raise InputError(cause, file=path, line=line + body.count("\n"), fix="Is the file cut short?")
        body = body[1:-1]
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*,?\s*")
    first_line, counted, end = line, 0, 0
    while (between := gap.match(body, end)) and (start := between.end()) < len(body):
        line, counted = line + body.count("\n", counted, start), start
        try:
            _, end = decoder.raw_decode(body, start)
        except (ValueError, RecursionError) as error:
            line = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            raise InputError(
                f"not valid JSON ({getattr(error, 'msg', error)})", file=path, line=line
            ) from None
        yield line, body[start:end]


class _Columns:
    """Turns checked patients into columns a chunk at a time, then checks whole columns."""

    def __init__(self, origin: str | None) -> None:
        self.origin = origin
        self.lines: list[int] = []
        self.ids: list[str] = []
        self.sexes: list[str | None] = []
        self.lists: dict[str, list[pl.Series]] = {"allergies": [], "active_medications": []}
        self.visits: list[pl.DataFrame] = []
        self.events: list[pl.DataFrame] = []
        self.visit_count = 0
        self.code_names: dict[str, str] = {}
        self.ignored_keys: set[str] = set()

    @collector_paused()
    def read(self, texts: Iterable[NumberedText]) -> Cohort:
        parsed = (self._parse(line, text) for line, text in texts)
        while chunk := list(islice(parsed, _CHUNK)):
            self._add(chunk)
        if not self.lines:
            raise InputError("there are no patients", file=self.origin, fix="Give one JSON object a line.")
        if self.ignored_keys:
            keys = ", ".join(map(repr, sorted(self.ignored_keys)[:20]))
            warnings.warn(f"{self.origin or 'records'}: these keys are not used: {keys}", stacklevel=3)
        patients = self._checked_patients()
        visits = self._checked_visits(pl.concat(self.visits))
        return Cohort.assemble(patients, visits, pl.concat(self.events), self.code_names, self.origin)

    def _parse(self, line: int, text: str | bytes) -> Patient:
        self.lines.append(line)
        try:
            return parse_patient(text, self.ignored_keys)
        except InputError as error:
            raise self._error(len(self.lines) - 1, error.cause, error.fix) from None

    def _error(self, patient: int, cause: str, fix: str | None) -> InputError:
        if self.origin is None or file_kind(self.origin) == ".parquet":
            return InputError(f"record {self.lines[patient]}: {cause}", file=self.origin, fix=fix)
        return InputError(cause, file=self.origin, line=self.lines[patient], fix=fix)

    def _add(self, patients: list[Any]) -> None:
        self.ids += [str(one["patient_id"]) for one in patients]
        self.sexes += [one.get("sex") for one in patients]
        for key, chunks in self.lists.items():
            # Polars makes a Series of each Python list, which is slower than decoding JSON.
            texts = pl.Series(key, [orjson.dumps(one.get(key)).decode() for one in patients])
            chunks.append(texts.str.json_decode(PATIENT_SCHEMA[key]))
        for patient in patients:
            self.code_names |= {one["code"]: one["name"] for one in patient.get("code_names") or ()}

        visits = [visit for patient in patients for visit in patient["visits"]]
        numbers = np.arange(len(self.lines) - len(patients), len(self.lines), dtype=np.uint32)
        self.visits.append(
            pl.DataFrame(
                {
                    "patient": np.repeat(numbers, [len(patient["visits"]) for patient in patients]),
                    "date": pl.Series([visit.get("date") for visit in visits], dtype=pl.String),
                    "age": pl.Series([visit.get("age") for visit in visits], dtype=pl.String, strict=False),
                }
            )
        )

        lists = [visit.get(key) or () for visit in visits for key in VISIT_LISTS.values()]
        lengths = np.fromiter(map(len, lists), dtype=np.int64, count=len(lists))
        for place in np.flatnonzero(lengths > MOST_DRUGS) // len(VISIT_LISTS):
            if len(set(visits[place].get("medications") or ())) > MOST_DRUGS:
                cause = f"a visit has over {MOST_DRUGS} different medications, more than can be checked"
                raise self._error(self.visits[-1]["patient"][int(place)], cause, "Are several visits in one?")
        slots = np.repeat(np.arange(len(lists), dtype=np.uint32), lengths)
        visit, source = np.divmod(slots, len(VISIT_LISTS))
        codes = list(chain.from_iterable(lists))
        events = {
            "visit": visit + self.visit_count,
            "source": _SOURCES.gather(source),
            "code": pl.Series(codes, dtype=pl.String).cast(pl.Categorical),
        }
        table = pl.DataFrame(events)
        self.events.append(table if all(codes) else table.filter(pl.col("code") != ""))
        self.visit_count += len(visits)

    def _checked_patients(self) -> pl.DataFrame:
        ids = pl.Series("patient_id", self.ids)
        if ids.n_unique() < len(ids):
            repeat = ids.is_first_distinct().index_of(False) or 0
            first = self.lines[ids.index_of(ids[repeat]) or 0]
            cause = f"patient_id {ids[repeat]!r} is repeated (first at {first})"
            raise self._error(repeat, cause, "Put all of a patient's visits in one record.")
        meanings = {}
        for written in dict.fromkeys(self.sexes):
            plain = unicodedata.normalize("NFKC", written or "").lower().rstrip(".")
            if plain not in _SEXES and plain not in _NOT_STATED:
                fix = "Use female, male, other or unknown."
                raise self._error(self.sexes.index(written), f"sex is {written!r}", fix)
            meanings[written] = _SEXES.get(plain)
        sex = pl.Series("sex", list(map(meanings.get, self.sexes)), pl.String).cast(PATIENT_SCHEMA["sex"])
        return pl.DataFrame([ids, sex, *(pl.concat(chunks) for chunks in self.lists.values())])

    def _checked_visits(self, visits: pl.DataFrame) -> pl.DataFrame:
        years = visits["age"].cast(pl.Float32, strict=False).to_numpy()
        others = np.flatnonzero(~((years >= 0) & (years <= MAX_AGE)))
        if len(others) > visits["age"].null_count():
            written = visits["age"].gather(others)
            if (odd := written.str.to_lowercase().is_in(_NOT_STATED).index_of(False)) is not None:
                fix = f"Give years from 0 to {MAX_AGE}, or null."
                raise self._error(visits["patient"][int(others[odd])], f"age is {written[odd]!r}", fix)
        try:
            age = pl.Series("age", years, nan_to_null=True)
            return pl.DataFrame([visits["patient"], parse_dates(visits["date"]).alias("date"), age])
        except DateError as error:
            raise self._error(
                visits["patient"][error.position], str(error), "Write it as YYYY-MM-DD."
            ) from None
