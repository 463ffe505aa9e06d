"""Rules for how often, and on which days."""

from rxlucid.core.routes import Route
from rxlucid.directions.dosage import DAILY, ONE, WEEK, Amount, Cause, Duration, Frequency, Range
from rxlucid.directions.grammar.amounts import Dose, dose_meaning
from rxlucid.directions.grammar.lengths import Length
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, plain, rule
from rxlucid.directions.grammar.moments import daypart_moment
from rxlucid.directions.grammar.shared import (
    amount_of,
    amounts_in,
    counted,
    every,
    first,
    has,
    period_of,
    wording,
)
from rxlucid.directions.lexicon import Terms

ONCE_A_DAY = Frequency(ONE, ONE, "day")
EVERY_OTHER_DAY = Frequency(None, Range(2, 2), "day")
DAYS_BETWEEN = "on the days in between"
USUAL_HOURS = {4, 6, 8, 12}
OTHER_DAYS = ("other days",)
SHORTEST_PLAIN_HOURS = 4  # "6 hourly" is an interval; "2 hourly" may be a dose of 2.

define("N", "NUMBER|SLASHED")
define("OR_TO", "or|to|hyphen|dash|slash")
define("UP_TO", "(upto|max)?")
define("TIMES", "(ONCE <OR_TO> | <N> (times|x) <OR_TO>)? (ONCE | <N> (times|x) s?)")
define(
    "PER",
    """PERIODLY | hourly | (a|per|slash|<EVERY>|in a|in the|per a)? <PERIOD> s? (?! NUMBER <END>)
    | (a|per|slash|<EVERY>|in (a|all)?) NUMBER <PERIOD> | <EVERY> other PERIOD""",
)
_PERIODS = ("PERIOD", "d", "PERIODLY", "hourly")


def _times(terms: Terms) -> Range:
    """The count in "twice", "2 to 3 times", "once or twice" and "bd-tds"."""
    counts = [
        counted(term) if term.kind in ("NUMBER", "SLASHED") else Range(term.value or 1, term.value or 1)
        for term in every(terms, "NUMBER", "SLASHED", "ONCE", "FREQUENCY", "od", "qd")
    ]
    if len(counts) > 1 and counts[0].max >= counts[-1].min:
        raise DoubtError("is no range from low to high", Cause.CONFLICT)
    return Range(0 if has(terms, "upto", "max") else counts[0].min, counts[-1].max)


def _period(terms: Terms) -> tuple[Range, str]:
    size, unit = period_of(every(terms, *_PERIODS)[0])
    number = first(terms, "NUMBER", "SLASHED", "ORDINAL")
    if number is None:
        return (Range(2, 2) if has(terms, "other", "alternate") else ONE).scaled(size), unit
    if number.kind == "ORDINAL":
        return Range(number.value, number.value).scaled(size), unit
    if number.value.over == (1, 2):
        raise DoubtError("can mean a half, or 1 to 2")
    if number.value.style in ("mixed", "digits") and 0 < number.value.min == number.value.max:
        return Range(number.value.min, number.value.max).scaled(size), unit
    if number.value.style == "range" and number.value.min >= 1:  # "every 1.5 to 3 hours"
        return Range(number.value.min, number.value.max).scaled(size), unit
    return counted(number).scaled(size), unit


def _bare_dose(terms: Terms) -> Meaning:
    return dose_meaning(terms[:1], amount_of(terms[0], None))


@rule("(^|(?<=take)|(?<=VERB)) NUMBER (times|x) <PER>", dosed=False)
def _times_where_a_dose_belongs(terms: Terms) -> Meaning | list[Meaning]:
    number = terms[0].value
    if number.style == "dashed" or (terms[1].kind == "x" and number.max > 1):
        raise DoubtError("can be the dose, or how often to take it")
    return _times_in_period(terms)


@rule("<UP_TO> <TIMES> <PER>")
def _times_in_period(terms: Terms) -> Meaning:
    split = 1 + max(place for place, term in enumerate(terms) if term.kind in ("ONCE", "times", "x"))
    times, (period, unit) = _times(terms[:split]), _period(terms[split:])
    if unit == "hour" and period == Range(24, 24) and times != ONE:
        period, unit = ONE, "day"
    if unit in ("hour", "minute") and times.max > 1:
        raise DoubtError("can be doses in each period, or doses a day")
    uncounted = times == ONE and (period != ONE or unit == "hour")
    return Role.FREQUENCY, Frequency(None if uncounted else times, period, unit)


@rule("atleast (<TIMES> <PER>|FREQUENCY)", dosed=False)
def _least_often(terms: Terms) -> Meaning:
    """It has no upper end, so it is no count of doses."""
    return Role.CONDITION, wording(terms)


