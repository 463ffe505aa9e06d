"""What frequencies, times and lengths do to a step."""

from rxlucid.directions.assembly.draft import WORDED_LINKS, Draft, days_in, is_clause, is_part_of
from rxlucid.directions.dosage import (
    DAILY,
    ONE,
    SINGLE_DOSE,
    Amount,
    Cause,
    Duration,
    Frequency,
    Limit,
    Step,
)
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has, wording
from rxlucid.directions.render import duration_text

_LISTS_MOMENTS = frozenset({Role.AND, Role.MOMENT, Role.COMMA, Role.OR})
_MANNER = frozenset({Role.HOW, Role.DEVICE, Role.MOMENT, Role.SITE})


def on_frequency(draft: Draft, phrase: Phrase) -> None:
    step, new, old = draft.step, phrase.value, draft.step.frequency
    if draft.link and draft.last and _is_days_away(draft.last) and old is None:
        draft.reading.flag(Cause.AMBIGUOUS, "can be one step, or two in turn", draft.last, phrase)
    duration = step.duration if draft.last and draft.last.role is Role.DURATION else None
    if duration and new.times is None and draft.is_timed and is_part_of(duration, new):
        draft.finish_length(wording(phrase.terms))  # "for 5 days each month"
        draft.reading.dosage.open_ended = True
    elif old and old == new and draft.last and draft.last is draft.total and draft.link is None:
        *others, total = step.conditions  # "(175 mg total twice a day)" is no total for the day.
        step.conditions = (*others, f"{total.removesuffix(')')} {wording(phrase.terms)})")
    elif old and old == new and draft.link is None and _ends_in_an_amount(draft.last):
        draft.extend_last(wording(phrase.terms))  # "with 100 mg for a total of 125 mg twice a day"
    elif old is None or old == new:
        step.frequency = new
        if len(phrase.terms) == 1 and new.period_days > 1 and _may_not_be_the_doses(draft):
            draft.reading.flag(
                Cause.AMBIGUOUS, "can be how often it is taken, or dispensed or checked", phrase
            )
    elif new.times and new.times.min == 0 and not (old.times and old.times.min == 0):
        _limit_doses(draft, new)
    elif old.times and old.times.min == 0 and new.times is None and new != DAILY:
        step.frequency = new
        _limit_doses(draft, old)
    elif old.per_day == new.per_day:  # The one that says more stays.
        step.frequency = new if new.unit == "hour" or old == DAILY else old
    elif old == DAILY and new.period_days <= 1 and any(one.role is Role.DIVIDED for one in draft.phrases):
        step.frequency = new  # "40 mg a day divided every 8 hours"
    elif new == DAILY and old.period_days <= 1:
        pass
    elif old.times and old.period_days == 1 and new.times is None and new.period_days == 2:
        step.dosing_days = new
    else:
        draft.clash(phrase)


def _ends_in_an_amount(phrase: Phrase | None) -> bool:
    """Whether it is carried over in words, and names another amount or medicine last."""
    return phrase is not None and (phrase.role is Role.COMPANION or has(phrase.terms[-1:], "DRUG"))


def _is_days_away(phrase: Phrase) -> bool:
    """As in "2 days before travel, daily while there"."""
    return (
        phrase.role is Role.MOMENT
        and has(phrase.terms, "REL")
        and any(term.kind == "PERIOD" and term.value in ("day", "week") for term in phrase.terms[:2])
    )


def _may_not_be_the_doses(draft: Draft) -> bool:
    """Whether a trailing "weekly" can be about something else: "1 mane weekly", "as per INR weekly"."""
    step, last = draft.step, draft.last
    if step.weekdays:
        return False
    if last and last.role is Role.CONDITION and has(last.terms[-1:], "NOUN", "SCALE"):
        return True
    is_whole = step.as_needed or any(one.slot for _, one, _ in draft.moments)
    return is_whole and (draft.reading.locale == "uk" or draft.link is Role.FULL_STOP)


def _limit_doses(draft: Draft, ceiling: Frequency) -> None:
    assert ceiling.times
    limit = Limit(ceiling.times.max, "dose", ceiling.period_days)
    if limit not in draft.reading.dosage.limits:
        draft.reading.dosage.limits += (limit,)


