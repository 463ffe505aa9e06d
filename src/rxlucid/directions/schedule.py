"""The Universal Medication Schedule: each dose at morning, noon, evening or bedtime."""

from dataclasses import dataclass

from rxlucid.directions.dosage import Amount, Dosage, Range, Step

TIMES = ("morning", "noon", "evening", "bedtime")
_USUAL_TIMES = {
    1: ("morning",),
    2: ("morning", "evening"),
    3: ("morning", "noon", "evening"),
    4: TIMES,
}


@dataclass
class ScheduleRow:
    """One sequence of the direction."""

    days: Range | None
    weekdays: tuple[str, ...]
    morning: Amount | None = None
    noon: Amount | None = None
    evening: Amount | None = None
    bedtime: Amount | None = None
    assumed: bool = False  # The times are the usual ones for the count, and not the prescriber's.


def _times(step: Step) -> tuple[str, ...] | None:
    if step.slots:
        times = tuple("bedtime" if slot == "night" else slot for slot in step.slots)
        return times if set(times) <= set(TIMES) else None
    frequency = step.frequency
    if frequency is None or frequency.unit != "day" or frequency.period_days != 1:
        return None
    # An occasion that was not placed, such as "before exercise", must not be overruled by the usual times.
    if any(not text.endswith(("food", "meals", "stomach", "meal")) for text in step.when):
        return None
    if any(not text.startswith(("as ", "with ", "until ")) for text in step.conditions):
        return None
    count = frequency.per_day
    return _USUAL_TIMES.get(int(count.max)) if count.min == count.max else None


def schedule(dosage: Dosage) -> list[ScheduleRow] | None:
    """None for doses as needed, by the hour, not every day, or at times that the grid does not have."""
    if dosage.open_ended:
        return None
    rows: dict[tuple[object, ...], ScheduleRow] = {}
    for step in dosage.steps:
        row = rows.setdefault(
            (step.sequence, step.weekdays, step.days), ScheduleRow(step.days, step.weekdays)
        )
        if step.is_pause:
            continue
        times = _times(step)
        spaced = step.dosing_days or (step.frequency and step.frequency.period_days > 1 and not step.weekdays)
        if times is None or step.dose is None or step.is_optional or spaced:
            return None
        row.assumed |= not step.slots
        for time in times:
            if getattr(row, time):
                return None
            setattr(row, time, step.dose)
    return list(rows.values())
