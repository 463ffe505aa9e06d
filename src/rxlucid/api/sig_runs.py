"""From files of directions to one output, a part at a time, here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import orjson

from rxlucid.api.cluster import Scheduler, workers_at
from rxlucid.api.cluster.carried import CarriedModel
from rxlucid.api.many_files import Files, list_files
from rxlucid.api.sig import answers, defaults, named_columns
from rxlucid.api.sig_engines import ORDERS_AT_ONCE, Model, chosen_engine, loaded
from rxlucid.api.sig_files import Tally, json_blocks, table_header, table_row
from rxlucid.api.sig_text import in_brief, in_full
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, write_bytes
from rxlucid.core.memory import collector_paused
from rxlucid.core.tables import write_table
from rxlucid.directions.orders import JSON_KINDS, TABLE_KINDS, Order, Orders, open_orders

if TYPE_CHECKING:
    from rxlucid.directions.translate.translator import Translator

Form = Literal["json", "fhir", "table", "brief", "full"]
Labelled = tuple[list[Any], Tally]  # A table's rows, or else blocks of bytes.
ORDER_KINDS = (".txt", *JSON_KINDS, ".json", *TABLE_KINDS)


def simplify_files(
    files: Files,
    output: PathLike,
    drug: str | None = None,
    *,
    locale: str = "us",
    quantity: float | str | None = None,
    weight: float | None = None,
    schedule: bool = False,
    column: str | None = None,
    drug_column: str | None = None,
    quantity_column: str | None = None,
    typed_column: str | None = None,
    engine: str | None = None,
    model: Model = None,
    fhir: bool = False,
    scheduler: Scheduler = None,
) -> Tally:
    """Write what `rxlucid sig --file` does for paths, folders or patterns, and count the results.

    `output` is .jsonl, .csv, .xlsx or .txt. The options are those of `simplify`. `scheduler` is the address
    of a Dask scheduler, or a Dask client.
    """
    usual = defaults(drug, quantity, locale, None, weight)
    labelling = Labelling.of(usual, output_form(output, fhir=fhir), schedule, engine, model)
    columns = named_columns(column, drug_column, quantity_column, typed_column)
    return labelling.write_files(files, columns, output, scheduler)


def output_form(output: PathLike, as_json: bool = False, fhir: bool = False) -> Form:
    if as_json and fhir:
        raise InputError("--json and --fhir are two formats", fix="Choose one.")
    kind = None if str(output) == "-" else file_kind(output)
    if kind in (*JSON_KINDS, ".json") or (kind is None and (as_json or fhir)):
        return "fhir" if fhir else "json"
    if as_json or fhir or kind not in (None, ".txt", ".csv", ".tsv", ".xlsx"):
        fix = "Use .jsonl for JSON or FHIR, and else .csv, .xlsx or .txt."
        raise InputError("cannot hold this output", file=output, fix=fix)
    return "brief" if kind in (None, ".txt") else "table"


class Part(NamedTuple):
    orders: list[Order]
    file: str | None = None  # Named only where there are several.


@dataclass(frozen=True)
class Labelling:
    """The job: to answer a part's orders, and put each in the output's form."""

    usual: Order
    form: Form
    schedule: bool
    engine: str
    translator: "CarriedModel[Translator] | None"
    own_columns: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, usual: Order, form: Form, schedule: bool, engine: str | None, model: Model) -> "Labelling":
        name, own = chosen_engine(engine, model)
        return cls(usual, form, schedule, name, CarriedModel(own, loaded) if own else None)

    @collector_paused()
    def __call__(self, part: Part) -> Labelled:
        try:
            return self._labelled(part)
        except orjson.JSONEncodeError as error:
            cause = f"a row's own keys cannot be written back ({error})"
            raise InputError(cause, file=part.file, fix="Leave deeply nested keys out.") from None

    def _labelled(self, part: Part) -> Labelled:
        tally, model = Tally(), self.translator.model if self.translator else None
        answered = tally.counting(answers(part.orders, self.usual, self.schedule, self.engine, model))
        if self.form == "table":
            named = [part.file] if part.file else []
            return [[*table_row(self.own_columns, *one), *named] for one in answered], tally
        if self.form in ("json", "fhir"):
            return list(json_blocks(answered, self.form == "fhir")), tally
        in_words = in_full if self.form == "full" else in_brief
        return ["".join(in_words(result, self.schedule) for _, result in answered).encode()], tally

    def write_one(self, text: str, output: PathLike) -> Tally:
        job = replace(self, form="full") if self.form == "brief" else self
        return job._write([job(Part([Order(text)]))], output)

    def write_files(
        self,
        files: Files,
        columns: Mapping[str, str],
        output: PathLike,
        scheduler: Scheduler = None,
        watch: Callable[[int], None] | None = None,
    ) -> Tally:
        """`watch` is told how many directions are done."""
        paths = list_files(files, ORDER_KINDS, output)
        with ExitStack() as stack:
            if len(paths) == 1:  # It may be a pipe, which opens only once.
                orders = stack.enter_context(open_orders(paths[0], columns))
                job, parts = replace(self, own_columns=orders.columns), _parts(orders)
            else:
                job = replace(self, own_columns=_all_columns(paths, columns) if self.form == "table" else [])
                parts = chain.from_iterable(_named_parts(path, columns) for path in paths)
            labelled = stack.enter_context(workers_at(scheduler)).map(job, parts)
            return job._write(labelled, output, ["file"] * (len(paths) > 1), watch)

    def _write(
        self,
        labelled: Iterable[Labelled],
        output: PathLike,
        more_columns: Iterable[str] = (),
        watch: Callable[[int], None] | None = None,
    ) -> Tally:
        total = Tally()

        def pieces() -> Iterator[Any]:
            for some, tally in labelled:
                yield from some
                total.add(tally)
                if watch:
                    watch(total.ok + total.review)

        if self.form == "table":
            write_table(output, table_header(self.own_columns, more_columns), pieces())
        else:
            with write_bytes(output) as stream:
                stream.writelines(pieces())
        return total


def _parts(orders: Orders) -> Iterator[Part]:
    # The translator takes as many at once, so its batches are the same wherever a part is done.
    while some := list(islice(orders.rows, ORDERS_AT_ONCE)):
        yield Part(some)


def _named_parts(path: str, columns: Mapping[str, str]) -> Iterator[Part]:
    with open_orders(path, columns) as orders:
        for part in _parts(orders):
            named = (
                one._replace(fault=f"in {path}, {one.fault}") if one.fault else one for one in part.orders
            )
            yield Part(list(named), path)


def _all_columns(paths: list[str], columns: Mapping[str, str]) -> list[str]:
    """Every column of any of the files, for one table that holds them all."""
    tables = [path for path in paths if file_kind(path) in TABLE_KINDS]
    if 0 < len(tables) < len(paths):
        other = next(path for path in paths if path not in tables)
        fix = "Write .jsonl, or read the tables and the other files in two runs."
        raise InputError(f"has no columns to put in one table with those of {tables[0]}", file=other, fix=fix)
    names: dict[str, None] = {}
    for path in tables:
        with open_orders(path, columns) as orders:
            names |= dict.fromkeys(orders.columns)
    return list(names)
