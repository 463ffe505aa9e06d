"""What the page's Directions view asks for: a label with its coloured source, and files in and out."""

from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Literal

import orjson
from fastapi import APIRouter, Request, Response
from pydantic import Field

from rxlucid.api.sig import Order, Result, named_columns, spans
from rxlucid.api.sig_files import write_json, write_results_table
from rxlucid.directions.orders import open_orders
from rxlucid.directions.render import amount_text
from rxlucid.directions.schedule import TIMES, ScheduleRow
from rxlucid.service import limits
from rxlucid.service.engine import Engine
from rxlucid.service.messages import Closed, Items, json_response, parse
from rxlucid.service.openapi import REFUSALS, takes
from rxlucid.service.rest import DIRECTION, JSON, in_lane, options_of, result_json
from rxlucid.service.uploads import scratch_file

Locale = Literal["us", "uk"]
MEDIA_TYPES = {
    "csv": "text/csv",
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "jsonl": "application/x-ndjson",
}
ORIGINAL = "corrected_from"  # The column that keeps a direction which a person replaced.


class Row(Closed):
    """An order as a file gave it. Values are not typed, since a bad one gives `review` and no error."""

    text: Any
    drug: Any = None
    quantity: Any = None
    locale: Any = None
    typed: Any = None
    weight: Any = None
    own: dict[str, Any] | None = Field(None, description="The file's own columns.")
    fault: str | None = Field(None, min_length=1, description="Why the row could not be read.")
    correction: str | None = Field(None, description="A person's wording, read in place of `text`.")

    def order(self) -> Order:
        order = Order(*(getattr(self, name) for name in Order._fields))
        return order if self.correction is None else order._replace(text=self.correction, fault=None)


class OrderFile(Closed):
    kind: Literal["csv", "tsv", "xlsx", "txt", "jsonl", "ndjson", "json"] = Field(
        description="Its extension."
    )
    column: str | None = Field(default=None, description="Of the directions, if its name is unusual.")
    locale: Locale | None = Field(default=None, description="For rows that name none.")


class Export(Closed):
    format: Literal["csv", "xlsx", "jsonl"]
    columns: list[str] = Field([], max_length=1000)
    rows: Items[Row]


@dataclass
class Piece:
    text: str
    role: str | None  # None between phrases.
    read_as: str


@dataclass
class GridRow:
    when: str
    doses: list[str | None]  # At morning, noon, evening and bedtime.
    assumed: bool


@dataclass
class Label:
    result: Result
    pieces: list[Piece]
    grid: list[GridRow]


@dataclass
class ReadRow:
    row: dict[str, Any]  # A Row, to send back to `export`.
    source: str
    status: str
    label: str | None
    problems: list[str]


@dataclass
class ReadFile:
    columns: list[str]
    rows: list[ReadRow]


