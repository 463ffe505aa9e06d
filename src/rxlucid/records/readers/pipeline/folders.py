"""Finding a source's files, and the tables of a database export among them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind
from rxlucid.core.frames import TextTable, open_tables
from rxlucid.core.tables import column_key
from rxlucid.records.readers.pipeline.builder import Builder
from rxlucid.records.readers.pipeline.ledger import SUMMARY_SUFFIX, summary_path
from rxlucid.records.readers.pipeline.terms import missing_markers

TABLE_KINDS = (".csv", ".tsv", ".txt", ".parquet")
Columns = Mapping[str, Sequence[str]]  # For each of our names, what the source may call the column.
_PART_NUMBER = re.compile(r"([-_. ]+(part|chunk)?[-_]?\d+)+$")


def source_files(sources: Sequence[PathLike], kinds: Collection[str]) -> list[Path]:
    """The files that were named, and those of these kinds at any depth in the folders that were."""
    files: list[Path] = []
    for source in map(Path, sources):
        if source.is_dir():
            files += sorted(path for path in source.rglob("*") if _is_source(path, source, kinds))
        elif not source.exists() and str(source) != "-":
            raise InputError("does not exist", file=source, fix="Check the path.")
        elif file_kind(source) == ".zip":
            raise InputError("is a zip archive", file=source, fix="Unzip it, and give the folder.")
        else:
            files.append(source)
    if not files:
        raise InputError(
            f"holds no {', '.join(kinds)} file", file=sources[0], fix="Check the path and the format."
        )
    return list({path.resolve(): path for path in files}.values())


def _is_source(path: Path, folder: Path, kinds: Collection[str]) -> bool:
    """Not what macOS, Spark or Excel left there, nor a cohort that an earlier import wrote."""
    if file_kind(path) not in kinds or not path.is_file():
        return False
    is_hidden = any(part.startswith((".", "_", "~$")) for part in path.relative_to(folder).parts)
    return not (is_hidden or summary_path(path).exists() or path.name.endswith(SUMMARY_SUFFIX))


def bare_name(path: PathLike) -> str:
    """`Drug_Exposure_001.csv.gz` gives `drug_exposure`."""
    return _PART_NUMBER.sub("", Path(Path(path).name.lower().removesuffix(".gz")).stem)


class Database:
    """The tables of a MIMIC or OMOP export: a file each, numbered files, or a folder of parts."""

    def __init__(
        self,
        sources: Sequence[PathLike],
        names: Collection[str],
        builder: Builder,
        markers: Sequence[str] = (),
    ) -> None:
        """Cells that are one of `markers` become null as they are read, which costs a third more time."""
        self.markers = markers
        self.builder, self.options, self.place = builder, builder.options, sources[0]
        by_key = {column_key(name): name for name in names}
        self.without = {by_key.get(column_key(bare_name(name))) for name in self.options.without}
        if None in self.without:
            raise InputError(
                "--without names a table that is not read", fix=f"Choose from {', '.join(names)}."
            )
        self.files: dict[str, dict[str, Path]] = {}
        for path in source_files(sources, TABLE_KINDS):
            labels = (bare_name(path), bare_name(path).rpartition(".")[2], bare_name(path.parent))
            name = next((by_key[key] for key in map(column_key, labels) if key in by_key), None)
            if (
                name and name not in self.without and path.stat().st_size
            ):  # A table with no rows may be no bytes.
                self._add(name, path)

    def _add(self, name: str, path: Path) -> None:
        parts = self.files.setdefault(name, {})
        other = next(iter(parts.values()), path)
        if other.parent != path.parent:
            raise InputError(
                f"the table {name} is also in {other}", file=path, fix="Give the folder of one export."
            )
        # An unpacked copy beside its .gz file is the same table.
        parts.setdefault(Path(path.name.lower().removesuffix(".gz")).stem, path)

    def require(self, name: str, *, can_do_without: bool = True) -> None:
        if name not in self.files and not (can_do_without and name in self.without):
            fix = f"Add {name}.csv, .csv.gz or .parquet"
            fix += f", or go on with --without {name}." if can_do_without else "."
            raise InputError(f"there is no table {name}", file=self.place, fix=fix)

    def wish_for(self, name: str, otherwise: str) -> None:
        if name not in self.files and name not in self.without:
            self.builder.ledger.notes.append(f"There is no table {name}, so {otherwise}.")

    def tables(self, name: str, expect: Collection[str]) -> Iterator[TextTable]:
        for path in self.files.get(name, {}).values():
            yield from (replace(table, no_value=missing_markers()) for table in open_tables(path, expect))

    def batches(
        self, name: str, needed: Columns, optional: Columns
    ) -> Iterator[tuple[TextTable, pl.DataFrame]]:
        expect = [spelling for spellings in (*needed.values(), *optional.values()) for spelling in spellings]
        for table in self.tables(name, expect):
            yield from ((table, rows) for rows in self.read(table, needed, optional))

    def read(self, table: TextTable, needed: Columns, optional: Columns) -> Iterator[pl.DataFrame]:
        fix = "Export the table whole, or read your own layout with `rxlucid import table`."
        wanted: dict[str, int | None] = {
            key: table.header.require(*names, fix=fix) for key, names in needed.items()
        }
        wanted |= {key: table.find(*names) for key, names in optional.items()}
        return table.batches(wanted, [*self.markers, *self.options.missing])
