"""Judging lab results as high, low or normal."""

import re
from functools import cache

import polars as pl

from rxlucid.core.frames import TextTable
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.tables import column_key
from rxlucid.records.readers.pipeline.meanings import lab_test
from rxlucid.records.readers.pipeline.terms import DATA, meanings_of, spellings
from rxlucid.records.readers.pipeline.timeline import with_defaults

RESULT_TYPE = pl.Enum(list(spellings("lab flag")))
ADULT_AGE = 18
MEASURES = ("value", "low", "high")
_TEST = ["system", "code", "name", "unit"]
_NUMBER = r"(-?(?:\d+(?:[.,]\d+)*|\.\d+))"


def _result(word: str) -> pl.Expr:
    return pl.lit(word, RESULT_TYPE)


def against_range() -> pl.Expr:
    """`value` against `low` and `high`; null with no value, or with neither limit."""
    value, low, high = pl.col("value"), pl.col("low"), pl.col("high")
    judged = pl.when(value > high).then(_result("high")).when(value < low).then(_result("low"))
    return judged.when((value <= high) | (value >= low)).then(_result("normal"))


def _measured() -> pl.Expr:
    """`<0.05` is not high for being over 0.04, and `>5` is high though it is not over 5."""
    value, side, plain = pl.col("value"), pl.col("comparator"), against_range()
    return (
        pl.when(side.is_null()).then(plain)
        .when(side == "above", value >= pl.col("high")).then(_result("high"))
        .when(side == "below", value <= pl.col("low")).then(_result("low"))
        .when(plain == "normal").then(plain)
    )  # fmt: skip


def judged(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `result`: by the source's `flag`, else by its range, else by the usual adult range.

    The test is in `system`, `code` and `name`. `adults_only` marks the results that rest on the usual range.
    An optional `comparator`, such as `<`, makes the value a bound.
    """
    flag = pl.col("flag")
    rows = with_defaults(rows, comparator=pl.String)
    rows = rows.with_columns(meanings_of("comparator", rows["comparator"]))
    rows = rows.with_columns(result=pl.when(flag != "abnormal").then(flag).otherwise(_measured()))
    tests = rows.filter(pl.col("result").is_null()).select(_TEST).unique()
    limits = pl.DataFrame([_usual_range(*test) for test in tests.rows()], _LIMITS, orient="row")
    # A bound that the source's own range leaves open is not for the usual range to settle.
    rows = rows.with_columns(value=pl.when(against_range().is_null()).then("value"))
    rows = rows.drop("low", "high").join(
        tests.hstack(limits), _TEST, "left", nulls_equal=True, maintain_order="left"
    )
    return rows.with_columns(
        pl.col("result").fill_null(_measured()),
        adults_only=pl.col("result").is_null() & _measured().is_not_null(),
    )


def judged_from_text(table: TextTable, rows: pl.DataFrame) -> pl.DataFrame:
    """A test's values and limits in one unit are written alike, so they tell what the comma of 1,200 is."""
    return judged(table.numbers(rows, MEASURES, _TEST, lambda read: judged(read).select("result")))


def range_limits(text: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The two limits, as text, of `3.5-5.1`, `<200` or `>= 60`."""
    between = rf"^\s*{_NUMBER}\s*(?:-|–|to)\s*{_NUMBER}"
    low = text.str.extract(between, 1).fill_null(text.str.extract(rf"^\s*[>≥]=?\s*{_NUMBER}"))
    high = text.str.extract(between, 2).fill_null(text.str.extract(rf"^\s*[<≤]=?\s*{_NUMBER}"))
    return low, high


_LIMITS = {"low": pl.Float64, "high": pl.Float64}
_Limits = tuple[float | None, float | None]


def _unit_key(unit: str) -> str:
    return re.sub(r"[\s\[\]{}_]", "", unit.lower().replace("µ", "u").replace("μ", "u").replace("^", "*"))


@cache
def _usual_ranges() -> dict[tuple[str, str], _Limits]:
    ranges: dict[tuple[str, str], _Limits] = {}
    for row in read_rows(DATA / "lab_ranges.tsv"):
        tests = [*(f"loinc:{code}" for code in listed(row["loinc"])), *map(column_key, listed(row["names"]))]
        low, high = (float(row[limit]) if row[limit] else None for limit in _LIMITS)
        ranges |= {(test, _unit_key(unit)): (low, high) for test in tests for unit in listed(row["units"])}
    return ranges


def _usual_range(system: str | None, code: str | None, name: str | None, unit: str | None) -> _Limits:
    """A range holds for one unit. A LOINC code overrules the name, which may not tell blood from urine."""
    test = lab_test(system, code, name)
    if test is None:
        return None, None
    key = test[0] if test[0].startswith("loinc:") else column_key(test[0])
    return _usual_ranges().get((key, _unit_key(unit or "none")), (None, None))
