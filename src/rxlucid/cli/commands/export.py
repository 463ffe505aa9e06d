"""`rxlucid export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from rxlucid.cli.output import note


def register(app: typer.Typer) -> None:
    app.command()(export)


def export(
    format: Annotated[Literal["meds"], typer.Argument(metavar="FORMAT", help="meds.")],
    cohort: Annotated[Path, typer.Argument(help="A patient file.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A new or empty folder.")],
) -> None:
    """Write a cohort as a MEDS data set.

    Example: rxlucid export meds cohort.jsonl -o cohort-meds
    """
    from rxlucid.api.exporting import export_meds

    export_meds(cohort, output)
    note(f"Wrote {output}.")
