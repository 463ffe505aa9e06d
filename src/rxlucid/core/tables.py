"""Reading a user's table, CSV or Excel, as rows of text; and writing one that is safe to open."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_text, write_bytes
from rxlucid.core.streams import MB
from rxlucid.core.workbooks import MOST_COLUMNS, sheets, write_workbook
from rxlucid.core.workbooks import Cell as Cell

SEPARATORS = ",;\t|"
HEADER_SEARCH_ROWS = 30

WORKBOOK_KINDS = (".xlsx", ".xlsm", ".xls", ".ods")
LONGEST_TABLE_LINE = 4 * MB
_MOST_LISTED = 60
_NO_SEPARATOR = "\x1f"
_FORMULA = re.compile(r"\s*(?![-+]?\d+(\.\d+)?$)[-+=@]|[\t\r]")

Row = tuple[int, list[str]]  # The line that it starts on, and its cells.


def column_key(name: str) -> str:
    """A column's name without case, spaces or punctuation: `Patient ID` and `patient_id` are one."""
    return re.sub(r"[\W_]+", "", name.casefold())


def listing(names: Sequence[str]) -> str:
    """Columns' names for a message, which a very wide table must not swamp."""
    shown = ", ".join(repr(name[:60]) for name in names[:_MOST_LISTED])
    return shown if len(names) <= _MOST_LISTED else f"{shown} and {len(names) - _MOST_LISTED:,} more"


@dataclass(frozen=True)
class Table:
    """A header and the rows below it that hold anything, each with at least one cell a column."""

    path: PathLike
    columns: list[str]
    header_line: int
    separator: str | None  # None in a workbook.
    rows: Iterator[Row]

    @cached_property
    def _keys(self) -> list[str]:
        return [column_key(column) for column in self.columns]

    def find(self, *names: str) -> int | None:
        """The position of the column with the first of these names that the table has."""
        keys = self._keys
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
            cause = f"there is no column {names[0]!r}, only {listing(self.columns)}"
            raise InputError(cause, file=self.path, line=self.header_line, fix=fix)
        return position


@contextmanager
def open_table(path: PathLike, expect: Collection[str] = ()) -> Iterator[Table]:
    """Open a table whose header is the row with most names in `expect`, else the first full row.

    A row has more cells than the header only where something is wrong with it, such as an unquoted comma.
    """
    keys = set(map(column_key, expect))
    if file_kind(path) in WORKBOOK_KINDS:
        yield below_header(path, _workbook_rows(path, keys), None, keys)
        return
    with open_text(path, "", LONGEST_TABLE_LINE) as text:
        top = list(islice(text, HEADER_SEARCH_ROWS))
        if any(line.count(candidate) >= 4 * MOST_COLUMNS for line in top for candidate in SEPARATORS):
            raise _too_wide(path, None)  # Before the search for a header, which would take long.
        fits = {candidate: _fit(top, candidate, keys) for candidate in SEPARATORS}
        separator = max(fits, key=fits.__getitem__)
        known, width, _ = fits[separator]
        # Under a header of one cell, commas are part of the text.
        rows = _csv_rows(chain(top, text), _NO_SEPARATOR if known and width == 1 else separator)
        yield below_header(path, rows, separator, keys)


def _names_known(cells: list[str], keys: set[str]) -> int:
    return len(keys.intersection(map(column_key, cells)))


def _fit(top: list[str], separator: str, keys: set[str]) -> tuple[int, int, int]:
    """How well a separator explains the first lines: names found, header width, rows of one width."""
    rows = [cells for _, cells in _csv_rows(top, separator)]
    known, width = max(((_names_known(row, keys), len(row)) for row in rows), default=(0, 0))
    alike = max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
    return known, width if known else 0, alike


def _csv_rows(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """A quote that never closes is kept as text, so that it cannot swallow the rows below it."""
    source = iter(lines)
    again: deque[str] = deque()
    taken: list[str] = []

    def feed() -> Iterator[str]:
        while (text := again.popleft() if again else next(source, None)) is not None:
            taken.append(text)
            yield text

    line = 1
    while True:
        try:
            for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True, strict=True):
                yield line, cells
                line += len(taken)
                taken.clear()
            return
        except csv.Error:
            yield line, _loose_cells(taken[0], separator)
            line += 1
            again.extendleft(reversed(taken[1:]))
            taken.clear()


def _loose_cells(text: str, separator: str) -> list[str]:
    if text.count('"') % 2 or len(text) > csv.field_size_limit():
        return text.split(separator)
    return next(csv.reader([text], delimiter=separator, skipinitialspace=True))  # "a" , "b"


def _workbook_rows(path: PathLike, keys: set[str]) -> Iterator[Row]:
    """The rows of the first sheet that has an expected name, else of the first that holds anything."""
    chosen = None
    for _, frame in sheets(path):
        chosen = frame if chosen is None else chosen
        top = frame.head(HEADER_SEARCH_ROWS).iter_rows()
        if not keys or any(_names_known(list(row), keys) for row in top):
            chosen = frame
            break
    return enumerate(map(list, () if chosen is None else chosen.iter_rows()), start=1)


def below_header(path: PathLike, raw: Iterator[Row], separator: str | None, keys: set[str]) -> Table:
    stripped = ((line, list(map(str.strip, cells))) for line, cells in raw)
    filled = (row for row in stripped if any(row[1]))
    top = list(islice(filled, HEADER_SEARCH_ROWS))
    if not top:
        raise InputError("is empty", file=path, fix="Give a table with a header row.")
    known = [_names_known(cells, keys) for _, cells in top]
    fits = [(names, sum(map(bool, cells))) for names, (_, cells) in zip(known, top, strict=True)]
    start = fits.index(max(fits))
    header_line, columns = top[start]
    width, below = len(columns), top[start + 1 :]
    if width > MOST_COLUMNS:
        raise _too_wide(path, header_line)
    # Some programs end every row but the header with a separator.
    padded = bool(below) and all(cells[width:] == [""] for _, cells in below)
    rows = (
        (line, cells[:width] if padded and cells[width:] == [""] else cells + [""] * (width - len(cells)))
        for line, cells in chain(below, filled)
    )
    return Table(path, columns, header_line, separator, rows)


def _too_wide(path: PathLike, line: int | None) -> InputError:
    cause = f"has over the limit of {MOST_COLUMNS:,} columns"
    return InputError(cause, file=path, line=line, fix="Export only the columns that are needed.")


def as_text(cell: Cell) -> Cell:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> None:
    """Stream rows to .xlsx, .tsv or else CSV, whole or not at all. No text in them runs as a formula."""
    kind = file_kind(path)
    if kind == ".xlsx":
        write_workbook(path, chain([columns], rows))
        return
    with write_bytes(path) as stream:
        # Excel reads UTF-8 only after a byte-order mark.
        text = io.TextIOWrapper(stream, encoding="utf-8" if str(path) == "-" else "utf-8-sig", newline="")
        try:
            writer = csv.writer(text, delimiter="\t" if kind == ".tsv" else ",")
            writer.writerows(map(as_text, row) for row in chain([columns], rows))
        finally:
            text.detach()
