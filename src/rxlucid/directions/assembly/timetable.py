"""A step's doses a day and length, and whether they agree."""

import re
from functools import cache, lru_cache

from rxlucid.directions.assembly.dose import is_counted
from rxlucid.directions.assembly.draft import Draft, days_in, is_frequent
from rxlucid.directions.assembly.occasions import MEALS_A_DAY
from rxlucid.directions.dosage import (
    DAILY,
    DAYS_IN,
    ONE,
    SINGLE_DOSE,
    WEEK,
    Cause,
    Duration,
    Frequency,
    Range,
    Step,
    tidy,
)
from rxlucid.directions.grammar import Role
from rxlucid.directions.grammar.lengths import duration_in
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.lexicon import Terms

MOST_DOSES_A_DAY = 10
_COURSE = re.compile(
    r"treat for \d+ (day|week)s?|(complete|finish) (a |the )?(full )?\d+[ -](day|week) course", re.I
)


@cache
def _exactly(count: int) -> Range:
    return Range(count, count)


def _doses_on_a_dosing_day(draft: Draft) -> Range | None:
    """Check the count of named times against the frequency; returns the count on a day with doses."""
    step, frequency = draft.step, draft.step.frequency
    named = len(step.slots)
    meals = len(step.when) > (named or 1) or (
        not named and any(moment.nature == "meals" for _, moment, _ in draft.moments)
    )
    if frequency is None or frequency.period_days > 1:
        if frequency and frequency.times and frequency.times.max > 1 and named > 1:
            _disagree(draft)
        if meals:
            return (
                ONE.scaled(MEALS_A_DAY + named)
                if frequency is None and not step.weekdays and _has_only_meals_unnamed(draft)
                else None
            )
        if named:
            return _exactly(named)
        return ONE if frequency or step.weekdays or step.dosing_days else None
    per_day = frequency.per_day
    if not named:
        return _at_each_meal(draft) if meals and frequency.per_day == ONE else per_day
    if step.when[0].startswith("and "):
        return Range(per_day.min + named, per_day.max + named)
    if meals:
        if per_day.max == MEALS_A_DAY:
            return Range(per_day.min + named, per_day.max + named)
        named += MEALS_A_DAY
    if frequency == DAILY:
        spelled_daily = Role.FREQUENCY in draft.given
        if named > 1 and spelled_daily and _could_be_a_daily_total(draft):
            draft.reading.flag(
                Cause.AMBIGUOUS,
                "can be the amount each time, or for the day",
                draft.given.get(Role.DOSE),
                draft.given[Role.FREQUENCY],
            )
        return None if meals else _exactly(named)
    if per_day.max != named:
        _disagree(draft)
    return per_day


def _at_each_meal(draft: Draft) -> Range:
    """ "Daily with meals" is one dose, but "daily with each meal" is three."""
    step = draft.step
    if not any(moment.is_each_meal for _, moment, _ in draft.moments):
        if step.frequency == DAILY and step.dose and step.dose.unit == "unit" and step.verb != "take":
            draft.reading.flag(
                Cause.AMBIGUOUS, "can be the dose at each meal, or for the day", *draft.phrases
            )
        return ONE
    if step.frequency != DAILY or _could_be_a_daily_total(draft):
        _disagree(draft)
    return _exactly(MEALS_A_DAY)


def _has_only_meals_unnamed(draft: Draft) -> bool:
    """As in "after meals and at bedtime"."""
    natures = [
        moment.nature
        for link, moment, _ in draft.moments
        if not moment.slot and (link is Role.OR or moment.nature != "manner")
    ]
    return natures == ["meals"] and len(draft.step.when) == len(draft.step.slots) + 1


def _could_be_a_daily_total(draft: Draft) -> bool:
    order = [phrase.role for phrase in draft.phrases if phrase.role in (Role.FREQUENCY, Role.MOMENT)]
    dose = draft.step.dose
    return order[0] is Role.FREQUENCY and dose is not None and dose.max != 1


def _disagree(draft: Draft) -> None:
    named = draft.given.get(Role.MOMENT) or draft.given.get(Role.WEEKDAYS)
    draft.reading.flag(Cause.CONFLICT, "disagree on how often", draft.given.get(Role.FREQUENCY), named)


def _share_of_days(draft: Draft) -> Range:
    """The share of days on which there are doses."""
    step = draft.step
    spaced = step.frequency if step.frequency and step.frequency.period_days > 1 else None
    if spaced and step.dosing_days:
        _disagree(draft)
    spaced = spaced or step.dosing_days
    if not step.weekdays:
        return spaced.per_day if spaced else ONE
    named = len(step.weekdays)
    if spaced is None:
        return ONE.scaled(named / len(WEEK))
    weeks = spaced.period_days / len(WEEK)
    if spaced.times is None and spaced.unit == "week":
        if named > 1 and step.dose and step.dose.max > 1:  # The week's amount, or each day's?
            _disagree(draft)
        return ONE.scaled(named / len(WEEK) / weeks)
    if weeks != 1 or (spaced.times or ONE).max != named:
        _disagree(draft)
    return spaced.per_day


