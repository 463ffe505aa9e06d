"""MIMIC-III and MIMIC-IV, from the folder as PhysioNet gives it."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.frames import TextTable
from rxlucid.records.codes import Source
from rxlucid.records.readers.patients import MAX_AGE
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, DrugMapper, drug_code
from rxlucid.records.readers.pipeline.folders import Columns, Database
from rxlucid.records.readers.pipeline.labs import MEASURES, RESULT_TYPE, against_range
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import Meaning, clinical_code, lab_code
from rxlucid.records.readers.pipeline.terms import missing_markers

TABLES = (
    "patients",
    "admissions",
    "diagnoses_icd",
    "procedures_icd",
    "prescriptions",
    "labevents",
    "d_labitems",
)
HIDDEN_AGE = 90  # MIMIC-III moves the birth of anyone over 89 back by about 300 years.
_IDS = {"patient_id": ["subject_id"], "visit_id": ["hadm_id"]}
_WHOLE_NUMBERS = (*_IDS, "item", "anchor_age", "anchor_year")
_TIMES = ("birth", "start", "end", "time", "stored")
_CLEAR_OF_NORMAL = 0.5  # Standard deviations.


def read_mimic(sources: Sequence[PathLike], builder: Builder, *, version: int) -> None:
    database = Database(sources, TABLES, builder)
    for name in ("patients", "admissions"):
        database.require(name, can_do_without=False)
    database.require("diagnoses_icd")
    database.require("prescriptions")
    if builder.options.preset == "paper":
        database.require("procedures_icd", can_do_without=False)
    database.wish_for("procedures_icd", "visits have no procedures")
    builder.stays_only = True

    _add_people(database, version)
    for name, source in (("diagnoses_icd", Source.DIAGNOSIS), ("procedures_icd", Source.PROCEDURE)):
        columns = (
            {"code": ["icd9_code"]} if version == 3 else {"code": ["icd_code"], "version": ["icd_version"]}
        )
        read = partial(_icd_code, source)
        for table, rows in _batches(database, name, _IDS | columns):
            if version == 4:  # Hundreds of codes are in both versions, so it cannot be guessed.
                rows = rows.with_columns(table.whole_numbers(rows, "version"))
                is_odd = ~rows["version"].is_in([9, 10]).fill_null(False) & rows["code"].is_not_null()
                if (odd := is_odd.index_of(True)) is not None:
                    raise table.error(
                        "icd_version is neither 9 nor 10", rows["line"][odd], "Correct the row."
                    )
            builder.add_facts(name, source, rows, list(columns), read)
    _add_prescriptions(database, version)
    if builder.options.labs:
        database.wish_for("labevents", "visits have no labs")
        _add_labs(database, version)


def _batches(
    database: Database, name: str, needed: Columns, optional: Columns | None = None
) -> Iterator[tuple[TextTable, pl.DataFrame]]:
    for table, rows in database.batches(name, needed, optional or {}):
        yield table, _typed(database, table, rows)


def _typed(database: Database, table: TextTable, rows: pl.DataFrame) -> pl.DataFrame:
    typed = [table.whole_numbers(rows, key) for key in _WHOLE_NUMBERS if key in rows]
    typed += [table.times(rows, key, database.options.date_order) for key in _TIMES if key in rows]
    rows = rows.with_columns(typed)
    return table.numbers(rows, ["value"], ["item"]) if "value" in rows else rows


def _whole(database: Database, name: str, needed: Columns, optional: Columns | None = None) -> pl.DataFrame:
    batches = [rows for _, rows in _batches(database, name, needed, optional)]
    if not batches:
        raise InputError(f"the table {name} has no rows", file=database.place, fix="Copy it again.")
    return pl.concat(batches)


def _add_people(database: Database, version: int) -> None:
    header = next(database.tables("patients", ["subject_id"]))
    mark, other = ("anchor_year", 4) if version == 3 else ("dob", 3)
    if header.find(mark) is not None:
        raise header.error(
            f"has the column {mark}, of another MIMIC", fix=f"Use `rxlucid import mimic{other}`."
        )
    ages = (
        {"birth": ["dob"]} if version == 3 else {"anchor_age": ["anchor_age"], "anchor_year": ["anchor_year"]}
    )
    patients = _whole(database, "patients", {"patient_id": ["subject_id"], "sex": ["gender"]} | ages)
    admissions = _whole(database, "admissions", _IDS | {"start": ["admittime"]}, {"end": ["dischtime"]})
    admissions = admissions.sort("visit_id").join(
        patients.select("patient_id", *ages).unique("patient_id"), "patient_id", "left", maintain_order="left"
    )
    year = pl.col("start").dt.year()
    if version == 3:
        age: pl.Expr = pl.when(year - pl.col("birth").dt.year() > MAX_AGE).then(HIDDEN_AGE)
    else:
        age = (pl.col("anchor_age") + year - pl.col("anchor_year")).clip(0, MAX_AGE)
    database.builder.add_patients("patients", patients)
    database.builder.add_visits("admissions", admissions.with_columns(age=age))


def _stated(text: str | None) -> str | None:
    return None if text in missing_markers() else text


def _icd_code(source: Source, code: str | None, version: int | None = 9) -> Meaning:
    return clinical_code(source, f"icd{version}", _stated(code))


def _drug(map_drug: DrugMapper, *spelled: str | None) -> Meaning:
    name, generic, ndc, route, kind = map(_stated, spelled)
    code = drug_code("ndc", ndc)
    padded = (
        code and f"ndc:{code[4:].zfill(11)}"
    )  # MIMIC's are 11 digits, unless a program took them for numbers.
    return map_drug(DrugEntry((name, generic), (padded,), route, is_base=(kind or "").upper() == "BASE"))


def _add_prescriptions(database: Database, version: int) -> None:
    builder = database.builder
    needed = _IDS | {"time": ["startdate" if version == 3 else "starttime"], "drug": ["drug"]}
    details = {"generic": ["drug_name_generic"], "ndc": ["ndc"], "route": ["route"], "kind": ["drug_type"]}
    read = partial(_drug, builder.map_order)
    for _, rows in _batches(database, "prescriptions", needed, details):
        builder.add_facts("prescriptions", Source.MEDICATION, rows, ["drug", *details], read)


def _add_labs(database: Database, version: int) -> None:
    tests: dict[int, tuple[str, str, str | None]] = {}
    details = {"fluid": ["fluid"], "loinc": ["loinc_code"]}
    for _, rows in _batches(database, "d_labitems", {"item": ["itemid"], "label": ["label"]}, details):
        for item, label, fluid, loinc in rows.select("item", "label", *details).iter_rows():
            name = f"{label} ({fluid.lower()})" if label and fluid else label
            tests[item] = ("loinc", loinc, name) if _stated(loinc) else ("mimic", str(item), name)

    def read(item: int | None, result: str) -> Meaning:
        if item is None:
            return Meaning(drop=Reason.NO_CODE)
        return lab_code(*tests.get(item, ("mimic", str(item), None)), result)

    needed = _IDS | {"item": ["itemid"], "time": ["charttime"], "value": ["valuenum"]}
    if version == 3:
        batches = _judged_by_flag(database, needed | {"flag": ["flag"]})
    else:
        batches = _judged_by_range(
            database, needed | {"low": ["ref_range_lower"], "high": ["ref_range_upper"]}
        )
    for rows in batches:
        database.builder.add_labs("labevents", rows.select(*_IDS, "time", "item", "result"), ["item"], read)


def _judged_by_range(database: Database, needed: Columns) -> Iterator[pl.DataFrame]:
    for table, rows in database.batches("labevents", needed, {"stored": ["storetime"]}):
        rows = table.numbers(rows, MEASURES, ["item"])
        rows = rows.with_columns(result=against_range()).drop(MEASURES)
        # Two thirds of the largest table end here, before their ids and times are parsed.
        rows = _typed(database, table, database.builder.abnormal_labs("labevents", rows))
        # A result can guide an order once it is reported, not when the blood is drawn.
        yield rows.with_columns(time=pl.max_horizontal("time", "stored"))


def _judged_by_flag(database: Database, needed: Columns) -> Iterator[pl.DataFrame]:
    """MIMIC-III says "abnormal" and not which way, so the test's unflagged values in that sex tell."""
    sexes = database.builder.timeline.patients.select("patient_id", pl.col("sex").fill_null(""))
    value, is_abnormal = pl.col("value"), pl.col("flag").str.to_lowercase() == "abnormal"
    is_unflagged = pl.col("flag").is_in(missing_markers()).fill_null(True)
    sums = [
        rows.filter(is_unflagged)
        .join(sexes, "patient_id")
        .group_by("item", "sex")
        .agg(count=value.count(), total=value.sum(), squares=(value**2).sum())
        for _, rows in _batches(
            database, "labevents", {key: needed[key] for key in ("patient_id", "item", "value", "flag")}
        )
    ]
    if not sums:
        return
    mean = pl.col("total") / pl.col("count")
    margin = _CLEAR_OF_NORMAL * (pl.col("squares") / pl.col("count") - mean**2).clip(0).sqrt()
    normals = pl.concat(sums).group_by("item", "sex").sum().filter(pl.col("count") > 0)
    limits = normals.select("item", "sex", low=mean - margin, high=mean + margin)
    result = (
        pl.when(is_abnormal & (against_range() != "normal")).then(against_range())
        .when(is_unflagged & value.is_not_null()).then(pl.lit("normal", RESULT_TYPE))
    )  # fmt: skip
    for _, rows in _batches(database, "labevents", needed):
        yield (
            rows.join(sexes, "patient_id", "left")
            .join(limits, ["item", "sex"], "left")
            .with_columns(result=result)
        )
