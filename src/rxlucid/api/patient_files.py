"""Patients from several files, checked as those of one file are."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress, islice
from pathlib import Path
from typing import TypeGuard

import numpy as np
import polars as pl

from rxlucid.api.cluster import Workers
from rxlucid.api.cluster.carried import CarriedFile
from rxlucid.api.many_files import Files, list_files
from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind, is_gzip
from rxlucid.core.shares import ALONE
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers.patient_texts import patient_texts
from rxlucid.records.readers.patients import Patients, read_cohort, read_in_parts
from rxlucid.records.shelf import Shelf

PATIENT_KINDS = (".jsonl", ".ndjson", ".json", ".parquet")
# A file up to this size goes to a worker whole, to be checked there.
LARGEST_SENT, LARGEST_SENT_PACKED = 64 * 2**20, 8 * 2**20


def read_together(source: Patients | Files, workers: Workers) -> Cohort:
    """As `read_cohort`, which also takes several paths, a folder or a pattern."""
    if not _names_files(source):
        return read_cohort(source)
    paths = list_files(source, PATIENT_KINDS)
    if len(paths) == 1:
        return read_cohort(paths[0])
    whole = Cohort.joined(list(parts_of(paths, workers)))
    return replace(whole, origin=f"{paths[0]} and {len(paths) - 1:,} more")


def _names_files(source: object) -> TypeGuard[Files]:
    named = source if isinstance(source, list | tuple) and source else [source]
    return all(isinstance(one, str | os.PathLike) for one in named)


def parts_of(paths: list[str], workers: Workers) -> Iterator[Cohort]:
    """The files' patients in order. Bad input in any of them raises here, before the first part."""
    if len(paths) == 1:
        return read_in_parts(paths[0])
    is_sent = list(map(_is_small, paths))
    checked = workers.map(_checked, (CarriedFile(path) for path in compress(paths, is_sent)))
    shelf, code_names = Shelf(), dict[str, str]()
    ids: list[pl.Series] = []
    origins: list[str] = []
    for path, sent in zip(paths, is_sent, strict=True):
        own_ids = []
        for part in next(checked) if sent else read_in_parts(path):
            shelf.add((part.patients, part.visits, part.events))
            own_ids.append(part.patients["patient_id"])
            origins.append(path)
        code_names |= part.code_names
        ids.append(pl.concat(own_ids))
    _require_distinct(paths, ids)
    return (
        Cohort(patients, visits, events, code_names, origin)
        for (patients, visits, events), origin in zip(shelf, origins, strict=True)
    )


def _is_small(path: str) -> bool:
    largest = LARGEST_SENT_PACKED if is_gzip(path) or file_kind(path) == ".parquet" else LARGEST_SENT
    return _is_file(path) and Path(path).stat().st_size <= largest


def _is_file(path: str) -> bool:
    """Unlike a pipe, it can be read again."""
    return path != "-" and Path(path).is_file()


def _checked(file: CarriedFile) -> list[Cohort]:
    return list(read_in_parts(file))


def _require_distinct(paths: list[str], ids: list[pl.Series]) -> None:
    """A patient in two files would get two answers, each from a part of their history."""
    everyone = pl.concat(ids)
    repeat = everyone.is_first_distinct().index_of(False)
    if repeat is None:
        return
    starts = np.cumsum([0, *map(len, ids)])

    def place(position: int) -> tuple[str, int | None]:
        number = int(np.searchsorted(starts, position, side="right")) - 1
        path = paths[number]
        if not _is_file(path) or file_kind(path) == ".parquet":
            return path, None
        return path, next(islice(patient_texts(path, ALONE), position - int(starts[number]), None))[0]

    (path, line), (first_path, first_line) = place(repeat), place(everyone.index_of(everyone[repeat]) or 0)
    first = f"{first_path}, line {first_line}" if first_line else first_path
    cause = f"patient_id {everyone[repeat]!r} is repeated (first in {first})"
    raise InputError(cause, file=path, line=line, fix="Put all of a patient's visits in one record.")
