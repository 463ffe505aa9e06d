"""Whole files of directions: results as JSON lines or as a table beside the user's columns."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import orjson

from rxlucid.api.sig import as_fhir
from rxlucid.api.sig_text import schedule_text
from rxlucid.core.files import PathLike, write_bytes
from rxlucid.core.tables import Cell, write_table
from rxlucid.directions.engine import Result
from rxlucid.directions.orders import Order

LINES_A_WRITE = 64

Answered = tuple[Order, Result]

COLUMNS = [
    "status",
    "label",
    "problems",
    "suggestion",
    "steps",
    "dose_min",
    "dose_max",
    "dose_unit",
    "per_day_min",
    "per_day_max",
    "days",
    "route",
    "as_needed",
    "max_per_day",
    "max_per_day_unit",
    "daily_dose_min",
    "daily_dose_max",
    "days_supply",
    "drug_checked",
    "verification",
    "differences",
    "schedule",
    "engine",
]


@dataclass
class Tally:
    ok: int = 0
    review: int = 0
    causes: Counter[str] = field(default_factory=Counter)  # A row counts under its first problem.
    verified: Counter[str] = field(default_factory=Counter)

    def counting(self, answered: Iterable[Answered]) -> Iterator[Answered]:
        for order, result in answered:
            if result.problems:
                self.review += 1
                self.causes[result.problems[0].cause] += 1
            else:
                self.ok += 1
            if result.verification:
                self.verified[result.verification.status] += 1
            yield order, result

    def add(self, other: "Tally") -> None:
        self.ok += other.ok
        self.review += other.review
        self.causes += other.causes
        self.verified += other.verified

    @property
    def has_findings(self) -> bool:
        return bool(self.review or self.verified.keys() - {"same"})

    def __str__(self) -> str:
        def counts(counter: Counter[str]) -> str:
            return ", ".join(f"{count:,} {name}" for name, count in counter.most_common())

        text = f"{self.ok:,} ok, {self.review:,} review" + (
            f" ({counts(self.causes)})" if self.review else ""
        )
        return f"{text}; typed labels: {counts(self.verified)}" if self.verified else text


def json_line(order: Order, result: Result, fhir: bool = False) -> bytes:
    """The result, with the user's other columns or keys under `input`."""
    record: Any = result
    if fhir:
        record = {
            "source": result.source,
            "status": result.status,
            "problems": result.problems,
            "dosageInstruction": as_fhir(result),
        }
    if order.own:
        record = (record if fhir else vars(result)) | {"input": order.own}
    return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)


def json_blocks(answered: Iterable[Answered], fhir: bool = False) -> Iterator[bytes]:
    lines = (json_line(order, result, fhir) for order, result in answered)
    while block := b"".join(islice(lines, LINES_A_WRITE)):
        yield block


def write_json(path: PathLike, answered: Iterable[Answered], fhir: bool = False) -> None:
    with write_bytes(path) as stream:
        stream.writelines(json_blocks(answered, fhir))


def _cells(result: Result) -> list[Cell]:
    """The figures of one step; for several, or under review, only those that hold for the whole."""
    step = result.steps[0] if result.ok and len(result.steps) == 1 else None
    dose, per_day, days = (step.dose, step.per_day, step.days) if step else (None, None, None)
    ceiling, daily, checked = (
        result.max_per_day if result.ok else None,
        result.daily_dose,
        result.verification,
    )
    return [
        result.status,
        result.text,
        " ".join(problem.message for problem in result.problems),
        result.suggestion,
        len(result.steps) if result.ok else None,
        *((dose.min, dose.max) if dose else (None, None)),
        dose.unit if dose else daily.unit if daily else None,
        *((per_day.min, per_day.max) if per_day else (None, None)),
        days.max if days else None,
        step.route.value if step and step.route else None,
        step.as_needed if step else None,
        *((ceiling.value, ceiling.unit) if ceiling else (None, None)),
        *((daily.min, daily.max) if daily else (None, None)),
        result.days_supply,
        result.drug_checked,
        checked and checked.status,
        checked
        and "; ".join(
            f"{one.field}: {one.source or 'none'} / {one.typed or 'none'}" for one in checked.differences
        ),
        result.schedule and "; then ".join(map(schedule_text, result.schedule)),
        result.engine,
    ]


def table_header(own_columns: list[str], more: Iterable[str] = ()) -> list[str]:
    """Our columns follow the user's; one whose name is taken gets the prefix `sig_`."""
    ours = []
    for name in (*COLUMNS, *more):
        while name in map(str.lower, own_columns):
            name = f"sig_{name}"
        ours.append(name)
    return [*(own_columns or ("source", "input")), *ours]


def table_row(own_columns: list[str], order: Order, result: Result) -> list[Cell]:
    if own_columns:
        return [*map((order.own or {}).get, own_columns), *_cells(result)]
    return [result.source, orjson.dumps(order.own).decode() if order.own else None, *_cells(result)]


def write_results_table(path: PathLike, own_columns: list[str], answered: Iterable[Answered]) -> None:
    write_table(path, table_header(own_columns), (table_row(own_columns, *one) for one in answered))
