"""Writing a cohort in the project's own format."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, takewhile
from threading import Event
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, write_bytes
from rxlucid.core.tables import WORKBOOK_KINDS
from rxlucid.records.cohort import Cohort

_CHUNK = 10_000
# Quotes inside JSON text are escaped, so these can only match whole keys.
_EMPTY_FIELDS = r',"\w+":null|"date":null,("age":null,)?|,"labs":\[\]'


def write_cohort(cohort: Cohort, path: PathLike) -> None:
    """Write Parquet, a JSON array or JSON Lines, by the extension; `.gz` is compressed."""
    write_in_parts([cohort], path)


def require_cohort_name(path: PathLike) -> None:
    if file_kind(path) in (".csv", ".tsv", *WORKBOOK_KINDS):
        fix = "End the name with .jsonl or .parquet."
        raise InputError("a cohort is not a flat table", file=path, fix=fix)


def write_in_parts(parts: Iterable[Cohort], path: PathLike) -> None:
    """Write one or more cohorts as one file, holding only the part in hand."""
    require_cohort_name(path)
    kind = file_kind(path)
    frames = (
        part.slice(start, start + _CHUNK).to_frame()
        for part in parts
        for start in range(0, max(len(part), 1), _CHUNK)
    )
    with write_bytes(path) as stream:
        if kind == ".parquet":
            _write_parquet(frames, stream)
            return
        opening, between, closing = ("[\n", ",\n", "\n]\n") if kind == ".json" else ("", "\n", "\n")
        stream.write(opening.encode())
        for number, frame in enumerate(frames):
            stream.write((between * (number > 0) + between.join(_json_lines(frame))).encode())
        stream.write(closing.encode())


def _write_parquet(frames: Iterator[pl.DataFrame], stream: BinaryIO) -> None:
    first, stopped = next(frames), Event()
    wanted = takewhile(lambda _: not stopped.is_set(), chain([first], frames))
    source = register_io_source(lambda *_: wanted, schema=first.schema)
    # Python heeds a signal only in its main thread, and only while that is not inside Polars.
    with ThreadPoolExecutor(1) as writer:
        try:
            writer.submit(source.sink_parquet, stream, row_group_size=_CHUNK).result()
        finally:
            stopped.set()


def _json_lines(frame: pl.DataFrame) -> pl.Series:
    lines = frame.to_struct().struct.json_encode().str.replace_all(_EMPTY_FIELDS, "")
    return lines.str.replace_all(r'("age":\d+)\.0,', "$1,")
