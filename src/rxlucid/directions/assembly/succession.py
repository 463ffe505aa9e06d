"""Which steps run side by side and which follow each other, and whether that is beyond doubt."""

from dataclasses import replace
from itertools import combinations, pairwise

from rxlucid.core.units import convert
from rxlucid.directions.assembly.draft import Draft, is_frequent
from rxlucid.directions.assembly.timetable import settle_timing
from rxlucid.directions.dosage import AT_MOST, DAYS_IN, ONE, SINGLE_DOSE, Cause, Range, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.carried import with_spans_spelled
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.grammar.timing import DAYS_BETWEEN, EVERY_OTHER_DAY, OTHER_DAYS
from rxlucid.directions.lexicon import Number

_WORDED = (Role.AND, Role.ALSO)
_SAYS_WHEN = frozenset({Role.FREQUENCY, Role.OD, Role.WEEKDAYS, Role.DOSING_DAYS, Role.NEED})
_EVERY_DAY = ((), None, None)
_HALF = Number(0.5, 0.5, "word")


def _after_text(after: Phrase) -> str:
    return " ".join(term.text for term in with_spans_spelled(after.terms))


def after_as_condition(draft: Draft) -> None:
    assert draft.after
    if draft.step.lead:
        draft.add_condition(_after_text(draft.after))
    else:
        draft.reading.flag(Cause.UNPLACED_WORDS, "does not say what happens then", draft.after)


def put_in_order(drafts: list[Draft]) -> None:
    """Number the sequences, and check that each step has one clear place among the others."""
    groups = [[drafts[0]]]
    afters = [draft.after for draft in drafts if draft.after]
    if len(afters) > 1:
        drafts[0].reading.flag(Cause.AMBIGUOUS, "can count from the start, or from the last change", *afters)
    for before, draft in pairwise(drafts):
        _check_number_list(before, draft)
        _pass_on_after(before, draft)
        if _follows(groups, draft):
            groups.append([])
        groups[-1].append(draft)
        draft.step.sequence = len(groups)
    if drafts[-1].after:
        after_as_condition(drafts[-1])
    for group in groups:
        if len(group) > 1:
            _check_side_by_side(group)
    for earlier, later in pairwise(groups):
        _check_succession(earlier, later)
    for draft in drafts:
        if draft.step.weekdays == OTHER_DAYS:
            draft.reading.flag(Cause.INCOMPLETE, "does not say which days", draft.given.get(Role.WEEKDAYS))


def _check_number_list(before: Draft, draft: Draft) -> None:
    """In "days 1, 8 and 15" and "at 8 and 2", a bare number after a number is no new dose."""
    if draft.joint is Role.THEN or not (before.phrases and draft.phrases):
        return
    ending, opening = before.phrases[-1].terms, draft.phrases[0].terms
    if ending and ending[-1].kind == "NUMBER" and len(opening) == 1 and opening[0].kind == "NUMBER":
        in_taper = before.joint is not None and draft.joint is Role.COMMA and draft.is_timed
        if not (
            before.phrases[-1].role is Role.DURATION
            and (in_taper or (draft.step.duration and draft.step.duration.first))
        ):
            _flag(Cause.AMBIGUOUS, "can be a list of numbers, or another dose", before, draft)


def _pass_on_after(before: Draft, draft: Draft) -> None:
    """ "After 2 weeks" on either side of a change is the length of the step before it."""
    step = draft.step
    if step.lead and step.lead != "may" and step.as_needed and not before.step.as_needed:
        step.as_needed = False  # It is the change that is optional, and not the doses.
        cycle = int(Role.CYCLE in draft.given)  # "Of the cycle" stays with its days.
        need = ("if needed", *([step.reason] if step.reason else []))
        step.conditions = (*step.conditions[:cycle], *need, *step.conditions[cycle:])
        step.reason = None
    source = before if before.after and before.phrases[-1] is before.after else draft if draft.after else None
    if source is None or source.after is None or draft.joint is not Role.THEN:
        if before.after:
            after_as_condition(before)
        return
    phrase, source.after = source.after, None
    if _is_optional(step):
        draft.add_condition(_after_text(phrase))
    else:
        before.set("duration", phrase.value.duration, phrase)
        settle_timing(before)


