"""Rules for times of day, meals and other occasions."""

from typing import NamedTuple

from rxlucid.directions.dosage import ONE, Amount, Cause, Frequency
from rxlucid.directions.grammar.amounts import Dose
from rxlucid.directions.grammar.matcher import DoubtError, Meaning, Role, define, rule
from rxlucid.directions.grammar.shared import every, first, has, wording
from rxlucid.directions.lexicon import Term, Terms

LARGEST_DOSE_BEFORE_AM = 4  # "1 am" is 1 in the morning; "8 am" is a time.
FIRST_TIME_OF_FOUR_DIGITS = 1000
_SLOT_ENDS = ((4, "night"), (11, "morning"), (14, "noon"), (17, "afternoon"), (21, "evening"), (24, "night"))


class Moment(NamedTuple):
    text: str
    nature: str  # "daypart", "clock", "meal", "meals" (3 a day), "food", "event", "manner" or "now".
    slot: str | None = None  # The part of the day, for one that comes once a day.
    daily: bool = False  # "every morning"
    bare: str | None = None  # Its wording where it shares the word before: "before lunch and dinner".
    may_hide_dose: bool = False

    @property
    def is_each_meal(self) -> bool:
        return self.nature == "meals" and not {"each", "every", "all"}.isdisjoint(self.text.split())


def daypart_moment(slot: str, daily: bool = False) -> Moment:
    text = f"in the {slot}" if slot in ("morning", "afternoon", "evening") else f"at {slot}"
    return Moment(text, "daypart", slot, daily)


@rule("the DAYPART (?= REL|of)")
def _of_an_occasion(terms: Terms) -> Meaning:
    """ "The night before" is one night, whatever follows."""
    return Role.MOMENT, Moment(wording(terms), "event")


@rule("(in|at|on|<EVERY>|per|a|at <EVERY>|in <EVERY>)? the? DAYPART s? times? | (in|at)? the? AMPM")
def _daypart(terms: Terms) -> Meaning:
    part = every(terms, "DAYPART", "AMPM")[0]
    if any(term.kind == "the" and term.text not in ("the", "your") for term in terms):
        return Role.MOMENT, Moment(wording(terms), "now")  # "this evening"
    moment = daypart_moment(part.value, has(terms, "every", "each", "per", "a"))
    return Role.MOMENT, moment._replace(bare="bedtime") if terms[0].text == "bedtime" else moment


@rule(
    "on (?= <END>|PRN|for|DIRECTED|CONDITION|SUPPLY|QUANTITY|to PURPOSE|and NUMBER)", dosed=True, locale="uk"
)
def _omni_nocte(terms: Terms) -> Meaning:
    return Role.MOMENT, daypart_moment("night", daily=True)


@rule("(?<=NUMBER) mane (?= (and|comma|plus)? NUMBER at DAYPART)", locale="uk")
def _mane(terms: Terms) -> Meaning:
    """1 m 1 n. Alone, an m can be a month."""
    return Role.MOMENT, daypart_moment("morning")


@rule("(?<=FREQUENCY|od|PERIODLY|DAYPART) cc", locale="uk")
def _cum_cibo(terms: Terms) -> Meaning:
    return Role.MOMENT, Moment("with food", "food")


@rule(
    """at? <EVERY>? (a|the)? (MEAL|MEALS) times? | at (tea times?|FOOD|<EVERY> FOOD)
    | tea (?= comma|and) | (?<=and|comma) tea | (?<=UNIT|NUMBER) tea (?=<END>|NUMBER)"""
)
def _at_meal(terms: Terms) -> Meaning:
    meal = every(terms, "MEAL", "MEALS", "tea", "FOOD")[0]
    text = wording(term for term in terms if term.kind != "at")
    nature = "meal" if meal.value else "meals" if meal.kind == "MEALS" else "event"
    return Role.MOMENT, Moment(f"at {text}", nature, meal.value, bare=None if has(terms, "at") else text)