@rule("x NUMBER (PERIODLY | (a|per|slash) PERIOD)", dosed=True)
def _times_after_x(terms: Terms) -> Meaning:
    if terms[-1].value != "day" and terms[-1].kind == "PERIODLY":
        raise DoubtError("can be how many times, or the time between doses")
    return Role.FREQUENCY, Frequency(counted(terms[1]), *_period(terms[2:]))


@rule("<UP_TO> (ONCE | NUMBER times) (a|per|<EVERY>) DAYPART")
def _once_a_night(terms: Terms) -> list[Meaning]:
    if _times(terms).max > 1:
        raise DoubtError("are several doses in one part of the day", Cause.UNPLACED_WORDS)
    return [(Role.FREQUENCY, ONCE_A_DAY), (Role.MOMENT, daypart_moment(terms[-1].value))]


@rule("<UP_TO> qd (<OR_TO> FREQUENCY)?", locale="uk")
def _uk_qd(terms: Terms) -> Meaning:
    raise DoubtError("can mean once a day, or 4 times a day")


@rule(
    "<UP_TO> ((FREQUENCY|od|qd|ONCE) <OR_TO>)? FREQUENCY | <UP_TO> qd | (upto|max) od | FREQUENCY max <END>"
)
def _latin(terms: Terms) -> Meaning:
    return Role.FREQUENCY, Frequency(_times(terms), ONE, "day")


define("A_DAY", "PERIODLY | (a|per) PERIOD")


@rule("(PERIODLY | (ONCE|NUMBER times) <A_DAY>) (or|to) (FREQUENCY | (ONCE|NUMBER times) <A_DAY>)")
def _two_frequencies(terms: Terms) -> Meaning:
    """Once a day or twice a day."""
    split = next(place for place, term in enumerate(terms) if term.kind in ("or", "to"))
    low, high = _times(terms[:split]) if split > 1 else ONE, _times(terms[split:])
    if any(term.value != "day" for term in every(terms, *_PERIODS)) or low.max + 1 != high.min:
        raise DoubtError("are two schedules to choose from")
    return Role.FREQUENCY, Frequency(Range(low.min, high.max), ONE, "day")


plain("od", Role.OD)
plain("(?<=COUNT ROUTE) d (?= <END>|DIRECTED|ud|PRN|for|with)", Role.FREQUENCY, DAILY)


@rule("(?<=apply) <N> hourly", dosed=False)
@rule("PERIODLY | hourly | <EVERY> (other|alternate)? <PERIOD> | (on|at|in)? alternate PERIOD")
@rule("(a|per|slash) <PERIOD> (?! REL (?! NUMBER PERIOD)|later)", dosed=True)
@rule("<EVERY> (<N> (<PERIOD> s?|hourly) | ORDINAL PERIOD) intervals?")
@rule("at (<N> (<PERIOD>|hourly|PERIODLY) | PERIODLY) intervals")
@rule("x? <N> hourly intervals?", dosed=True)
def _interval(terms: Terms) -> Meaning:
    return Role.FREQUENCY, Frequency(None, *_period(terms))


@rule("every NUMBER (?=PRN) | ROUTE every NUMBER (?= PRN|x|for|<MARK>|$)", locale="us")
def _hours_left_out(terms: Terms) -> list[Meaning]:
    """In "q6 prn" and "po q12", hours are the one unit in use."""
    hours, routes = counted(terms[-1]), [(Role.ROUTE, term.value) for term in every(terms, "ROUTE")]
    if not {hours.min, hours.max} <= USUAL_HOURS or any(route is not Route.ORAL for _, route in routes):
        raise DoubtError("does not say minutes, hours or days", Cause.INCOMPLETE)
    return [*routes, (Role.FREQUENCY, Frequency(None, hours, "hour"))]


@rule("every UK_SPAN", locale="uk")
def _uk_interval(terms: Terms) -> Meaning:
    count, unit = terms[1].value
    return Role.FREQUENCY, Frequency(None, Range(count, count), unit)


@rule("upto (<EVERY> <N> <PERIOD> | <N> hourly | <EVERY> PERIOD | hourly)")
@rule("max (<EVERY> <N> <PERIOD> | <N> hourly)")
def _shortest_interval(terms: Terms) -> Meaning:
    return Role.FREQUENCY, Frequency(Range(0, 1), *_period(terms))


