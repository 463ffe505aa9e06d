"""Prescription directions to a structured dose and a plain-language label."""

import os
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import Any

from rxlucid.api.sig_engines import Model, engine_stage
from rxlucid.core.errors import InputError
from rxlucid.directions.dosage import Cause
from rxlucid.directions.engine import Direction, Result, Span, read_directions, spans, stopped
from rxlucid.directions.fhir_in import read_fhir
from rxlucid.directions.fhir_out import to_fhir
from rxlucid.directions.lexicon import LOCALES
from rxlucid.directions.orders import Order, find_columns, open_orders, order_from
from rxlucid.directions.schedule import schedule as schedule_of
from rxlucid.directions.supply import read_quantity
from rxlucid.directions.verify import verify

__all__ = [
    "Order",
    "Result",
    "Span",
    "answer",
    "answers",
    "as_fhir",
    "defaults",
    "named_columns",
    "simplify",
    "spans",
]

WEIGHTS = (0.2, 500)  # In kg.
LONGEST_DRUG = 1000
READ_TOGETHER = 32  # With many more, what the stages make no longer fits in the CPU's caches.
_NO_VALUE = ("none", "null", "nan", "na", "n/a", "-")
_NOTHING_ELSE = (None,) * 5
_NOTHING_KNOWN = Order("", locale="us")


def simplify(
    directions: Any,
    drug: str | None = None,
    *,
    locale: str = "us",
    quantity: float | str | None = None,
    typed: str | None = None,
    weight: float | None = None,
    schedule: bool = False,
    column: str | None = None,
    drug_column: str | None = None,
    quantity_column: str | None = None,
    typed_column: str | None = None,
    engine: str | None = None,
    model: Model = None,
) -> Result | list[Result]:
    """Read one direction or many.

    A string, a record with `text`, or a FHIR Dosage or medication resource gives one Result. A
    `pathlib.Path`, a pandas or Polars frame, or any other iterable of those gives a list in the same
    order. `drug`, `locale`, `quantity` and `weight` (in kg) hold wherever a record gives none.

    `engine` is `rules`, `auto` (a translator suggests where the grammar meets unknown words) or `model` (it
    writes the labels too). `model` is a translator or its folder, and makes `model` the default engine.

    >>> simplify("1 tab po bid").text
    'Take 1 tablet by mouth 2 times a day.'
    """
    usual = defaults(drug, quantity, locale, typed, weight)
    if isinstance(directions, str) and engine is None and model is None:
        return answer(Order(directions), usual, schedule)
    columns = named_columns(column, drug_column, quantity_column, typed_column)
    is_one = isinstance(directions, str | Mapping)
    orders = [order_from(directions, columns)] if is_one else _orders(directions, columns)
    results = [result for _, result in answers(orders, usual, schedule, engine, model)]
    return results[0] if is_one else results


def answers(
    orders: Iterable[Order],
    usual: Order,
    schedule: bool = False,
    engine: str | None = None,
    model: Model = None,
) -> Iterator[tuple[Order, Result]]:
    """Each order with its result, as the engine gives it."""
    stage = engine_stage(engine, model, lambda order: _checked(order, usual))
    rest = iter(orders)
    batches = iter(lambda: list(islice(rest, READ_TOGETHER)), [])
    return stage(chain.from_iterable(_answered(batch, usual, schedule) for batch in batches))


def named_columns(
    text: str | None, drug: str | None, quantity: str | None, typed: str | None
) -> dict[str, str]:
    named = {"text": text, "drug": drug, "quantity": quantity, "typed": typed}
    return {field: name for field, name in named.items() if name}


def _orders(directions: Any, columns: dict[str, str]) -> Iterator[Order]:
    if isinstance(directions, os.PathLike):
        with open_orders(directions, columns) as orders:
            yield from orders.rows
        return
    if hasattr(directions, "columns"):
        columns = find_columns(list(map(str, directions.columns)), columns)
        if hasattr(directions, "iter_rows"):
            directions = directions.iter_rows(named=True)
        else:
            directions = (
                directions.rename(columns=str)
                .astype(object)
                .where(lambda frame: frame.notna(), None)
                .to_dict("records")
            )
    elif isinstance(directions, bytes) or not isinstance(directions, Iterable):
        raise InputError(
            f"{type(directions).__name__} is no direction", fix="Give text, records, a path or a frame."
        )
    for record in directions:
        yield order_from(record, columns)


