"""The `rxlucid` command."""

import io
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from rxlucid import __version__
from rxlucid.cli.ending import run_to_the_end
from rxlucid.core.terminal import printable

# In the order of the work, which is their order in --help.
COMMANDS = (
    *("demo", "simulate", "import_", "describe", "export"),
    *("train", "evaluate", "recommend", "compare"),
    *("check", "knowledge", "sig", "translator", "serve"),
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"rxlucid {__version__}")
        raise typer.Exit


@app.callback()
def rxlucid(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Follow a prescription from the chart to the label. Start with `rxlucid demo`."""


for name in COMMANDS:
    import_module(f"rxlucid.cli.commands.{name}").register(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"rxlucid: warning: {printable(str(message))}\n"
    run_to_the_end(app)
