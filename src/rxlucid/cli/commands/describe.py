"""`rxlucid describe`."""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.output import JsonFlag, note, print_json


def register(app: typer.Typer) -> None:
    app.command()(describe)


def describe(
    cohort: Annotated[Path, typer.Argument(help="A patient file.")],
    top: Annotated[int, typer.Option(help="How many of the commonest codes to list.")] = 10,
    html: Annotated[Path | None, typer.Option(metavar="FILE", help="Write a page with charts.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show a cohort's size, its commonest codes, and what its import dropped.

    Example: rxlucid describe cohort.jsonl --html cohort.html
    """
    from rxlucid.api import describe as api
    from rxlucid.cli.cohort_text import description_lines

    description = api.describe(cohort, top=top, html=html)
    if as_json:
        print_json([description.to_dict()])
    elif html is None:
        print("\n".join(description_lines(description)))
    if html is not None:
        note(f"Wrote {html}.")
