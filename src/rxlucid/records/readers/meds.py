"""MEDS, the Medical Event Data Standard. It fixes no codes, so patterns say what each one is."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import orjson
import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.frames import BATCH_ROWS, reading, scan_parquet
from rxlucid.core.knowledge import read_rows
from rxlucid.records.codes import Source
from rxlucid.records.readers.pipeline.builder import Builder, PatientList, Read
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, DrugMapper, drug_code, map_allergy
from rxlucid.records.readers.pipeline.folders import source_files
from rxlucid.records.readers.pipeline.labs import RESULT_TYPE, judged
from rxlucid.records.readers.pipeline.ledger import REASON_TYPE, Reason
from rxlucid.records.readers.pipeline.meanings import (
    Meaning,
    clinical_code,
    lab_code,
    local_system,
    system_named,
)
from rxlucid.records.readers.pipeline.terms import DATA, meaning_of, reason_of
from rxlucid.records.readers.pipeline.timeline import TIME

OWN_ETL = "rxlucid"
_EXTRAS: dict[str, tuple[list[str], pl.DataType | type[pl.DataType]]] = {
    "value": (["numeric_value"], pl.Float64),
    "text": (["text_value"], pl.String),
    "end": (["end", "end_time"], TIME),
    "route": (["route"], pl.String),
    "table": (["table"], pl.String),
    "unit": (["unit"], pl.String),
    "low": (["ref_range_lower", "range_low"], pl.Float64),
    "high": (["ref_range_upper", "range_high"], pl.Float64),
}
_SUBJECT = ("subject_id", "patient_id")  # The second is from before 0.3.3.
_VISIT = ("visit_id", "hadm_id", "visit_occurrence_id", "encounter_id")
_CODING = ["system", "item", "name"]
_PEOPLE = ("birth", "sex", "id", "age", "visit", "undated_visit", "discharge")
_OF_PEOPLE = ["patient_id", "visit_id", "time", "end", "code", "role", "item", "text", "value", "drop"]
_LISTS: dict[str, PatientList] = {"allergy": "allergies", "active": "active_medications"}


class Event(NamedTuple):
    """What one code of the data set is."""

    code: str
    role: str | None
    system: str | None = None
    item: str | None = None
    name: str | None = None
    own_unit: str | None = None
    flag: str | None = None
    drop: Reason | None = None


_EVENT = dict.fromkeys(Event._fields, pl.String) | {"flag": RESULT_TYPE, "drop": REASON_TYPE}


@cache
def default_patterns() -> list[tuple[str, str]]:
    return [(row["role"], row["pattern"]) for row in read_rows(DATA / "meds_patterns.tsv")]


def read_meds(sources: Sequence[PathLike], builder: Builder) -> None:
    data = _DataSet(sources, builder)
    data.add_people()
    data.add_facts()
    data.add_labs()


def is_own_export(metadata: Path) -> bool:
    try:
        return bool(orjson.loads((metadata / "dataset.json").read_bytes())["etl_name"] == OWN_ETL)
    except (OSError, ValueError, KeyError, TypeError):
        return False


class _DataSet:
    def __init__(self, sources: Sequence[PathLike], builder: Builder) -> None:
        self.builder = builder
        # Beside `data` there may be labels, and the folders of an ETL's earlier stages.
        folders = [data if (data := Path(source) / "data").is_dir() else source for source in sources]
        self.files = [path for path in source_files(folders, (".parquet",)) if path.parent.name != "metadata"]
        if not self.files:
            raise InputError(
                "there is no data/**/*.parquet", file=sources[0], fix="Give the data set's folder."
            )
        nearby = (parent / "metadata" for parent in self.files[0].resolve().parents[:4])
        self.metadata = next((folder for folder in nearby if folder.is_dir()), None)
        self.id_type = pl.Int64 if all(map(_has_integer_ids, self.files)) else pl.String
        self.patterns = _patterns(builder)
        self.described = self._descriptions()
        counts = pl.concat(
            self._collected(path, self._scan(path).group_by("code").agg(pl.len(), pl.min("table")))
            for path in self.files
        )
        counts = counts.group_by("code").agg(pl.sum("len"), pl.min("table")).sort("code")
        events = [self._event(code or "", table) for code, _, table in counts.iter_rows()]
        self.events = pl.DataFrame(events, _EVENT, orient="row")
        unused = self.events["role"].is_in(["ignore"] if builder.options.labs else ["ignore", "lab"])
        if passed_over := int(counts["len"].filter(unused.fill_null(True)).sum()):
            builder.ledger.pass_over("other events", Reason.NOT_USED, passed_over)
        self._note_unmatched(counts.filter(unused.is_null()).drop_nulls("code"))
        if self.metadata and is_own_export(
            self.metadata
        ):  # Its labs were already chosen as those before the orders.
            builder.options = replace(builder.options, same_day_labs=True)

    def _descriptions(self) -> dict[str, tuple[str | None, list[str] | None]]:
        if self.metadata is None or not (path := self.metadata / "codes.parquet").exists():
            return {}
        codes = scan_parquet(path)
        names = codes.collect_schema().names()
        parents = pl.col("parent_codes").cast(pl.List(pl.String)) if "parent_codes" in names else pl.lit(None)
        description = pl.col("description").cast(pl.String) if "description" in names else pl.lit(None)
        rows = self._collected(path, codes.select("code", text=description, parents=parents))
        return {code: (text, found) for code, text, found in rows.iter_rows()}

    def _note_unmatched(self, counts: pl.DataFrame) -> None:
        if len(counts):
            kinds = counts.group_by(pl.col("code").str.replace(r"//.*|/[^()]*$", "")).agg(pl.sum("len"))
            kinds = kinds.sort("len", "code", descending=True)
            commonest = ", ".join(map(str, kinds["code"][:8]))
            self.builder.ledger.notes.append(
                f"No pattern fits codes such as {commonest}; --code-pattern adds one."
            )

    def _event(self, code: str, table: str | None) -> Event:
        name, parents = self.described.get(code, (None, None))
        for spelling in (code, *(parents or ())):
            for role, pattern in self.patterns:
                if match := pattern.match(spelling or ""):
                    # SNOMED has diagnoses and procedures alike; an ETL from OMOP names each row's table.
                    if role == "diagnosis" and meaning_of("kind", table) == "procedure":
                        role = "procedure"
                    return _matched(code, role, match, name, parents or [])
        return Event(code, None)

    def _scan(self, path: Path, codes: pl.Series | None = None) -> pl.LazyFrame:
        frame = scan_parquet(path)
        schema = frame.collect_schema()
        subject = next((name for name in _SUBJECT if name in schema), _SUBJECT[0])
        for column in (subject, "time", "code"):
            if column not in schema:
                raise InputError(
                    f"there is no column {column!r}", file=path, fix="MEDS has subject_id, time and code."
                )
        if not schema["time"].is_temporal():
            raise InputError(f"time is {schema['time']}", file=path, fix="MEDS has it as a timestamp.")

        def as_written(name: str) -> pl.Expr:
            """A cast would move an evening with a zone to the next day in UTC, and make an id 7.0."""
            if name in (*_SUBJECT, *_VISIT) and (schema[name].is_float() or schema[name].is_decimal()):
                return pl.col(name).cast(pl.String).str.replace(r"\.0+$", "").replace("NaN", None)
            return pl.col(name).dt.replace_time_zone(None) if schema[name] == pl.Datetime else pl.col(name)

        extras = {
            key: next((as_written(name) for name in names if name in schema), pl.lit(None)).cast(
                kind, strict=False
            )
            for key, (names, kind) in (_EXTRAS | {"visit_id": (list(_VISIT), self.id_type)}).items()
        }
        # A float32 of 5.1 is a little under or over 5.1 once widened, which would cross a limit.
        extras |= {key: extras[key].round_sig_figs(6).fill_nan(None) for key in ("value", "low", "high")}
        if codes is not None:  # Before the other columns are read and converted.
            frame = frame.filter(pl.col("code").cast(pl.String).is_in(codes.implode()))
        return frame.select(
            as_written("time").cast(TIME),
            pl.col("code").cast(pl.String),
            patient_id=as_written(subject).cast(self.id_type),
            **extras,
        )

    def _collected(self, path: Path, frame: pl.LazyFrame) -> pl.DataFrame:
        with reading(path):
            return frame.collect()

    def _batches(self, *roles: str) -> Iterator[pl.DataFrame]:
        events = self.events.filter(pl.col("role").is_in(roles))
        for path in self.files if len(events) else ():
            with reading(path):
                rows = self._scan(path, events["code"]).join(events.lazy(), "code")
                yield from rows.collect_batches(chunk_size=BATCH_ROWS)

    def add_people(self) -> None:
        ids = pl.concat(
            self._collected(path, self._scan(path).select("patient_id").unique()) for path in self.files
        ).unique()
        empty = self._scan(self.files[0]).join(self.events.lazy(), "code").clear().collect()
        rows = pl.concat([empty, *self._batches(*_PEOPLE)]).select(_OF_PEOPLE)
        rows = rows.sort("patient_id", "time", "visit_id", "code")

        def first(role: str, value: pl.Expr) -> pl.Expr:
            return value.filter(pl.col("role") == role).first()

        facts = rows.group_by("patient_id").agg(
            birth=first("birth", pl.col("time")),
            sex=first("sex", pl.coalesce("item", "text")),
            shown_id=first("id", pl.col("text")),
        )
        patients = ids.join(facts, "patient_id", "left").with_columns(
            pl.col("shown_id").fill_null(pl.col("patient_id").cast(pl.String))
        )
        self.builder.add_patients(None, patients)
        is_visit = pl.col("role").is_in(["visit", "undated_visit"])
        self.builder.count_by_patient("demographics and discharges", rows.filter(~is_visit))
        if len(visits := rows.filter(is_visit)):
            self._add_visits(visits, rows.filter(role="discharge"), rows.filter(role="age"))

    def _add_visits(self, visits: pl.DataFrame, discharges: pl.DataFrame, ages: pl.DataFrame) -> None:
        """A stay ends at the next discharge, unless another stay begins before that."""
        ends = discharges.drop_nulls("time").select("patient_id", "time", discharge="time")
        visits = visits.join_asof(
            ends, on="time", by="patient_id", strategy="forward", check_sortedness=False
        )
        next_start = pl.when(pl.col("patient_id") == pl.col("patient_id").shift(-1)).then(
            pl.col("time").shift(-1)
        )
        keys = ["patient_id", "visit_id", "time"]
        comes_again = pl.all_horizontal(pl.col(keys).eq_missing(pl.col(keys).shift(-1)))
        is_its_own = (
            pl.when(~comes_again).then((pl.col("discharge") <= next_start).fill_null(True)).backward_fill()
        )
        visits = visits.join(
            ages.select(*keys, age="value").unique(keys),
            keys,
            "left",
            nulls_equal=True,
            maintain_order="left",
        )
        start = pl.when(pl.col("role") == "visit").then("time")
        end = pl.coalesce("end", pl.when(is_its_own).then("discharge"))
        self.builder.add_visits(
            "visits", visits.select("patient_id", "visit_id", "age", start=start, end=end)
        )
        self.builder.stays_only = len(discharges) > 0 and self.builder.options.visit_by is None
        if self.builder.stays_only:
            self.builder.ledger.notes.append(
                "Visits are hospital stays; --visit-by day keeps the events between them too."
            )

    def add_facts(self) -> None:
        for source, table in ((Source.DIAGNOSIS, "diagnoses"), (Source.PROCEDURE, "procedures")):
            read = partial(clinical_code, source)
            for rows in self._batches(source.value):
                self.builder.add_facts(table, source, rows, _CODING, read)
        spelled = [*_CODING, "route"]
        read_drug = partial(_drug, self.builder.map_order)
        for rows in self._batches("drug"):
            self.builder.add_facts("drugs", Source.MEDICATION, rows, spelled, read_drug)
        readers: dict[str, Read] = {
            "allergy": _allergy,
            "active": partial(_active_drug, self.builder.map_active),
        }
        for role, key in _LISTS.items():
            for rows in self._batches(role):
                self.builder.add_to_list(key.replace("_", " "), key, rows, spelled, readers[role])

    def add_labs(self) -> None:
        for rows in self._batches("lab"):
            rows = rows.with_columns(code="item", unit=pl.coalesce("unit", "own_unit"))
            self.builder.add_labs("labs", judged(rows), ["system", "code", "name"], lab_code)


def _has_integer_ids(path: Path) -> bool:
    schema = scan_parquet(path).collect_schema()
    return all(schema[name].is_signed_integer() for name in (*_SUBJECT, *_VISIT) if name in schema)


def _patterns(builder: Builder) -> list[tuple[str, re.Pattern[str]]]:
    own = [
        (role, pattern) for role, patterns in builder.options.code_patterns.items() for pattern in patterns
    ]
    roles = sorted({role for role, _ in default_patterns()})
    compiled = []
    for role, pattern in (*own, *default_patterns()):
        if role not in roles:
            raise InputError(f"--code-pattern has no role {role!r}", fix=f"Choose from {', '.join(roles)}.")
        try:
            compiled.append((role, re.compile(pattern, re.IGNORECASE)))
        except re.error as error:
            raise InputError(f"--code-pattern {pattern!r} is not a regular expression ({error})") from None
    return compiled


def _matched(code: str, role: str, match: re.Match[str], name: str | None, parents: list[str]) -> Event:
    """Groups may give `system`, `code`, `unit`, `flag` and `status`; else the rest is the code."""
    parts = {key: value for key, value in match.groupdict().items() if value and value != "UNK"}
    item = (
        parts.get("code") if "code" in match.re.groupindex else match.string[match.end() :].strip("/") or None
    )
    system = parts.get("system") and (system_named(parts["system"]) or local_system(parts["system"]))
    if not system_named(system) and role in ("diagnosis", "procedure", "drug", "lab"):
        # The data set's own item, such as a lab's number, may have a standard code for a parent.
        for vocabulary, _, value in (parent.partition("/") for parent in parents if parent):
            if system_named(vocabulary) and "E+" not in value:  # A spreadsheet has rounded that one.
                name = item if role == "drug" and item and not item.isdigit() else name
                system, item = system_named(vocabulary), value
                break
    status = parts.get("status", "")
    drop = Reason.ENDING if meaning_of("event", (status.split() or [""])[0]) else reason_of(status)
    flag = meaning_of("lab flag", parts.get("flag"))
    name = name.removesuffix(f", {flag}") if name else None
    return Event(code, role, system, item, name, parts.get("unit"), flag, drop)


def _entry(system: str | None, item: str | None, name: str | None, route: str | None) -> DrugEntry:
    if system:
        return DrugEntry((name,), (drug_code(system, item),), route)
    return DrugEntry((name,) if name and name.lower() == item else (item, name), (), route)


def _drug(map_drug: DrugMapper, *spelled: str | None) -> Meaning:
    return map_drug(_entry(*spelled))


def _allergy(*spelled: str | None) -> Meaning:
    return map_allergy(_entry(*spelled))


def _active_drug(map_drug: DrugMapper, *spelled: str | None) -> Meaning:
    return Meaning() if meaning_of("allergy", spelled[1]) == "none" else _drug(map_drug, *spelled)
