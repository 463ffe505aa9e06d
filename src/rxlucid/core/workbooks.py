"""Reading and writing spreadsheets, within limits that a small file cannot slip past."""

import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, open_bytes, write_bytes
from rxlucid.core.scratch import scratch_folder
from rxlucid.core.streams import MB, size_text

if TYPE_CHECKING:
    import polars as pl

MOST_SHEET_ROWS, MOST_COLUMNS, MOST_CELL_CHARACTERS = 1_048_576, 16_384, 32_767  # Excel's limits.
LARGEST_UNPACKED = 2048 * MB
MOST_SHEET_CELLS = 50_000_000

Cell = str | float | bool | None

_COLUMN = re.compile(rb"""\sr=["']([A-Za-z]{1,7})\d""")
_LAST_CELL = re.compile(rb""".*\sr=["'][A-Za-z]+(\d{1,10})""", re.DOTALL)
_EMPTY_CELL = re.compile(rb"<c\s[^>]*/>")
_STYLED_NUMBER = re.compile(
    rb"""\sr="([A-Z]{1,3})\d+"(?=[^<>]*\ss="(\d+)")(?![^<>]*\st="[^n])[^<>]*>"""
    rb"(?:<f[^<]*(?:</f>)?)?<(?:\w+:)?v>(\d+)\.?(\d*)<"
)
_DIGITS_SHOWN = re.compile(r"""(?:\[[^]]*\])*([#0,"\\-]*0)(?:\.([#0]+))?""")  # 000.00, or 00000\-0000\-00.
_PIECE = 4 * MB


def sheets(path: PathLike, hidden: list[str] | None = None) -> Iterator[tuple[str, "pl.DataFrame"]]:
    """Each visible sheet that holds anything, by name, with every cell as text and columns named by number.

    The names of the hidden ones that have rows are added to `hidden`.
    """
    import fastexcel

    content = _content(path)
    if excess := workbook_excess(path, content, LARGEST_UNPACKED, MOST_SHEET_CELLS):
        raise excess
    try:
        workbook = fastexcel.read_excel(content)
        for name in workbook.sheet_names:
            sheet = workbook.load_sheet(name, header_row=None, skip_rows=0, dtypes="string")
            if sheet.visible == "visible" and sheet.height:
                cells = sheet.to_polars().fill_null("")
                cells.columns = [str(column.absolute_index) for column in sheet.selected_columns]
                if any(column.str.contains(r"\S").any() for column in cells):
                    yield name, cells
            elif sheet.height and hidden is not None:
                hidden.append(name)
    except fastexcel.FastExcelError as error:
        raise _unreadable(path, error) from None


def _content(path: PathLike) -> bytes:
    with open_bytes(path, longest_line=None) as stream:
        return stream.read()


