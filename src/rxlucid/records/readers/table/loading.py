"""Loading a user's table: its ids, dates and ages, without the rows that only dress a report."""

from dataclasses import dataclass
from datetime import datetime

import polars as pl

from rxlucid.core.frames import TextTable, distinct_values, first_of_runs
from rxlucid.records.readers.patients import MAX_AGE
from rxlucid.records.readers.pipeline.ledger import REASON_TYPE, Reason
from rxlucid.records.readers.pipeline.options import Options, Period
from rxlucid.records.readers.pipeline.terms import missing_markers, reasons_of, spellings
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
    "clock",
    *LAB_ROLES,
)
_AGE = r"(?i)^[>≥]?=? ?(?<number>\d+(?:[.,]\d+)?(?:e[+-]?\d+)?) ?\+? ?(?<unit>[ymwd]?)[a-z/. ]*$"
_SHORT_YEAR = r"^(\d\d?[-/.]\w+[-/.])(\d\d)( |$)"
# ="007" and '007 are how people keep a spreadsheet from dropping the zeros.
_PLAIN = pl.first().str.normalize("NFKC").str.strip_chars().str.replace(r"""^="(.*)"$|^'(\d[^']*)$""", "$1$2")
_PLACE = ("visit", "date", "year", "month", "day")
_WHEN = ("year", "month", "day", "date", "clock", "end", "birth", "age")
_FOOTER_ROWS = 3
_LEAST_SHARE_BLANK = 0.05  # Fewer rows without a patient are strays, and not the table's layout.
_IN_A_YEAR = {"": 1, "y": 1, "m": 12, "w": 52, "d": 365}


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
    _refuse_padded_codes(layout)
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
        cells.append(_by_distinct(rows[key], _PLAIN.replace(nulls, None)))
    rows = with_defaults(rows.with_columns(cells), **dict.fromkeys(_ROLES, pl.String))
    rows = rows.with_columns(reasons_of(rows["status"]))
    is_dressing = _is_dressing(layout, rows)
    if is_dressing.any():
        rows = rows.with_columns(pl.when(~is_dressing).then(pl.col(layout.wanted())))
        rows = rows.with_columns(
            drop=pl.when(is_dressing).then(pl.lit(Reason.NOT_USED.value, REASON_TYPE)).otherwise("drop")
        )
    rows = _filled_down(layout, rows, options.fill_down)
    rows = rows.with_columns(table.ids(rows, key) for key in ("patient", "visit"))
    firsts, run = first_of_runs(rows.select("line", *_WHEN), *_WHEN)
    times, precision = _times_and_ages(layout, firsts, options)
    rows = rows.drop(_WHEN).hstack(times[run]).rename({"patient": "patient_id", "visit": "visit_id"})
    return Sheet(layout, rows, precision)


def _refuse_padded_codes(layout: Layout) -> None:
    """Under the format 0.00, 250.1 and 250.10 look alike; under 0000, so do sepsis (0389) and deafness."""
    for place in (place for slot in layout.slots for place in slot.codes + slot.names):
        if shown := layout.table.padded.get(place):
            cause = (
                f"{layout.columns[place]!r} holds codes as numbers, whose format adds zeros ({shown[:60]})"
            )
            fix = "If they are right as shown, save the sheet as CSV UTF-8; else enter them as text."
            raise layout.table.error(cause, fix=fix)


def _times_and_ages(layout: Layout, rows: pl.DataFrame, options: Options) -> tuple[pl.DataFrame, Period]:
    table = layout.table
    rows = rows.with_columns(table.ids(rows, key) for key in ("year", "month", "day", "date", "birth"))
    rows, precision = _with_date(layout, rows, options)
    short = rows["date"].str.contains(_SHORT_YEAR).index_of(True)
    if short is not None:
        fix = "If the year comes last, say --date-order day-first or --date-order month-first."
        raise table.error(f"the date {rows['date'][short]!r} has a two-digit year", rows["line"][short], fix)
    times = [table.times(rows, key, options.date_order) for key in ("date", "end", "birth")]
    no_date = pl.Series(spellings("cell")["no date"]).str.to_date().implode()
    times = [time.set(time.dt.date().is_in(no_date), None) for time in times]
    return pl.DataFrame([*times, _ages(table, rows)]).rename({"date": "time"}), precision


