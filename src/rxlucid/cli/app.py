"""The `rxlucid` command."""

import io
import pkgutil
import sys
import warnings
from importlib import import_module
from typing import Annotated

import typer

from rxlucid import __version__
from rxlucid.cli import commands
from rxlucid.cli.output import note, printable
from rxlucid.core.errors import InputError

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


for module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}").register(app)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.formatwarning = lambda message, *_, **__: f"rxlucid: warning: {printable(str(message))}\n"
    try:
        app()
    except InputError as error:
        note(f"rxlucid: {printable(str(error))}")
        sys.exit(2)
