"""Keeping the parts of a large file out of memory between checking it and using it."""

from collections.abc import Iterator, Sequence
from io import BytesIO
from tempfile import TemporaryFile, gettempdir
from typing import IO

import polars as pl

from rxlucid.core.errors import InputError

HELD_BYTES = 32 * 2**20


def packed(table: pl.DataFrame) -> bytes:
    return table.write_ipc(None).getvalue()


def unpacked(content: bytes) -> pl.DataFrame:
    return pl.read_ipc(BytesIO(content))


class Shelf:
    """Groups of tables, to be taken once and in order.

    The first stay in memory. The rest wait in a file that has no name, so not even a kill leaves it behind.
    """

    def __init__(self) -> None:
        self._held: list[Sequence[pl.DataFrame]] = []
        self._held_bytes = 0.0
        self._file: IO[bytes] | None = None
        self._lengths: list[list[int]] = []

    def add(self, tables: Sequence[pl.DataFrame]) -> None:
        if self._held_bytes < HELD_BYTES:
            self._held.append(tables)
            self._held_bytes += sum(table.estimated_size() for table in tables)
            return
        try:
            self._file = self._file or TemporaryFile()  # noqa: SIM115 (closed once it has been read)
            self._lengths.append([self._file.write(packed(table)) for table in tables])
            self._file.flush()
        except OSError as error:
            cause = f"cannot hold the patients while they are checked ({error.strerror})"
            raise InputError(cause, file=gettempdir(), fix="Set TMPDIR to a disk with room.") from None

    def __iter__(self) -> Iterator[Sequence[pl.DataFrame]]:
        while self._held:
            yield self._held.pop(0)
        if self._file:
            with self._file as file:
                file.seek(0)
                for lengths in self._lengths:
                    yield [unpacked(file.read(length)) for length in lengths]
