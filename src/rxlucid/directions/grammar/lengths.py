"""Rules for how long a step lasts, and for what comes after it."""

from dataclasses import replace
from typing import NamedTuple

from rxlucid.directions.dosage import AT_MOST, SINGLE_DOSE, Cause, Duration
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, plain, rule
from rxlucid.directions.grammar.shared import Note, counted, every, first, has, period_of, wording
from rxlucid.directions.lexicon import Terms

HOURS_IN_DAY = 24


class Length(NamedTuple):
    duration: Duration
    # "for" where the source says so; "bare" for "7 days" alone; "once" for a word that may start a
    # frequency ("once in the morning"); "after" for "after 2 weeks", the length of the step before;
    # "count" for "x 4"; "from" for "day 8 onward", which has a start and no end.
    said: str = "for"


def duration_in(terms: Terms) -> Duration:
    if span := first(terms, "UK_SPAN"):
        count, unit = span.value
        return Duration(0 if has(terms, "upto", "max") else count, count, unit)
    number, word = first(terms, "NUMBER", "SLASHED"), every(terms, "PERIOD", "d", "DAYPART", "dose")[-1]
    if word.kind == "DAYPART" and word.value != "night":
        raise DoubtError("is no length of time", Cause.UNPLACED_WORDS)
    if number and number.kind == "NUMBER" and number.value.over == (1, 2):
        raise DoubtError("can mean a half, or 1 to 2")
    size, unit = period_of(word)
    low, high = (counted(number).min, counted(number).max) if number else (1, 1)
    return Duration(0 if has(terms, "upto", "max") else low * size, high * size, unit)


define("LENGTH", "(NUMBER|SLASHED|a) (more|next|extra)? (PERIOD|d|DAYPART|dose) s?")
define("FOR", "(for|x|times|for x) (total|the ORDINAL|ORDINAL|the next|a? (next|extra))? (upto|max)? | total")


@rule("<FOR> UK_SPAN | UK_SPAN (course)?", locale="uk")
@rule("<FOR> <LENGTH> (total|more|course)? | for (the ORDINAL|ORDINAL|the next|next) PERIOD")
@rule("(for a|as a|a)? NUMBER PERIOD course | course of <LENGTH> | lasting (is|colon|of)? <LENGTH>")
def _length(terms: Terms) -> Meaning:
    ordinal = first(terms, "ORDINAL")
    if ordinal and ordinal.value != 1:
        return _numbered(terms)
    if not has(terms, "UK_SPAN"):
        unit = every(terms, "PERIOD", "d", "DAYPART", "dose")[-1].value
        number = first(terms, "NUMBER")
        short = unit == "hour" and (number is None or number.value.max < HOURS_IN_DAY)
        if short or unit in ("second", "minute"):  # How long to keep it on, and not how long to go on.
            return Role.CONDITION, f"for {wording(terms[1:])}"
    duration = duration_in(terms)
    if ordinal and duration.min == duration.max and duration.unit in ("day", "week", "month"):
        duration = replace(duration, first=1)
    return Role.DURATION, Length(duration)


@rule("(for|x) NUMBER (PERIOD|d|dose) max (?= $|period (?!NUMBER))")
def _length_at_most(terms: Terms) -> Meaning:
    """For 3 doses max."""
    return _length((terms[0], terms[-1], *terms[1:-1]))


@rule(
    "(?! (^|(?<=take)) NUMBER d) NUMBER (PERIOD|d) s? (total|more)? | (upto|max) (for|x)? NUMBER (PERIOD|d)"
)
def _bare_length(terms: Terms) -> Meaning:
    duration = duration_in(terms)
    if duration.unit in ("minute", "hour"):
        if has(terms, "upto", "max"):
            return Role.CONDITION, f"for {wording(term for term in terms if term.kind not in ('for', 'x'))}"
        raise DoubtError("can be the time between doses, or how long they go on")
    return Role.DURATION, Length(duration, "for" if has(terms, "upto", "max") else "bare")


@rule("(?<!NUMBER) x NUMBER (?! <ANY_UNIT>|<PERIOD>|PERIODLY|hourly|times|x|SUPPLY)")
def _times_in_all(terms: Terms) -> Meaning:
    doses = counted(terms[1])
    return Role.DURATION, Length(Duration(doses.min, doses.max, "dose"), "for" if doses.max == 1 else "count")


@rule("NUMBER x <END>", dosed=True)
@rule("ONCE | NUMBER times")
def _once(terms: Terms) -> Meaning:
    if (terms[0].value if terms[0].kind == "ONCE" else terms[0].value.max) != 1:
        raise DoubtError("says how many times, but not in what period", Cause.INCOMPLETE)
    return Role.DURATION, Length(SINGLE_DOSE, "once")