def on_moment(draft: Draft, phrase: Phrase) -> None:
    step, moment, last = draft.step, phrase.value, draft.last
    is_of_remark = moment.nature == "event" and last and last.role is Role.NOTE and draft.link is None
    if is_of_remark and draft.extend_note(f" {moment.text}"):  # "shake well before use"
        return
    if len(phrase.terms) == 1 and phrase.terms[0].kind == "on" and _is_put_on(draft):
        draft.reading.flag(Cause.AMBIGUOUS, "can mean every night, or on the skin", phrase)
    if draft.hedge:
        moment, draft.hedge = moment._replace(text=draft.hedge + moment.text, bare=None), ""
    if moment.may_hide_dose and step.dose is None:
        draft.reading.flag(Cause.AMBIGUOUS, "can be a time, or a dose and a time", phrase)
    if last and _may_be_another_dose(draft, last, phrase):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be the time of this dose, or belong to another", last, phrase
        )
    if step.need_link:  # "at bedtime and as needed during the day"
        draft.add_condition(draft.linked(moment.text))
        draft.in_tail = True
        return
    is_partner = last and last.role in (Role.SITE, Role.HOW) and draft.link in WORDED_LINKS
    if is_partner and not (draft.is_timed or draft.in_tail) and moment.nature in ("event", "manner"):
        draft.add_manner(draft.linked(moment.text))  # What "and" joins stays together.
        return
    follows_length = last and last.role is Role.DURATION and step.duration and not (draft.link or draft.hedge)
    if last and follows_length and moment.nature == "event" and _is_before_and_after(phrase):
        draft.add_condition(f"{duration_text(last.value.duration)} {moment.text}")
        step.duration, draft.ends, draft.in_tail = None, True, True
        return
    if follows_length and moment.nature == "event" and step.reason and not step.conditions:
        draft.finish_length(moment.text)  # "for 4 weeks after surgery"
        draft.in_tail = True
        return
    follows_reason = last is not None and last.role is Role.REASON and draft.link is None
    is_late = (
        draft.in_tail
        or (step.conditions and last and last.role is Role.HOW)
        or step.as_needed
        or step.reason
        or step.duration
    )
    following = draft.peek()
    alone = following is None or following.role not in _LISTS_MOMENTS
    if (
        (moment.nature == "event" and (is_late or (draft.link in WORDED_LINKS and not draft.is_timed)))
        or (moment.nature == "food" and is_late and is_clause(following))
        # After the last step's length, it can be about every step.
        or (moment.nature == "food" and draft.closed and draft.joint is not None)
        or (moment.nature == "meals" and ((follows_reason and alone) or draft.in_tail))
        or (moment.nature == "manner" and (follows_reason or draft.in_tail))
        or (
            moment.slot
            and follows_reason
            and (step.frequency or step.as_needed)
            and alone
            and not draft.moments
        )
    ):
        draft.reading.dosage.open_ended |= draft.link in WORDED_LINKS
        draft.add_condition(draft.linked(moment.text))
        draft.once_a_day |= bool(moment.slot)
        draft.in_tail = True
        return
    if (
        draft.link in WORDED_LINKS
        and last
        and (
            last.role in (Role.NEED, Role.REASON, Role.CONDITION, Role.DURATION, Role.DOSE)
            or (last.role is Role.MOMENT and draft.in_tail)
        )
    ):
        draft.reading.flag(Cause.AMBIGUOUS, "can be another dose, or the same one", last, phrase)
    draft.moments.append((draft.link, moment, phrase))


def _is_before_and_after(phrase: Phrase) -> bool:
    """In "for 3 days before and after surgery", the doses last longer than 3 days."""
    return [term.kind for term in phrase.terms[:2]] == ["REL", "and"]


def _is_put_on(draft: Draft) -> bool:
    """Whether `on` can be the plain word: "keep 1 on for 12 hours"."""
    following, dose = draft.peek(), draft.step.dose
    is_worn = draft.step.verb in ("place", "wear") or (
        dose is not None and dose.unit in ("patch", "dressing")
    )
    return is_worn or (
        following is not None and following.role is Role.CONDITION and has(following.terms[:1], "for")
    )


