"""Judging lab results as high, low or normal."""

import re
from functools import cache

import polars as pl

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.tables import column_key
from rxlucid.records.readers.pipeline.meanings import lab_test
from rxlucid.records.readers.pipeline.terms import DATA, spellings

RESULT_TYPE = pl.Enum(list(spellings("lab flag")))
ADULT_AGE = 18
_NUMBER = r"(-?\d+(?:[.,]\d+)?)"


def _result(word: str) -> pl.Expr:
    return pl.lit(word, RESULT_TYPE)


def against_range() -> pl.Expr:
    """`value` against `low` and `high`; null with no value, or with neither limit."""
    value, low, high = pl.col("value"), pl.col("low"), pl.col("high")
    judged = pl.when(value > high).then(_result("high")).when(value < low).then(_result("low"))
    return judged.when((value <= high) | (value >= low)).then(_result("normal"))


def judged(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `result`: by the source's `flag`, else by its range, else by the usual adult range.

    The test is in `system`, `code` and `name`. `adults_only` marks the results that rest on the usual range.
    """
    flag = pl.col("flag")
    rows = rows.with_columns(result=pl.when(flag != "abnormal").then(flag).otherwise(against_range()))
    keys = ["system", "code", "name", "unit"]
    tests = rows.filter(pl.col("result").is_null()).select(keys).unique()
    limits = pl.DataFrame([_usual_range(*test) for test in tests.rows()], _LIMITS, orient="row")
    rows = rows.drop("low", "high").join(tests.hstack(limits), keys, "left", nulls_equal=True)
    return rows.with_columns(
        pl.col("result").fill_null(against_range()),
        adults_only=pl.col("result").is_null() & against_range().is_not_null(),
    )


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
