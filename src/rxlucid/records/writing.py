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
from rxlucid.records.codes import VISIT_LISTS
from rxlucid.records.cohort import Cohort

_CHUNK = 10_000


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
    chunks = (
        part.slice(start, start + _CHUNK) for part in parts for start in range(0, max(len(part), 1), _CHUNK)
    )
    with write_bytes(path) as stream:
        if kind == ".parquet":
            _write_parquet(map(Cohort.to_frame, chunks), stream)
            return
        opening, between, closing = ("[\n", ",\n", "\n]\n") if kind == ".json" else ("", "\n", "\n")
        stream.write(opening.encode())
        for number, chunk in enumerate(chunks):
            stream.write(between.encode() * (number > 0))
            stream.write(_patients_as_json(chunk).str.join(between).cast(pl.Binary).item())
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


def _patients_as_json(cohort: Cohort) -> pl.Series:
    """The rows of `Cohort.to_frame`, put together from text: each distinct code is encoded only once."""
    codes = cohort.events["code"].unique()
    numbers = cohort.events["code"].to_physical()
    places = pl.zeros(int(numbers.to_numpy().max(initial=0)) + 1, pl.UInt32, eager=True)
    places = places.scatter(codes.to_physical(), range(len(codes))).gather(numbers)
    texts = codes.cast(pl.String)
    events = cohort.events.with_columns(code=places)
    people = {
        key: _as_json(column) for key, column in cohort.patients.cast({"sex": pl.String}).to_dict().items()
    }
    if cohort.code_names:
        people["code_names"] = _names_as_json(cohort, events, texts)
    visits = _visits_as_json(cohort.visits, events, _as_json(texts))
    return _objects(
        people | {"visits": _arrays(visits, cohort.visits["patient"], len(cohort)).fill_null("[]")}
    )


def _names_as_json(cohort: Cohort, events: pl.DataFrame, codes: pl.Series) -> pl.Series:
    names = pl.Series(map(cohort.code_names.get, codes), dtype=pl.String)
    pairs = _objects({"code": _as_json(codes), "name": _as_json(names)})
    named = events.filter(names.is_not_null().gather(events["code"]))
    named = named.select("code", patient=cohort.visits["patient"].gather(named["visit"])).unique(
        maintain_order=True
    )
    return _arrays(pairs.gather(named["code"]), named["patient"], len(cohort))


def _visits_as_json(visits: pl.DataFrame, events: pl.DataFrame, codes: pl.Series) -> pl.Series:
    dates = visits["date"]
    has_times = (dates.dt.truncate("1d") != dates).any()
    members = {
        "date": dates.dt.to_string('"%Y-%m-%dT%H:%M:%S"' if has_times else '"%Y-%m-%d"'),
        "age": _as_json(visits["age"]).str.strip_suffix(".0"),
    }
    for source, key in VISIT_LISTS.items():
        own = events.filter(source=source.value)
        lists = _arrays(codes.gather(own["code"]), own["visit"], len(visits))
        members[key] = lists if key == "labs" else lists.fill_null("[]")
    return _objects(members)


def _as_json(values: pl.Series) -> pl.Series:
    """Nulls stay null."""
    objects = values.to_frame("v").to_struct().struct.json_encode()
    return objects.str.strip_prefix('{"v":').str.strip_suffix("}").set(values.is_null(), None)


def _arrays(items: pl.Series, owners: pl.Series, count: int) -> pl.Series:
    """For each of `count` owners, which come in order, the array of its items, or null for none."""
    rows = pl.DataFrame({"owner": owners.set_sorted(), "item": items})
    rows = rows.group_by("owner", maintain_order=True).agg("item")
    arrays = rows.select(pl.format("[{}]", pl.col("item").list.join(","))).to_series()
    return pl.repeat(None, count, dtype=pl.String, eager=True).scatter(rows["owner"], arrays)


def _objects(members: dict[str, pl.Series]) -> pl.Series:
    """Without the members that are null."""
    present = (pl.format(f'"{key}":{{}}', key) for key in members)
    inside = pl.concat_str(present, separator=",", ignore_nulls=True)
    return pl.DataFrame(members).select(pl.concat_str(pl.lit("{"), inside, pl.lit("}"))).to_series()
