"""A map from NDCs or RxCUIs to ATC codes, ingredients or each other."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import NamedTuple

from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind, open_text
from rxlucid.core.tables import open_table
from rxlucid.drugs.atc import CODE_SHAPE
from rxlucid.drugs.readers.release import release_files
from rxlucid.drugs.site_codes import Concept, padded_ndc

COLUMNS = {
    "ndc": ("ndc", "ndc11", "ndc_code", "ndc_package_code", "rxndc"),
    "rxcui": ("rxcui", "rxnorm", "rxnorm_code", "rxnorm_id"),
    "ingredient": ("in_name", "ingredient", "ingredient_name"),
    "substance": ("atc5", "atc5_code", "atc", "atc_code"),
    "group": ("atc4", "atc4_code", "atc3", "atc3_code"),
}
MISSING = frozenset({"", "NA", "N/A", "NULL", "NONE", "NAN", "-", "0"})


class MapRow(NamedTuple):
    line: int
    ndc: str
    rxcui: str
    ingredient: str = ""
    substance: str = ""
    group: str = ""


def read(path: Path) -> dict[str, Concept]:
    if path.suffix.lower() != ".zip":
        return _read_file(path)
    with release_files(path, _is_table) as files:
        if len(files) != 1:
            raise InputError(
                f"holds {len(files)} CSV files, not one", file=path, fix="Unpack it, and give the map."
            )
        return _read_file(*files.values())


def _is_table(path: PurePath) -> bool:
    return path.suffix.lower() == ".csv" and not path.name.startswith(".")


def _read_file(path: Path) -> dict[str, Concept]:
    ingredients: dict[str, set[str]] = defaultdict(set)
    codes: dict[str, set[str]] = defaultdict(set)
    entries: dict[str, Concept] = {}
    unhyphenated: dict[int, int] = {}  # The first line with an NDC of each length.
    for row in _literal_rows(path) if _is_literal(path) else _table_rows(path):
        if row.ndc.isdigit():
            unhyphenated.setdefault(len(row.ndc), row.line)
        keys = [f"ndc:{_ndc(row, path)}"] if row.ndc else []
        keys += [f"rxnorm:{_rxcui(row, path)}"] if row.rxcui else []
        if len(keys) == 2:
            entries[keys[0]] = Concept(see=keys[1])
        if keys and row.ingredient:
            ingredients[keys[-1]].update(row.ingredient.split(" / "))
        if keys and (row.substance or row.group):
            codes[keys[-1]].update(_atc_codes(row, path))
    if list(unhyphenated) == [10]:
        cause = "the NDCs have 10 digits and no hyphens, so their three parts cannot be told apart"
        raise InputError(cause, file=path, line=unhyphenated[10], fix="Use 11 digits, or keep the hyphens.")
    for key, names in ingredients.items():
        entries.setdefault(key, Concept())["ingredients"] = sorted(names)
    for key, found in codes.items():
        finest = [
            code for code in found if not any(other != code and other.startswith(code) for other in found)
        ]
        entries.setdefault(key, Concept())["atc"] = sorted(finest)
    return entries


def _table_rows(path: Path) -> Iterator[MapRow]:
    with open_table(path, expect=[name for names in COLUMNS.values() for name in names]) as table:
        places = [table.find(*names) for names in COLUMNS.values()]
        if places[0] is None:
            table.require(*COLUMNS["rxcui"], fix="The map needs a column ndc or rxcui.")
        if sum(place is not None for place in places) < 2:
            table.require(*COLUMNS["substance"], fix="The map needs a column atc, atc4 or ingredient.")
        for line, cells in table.rows:
            values = ("" if place is None else cells[place] for place in places)
            yield MapRow(line, *("" if value.upper() in MISSING else value for value in values))


def _is_literal(path: Path) -> bool:
    if file_kind(path) != ".txt":
        return False
    with open_text(path) as text:
        return text.read(1) == "{"


def _literal_rows(path: Path) -> Iterator[MapRow]:
    """GAMENet's and SafeDrug's map, which is a Python dictionary from NDC to RxCUI."""
    with open_text(path) as text:
        written = text.read()
    try:
        pairs = dict(ast.literal_eval(written))
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        raise InputError("is not a whole dictionary of NDCs", file=path, fix="Copy it again.") from None
    return (MapRow(1, str(ndc), str(rxcui)) for ndc, rxcui in pairs.items() if str(ndc).isdigit() and rxcui)


def _ndc(row: MapRow, path: Path) -> str:
    digits = row.ndc.removesuffix(".0")  # As pandas writes a column with gaps.
    ndc = digits.zfill(11) if re.fullmatch("[0-9]{1,11}", digits) else padded_ndc(row.ndc)
    if ndc is None:
        fix = "Use 11 digits or the hyphenated form; in a spreadsheet, keep the column as text."
        raise InputError(f"{row.ndc!r} is not an NDC", file=path, line=row.line, fix=fix)
    return ndc


def _rxcui(row: MapRow, path: Path) -> str:
    digits = row.rxcui.removesuffix(".0")
    if not re.fullmatch("[0-9]+", digits):
        raise InputError(f"{row.rxcui!r} is not an RxCUI", file=path, line=row.line, fix="Use digits only.")
    return digits.lstrip("0")


def _atc_codes(row: MapRow, path: Path) -> list[str]:
    codes = re.findall(r"[^\s,;|]+", f"{row.substance} {row.group}".upper())
    for code in codes:
        if not CODE_SHAPE.fullmatch(code):
            raise InputError(f"{code!r} is not an ATC code", file=path, line=row.line, fix="Correct the row.")
    return codes