@rule("<EVERY> NUMBER <PERIOD>? (to|or|hyphen|dash) <EVERY> NUMBER <PERIOD>")
@rule("<EVERY> NUMBER <PERIOD> (to|or|hyphen) NUMBER <PERIOD>")
def _range_of_intervals(terms: Terms) -> Meaning:
    low, high = map(counted, every(terms, "NUMBER"))
    if len({term.value for term in every(terms, *_PERIODS)}) > 1 or low.max >= high.min:
        raise DoubtError("are two schedules to choose from")
    size, unit = period_of(terms[-1])
    return Role.FREQUENCY, Frequency(None, Range(low.min, high.max).scaled(size), unit)


@rule("NUMBER PERIODLY", dosed=True)
def _period_after_a_dose(terms: Terms) -> Meaning | list[Meaning]:
    """After a dose, "12 weekly" is an interval, but "2 daily" is another dose."""
    if terms[1].value != "day" and terms[0].value.max > 1:
        return _interval(terms)
    return _dose_and_period(terms)


@rule("<N> hourly", dosed=False)
def _hourly_before_any_dose(terms: Terms) -> Meaning:
    if terms[0].value.min < SHORTEST_PLAIN_HOURS and not terms[0].value.over:
        raise DoubtError("can be a dose each hour, or the hours between doses")
    return _interval(terms)


@rule("(?<=take) NUMBER PERIODLY", dosed=False, doses=True)
def _taken_each_period(terms: Terms) -> list[Meaning]:
    if terms[1].value not in ("day", "week") and terms[0].value.max > 1:
        raise DoubtError("can be a dose, or the time between doses")
    return [_bare_dose(terms), _interval(terms[1:])]


@rule("NUMBER PERIODLY", dosed=False, doses=True)
def _dose_and_period(terms: Terms) -> list[Meaning]:
    if terms[0].kind != "NUMBER" or (terms[1].value != "day" and terms[0].value.max > 1):
        raise DoubtError("can be a dose, or the time between doses")
    return [_bare_dose(terms), _interval(terms[1:])]


@rule("(^|(?<=take)) NUMBER d (?! NUMBER)", dosed=False, doses=True, locale="uk")
def _dose_and_d(terms: Terms) -> list[Meaning]:
    return [_bare_dose(terms), (Role.FREQUENCY, DAILY)]


@rule("(<EVERY> (other|alternate|ORDINAL|NUMBER) | (on|at|in)? alternate) DAYPART")
def _every_other_night(terms: Terms) -> list[Meaning]:
    number = first(terms, "NUMBER", "ORDINAL")
    days = Range(2, 2) if number is None else counted(number) if number.kind == "NUMBER" else None
    frequency = Frequency(None, days or Range(terms[1].value, terms[1].value), "day")
    return [(Role.FREQUENCY, frequency), (Role.MOMENT, daypart_moment(terms[-1].value))]


@rule(
    """(on|for)? upto? NUMBER (PERIOD|DAYPART) ((a|per|slash|<EVERY>|of the|of each|in the|in a) PERIOD
    | PERIODLY)"""
)
def _days_in_period(terms: Terms) -> Meaning | list[Meaning]:
    """3 days a week."""
    counted_unit = every(terms, "PERIOD", "DAYPART")[0]
    days = _times(terms)
    if counted_unit.value in ("hour", "minute"):
        return Role.CONDITION, "for " + " ".join(
            term.text for term in terms if term.kind not in ("for", "on")
        )
    is_run = counted_unit.value == "week" or (counted_unit.value == "day" and terms[0].kind == "for")
    if is_run and terms[-1].value == "month":  # "For 10 days each month" are days in a row.
        length = Length(Duration(days.min, days.max, counted_unit.value))
        return [(Role.DURATION, length), (Role.CYCLE, "of each month")]
    if counted_unit.value not in ("day", "night") or terms[-1].value not in ("week", "month"):
        raise DoubtError("is no count of days in a week or month", Cause.UNPLACED_WORDS)
    if terms[-1].value == "week" and days.max > len(WEEK):
        raise DoubtError("is more days than a week has", Cause.IMPLAUSIBLE)
    meanings: list[Meaning] = [(Role.DOSING_DAYS, Frequency(days, ONE, terms[-1].value))]
    return meanings + [(Role.MOMENT, daypart_moment("night"))] * (counted_unit.value == "night")


define("DAYS", "WEEKDAY ((comma and|comma|and|slash|plus|to|hyphen|dash|through)? on? WEEKDAY){0,6}")


def _weekdays(terms: Terms) -> tuple[str, ...]:
    named = [(place, WEEK.index(term.value)) for place, term in enumerate(terms) if term.kind == "WEEKDAY"]
    links = [terms[place - 1].kind for place, _ in named[1:]]
    days = {named[0][1]}
    for (_, before), (_, day), link in zip(named, named[1:], links, strict=False):
        if day in days:
            raise DoubtError("names a day twice", Cause.CONFLICT)
        # "Mon-Fri" is five days, but "Mon-Wed-Fri" is three.
        spans = link in ("to", "through") or (link in ("hyphen", "dash") and links.count(link) == 1)
        days |= {(before + gap) % 7 for gap in range((day - before) % 7 + 1)} if spans else {day}
    return tuple(WEEK[day] for day in sorted(days))


