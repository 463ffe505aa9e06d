"""Turning an export of health records into a cohort."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, Literal, get_args

from rxlucid.core.dates import DateOrder
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, is_stream, together
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.finishing import finish, require_readable
from rxlucid.records.readers.pipeline.ledger import Imported, ImportSummary, Reason, summary_path
from rxlucid.records.readers.pipeline.options import Level, Options, Period, Preset
from rxlucid.records.writing import require_cohort_name, write_cohort

Format = Literal["mimic3", "mimic4", "omop", "fhir", "meds", "table"]
Names = Mapping[str, str | Sequence[str]]

_MIMIC = ("mimic3", "mimic4")
# An option that a format would pass over is refused, so that nobody believes that it took effect.
_ONLY_FOR = {
    "preset": ("--preset", _MIMIC),
    "without": ("--without", (*_MIMIC, "omop")),
    "missing": ("--missing", (*_MIMIC, "omop", "table")),
    "date_order": ("--date-order", (*_MIMIC, "omop", "table")),
    "columns": ("--column", ("table",)),
    "one_visit": ("--one-visit", ("table",)),
    "fill_down": ("--fill-down", ("table",)),
    "split_on": ("--split-on", ("table",)),
    "id_system": ("--id-system", ("fhir",)),
    "carry_conditions": ("--no-carry-conditions", ("fhir",)),
    "code_patterns": ("--code-pattern", ("meds",)),
}


def import_cohort(
    format: Format,
    sources: Any,
    output: PathLike | None = None,
    *,
    level: Level | None = None,
    min_visits: int | None = None,
    preset: Preset | None = None,
    visit_by: Period | None = None,
    date_order: DateOrder | None = None,
    labs: bool | None = None,
    same_day_labs: bool = False,
    missing: str | Sequence[str] = (),
    without: str | Sequence[str] = (),
    columns: Names | None = None,
    one_visit: bool = False,
    fill_down: bool | None = None,
    split_on: str | None = None,
    id_system: str | None = None,
    carry_conditions: bool = True,
    code_patterns: Names | None = None,
) -> Imported:
    """Read files or folders (for `table`, frames too) and give the `cohort` with the `summary` of every row.

    With `output`, the cohort is written there, and the summary beside it for `describe`.
    """
    choices = {"format": (format, Format), "level": (level, Level), "preset": (preset, Preset)}
    for name, (given, allowed) in (
        choices | {"visit_by": (visit_by, Period), "date_order": (date_order, DateOrder)}
    ).items():
        if given is not None and given not in get_args(allowed):
            raise InputError(f"{name} is {given!r}", fix=f"Choose from {', '.join(get_args(allowed))}.")
    if min_visits is not None and min_visits < 1:
        raise InputError(f"--min-visits is {min_visits}", fix="Give 1 or more.")
    is_paper = preset == "paper"
    options = Options(
        level=level or ("atc3" if is_paper else "ingredient"),
        min_visits=min_visits or (2 if is_paper else 1),
        preset=preset,
        visit_by=visit_by,
        date_order=date_order,
        labs=not is_paper if labs is None else labs,
        same_day_labs=same_day_labs,
        missing=_several(missing),
        without=_several(without),
        columns={role: _several(names) for role, names in (columns or {}).items()},
        one_visit=one_visit,
        fill_down=fill_down,
        split_on=split_on or None,
        id_system=id_system,
        carry_conditions=carry_conditions,
        code_patterns={role: _several(names) for role, names in (code_patterns or {}).items()},
    )
    for name, (flag, formats) in _ONLY_FOR.items():
        if format not in formats and getattr(options, name) != getattr(Options(), name):
            raise InputError(f"{flag} is not for {format}", fix=f"It is for {', '.join(formats)}.")
    sources = _checked_sources(sources, format, output)
    if output is not None:
        require_cohort_name(output)

    builder = Builder(options)
    _reader(format)(sources, builder)
    imported = finish(builder, format)
    if not len(imported.cohort):
        raise _nothing_left(imported.summary, sources[0])
    require_readable(imported.cohort)
    if output is not None:
        _save(imported, output)
    return imported


def _save(imported: Imported, output: PathLike) -> None:
    with together() as waiting:
        write_cohort(imported.cohort, output)
        if not is_stream(output):
            imported.summary.save_beside(output, waiting[Path(output).resolve()])


def _reader(format: Format) -> Callable[[Sequence[Any], Builder], None]:
    module = format.rstrip("34")
    read: Callable[..., None] = getattr(import_module(f"rxlucid.records.readers.{module}"), f"read_{module}")
    return partial(read, version=int(format[-1])) if format in _MIMIC else read


def _several(values: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(map(str, values)) if isinstance(values, list | tuple | set) else (str(values),)


def _checked_sources(sources: Any, format: Format, output: PathLike | None) -> list[Any]:
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    paths = [source for source in listed if isinstance(source, str | os.PathLike)]
    if not listed or (len(paths) < len(listed) and format != "table"):
        raise InputError(f"{format} is read from files or folders", fix="Give their paths.")
    if output is not None and Path(output).exists():
        target = Path(output).resolve()
        if target.is_dir():
            raise InputError("is a folder", file=output, fix="Name a file, such as cohort.jsonl.")
        is_earlier_import = summary_path(output).exists()
        for path in (Path(path).resolve() for path in paths):
            if path == target or (target.is_relative_to(path) and not is_earlier_import):
                raise InputError("is among the sources", file=output, fix="Write the cohort to another file.")
    return listed


def _nothing_left(summary: ImportSummary, source: Any) -> InputError:
    counts = [f"{rows:,} dropped: {Reason(reason).description}" for reason, rows in summary.dropped.items()]
    cause = f"no patient is left ({'; '.join(counts[:3])})" if counts else "there are no rows"
    place = source if isinstance(source, str | os.PathLike) else None
    return InputError(cause, file=place, fix="Check the source, the format and --min-visits.")
