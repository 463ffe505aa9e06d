"""Writing a cohort as a MEDS 0.4 data set, which `rxlucid import meds` reads back."""

from datetime import UTC, datetime
from pathlib import Path

import orjson
import polars as pl

from rxlucid import __version__
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, new_file, replacing
from rxlucid.core.knowledge import read_rows
from rxlucid.records.code_names import icd_titles
from rxlucid.records.codes import Code, Source, parse_code, usual_icd_version
from rxlucid.records.cohort import SOURCE_TYPE, Cohort
from rxlucid.records.readers.meds import OWN_ETL, is_own_export
from rxlucid.records.readers.pipeline.terms import DATA
from rxlucid.records.readers.pipeline.timeline import Types
from rxlucid.records.splits import split_four_one_one

MEDS_VERSION = "0.4.1"
SPLIT_NAMES = ("train", "tuning", "held_out")
SUBJECTS_A_FILE = 20_000
_UNDATED_FROM = datetime(1800, 1, 1)
_EVENT = pl.Schema(
    {
        "subject_id": pl.Int64(),
        "time": pl.Datetime("us"),
        "code": pl.String(),
        "numeric_value": pl.Float32(),
        "text_value": pl.String(),
        "visit_id": pl.Int64(),
    }
)
_CODE: Types = {"code": pl.String, "description": pl.String, "parent_codes": pl.List(pl.String)}
_VOCABULARIES = {
    "snomed": "SNOMED",
    "loinc": "LOINC",
    "atc": "ATC",
    "rxnorm": "RxNorm",
    "ndc": "NDC",
    "cpt": "CPT4",
}
_ICD_VOCABULARIES = {
    (Source.DIAGNOSIS, "icd9"): "ICD9CM",
    (Source.DIAGNOSIS, "icd10"): "ICD10CM",
    (Source.PROCEDURE, "icd9"): "ICD9Proc",
    (Source.PROCEDURE, "icd10"): "ICD10PCS",
}


def write_meds(cohort: Cohort, folder: PathLike) -> None:
    """The splits are those that `train` makes by default."""
    target = Path(folder)
    if target.is_file() or (target.is_dir() and any(target.iterdir()) and not _is_only_an_export(target)):
        raise InputError("holds something else", file=folder, fix="Name a new or empty folder.")
    subjects = _subjects(cohort)
    codes = _codes(cohort)
    occasions = _occasions(cohort, subjects)
    events = _events(cohort, subjects, occasions, codes)
    used = events.select(pl.col("code").unique().cast(pl.String))
    used = used.join(codes.select(*_CODE).unique("code"), "code", "left").sort("code")
    about = {
        "dataset_name": Path(cohort.origin or "cohort").name,
        "etl_name": OWN_ETL,
        "etl_version": __version__,
        "meds_version": MEDS_VERSION,
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
    }
    with replacing(folder) as scratch:
        (scratch / "metadata").mkdir(parents=True)
        with new_file(scratch / "metadata" / "dataset.json") as stream:
            stream.write(orjson.dumps(about))
        _write(used, "codes", scratch / "metadata" / "codes.parquet")
        splits = subjects.select("subject_id", "split")
        _write(splits, "subject_splits", scratch / "metadata" / "subject_splits.parquet")
        shards = occasions.with_row_index().group_by("split", "shard").agg(pl.min("index"), pl.len())
        for split, shard, first, count in shards.iter_rows():
            start, stop = events["occasion"].search_sorted(pl.Series([first, first + count]), side="left")
            rows = events[start:stop]
            rows = rows.hstack(occasions.select("subject_id", "time", "visit_id")[rows["occasion"]])
            if len(rows):
                (scratch / "data" / split).mkdir(parents=True, exist_ok=True)
                _write(
                    rows.select(_EVENT.names()).cast(_EVENT),
                    "data",
                    scratch / "data" / split / f"{shard}.parquet",
                )


def _write(rows: pl.DataFrame, table: str, path: Path) -> None:
    """Polars would label all text as Arrow's large_string, which the MEDS validator refuses."""
    schemas = {row["table"]: row["arrow_schema"] for row in read_rows(DATA / "meds_schemas.tsv")}
    with new_file(path) as stream:
        rows.write_parquet(stream, metadata={"ARROW:schema": schemas[table]})


def _is_only_an_export(folder: Path) -> bool:
    return {path.name for path in folder.iterdir()} == {"data", "metadata"} and is_own_export(
        folder / "metadata"
    )