@lru_cache(maxsize=4096)
def _in_days(least: float, most: float, unit: str) -> Range:
    return Range(least, most).scaled(DAYS_IN[unit])


def _days(duration: Duration, per_day: Range | None, as_needed: bool) -> Range | None:
    if duration.unit != "dose":
        return _in_days(duration.min, duration.max, duration.unit)
    if duration == SINGLE_DOSE:
        return ONE
    if per_day is None or as_needed or not per_day.min:
        return None
    return Range(round(duration.min / per_day.max, 4), round(duration.max / per_day.min, 4)).scaled(1)


def share_last_timing(drafts: list[Draft]) -> None:
    """In "3 for 3 days, 2 for 3 days, 1 for 3 days every morning", the morning is every step's."""
    *earlier, last = drafts
    step = last.step
    is_timed = step.frequency or step.slots or Role.OD in last.given
    if last.closed or drafts[0].is_timed or not (step.duration and is_timed):
        return
    untimed = [
        one
        for one in earlier
        if one.step.duration and days_in(one.step.duration) > 1 and not (one.is_timed or one.step.is_pause)
    ]
    is_daily = step.frequency.per_day == ONE if step.frequency else step.slots
    is_plain = not (is_frequent(step) or step.weekdays or step.dosing_days or step.as_needed)
    if is_daily and is_plain and untimed == earlier:
        for draft in earlier:
            draft.step.frequency, draft.step.when, draft.step.slots = step.frequency, step.when, step.slots
            draft.moments = last.moments
    elif untimed:
        last.reading.flag(Cause.AMBIGUOUS, "can be about the last step, or about all", *last.phrases)


def settle_timing(draft: Draft) -> None:
    """Fill in `per_day` and `days`."""
    step, flag = draft.step, draft.reading.flag
    if step.is_pause:
        assert step.duration
        step.per_day, step.days = Range(0, 0), _days(step.duration, None, False)
        return
    if draft.moments and any(moment.daily for _, moment, _ in draft.moments):
        if (step.frequency and step.frequency.period_days > 1) and not step.weekdays:
            _disagree(draft)
        step.frequency = step.frequency or (None if step.weekdays or step.dosing_days else DAILY)
    if step.dosing_days and not step.frequency and not step.as_needed:
        step.frequency, step.dosing_days = step.dosing_days, None
    if len(step.weekdays) == 1 and not step.frequency and len(step.slots) < 2 and _says_every(draft):
        step.frequency = Frequency(None, ONE, "week")  # "On Friday" alone can be read as once.
    if draft.single:
        _settle_single(draft)

    if step.when or step.weekdays or step.dosing_days:
        count, share = _doses_on_a_dosing_day(draft), _share_of_days(draft)
        step.per_day = count and (
            count if share is ONE else Range(tidy(count.min * share.min), tidy(count.max * share.max))
        )
        if (
            step.per_day is None
            or (step.per_day.max > len(step.slots) and len(step.when) != len(step.slots))
            or (step.when[:1] and step.when[0].startswith("and "))
        ):
            step.slots = ()
    elif step.frequency:
        step.per_day = step.frequency.per_day
        hours = step.frequency.period.max if step.frequency.unit == "hour" else 0
        if (step.per_day.max > MOST_DOSES_A_DAY and step.frequency.unit == "day") or (
            hours > 24 and hours % 12
        ):
            flag(
                Cause.IMPLAUSIBLE,
                "is no usual schedule; it may be a range that lost its hyphen",
                draft.given.get(Role.FREQUENCY),
            )
        if step.frequency.unit in ("hour", "minute") and _is_a_rate(draft):
            flag(Cause.AMBIGUOUS, "is a rate of flow", *map(draft.given.get, (Role.DOSE, Role.FREQUENCY)))

    if step.per_day and step.frequency and step.frequency.unit in ("hour", "minute") and _is_by_day(draft):
        step.per_day = Range(0, step.per_day.max)  # The hours of sleep are not known.
    if draft.once_a_day and step.per_day is None and not step.when:
        step.per_day = ONE
    if (step.slots or step.weekdays) and not (step.frequency or step.duration) and _may_be_once(draft):
        step.per_day, draft.is_once, draft.reading.dosage.open_ended = None, True, True
    if Role.SOME_DAYS in draft.given:  # On days that cannot be counted.
        step.per_day, step.slots, draft.reading.dosage.open_ended = None, (), True
    if step.duration:
        draft.ends = True
        if step.conditions and (endless := [one for one in draft.phrases if one.value == "from then on"]):
            flag(
                Cause.CONFLICT, "gives a step both an end and none", draft.given.get(Role.DURATION), *endless
            )
        if step.duration == SINGLE_DOSE and len(step.slots) > 1:
            flag(Cause.CONFLICT, "disagree on how often", *map(draft.given.get, (Role.MOMENT, Role.DURATION)))
        if not step.frequency and (step.duration == SINGLE_DOSE or (not step.per_day and _is_one_day(step))):
            step.per_day = ONE
        step.days = _days(step.duration, step.per_day, step.as_needed)
        _check_length(draft, step.frequency)
    elif step.notes:
        _take_course_from_remarks(draft)
    if draft.moments:
        _settle_now(draft)


