"""Each patient's JSON and its line, from JSON Lines, JSON, Parquet, records or a frame."""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from itertools import chain, islice
from typing import Any, TypeVar

import numpy as np
import orjson
import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_bytes, open_text
from rxlucid.core.shares import Share
from rxlucid.core.streams import LARGEST_DOCUMENT

Written = PathLike | Mapping[str, Any] | Iterable[Any]  # The last is records or a frame.
NumberedText = tuple[int, str | bytes]
T = TypeVar("T")

MAX_LINE_LENGTH = 32 * 2**20
MAX_DOCUMENT_MB = LARGEST_DOCUMENT // 2**20  # A JSON array is held whole, unlike JSON Lines.
_ROWS = 50_000  # Of a frame at one time.


def patient_texts(source: Written, share: Share) -> Iterator[NumberedText]:
    """Of Parquet and frames a share is a run of rows; of the rest, every n-th patient; unless scattered."""
    if isinstance(source, str | os.PathLike):
        if file_kind(source) in (".csv", ".tsv", ".xlsx", ".xls"):
            raise InputError("is a table, not a patient file", file=source, fix="Use `rxlucid import table`.")
        if file_kind(source) == ".parquet":
            return _parquet_texts(source, share)
        return _own(_json_texts(source), share)
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return _frame_texts(source.lazy().collect().lazy(), share)
    if hasattr(source, "to_dict") and hasattr(source, "columns"):
        source = source.to_dict("records")
    elif hasattr(source, "to_dict") and "patient_id" in source:  # One row of a pandas frame.
        source = source.to_dict()
    records: Any = [source] if isinstance(source, Mapping) else source
    return ((number, _record_text(record)) for number, record in _own(enumerate(records, start=1), share))


def _own(items: Iterable[T], share: Share) -> Iterator[T]:
    if share.scattered:
        return (item for place, item in enumerate(items) if share.owns(place))
    return islice(items, share.rank, None, share.count)


def _record_text(record: Any) -> bytes:
    def plain(value: Any) -> Any:
        if hasattr(value, "isoformat"):
            return value.isoformat() if value == value else None  # pandas' NaT is unequal to itself.
        if hasattr(value, "tolist"):
            return value.tolist()
        return dict(value) if isinstance(value, Mapping) else sorted(value)

    try:
        return orjson.dumps(record, default=plain)
    except orjson.JSONEncodeError as error:
        raise InputError(f"a patient holds a value that JSON cannot ({error})") from None


def _frame_texts(frame: pl.LazyFrame, share: Share) -> Iterator[NumberedText]:
    count = frame.select(pl.len()).collect().item()
    first, last = (count * rank // share.count for rank in (share.rank, share.rank + 1))
    if share.scattered:
        first, last = 0, count
    for start in range(first, last, _ROWS):
        rows = frame.slice(start, min(_ROWS, last - start)).collect()
        places = np.arange(start, start + len(rows))
        if share.scattered:
            is_own = share.owns(places)
            rows, places = rows.filter(is_own), places[is_own]
        for some in range(0, len(rows), _ROWS // 10):
            texts = rows.slice(some, _ROWS // 10).to_struct().struct.json_encode()
            yield from zip((places[some : some + len(texts)] + 1).tolist(), texts, strict=True)


def _parquet_texts(path: PathLike, share: Share) -> Iterator[NumberedText]:
    with open_bytes(path) as stream:
        try:
            yield from _frame_texts(pl.scan_parquet(stream), share)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            raise InputError(f"is not a whole Parquet file ({error})", file=path) from None


def _json_texts(path: PathLike) -> Iterator[NumberedText]:
    with open_text(path, longest_line=None) as stream:
        lines = enumerate(iter(partial(stream.readline, MAX_LINE_LENGTH), ""), start=1)
        filled = ((number, line) for number, line in lines if not line.isspace())
        first_number, first = next(filled, (0, ""))
        if first.strip() == "{" or first.lstrip().startswith("[") or file_kind(path) == ".json":
            document = "".join([first, *islice(iter(partial(stream.read, 2**20), ""), MAX_DOCUMENT_MB)])
            if stream.read(1):
                cause = f"is over the limit of {MAX_DOCUMENT_MB:,} MB for one JSON document"
                raise InputError(cause, file=path, fix="Write one patient a line.")
            yield from _document_texts(path, document, first_number)
            return
        for number, line in chain([(first_number, first)] if first else [], filled):
            if len(line) == MAX_LINE_LENGTH:
                raise InputError("is over the limit of 32 MB a patient", file=path, line=number)
            yield number, line


def _document_texts(path: PathLike, text: str, line: int) -> Iterator[NumberedText]:
    """The patients of a JSON array, or of objects that span lines, each with the line that it starts on."""
    body = text.strip()
    if body.startswith("["):
        if not body.endswith("]"):
            cause = "the JSON array is never closed"
            raise InputError(cause, file=path, line=line + body.count("\n"), fix="Is the file cut short?")
        body = body[1:-1]
    decoder, gap = json.JSONDecoder(), re.compile(r"\s*,?\s*")
    first_line, counted, end = line, 0, 0
    while (between := gap.match(body, end)) and (start := between.end()) < len(body):
        line, counted = line + body.count("\n", counted, start), start
        try:
            _, end = decoder.raw_decode(body, start)
        except (ValueError, RecursionError) as error:
            line = first_line + error.lineno - 1 if isinstance(error, json.JSONDecodeError) else line
            raise InputError(
                f"not valid JSON ({getattr(error, 'msg', error)})", file=path, line=line
            ) from None
        yield line, body[start:end]
