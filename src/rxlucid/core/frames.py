"""A user's table, CSV, Excel or Parquet, as batches of Polars text columns."""

import csv
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from rxlucid.core import tables, workbooks
from rxlucid.core.dates import DateError, DateOrder, parse_dates
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, check_start, file_kind, is_gzip, open_text
from rxlucid.core.numbers import readings
from rxlucid.core.tables import WORKBOOK_KINDS, Row, Table, column_key, open_table

BATCH_ROWS = 500_000
# People edit smaller files, so unless one is regular it goes through the row reader, which forgives more.
BULK_BYTES = 2_000_000
LIST_SEPARATOR = "|"  # Between the values of a list column.
_USUAL_COMPRESSION = 8
_TOP_ROWS = 100
_CELLS_A_BATCH = 2_000_000  # Of the row reader.
_EARLIEST = datetime(1800, 1, 1)  # An earlier year was written with two digits.
_ZONE = r"(:\d\d(?:[.,]\d+)?(?: ?[AaPp][Mm])?) ?(?:Z|UTC|[A-Z]{2,3}T|[+-]\d\d(?::?\d\d)?)$"
_IN_EXPONENT = r"^-?\d+(\.\d+[eE]\+?\d+|[eE]\+\d+)$"
_EXACT_IN_A_SPREADSHEET = 1e11  # Excel shows longer numbers as 1.23457E+11, and saves what it shows.


def first_of_runs(rows: pl.DataFrame, *keys: str) -> tuple[pl.DataFrame, pl.Series]:
    """The first of each run of rows with the same keys, and for every row the number of its run.

    Exports repeat a patient, a visit or a date on row after row, and what follows from it is worked out once.
    """
    changes = pl.any_horizontal(pl.col(keys).ne_missing(pl.col(keys).shift()))
    is_first = rows.select(changes | (pl.row_index() == 0)).to_series()
    return rows.filter(is_first), is_first.cum_sum() - 1


def distinct_values(texts: pl.Series) -> pl.Series:
    """Without null, in any order."""
    return _without_repeats(texts).drop_nulls().unique()


def _without_repeats(texts: pl.Series) -> pl.Series:
    """Comparing a text with the one above costs far less than hashing or searching it."""
    return texts.filter(texts.ne_missing(texts.shift()))


