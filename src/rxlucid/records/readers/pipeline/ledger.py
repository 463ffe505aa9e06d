"""The account of an import: each source row is kept, or dropped for one reason."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from hashlib import file_digest
from pathlib import Path
from typing import Any

import orjson
import polars as pl

from rxlucid.core.files import PathLike, write_bytes
from rxlucid.records.cohort import Cohort

SUMMARY_SUFFIX = ".import.json"
_DIGEST = "cohort_sha256"


class Reason(StrEnum):
    """Why a row was dropped. The value is its key in JSON."""

    description: str

    def __new__(cls, key: str, description: str = "") -> "Reason":
        reason = str.__new__(cls, key)
        reason._value_, reason.description = key, description
        return reason

    CARRIER = "not_a_drug", "a carrier, flush, container, device or feed"
    CANCELLED = "cancelled", "cancelled, or not given or done"
    IN_ERROR = "entered_in_error", "entered in error"
    REFUTED = "refuted", "refuted or ruled out"
    TENTATIVE = "tentative", "only a draft, plan or differential"
    RESOLVED = "resolved", "an allergy, or a condition with no date, that has resolved"
    MODIFIED = "unknown_modifier", "has a modifierExtension, which may change its meaning"
    SUPERSEDED = "working_diagnosis", "an emergency diagnosis within a stay that has its own"
    REPEATED = "repeated", "the id is in another row too"
    NOT_AN_ORDER = (
        "not_an_order",
        "dispenses, gives or reports a drug, where the patient's orders are on record",
    )
    ENDING = "ending", "marks the end of a drug or procedure"
    NOT_USED = "not_used", "a kind of record that a cohort does not hold"
    NO_CODE = "no_code", "the code or name is missing"
    NO_PATIENT = "no_patient", "the patient is missing or not in the patient table"
    NO_DATE = "no_date", "has neither a known visit nor a date"
    NO_VISIT = "no_visit", "falls in no visit"
    LAB_NORMAL = "lab_normal", "a lab result within its range"
    LAB_UNJUDGED = "lab_not_judged", "a lab result with no number, range or direction"
    LAB_LATE = "lab_after_first_order", "a lab result not known to precede the visit's first order"
    UNMAPPED = "no_atc_class", "a drug with no ATC class (--preset paper)"
    RARE = "rare_diagnosis", "not among the 2,000 commonest diagnoses (--preset paper)"
    INCOMPLETE = "incomplete_visit", "the visit lacks diagnoses, procedures or drugs (--preset paper)"
    FEW_VISITS = "too_few_visits", "the patient has fewer visits than --min-visits"


REASON_TYPE = pl.Enum([reason.value for reason in Reason])
NO_REASON = pl.lit(None, REASON_TYPE)


def because(condition: pl.Expr, reason: Reason) -> pl.Expr:
    """The `drop` column with this reason wherever the condition holds and there is no reason yet."""
    return pl.col("drop").fill_null(pl.when(condition).then(pl.lit(reason.value, REASON_TYPE)))


@dataclass
class TableCount:
    rows_in: int = 0
    rows_kept: int = 0
    dropped: dict[str, int] = field(default_factory=dict)


class Ledger:
    """Rows in and rows kept are counted apart, so that the sum is a check and not a definition."""

    def __init__(self) -> None:
        self.tables: dict[str, TableCount] = {}
        self.notes: list[str] = []

    def receive(self, table: str, rows: int) -> None:
        self.tables.setdefault(table, TableCount()).rows_in += rows

    def settle(self, table: str, reason: str | None, rows: int) -> None:
        """Count rows as dropped for the reason, or as kept without one."""
        count = self.tables[table]
        if reason is None:
            count.rows_kept += rows
        elif rows:
            count.dropped[str(reason)] = count.dropped.get(reason, 0) + rows

    def pass_over(self, table: str, reason: Reason, rows: int) -> None:
        self.receive(table, rows)
        self.settle(table, reason, rows)

    def sift(self, table: str, rows: pl.DataFrame) -> pl.DataFrame:
        """Count the rows that have a reason in `drop`, and give back the others."""
        if rows["drop"].null_count() == len(rows):
            return rows
        for reason, count in rows["drop"].drop_nulls().value_counts().iter_rows():
            self.settle(table, reason, count)
        return rows.filter(pl.col("drop").is_null())


@dataclass(frozen=True)
class UnmappedDrug:
    code: str
    name: str
    rows: int


@dataclass(frozen=True)
class ImportSummary:
    format: str
    level: str
    patients: int
    visits: int
    facts: int
    medication_rows: int  # Those that order a drug: no carriers, flushes or cancelled rows.
    medication_rows_mapped: int
    tables: dict[str, TableCount]
    unmapped: list[UnmappedDrug]
    notes: list[str]

    @property
    def dropped(self) -> dict[str, int]:
        return dict(sum((Counter(table.dropped) for table in self.tables.values()), Counter()).most_common())

    def to_dict(self) -> dict[str, Any]:
        totals = {
            "rows_in": sum(table.rows_in for table in self.tables.values()),
            "rows_kept": sum(table.rows_kept for table in self.tables.values()),
            "dropped": self.dropped,
        }
        fields = asdict(self)
        details = {key: fields.pop(key) for key in ("tables", "unmapped", "notes")}
        return fields | totals | details

    def save_beside(self, cohort_path: PathLike, written: Path) -> None:
        """The digest of the `written` cohort ties the two files, which cannot be replaced in one step."""
        saved = self.to_dict() | {_DIGEST: _digest(written)}
        with write_bytes(summary_path(cohort_path)) as stream:
            stream.write(orjson.dumps(saved, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE))


@dataclass(frozen=True)
class Imported:
    cohort: Cohort
    summary: ImportSummary


def summary_path(cohort_path: PathLike) -> Path:
    return Path(f"{cohort_path}{SUMMARY_SUFFIX}")


def _digest(path: Path) -> str:
    with path.open("rb") as stream:
        return file_digest(stream, "sha256").hexdigest()


def saved_summary(cohort: Cohort) -> ImportSummary | None:
    """The summary beside the cohort's file, unless the cohort has changed since."""
    try:
        saved = orjson.loads(summary_path(cohort.origin or "-").read_bytes())
        fields = {key: saved[key] for key in ImportSummary.__annotations__}
        fields["tables"] = {name: TableCount(**count) for name, count in saved["tables"].items()}
        fields["unmapped"] = [UnmappedDrug(**drug) for drug in saved["unmapped"]]
        if _DIGEST in saved and saved[_DIGEST] != _digest(Path(cohort.origin or "-")):
            return None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
    sizes = len(cohort), len(cohort.visits), len(cohort.events)
    return ImportSummary(**fields) if (saved["patients"], saved["visits"], saved["facts"]) == sizes else None
