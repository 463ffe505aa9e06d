"""Dates as people and exports spell them."""

from datetime import date
from typing import Literal

import polars as pl

DateOrder = Literal["day-first", "month-first"]

_TIME = (
    r"(?:[T ]+(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,]\d+)?)? ?(?<half>[AP]M)?"
    r" ?(?:Z|UTC|GMT|(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?)?"
)
# Each becomes a day, a space and a time with colons.
_RESPELLED = {
    r"^(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*\.?,? ": "",
    r"\bSEPT\b": "SEP",
    r"^(\d{8})[T ]?(\d\d)(\d\d)(\d\d)": "$1 $2:$3:$4",  # HL7 version 2.
    r"^(\d{8})[T ]?(\d\d)(\d\d)$": "$1 $2:$3",
    r"^(\d\d[A-Z]{3}\d{4}):": "$1 ",  # SAS.
    r"(\d{4}) (\d\d?)\.(\d\d)\.(\d\d)": "$1 $2:$3:$4",  # Oracle.
}
_DAY_AND_TIME = rf"^(?<day>.+?){_TIME}$"
_YEAR_FIRST = ("%Y-%m-%d", "%Y%m%d")
_NAMED_MONTH = ("%d-%B-%Y", "%B-%d-%Y", "%d%b%Y")
_YEAR_LAST = {"day-first": "%d-%m-%Y", "month-first": "%m-%d-%Y"}


class DateError(ValueError):
    """A date that cannot be read; `position` is its place in the column."""

    def __init__(self, texts: pl.Series, text: str, cause: str, *, ambiguous: bool = False) -> None:
        super().__init__(f"the date {text[:60]!r} {cause}")
        self.position, self.ambiguous = texts.index_of(text) or 0, ambiguous


def plain_dates(texts: pl.Series) -> pl.Series | None:
    """The times of a column that has only YYYY-MM-DD, which is the usual case and quick to read."""
    if not texts.str.contains("^[0-9]{4}-[0-9]{2}-[0-9]{2}$").all():
        return None
    days = texts.str.to_date("%Y-%m-%d", strict=False)
    return days.cast(pl.Datetime("us")) if days.null_count() == texts.null_count() else None


def parse_dates(texts: pl.Series, order: DateOrder | None = None) -> pl.Series:
    """Turn a column of text into times; blanks become null, and a year or month alone its first day.

    Without `order`, 03/04/2024 is read as the column's other dates require, and refused if they do not tell.
    """
    if (plain := plain_dates(texts)) is not None:
        return plain
    distinct = texts.drop_nulls().unique(maintain_order=True)
    distinct = distinct.filter(distinct.str.strip_chars() != "")
    tidy = distinct.str.normalize("NFKC").str.strip_chars().str.to_uppercase()
    for spelling, plain_spelling in _RESPELLED.items():
        tidy = tidy.str.replace(spelling, plain_spelling)
    parts = tidy.str.extract_groups(_DAY_AND_TIME).struct.unnest()
    days = _days(parts["day"], order, texts, distinct)
    times = days.cast(pl.Datetime("us")) + parts.select(_time_of_day()).to_series()
    if times.has_nulls():
        raise DateError(
            texts, distinct.filter(times.is_null())[0], "is not a date, or lacks a four-digit year"
        )
    return texts.replace_strict(distinct, times, default=None, return_dtype=pl.Datetime("us"))


def _days(spelled: pl.Series, order: DateOrder | None, texts: pl.Series, distinct: pl.Series) -> pl.Series:
    day = spelled.str.replace(r"(\d)(ST|ND|RD|TH)\b", "$1").str.replace_all(r"[-/., ]+", "-")
    day = day.str.replace(r"^(\d{4})$", "$1-01").str.replace(r"^(\d{4}-\d\d?)$", "$1-01")

    def read(*formats: str) -> pl.Series:
        tries = (pl.lit(day).str.to_date(spelling, strict=False) for spelling in formats)
        found = pl.coalesce(tries)
        # strptime takes "24" for the year 24. The last day of 9999 stands for "not yet".
        is_likely = found.dt.year().is_between(1800, 2999) | (found == date.max)
        return pl.select(pl.when(is_likely).then(found)).to_series()

    certain = read(*_YEAR_FIRST).fill_null(read(*_NAMED_MONTH))
    if order:
        return certain.fill_null(read(_YEAR_LAST[order]))
    day_first, month_first = (certain.fill_null(read(spelling)) for spelling in _YEAR_LAST.values())
    only_day_first = (day_first.is_not_null() & month_first.is_null()).any()
    only_month_first = (month_first.is_not_null() & day_first.is_null()).any()
    if only_day_first != only_month_first:
        return day_first if only_day_first else month_first
    differing = distinct.filter(day_first.ne_missing(month_first))
    if len(differing):
        cause = "is among dates that mix day-first and month-first"
        cause = cause if only_day_first else "could be day-first or month-first"
        raise DateError(texts, differing[0], cause, ambiguous=True)
    return day_first


def _time_of_day() -> pl.Expr:
    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    afternoon = 12 * (pl.col("half") == "PM")
    hour = pl.when(pl.col("half").is_null()).then(number("hour")).otherwise(number("hour") % 12 + afternoon)
    zone = (60 * number("zone_hour") + number("zone_minute")) * pl.when(sign="-").then(-1).otherwise(1)
    elapsed = pl.duration(hours=hour, minutes=number("minute") - zone, seconds=number("second"))
    return pl.when(number("hour") < 24, number("minute") < 60, number("second") <= 60).then(elapsed)
