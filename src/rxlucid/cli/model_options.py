"""Options and progress display that the commands which run a network share."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rxlucid.cli.output import note

if TYPE_CHECKING:
    from rxlucid.learning.loop import Progress

ModelArgument = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `rxlucid train` wrote.")]
CohortArgument = Annotated[
    str, typer.Argument(metavar="COHORT", help="Patients: .jsonl, .json, .parquet or -.")
]
ValidOption = Annotated[str | None, typer.Option(metavar="COHORT", help="Validation patients; else 4:1:1.")]
SplitsOption = Annotated[Path | None, typer.Option(metavar="FILE", help="A table of patient_id and split.")]
InteractionsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Interacting pairs to train with, in place of the built-in."),
]
DeviceOption = Annotated[str, typer.Option(help="cpu, cuda, cuda:1 ...")]
MixedPrecisionFlag = Annotated[bool, typer.Option("--mixed-precision", help="Multiply matrices in bfloat16.")]
CompileFlag = Annotated[bool, typer.Option("--compile", help="Compile the training step first.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, max=1024, help="CPU threads; all cores by default.")
]


def limit_threads(threads: int | None) -> None:
    """Call it before Polars and PyTorch are imported, since they read these once."""
    if threads:
        os.environ.update(
            dict.fromkeys(("POLARS_MAX_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
        )


def _status(progress: "Progress") -> str:
    status = f"epoch {progress.epochs + 1} of at most {progress.max_epochs}"
    if progress.best_error is None:
        return status
    return f"{status}, lowest validation loss {progress.best_error:.4f} in epoch {progress.best_epoch}"


@contextmanager
def training_progress() -> Iterator[Callable[["Progress"], None]]:
    """A bar on a terminal, and one line an epoch in a log."""
    from rich import progress as bars
    from rich.console import Console

    columns = (bars.BarColumn(), bars.TimeElapsedColumn(), bars.TextColumn("{task.description}"))
    on_terminal = sys.stderr.isatty()
    bar = bars.Progress(*columns, console=Console(stderr=True), transient=True, disable=not on_terminal)
    task, shown_epoch = bar.add_task("preparing", total=1), -1

    def watch(progress: "Progress") -> None:
        nonlocal shown_epoch
        if progress.epochs != shown_epoch:
            if shown_epoch < 0 and progress.resumed_from:
                note(f"Resuming after epoch {progress.resumed_from}.")
            if not on_terminal:
                note(_status(progress))
            shown_epoch = progress.epochs
        if on_terminal:
            bar.update(task, completed=progress.share_of_epoch, description=_status(progress))

    if on_terminal:
        with bar:
            yield watch
    else:
        yield watch