def _checked(order: Order, usual: Order) -> Order:
    """The order with its gaps filled and its values typed; InputError where one cannot be used."""
    drug, locale = order.drug or usual.drug, order.locale or usual.locale
    quantity, weight = usual.quantity, usual.weight
    if not isinstance(locale, str) or (locale := locale.strip().lower()) not in LOCALES:
        raise InputError(f"the locale {locale!r:.40} is not known", fix="Use us or uk.")
    if not isinstance(drug or "", str) or len(drug or "") > LONGEST_DRUG:
        raise InputError(f"the drug {drug!r:.40} is not a name")
    if not isinstance(order.typed, str | None):
        raise InputError(f"the typed label {order.typed!r:.40} is not text")
    is_given = order.quantity is not None and str(order.quantity).lower() not in _NO_VALUE
    if is_given and (quantity := read_quantity(order.quantity)) is None:
        raise InputError(
            f"the quantity {order.quantity!r:.40} is not one clear amount",
            fix="Write it as 1500, 30 tablets or 22.5 mL.",
        )
    if order.weight is not None:
        try:
            weight = float(order.weight)
        except (TypeError, ValueError):
            weight = 0
        if not WEIGHTS[0] <= weight <= WEIGHTS[1]:
            raise InputError(
                f"the weight {order.weight!r:.40} is not a number of kg from {WEIGHTS[0]} to {WEIGHTS[1]}"
            )
    return Order(
        order.text, drug, quantity, locale, usual.typed if order.typed is None else order.typed, weight
    )


def defaults(
    drug: str | None = None,
    quantity: float | str | None = None,
    locale: str = "us",
    typed: str | None = None,
    weight: float | None = None,
) -> Order:
    """What holds for every order that does not say otherwise."""
    return _checked(Order("", drug, quantity, locale, typed, weight), _NOTHING_KNOWN)


def answer(order: Order, usual: Order, schedule: bool = False) -> Result:
    """The result for one order. A fault in it gives `review`, so that one bad row never stops a file."""
    [(_, result)] = _answered([order], usual, schedule)
    return result


def _answered(orders: list[Order], usual: Order, schedule: bool) -> Iterator[tuple[Order, Result]]:
    completed = [(order, _completed(order, usual)) for order in orders]
    directions, labels = [], []
    for order, known in completed:
        if isinstance(known, Order):
            if isinstance(order.text, str):
                directions.append(
                    Direction(order.text, known.locale, known.drug, known.quantity, known.weight)
                )
            if known.typed is not None:
                labels.append(Direction(known.typed, known.locale, known.drug, None, known.weight))
    read, typed = iter(read_directions(directions)), iter(read_directions(labels) if labels else ())
    for order, known in completed:
        if not isinstance(known, Order):
            yield order, known
            continue
        if isinstance(order.text, str):
            result = next(read)
        else:
            result = read_fhir(order.text, known.locale, known.drug, known.quantity, known.weight)
        if schedule and result.ok:
            result.schedule = schedule_of(result.dosage)
        if known.typed is not None:
            result.verification = verify(result, next(typed))
        yield order, result


def _completed(order: Order, usual: Order) -> Order | Result:
    """What is known around the order's text, or the result of a row that cannot be read."""
    text = order.text
    if order.fault is None and type(text) is str and order[1:6] == _NOTHING_ELSE:
        return usual
    source = text if isinstance(text, str) else ""
    if order.fault:
        return stopped(source, Cause.BAD_ROW, f"{order.fault[0].upper()}{order.fault[1:]}.")
    try:
        known = _checked(order, usual)
    except InputError as error:
        return stopped(source, Cause.BAD_ROW, f"{str(error)[0].upper()}{str(error)[1:].removesuffix('.')}.")
    if not isinstance(text, str | list | Mapping):
        return stopped(str(text), Cause.BAD_ROW, "The direction is not text.")
    return known


def as_fhir(result: Result) -> list[dict[str, Any]]:
    """FHIR R4 Dosage elements. One under review has only its source as `text`, and no structure to act on."""
    return to_fhir(result.dosage) if result.ok else [{"text": result.source}] if result.source.strip() else []
