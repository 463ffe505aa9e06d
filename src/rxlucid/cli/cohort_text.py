"""An import's summary and a cohort's description, as lines for a terminal."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from rxlucid.core.terminal import printable
from rxlucid.records.readers.pipeline.ledger import ImportSummary, Reason

if TYPE_CHECKING:
    from rxlucid.records.summary import Description

_UNMAPPED_SHOWN = 10


def import_lines(summary: ImportSummary) -> Iterator[str]:
    tables = {printable(name): count for name, count in summary.tables.items() if count.rows_in}
    width = max(map(len, tables), default=0)
    reasons = {reason.value: reason.description for reason in Reason}
    yield f"{'':{width}} {'rows in':>12} {'kept':>12} {'dropped':>12}"
    for name, count in tables.items():
        dropped = [f"{rows:>12,}  {printable(reasons.get(key, key))}" for key, rows in count.dropped.items()]
        first, *others = dropped or [f"{0:>12}"]
        yield f"{name:{width}} {count.rows_in:>12,} {count.rows_kept:>12,} {first}"
        yield from (f"{'':{width + 27}}{line}" for line in others)
    yield ""
    if summary.medication_rows:
        mapped, rows = summary.medication_rows_mapped, summary.medication_rows
        share = mapped * 1000 // rows / 10  # Rounded down, so that 100% means all.
        yield f"Mapped to {summary.level}: {mapped:,} of the {rows:,} rows that order a drug ({share}%)."
    else:
        yield "No row orders a drug, so this cohort cannot train a model."
    if summary.unmapped:
        yield "Not mapped:"
        for drug in summary.unmapped[:_UNMAPPED_SHOWN]:
            code = "" if drug.code.lower() == drug.name.lower() else f" [{drug.code}]"
            yield printable(f"{drug.rows:>10,}  {drug.name}{code}")
        if (more := len(summary.unmapped) - _UNMAPPED_SHOWN) > 0:
            yield f"{'':10}  and {more:,} more, which --json lists"
    yield from map(printable, summary.notes)


def description_lines(description: Description) -> Iterator[str]:
    if description.simulated:
        yield "These patients are simulated."
    yield from (f"{label:30}{figure:>10}" for label, figure in description.table_two())
    for key, figures in description.lists.items():
        if figures.commonest:
            yield f"\nCommonest {key}, by share of visits"
        for one in figures.commonest:
            yield printable(f"{one.visits / description.visits:>7.1%}  {one.code}  {one.name or ''}").rstrip()
    if description.imported:
        yield f"\nImported from {printable(description.imported.format)}"
        yield from import_lines(description.imported)
    else:
        yield "\nWhat was dropped is not known: no summary from `rxlucid import` matches this cohort."