def _take_course_from_remarks(draft: Draft) -> None:
    """ "Treat for 7 days" gives the days, and stays on the label in its own words."""
    step, reading = draft.step, draft.reading
    for remark in (
        one for one in draft.phrases if one.role is Role.NOTE and _COURSE.fullmatch(one.value.text)
    ):
        if len(reading.dosage.steps) > 1:
            reading.flag(Cause.AMBIGUOUS, "can be the length of this step, or of all", remark)
        step.days = _days(duration_in(remark.terms), step.per_day, step.as_needed)


def _is_a_rate(draft: Draft) -> bool:
    """ "1,000 units/hr" runs in all the time, and is no dose to give every hour."""
    step, often = draft.step, draft.given.get(Role.FREQUENCY)
    if not (often and step.dose and has(often.terms[:1], "slash", "per", "a")):
        return False
    is_measured = not is_counted(step.dose.unit) and step.verb not in ("take", "drink")
    return is_measured and often.terms[-1].value in ("hour", "minute")


def _is_by_day(draft: Draft) -> bool:
    return Role.MOMENT in draft.given and any(
        term.value == "waking" for phrase in draft.phrases for term in phrase.terms
    )


def _may_be_once(draft: Draft) -> bool:
    """ "At night as a single dose" and "at bedtime the night before surgery" are no nightly doses."""
    if not (
        draft.single
        or draft.step.notes
        or draft.step.conditions
        or len(draft.moments) > len(draft.step.slots)
    ):
        return False
    if any(
        one.role is Role.NOTE and one.value.varies and _repeats_days_later(one.terms) for one in draft.phrases
    ):
        return True
    return (draft.single is not None and not draft.step.weekdays) or any(
        has(phrase.terms[:3], "DAYPART") or any(term.value == "occasion" for term in phrase.terms)
        for phrase in draft.phrases
        if phrase.role is Role.MOMENT and phrase.value.nature == "event"
    )


def _repeats_days_later(terms: Terms) -> bool:
    return has(terms, "repeat") and any(
        term.kind in ("PERIOD", "PERIODLY") and term.value in ("day", "week", "month") for term in terms
    )


def _says_every(draft: Draft) -> bool:
    days = draft.given.get(Role.WEEKDAYS)
    return days is not None and has(days.terms, "every", "each")


def _is_one_day(step: Step) -> bool:
    """Whether the step is one named day with one dose in it: "2 tablets on day 1"."""
    duration = step.duration
    return bool(
        duration
        and duration.first
        and (duration.max, duration.unit) == (1, "day")
        and not step.as_needed
        and not step.when
    )


def _settle_single(draft: Draft) -> None:
    step = draft.step
    if step.frequency is None and not step.slots and not step.weekdays:
        assert draft.single
        draft.set("duration", SINGLE_DOSE, draft.single)
    elif is_frequent(step):
        draft.reading.flag(
            Cause.CONFLICT, "disagree on how often", draft.given.get(Role.FREQUENCY), draft.single
        )
    else:
        step.how += ("as a single dose",)


def _check_length(draft: Draft, frequency: Frequency | None) -> None:
    step = draft.step
    if len(step.weekdays) == 1 and step.days and 1 < step.days.max < len(WEEK) and frequency in (None, DAILY):
        phrases = map(draft.given.get, (Role.WEEKDAYS, Role.DURATION))
        draft.reading.flag(Cause.AMBIGUOUS, "can be the only day with doses, or the first", *phrases)
    if frequency is None or step.days is None:
        return
    single = step.duration == SINGLE_DOSE
    if (single and frequency.per_day.max > 1) or (
        not single and frequency.period_days > max(step.days.max, 1)
    ):
        draft.reading.flag(
            Cause.CONFLICT,
            "leave no time for the doses",
            draft.given.get(Role.FREQUENCY),
            draft.given.get(Role.DURATION),
        )


def _settle_now(draft: Draft) -> None:
    """ "Now", "today" and "in 3 days" make a step of one day."""
    step = draft.step
    for _, moment, phrase in draft.moments:
        if moment.nature != "now":
            continue
        kind = phrase.terms[0].kind
        repeats = step.frequency is not None or step.weekdays or len(step.when) > 1
        if (repeats and (kind != "today" or step.per_day is None or step.per_day.max < 1)) or (
            step.days and step.days != ONE
        ):
            draft.reading.flag(Cause.AMBIGUOUS, "can be a dose of its own, or when the doses start", phrase)
        elif kind in ("in", "NUMBER", "a") and draft.joint is None:
            draft.reading.flag(Cause.AMBIGUOUS, "can be when to take it, or a total for that time", phrase)
        draft.ends, step.days, step.per_day = True, ONE, step.per_day or ONE
    if draft.ends and not step.slots and sum(has(one.terms, "today") for _, _, one in draft.moments) > 1:
        step.days, draft.reading.dosage.open_ended = None, True  # "today and tomorrow"
