"""An order, which is a direction with what is known around it, and the reading of files of them."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from typing import Any, NamedTuple

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_bytes
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.tables import WORKBOOK_KINDS, Table, open_table
from rxlucid.directions.lexicon import DATA

TABLE_KINDS = (".csv", ".tsv", *WORKBOOK_KINDS)
JSON_KINDS = (".jsonl", ".ndjson")
FIELDS = ("text", "drug", "quantity", "locale", "typed", "weight")
_FHIR_KEYS = frozenset({"resourceType", "dosageInstruction", "timing", "doseAndRate"})


class Order(NamedTuple):
    text: Any  # A string, or a FHIR Dosage, list of them or resource.
    drug: Any = None
    quantity: Any = None
    locale: Any = None
    typed: Any = None
    weight: Any = None
    own: Mapping[str, Any] | None = None  # The user's own columns, to be kept beside ours.
    fault: str | None = None  # Why the row could not be read.


class Orders(NamedTuple):
    columns: list[str]  # The user's columns, where the file is a table.
    rows: Iterator[Order]


def column_names() -> dict[str, list[str]]:
    """The headers under which each field is found when no column is named."""
    return {row["field"]: listed(row["headers"]) for row in read_rows(DATA / "columns.tsv")}


def order_from(record: Any, columns: Mapping[str, str]) -> Order:
    """An order from a string, a FHIR Dosage, or a mapping with `text` and optionally the other fields."""
    if isinstance(record, str | list) or record is None:
        return Order(record or "")
    if not isinstance(record, Mapping):
        return Order("", fault=f"{record!r:.60} is not a direction")
    if "text" not in columns and not _FHIR_KEYS.isdisjoint(record):
        return Order(record)
    names = [columns.get(field, field) for field in FIELDS] if columns else FIELDS
    own = {key: value for key, value in record.items() if key != names[0]}
    if names[0] not in record:
        return Order("", own=own, fault=f"the row has no {names[0]!r}")
    return _order(map(record.get, names), own)


def _order(values: Iterable[Any], own: Mapping[str, Any]) -> Order:
    text, drug, quantity, locale, typed, weight = map(_given, values)
    return Order("" if text is None else text, drug, quantity, locale, typed, weight, own or None)


def _given(value: Any) -> Any:
    """An empty cell, which pandas holds as NaN, is no value."""
    return None if value == "" or (isinstance(value, float) and math.isnan(value)) else value


def find_columns(headers: list[str], columns: Mapping[str, str]) -> dict[str, str]:
    """The header of each field, for a frame whose columns are known."""
    table = Table("the frame", headers, 1, None, iter(()))
    return {field: headers[place] for field, place in _places(table, columns).items()}


def _places(table: Table, columns: Mapping[str, str]) -> dict[str, int]:
    places = {}
    for field, usual in column_names().items():
        option = "--column" if field == "text" else f"--{field}-column"
        if field in columns:
            places[field] = table.require(columns[field], fix=f"Check {option}.")
        elif field == "text":
            places[field] = table.require(*usual, fix=f"Name the directions' column with {option}.")
        elif (place := table.find(*usual)) is not None:
            places[field] = place
    return places


def _distinct(headers: list[str]) -> list[str]:
    names: list[str] = []
    for place, header in enumerate(headers, start=1):
        names.append(header if header and header not in names else f"{header or 'column'} {place}")
    return names


def _table_orders(table: Table, places: dict[str, int], headers: list[str]) -> Iterator[Order]:
    picks = [places.get(field) for field in FIELDS]
    for line, cells in table.rows:
        if cells == table.columns:
            continue  # The header again, at the top of a printed page.
        own = dict(zip(headers, cells, strict=False))
        if len(cells) > len(headers):
            # The direction may be cut short, which would drop a ceiling or a warning unseen.
            source = (table.separator or " ").join(cells[places["text"] :])
            yield Order(
                source,
                own=own,
                fault=f"line {line} has more cells than the header; put text with a separator in quotes",
            )
        else:
            yield _order((None if place is None else cells[place] for place in picks), own)


def _line_orders(lines: Iterator[bytes], is_json: bool, columns: Mapping[str, str]) -> Iterator[Order]:
    for number, line in enumerate(lines, start=1):
        try:
            text = line.decode("utf-8-sig" if number == 1 else "utf-8").rstrip("\r\n")
            yield order_from(orjson.loads(text), columns) if is_json and text.strip() else Order(text)
        except UnicodeDecodeError:
            yield Order(line.decode(errors="replace").strip(), fault=f"line {number} is not UTF-8 text")
        except orjson.JSONDecodeError as error:
            yield Order(text, fault=f"line {number} is not JSON ({error.msg})")


def _document_orders(path: PathLike, content: bytes, columns: Mapping[str, str]) -> Iterator[Order]:
    try:
        document = orjson.loads(content.decode("utf-8-sig"))
    except orjson.JSONDecodeError as error:
        raise InputError(
            f"is not JSON ({error.msg})",
            file=path,
            line=error.lineno,
            fix="Name a file with an object a line .jsonl.",
        ) from None
    if isinstance(document, dict) and document.get("resourceType") == "Bundle":
        resources = (
            entry.get("resource") for entry in document.get("entry") or [] if isinstance(entry, dict)
        )
        document = [
            one
            for one in resources
            if isinstance(one, dict)
            and one.get("resourceType") in ("MedicationRequest", "MedicationDispense", "MedicationStatement")
        ]
    is_one_order = not isinstance(document, list) or all(
        isinstance(one, dict) and "resourceType" not in one and not _FHIR_KEYS.isdisjoint(one)
        for one in document
    )
    return (order_from(record, columns) for record in ([document] if is_one_order and document else document))


@contextmanager
def open_orders(path: PathLike, columns: Mapping[str, str]) -> Iterator[Orders]:
    """Stream a file of orders. `columns` maps a field to the user's name for it."""
    kind = file_kind(path)
    if kind in TABLE_KINDS:
        expect = [
            *columns.values(),
            *(name for field, names in column_names().items() if field not in columns for name in names),
        ]
        with open_table(path, expect) as table:
            headers = _distinct(table.columns)
            yield Orders(headers, _table_orders(table, _places(table, columns), headers))
        return
    if kind not in (*JSON_KINDS, ".json", ".txt") and str(path) != "-":
        raise InputError(
            "is not a kind of file that holds directions",
            file=path,
            fix="Give .txt, .jsonl, .json, .csv or .xlsx.",
        )
    with open_bytes(path) as stream:
        if kind == ".json":
            yield Orders([], _document_orders(path, stream.read(), columns))
            return
        first = stream.readline()
        is_json = kind in JSON_KINDS or (str(path) == "-" and first.lstrip().startswith(b"{"))
        if columns and not is_json:
            raise InputError(
                "has no columns", file=path, fix="Give a .csv, .xlsx or .jsonl file, or name no column."
            )
        yield Orders([], _line_orders(chain([first] if first else [], stream), is_json, columns))
