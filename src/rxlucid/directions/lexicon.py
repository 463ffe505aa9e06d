"""The tables of words and phrases, loaded into a tree that finds the longest match."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from string import ascii_letters
from typing import Any, NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route, route_table
from rxlucid.core.units import unit_table

DATA = Path(__file__).with_name("data")
LOCALES = ("us", "uk")

# None means anything in a regular expression, and the first 180 take one byte, which is quicker to match.
_ALPHABET = ascii_letters + "".join(map(chr, range(0x80, 0x200)))
_codes: dict[str, str] = {}


def code_of(kind: str) -> str:
    """One character a kind of term, so that the grammar can be matched by regular expressions."""
    return _codes.get(kind) or _codes.setdefault(kind, _ALPHABET[len(_codes)])


class Term:
    """A word or fixed phrase with one meaning. Terms are shared, and compared by identity."""

    __slots__ = ("code", "kind", "text", "value", "width")

    def __init__(self, kind: str, value: Any, text: str, width: int = 1) -> None:
        self.kind, self.code, self.value = kind, code_of(kind), value
        self.text = text  # In plain words.
        self.width = width  # How many words of the source it stands for.

    def __repr__(self) -> str:
        return f"{self.kind}:{self.text}"


Terms = tuple[Term, ...]


class Number(NamedTuple):
    min: float
    max: float
    style: str = "digits"  # Or "word", "roman", "fraction", "mixed", "twin" (2 two), "either", "dashed".
    over: tuple[int, int] | None = None  # Written as a/b, which may also mean "a or b".


class Node:
    """A place in the tree: the terms that the words so far stand for, and the words that can follow."""

    __slots__ = ("following", "terms")

    def __init__(self, terms: Terms = ()) -> None:
        self.terms = terms
        self.following: dict[str, Node] = {}


class Verb(NamedTuple):
    general: bool  # "take" and "use" give way to a verb that says more.
    route: Route | None  # The route that the verb itself states.
    routes: frozenset[Route]  # Empty for any.


class Count(NamedTuple):
    verb: str
    routes: frozenset[Route]  # Empty for any.
    divisible: bool
    most: float  # More than this at one time is taken for a slip.
    dispensed: bool  # A pharmacy's quantity is counted in this unit.


def _routes(cell: str) -> frozenset[Route]:
    return frozenset(map(Route, listed(cell)))


@cache
def verb_table() -> dict[str, Verb]:
    return {
        row["verb"]: Verb(
            row["general"] == "yes", Route(row["route"]) if row["route"] else None, _routes(row["routes"])
        )
        for row in read_rows(DATA / "verbs.tsv")
    }


@cache
def count_table() -> dict[str | None, Count]:
    return {
        row["unit"]: Count(
            row["verb"],
            _routes(row["routes"]),
            row["divisible"] == "yes",
            float(row["most"]),
            row["dispensed"] == "yes",
        )
        for row in read_rows(DATA / "counts.tsv")
    }


def number_text(value: float) -> str:
    """Digits as a label shows them: 0.5, 5 and 50,000."""
    if round(value * 3, 6) in (1, 2):
        return f"{round(value * 3)}/3"
    return f"{value:,.9f}".rstrip("0").rstrip(".")


def _value(kind: str, cell: str) -> Any:
    if kind in ("NUMBER", "ROMAN"):
        value = int(cell) if cell.isdigit() else float(cell)
        return Number(value, value, "word" if kind == "NUMBER" else "roman")
    if kind == "ROUTE":
        return Route(cell)
    return int(cell) if cell.isdigit() else cell or None


def core_entries() -> Iterator[tuple[str, str, Any, str]]:
    """Spelling, kind, value and wording of every unit and route."""
    for unit in unit_table().values():
        for spelling in unit.spellings:
            plural = spelling.endswith("s") and unit.plural.endswith("s")
            kind = "dose" if unit.name == "dose" else "COUNT" if unit.kind == "count" else "UNIT"
            yield spelling, kind, unit.name, unit.plural if plural or unit.kind == "activity" else unit.name
    for route, facts in route_table().items():
        for spelling in facts.spellings:
            yield spelling.replace("/", " / "), "ROUTE", route, facts.wording


def own_entries() -> Iterator[tuple[str, str, Any, str]]:
    """The same for this package's tables, which go before the core's."""
    for row in read_rows(DATA / "words.tsv"):
        yield row["word"], row["kind"], None, row["wording"] or row["word"]
    for row in read_rows(DATA / "verbs.tsv"):
        for spelling in listed(row["spellings"]):
            yield (
                spelling,
                row["kind"],
                row["verb"],
                spelling if " " in spelling or len(spelling) > 4 else row["verb"],
            )
    for row in read_rows(DATA / "terms.tsv"):
        kind, value = row["kind"], _value(row["kind"], row["value"])
        for spelling in listed(row["spellings"]):
            if isinstance(value, Number):
                yield spelling, "NUMBER", value, number_text(value.max)
            else:
                yield spelling, kind, value, row["wording"] or spelling


def _place(root: Node, spelling: str) -> Node:
    node = root
    for word in spelling.split():
        following = node.following
        node = following.get(word) or following.setdefault(word, Node())
    return node


def longest_match(root: Node, words: list[str], start: int) -> tuple[Terms, int, bool]:
    """The terms of the longest phrase from `start`, its end, and whether more words could lengthen it."""
    node: Node | None = root
    terms: Terms = ()
    end = position = start
    while node and position < len(words):
        node = node.following.get(words[position])
        position += 1
        if node and node.terms:
            terms, end = node.terms, position
    return terms, end, bool(node and node.following)


def _spelled_out(root: Node, meaning: str) -> list[Term]:
    words, position = meaning.lower().split(), 0
    terms: list[Term] = []
    while position < len(words):
        if words[position].isdigit():
            value = int(words[position])
            terms.append(Term("NUMBER", Number(value, value, "word"), words[position]))
            position += 1
            continue
        found, position, _ = longest_match(root, words, position)
        if not found:
            raise ValueError(f"shorthand.tsv: {words[position]!r} in {meaning!r} is in no other table")
        terms += found
    return terms


@cache
def lexicon(locale: str) -> Node:
    root = Node()
    for spelling, kind, value, wording in (*core_entries(), *own_entries()):
        _place(root, spelling).terms = (Term(kind, value, wording, spelling.count(" ") + 1),)
    shorthand = [row for row in read_rows(DATA / "shorthand.tsv") if row["locale"] in ("", locale)]
    for row, (first, *others) in [(row, _spelled_out(root, row["meaning"])) for row in shorthand]:
        rest = [Term(term.kind, term.value, term.text, 0) for term in others]
        for spelling in listed(row["spellings"]):
            width = spelling.count(" ") + 1
            _place(root, spelling).terms = (Term(first.kind, first.value, first.text, width), *rest)
    return root
