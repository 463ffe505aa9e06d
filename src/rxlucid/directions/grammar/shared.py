"""Patterns and helpers that several groups of rules use."""

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from rxlucid.core.units import unit_table
from rxlucid.directions.dosage import Amount, Cause, Range
from rxlucid.directions.grammar.matcher import DoubtError, define
from rxlucid.directions.lexicon import Number, Term, Terms

WIDEST_RANGE = 10  # "1-500 mg" is one tablet of 500 mg, and no range.

_A_TIME = ["NUMBER", "PERIOD"]
_FOR_A_TIME = {"above": "more than", "below": "less than"}

define("VERB", "VERB|take|apply")
define("PART", "BODY|MOUTH|EYE|EAR|NOSE")
define("ADVICE", "ADVICE|CARE")
define("EVERY", "every|each")
define("ANY_UNIT", "UNIT|COUNT|dose|cc|SPOON")
define("MARK", "period|comma|dash|hyphen|colon|open|close")
define("END", "(?= <MARK> | $ )")
define("PERIOD", "PERIOD|d")
# A number that no unit, count or period claims.
define("BARE", "NUMBER (?! <ANY_UNIT>|<PERIOD>|times|x|hourly)")
define(
    "READING",
    """(COMPARE|SCALE (is|of|colon)? COMPARE?|GLUCOSE) (<BARE>|SLASHED|UK_SPAN) (MEASURE|WEIGHT)?
    | NUMBER MEASURE""",
)
define("READING", "<READING> ((?<=MEASURE) ((in|per|within|COMPARE) (NUMBER|a)?|a|slash) PERIOD)?")
define(
    "THING",
    """CONDITION|BODY|MOUTH|EYE|EAR|NOSE|NOUN|ADJ|WORD|DRUG|PURPOSE|FORM|SCALE|GLUCOSE|sliding|cycle
    |weight|reading|amount|window|out""",
)
# Prose with no dose, count or time in it. It ends on a word of substance, so "and" and "at" stay free.
define(
    "TOPIC",
    """(a|the|all|SIDE){0,3} (<READING>|<THING>|COUNT (CARE|NOUN)) s?
    ( ((and|or|slash|of|in|on|from|with|is|to (?=PURPOSE)|comma (?=CONDITION|or)) or?)?
    (a|the|SIDE){0,2} (<READING>|<THING>) s? | to (?=ADJ) ADJ (?=CONDITION)
    | (?<=NOUN|BODY) <ADVICE> (?= <MARK>|$|PRN|FREQUENCY|PERIODLY|ONCE|every|or|and)
    | (?<=NOUN) CARE (?= until|for NUMBER|x|DIRECTED)
    | (?<=DRUG|ADJ|NOUN) COUNT (?!NUMBER (?!times)|ROUTE|in|onto|to|on)
    | (?<=CONDITION) COMPARE NUMBER PERIOD
    | (?<=CONDITION) open (ADJ ((to|or) ADJ)?|COMPARE NUMBER MEASURE?) close
    | (?<=(PRN|for) CONDITION) dash ADJ (?= $|period|comma|slash|or)
    | (?<=WORD) (for|COMPARE|for COMPARE)? (NUMBER|a) PERIOD (?!REL|QUANTITY)
    | (?<=CONDITION|ADJ) open (SCALE|CONDITION SCALE)? (NUMBER|SLASHED) (MEASURE|on SCALE)? close ){0,12}""",
)


class Note(NamedTuple):
    text: str
    closed: bool = False  # Its end is certain, so the direction may go on after it with no full stop.
    timed: bool = False  # It has a time in it, which the dose's own could be mistaken for.
    lasts: bool = False  # It ends in a length of time, which may be the dose's own.
    forbids_days: bool = False  # "Not every night" can only go with a dose as needed.
    varies: bool = False  # It lets the dose or its timing change.
    loose: bool = False  # It has no word that marks it as a remark.
    titrates: str | None = None  # "increase" or "decrease", where it moves the dose step by step.


def first(terms: Terms, *kinds: str) -> Term | None:
    for term in terms:
        if term.kind in kinds:
            return term
    return None


def every(terms: Terms, *kinds: str) -> list[Term]:
    return [term for term in terms if term.kind in kinds]


def has(terms: Terms, *kinds: str) -> bool:
    return first(terms, *kinds) is not None