def _may_be_another_dose(draft: Draft, last: Phrase, phrase: Phrase) -> bool:
    """ "10 units am, 12 pm"; "1 daily with 2 mg at night"."""
    if draft.link and draft.link in (Role.COMMA, Role.FULL_STOP) and phrase.value.slot and draft.is_timed:
        if last.role in (Role.CONDITION, Role.REASON) and _is_other_time(draft, phrase):
            return True  # "at night until reviewed, before breakfast"
        return is_clause(draft.peek()) or _is_bare_hour(last, phrase)  # "daily (at night if drowsy)"
    if last.role is Role.VERB and phrase.value.slot:  # "1 at night, take in the morning"
        return _is_other_time(draft, phrase)
    if last.role is Role.COMPANION:
        return bool(phrase.value.slot) and draft.is_timed and not has(last.terms, "total")
    return draft.link is not None and _is_bare_hour(last, phrase)


def _is_other_time(draft: Draft, phrase: Phrase) -> bool:
    return any(one.slot not in (None, phrase.value.slot) for _, one, _ in draft.moments)


def _is_bare_hour(last: Phrase, phrase: Phrase) -> bool:
    follows_daypart = last.role is Role.MOMENT and last.value.nature == "daypart"
    return follows_daypart and phrase.value.nature == "clock" and has(phrase.terms[:1], "NUMBER")


def on_duration(draft: Draft, phrase: Phrase) -> None:
    step, (duration, said), following = draft.step, phrase.value, draft.peek()
    is_once_as_needed = step.as_needed and step.duration and step.duration == SINGLE_DOSE
    if said == "after":
        draft.after = phrase
    elif said == "once" and following and following.role is Role.MOMENT and following.value.slot:
        draft.hedge = "once "
    elif said == "from":
        draft.start = duration
        draft.add_condition(f"from {duration.unit} {duration.first} onward")
    elif said == "single":
        draft.single = phrase
    elif is_once_as_needed and duration == Duration(0, 1, "dose"):
        pass  # "once as needed for up to 1 dose"
    elif is_once_as_needed and (duration.min, duration.unit) == (0, "dose"):
        step.duration, step.how = duration, (*step.how, "once")  # Once each time, for up to 9 times.
    elif step.duration and step.duration != duration and days_in(step.duration) == days_in(duration) != 0:
        if step.duration.min and not duration.min:  # "x7 days, max 7 days" is no leave to stop sooner.
            draft.add_note(wording(phrase.terms))
        elif step.duration.min == step.duration.max and not step.duration.first:
            step.duration = duration  # "x7 days (1 week)"
    else:
        if draft.joint is not None and has(phrase.terms, "total"):
            draft.reading.flag(Cause.AMBIGUOUS, "can be the length of this step, or of all", phrase)
        if following and _describes(phrase, following):
            draft.reading.flag(
                Cause.AMBIGUOUS, "can be how long the doses last, or describe what follows", phrase
            )
        is_numbered = duration.first and has(phrase.terms[:1], "PERIOD") and draft.link is None
        if is_numbered and draft.last and draft.last.role is Role.REASON:  # "for pain post op day 1 to 3"
            draft.reading.flag(Cause.AMBIGUOUS, "can be the days of the doses, or part of the reason", phrase)
        if said == "count" and not _counts_doses(draft, duration.max):
            draft.reading.flag(Cause.AMBIGUOUS, "can be doses, days or a quantity", phrase)
        if said == "bare" and not (
            draft.is_timed or (phrase.terms[1].text.endswith("s") and (step.dose or step.conditions))
        ):
            draft.reading.flag(Cause.AMBIGUOUS, "can be a length of time, or so many a day", phrase)
        draft.set("duration", duration, phrase)
        draft.closed = draft.is_timed


def _describes(length: Phrase, following: Phrase) -> bool:
    """As in "for 2 week history of cough"."""
    word = length.terms[-1] if length.terms else None
    is_singular = word is not None and word.text == word.value and word.kind == "PERIOD"
    return is_singular and length.value.duration.max > 1 and has(following.terms[:1], "NOUN", "ADJ")


def _leaves_room(step: Step, limit: Limit) -> bool:
    """Whether "as needed" can be leave to go up to the ceiling: "1 daily, no more than 2 if needed"."""
    if not (step.dose and step.frequency and step.frequency.unit == "day") or step.as_needed:
        return False
    return (
        limit.unit not in (None, step.dose.unit) or step.dose.max * step.frequency.per_day.max < limit.value
    )