define(
    "OFFSET", "(atleast|about|within|upto)? (NUMBER|a) (PERIOD|d) s? ((or|to) more|(to|or) NUMBER PERIOD)?"
)
define("AROUND", "((<OFFSET>|NEAR|now)? REL|NEAR? with) ((or|slash|and) (NEAR|now|<OFFSET>)? (REL|with))?")
define("WITHIN", "within (NUMBER|a) PERIOD (of|REL)")


def _opens_with_period(terms: Terms) -> bool:
    return terms[0].kind == "a" and terms[1].value in ("day", "week", "month") and terms[2].kind == "REL"


def _offset_moment(terms: Terms, nature: str, slot: str | None = None) -> Meaning:
    """In "1 1/2 hour before", "one half hour before" and "1-30 minutes before", a dose may hide."""
    number = terms[0].value if terms[0].kind == "NUMBER" else None
    may_hide_dose = number is not None and (
        number.style in ("mixed", "dashed")
        or number.max > 4 * number.min
        or (number.max < 1 and terms[0].width > 1)
    )
    return Role.MOMENT, Moment(wording(terms), nature, slot, may_hide_dose=may_hide_dose)


@rule("<AROUND> tea", locale="us")
def _with_tea(terms: Terms) -> Meaning:
    raise DoubtError("can be the drink, or the evening meal")


@rule(
    """(<AROUND>|<WITHIN>) (a|the|<EVERY>|all|ORDINAL|ADJ|SIDE){0,3} (MEAL|MEALS|FOOD|DAYPART|tea)
    (of the PERIOD | (?<=SIDE FOOD) <EVERY> PERIOD
    | (?<=FOOD|MEALS) comma? or <OFFSET> REL (?= <END>|for NUMBER|x|PRN)
    | (?<=MEAL|MEALS|FOOD) WORD (?=NOUN) NOUN
    | (?<=FOOD|MEAL|MEALS) (or|and) all? (other (NOUN|COUNT)|NOUN (?= <END>|for|to PURPOSE|PRN))
    | (?<=FOOD) comma? (VERB|DRINK) comma? (or|and) all? other (NOUN|COUNT))?"""
)
def _around_meal(terms: Terms) -> Meaning | list[Meaning]:
    if _opens_with_period(terms):  # "2 a day after meals"
        rest = _around_meal(terms[2:])
        return [
            (Role.FREQUENCY, Frequency(None, ONE, terms[1].value)),
            *(rest if isinstance(rest, list) else [rest]),
        ]
    meal = every(terms, "MEAL", "MEALS", "FOOD", "DAYPART", "tea")[0]
    if has(terms[-2:-1], "every", "each") and terms[-1].kind == "PERIOD":  # "after the same meal each day"
        return [_offset_moment(terms, "food"), (Role.FREQUENCY, Frequency(None, ONE, terms[-1].value))]
    if meal.value and (has(terms, "and") or any(term.text == "without" for term in terms)):
        raise DoubtError("can be one dose, or two")
    is_apart = any(term.text not in ("before", "after", "during") for term in every(terms, "REL"))
    every_meal = meal.kind == "MEALS" and not (
        is_apart
        or has(terms, "and", "slash", "WORD", "ADJ", "within", "atleast")
        or len(every(terms, "NUMBER", "a")) > 1
    )
    if meal.value == "any" and has(terms, "every", "each", "all"):  # "each large main meal"
        return _offset_moment(terms, "event")
    nature = (
        "daypart" if meal.kind == "DAYPART" else "meal" if meal.value else "meals" if every_meal else "food"
    )
    return _offset_moment(terms, nature, meal.value)


@rule("<AROUND> (the|<EVERY>|other){0,2} DAYPART ADJ? (NOUN|DRUG|dose|COUNT) (of <TOPIC>)?")
def _around_daily_event(terms: Terms) -> Meaning:
    """With your morning medicines."""
    if _opens_with_period(terms):
        raise DoubtError("can be how often, or how long before or after")
    return _offset_moment(terms, "daypart", every(terms, "DAYPART")[0].value)


