"""Doses that are written twice, or that take each other's place, and so do not add up."""

from rxlucid.directions.assembly import dose as doses
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.assembly.fill import fill
from rxlucid.directions.assembly.occasions import gather_moments
from rxlucid.directions.dosage import DAILY, ONE, WEEK, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.timing import OTHER_DAYS

_OF_AN_EXCEPTION = frozenset({Role.VERB, Role.DOSE, Role.ROUTE, Role.WEEKDAYS, Role.COMMA, Role.FULL_STOP})


def except_named_days(drafts: list[Draft]) -> None:
    """In "1 daily, 2 on Sundays", the 2 take the place of the 1."""
    is_marked = sum(len(draft.phrases) for draft in drafts) < len(drafts[0].reading.phrases)
    if len(drafts) != 2:
        return
    usual, other = (draft.step for draft in drafts)
    counted = usual.dosing_days  # "1 daily 6 days a week and 2 on Sunday"
    is_the_rest = bool(
        counted and counted.unit == "week" and counted.times == ONE.scaled(len(WEEK) - len(other.weekdays))
    )
    is_exception = is_marked and not counted and drafts[1].joint in (Role.COMMA, Role.FULL_STOP)
    if (
        (is_exception or (is_the_rest and drafts[1].joint in (Role.COMMA, Role.AND)))
        and usual.dose
        and other.dose
        and usual.dose.max != other.dose.max
        and (usual.frequency.per_day == ONE if usual.frequency else len(usual.slots) == 1 or is_the_rest)
        and not (usual.weekdays or usual.duration or usual.as_needed or usual.conditions)
        and 0 < len(other.weekdays) < len(WEEK) // 2 + 1
        and other.weekdays != OTHER_DAYS
        and {one.role for one in drafts[1].phrases} <= _OF_AN_EXCEPTION
    ):
        usual.weekdays, usual.dosing_days = OTHER_DAYS, None
        drafts[0].given[Role.WEEKDAYS] = Phrase(Role.WEEKDAYS, OTHER_DAYS, ())


def without_restatements(drafts: list[Draft]) -> list[Draft]:
    """ "1 tab bid. Take 1 tablet by mouth twice a day" is one step."""
    kept = drafts[:1]
    for draft in drafts[1:]:
        before = kept[-1]
        if not _restates(before, draft):
            kept.append(draft)
            continue
        richer = (
            draft if draft.step.equivalent or not (before.step.dose and before.step.dose.unit) else before
        )
        spare = (before if richer is draft else draft).given[Role.DOSE]
        own = [phrase for phrase in before.phrases if richer is before or phrase is not spare]
        new = [phrase for phrase in draft.phrases if richer is draft or phrase is not spare]
        merged = fill(draft.reading, [*own, Phrase(Role.FULL_STOP, None, ()), *new], before.joint)
        gather_moments(merged)
        doses.settle_unit(merged)
        kept[-1] = merged
    return kept


def _restates(before: Draft, draft: Draft) -> bool:
    old, new = before.step, draft.step
    if (
        draft.joint not in (Role.COMMA, Role.FULL_STOP)
        or not (old.dose and new.dose)
        or old.is_pause
        or new.lead
    ):
        return False
    if (old.dose.min, old.dose.max) != (new.dose.min, new.dose.max) or (old.duration and new.duration):
        return False
    if len({old.dose.unit, new.dose.unit} - {None}) > 1 or (
        old.equivalent and new.equivalent not in (None, old.equivalent)
    ):
        return False
    if len({one.value.strength for one in (*before.phrases, *draft.phrases) if one.role is Role.DOSE}) > 1:
        return False
    if not (before.is_timed or old.duration or old.as_needed or old.conditions):
        return bool(old.dose.unit and new.dose.unit)
    if not (old.frequency and new.frequency and old.frequency.per_day == new.frequency.per_day):
        return False
    return (
        old.as_needed == new.as_needed
        and old.weekdays == new.weekdays
        and (old.when == new.when or not (old.when or new.when))
    )


def without_summary(drafts: list[Draft]) -> list[Draft]:
    """ "2 a day, 1 in the morning and 1 at night" is two steps, if they add up."""
    summary, parts = drafts[0].step, [draft.step for draft in drafts[1:]]
    if (
        drafts[1].joint not in (Role.COMMA, Role.FULL_STOP)
        or not all(
            step.when and step.dose and step.per_day and not step.frequency
            for step in parts
            if not step.slots
        )
        or not all(step.dose for step in parts)
    ):
        return drafts
    bare = Step(
        **{name: getattr(summary, name) for name in ("dose", "per_day", "route", "verb", "site", "frequency")}
    )
    if summary != bare or not (summary.dose and summary.per_day) or summary.dose.min != summary.dose.max:
        return drafts
    if summary.frequency and summary.frequency.unit == "hour":  # The parts would not keep the interval.
        return drafts
    counts = [len(step.slots) or (step.per_day or ONE).max for step in parts]
    in_parts = sum(
        step.dose.max * count
        for step, count in zip(parts, counts, strict=True)
        if step.dose and step.dose.unit == summary.dose.unit
    )
    times = sum(counts)
    if (
        times < 2
        or in_parts != summary.dose.max * summary.per_day.max
        or (summary.frequency != DAILY and times != summary.per_day.max)
    ):
        return drafts
    drafts[1].joint = None
    return drafts[1:]


def without_strays(drafts: list[Draft]) -> list[Draft]:
    """In "1 tds 21", the 21 stops the direction, but it is no step that was understood."""
    kept = [
        draft
        for draft in drafts
        if draft.joint not in (None, Role.COMMA, Role.FULL_STOP)
        or not draft.given.keys() <= {Role.DOSE, Role.PROBLEM, Role.SUPPLY, Role.NOTE, Role.LIMIT}
    ]
    if not any(draft.step.dose for draft in kept):
        return drafts
    sequences = sorted({draft.step.sequence for draft in kept})
    for draft in kept:
        draft.step.sequence = sequences.index(draft.step.sequence) + 1
    return kept
