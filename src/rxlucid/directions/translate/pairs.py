"""Pairs of a prescriber's direction and the pharmacy's label: reading, writing and splitting them."""

import re
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import Any, NamedTuple

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_text, write_bytes
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.tables import Table, column_key, open_table, write_table
from rxlucid.directions.engine import LONGEST_DIRECTION
from rxlucid.directions.orders import JSON_KINDS, TABLE_KINDS
from rxlucid.directions.translate import DATA

SPLITS = ("train", "valid", "test")
_SPLIT_NAMES = {name: name for name in SPLITS} | {"validation": "valid", "val": "valid", "dev": "valid"}
Columns = Mapping[str, str | None]  # A field of Pair, and the user's name for it.


class Pair(NamedTuple):
    source: str
    target: str
    drug: str | None = None
    split: str | None = None
    template: str | None = None


def source_key(source: str) -> str:
    """The same for directions that differ only in letter case, spaces or punctuation."""
    return " ".join(re.findall(r"\d+(?:[./]\d+)*|[^\W\d_]+", source.casefold()))


def split_of(key: str) -> str:
    """8:1:1 by a hash, so that a key keeps its split when rows are added or reordered."""
    tenth = int.from_bytes(sha256(key.encode()).digest()[:4]) % 10
    return "train" if tenth < 8 else "valid" if tenth == 8 else "test"


def divide(pairs: Sequence[Pair]) -> dict[str, list[Pair]]:
    """The pairs of each split. Every copy of a source follows the first that names a split."""
    keys = [source_key(pair.source) for pair in pairs]
    named: dict[str, str] = {}
    for key, pair in zip(keys, pairs, strict=True):
        if pair.split:
            named.setdefault(key, pair.split)
    splits: dict[str, list[Pair]] = {name: [] for name in SPLITS}
    for key, pair in zip(keys, pairs, strict=True):
        splits[named.get(key) or split_of(key)].append(pair)
    return splits


def digest(value: object) -> str:
    return sha256(orjson.dumps(value)).hexdigest()[:16]


def split_digest(splits: Mapping[str, Sequence[Pair]], locale: str) -> str:
    """The same for the same pairs in any order or file format."""
    return digest(
        [locale, *(sorted((*pair[:2], pair.drug or "") for pair in splits[name]) for name in SPLITS)]
    )


def _headers(columns: Columns) -> dict[str, list[str]]:
    usual = {row["field"]: listed(row["headers"]) for row in read_rows(DATA / "columns.tsv")}
    return usual | {field: [name] for field, name in columns.items() if name}


def _table_records(path: PathLike, columns: Columns) -> Iterator[tuple[int, Any]]:
    headers = _headers(columns)
    with open_table(path, [name for names in headers.values() for name in names]) as table:
        places = _places(table, headers, columns)
        for line, cells in table.rows:
            if len(cells) > len(table.columns):
                fix = "Put quotes around text with a separator in it."
                raise InputError("has more cells than the header", file=path, line=line, fix=fix)
            if cells != table.columns:
                yield line, {field: cells[place] for field, place in places.items()}


def _places(table: Table, headers: dict[str, list[str]], columns: Columns) -> dict[str, int]:
    places = {
        field: table.require(*names, fix=f"Name it with --{field}-column.")
        if field in ("source", "target") or columns.get(field)
        else table.find(*names)
        for field, names in headers.items()
    }
    return {field: place for field, place in places.items() if place is not None}


def _json_records(path: PathLike) -> Iterator[tuple[int, Any]]:
    with open_text(path) as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    yield number, orjson.loads(line)
            except orjson.JSONDecodeError as error:
                cause, fix = f"is not JSON ({error.msg})", "Write one object a line."
                raise InputError(cause, file=path, line=number, fix=fix) from None


def _pair(record: Any, keys: dict[str, list[str]], named: Columns) -> Pair:
    if isinstance(record, tuple | list) and 2 <= len(record) <= len(Pair._fields):
        record = dict(zip(Pair._fields, record, strict=False))
        keys, named = {field: [field] for field in Pair._fields}, {}
    if not isinstance(record, Mapping):
        raise InputError("is not a pair", fix="Give an object with source and target.")
    given = {column_key(str(name)): value for name, value in record.items()}
    fields = {}
    for field, names in keys.items():
        name = next((name for name in names if name in given), None)
        if name is None and (field in ("source", "target") or named.get(field)):
            raise InputError(f"has no {names[0]!r}", fix=f"Name it with --{field}-column.")
        value = given.get(name or "")
        value = "" if value is None or value != value else value  # NaN is pandas' empty cell.
        if not isinstance(value, str) or len(value) > LONGEST_DIRECTION:
            raise InputError(f"the {field} is not text of at most {LONGEST_DIRECTION:,} characters")
        fields[field] = " ".join(value.split())
    split = fields["split"].lower()
    if split and split not in _SPLIT_NAMES:
        raise InputError(f"the split {split!r:.40} is not known", fix="Use train, valid or test.")
    drug, template = fields["drug"] or None, fields["template"] or None
    return Pair(fields["source"], fields["target"], drug, _SPLIT_NAMES.get(split), template)


def _records(pairs: Any, columns: Columns) -> tuple[Iterable[tuple[int, Any]], Columns]:
    if not isinstance(pairs, str) and not hasattr(pairs, "__fspath__"):
        if hasattr(pairs, "columns"):
            pairs = pairs.iter_rows(named=True) if hasattr(pairs, "iter_rows") else pairs.to_dict("records")
        return enumerate(pairs, start=1), columns
    if file_kind(pairs) in TABLE_KINDS:
        return _table_records(pairs, columns), {}
    if file_kind(pairs) in JSON_KINDS or str(pairs) == "-":
        return _json_records(pairs), columns
    raise InputError("is not a kind of file that holds pairs", file=pairs, fix="Give .csv, .xlsx or .jsonl.")


def read_pairs(pairs: Any, columns: Columns | None = None) -> list[Pair]:
    """Pairs from a file, a frame or records. Rows that lack either side are counted in a warning."""
    file = pairs if isinstance(pairs, str) or hasattr(pairs, "__fspath__") else "the pairs"
    records, named = _records(pairs, columns or {})
    keys = {field: list(map(column_key, names)) for field, names in _headers(named).items()}
    found = []
    for line, record in records:
        try:
            found.append(_pair(record, keys, named))
        except InputError as error:
            raise InputError(error.cause, file=file, line=line, fix=error.fix) from None
    whole = [pair for pair in found if pair.source and pair.target]
    if not whole:
        raise InputError("holds no pairs", file=file, fix="Give rows with a source and a target.")
    if len(whole) < len(found):
        warnings.warn(
            f"rows left out for an empty source or target: {len(found) - len(whole):,}", stacklevel=2
        )
    return whole


def write_pairs(path: PathLike, pairs: Iterable[Pair]) -> None:
    if file_kind(path) in (".csv", ".tsv", ".xlsx"):
        write_table(path, Pair._fields, pairs)
    elif file_kind(path) in JSON_KINDS or str(path) == "-":
        with write_bytes(path) as stream:
            stream.writelines(
                orjson.dumps(pair._asdict(), option=orjson.OPT_APPEND_NEWLINE) for pair in pairs
            )
    else:
        raise InputError("cannot hold pairs", file=path, fix="Use .jsonl, .csv or .xlsx.")
