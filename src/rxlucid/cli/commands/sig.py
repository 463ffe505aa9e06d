"""`rxlucid sig`: directions to a structured dose and a plain label."""

import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rxlucid.cli.output import JsonFlag, StrictFlag, note
from rxlucid.core.errors import InputError

if TYPE_CHECKING:
    from rxlucid.api.sig import Result
    from rxlucid.api.sig_files import Answered


def _option(text: str, metavar: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)  # type: ignore[no-any-return]


def register(app: typer.Typer) -> None:
    app.command()(sig)


def sig(
    text: Annotated[str | None, typer.Argument(help="One direction.", show_default=False)] = None,
    file: Annotated[
        Path | None, _option(".txt, .jsonl, .csv, .xlsx or FHIR .json; - is standard input.", "FILE")
    ] = None,
    drug: Annotated[
        str | None, _option("The product, to give the unit and to check against.", "NAME")
    ] = None,
    locale: Annotated[str, typer.Option(help="us or uk: how od, qd and 5/7 are read.")] = "us",
    quantity: Annotated[str | None, _option("30, or '150 mL': gives the days' supply.", "AMOUNT")] = None,
    weight: Annotated[float | None, _option("The patient's weight, for a dose in mg/kg.", "KG")] = None,
    verify: Annotated[str | None, _option("A typed label to compare with the direction.", "TYPED")] = None,
    schedule: Annotated[
        bool, typer.Option("--schedule", help="Add the morning, noon, evening and bedtime grid.")
    ] = False,
    column: Annotated[str | None, _option("The column of directions.", "NAME")] = None,
    drug_column: Annotated[str | None, _option("The column of drug names.", "NAME")] = None,
    quantity_column: Annotated[str | None, _option("The column of quantities.", "NAME")] = None,
    typed_column: Annotated[str | None, _option("The column of typed labels to verify.", "NAME")] = None,
    engine: Annotated[
        str | None, _option("rules; auto adds a translator's suggestions; model uses its wording.", "NAME")
    ] = None,
    model: Annotated[Path | None, _option("A folder from `rxlucid translator train`.", "DIR")] = None,
    output: Annotated[
        Path | None, _option("Write .jsonl, .csv, .xlsx or .txt.", "OUT", "--output", "-o")
    ] = None,
    as_json: JsonFlag = False,
    fhir: Annotated[
        bool, typer.Option("--fhir", help="Print FHIR R4 Dosage elements, an object a line.")
    ] = False,
    strict: StrictFlag = False,
) -> None:
    """Turn prescription directions into a structured dose and plain language.

    Example: rxlucid sig "1-2 tabs po q4-6h prn pain, max 8/day"

    Example: rxlucid sig --file orders.csv --column sig --drug-column drug -o labels.xlsx
    """
    from contextlib import nullcontext

    from rxlucid.api.sig import Order, answers, defaults, named_columns
    from rxlucid.api.sig_files import Tally
    from rxlucid.core.memory import collector_paused
    from rxlucid.directions.orders import Orders, open_orders

    if text == "-" and file is None:
        text, file = None, Path("-")
    columns = named_columns(column, drug_column, quantity_column, typed_column)
    if (text is None) == (file is None):
        raise InputError(
            "give one direction or one file", fix='Try rxlucid sig "1 tab po bid", or --file orders.csv.'
        )
    if as_json and fhir:
        raise InputError("--json and --fhir are two formats", fix="Choose one.")
    if file and verify is not None:
        raise InputError("--verify takes the label of one direction", fix="Use --typed-column with a file.")
    if columns and not file:
        raise InputError("columns are named, but no file is", fix="Add --file.")
    if file and output and file.exists() and output.exists() and output.samefile(file):
        raise InputError("is the input", file=output, fix="Write to another file.")
    usual = defaults(drug, quantity, locale, verify, weight)
    tally = Tally()
    source = open_orders(file, columns) if file else nullcontext(Orders([], iter([Order(text)])))
    with collector_paused(), source as orders:
        answered = tally.counting(answers(orders.rows, usual, schedule, engine, model))
        if file and sys.stderr.isatty() and (output or not sys.stdout.isatty()):
            answered = _with_progress(answered)
        _write(answered, orders.columns, output, as_json, fhir, one=file is None, schedule=schedule)
    if file:
        note(str(tally))
    if strict and tally.has_findings:
        raise typer.Exit(1)


def _with_progress(answered: Iterable["Answered"]) -> Iterator["Answered"]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    parts = (BarColumn(), "{task.completed:,.0f} directions", TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        yield from progress.track(answered)


def _write(
    answered: Iterable["Answered"],
    own_columns: list[str],
    output: Path | None,
    as_json: bool,
    fhir: bool,
    *,
    one: bool,
    schedule: bool,
) -> None:
    from rxlucid.api.sig_files import write_json, write_results_table
    from rxlucid.core.files import file_kind, write_bytes

    kind = file_kind(output) if output and str(output) != "-" else None
    if kind in (".csv", ".tsv", ".xlsx") and output and not (as_json or fhir):
        write_results_table(output, own_columns, answered)
    elif kind in (".jsonl", ".ndjson", ".json") or (kind is None and (as_json or fhir)):
        write_json(output or "-", answered, fhir)
    elif kind in (None, ".txt") and not (as_json or fhir):
        with write_bytes(output or "-") as stream:
            for _, result in answered:
                lines = _in_full(result, schedule) if one else [_in_brief(result, schedule)]
                stream.writelines(f"{_printable(line)}\n".encode() for line in lines)
    else:
        raise InputError(
            "cannot hold this output",
            file=output,
            fix="Use .jsonl for JSON or FHIR, and else .csv, .xlsx or .txt.",
        )


def _printable(line: str) -> str:
    """Words quoted from the source must not reach the terminal as control codes."""
    return line if line.isprintable() else "".join(one if one.isprintable() else " " for one in line)


def _in_brief(result: "Result", schedule: bool) -> str:
    return " | ".join(line.strip() for line in _in_full(result, schedule, daily=False))


def _in_full(result: "Result", schedule: bool, daily: bool = True) -> list[str]:
    from rxlucid.api.sig_files import schedule_text
    from rxlucid.directions.render import amount_text

    lines = [result.text or f"REVIEW: {result.source[:200]}"]
    lines += [f"  {problem.cause}: {problem.message}" for problem in result.problems]
    if result.suggestion:
        lines.append(f"  Suggestion, to be checked: {result.suggestion}")
    if result.days_supply is not None:
        if result.daily_dose and daily:
            lines.append(f"  Daily dose: {amount_text(result.daily_dose)}")
        lines.append(f"  Days' supply: {result.days_supply}")
    if schedule and result.ok:
        rows = [
            schedule_text(row) + (" [usual times, not the prescriber's]" if row.assumed else "")
            for row in result.schedule or ()
        ]
        lines += [f"  Schedule: {row}" for row in rows or ["none fits this direction"]]
    if checked := result.verification:
        lines.append(f"  Typed label: {checked.status}")
        lines += [
            f"    {one.field}: the source has {one.source or 'none'}; the label has {one.typed or 'none'}"
            for one in checked.differences
        ]
        lines += [f"    {problem.cause}: {problem.message}" for problem in checked.problems]
    return lines
