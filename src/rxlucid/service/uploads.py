"""Handing an uploaded file to the readers, which take paths."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import BadZipFile, ZipFile
from zlib import error as ZlibError

from rxlucid.core.errors import InputError
from rxlucid.service import limits

_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["']""")


@contextmanager
def scratch_file(kind: str, content: bytes = b"") -> Iterator[Path]:
    """A file that only this user can read, gone when the block ends. Errors do not show its path."""
    if kind == "xlsx" and content:
        _limit_workbook(content)
    with TemporaryDirectory(prefix="rxlucid-") as folder:
        path = Path(folder) / f"file.{kind}"
        path.write_bytes(content)
        try:
            yield path
        except InputError as error:
            raise InputError(error.cause, file="the file", line=error.line, fix=error.fix) from None


def _limit_workbook(content: bytes) -> None:
    """A small workbook can unpack to gigabytes, and a sheet is read as the rectangle around its cells."""
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            size = sum(part.file_size for part in archive.infolist())
            limits.at_most(limits.UNPACKED_BYTES, size, "bytes in the unpacked workbook")
            for part in archive.infolist():
                width = height = 0
                for cell in _CELL.finditer(archive.read(part)):
                    width, height = max(width, _column_number(cell[1])), max(height, int(cell[2]))
                limits.at_most(limits.SHEET_CELLS, width * height, "cells up to a sheet's last one")
    except (BadZipFile, ZlibError, EOFError, RuntimeError, ValueError):
        raise InputError("the file is not an .xlsx workbook", fix="Save it as .xlsx or .csv.") from None


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + letter - ord("A") + 1
    return number