plain("single", Role.DURATION, Length(SINGLE_DOSE, "single"))


@rule("(on|for|in|from)? (PERIOD|d) hash? NUMBER (through PERIOD? NUMBER | (to|hyphen|and) PERIOD NUMBER)?")
@rule(
    """(on|for) PERIOD NUMBER (comma NUMBER){0,6} comma? and NUMBER
    (?! <ANY_UNIT>|PERIODLY|FREQUENCY|on|at|in|DAYPART|PERIOD|every|ONCE|NUMBER)"""
)
@rule(
    """(on|in|for|from)? (the? ORDINAL PERIOD|PERIOD NUMBER)
    (and? thereafter|(plus|and? on|and REL) (?=colon))?"""
)
def _numbered(terms: Terms) -> Meaning:
    """On day 1; days 2 to 5; the second week."""
    unit = every(terms, "PERIOD", "d")[0].value
    ordinal = first(terms, "ORDINAL")
    ends = [counted(term) for term in every(terms, "NUMBER")]
    low, high = (ordinal.value, ordinal.value) if ordinal else (ends[0].min, ends[-1].max)
    days = [end.max for end in ends]
    is_list = has(terms, "and") and days != list(range(int(low), int(high) + 1))
    if is_list and unit == "day" and terms[0].kind == "on" and days and days == sorted(set(days)):
        return Role.SOME_DAYS, wording(terms)  # "on days 1, 8 and 15"
    if (
        unit not in ("day", "week", "month")
        or low > high
        or any(term.text != "after" for term in every(terms, "REL"))
        or is_list
    ):
        raise DoubtError("is no run of days or weeks", Cause.UNPLACED_WORDS)
    if (terms[0].kind == "from" or has(terms[1:], "thereafter", "plus", "REL", "on")) and low == high:
        return Role.DURATION, Length(Duration(0, 0, unit, int(low)), "from")
    return Role.DURATION, Length(Duration(high - low + 1, high - low + 1, unit, int(low)))


@rule("(on|for|from)? cycle PERIOD NUMBER (through NUMBER)?")
def _cycle_days(terms: Terms) -> list[Meaning]:
    return [_numbered(terms), (Role.CYCLE, "of the cycle")]


@rule("(on|for)? (the next|next) PERIOD")
def _next_day(terms: Terms) -> Meaning:
    return Role.DURATION, Length(duration_in(terms))


@rule("(of|in|per|<EVERY>|out of) (<EVERY>|the|a)? (NUMBER PERIOD)? cycle")
@rule("(of|out of) (<EVERY>|the|a)? NUMBER? PERIOD")
def _of_each_cycle(terms: Terms) -> Meaning:
    return Role.CYCLE, wording(terms)


@rule("for NUMBER (PERIOD|DAYPART) (out of|in) <EVERY>? NUMBER <END>", dosed=True)
@rule(
    "(?<!and|plus|then|take) for? NUMBER PERIOD? (out of|in|in <EVERY>) <EVERY>? NUMBER PERIOD cycle?",
    dosed=True,
)
def _days_out_of(terms: Terms) -> list[Meaning]:
    """21 days out of 28."""
    on, whole = map(counted, every(terms, "NUMBER"))
    periods = every(terms, "PERIOD", "DAYPART")
    units = {term.value for term in periods}
    if (
        len(units) > 1
        or not units <= {"day", "night", "week", "month", "fortnight"}
        or on.min != on.max
        or on.max >= whole.min
    ):
        raise DoubtError("is no part of a cycle", Cause.UNPLACED_WORDS)
    size, unit = period_of(periods[0])
    off = (whole.max - on.max) * size
    return [
        (Role.DURATION, Length(Duration(on.max * size, on.max * size, unit))),
        (Role.PAUSE, Duration(off, off, "day" if unit == "night" else unit)),
        (Role.ENDING, "repeat"),
    ]


define("THEN_OR_AND", "comma? (then|and|slash|with)?")


@rule(
    """for? NUMBER PERIOD on <THEN_OR_AND> NUMBER PERIOD? off
    | on for? NUMBER PERIOD <THEN_OR_AND> off for? NUMBER PERIOD"""
)
def _on_and_off(terms: Terms) -> Meaning | list[Meaning]:
    (on, off), periods = map(counted, every(terms, "NUMBER")), every(terms, "PERIOD")
    if any(period.value in ("hour", "minute", "second") for period in periods):
        (_, on_unit), (_, off_unit) = period_of(periods[0]), period_of(periods[-1])
        on_text, off_text = (term.text for term in every(terms, "NUMBER"))
        return Role.CONDITION, f"{on_text} {on_unit}s on and {off_text} {off_unit}s off"
    (on_size, on_unit), (off_size, off_unit) = period_of(periods[0]), period_of(periods[-1])
    return [
        (Role.DURATION, Length(Duration(on.min * on_size, on.max * on_size, on_unit))),
        (Role.PAUSE, Duration(off.min * off_size, off.max * off_size, off_unit)),
        (Role.ENDING, "repeat"),
    ]


