"""Loading users' tables, and finding the patients and visits in them."""

from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from rxlucid.core.frames import TextTable
from rxlucid.records.readers.patients import MAX_AGE
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.ledger import Reason, because
from rxlucid.records.readers.pipeline.options import Options, Period
from rxlucid.records.readers.pipeline.terms import meanings_of, missing_markers, reasons_of, spellings
from rxlucid.records.readers.pipeline.timeline import with_defaults
from rxlucid.records.readers.table.layout import LAB_ROLES, MIXED, TIME_ROLES, Layout

_ROLES = (
    "patient",
    "visit",
    "sex",
    "birth",
    "age",
    "status",
    "end",
    "date",
    "year",
    "month",
    "day",
    "system",
    "route",
    *LAB_ROLES,
)
_IDS = ["patient_id", "visit_id"]
_AGE = r"(?i)^[>≥]?=? ?(?<number>\d+(?:[.,]\d+)?(?:e[+-]?\d+)?) ?\+? ?(?<unit>[ymwd]?)[a-z/. ]*$"
_SHORT_YEAR = r"^(\d\d?[-/.]\w+[-/.])(\d\d)( |$)"
_IN_A_YEAR = {"": 1, "y": 1, "m": 12, "w": 52, "d": 365}
_MOST_VISIT_NUMBER = 10_000  # Larger ids are not counters, and say nothing of the order.


@dataclass(eq=False)
class Sheet:
    layout: Layout
    rows: pl.DataFrame
    precision: Period

    @property
    def has_visit_facts(self) -> bool:
        return bool(self.layout.kinds - {"allergy", "active"})

    @property
    def lists_visits(self) -> bool:
        """Whether a row is a visit, and not a patient or a single fact."""
        layout = self.layout
        if self.has_visit_facts:
            return len(layout.kinds - {"allergy", "active"}) > 1 or layout.subject == "visit"
        if layout.subject not in (None, "visit") or not layout.has("visit", *TIME_ROLES):
            return False
        return (
            layout.subject == "visit" or layout.has("visit") or self.rows["patient_id"].is_duplicated().any()
        )


def load(layout: Layout, options: Options) -> Sheet:
    table = layout.table
    rows = table.read(layout.wanted())
    markers = [*missing_markers(), *options.missing]
    tests = {
        str(place)
        for slot in layout.slots
        if slot.kind in ("lab", MIXED)
        for place in slot.names + slot.codes
    }
    cells = []
    for key in layout.wanted():
        # As a lab test, NA is sodium.
        nulls = ["", *(marker for marker in markers if key not in tests or marker != "NA")]
        cells.append(
            _by_distinct(rows[key], pl.first().str.normalize("NFKC").str.strip_chars().replace(nulls, None))
        )
    rows = with_defaults(rows.with_columns(cells), **dict.fromkeys(_ROLES, pl.String))
    rows = rows.with_columns(reasons_of(rows["status"]))
    is_total = (
        pl.col("patient").str.to_lowercase().str.strip_chars(" :").is_in(spellings("totals row")["total"])
    )
    rows = rows.with_columns(because(is_total, Reason.NOT_USED))
    rows = rows.with_columns(pl.when(~is_total.fill_null(False)).then(pl.col(_ROLES)))
    rows = rows.with_columns(
        table.ids(rows, key) for key in ("patient", "visit", "year", "month", "day", "date", "birth")
    )
    rows, precision = _with_date(layout, rows, options)
    short = rows["date"].str.contains(_SHORT_YEAR).index_of(True)
    if short is not None:
        fix = "If the year comes last, say --date-order day-first or --date-order month-first."
        raise table.error(f"the date {rows['date'][short]!r} has a two-digit year", rows["line"][short], fix)
    times = [table.times(rows, key, options.date_order) for key in ("date", "end", "birth")]
    rows = rows.with_columns(*times, _ages(table, rows)).rename(
        {"patient": "patient_id", "visit": "visit_id", "date": "time"}
    )
    return Sheet(layout, rows.drop("year", "month", "day"), precision)


