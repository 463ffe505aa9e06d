"""`rxlucid sig`: directions to a structured dose and a plain label."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.cluster_options import SchedulerOption
from rxlucid.cli.output import JsonFlag, StrictFlag, note
from rxlucid.core.errors import InputError
from rxlucid.core.memory import collect_rarely


def _option(text: str, metavar: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, metavar=metavar, show_default=False)  # type: ignore[no-any-return]


def register(app: typer.Typer) -> None:
    app.command()(sig)


def sig(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[TEXT]", help="One direction; after --file, more files.", show_default=False),
    ] = None,
    file: Annotated[
        list[str] | None,
        _option(".txt, .jsonl, .csv, .xlsx or FHIR .json; a folder or pattern; - is standard input.", "FILE"),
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
    scheduler: SchedulerOption = None,
) -> None:
    """Turn prescription directions into a structured dose and plain language.

    Example: rxlucid sig "1-2 tabs po q4-6h prn pain, max 8/day"

    Example: rxlucid sig --file orders.csv --column sig --drug-column drug -o labels.xlsx

    Example: rxlucid sig --file exports/ -o labels.jsonl --scheduler tcp://127.0.0.1:8786
    """
    collect_rarely()

    from rxlucid.api.sig import defaults, named_columns
    from rxlucid.api.sig_runs import Labelling, output_form

    text, files = _text_or_files(words or [], file or [])
    columns = named_columns(column, drug_column, quantity_column, typed_column)
    if files and verify is not None:
        raise InputError("--verify takes the label of one direction", fix="Use --typed-column with a file.")
    if columns and not files:
        raise InputError("columns are named, but no file is", fix="Add --file.")
    if scheduler is not None and not files:
        raise InputError("--scheduler is for files", fix="Add --file, or leave it out.")
    usual, target = defaults(drug, quantity, locale, verify, weight), output or "-"
    labelling = Labelling.of(usual, output_form(target, as_json, fhir), schedule, engine, model)
    if text is not None:
        tally = labelling.write_one(text, target)
    else:
        with _progress(shown=sys.stderr.isatty() and bool(output or not sys.stdout.isatty())) as watch:
            tally = labelling.write_files(files, columns, target, scheduler, watch)
        note(str(tally))
    if strict and tally.has_findings:
        raise typer.Exit(1)


def _text_or_files(words: list[str], files: list[str]) -> tuple[str | None, list[str]]:
    """A shell makes `--file a.csv b.csv` of `--file *.csv`, so arguments after one --file are files too."""
    if not files and len(words) == 1:
        return (None, words) if words == ["-"] else (words[0], [])
    if len(files) > 1 and words:  # The order in which they were typed is lost.
        raise InputError("files are listed in two ways", fix="Put --file before each, or before the first.")
    if not files or (words and not any(map(os.path.exists, words)) and " " in words[0]):
        raise InputError(
            "give one direction, in quotes, or files",
            fix='Try rxlucid sig "1 tab po bid", or --file orders.csv.',
        )
    return None, [*files, *words]


@contextmanager
def _progress(shown: bool) -> Iterator[Callable[[int], None] | None]:
    if not shown:
        yield None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TimeElapsedColumn

    parts = (BarColumn(), "{task.completed:,.0f} directions", TimeElapsedColumn())
    with Progress(*parts, console=Console(stderr=True), transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=None)
        yield lambda done: progress.update(task, completed=done)