def workbook_excess(path: PathLike, content: bytes, largest: int, most_cells: int) -> InputError | None:
    """A small workbook can unpack to gigabytes, and a sheet is read as the rectangle around its cells."""
    from zipfile import BadZipFile, ZipFile

    if not content.startswith(b"PK"):  # The old .xls is not packed, and has at most 17 million cells a sheet.
        return None
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(part.file_size for part in archive.infolist()) > largest:
                cause = f"unpacks to over the limit of {size_text(largest)}"
                return InputError(cause, file=path, fix="Save it as .csv.")
            for name in archive.namelist():  # A sheet can have any name.
                with archive.open(name) as sheet:
                    column, row = _last_cell(sheet)
                if _column_number(column) * row > most_cells:
                    cause = f"has a sheet that reaches {column}{row}, over the limit of {most_cells:,} cells"
                    return InputError(cause, file=path, fix="Delete any stray cell, or save it as .csv.")
    except (BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise _unreadable(path, error) from None
    return None


def _last_cell(sheet: IO[bytes]) -> tuple[str, int]:
    """The farthest column and row with a value. The sheet's own word for its size is often wrong."""
    columns, last_row = {b"A"}, 0
    for piece in _pieces(sheet, b">"):
        filled = _EMPTY_CELL.sub(b"", piece)
        columns.update(_COLUMN.findall(filled))
        if cell := _LAST_CELL.match(filled):
            last_row = max(last_row, int(cell[1]))
    return max((column.decode().upper() for column in columns), key=_column_number), last_row


def _pieces(sheet: IO[bytes], ending: bytes) -> Iterator[bytes]:
    rest = b""
    while piece := sheet.read(_PIECE):
        whole, _, rest = (rest[-_PIECE:] + piece).rpartition(ending)
        yield whole + ending


def padded_columns(path: PathLike) -> dict[str, dict[int, str]]:
    """By sheet and column, a number that its format shows with more zeros than are stored, as it is shown.

    fastexcel gives no formats, so they are looked up in the archive. Only .xlsx and .xlsm have them there.
    """
    from xml.etree.ElementTree import ParseError, fromstring
    from zipfile import ZipFile

    if not (content := _content(path)).startswith(b"PK"):
        return {}
    with ZipFile(io.BytesIO(content)) as archive, suppress(KeyError, ParseError):
        styles, book, links = (
            fromstring(archive.read(f"xl/{part}"))
            for part in ("styles.xml", "workbook.xml", "_rels/workbook.xml.rels")
        )
        formats = {"2": "0.00", "4": "#,##0.00"}  # Built in.
        formats |= {
            one.attrib["numFmtId"]: one.attrib["formatCode"] for one in styles.iterfind("*/{*}numFmt")
        }
        zeros = {
            str(style).encode(): (digits[1].count("0"), (digits[2] or "").count("0"))
            for style, one in enumerate(styles.iterfind("{*}cellXfs/*"))
            if (digits := _DIGITS_SHOWN.match(formats.get(one.get("numFmtId", ""), "")))
        }
        parts = {link.get("Id"): link.attrib["Target"].removeprefix("/xl/") for link in links}
        return {
            sheet.attrib["name"]: _padded(archive.open(f"xl/{parts[link]}"), zeros)
            for sheet in book.iterfind("{*}sheets/*")
            for key, link in sheet.items()
            if zeros and key.endswith("}id")
        }
    return {}


def _padded(sheet: IO[bytes], zeros: dict[bytes, tuple[int, int]]) -> dict[int, str]:
    """`zeros` gives for a style the least digits before and after the point."""
    found = {}
    for cells in _pieces(sheet, b"c>"):
        for letters, style, whole, part in _STYLED_NUMBER.findall(cells):
            before, after = zeros.get(style, (0, 0))
            if len(whole) < before or len(part) < after:
                shown = whole.zfill(before) + b"." + part.ljust(after, b"0")
                found[_column_number(letters.decode()) - 1] = shown.decode().removesuffix(".")
    return found


def _column_number(letters: str) -> int:
    return sum(26**place * (ord(letter) - ord("A") + 1) for place, letter in enumerate(reversed(letters)))


def _unreadable(path: PathLike, error: Exception) -> InputError:
    cause = f"cannot be read as a workbook ({next(iter(str(error).splitlines()), 'cut short')})"
    return InputError(cause, file=path, fix="Save it again as .xlsx or .csv.")


class _Packed(io.BytesIO):
    def close(self) -> None:
        """After a failure, XlsxWriter's archive still writes here as it is collected."""


def write_workbook(path: PathLike, rows: Iterable[Sequence[Cell]]) -> None:
    """Stream rows, the first a header, to one sheet."""
    import xlsxwriter

    # The rows wait in a file beside the output, where a killed run's are cleared away.
    with write_bytes(path) as stream, scratch_folder(Path(path).resolve()) as folder:
        packed = _Packed()
        options = {"constant_memory": True, "nan_inf_to_errors": True, "use_zip64": True, "tmpdir": folder}
        workbook = xlsxwriter.Workbook(packed, options)
        sheet, bold = workbook.add_worksheet(), workbook.add_format({"bold": True})
        sheet.freeze_panes(1, 0)
        for number, row in enumerate(rows):
            if number == MOST_SHEET_ROWS or len(row) > MOST_COLUMNS:
                cause = "would have more rows or columns than a sheet holds"
                raise InputError(cause, file=path, fix="Write .csv instead.")
            for place, cell in enumerate(row):
                if isinstance(cell, str) and cell:
                    if len(cell) > MOST_CELL_CHARACTERS:
                        cell = f"{cell[: MOST_CELL_CHARACTERS - 40]} [cut: too long for a cell]"
                    sheet.write_string(number, place, cell, None if number else bold)
                elif cell is not None:
                    sheet.write(number, place, cell)
        try:
            workbook.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            raise error.args[0] from None
        stream.write(packed.getbuffer())
