"""What commands print with: data to standard output, everything else to standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Annotated

import orjson
import typer

from rxlucid.core.terminal import printable

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
StrictFlag = Annotated[bool, typer.Option("--strict", help="Exit with 1 on findings or anything unchecked.")]


def print_json(results: Iterable[object]) -> None:
    """Print dictionaries or dataclasses, one a line."""
    sys.stdout.buffer.writelines(orjson.dumps(one, option=orjson.OPT_APPEND_NEWLINE) for one in results)
    sys.stdout.buffer.flush()


def note(message: str) -> None:
    print(message, file=sys.stderr)


def aligned(rows: Sequence[Sequence[str]], indent: str = "") -> str:
    """Rows as a plain table, quick enough for a whole cohort."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, map(printable, row), widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)