def _follows(groups: list[list[Draft]], draft: Draft) -> bool:
    before = groups[-1][-1]
    old, new = before.step, draft.step
    other_times = bool(old.slots and new.slots and not set(old.slots) & set(new.slots))
    if draft.joint is Role.THEN:  # "1 in the morning, then 2 at night" is one day.
        replaces = new.lead or draft.adds or Role.THEN in draft.given  # "then switch to"
        return not (
            other_times and not before.ends and not replaces and not old.frequency and not new.frequency
        )
    opening = groups[-1][0].step.duration
    if opening and opening.first and new.duration and new.duration.first not in (None, opening.first):
        return True
    if not before.ends or (draft.joint in _WORDED and old.site != new.site):
        return False
    if old.duration and old.duration == new.duration and (other_times or (old.weekdays and new.weekdays)):
        return False
    if draft.joint in _WORDED:
        numbered = bool(new.duration and new.duration.first)
        is_one_day = old.days is not None and old.days.max == 1
        return (
            numbered
            or is_one_day
            or draft.goes_on
            or (
                (len(groups) > 1 or Role.DOSE not in draft.given)
                and len(groups[-1]) == 1
                and bool(new.duration)
                and not other_times
            )
        )
    return True


def _is_optional(step: Step) -> bool:
    """Whether a change of dose may not happen."""
    return step.lead is not None and (
        step.lead.startswith("may")
        or any(one.startswith("during ") for one in step.when)
        or any(one.startswith(("if ", "as ", "when ", "once ", "according ")) for one in step.conditions)
    )


def _flag(cause: Cause, message: str, *drafts: Draft) -> None:
    drafts[0].reading.flag(cause, message, *(phrase for draft in drafts for phrase in draft.phrases))


def _spacing(step: Step) -> object:
    """On which days a step has doses."""
    spaced = step.frequency if step.frequency and step.frequency.period_days > 1 else None
    return step.weekdays, step.dosing_days, spaced


def _are_apart(one: Draft, other: Draft) -> bool:
    """Whether two doses on the same days are plainly both meant, and not two versions of one."""
    first, second = one.step, other.step
    if first.weekdays and second.weekdays and not set(first.weekdays) & set(second.weekdays):
        return True
    if other.joint in _WORDED and all(Role.SOME_DAYS in draft.given for draft in (one, other)):
        return first.conditions != second.conditions  # "1 on even days and 2 on odd days"
    if DAYS_BETWEEN in second.conditions:
        return _spacing(first) == _spacing(second) and first.frequency == EVERY_OTHER_DAY
    if _spacing(first) != _spacing(second) and not second.as_needed:
        return bool(second.weekdays and not first.weekdays) and other.is_extra
    if first.slots and second.slots:
        clocks = all(moment.nature == "clock" for draft in (one, other) for _, moment, _ in draft.moments)
        times = [{"night" if slot == "bedtime" else slot for slot in step.slots} for step in (first, second)]
        return not (set(first.when) & set(second.when) if clocks else times[0] & times[1])
    if first.site and second.site and first.site != second.site:
        return bool(first.per_day and second.per_day)
    is_extra = second.as_needed and not first.as_needed
    if other.joint is Role.FULL_STOP and is_extra:  # With no word for "extra", it can be instead.
        return first.per_day is not None and other.is_extra
    if other.joint not in _WORDED and not (
        first.when and second.when and other.joint is Role.COMMA and not first.frequency
    ):
        return False
    if second.slots or (first.slots and not second.frequency):
        return bool(first.frequency or first.when) and bool(second.when or is_extra)
    return bool(first.per_day or first.when or first.as_needed) and (
        is_extra or bool((second.when or second.conditions) and not second.frequency)
    )


def _is_the_only_time(draft: Draft) -> bool:
    step = draft.step
    return "frequency" in step.only or (
        bool(step.slots) and any(one.startswith("only ") for one in step.when)
    )