def _with_date(layout: Layout, rows: pl.DataFrame, options: Options) -> tuple[pl.DataFrame, Period]:
    """One column of dates as text, and whether they name days, months or years."""
    if not layout.has("date"):
        numbered = pl.concat_str("year", "month", "day", separator="-", ignore_nulls=True)
        named = pl.concat_str("day", "month", "year", separator=" ", ignore_nulls=True)
        date = pl.when(pl.col("month").str.contains(r"\D")).then(named).otherwise(numbered)
        rows = rows.with_columns(
            date=pl.when(pl.col("year").is_not_null()).then(date) if layout.has("year") else "month"
        )
    if options.date_order:  # With the order known the year is the last part, and no visit is in the future.
        rows = rows.with_columns(
            _by_distinct(rows[key], _with_century(pl.first())) for key in ("date", "end")
        )
    dates = rows["date"].drop_nulls().unique()
    precision: Period = "day"
    if len(dates) and dates.str.contains(r"^\d{4}$").all():
        precision = "year"
    elif len(dates) and dates.str.contains(r"^(\d{4}[-/.]\d\d?|(\d\d?|[A-Za-z]+)[-/. ]\d{4})$").all():
        precision = "month"
    spelled = (
        pl.first()
        .str.replace(r"^(\d\d?)[-/.](\d{4})$", "$2-$1")
        .str.replace(r"^([A-Za-z]+[-/. ]\d{4})$", "1 $1")
    )
    return rows.with_columns(_by_distinct(rows["date"], spelled)), precision


def _with_century(date: pl.Expr) -> pl.Expr:
    is_past = date.str.extract(_SHORT_YEAR, 2).cast(pl.Int32) <= datetime.now().year % 100 + 1
    return (
        pl.when(is_past)
        .then(date.str.replace(_SHORT_YEAR, "${1}20$2$3"))
        .otherwise(date.str.replace(_SHORT_YEAR, "${1}19$2$3"))
    )


def _by_distinct(texts: pl.Series, change: pl.Expr) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    changed = distinct.to_frame().select(change).to_series()
    return texts if changed.equals(distinct) else texts.replace(distinct, changed)


def _ages(table: TextTable, rows: pl.DataFrame) -> pl.Series:
    """Years from `67`, `67 y`, `90+` or `18 months`. A negative number is a survey's mark for no answer."""
    texts = rows["age"]
    if texts.null_count() == len(texts):
        return texts.cast(pl.Float32)
    parts = texts.str.extract_groups(_AGE).struct.unnest()
    number = parts["number"].str.replace(",", ".").cast(pl.Float32)
    years = number / parts["unit"].str.to_lowercase().replace_strict(_IN_A_YEAR, return_dtype=pl.Float32)
    is_blank = texts.is_null() | texts.str.contains(r"(?i)^(-[\d.]*|\?|unknown)$")
    if (odd := (is_blank | (years <= MAX_AGE).fill_null(False)).index_of(False)) is not None:
        fix = f"Give years from 0 to {MAX_AGE}, or use --missing or --column ignore=NAME."
        raise table.error(f"the age is {texts[odd][:60]!r}", rows["line"][odd], fix)
    return years.round(2).alias("age")


def add_people(sheets: list[Sheet], builder: Builder) -> None:
    _find_patients_by_visit(sheets)
    clinical = [sheet for sheet in sheets if sheet.has_visit_facts or sheet.lists_visits]
    _settle_grouping(clinical, builder)
    about = [
        sheet.rows.select(
            "patient_id", "sex", "birth", age=pl.when(sheet not in clinical).then("age").cast(pl.Float32)
        )
        for sheet in sheets
    ]
    people = pl.concat(about).drop_nulls("patient_id")
    sexes = people["sex"].drop_nulls().unique().sort()
    odd = sexes.filter(meanings_of("sex", sexes).is_null())
    if len(odd):
        builder.ledger.notes.append(f"A sex of {', '.join(map(repr, odd[:5]))} was read as unknown.")
    people = people.with_columns(sex=pl.when(~pl.col("sex").is_in(odd.implode())).then("sex"))
    builder.add_patients(None, people.group_by("patient_id").agg(pl.all().drop_nulls().first()))
    if clinical:
        builder.add_visits(None, _visits(clinical))
    for sheet in sheets:
        if not sheet.layout.slots:
            builder.count_by_patient(sheet.layout.table.name, sheet.rows.select("patient_id", "drop"))
    _check_ids_meet(sheets, builder)