def directions_routes(engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/v1/sig", tags=["The page"], responses=REFUSALS)

    @router.post("/label", response_model=Label, openapi_extra=takes(Row, DIRECTION))
    async def label(request: Request) -> Response:
        """A result with its schedule, and the source cut into phrases by role."""

        def work(body: bytes) -> Response:
            order = parse(Row, body).order()
            result = engine.read(order, schedule=True)
            locale = "uk" if str(order.locale or engine.settings.locale).strip().lower() == "uk" else "us"
            return json_response(Label(result, _pieces(result.source, locale), _grid(result)))

        return await in_lane(engine, request, work)

    @router.post("/file", response_model=ReadFile, openapi_extra=takes(query=OrderFile, is_file=True))
    async def file(request: Request) -> Response:
        """The rows of a file of directions, each with its label or its problems. Nothing is kept."""
        options = options_of(request, OrderFile)

        def read(order: Order) -> ReadRow:
            order = order._replace(locale=order.locale or options.locale)
            result = engine.read(order)
            problems = [problem.message for problem in result.problems]
            row = order._asdict() | {"correction": None}
            return ReadRow(row, result.source, result.status, result.text, problems)

        def work(body: bytes) -> Response:
            columns = named_columns(options.column, None, None, None)
            with scratch_file(options.kind, body) as path, open_orders(path, columns) as orders:
                rows = list(islice(orders.rows, limits.DIRECTIONS + 1))
            limits.at_most(limits.DIRECTIONS, len(rows), "directions")
            content = ReadFile(orders.columns, list(map(read, rows)))
            return Response(result_json(partial(orjson.dumps, content)), media_type=JSON)

        return await in_lane(engine, request, work)

    @router.post(
        "/export",
        response_class=Response,
        responses={200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}},
        openapi_extra=takes(Export, {"format": "csv", "rows": [DIRECTION]}),
    )
    async def export(request: Request) -> Response:
        """Rows from `/v1/sig/file`, with any corrections, read again and written as `rxlucid sig -o` does."""

        def work(body: bytes) -> Response:
            wanted = parse(Export, body)
            limits.at_most(limits.DIRECTIONS, len(wanted.rows), "directions")
            limits.at_most(limits.SHEET_CELLS, len(wanted.rows) * len(wanted.columns), "cells")
            headers = {"Content-Disposition": f'attachment; filename="labels.{wanted.format}"'}
            content = result_json(partial(_written, wanted, engine))
            return Response(content, 200, headers, MEDIA_TYPES[wanted.format])

        return await in_lane(engine, request, work)

    return router


def _written(wanted: Export, engine: Engine) -> bytes:
    """The user's own cells stay as they were; a correction gets a column of its own."""
    is_table = bool(wanted.columns) and wanted.format != "jsonl"
    added = "corrected_direction" if wanted.columns else ORIGINAL
    while added in wanted.columns:
        added = f"sig_{added}"
    has_corrections = any(row.correction is not None for row in wanted.rows)

    def answered(row: Row) -> tuple[Order, Result]:
        order, own = row.order(), dict(row.own or {})
        if row.correction is not None:
            own[added] = row.correction if wanted.columns else row.text
        if is_table:
            own = {name: None if cell is None else str(cell) for name, cell in own.items()}
        return order._replace(own=own), engine.read(order)

    with scratch_file(wanted.format) as path:
        if wanted.format == "jsonl":
            write_json(path, map(answered, wanted.rows))
        else:
            columns = wanted.columns + [added] * (is_table and has_corrections)
            write_results_table(path, columns, map(answered, wanted.rows))
        return path.read_bytes()


def _pieces(source: str, locale: str) -> list[Piece]:
    """The whole source, in order. Of the phrases that share one piece of shorthand, a problem is shown."""
    pieces, end = [], 0
    for span in spans(source, locale) if source.strip() else ():
        if span.start > end:
            pieces.append(Piece(source[end : span.start], None, ""))
        if span.end > end:
            pieces.append(Piece(source[max(span.start, end) : span.end], span.role, span.read_as))
            end = span.end
        elif pieces:
            pieces[-1].read_as += f" {span.read_as}"
            pieces[-1].role = span.role if span.role == "problem" else pieces[-1].role
    return pieces + [Piece(source[end:], None, "")] * (end < len(source))


def _grid(result: Result) -> list[GridRow]:
    rows = list(map(_grid_row, result.schedule or ()))
    if len(rows) == len(result.dosage.sequences()):  # Otherwise some rows run side by side.
        for row in rows[1:]:
            row.when = f"then {row.when}".strip()
    return rows


def _grid_row(row: ScheduleRow) -> GridRow:
    when = list(row.weekdays)
    if row.days:
        span = f"{row.days.min:g} to " * (row.days.min != row.days.max) + f"{row.days.max:g}"
        when.append(f"for {span} day{'s' * (row.days.max != 1)}")
    doses = [dose and amount_text(dose) for dose in (getattr(row, time) for time in TIMES)]
    return GridRow(", ".join(when), doses, row.assumed)
