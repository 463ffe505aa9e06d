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
    with write_bytes(path) as stream:
        if kind == ".parquet":
            cohort.to_frame().write_parquet(stream)
            return
        opening, between, closing = ("[\n", ",\n", "\n]\n") if kind == ".json" else ("", "\n", "\n")
        stream.write(opening.encode())
        for start in range(0, len(cohort), _CHUNK):
            lines = _json_lines(cohort.slice(start, start + _CHUNK))
            stream.write((between * (start > 0) + between.join(lines)).encode())
        stream.write(closing.encode())


def _json_lines(cohort: Cohort) -> pl.Series:
    lines = cohort.to_frame().to_struct().struct.json_encode().str.replace_all(_EMPTY_FIELDS, "")
    return lines.str.replace_all(r'("age":\d+)\.0,', "$1,")
