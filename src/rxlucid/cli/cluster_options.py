"""The option of the commands that can run on a cluster."""

from typing import Annotated

import typer

SchedulerOption = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on this Dask cluster. The input is sent to its workers."),
]