def _check_side_by_side(group: list[Draft]) -> None:
    last = group[-1]
    for one, other in combinations(group[:8], 2):
        if not _are_apart(one, other):
            _flag(Cause.AMBIGUOUS, "can be doses to add up, to choose from, or to take in turn", one, other)
            return
    if len(group) > 8:
        _flag(Cause.IMPLAUSIBLE, "is too many doses side by side", last)
    if any(_is_the_only_time(draft) for draft in group) and not any(draft.step.weekdays for draft in group):
        _flag(Cause.CONFLICT, 'give a dose at another time than the "only" one', *group)
    if group[0].opens_with_if and group[1].joint is not Role.FULL_STOP:
        _flag(Cause.AMBIGUOUS, "does not say which doses the condition is for", *group)
    scoped = [Role.SOME_DAYS in draft.given or bool(draft.step.weekdays) for draft in group]
    if Role.SOME_DAYS in last.given and not all(scoped) and last.joint in (Role.AND, Role.COMMA):
        for step in (draft.step for draft in group[:-1]):  # The days can be theirs too.
            if step.conditions or step.reason or step.notes or not (step.when and last.step.when):
                _flag(Cause.AMBIGUOUS, "does not say which doses the days are for", *group)
            step.per_day = None
    if last.is_once:  # "1 in the morning and 1 at night the day before surgery"
        for step in (draft.step for draft in group if not draft.step.frequency):
            step.per_day = None
    is_later = any(has(phrase.terms, "later") for phrase in last.phrases)
    if is_later and not (last.step.duration or group[0].step.days) and group[0].step.per_day == ONE:
        last.step.days = None  # "1 on waking and 1 four hours later" goes on every day.
    usual, days = group[0].step, group[0].given.get(Role.WEEKDAYS)
    if days and days.value == OTHER_DAYS and is_frequent(usual) and not last.step.frequency:
        _flag(Cause.AMBIGUOUS, "does not say how often on those days", *group)
    elif days and days.value == OTHER_DAYS and not last.step.when:
        last.step.when, last.step.slots = usual.when, usual.slots
    for draft in group[1:]:
        step = draft.step
        step.apart = draft.joint in (Role.ALSO, Role.FULL_STOP) and bool(step.conditions or step.reason)
    named = all(draft.step.slots or draft.step.weekdays for draft in group)
    leads = last.phrases[0].role is Role.NEED  # "1 in the morning and, if needed, 1 at night"
    trails = last.step.as_needed and last.joint in (Role.AND, Role.COMMA) and not (last.step.lead or leads)
    if named and trails and not all(draft.step.as_needed for draft in group):
        _flag(Cause.AMBIGUOUS, 'does not say whether "as needed" holds for every dose', *group)
    if any(draft.step.lead not in (None, "may") for draft in group[1:]):
        _flag(Cause.AMBIGUOUS, "does not say which dose changes", *group)
    if last.step.duration and not any(draft.step.duration for draft in group[:-1]):
        if (
            last.joint is Role.FULL_STOP
            or last.step.duration.unit == "dose"
            or last.step.as_needed != group[0].step.as_needed
        ):
            _flag(Cause.AMBIGUOUS, "does not say which doses the length is for", *group)
        for draft in group[:-1]:
            draft.step.duration, draft.step.days, draft.ends = last.step.duration, last.step.days, True
    elif (
        group[0].step.duration
        and group[0].step.duration.first
        and not any(draft.step.duration for draft in group[1:])
    ):
        for draft in group[1:]:  # "Day 1: 2 in the morning and 1 at night"
            draft.step.duration, draft.step.days, draft.ends = (
                group[0].step.duration,
                group[0].step.days,
                True,
            )
    elif len({draft.step.duration is None for draft in group}) > 1 and not last.step.as_needed:
        _flag(Cause.AMBIGUOUS, "does not say which doses the length is for", *group)


def _daily_amount(group: list[Draft], unit: str | None) -> float | None:
    total = 0.0
    for draft in group:
        dose, per_day = draft.step.dose, draft.step.per_day
        amount = convert(dose.max, dose.unit, unit) if dose else 1
        if amount is None or per_day is None:
            return None
        total += amount * per_day.max
    return total


def _check_succession(earlier: list[Draft], later: list[Draft]) -> None:
    before, draft = earlier[-1], later[0]
    old, new = before.step, draft.step
    if (old.per_day or not (old.dose or old.when)) and not before.ends and not _is_optional(new):
        _flag(Cause.INCOMPLETE, "does not say when to go on to the next step", before)
    is_carried = old.as_needed and Role.DOSE not in draft.given and Role.VERB not in draft.given
    is_changed = old.as_needed and not old.need_link and new.lead not in (None, "may")
    if is_changed and _is_optional(new):  # A dose as needed does not become a regular one by growing.
        new.as_needed = True
    elif (is_carried or is_changed) and new.per_day and not (new.is_optional or new.is_pause):
        _flag(
            Cause.AMBIGUOUS, 'does not say whether "as needed" holds for the later doses too', before, draft
        )
    if _is_optional(new):
        draft.reading.dosage.open_ended = True
    is_one_day = old.days is not None and old.days.max == 1
    if draft.joint is not Role.THEN and not (later[-1].ends or is_one_day or later[-1].goes_on):
        _flag(Cause.AMBIGUOUS, "can be steps in turn, or side by side", before, draft)
    if (
        draft.joint is not Role.THEN
        and old.slots
        and new.slots
        and len(earlier) == len(later) == 1
        and not set(old.slots) & set(new.slots)
        and not is_one_day
    ):
        _flag(Cause.AMBIGUOUS, "can be steps in turn, or side by side", before, draft)
    if (
        draft.joint is not Role.THEN
        and (old.dose, old.per_day, old.duration) == (new.dose, new.per_day, new.duration)
        and old.duration
        and len(earlier) == len(later) == 1
    ):
        _flag(Cause.AMBIGUOUS, "can be one step said twice, or two steps", before, draft)
    if old.duration and (draft.start or (new.duration and new.duration.first)):
        _check_numbering(earlier, draft)
    _check_what_is_left_unsaid(earlier, draft)
    if not is_one_day and _belongs_at_the_start(before, draft):
        _flag(Cause.AMBIGUOUS, "can be a first dose, though it is written after the others", draft)
    if new.lead and new.lead != "may":
        unit = old.dose.unit if old.dose else None
        was, now = _daily_amount(earlier, unit), _daily_amount(later, unit)
        if (
            was is not None
            and now is not None
            and (now <= was if new.lead.endswith("increase") else now >= was)
        ):
            _flag(Cause.CONFLICT, f"is no {new.lead.removeprefix('may ')}", draft)
        if new.lead.endswith("increase") and any(one.startswith(AT_MOST) for one in new.conditions):
            _open_downwards(old, new)


