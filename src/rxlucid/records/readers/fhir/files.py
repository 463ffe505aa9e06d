"""The JSON values of a FHIR file: one a line, or one for the whole file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind, open_text
from rxlucid.core.streams import LARGEST_DOCUMENT, size_text

KINDS = (".ndjson", ".jsonl", ".json")


def documents(path: Path) -> Iterator[tuple[int | None, Any]]:
    """Each value with its line, which is None for a value that spans the file."""
    if file_kind(path) == ".xml":
        raise InputError("is XML", file=path, fix="Export FHIR as JSON.")
    with open_text(path, longest_line=LARGEST_DOCUMENT) as stream:
        filled = ((number, line) for number, line in enumerate(stream, start=1) if not line.isspace())
        if (first := next(filled, None)) is None:
            return
        number, line = first
        try:
            value = orjson.loads(line)
        except orjson.JSONDecodeError as error:
            if error.pos < len(line.rstrip()):
                raise _invalid(path, number, error) from None
            # The value goes on below its first line.
            yield None, _parsed(path, number, line + stream.read(LARGEST_DOCUMENT))
            return
        del first, line
        yield number, value
        for number, line in filled:
            yield number, _parsed(path, number, line)


def _parsed(path: Path, line: int, text: str) -> Any:
    if len(text) > LARGEST_DOCUMENT:
        cause = f"is over the limit of {size_text(LARGEST_DOCUMENT)} a Bundle"
        raise InputError(cause, file=path, line=line, fix="Export NDJSON.")
    try:
        return orjson.loads(text.rstrip())
    except orjson.JSONDecodeError as error:
        raise _invalid(path, line, error) from None


def _invalid(path: Path, line: int, error: orjson.JSONDecodeError) -> InputError:
    fix = "Give one resource a line, or one Bundle a file."
    return InputError(f"not valid JSON ({error.msg})", file=path, line=line + error.lineno - 1, fix=fix)
