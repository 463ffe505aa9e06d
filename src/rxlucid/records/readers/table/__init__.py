"""A user's own tables: one long or wide one, or several, in CSV, Excel, Parquet or frames."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind
from rxlucid.core.frames import TextTable, open_tables, table_of_frame
from rxlucid.core.tables import WORKBOOK_KINDS, column_key, listing
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.folders import source_files
from rxlucid.records.readers.pipeline.terms import spellings
from rxlucid.records.readers.table.facts import add_facts
from rxlucid.records.readers.table.layout import IGNORE, MIXED, Layout, subject_of
from rxlucid.records.readers.table.loading import load
from rxlucid.records.readers.table.visits import add_people

_KINDS = (".csv", ".tsv", ".parquet", *WORKBOOK_KINDS)


def read_table(sources: Sequence[Any], builder: Builder) -> None:
    sheets = [load(layout, builder.options) for layout in _layouts(sources, builder)]
    builder.ledger.notes += [sheet.layout.explanation() for sheet in sheets]
    if not any(sheet.has_visit_facts or sheet.lists_visits for sheet in sheets):
        cause = (
            f"no table has visits, diagnoses, procedures or orders ({sheets[0].layout.explanation()[:-1]})"
        )
        raise InputError(
            cause, fix="Add one, or rename a file or sheet whose name says allergies or active drugs."
        )
    if not any(sheet.layout.kinds & {"diagnosis", MIXED} for sheet in sheets):
        builder.ledger.notes.append("No column was read as diagnoses; --column diagnosis=NAME names one.")
    add_people(sheets, builder)
    add_facts(sheets, builder)


def _files(source: PathLike) -> list[Path]:
    """In a folder, a .txt file is a table only if its name says what of, and an empty file is none."""
    files = source_files([source], (*_KINDS, ".txt"))
    if not Path(source).is_dir():
        return files
    tables = [path for path in files if file_kind(path) != ".txt" or subject_of(path.name)]
    return [path for path in tables if path.stat().st_size] or files


def _tables(path: Path, expect: list[str], builder: Builder) -> list[TextTable]:
    """Without a hidden sheet of allergies or active drugs, the rest would pass for the whole list."""
    tables = open_tables(path, expect)
    if file_kind(path) in (".xls", ".ods"):
        builder.ledger.notes.append(
            f"{path.name}: numbers were read without their format, so a code shown as 0389 may be 389. "
            "If it has such codes, save it as .xlsx or CSV."
        )
    for name in tables[0].hidden_sheets:
        if subject_of(f"{path.name} [{name}]") in ("allergy", "active"):
            fix = "Unhide it to have it read, or delete it."
            raise InputError(f"the sheet {name[:60]!r} is hidden", file=path, fix=fix)
        builder.ledger.notes.append(f"{path.name} [{name}] was not read: it is hidden.")
    return tables


def _layouts(sources: Sequence[Any], builder: Builder) -> list[Layout]:
    named, usual = builder.options.columns, spellings("column")
    if odd := named.keys() - {*usual, IGNORE}:
        raise InputError(
            f"--column has no role {min(odd)!r}", fix=f"Choose from {', '.join([*usual, IGNORE])}."
        )
    own_names = [name for names in named.values() for name in names]
    expect = [*own_names, *(name for names in usual.values() for name in names)]
    tables, optional = [], []  # A folder or a workbook may hold other things too.
    for number, source in enumerate(sources, start=1):
        if not isinstance(source, str | os.PathLike):
            tables.append(table_of_frame(source, f"frame {number}"))
            optional.append(False)
            continue
        found = [table for path in _files(source) for table in _tables(path, expect, builder)]
        tables += found
        optional += [len(found) > 1 or Path(source).is_dir()] * len(found)
    labels = [table.name for table in tables]
    tables = [
        replace(table, name=str(table.header.path)) if labels.count(table.name) > 1 else table
        for table in tables
    ]

    present = {column_key(column): column for table in tables for column in table.header.columns}
    for name in own_names:
        if column_key(name) not in present:
            cause = f"no table has the column {name!r}, only {listing(list(present.values()))}"
            raise InputError(cause, fix="Correct --column.")
    layouts = [Layout(table, named) for table in tables]
    usable = [layout for layout in layouts if layout.problem is None]
    for layout, is_optional in zip(layouts, optional, strict=True):
        # A table of diagnoses or drugs is never passed over.
        if layout.problem and not (is_optional and usable and not layout.seems_to_hold_facts):
            raise layout.problem
        if layout.problem:
            builder.ledger.notes.append(f"{layout.table.name} was not read: {layout.problem.cause}.")
    if not any(layout.slots for layout in usable):
        raise usable[0].lacks("diagnoses, procedures or drugs", "diagnosis=NAME or --column drug")
    return usable
