"""Adding, listing and removing the tables that a site has licensed, downloaded or written."""

from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from rxlucid import __version__
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.drugs import catalog, properties, rules, site_codes, store, terminology
from rxlucid.drugs.alerts import Severity
from rxlucid.drugs.pair_tables import OVERRIDES, PAIR_KINDS
from rxlucid.drugs.readers.pairs import read_pairs
from rxlucid.drugs.readers.twosides import read_twosides

KINDS = (*PAIR_KINDS, OVERRIDES, *site_codes.KINDS)
BUILT_IN = "built-in"


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    kind: str
    version: str
    added: str | None
    coverage: dict[str, Any]


def add(
    kind: str,
    *paths: PathLike,
    name: str | None = None,
    version: str | None = None,
    severity: str | None = None,
    drug_atc: PathLike | None = None,
    top40: bool = False,
    atc_level: int | None = None,
) -> Source:
    """Read a table and keep it for every later check, in place of any table of that name.

    `severity` is that of pairs which have none. The options after it are those of TWOSIDES.
    """
    kind = kind.lower()
    if kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind of table", fix=f"Choose one of {', '.join(KINDS)}.")
    if not paths or (len(paths) > 1 and kind in ("twosides", *site_codes.KINDS)):
        raise InputError(f"{len(paths)} paths were given for {kind}", fix="Give one file or folder.")
    if kind != "twosides" and (drug_atc or top40 or atc_level):
        raise InputError("--drug-atc, --top40 and --atc-level are only for twosides", fix="Leave them out.")
    if kind in site_codes.KINDS:
        return _source(terminology.add_terminology(kind, paths[0], name, version))
    name = name or _default_name(kind, paths[0])
    store.path_of(name)  # A bad name is refused before the reading.
    ungraded = Severity.named(severity) if severity else None
    if kind == "twosides":
        compounds = drug_atc or Path(paths[0]).with_name("drug-atc.csv")
        if not Path(compounds).is_file():
            raise InputError("is missing", file=compounds, fix="Give the map of compounds with --drug-atc.")
        grade = ungraded or Severity.MINOR
        pairs = read_twosides(paths[0], compounds, top40=top40, atc_level=atc_level, severity=grade)
    else:
        pairs = read_pairs(kind, *paths, ungraded=ungraded)
    version = version or f"added {date.today().isoformat()}"
    return _source(store.save(kind, name, version, pairs.entries.items(), pairs.details))


def sources() -> list[Source]:
    """The built-in tables and the added ones, with what each covers."""
    coverage = {
        "rules": len(rules.interaction_rules().rules),
        "ingredients": len(properties.assessments()),
        "ingredients_not_covered": len(catalog.ingredients().keys() - properties.assessments().keys()),
    }
    return [
        Source(BUILT_IN, "model-authored rules", __version__, None, coverage),
        *map(_source, store.tables()),
    ]


def remove(name: str) -> None:
    store.remove(name)


def _default_name(kind: str, path: PathLike) -> str:
    """A site has one DDInter but may have several files of its own, which must not replace each other."""
    if kind in ("ddinter", "twosides"):
        return kind
    stem = Path(path).resolve().name.lower().removesuffix(".gz").rsplit(".", 1)[0]
    plain = "".join(char if char.isascii() and char.isalnum() else "-" for char in stem)
    return plain[:64].strip("-") or kind


def _source(table: store.AddedTable) -> Source:
    return Source(table.name, table.kind, table.version, table.added, table.details)
