"""Rules for ceilings."""

import re
from typing import NamedTuple

from rxlucid.directions.dosage import DAYS_IN, Cause, Limit, tidy
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, rule
from rxlucid.directions.grammar.shared import Note, amounts_in, counted, every, first, has, period_of, wording
from rxlucid.directions.lexicon import Terms


class Cap(NamedTuple):
    limit: Limit
    up_to: bool = False  # "up to 8 a day", which can also be a dose to rise to.


define("CEILING", "(NUMBER <ANY_UNIT>? s? (open? NUMBER <ANY_UNIT> close?)? total?)")
define(
    "WINDOW",
    """PERIODLY | (a|per|slash|<EVERY>|in|in a|in all|within|within a|within all|per a|in the) NUMBER?
    <PERIOD> s? window? | slash NUMBER <END> | (?<=COUNT) NUMBER <PERIOD> | (?<=UNIT) NUMBER <PERIOD>
    | (?<=COUNT) PERIOD""",
)
define(
    "SCOPE", "(per|for <EVERY>|in a|slash|<EVERY>) (CONDITION{1,2}|course|dose|DAYPART) | STANDING | total"
)
define(
    "MAX",
    """((?<=<MARK>) (PERIODLY dose?)? max|(to a?)? max|mdd)
    (total|dose|amount|PERIODLY|COUNT|of|is|colon|equals |dash|hyphen|to|hash){0,4}""",
)


def _window(terms: Terms) -> float | None:
    period = first(terms, "PERIOD", "d", "PERIODLY")
    if period is None:
        if has(terms, "NUMBER") and has(terms, "slash"):
            if terms[-1].text != "24":
                raise DoubtError("is a ceiling with no clear period")
            return 1
        return None
    size, unit = period_of(period)
    number = first(terms, "NUMBER")
    count = counted(number) if number else None
    if count and count.min != count.max:
        raise DoubtError("is a ceiling with no one period")
    return tidy((count.max if count else 1) * size * DAYS_IN[unit])


def _caps(terms: Terms, start: int, end: int, days: float | None, scope: str | None = None) -> list[Meaning]:
    amounts = amounts_in(terms[start:end])
    if any(amount.min != amount.max or amount.max == 0 for amount in amounts):
        raise DoubtError("is no single ceiling")
    if (
        len(amounts) > 1
        and (amounts[0].unit == amounts[1].unit or not amounts[0].unit)
        and not has(terms, "open")
    ):
        raise DoubtError("gives two numbers for one ceiling")
    named = first(terms[:start], "COUNT")
    return [
        (
            Role.LIMIT,
            Cap(
                Limit(one.max, one.unit or (named.value if named else None), days, scope), has(terms, "upto")
            ),
        )
        for one in amounts
    ]


@rule("<MAX> <CEILING> (<WINDOW> (total <END>)?|<SCOPE>)? | <MAX> NUMBER (times|x) (<SCOPE>|<END>)")
@rule("upto (total|a max)? <CEILING> (<WINDOW> (total <END>)?|<SCOPE>) | upto NUMBER dose", dosed=True)
@rule(
    "<CEILING> (<WINDOW> max | max <WINDOW> | mdd | max) (?! colon? NUMBER|ONCE|FREQUENCY|dose|of|PERIODLY)",
    dosed=True,
)
def _ceiling(terms: Terms) -> list[Meaning]:
    start = end = next(place for place, term in enumerate(terms) if term.kind == "NUMBER")
    inside = ("NUMBER", "UNIT", "COUNT", "dose", "cc", "SPOON", "s", "open", "close")
    while end < len(terms) and terms[end].kind in inside:
        end += 1
    if end < len(terms) and terms[end].kind in ("PERIOD", "d") and terms[end - 1].kind == "NUMBER":
        end -= 1  # "8 tablets 24 hours"
    if start == end:
        raise DoubtError("is no ceiling", Cause.UNPLACED_WORDS)
    tail = tuple(term for term in terms[end:] if term.kind not in ("max", "mdd", "times", "x"))
    windows = {_window(terms[:start]), _window(tail), 1 if has(terms, "mdd") else None} - {None}
    if len(windows) > 1:
        raise DoubtError("gives two periods for one ceiling", Cause.CONFLICT)
    if any(term.text != "at a time" for term in every(tail, "STANDING")):
        raise DoubtError("is no period for a ceiling", Cause.UNPLACED_WORDS)
    if windows and has(tail, "DAYPART"):
        raise DoubtError("gives two periods for one ceiling", Cause.CONFLICT)
    days = windows.pop() if windows else None
    scope = wording(tail).replace("/", "per ").removeprefix("total") if tail and days is None else None
    if has(terms, "times", "x"):
        return [(Role.LIMIT, Cap(Limit(counted(terms[start]).max, "dose", days, scope or None)))]
    return _caps(terms, start, end, days, scope or None)