@rule("(on|<EVERY>|on <EVERY>|on a|from|at)? <DAYS> ((of? <EVERY>|of the) PERIOD)?")
def _on_weekdays(terms: Terms) -> Meaning:
    if terms[-1].kind == "PERIOD" and terms[-1].value != "week":
        raise DoubtError("gives weekdays with another period than the week", Cause.CONFLICT)
    if terms[0].kind == "from" and not has(terms, "to", "through", "hyphen"):
        return Role.CONDITION, f"starting {' and '.join(_weekdays(terms))}"
    return Role.WEEKDAYS, _weekdays(terms)


@rule("except on? <DAYS> | (?<=<MARK>) hold on? <DAYS> <END>")
def _except_weekdays(terms: Terms) -> Meaning:
    days = tuple(day for day in WEEK if day not in _weekdays(terms))
    if not days:
        raise DoubtError("leaves no day", Cause.CONFLICT)
    return Role.WEEKDAYS, days


@rule(
    "except (?= <VERB>? NUMBER (UNIT|COUNT)? (open NUMBER (UNIT|COUNT) total? close)? ROUTE? on? WEEKDAY)",
    dosed=True,
)
def _except_another_dose(terms: Terms) -> list[Meaning]:
    """1 daily except 2 on Sunday."""
    return [(Role.WEEKDAYS, OTHER_DAYS), (Role.AND, None)]


@rule("except on? <DAYS> comma? if? <VERB> NUMBER (UNIT|COUNT)? <END>", dosed=True)
def _except_days_of_another_dose(terms: Terms) -> list[Meaning]:
    """1 daily except on Sunday take 2."""
    dose = dose_meaning(terms, amounts_in(terms)[0])
    return [*_except_another_dose(terms), dose, (Role.WEEKDAYS, _weekdays(terms))]


@rule("(<EVERY> (other|ORDINAL) | on? alternate) WEEKDAY (?! of|in)")
def _every_other_weekday(terms: Terms) -> list[Meaning]:
    if any(term.value != 2 for term in every(terms, "ORDINAL")):
        raise DoubtError("can count the weeks, or the days of each month")
    return [(Role.FREQUENCY, Frequency(None, Range(2, 2), "week")), (Role.WEEKDAYS, _weekdays(terms))]


define("PLAIN_DOSE", "NUMBER (UNIT|COUNT)?")


@rule("<PLAIN_DOSE> (and|slash) <PLAIN_DOSE> every other PERIOD (?!NUMBER)", dosed=False, doses=True)
@rule(
    "<PLAIN_DOSE> take? PERIODLY? comma? alternate with <PLAIN_DOSE> (PERIODLY|every other? PERIOD)",
    dosed=False,
    doses=True,
)
@rule(
    "alternate (REL|with)? <PLAIN_DOSE> (and|with) <PLAIN_DOSE> (PERIODLY|every other? PERIOD)",
    dosed=False,
    doses=True,
)
@rule(
    "<PLAIN_DOSE> ROUTE? every other PERIOD comma? alternate with <PLAIN_DOSE> <END>", dosed=False, doses=True
)
@rule("<PLAIN_DOSE> ROUTE? PERIODLY comma? alternate with <PLAIN_DOSE> <END>", dosed=False, doses=True)
def _alternating(terms: Terms) -> list[Meaning]:
    """20 mg and 10 mg on alternate days."""
    one, other = amounts_in(terms)
    if (
        one.max == other.max
        or not one.min
        or not other.min
        or any(term.value != "day" for term in every(terms, *_PERIODS))
    ):
        raise DoubtError("is no pair of doses for alternate days")
    one = Amount(one.min, one.max, one.unit or other.unit)
    every_other: Meaning = (Role.FREQUENCY, EVERY_OTHER_DAY)
    second: list[Meaning] = [
        (Role.ALSO, None),
        (Role.DOSE, Dose(other)),
        every_other,
        (Role.CONDITION, DAYS_BETWEEN),
    ]
    routes = [(Role.ROUTE, term.value) for term in every(terms, "ROUTE")]
    return [(Role.DOSE, Dose(one)), *routes, every_other, *second]


plain("daysbetween", Role.CONDITION, DAYS_BETWEEN)
plain("(on|for)? otherdays", Role.WEEKDAYS, OTHER_DAYS)
plain("REDUNDANT", Role.ONLY, "weekdays")
