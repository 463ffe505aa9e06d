"""The JSON values of a FHIR file: one a line, or one for the whole file."""

from collections.abc import Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind, open_text

KINDS = (".ndjson", ".jsonl", ".json")
MAX_DOCUMENT_LENGTH = 2**30


def documents(path: Path) -> Iterator[tuple[int | None, Any]]:
    """Each value with its line, which is None for a value that spans the file."""
    if file_kind(path) == ".xml":
        raise InputError("is XML", file=path, fix="Export FHIR as JSON.")
    with open_text(path) as stream:
        lines = enumerate(iter(partial(stream.readline, MAX_DOCUMENT_LENGTH), ""), start=1)
        filled = ((number, line) for number, line in lines if not line.isspace())
        if (first := next(filled, None)) is None:
            return
        if first[1].rstrip().endswith(("{", "[", ",")):
            yield None, _parsed(path, first[0], first[1] + stream.read(MAX_DOCUMENT_LENGTH))
            return
        for number, line in chain([first], filled):
            yield number, _parsed(path, number, line)


def _parsed(path: Path, line: int, text: str) -> Any:
    if len(text) >= MAX_DOCUMENT_LENGTH:
        raise InputError("is over the limit of 1 GB a Bundle", file=path, line=line, fix="Export NDJSON.")
    try:
        return orjson.loads(text.rstrip())
    except orjson.JSONDecodeError as error:
        fix = "Give one resource a line, or one Bundle a file."
        raise InputError(
            f"not valid JSON ({error.msg})", file=path, line=line + error.lineno - 1, fix=fix
        ) from None