def wording(terms: Iterable[Term]) -> str:
    """The terms in plain words, in the source's order."""
    words: list[str] = []
    one, number = False, None
    terms = tuple(terms)
    for place, term in enumerate(terms):
        if number and term.kind == "NUMBER":  # "with one 100 mg tablet" must not read as 1 100.
            words.append("x" if has(terms[place + 1 : place + 2], "UNIT") else ",")
        if number and term.kind in ("UNIT", "COUNT", "dose"):
            words.append(unit_table()[term.value].plural if number.max > 1 else term.value)
        elif number and term.kind == "REFILL":
            words.append("refill" if number.max == 1 else "refills")
        elif term.kind in ("PERIOD", "d"):
            words.append(
                term.value if one else term.text if term.text.endswith(term.value) else f"{term.value}s"
            )
        elif number and term.kind == "x" and has(terms[place + 1 : place + 2], "NUMBER"):
            words.append("x")
        elif term.text in _FOR_A_TIME and [one.kind for one in terms[place + 1 : place + 3]] == _A_TIME:
            words.append(_FOR_A_TIME[term.text])
        elif term.value == "below" and has(terms[place + 1 : place + 2], "NUMBER", "SLASHED"):
            words.append("below")  # One word for a reading, so that two labels compare the same.
        elif term.kind == "MOMENT" and has(terms[place + 1 : place + 2], "GLUCOSE", "NOUN", "SCALE", "DRUG"):
            words.append(term.text.removeprefix("while "))  # "fasting labs"
        elif term.kind == "may" and _is_day_of_month(terms[place + 1 :]):
            words.append("May")
        elif term.kind not in ("s", "please"):
            words.append(term.text)
        number = term.value if term.kind == "NUMBER" else None
        one = term.text in ("1/2", "0.5", "1", "a", "an", "every", "each", "per", "/")
    return re.sub(r" ?/ ?| ([,:)%])|(\() ", lambda match: match[1] or match[2] or "/", " ".join(words))


def _is_day_of_month(terms: Terms) -> bool:
    return has(terms[:1], "NUMBER", "ORDINAL") and all(
        term.kind in ("comma", "NUMBER") for term in terms[1:2]
    )


def direction_of_change(terms: Terms) -> str | None:
    """Which way "increase by 2 units" moves the dose; None where the words hold no such change."""
    change = first(terms, "CHANGE", "reduce")
    by_amount = any(term.kind == "by" and after.kind == "NUMBER" for term, after in pairwise(terms))
    return (change.value or "decrease") if change and by_amount else None


def counted(term: Term) -> Range:
    """A number of times, hours or days, where 3/4 means "3 or 4" and no fraction."""
    number: Number = term.value
    low, high = number.over or (number.min, number.max)
    if not 0 < low <= high or low != int(low) or high != int(high):
        raise DoubtError("is not a count that can be followed", Cause.IMPLAUSIBLE)
    return Range(low, high)


def period_of(term: Term) -> tuple[int, str]:
    """A period's word as a count of a unit: a fortnight is 2 weeks."""
    if term.value == "second":
        raise DoubtError("seconds are no period of dosing", Cause.UNPLACED_WORDS)
    return (2, "week") if term.value == "fortnight" else (1, term.value)


def amount_of(number: Term, unit: Term | None) -> Amount:
    value: Number = number.value if number.kind == "NUMBER" else Number(1, 1)
    if value.min and value.max > WIDEST_RANGE * value.min:
        raise DoubtError("can be a range, or a count and a strength")
    if unit is None:
        return Amount(value.min, value.max, None)
    if unit.kind == "SPOON":
        if unit.value is None:
            raise DoubtError("a spoon's size is not given", Cause.INCOMPLETE)
        return Amount(value.min, value.max, "mL").scaled(unit.value)
    if unit.value == "%":
        raise DoubtError("is a strength, and no amount", Cause.UNPLACED_WORDS)
    return Amount(value.min, value.max, "mL" if unit.kind == "cc" else unit.value)


def amounts_in(terms: Terms) -> list[Amount]:
    """Each number with the unit that follows it."""
    starts = [place for place, term in enumerate(terms) if term.kind == "NUMBER"]
    ends = [*starts[1:], len(terms)]
    return [
        amount_of(terms[start], first(terms[start:end], "UNIT", "COUNT", "dose", "cc", "SPOON"))
        for start, end in zip(starts, ends, strict=False)
    ]
