"""Reading a user's table, CSV or Excel, as rows of text."""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, islice

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_text

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 30

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


def column_key(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Patient ID` and `patient_id` are one."""
    return re.sub(r"[\W_]+", "", name.casefold())


@dataclass(frozen=True)
class Table:
    """A header and the rows below it that hold anything, each with at least one cell a column."""

    path: PathLike
    columns: list[str]
    header_line: int
    separator: str | None  # None in a workbook.
    rows: Iterator[Row]

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these names that the table has."""
        keys = [column_key(column) for column in self.columns]
        for key in map(column_key, names):
            if keys.count(key) > 1:
                cause = f"two columns are named {self.columns[keys.index(key)]!r}"
                raise InputError(cause, file=self.path, line=self.header_line, fix="Rename one.")
            if key in keys:
                return keys.index(key)
        return None

    def require(self, *names: str, fix: str = "Add or rename the column.") -> int:
        position = self.find(*names)
        if position is None:
            cause = f"there is no column {names[0]!r}, only {', '.join(map(repr, self.columns))}"
            raise InputError(cause, file=self.path, line=self.header_line, fix=fix)
        return position


@contextmanager
def open_table(path: PathLike, expect: Collection[str] = ()) -> Iterator[Table]:
    """Open a table whose header is the first row with a name in `expect`, else the first full row."""
    if file_kind(path) in (".xlsx", ".xlsm", ".xls", ".ods"):
        yield _below_header(path, _workbook_rows(path), None, expect)
        return
    with open_text(path, newline="") as text:
        top = list(islice(text, HEADER_SEARCH_ROWS))
        separator = max(SEPARATORS, key=lambda candidate: _fit(top, candidate, expect))
        yield _below_header(path, _csv_rows(path, chain(top, text), separator), separator, expect)


def _names_known(cells: list[str], expect: Collection[str]) -> int:
    return len(set(map(column_key, cells)) & set(map(column_key, expect)))


def _fit(top: list[str], separator: str, expect: Collection[str]) -> tuple[int, int]:
    """How well a separator explains the first lines: header names found, then rows of one width."""
    try:
        rows = list(csv.reader(top, delimiter=separator, skipinitialspace=True))
    except csv.Error:
        return -1, 0
    known = max((_names_known(row, expect) for row in rows), default=0)
    return known, max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _csv_rows(path: PathLike, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(str(error), file=path, line=line, fix="Look for an unclosed quote.") from None


def _workbook_rows(path: PathLike) -> Iterator[Row]:
    import fastexcel

    try:
        sheet = fastexcel.read_excel(str(path)).load_sheet(0, header_row=None, skip_rows=0, dtypes="string")
    except fastexcel.FastExcelError as error:
        raise InputError(f"cannot be read as a workbook ({str(error).splitlines()[0]})", file=path) from None
    return enumerate(([cell or "" for cell in row] for row in sheet.to_polars().iter_rows()), start=1)


def _below_header(
    path: PathLike, raw: Iterator[Row], separator: str | None, expect: Collection[str]
) -> Table:
    stripped = ((line, [cell.strip() for cell in cells]) for line, cells in raw)
    filled = (row for row in stripped if any(row[1]))
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError("is empty", file=path, fix="Give a table with a header row.")
    known = [_names_known(cells, expect) for _, cells in top]
    widths = [sum(map(bool, cells)) for _, cells in top]
    start = known.index(max(known)) if any(known) else widths.index(max(widths))
    header_line, columns = top[start]
    rows = (
        (line, cells + [""] * (len(columns) - len(cells))) for line, cells in chain(top[start + 1 :], filled)
    )
    return Table(path, columns, header_line, separator, rows)