def _is_dressing(layout: Layout, rows: pl.DataFrame) -> pl.Series:
    """A row of totals, a rule, the header again on a new page, or a footer such as `(12 rows affected)`."""
    wanted = layout.wanted()
    key = "patient" if "patient" in wanted else "visit"
    first, others = pl.col(key), [name for name in wanted if name != key]
    is_rule = first.str.contains(r"^[-=_]{2,}$")
    is_total = first.str.to_lowercase().str.strip_chars(" :").is_in(spellings("totals row")["total"])
    firsts, run = first_of_runs(rows.select(key), key)
    is_no_id = firsts.select(is_rule | is_total | (first == layout.columns[wanted[key]])).to_series()
    is_alone = pl.all_horizontal(pl.col(others).is_null()) if others else pl.lit(False)
    is_footer = rows.tail(_FOOTER_ROWS).select(is_alone & first.str.contains(r"\S+ \S+ \S")).to_series()
    above = pl.repeat(False, len(rows) - len(is_footer), eager=True)
    return (is_no_id.gather(run) | above.append(is_footer)).fill_null(False)


def _filled_down(layout: Layout, rows: pl.DataFrame, wanted: bool | None) -> pl.DataFrame:
    """Reports and merged cells name a patient, or a visit, only on the first of their rows."""
    if wanted is False or not layout.has("patient") or not layout.slots:
        return rows
    is_blank = pl.col("patient").is_null() & pl.col("drop").ne_missing(Reason.NOT_USED.value)
    has_no_place = pl.all_horizontal(pl.col(_PLACE).is_null())
    if wanted:
        opens = (~(is_blank & has_no_place) & pl.col("drop").ne_missing(Reason.NOT_USED.value)).cum_sum()
        of_visit = pl.col(*_PLACE, "clock", "end", "age").forward_fill().over(opens)
        return rows.with_columns(pl.col("patient").forward_fill(), of_visit)
    blanks = rows.filter(is_blank) if rows["patient"].has_nulls() else rows.clear()
    if len(blanks) < max(2, _LEAST_SHARE_BLANK * len(rows)) or rows["patient"][0] is None:
        return rows
    if blanks.select(has_no_place.all()).item() or not rows["patient"].drop_nulls().is_duplicated().any():
        raise layout.table.error(
            f"{len(blanks):,} rows name no patient, as under merged cells",
            blanks["line"][0],
            "Say --fill-down if each goes on from the row above, or --no-fill-down to drop them.",
        )
    return rows


def _with_date(layout: Layout, rows: pl.DataFrame, options: Options) -> tuple[pl.DataFrame, Period]:
    """One column of dates as text, and whether they name days, months or years."""
    if not layout.has("date"):
        numbered = pl.concat_str("year", "month", "day", separator="-", ignore_nulls=True)
        named = pl.concat_str("day", "month", "year", separator=" ", ignore_nulls=True)
        date = pl.when(pl.col("month").str.contains(r"\D")).then(named).otherwise(numbered)
        rows = rows.with_columns(
            date=pl.when(pl.col("year").is_not_null()).then(date) if layout.has("year") else "month"
        )
    elif layout.has("clock"):
        clock = pl.col("clock").str.extract(r"(\d\d?:\d\d.*)$")
        day = pl.col("date").str.strip_suffix(" 00:00:00")
        timed = pl.when(~day.str.contains(":")).then(day + " " + clock)
        rows = rows.with_columns(date=pl.coalesce(timed, "date"))
    rows = rows.with_columns(
        _by_distinct(rows[key], pl.when(~pl.first().str.contains("^000[01]-")).then(pl.first()))
        for key in ("date", "end", "birth")
    )
    if options.date_order:  # With the order known the year is the last part, and no visit is in the future.
        rows = rows.with_columns(
            _by_distinct(rows[key], _with_century(pl.first())) for key in ("date", "end")
        )
    dates = distinct_values(rows["date"])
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
    distinct = distinct_values(texts)
    changed = distinct.to_frame().select(change).to_series()
    return texts if changed.equals(distinct) else texts.replace(distinct, changed)


def _ages(table: TextTable, rows: pl.DataFrame) -> pl.Series:
    """Years from `67`, `67 y`, `90+` or `18 months`. A negative number is a survey's mark for no answer."""
    texts = rows["age"].str.replace(r"^< ?1( ?[Yy]\w*)?$", "0")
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
