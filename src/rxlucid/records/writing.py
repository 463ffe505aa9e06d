"""Writing a cohort in the project's own format."""

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, write_bytes
from rxlucid.records.cohort import Cohort

_CHUNK = 50_000
# Quotes inside JSON text are escaped, so these can only match whole keys.
_EMPTY_FIELDS = r',"\w+":null|"date":null,("age":null,)?|,"labs":\[\]'


def write_cohort(cohort: Cohort, path: PathLike) -> None:
    """Write Parquet, a JSON array or JSON Lines, by the extension; `.gz` is compressed."""
    kind = file_kind(path)
    if kind in (".csv", ".tsv", ".xlsx", ".xls"):
        raise InputError(
            "a cohort is not a flat table", file=path, fix="End the name with .jsonl or .parquet."
        )
    parts = (cohort.slice(start, start + _CHUNK) for start in range(0, max(len(cohort), 1), _CHUNK))
    with write_bytes(path) as stream:
        if kind == ".parquet":
            schema = cohort.slice(0, 1).to_frame().schema
            frames = (pl.defer(part.to_frame, schema=schema) for part in parts)
            pl.concat(frames, parallel=False).sink_parquet(stream, row_group_size=_CHUNK)
            return
        opening, between, closing = ("[\n", ",\n", "\n]\n") if kind == ".json" else ("", "\n", "\n")
        stream.write(opening.encode())
        for number, part in enumerate(parts):
            stream.write((between * (number > 0) + between.join(_json_lines(part))).encode())
        stream.write(closing.encode())


def _json_lines(cohort: Cohort) -> pl.Series:
    lines = cohort.to_frame().to_struct().struct.json_encode().str.replace_all(_EMPTY_FIELDS, "")
    return lines.str.replace_all(r'("age":\d+)\.0,', "$1,")