@rule("<AROUND> (the|<EVERY>)? DAYPART (and|or|comma) DAYPART (MEALS|FOOD)")
@rule("<AROUND> (the|<EVERY>)? DAYPART (and|or|comma) MEAL")
def _around_two_meals(terms: Terms) -> list[Meaning]:
    """With morning and evening meals."""
    if _opens_with_period(terms):
        return [(Role.FREQUENCY, Frequency(None, ONE, terms[1].value)), *_around_two_meals(terms[2:])]
    split = max(place for place, term in enumerate(terms) if term.kind in ("and", "or", "comma"))
    head, tail = wording(terms[:split]), wording(terms[split + 1 :])
    return [
        (Role.MOMENT, Moment(head, "meal", terms[split - 1].value)),
        (Role.OR if terms[split].kind == "or" else Role.AND, None),
        (Role.MOMENT, Moment(tail, "meal", terms[split + 1].value)),
    ]


define("COUNTED", "(a|the|<EVERY>|all|other|ORDINAL|next|extra){0,3}")


@rule(
    """((NUMBER PERIOD (comma and|comma|and)){1,3} (?=NUMBER PERIOD REL) <AROUND>
    |<AROUND>|<WITHIN>|at (?=a|the|ORDINAL|<EVERY>|NOUN)) <COUNTED>
    (<TOPIC>|<VERB>|dose (of <TOPIC>)?|<ADVICE> (?= <END>)) (?<!take) (by atleast? NUMBER PERIOD)?"""
)
@rule(
    """(?<=MOMENT) within NUMBER PERIOD <END>
    | NUMBER PERIOD REL <END> | atleast NUMBER PERIOD from <COUNTED> <TOPIC> | <EVERY> ADJ? NOUN
    | <EVERY> times is (<VERB>|<ADVICE>) <END>
    | (on|in)? the? (DAYPART|PERIOD)
    ((REL|of) <COUNTED> <TOPIC>|(of|REL) (?= and|<END>))"""
)
def _event(terms: Terms) -> Meaning:
    if _opens_with_period(terms):
        raise DoubtError("can be how often, or how long before or after")
    return _offset_moment(terms, "event")


@rule("MOMENT")
def _listed(terms: Terms) -> Meaning:
    slot = None if terms[0].value == "waking" else terms[0].value
    return Role.MOMENT, Moment(terms[0].text, "daypart" if slot else "manner", slot)


@rule("SAME")
def _same_time(terms: Terms) -> list[Meaning]:
    """At the same time each day."""
    return [
        (Role.FREQUENCY, Frequency(None, ONE, terms[0].value)),
        (Role.MOMENT, Moment(terms[0].text, "manner")),
    ]


@rule("NEAR (?= in|at|on|MOMENT|<EVERY>|<OFFSET>|<VERB>)")
def _preferably(terms: Terms) -> Meaning:
    return Role.HEDGE, terms[0].text


@rule("now | today")
def _now(terms: Terms) -> Meaning:
    return Role.MOMENT, Moment(terms[0].text, "now")


@rule("(NUMBER|a) PERIOD later | in (NUMBER|a) PERIOD (times)? | about? (NUMBER|a) PERIOD intervals")
def _later(terms: Terms) -> Meaning:
    if terms[-1].kind == "intervals":
        return Role.CONDITION, wording(terms)
    return Role.MOMENT, Moment(wording(terms), "now")


