"""Reading tables of drug pairs: DDInter's downloads, a site's own pairs, and its overrides."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from operator import itemgetter
from pathlib import Path
from typing import Any

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.memory import collector_paused
from rxlucid.core.tables import Table, column_key, open_table
from rxlucid.drugs import catalog, names, store
from rxlucid.drugs.alerts import GRADES, Severity, with_near
from rxlucid.drugs.allergy_text import class_named
from rxlucid.drugs.drug import DrugKind
from rxlucid.drugs.order_text import ingredient_roles
from rxlucid.drugs.pair_tables import OVERRIDES, PAIR_KINDS
from rxlucid.drugs.properties import SAFETY_DATA
from rxlucid.drugs.subjects import CLASS_KEY, NAME_KEY, drug_keys

UNGRADED = "ungraded"  # A row that lists a pair without a severity.
_TABLE_FILES = (".csv", ".tsv", ".txt", ".xlsx")


@dataclass
class PairList:
    """Pairs on their way into the store, in the layout that pair_tables.py reads."""

    entries: dict[str, dict[str, tuple[int, str, str]]] = field(default_factory=lambda: defaultdict(dict))
    keys_of: dict[str, list[str]] = field(default_factory=dict)  # Of each name that was read.
    skipped: dict[str, int] = field(default_factory=lambda: defaultdict(int))  # Rows, by cause.
    ungraded_rows: int = 0  # Counted, so that a severity column under another heading does not go unseen.

    def keys(self, name: str) -> list[str]:
        if name not in self.keys_of:
            drug = names.resolve(name)
            # "Insulin" and "iron" are the class to someone who writes a table, not a vague ingredient.
            is_precise = drug.complete and drug.ingredients and not any(map(_is_vague, drug.ingredients))
            group = None if is_precise else class_named(name)
            self.keys_of[name] = [CLASS_KEY + group] if group else drug_keys(drug)
        return self.keys_of[name]

    def add(self, one: list[str], other: list[str], rank: int, effect: str = "", advice: str = "") -> None:
        """Keep a row for both orders of the pair. Of two rows for one pair, the worse stands."""
        row = rank, effect, advice
        for first in one:
            for second in other:
                earlier = self.entries[first].get(second)
                if earlier is None or (rank, bool(effect)) > (earlier[0], bool(earlier[1])):
                    self.entries[first][second] = self.entries[second][first] = row

    @property
    def unknown_names(self) -> list[str]:
        return sorted(name for name, keys in self.keys_of.items() if keys and keys[0].startswith(NAME_KEY))

    @property
    def details(self) -> dict[str, Any]:
        ranks = Counter(
            row[0]
            for key, partners in self.entries.items()
            for partner, row in partners.items()
            if key <= partner
        )
        return {
            "pairs": ranks.total(),
            "severities": {GRADES[rank]: count for rank, count in sorted(ranks.items())},
            "rows_without_severity": self.ungraded_rows,
            "names": len(self.keys_of),
            "ingredients": len({key.partition("@")[0] for key in self.entries} & set(catalog.ingredients())),
            "unknown_names": self.unknown_names,
            "skipped_rows": dict(self.skipped),
        }


@collector_paused()
def read_pairs(kind: str, *paths: PathLike, ungraded: Severity | None = None) -> PairList:
    """Read files, or folders of them. `ungraded` is the severity of a row that has none."""
    pairs = PairList()
    # DDInter's "Unknown" is a fifth of its pairs, while a site lists a pair because it matters.
    ungraded = ungraded or (Severity.MINOR if kind == "ddinter" else Severity.MODERATE)
    for path in table_files(paths):
        with open_table(path, [name for names_ in _words("column").values() for name in names_]) as table:
            _read_table(table, pairs, kind == OVERRIDES, ungraded)
    if not pairs.entries:
        raise InputError("holds no pairs", file=paths[0], fix="Give a table with a pair of drugs a row.")
    pairs.entries = dict(pairs.entries)
    return pairs


def table_files(paths: tuple[PathLike, ...]) -> Iterator[PathLike]:
    for path in paths:
        if Path(path).is_dir():
            yield from sorted(one for one in Path(path).iterdir() if file_kind(one) in _TABLE_FILES)
        else:
            yield path


def _read_table(table: Table, pairs: PairList, is_overrides: bool, ungraded: Severity) -> None:
    headings = _words("column")
    fix = "Head the columns drug_a, drug_b and, if there are any, severity, effect and advice."
    first, second = (table.require(*headings[side], fix=fix) for side in ("drug_a", "drug_b"))
    grade = table.require(*headings["severity"]) if is_overrides else table.find(*headings["severity"])
    effect, advice = (table.find(*headings[name]) for name in ("effect", "advice"))
    # A column that the table lacks is read from an empty cell, put at the end of each row.
    read = itemgetter(
        *(-1 if column is None else column for column in (first, second, grade, effect, advice))
    )
    rank_of = cache(partial(_rank, ungraded=None if is_overrides else ungraded))
    keys_of = cache(partial(_keys, pairs, must_be_known=is_overrides))
    width = len(table.columns)
    for line, cells in table.rows:
        one, other, severity, its_effect, its_advice = read([*cells, ""])
        try:
            if len(cells) > width and any(cells[width:]):
                fix = f"Put quotes around a cell that holds {table.separator!r}."
                raise InputError("the row has more cells than the header", fix=fix)
            rank, own, theirs = rank_of(severity), keys_of(one), keys_of(other)
        except InputError as error:
            raise InputError(error.cause, file=table.path, line=line, fix=error.fix) from None
        pairs.ungraded_rows += not severity
        if rank or is_overrides:
            pairs.add(own, theirs, rank, its_effect, its_advice)
        else:
            pairs.skipped["graded none, which only a table of overrides acts on"] += 1


def _keys(pairs: PairList, name: str, must_be_known: bool) -> list[str]:
    if not name:
        raise InputError("a drug is missing", fix="Give two drugs or classes in every row.")
    keys = pairs.keys(name)
    if must_be_known and keys[0].startswith(NAME_KEY) and not _is_in_added_table(keys[0]):
        # An override that matched nothing would leave the site sure of a grade that is not applied.
        drug = names.resolve(name)
        what = "a drug or class that we know" if drug.kind is DrugKind.UNKNOWN else "wholly understood"
        raise InputError(with_near(f"{name!r} is not {what}", drug.near), fix="Correct the name.")
    return keys


def _is_vague(ingredient: str) -> bool:
    role = ingredient_roles().get(ingredient)
    return role is not None and role.role == "unspecified"


def _is_in_added_table(key: str) -> bool:
    return any(key in table for table in store.tables(*PAIR_KINDS))


def _rank(cell: str, ungraded: Severity | None) -> int:
    grade = _grades().get(column_key(cell)) if cell else UNGRADED
    if grade == UNGRADED and ungraded:
        return ungraded.rank
    if grade not in GRADES:
        raise InputError(f"{cell!r} is not a severity", fix=f"Write one of {', '.join(reversed(GRADES))}.")
    return GRADES.index(grade)


@cache
def _grades() -> dict[str, str]:
    return {column_key(word): grade for grade, words in _words("severity").items() for word in words}


@cache
def _words(role: str) -> dict[str, list[str]]:
    rows = read_rows(SAFETY_DATA / "pair_table_words.tsv")
    return {row["name"]: [row["name"], *listed(row["other_names"])] for row in rows if row["role"] == role}
