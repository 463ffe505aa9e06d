"""`rxlucid demo`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import training_progress
from rxlucid.cli.output import note


def demo(
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to write.")
    ] = Path("demo-output"),
) -> None:
    """Train on simulated patients, and show one patient from the chart to the label.

    Example: rxlucid demo
    """
    note("Simulating patients and training on them.")
    from rxlucid.api import demo as api

    with training_progress() as watch:
        page = api.demo(output, watch=watch)
    command = shlex.join(
        ["rxlucid", "recommend", str(output / "model"), str(output / "example-patient.jsonl")]
    )
    print(f"Open {page} in a browser. Then edit the patient and try:\n  {command}")


def register(app: typer.Typer) -> None:
    app.command()(demo)
