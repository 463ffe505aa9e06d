"""What commands print with: data to standard output, everything else to standard error."""

import sys
from collections.abc import Iterable
from typing import Annotated

import orjson
import typer

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Exit with 1 on findings or anything unchecked.")]


def print_json(results: Iterable[object]) -> None:
    """Print dictionaries or dataclasses, one a line."""
    sys.stdout.buffer.writelines(orjson.dumps(one, option=orjson.OPT_APPEND_NEWLINE) for one in results)
    sys.stdout.buffer.flush()


def note(message: str) -> None:
    print(message, file=sys.stderr)