@rule("(<MAX>|(?<=comma) upto) <CEILING> (<WINDOW>|<SCOPE>) comma? (or|and) <CEILING> <WINDOW>")
@rule("<MAX> <CEILING> (<WINDOW>|per dose) comma <CEILING> <WINDOW> <END>")
def _two_ceilings(terms: Terms) -> list[Meaning]:
    link = first(terms, "or", "and") or every(terms, "comma")[0]
    split = terms.index(link)
    if link.kind == "comma" and terms[-1].value not in ("week", "month") and terms[split - 1].kind != "dose":
        raise DoubtError("can be a second ceiling, or another dose")
    one, other = tuple(term for term in terms[:split] if term.kind != "comma"), terms[split + 1 :]
    if not has(other, "UNIT", "COUNT", "dose", "cc", "SPOON"):  # "1 dose a day or 8 a month"
        place = one.index(every(one, "NUMBER")[0]) + 1
        other = (other[0], *every(one[place : place + 1], "COUNT", "dose"), *other[1:])
    return _ceiling(one) + _ceiling(other)


@rule("max (on|to|for)? NUMBER (PERIOD|DAYPART) ((a|per|slash|<EVERY>|in a|in all) PERIOD|PERIODLY)")
def _most_days(terms: Terms) -> Meaning:
    """No more than 2 days a week."""
    counts_hours = every(terms, "PERIOD", "DAYPART")[0].value in ("hour", "minute")
    return Role.NOTE, Note(wording(terms).replace("/", " a "), closed=True, forbids_days=not counts_hours)


@rule("max <CEILING> <WINDOW> (comma? (or|and)|comma) NUMBER PERIOD (a|per|slash) PERIOD")
@rule("<MAX> <CEILING> <WINDOW> comma? or with <COUNTED> <TOPIC>")
def _ceiling_and_prohibition(terms: Terms) -> list[Meaning]:
    """No more than 8 a day, or with other paracetamol products."""
    split = terms.index(first(terms, "or", "and") or every(terms, "comma")[0])
    ceiling, rest = (
        _ceiling(tuple(term for term in terms[:split] if term.kind != "comma")),
        terms[split + 1 :],
    )
    if rest[0].kind == "with":
        return [*ceiling, (Role.NOTE, Note(f"do not take {wording(rest)}", closed=True))]
    return [*ceiling, _most_days((terms[0], *rest))]


@rule("max NUMBER UNIT of? total? DRUG (from all NOUN)? <WINDOW> (from all NOUN)?")
@rule("max NUMBER UNIT (of? DRUG)? <WINDOW>? (of? DRUG)? from all NOUN <WINDOW>?")
@rule("max NUMBER (UNIT|COUNT) (per|(to|on|in) (each|all NUMBER?)) <PART> <WINDOW> <END>")
def _ceiling_of_another_amount(terms: Terms) -> Meaning:
    """It counts other products too, or only one site, so no daily dose follows from it."""
    words = re.sub(r"/(?=\d)", " in ", wording(terms)).replace("/", " a ")
    return Role.NOTE, Note(words, closed=True, varies=True)


@rule("not <VERB> COMPARE <CEILING> <WINDOW> | not COMPARE <CEILING> <WINDOW>")
def _not_more_than(terms: Terms) -> list[Meaning]:
    if every(terms, "COMPARE")[0].value != "above":
        raise DoubtError("is no ceiling", Cause.UNPLACED_WORDS)
    return _ceiling(terms)


@rule("(atleast|leave atleast|leave) NUMBER PERIOD (intervals|REL dose)")
def _least_gap(terms: Terms) -> Meaning:
    if has(terms, "REL") and every(terms, "REL")[0].text != "between":
        return Role.CONDITION, wording(terms)
    return Role.CONDITION, f"at least {wording(every(terms, 'NUMBER', 'PERIOD'))} apart"
