"""Ceilings and sliding scales, and whether the steps keep within them."""

from dataclasses import replace
from itertools import pairwise

from rxlucid.directions.assembly.dose import amount_in, is_counted
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.dosage import Cause, Limit, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has

MOST_DOSES = 12  # A bare ceiling above this is no count of doses, so it is in the dose's own unit.


def settle_limits(reading: Reading, drafts: list[Draft]) -> None:
    dosage = reading.dosage
    found: list[tuple[Limit, Phrase | None]] = [(limit, None) for limit in dosage.limits]
    for draft in drafts:
        for phrase in draft.phrases:
            if phrase.role is Role.LIMIT:
                found.append((_with_unit(reading, phrase, draft.step), phrase))
                if draft.step.sequence < drafts[-1].step.sequence:
                    reading.flag(Cause.AMBIGUOUS, "can be the ceiling of one step, or of all", phrase)
    kept: dict[tuple[object, ...], Limit] = {}
    for limit, source in found:
        if kept.setdefault((limit.unit, limit.days, limit.scope), limit) != limit:
            reading.flag(Cause.CONFLICT, "gives two ceilings", *(phrase for _, phrase in found))
        _check_limit(reading, limit, source)
    dosage.limits = tuple(kept.values())


def _with_unit(reading: Reading, phrase: Phrase, step: Step) -> Limit:
    """A bare ceiling counts what the dose counts."""
    limit: Limit = phrase.value.limit
    dose = step.dose
    if limit.unit is not None or dose is None or dose.unit is None:
        if (
            limit.unit
            and dose
            and is_counted(limit.unit)
            and is_counted(dose.unit)
            and amount_in(step, limit.unit) is None
            and dose.unit
        ):
            reading.flag(Cause.CONFLICT, "counts another form than the dose does", phrase)
        return limit
    scheduled = (
        step.per_day and limit.days and abs(dose.max * step.per_day.max * limit.days - limit.value) < 1e-6
    )
    if is_counted(dose.unit):
        if limit.value > 2 * MOST_DOSES and not scheduled:
            reading.flag(Cause.AMBIGUOUS, "can be a count, or an amount of the drug", phrase)
    elif not scheduled and dose.max != 1 and (limit.value <= MOST_DOSES or limit.value < dose.max):
        reading.flag(Cause.AMBIGUOUS, f"can be {dose.unit}, or a number of doses", phrase)
    return replace(limit, unit=dose.unit)


def _check_limit(reading: Reading, limit: Limit, source: Phrase | None) -> None:
    dose = next((phrase for phrase in reading.phrases if phrase.role is Role.DOSE), None)
    for group in reading.dosage.sequences():
        least = most = 0.0
        for step in group:
            smallest, largest = amount_in(step, limit.unit, largest=False), amount_in(step, limit.unit)
            if smallest is None or largest is None or step.is_pause:
                continue
            if largest > limit.value:
                reading.flag(Cause.CONFLICT, "one dose is above the ceiling", dose, source)
                return
            if step.per_day and not step.as_needed and limit.days:
                least += smallest * step.per_day.min * limit.days
                most += largest * step.per_day.max * limit.days
        if least > limit.value + 1e-6:
            reading.flag(Cause.CONFLICT, "the schedule goes above the ceiling", dose, source)
            return
        counts = (phrase for phrase in reading.phrases if phrase.role is Role.FREQUENCY and phrase.terms)
        rises = source.value.up_to if source else any(phrase.terms[0].kind == "upto" for phrase in counts)
        if (
            rises
            and 0 < most < limit.value - 1e-6
            and not any(step.as_needed or step.notes or not step.per_day for step in group)
            and not any(has(phrase.terms, "sliding") for phrase in reading.phrases)
        ):
            reading.flag(Cause.AMBIGUOUS, "can be a ceiling, or leave to take more", dose, source)
            return


def settle_scale(reading: Reading, drafts: list[Draft]) -> None:
    phrases = [phrase for phrase in reading.phrases if phrase.role is Role.SCALE]
    if not phrases:
        return
    dosage, step = reading.dosage, drafts[-1].step
    rows = [phrase.value[0] for phrase in phrases]
    said = " ".join((*step.conditions, step.reason or ""))
    if len(drafts) > 1 or len(rows) < 2 or not any(row.dose for row in rows):
        reading.flag(Cause.AMBIGUOUS, "is no whole sliding scale for one step", *phrases)
    added = step.dose is not None
    if added and not ("plus" in said or any(phrase.value[2] for phrase in phrases)):
        reading.flag(Cause.AMBIGUOUS, "can be added to the dose, or take its place", *phrases)
    if not added and any(phrase.value[2] for phrase in phrases):
        reading.flag(Cause.INCOMPLETE, "adds to a dose that is not given", *phrases)
    ordered = sorted(rows, key=lambda row: row.low or 0)
    for low, high in pairwise(ordered):
        both_hold = low.high == high.low and not (
            low.reading.startswith("below") or high.reading.startswith("above")
        )
        if low.high is None or high.low is None or low.high > high.low or both_hold:
            if not (low.high is None and not high.dose):  # "above 300, 8 units; above 400, call"
                reading.flag(Cause.CONFLICT, "has bands that overlap", *phrases)
        elif low.dose and high.dose and high.low - low.high > 1:
            reading.flag(Cause.INCOMPLETE, "has a gap between its bands", *phrases)
        if low.dose and high.dose and high.dose.max < low.dose.max:
            reading.flag(Cause.IMPLAUSIBLE, "gives less for a higher reading", *phrases)
    subject = (
        "blood sugar" if "blood sugar" in said or any(phrase.value[1] for phrase in phrases) else "reading"
    )
    dosage.scale = tuple(replace(row, reading=f"{subject} is {row.reading}") for row in rows)
    dosage.open_ended = True
