"""The built-in interaction rules, each between two sets of classes, properties or ingredients."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs.alerts import GRADES, Finding, sentence
from rxlucid.drugs.properties import SAFETY_DATA, Exposure, classes_among


class Rule(NamedTuple):
    name: str
    first: list[str]  # Any of these terms fits, unless one written `-term` fits too.
    second: list[str]
    rank: int
    effect: str
    advice: str
    is_exception: bool  # It stands in place of what the other rules say of the pair.


class Sides(NamedTuple):
    """The rules whose first and whose second side a drug fits, one bit a rule."""

    first: int
    second: int


class RuleBook:
    """Rules indexed by term, so that a pair is matched with two bitwise ands."""

    def __init__(self, rules: list[Rule]) -> None:
        self.rules = rules
        self._first = _index(rule.first for rule in rules)
        self._second = _index(rule.second for rule in rules)
        self.sides = lru_cache(maxsize=2**14)(self._sides)

    def _sides(self, terms: tuple[str, ...]) -> Sides:
        return Sides(_fitting(self._first, terms), _fitting(self._second, terms))

    def picked(self, bits: int) -> Iterator[Rule]:
        while bits:
            position = bits.bit_length() - 1
            yield self.rules[position]
            bits ^= 1 << position


def read_rules(table: str, is_exception: bool = False) -> list[Rule]:
    return [
        Rule(
            row["rule"],
            listed(row["a"]),
            listed(row["b"]),
            GRADES.index(row["severity"]),
            row["effect"],
            row["advice"],
            is_exception,
        )
        for row in read_rows(SAFETY_DATA / table)
    ]


@cache
def interaction_rules() -> RuleBook:
    return RuleBook(read_rules("interactions.tsv") + read_rules("exceptions.tsv", is_exception=True))


@cache
def sides_of(drug: Exposure) -> Sides:
    return interaction_rules().sides(drug.terms)


def findings(one: Exposure, other: Exposure) -> list[Finding]:
    """What the rules say of two ingredients: the worst first and, of equals, the more particular."""
    own, theirs = sides_of(one), sides_of(other)
    forward, backward = own.first & theirs.second, theirs.first & own.second
    return list(_findings(one, other, forward, backward)) if forward or backward else []


@lru_cache(maxsize=2**16)
def _findings(one: Exposure, other: Exposure, forward: int, backward: int) -> tuple[Finding, ...]:
    if one.key > other.key:  # So that the wording does not depend on the order of the list.
        one, other, forward, backward = other, one, backward, forward
    book = interaction_rules()
    hits = [(rule, one, other) for rule in book.picked(forward)]
    hits += [(rule, other, one) for rule in book.picked(backward & ~forward)]
    if len(hits) > 1:
        hits = [hit for hit in hits if hit[0].is_exception] or hits
        hits.sort(key=lambda hit: (-hit[0].rank, -_particularity(*hit), hit[0].name))
    return tuple(_worded(*hit) for hit in hits if hit[0].rank)


def _particularity(rule: Rule, first: Exposure, second: Exposure) -> int:
    return _closeness(rule.first, first) + _closeness(rule.second, second)


def _closeness(side: list[str], drug: Exposure) -> int:
    """2 where a rule names the drug, 1 where it names its class, and 0 for a mere property."""
    return 2 if drug.ingredient in side else int(not _class_names(drug).isdisjoint(side))


@cache
def _class_names(drug: Exposure) -> frozenset[str]:
    return frozenset(classes_among(drug.terms))


@cache
def _words_for_second(drug: Exposure) -> dict[str, str]:
    classes = classes_among(drug.terms).values()
    return {
        "b": drug.ingredient,
        "excess": next((one.excess for one in classes if one.excess), "more side effects"),
        "loss": next((one.loss for one in classes if one.loss), "loss of its effect"),
    }


def _worded(rule: Rule, first: Exposure, second: Exposure) -> Finding:
    words = {"a": first.ingredient, **_words_for_second(second)}
    effect, advice = sentence(rule.effect.format_map(words)), sentence(rule.advice.format_map(words))
    return Finding(rule.rank, effect, advice, rule=rule.name)


def _index(sides: Iterable[list[str]]) -> dict[str, int]:
    bits: dict[str, int] = defaultdict(int)
    for position, side in enumerate(sides):
        for term in side:
            bits[term] |= 1 << position
    return dict(bits)


def _fitting(index: dict[str, int], terms: tuple[str, ...]) -> int:
    wanted = unwanted = 0
    for term in terms:
        wanted |= index.get(term, 0)
        unwanted |= index.get(f"-{term}", 0)
    return wanted & ~unwanted