def _clock(terms: Terms, half: Term | None) -> Moment:
    time = terms[0]
    if time.kind == "CLOCK":
        hour, minute, padded = time.value
    else:
        value = time.value.max
        hour, minute, padded = (
            (*divmod(value, 100), True) if value >= 100 else (int(value), round(value % 1 * 100), False)
        )
        if time.value.min != value or (value % 1 and minute not in (15, 30, 45)):
            raise DoubtError("is no single time of day")
    if minute > 59 or hour > 23 or (half and not 1 <= hour <= 12):
        raise DoubtError("is no time of day", Cause.IMPLAUSIBLE)
    if half:
        hour = hour % 12 + (12 if half.value == "evening" else 0)
    elif not padded and (hour <= 12 or (time.kind == "NUMBER" and time.value.max == hour)):
        raise DoubtError("can be in the morning, or in the evening")
    clock = f"{(hour - 1) % 12 + 1}{f':{minute:02}' if minute else ''} {'am' if hour < 12 else 'pm'}"
    return Moment(f"at {clock}", "clock", next(slot for end, slot in _SLOT_ENDS if hour < end), bare=clock)


define(
    "TIME",
    """(NUMBER oclock?|CLOCK) AMPM | CLOCK (PERIOD (?!REL))?
    | (?<=CLOCK and) NUMBER (?= <MARK>|$|PERIODLY|for)""",
)


@rule("(^|(?<=take)) NUMBER AMPM ((and|comma|plus)? NUMBER AMPM)?", dosed=False, doses=True)
def _dose_and_half_day(terms: Terms) -> list[Meaning]:
    """1 am and 2 pm."""
    meanings: list[Meaning] = []
    for number, half in zip(every(terms, "NUMBER"), every(terms, "AMPM"), strict=True):
        if not 0 < number.value.max <= LARGEST_DOSE_BEFORE_AM:
            raise DoubtError("can be a dose, or a time of day")
        meanings += [(Role.AND, None)] if meanings else []
        meanings.append((Role.DOSE, Dose(Amount(number.value.min, number.value.max, None))))
        meanings.append((Role.MOMENT, daypart_moment(half.value)))
    return meanings


@rule("at about? (<TIME> | NUMBER (PERIOD|<END>)) ((comma and|comma|and|plus|slash)? at? <TIME>){0,8}")
@rule("<TIME> ((comma and|comma|and|plus|slash)? at? <TIME>){0,8}")
def _clock_times(terms: Terms) -> list[Meaning]:
    if any(term.value != "hour" for term in every(terms, "PERIOD")):
        raise DoubtError("is no exact time of day", Cause.UNPLACED_WORDS)
    starts = [place for place, term in enumerate(terms) if term.kind in ("NUMBER", "CLOCK")]
    leading = terms[0]
    if leading.kind == "NUMBER" and leading.value.max <= LARGEST_DOSE_BEFORE_AM:
        raise DoubtError("can be a dose, or a time of day")
    meanings: list[Meaning] = []
    for start, end in zip(starts, [*starts[1:], len(terms)], strict=True):
        moment = _clock(terms[start:end], first(terms[start:end], "AMPM"))
        meanings += (
            [(Role.AND, None), (Role.MOMENT, moment)]
            if meanings
            else [
                (
                    Role.MOMENT,
                    moment._replace(
                        bare=None,
                        text=moment.text.replace("at ", "at about " if has(terms, "about") else "at "),
                    ),
                )
            ]
        )
    return meanings


@rule(
    """at CLOCK (comma CLOCK){0,4} (comma NUMBER){1,6} (comma? and NUMBER)?
    (?= $|period|PERIODLY|and NUMBER COUNT)""",
    dosed=True,
)
def _times_without_colons(terms: Terms) -> list[Meaning]:
    """At 0700, 1100, 1500."""
    times = [term.value.max for term in every(terms, "NUMBER")]
    is_list = len(every(terms, "CLOCK", "NUMBER")) > 2  # In "500 mg at 0800, 1000", the 1000 can be a dose.
    if not is_list or times != sorted(set(times)) or times[0] < FIRST_TIME_OF_FOUR_DIGITS:
        raise DoubtError("can be times of day, or doses")
    return _clock_times(terms)


@rule("(?<=AMPM comma at DAYPART) (comma|and) <TIME> ((comma and|comma|and) <TIME>){0,6}")
def _times_after_noon(terms: Terms) -> list[Meaning]:
    """At 8 am, noon and 4 pm."""
    return [(Role.AND, None), *_clock_times(terms)]