def _subjects(cohort: Cohort) -> pl.DataFrame:
    """MEDS ids are integers. Other ids are numbered, and kept as the text of a PATIENT_ID event."""
    ids = cohort.patients["patient_id"]
    numbers = ids.cast(pl.Int64, strict=False)
    are_integers = numbers.cast(pl.String).eq_missing(ids).all()
    return cohort.patients.with_columns(
        subject_id=numbers if are_integers else pl.int_range(1, len(ids) + 1),
        own_id=pl.lit(None, pl.String) if are_integers else "patient_id",
        split=pl.Series(SPLIT_NAMES).gather(split_four_one_one(cohort)),
    ).with_columns(shard=pl.int_range(pl.len()).over("split") // SUBJECTS_A_FILE)


def _codes(cohort: Cohort) -> pl.DataFrame:
    spelled = (
        cohort.events.group_by("source")
        .agg(spelled=pl.col("code").unique())
        .explode("spelled")
        .cast({"spelled": pl.String})
    )
    usual_icd = usual_icd_version(spelled.filter(source=Source.DIAGNOSIS.value)["spelled"])
    parsed = [parse_code(text, Source(source), usual_icd) for source, text in spelled.iter_rows()]
    rows = []
    for text, code, title in zip(spelled["spelled"], parsed, icd_titles(parsed), strict=True):
        name, parent = _spelling(code, text)
        rows.append((code.source.value, text, name, cohort.code_names.get(text, title), parent and [parent]))
    return pl.DataFrame(rows, {"source": SOURCE_TYPE, "spelled": pl.String, **_CODE}, orient="row")


def _spelling(code: Code, text: str) -> tuple[str, str | None]:
    """The MEDS code, as the MIMIC-IV ETL spells such codes, and its parent in OMOP's vocabularies."""
    prefix, value = code.source.value.upper(), code.value.upper()
    if vocabulary := _ICD_VOCABULARIES.get((code.source, code.system)):
        cut = len(value) if vocabulary == "ICD10PCS" else code.category_length
        return (
            f"{prefix}//ICD//{code.system[3:]}//{value}",
            f"{vocabulary}/{value[:cut]}.{value[cut:]}".rstrip("."),
        )
    system, value, result = code.system, value if code.system else text, ""
    if code.source is Source.LAB and value.lower().endswith((":high", ":low")):
        value, _, result = value.rpartition(":")
    if not system and ":" in value and " " not in value:
        system, _, value = value.partition(":")
    parent = f"{_VOCABULARIES[system]}/{value}" if system in _VOCABULARIES else None
    return "//".join(filter(None, (prefix, system.upper(), value, result.upper()))), parent


def _occasions(cohort: Cohort, subjects: pl.DataFrame) -> pl.DataFrame:
    """In the order of the files: each subject with no time, for what always holds, and then their visits."""
    # MEDS orders by time alone, so an undated visit is given the time of the one before it.
    counted = pl.lit(_UNDATED_FROM) + pl.duration(days=pl.int_range(pl.len()).over("patient"))
    visits = cohort.visits.with_row_index("visit_id").with_columns(
        time=pl.col("date").forward_fill().over("patient").fill_null(counted)
    )
    people = subjects.with_row_index("patient").select("patient", "split", "shard", "subject_id")
    people = people.sort("split", "shard", "subject_id").with_row_index("place")
    rows = pl.concat([people, people.join(visits, "patient", maintain_order="right")], how="diagonal")
    return rows.sort("place", "time", "visit_id")


def _events(
    cohort: Cohort, subjects: pl.DataFrame, occasions: pl.DataFrame, codes: pl.DataFrame
) -> pl.DataFrame:
    """In the order of the files, each with the number of its `occasion`."""
    numbered = occasions.with_row_index("occasion")
    timeless = numbered.filter(pl.col("visit_id").is_null()).sort("patient")
    subjects = subjects.with_columns(timeless["occasion"])
    visits = numbered.drop_nulls("visit_id").sort("visit_id")
    parts = [
        subjects.drop_nulls("own_id").select("occasion", code=pl.lit("PATIENT_ID"), text_value="own_id"),
        subjects.select(
            "occasion", code="GENDER//" + pl.col("sex").cast(pl.String).str.head(1).str.to_uppercase()
        ),
        *(
            subjects.drop_nulls(key)
            .explode(key, empty_as_null=True)
            .select("occasion", code=f"{prefix}//" + pl.col(key).fill_null("NONE"))
            for key, prefix in (("allergies", "ALLERGY"), ("active_medications", "ACTIVE_MEDICATION"))
        ),
        visits.select(
            "occasion",
            code=pl.when(pl.col("date").is_null()).then(pl.lit("VISIT//UNDATED")).otherwise(pl.lit("VISIT")),
        ),
        visits.drop_nulls("age").select("occasion", code=pl.lit("AGE"), numeric_value="age"),
        cohort.events.rename({"code": "spelled"})
        .join(
            codes.select("source", pl.col("spelled", "code").cast(pl.Categorical)),
            ["source", "spelled"],
            maintain_order="left",
        )
        .select("code", occasion=pl.lit(visits["occasion"]).gather("visit")),
    ]
    events = pl.concat((part.cast({"code": pl.Categorical}) for part in parts), how="diagonal")
    return events.drop_nulls("code").sort("occasion", maintain_order=True)
