"""Handing an uploaded file to the readers, which take paths."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from rxlucid.core.errors import InputError
from rxlucid.core.workbooks import workbook_excess
from rxlucid.service import limits
from rxlucid.service.messages import RefusalError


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
    if not content.startswith(b"PK"):
        raise InputError("the file is not an .xlsx workbook", fix="Save it as .xlsx or .csv.")
    if excess := workbook_excess("the file", content, limits.UNPACKED_BYTES, limits.SHEET_CELLS):
        raise RefusalError(413, str(excess))