@rule("(then|and|with)? (take|is)? a? ((NUMBER|a) PERIOD s? (pause|off|free) intervals?|NUMBER pause PERIOD)")
@rule("(then|and) (stop|off|hold|(take|is)? a? pause) (for|x|of)? (NUMBER|a) PERIOD off?")
@rule("(then|and|with) (take|is)? a pause PERIOD | (?<=PERIOD comma) off NUMBER PERIOD <END>")
@rule("(stop|off|a? pause) (for|x|of) (NUMBER|a) PERIOD (?! REL|if)")
def _pause(terms: Terms) -> Meaning:
    duration = duration_in(terms)
    if duration.unit == "hour" and duration.max < HOURS_IN_DAY and terms[-1].kind in ("off", "pause", "free"):
        return Role.NOTE, Note(wording(terms).replace("break", "off"), closed=True)
    if duration.unit in ("hour", "minute"):
        raise DoubtError("is a pause of less than a day", Cause.UNPLACED_WORDS)
    return Role.PAUSE, duration


@rule(
    "(then|and)? (next course is?)? repeat (the? course)? REL a? NUMBER PERIOD (pause intervals?|intervals)"
)
def _repeat_after_pause(terms: Terms) -> list[Meaning]:
    if every(terms, "REL")[0].text != "after":
        raise DoubtError("does not say when to repeat", Cause.UNPLACED_WORDS)
    return [_pause(terms), (Role.ENDING, "repeat")]


@rule("(then|and|with)? (take|is)? a? NUMBER PERIOD (pause|off|free) restart")
def _pause_and_restart(terms: Terms) -> list[Meaning]:
    return [_pause(terms), (Role.ENDING, "repeat")]


@rule("(then|and)? stop REL NUMBER PERIOD <END>")
def _stop_after(terms: Terms) -> list[Meaning]:
    if every(terms, "REL")[0].text != "after":
        raise DoubtError("does not say when to stop", Cause.UNPLACED_WORDS)
    return [(Role.DURATION, Length(duration_in(terms))), (Role.ENDING, "stop")]


plain("(then|and) (stop|off) (<END> | (?=SUPPLY|QUANTITY|max|mdd|for CONDITION))", Role.ENDING, "stop")
plain("(?<=PERIOD comma) stop (?= period|$)", Role.ENDING, "stop")
plain("(then|and)? repeat (the? (cycle|course))? <END>", Role.ENDING, "repeat")
plain(
    "then (continue (the? ADJ (?=NUMBER))?)? | continue (?! <END>|(?<=<MARK> continue) for <LENGTH> <END>)",
    Role.THEN,
)
plain("(?<!<MARK>) continue <END>", Role.CONDITION, "from then on")
plain("((?<=<MARK>) | and) continue (?= for <LENGTH> <END>)", Role.COURTESY)
plain("thereafter", Role.CONDITION, "from then on")


@rule(
    """(then|and)? may? (is|STANDING|HOW){0,2} (CHANGE|reduce) (the? dose)? (HOW|STANDING)?
    (to|upto|to max|max) (?=NUMBER|FREQUENCY|ONCE|PERIODLY|<EVERY>|a|od|qd)"""
)
def _change(terms: Terms) -> list[Meaning]:
    change = every(terms, "CHANGE", "reduce")[0].value or "decrease"
    if change == "adjust" or has(terms, "max"):
        raise DoubtError("gives a goal, but not the steps to it", Cause.INCOMPLETE)
    lead = f"may {change}" if has(terms, "may") or has(terms, "upto") else change
    manner: list[Meaning] = [(Role.CONDITION, term.text) for term in every(terms, "HOW", "STANDING")]
    return [(Role.CHANGE, lead), *manner, *[(Role.CONDITION, AT_MOST)] * has(terms, "upto")]


@rule("REL (NUMBER|a) (PERIOD|d) (?! REL|of)")
@rule("REL UK_SPAN (?! REL|of)", locale="uk")
def _after(terms: Terms) -> Meaning:
    if has(terms, "UK_SPAN") and (terms[0].text != "after" or terms[-1].value[1] != "week"):
        raise DoubtError("can be a length of time, or a date")
    if terms[0].text != "after" or terms[-1].value in ("second", "minute", "hour"):
        return Role.CONDITION, wording(terms)
    return Role.DURATION, Length(duration_in(terms), "after")