def _find_patients_by_visit(sheets: list[Sheet]) -> None:
    """A table may name only the visit, where another tells whose it is."""
    for sheet in (sheet for sheet in sheets if not sheet.layout.has("patient")):
        links = pl.concat(other.rows.select(_IDS) for other in sheets).drop_nulls().unique()
        if links.is_empty() or links["visit_id"].is_duplicated().any():
            raise sheet.layout.lacks("the patient's id", "patient")
        sheet.rows = sheet.rows.drop("patient_id").join(links, "visit_id", "left", maintain_order="left")


def _settle_grouping(sheets: list[Sheet], builder: Builder) -> None:
    options = builder.options
    timeless = [sheet for sheet in sheets if not sheet.layout.has("visit", *TIME_ROLES)]
    is_plainly_one = len(timeless) == len(sheets) and not any(
        sheet.rows["patient_id"].drop_nulls().is_duplicated().any() for sheet in sheets
    )
    if options.one_visit or is_plainly_one:
        for sheet in sheets:
            sheet.rows = sheet.rows.with_columns(visit_id=pl.lit("1"))
    elif timeless:
        raise timeless[0].layout.lacks(
            "the date or the visit", "date=NAME or --column visit", ", or say --one-visit"
        )
    elif options.visit_by is None and not all(sheet.layout.has("visit") for sheet in sheets):
        # Rows with only a year can meet the others only in a visit that is that whole year.
        precisions = {sheet.precision for sheet in sheets if not sheet.layout.has("visit")}
        builder.options = replace(
            options, visit_by="year" if "year" in precisions else "month" if "month" in precisions else None
        )


def _visits(sheets: list[Sheet]) -> pl.DataFrame:
    """Those with an id, and those that a row stands for. The builder makes the others from the dates."""
    parts = []
    for sheet in sheets:
        # A visit begins when its own row says, else with its first fact; a lab may be from days before.
        rank = 0 if sheet.lists_visits else 2 if sheet.layout.kinds == {"lab"} else 1
        day = pl.when(pl.col("visit_id").is_null()).then(pl.col("time").dt.date())
        is_visit = pl.col("visit_id").is_not_null() | (pl.col("time").is_not_null() & sheet.lists_visits)
        end = pl.col("end") if sheet.lists_visits else pl.col("time")
        parts.append(
            sheet.rows.filter(is_visit, pl.col("drop").is_null()).select(
                *_IDS, "time", "age", day=day, end=end, rank=rank
            )
        )
    rows = pl.concat(parts).drop_nulls("patient_id")
    visits = rows.group_by(*_IDS, "day", maintain_order=True).agg(
        start=pl.coalesce(pl.col("time").filter(rank=level).min() for level in range(3)),
        end=pl.max("end"),
        age=pl.min("age"),
    )
    number = visits["visit_id"].str.extract(r"^\D*(\d+)$").cast(pl.Int64, strict=False)
    is_counter = not number.has_nulls() and (number <= _MOST_VISIT_NUMBER).all()
    return visits.sort(pl.lit(number), maintain_order=True) if is_counter else visits


def _check_ids_meet(sheets: list[Sheet], builder: Builder) -> None:
    ids = [sheet.rows["patient_id"].drop_nulls().unique() for sheet in sheets]
    for place, sheet in enumerate(sheets if len(sheets) > 1 else ()):
        others = pl.concat(ids[:place] + ids[place + 1 :])
        if len(ids[place]) and len(others) and not ids[place].is_in(others.implode()).any():
            builder.ledger.notes.append(
                f"No patient of {sheet.layout.table.name} is in another table. Are the ids spelled alike?"
            )