def _led_in_by(draft: Draft, need: Phrase) -> Phrase | None:
    """What "if needed" can open: "1 daily, if needed take with food", "1 daily, as needed at night"."""
    ahead = draft.phrases[draft.position : draft.position + 2]
    if not ahead or ahead[0].role is Role.REASON:
        return None
    has_comma = len(ahead) == 2 and ahead[0].role is Role.COMMA
    following = ahead[has_comma]
    varies = following.role is Role.NOTE and following.value.varies
    if draft.link not in (Role.COMMA, Role.FULL_STOP):
        opens = need.value == "if" and varies and not (has_comma or has(following.terms[:1], "may", "and"))
    elif has_comma:
        opens = need.value == "if" and varies
    elif need.value == "if":
        opens = following.role in _MANNER or following.role in (Role.NOTE, Role.VERB, Role.TRAILING)
    else:
        opens = varies or (
            following.role is Role.MOMENT and following.value.slot and not draft.step.as_needed
        )
    return following if opens else None


def on_need(draft: Draft, phrase: Phrase) -> None:
    if not (draft.step.dose or draft.step.verb or draft.is_timed):
        draft.opens_with_if = phrase
    last = draft.last
    if last and last.role is Role.LIMIT and not draft.link and _leaves_room(draft.step, last.value.limit):
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the dose, or about the ceiling", last, phrase)
    is_set_apart = draft.link is Role.FULL_STOP or (draft.link is Role.COMMA and draft.closed)
    if is_set_apart and draft.joint is not None and draft.is_timed:
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the last step, or about all", phrase)
    if draft.link is None and draft.last and draft.last.role in (Role.NOTE, Role.SUPPLY) and draft.is_timed:
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the dose, or about the remark", draft.last, phrase)
    if (
        draft.aside
        and draft.link is None
        and draft.last
        and draft.last.role in _MANNER
        and not draft.step.as_needed
    ):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be about the dose, or about how it is taken", draft.last, phrase
        )
    if draft.is_timed and (following := _led_in_by(draft, phrase)):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be about the dose, or only about what follows", phrase, following
        )
    if draft.link in WORDED_LINKS and draft.last and draft.is_timed:
        draft.step.need_link = WORDED_LINKS[draft.link]
        draft.reading.dosage.open_ended = True
    elif draft.link in WORDED_LINKS and draft.last and draft.last.role in (Role.CONDITION, Role.HOW):
        draft.add_condition(draft.linked("as needed"))
        return
    elif draft.link is Role.OR:
        draft.reading.flag(Cause.AMBIGUOUS, "offers a choice that is not clear", draft.last, phrase)
    draft.step.as_needed = True


def on_cycle(draft: Draft, phrase: Phrase) -> None:
    if not (draft.last and draft.last.role is Role.DURATION):
        draft.reading.flag(Cause.UNPLACED_WORDS, "follows no length of time", phrase)
    elif draft.last.value.said == "from":  # "from day 16 of the cycle"
        *others, start = draft.step.conditions
        draft.step.conditions = (*others, f"{start.removesuffix(' onward')} {phrase.value}")
    else:
        draft.finish_length(phrase.value)
    draft.reading.dosage.open_ended = True


def on_hedge(draft: Draft, phrase: Phrase) -> None:
    following = draft.peek()
    if following and following.role is Role.MOMENT:
        draft.hedge = f"{phrase.value} "
    else:
        draft.reading.flag(Cause.UNPLACED_WORDS, "qualifies no time of day", phrase)


def on_pause(draft: Draft, phrase: Phrase) -> None:
    draft.step.dose, draft.step.duration = Amount(0, 0, None), phrase.value


def _counts_doses(draft: Draft, count: float) -> bool:
    """Whether "x 4" can only count doses: after "weekly" or "every 5 minutes", but not "twice a day"."""
    step = draft.step
    is_nightly = len(draft.moments) == 1 and draft.moments[0][1].daily
    frequency = step.frequency or (DAILY if is_nightly else None)
    if frequency is None or (frequency.times or ONE) != ONE:
        return False
    if (
        frequency.period_days == 1
    ):  # Doses, days and quantity are then the same, but "daily x 3" may be 3 times.
        return (count > 6 or is_nightly) and step.dose is not None and step.dose.min == step.dose.max == 1
    return count <= 12 if frequency.period_days > 1 else frequency.unit == "minute" and count <= 6
