"""The `rxlucid` command."""

import pkgutil
import sys
from importlib import import_module

import typer

from rxlucid.cli import commands
from rxlucid.core.errors import InputError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def rxlucid() -> None:
    """Follow a prescription from the chart to the label."""


for module in pkgutil.iter_modules(commands.__path__):
    import_module(f"{commands.__name__}.{module.name}").register(app)


def main() -> None:
    try:
        app()
    except InputError as error:
        print(f"rxlucid: {error}", file=sys.stderr)
        sys.exit(2)