@dataclass(frozen=True)
class TextTable:
    """A header, and the way to the rows below it."""

    header: Table
    name: str  # Of the file, and of the sheet where a workbook has several.
    body: pl.LazyFrame | list[Row] | None = None  # None where the rows are still in a text file.
    expect: Collection[str] = ()
    quoted: bool = True
    by_rows: bool = False  # However large the file.
    no_value: Collection[str] = ()  # Such as NA or NULL, in place of a number or a time.
    hidden_sheets: Collection[str] = ()  # Of its workbook.
    padded: Mapping[int, str] = field(default_factory=dict)  # By column, a number with zeros only on screen.

    def find(self, *names: str) -> int | None:
        return self.header.find(*names)

    def error(self, cause: str, line: int | None = None, fix: str | None = None) -> InputError:
        if line is not None and isinstance(self.body, pl.LazyFrame):
            cause, line = f"row {line}: {cause}", None
        return InputError(cause, file=self.header.path, line=line, fix=fix)

    def batches(
        self, wanted: Mapping[str, int | None], missing: Collection[str] = ()
    ) -> Iterator[pl.DataFrame]:
        """The columns at these positions under these names, and `line`. Blanks and `missing` are null."""
        present = {name: place for name, place in wanted.items() if place is not None}
        absent = [pl.lit(None, pl.String).alias(name) for name in wanted if name not in present]
        nulls = ["", *missing]
        with reading(self.header.path):
            if isinstance(self.body, pl.LazyFrame):
                batches = self._typed_batches(self.body, present, nulls)
            elif self.body is None and (self._is_bulk() or self._is_regular):
                batches = self._bulk_batches(present, nulls)
            else:
                batches = self._row_batches(present, nulls)
            for batch in batches:
                self._limit_cells(batch, present)
                yield batch.with_columns(absent)

    def _limit_cells(self, batch: pl.DataFrame, present: Mapping[str, int]) -> None:
        most = workbooks.MOST_CELL_CHARACTERS
        sizes = batch.select(pl.col(present).str.len_bytes().max())
        for name in (name for name in present if (sizes[name][0] or 0) > most):
            if (odd := (batch[name].str.len_chars() > most).index_of(True)) is not None:
                column = self.header.columns[present[name]][:60]
                cause = f"a cell of {column!r} is over the limit of {most:,} characters"
                raise self.error(cause, batch["line"][odd], "Look for a quote that is not closed.")

    def top(self, places: Collection[int]) -> dict[int, set[str]]:
        """What the first rows hold in these columns, at a cost that does not depend on the others."""
        if isinstance(self.body, pl.LazyFrame) and places:
            rows = replace(self, body=self.body.head(_TOP_ROWS)).read({str(place): place for place in places})
            return {place: set(rows[str(place)].drop_nulls()) for place in places}
        first = list(islice(self._rows(checked=False), _TOP_ROWS)) if places else []
        return {place: {cells[place] for _, cells in first} - {""} for place in places}

    def read(self, wanted: Mapping[str, int | None], missing: Collection[str] = ()) -> pl.DataFrame:
        empty = pl.DataFrame(schema={"line": pl.UInt32, **dict.fromkeys(wanted, pl.String)})
        try:
            batches = list(self.batches(wanted, missing))
        except InputError:
            if self.body is not None or not self._is_bulk():
                raise
            # The row reader forgives a stray quote, and knows the line of a fault that it does not.
            batches = list(replace(self, by_rows=True).batches(wanted, missing))
        return pl.concat([empty, *batches], how="diagonal")

    def times(self, rows: pl.DataFrame, column: str, order: DateOrder | None) -> pl.Series:
        """A column as times on the clock that they were written by: an offset must not move the day."""
        firsts, run = first_of_runs(rows.select("line", column), column)
        return self._times(firsts[column], firsts["line"], order).gather(run)

    def _times(self, texts: pl.Series, lines: pl.Series, order: DateOrder | None) -> pl.Series:
        if (texts.str.len_bytes() > len("YYYY-MM-DD")).all():
            usual = texts.str.to_datetime("%Y-%m-%d %H:%M:%S", time_unit="us", strict=False)
            if usual.null_count() == texts.null_count() and (usual >= _EARLIEST).all():
                return usual
        try:
            return parse_dates(texts.replace(list(self.no_value), None).str.replace(_ZONE, "$1"), order)
        except DateError as error:
            fix = "Write it as YYYY-MM-DD."
            if re.fullmatch(r"\d{5,6}(\.\d+)?", texts[error.position]):
                fix = (
                    "It looks like a spreadsheet's day number: format the column as dates and save it again."
                )
            elif error.ambiguous:
                fix = "Say which with --date-order day-first or --date-order month-first."
            raise self.error(str(error), lines[error.position], fix) from None

    def ids(self, rows: pl.DataFrame, column: str, *, keep_point_zero: bool = False) -> pl.Series:
        """Text in which whole numbers that pandas, R or Excel wrote as 12.0 or 1e+05 are plain again."""
        texts = rows[column]
        as_float = _IN_EXPONENT if keep_point_zero else rf"^-?\d+\.0+$|{_IN_EXPONENT}"
        if not _without_repeats(texts).str.contains(as_float).any():
            return texts
        is_float = texts.str.contains(as_float)
        number = texts.cast(pl.Float64, strict=False)
        in_exponent = is_float & texts.str.contains("[eE]")
        lossy = in_exponent & ((number.abs() >= _EXACT_IN_A_SPREADSHEET) | (number != number.round()))
        if (odd := lossy.index_of(True)) is not None:
            fix = "Export the column as text: a spreadsheet has rounded it."
            raise self.error(f"{texts[odd]!r} is not a whole id or code", rows["line"][odd], fix)
        plain = pl.when(in_exponent).then(number.cast(pl.Int64, strict=False).cast(pl.String))
        plain = plain.when(is_float).then(texts.str.replace(r"\.0+$", "")).otherwise(texts)  # type: ignore[assignment]
        return pl.select(plain.alias(column)).to_series()

    def whole_numbers(self, rows: pl.DataFrame, column: str) -> pl.Series:
        numbers = rows[column].cast(pl.Int64, strict=False)
        if numbers.null_count() > rows[column].null_count():
            rows = rows.with_columns(pl.col(column).replace(list(self.no_value), None))
            numbers = self.ids(rows, column).str.strip_chars().cast(pl.Int64, strict=False)
            if (odd := (numbers.is_null() & rows[column].is_not_null()).index_of(True)) is not None:
                cause = f"{rows[column][odd][:60]!r} is not a whole number"
                raise self.error(cause, rows["line"][odd], "Correct or remove the row.")
        return numbers

    def numbers(
        self,
        rows: pl.DataFrame,
        keys: Sequence[str],
        by: Sequence[str] = (),
        outcome: Callable[[pl.DataFrame], pl.DataFrame] = lambda rows: rows,
    ) -> pl.DataFrame:
        """The rows with measured values in `keys`: `<0.01`, `1,200` and `4,5` are read, and words are null.

        Rows that agree in `by` are written alike. A doubtful number is refused if it changes the `outcome`.
        """
        texts = pl.concat(rows[key] for key in keys)
        values = others = texts.cast(pl.Float64, strict=False)
        if values.null_count() > texts.null_count():
            groups = rows[list(by)].hash_rows() if by else pl.zeros(len(rows), eager=True)
            semicolons = self.header.separator == ";"
            values, others = readings(texts, pl.concat([groups] * len(keys)), semicolons=semicolons)

        def read_as(numbers: pl.Series) -> pl.DataFrame:
            parts = (numbers.slice(place * len(rows), len(rows)) for place in range(len(keys)))
            return rows.with_columns(
                pl.when(part.is_finite()).then(part).alias(key) for key, part in zip(keys, parts, strict=True)
            )

        if others is not values and not others.equals(values):
            one, other = (outcome(read_as(numbers)).hash_rows() for numbers in (values, others))
            if (odd := (one != other).index_of(True)) is not None:
                places = range(odd, len(texts), len(rows))
                text = next(texts[place] for place in places if values[place] != others[place])
                cause = f"{text[:60]!r} could have decimals or thousands, as this table writes its numbers"
                fix = "Write it with no mark for thousands, or with other than three decimals."
                raise self.error(cause, rows["line"][odd], fix)
        return read_as(values)

    def _is_bulk(self) -> bool:
        path = Path(self.header.path)
        growth = _USUAL_COMPRESSION if is_gzip(path) else 1
        is_large = path.stat().st_size * growth > BULK_BYTES and len(self.header.columns) > 1
        return (is_large and not self.by_rows) or not self.quoted

    @cached_property
    def _is_regular(self) -> bool:
        """Whether the file is small, and the row reader would find nothing in it to forgive."""
        header, most = self.header, BULK_BYTES * _USUAL_COMPRESSION
        if header.header_line > 1 or len(header.columns) < 2 or self.by_rows or self._is_bulk():
            return False
        with open_text(header.path, "", tables.LONGEST_TABLE_LINE) as stream:
            text = stream.read(most)
        return len(text) < most and _is_plain_csv(text, header.separator or ",", len(header.columns))

    def _too_many_cells(self, line: int) -> InputError:
        fix = f"Put a cell that holds {self.header.separator!r} in double quotes."
        return self.error("the row has more cells than the header", line, fix)

    def _row_batches(self, present: Mapping[str, int], nulls: list[str]) -> Iterator[pl.DataFrame]:
        rows = self._rows()
        while chunk := list(islice(rows, min(BATCH_ROWS // 10, _CELLS_A_BATCH // len(self.header.columns)))):
            texts = {name: [cells[place] for _, cells in chunk] for name, place in present.items()}
            lines = pl.Series("line", [line for line, _ in chunk], pl.UInt32)
            frame = pl.DataFrame(texts, dict.fromkeys(present, pl.String))
            yield frame.with_columns(pl.all().replace(nulls, None), lines)

    def _rows(self, *, checked: bool = True) -> Iterator[Row]:
        if isinstance(self.body, list):
            yield from self.body
            return
        with open_table(self.header.path, self.expect) as table:
            for line, cells in table.rows:
                if checked and any(cells[len(table.columns) :]):
                    is_quoted = any(cell.startswith('"') for cell in cells)
                    if is_quoted and sum(map(len, cells)) > workbooks.MOST_CELL_CHARACTERS:
                        cause = f"a quoted cell runs over the limit of {csv.field_size_limit():,} characters"
                        raise self.error(cause, line, "Leave that column out of the export.")
                    raise self._too_many_cells(line)
                yield line, cells

    def _bulk_batches(self, present: Mapping[str, int], nulls: list[str]) -> Iterator[pl.DataFrame]:
        header, width = self.header, len(self.header.columns)
        check_start(header.path, tables.LONGEST_TABLE_LINE)
        scan = pl.scan_csv(
            Path(header.path),
            has_header=False,
            separator=header.separator or ",",
            quote_char='"' if self.quoted else None,
            skip_lines=header.header_line - 1,
            schema={str(place): pl.String for place in range(width + 1)},
            missing_columns="insert",
            truncate_ragged_lines=True,
            null_values=nulls,
            glob=False,
        )
        top = [cell or "" for cell in scan.head(1).collect().row(0)]
        if list(map(column_key, top)) != [*map(column_key, header.columns), ""]:
            raise self.error("its lines do not end as a CSV file's do", fix="Save it again as plain CSV.")
        cells = [pl.col(str(place)).alias(name) for name, place in present.items()]
        if top[:width] != header.columns:  # Spaces around the separators.
            cells = [cell.str.strip_chars(' "').replace(nulls, None) for cell in cells]
        rows = scan.select(*cells, spills=pl.col(str(width)).is_not_null())
        line = header.header_line
        for batch in rows.collect_batches(chunk_size=BATCH_ROWS):
            batch, line = batch.with_row_index("line", line), line + len(batch)
            if (odd := batch["spills"].index_of(True)) is not None:
                raise self._too_many_cells(batch["line"][odd])
            batch = batch[int(batch["line"][0] == header.header_line) :].drop("spills")
            if not self._is_regular and all(batch[name].has_nulls() for name in present):
                batch = batch.filter(pl.any_horizontal(pl.col(present).is_not_null()))
            if len(batch):
                yield batch

    def _typed_batches(
        self, body: pl.LazyFrame, present: Mapping[str, int], nulls: list[str]
    ) -> Iterator[pl.DataFrame]:
        types = body.collect_schema().dtypes()
        cells = (_as_text(pl.nth(place), types[place]).alias(name) for name, place in present.items())
        rows = body.select(cell.replace(nulls, None) for cell in cells).with_row_index("line", 1)
        yield from rows.collect_batches(chunk_size=BATCH_ROWS)


def _is_plain_csv(text: str, separator: str, width: int) -> bool:
    """Each line is a full row with a first cell, and no cell has a stray quote, or a space at either end."""
    odd, divider = r'\x00-\x1f"', re.escape(separator)
    bare = rf"[^\s{odd}{divider}](?:[^{odd}{divider}]*[^\s{odd}{divider}])?"
    edge = rf'(?:[^\s{odd}]|"")'
    cell = rf'{bare}|"{edge}(?:(?:[^{odd}]|"")*{edge})?"'
    lines = pl.Series(text.removesuffix("\n").split("\n"))
    dividers = lines.str.replace_all('"[^"]*"', "").str.count_matches(separator, literal=True)
    row = rf'^(?:{cell})(?:{divider}(?:{cell}|"")?)*\r?$'
    is_short = lines.str.len_bytes() <= csv.field_size_limit()
    return (is_short & (dividers == width - 1)).all() and lines.str.contains(row).all()


def _as_text(cell: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if isinstance(kind, pl.Datetime):
        return cell.dt.to_string("%Y-%m-%d %H:%M:%S")
    if isinstance(kind, pl.List | pl.Array):
        return cell.cast(pl.List(pl.String)).list.join(LIST_SEPARATOR)
    if kind.is_float():
        return cell.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return cell.cast(pl.String)


def open_tables(path: PathLike, expect: Collection[str] = ()) -> list[TextTable]:
    """The table of a file, or one for each visible sheet of a workbook."""
    name = Path(path).name
    if file_kind(path) in WORKBOOK_KINDS:
        return _sheets(path, expect)
    if file_kind(path) == ".parquet":
        return [table_of_frame(scan_parquet(path), path)]
    with open_table(path, expect) as table:
        rows = None if Path(path).is_file() else list(table.rows)  # A pipe can be read only once.
        return [TextTable(table, name, rows, expect)]


@contextmanager
def reading(path: PathLike) -> Iterator[None]:
    """Turn what Polars raises about a file into a message that names it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = f"cannot be read as a table ({str(error).splitlines()[0][:200]})"
        raise InputError(cause, file=path, fix="Is it whole, and in the format that its name says?") from None


def scan_parquet(path: PathLike) -> pl.LazyFrame:
    with reading(path):
        frame = pl.scan_parquet(Path(path), glob=False)
        frame.collect_schema()
    return frame


def table_of_frame(frame: Any, path: PathLike) -> TextTable:
    """A Polars or pandas frame as a table; `path` names it in messages."""
    if not isinstance(frame, pl.DataFrame | pl.LazyFrame):
        plain = frame.astype(object).where(frame.notna(), None)
        frame = pl.DataFrame({str(name): plain[name].tolist() for name in plain}, strict=False)
    return TextTable(
        Table(path, frame.collect_schema().names(), 1, None, iter(())), Path(path).name, frame.lazy()
    )


def _sheets(path: PathLike, expect: Collection[str]) -> list[TextTable]:
    hidden: list[str] = []
    sheets = dict(workbooks.sheets(path, hidden))
    if not sheets:
        raise InputError("is empty", file=path, fix="Give a table with a header row.")
    found, padded = [], workbooks.padded_columns(path)
    for sheet, cells in sheets.items():
        label = f" [{sheet}]" if len(sheets) > 1 else ""
        rows = enumerate(map(list, cells.iter_rows()), start=1)
        table = tables.below_header(f"{path}{label}", rows, None, set(map(column_key, expect)))
        header = replace(table, rows=iter(()))
        name, body, first = Path(path).name + label, list(table.rows), int(cells.columns[0])
        zeros = {
            column - first: shown
            for column, shown in padded.get(sheet, {}).items()
            if any(
                "".join(row[column - first :][:1])[:1].isdigit() for _, row in body
            )  # Not only in a title.
        }
        found.append(TextTable(header, name, body, hidden_sheets=hidden, padded=zeros))
    return found