def _check_what_is_left_unsaid(earlier: list[Draft], draft: Draft) -> None:
    """A step takes what it lacks from the one before, but there has to be one thing to take."""
    old, new, dose = earlier[-1].step, draft.step, draft.given.get(Role.DOSE)
    if new.is_pause:
        return
    is_timed = draft.moments or not draft.given.keys().isdisjoint(_SAYS_WHEN)
    if len(earlier) > 1 and (
        (new.per_day and not is_timed) or (not dose and len({one.step.dose for one in earlier}) > 1)
    ):  # "1 in the morning and 2 at night for a week, then 2"
        _flag(Cause.AMBIGUOUS, "does not say which of the earlier doses changes", draft)
    elif draft.joint is not Role.THEN and not (is_timed or new.duration or new.conditions or draft.start):
        _flag(Cause.AMBIGUOUS, "can be a step, or the dose for the time before it", earlier[-1], draft)
    elif new.slots and not new.frequency and _spacing(new) == _EVERY_DAY and _may_stay_spaced(old, new):
        _flag(Cause.AMBIGUOUS, "can be on the same days as before, or on every day", earlier[-1], draft)
    elif dose and len(dose.terms) == 1 and dose.terms[0].value == _HALF and old.dose and old.dose.max > 1.5:
        _flag(Cause.AMBIGUOUS, "can be half of one, or half of the dose before", draft)


def _may_stay_spaced(old: Step, new: Step) -> bool:
    """As in "1 weekly for a month, then 2 at night", but not "every other night, then at night"."""
    is_built_up = old.frequency == EVERY_OTHER_DAY and old.dose == new.dose
    return _spacing(old) != _EVERY_DAY and not is_built_up


def _belongs_at_the_start(before: Draft, draft: Draft) -> bool:
    """As in "1 daily for 4 days, 2 today", "... 2 on day 1" and "1 twice a day, starting with a half"."""
    old, new = before.step, draft.step
    if before.phrases and before.phrases[-1].value == "at first" and Role.DOSE in before.given:
        words = before.phrases[-1].terms
        if draft.joint is not Role.THEN and (has(words, "start", "at") or not old.duration):
            return True
    if old.days is None or old.days.max < 1:
        return False
    if any(has(phrase.terms, "now", "today") for _, _, phrase in draft.moments):
        return True
    length = new.duration
    if (
        length
        and length.first
        and not (old.duration and old.duration.first)
        and Role.CYCLE not in draft.given
    ):
        return (length.first - 1) * DAYS_IN[length.unit] < old.days.min
    is_larger = bool(old.dose and new.dose and new.dose.max > old.dose.max)
    return draft.joint is not Role.THEN and length == SINGLE_DOSE and is_larger


def _open_downwards(old: Step, new: Step) -> None:
    """After "increase up to", what has risen is a most, and no exact figure."""
    if new.dose and new.dose != old.dose and new.dose.min == new.dose.max:
        new.dose = replace(new.dose, min=0)
    if new.per_day and new.per_day != old.per_day:
        new.per_day = Range(0, new.per_day.max)


def _check_numbering(earlier: list[Draft], draft: Draft) -> None:
    old, new = earlier[-1].step.duration, draft.start or draft.step.duration
    assert old and new and new.first
    if old.first and old.unit == new.unit == "day" and old.max == new.max == 1 and new.first > old.first + 1:
        draft.reading.dosage.open_ended = (
            True  # "On day 1 ... on day 15": the steps leave out the days between.
        )
    elif old.first and (old.first + old.max - 1) * DAYS_IN[old.unit] != (new.first - 1) * DAYS_IN[new.unit]:
        _flag(Cause.CONFLICT, "number days that overlap or leave a gap", earlier[-1], draft)
