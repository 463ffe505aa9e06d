"""The daily dose, and how long a quantity lasts."""

import math
import re
from dataclasses import replace
from functools import lru_cache

from rxlucid.core.units import find_unit
from rxlucid.directions.assembly.dose import amount_in, is_counted
from rxlucid.directions.assembly.medicine import Medicine
from rxlucid.directions.dosage import DAYS_IN, ONE, Amount, Dosage, Range, Step, tidy
from rxlucid.directions.lexicon import count_table

_BOTH_SIDES = re.compile(r"in (each|both) (eye|ear|nostril|nare)(?!.* and )")
_SEVERAL_SITES = re.compile(r"\b(each|both|all|and|eyes|ears|nostrils)\b|\(s\)")
_FOR_HOURS = re.compile(r"for [^,]*\bhours?$")
_DELAY = re.compile(r"in (?P<ahead>.* (?:minute|hour|day|week|month))s?(?: time)?|(?P<later>.*?)s? later")
_QUANTITY = re.compile(r"#?\s*(\d[\d\s.,]{0,14})([^\W\d_][\w .()]{0,30})?")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,\s]\d{3})+(\.\d+)?")


def read_quantity(quantity: float | str) -> Amount | None:
    """30, "30 tablets" or "22,5 mL"; None where it is none of these, or is 1.500, which has two readings."""
    match = _QUANTITY.fullmatch(str(quantity).strip())
    if match is None:
        return None
    figure, unit = match[1].strip(), find_unit(match[2].replace("(s)", "")) if match[2] else None
    figure = re.sub(r"[,\s]", "", figure) if _THOUSANDS.fullmatch(figure) else figure.replace(",", ".")
    if (match[2] and unit is None) or not re.fullmatch(r"(?![1-9]\d{0,2}\.\d{3}$)\d+(\.\d+)?", figure):
        return None
    value = tidy(float(figure))
    return Amount(value, value, unit.name if unit else None) if value > 0 else None


def _sides(step: Step) -> int:
    """A drop in each eye uses two; 0 where the number of sites is not known."""
    if step.site is None:
        return 1
    return 2 if _BOTH_SIDES.match(step.site) else 0 if _SEVERAL_SITES.search(step.site) else 1


def _one_dose(step: Step, unit: str | None, medicine: Medicine | None, largest: bool = True) -> float | None:
    amount = amount_in(step, unit, largest)
    if amount is None and medicine and step.dose:
        size = step.dose.max if largest else step.dose.min
        in_unit, in_dose = medicine.in_one(unit, step.dose.unit), medicine.in_one(step.dose.unit, unit)
        amount = size / in_unit[0] if len(in_unit) == 1 else size * in_dose[0] if len(in_dose) == 1 else None
    return (amount and amount * _sides(step)) or None


def _comes_in_spells(step: Step) -> bool:
    """ "Every 5 minutes as needed" and "every 2 hours for 8 hours" do not go on around the clock."""
    unit = step.frequency.unit if step.frequency else None
    if unit == "minute" and (step.as_needed or not step.days):
        return True
    return unit in ("hour", "minute") and any(map(_FOR_HOURS.match, step.conditions))


def _within_its_count(step: Step) -> Step:
    """ "Every 20 minutes for 3 doses" is 3 doses in the day, and not 72."""
    count, rate = step.duration, step.per_day
    if not (count and rate and count.unit == "dose"):
        return step
    return replace(step, per_day=Range(min(rate.min, count.min), min(rate.max, count.max)))


def _a_day(
    dosage: Dosage, group: list[Step], unit: str | None, medicine: Medicine | None
) -> tuple[float, float] | None:
    """The least and the most that the steps use in a day; the most is the lower of schedule and ceiling."""
    least = most = 0.0
    for step in group:
        if step.is_pause:
            continue
        smallest, largest = _one_dose(step, unit, medicine, False), _one_dose(step, unit, medicine)
        if largest is None:
            return None
        least += (smallest or 0) * step.per_day.min if step.per_day and not step.is_optional else 0
        is_open = dosage.open_ended or _comes_in_spells(step)
        most += largest * step.per_day.max if step.per_day and not is_open else math.inf
    step = group[0]
    for limit in dosage.limits:
        in_limit, in_unit = _one_dose(step, limit.unit, medicine), _one_dose(step, unit, medicine)
        if limit.days is None or limit.days < 1 or not in_limit or not in_unit:
            if step.as_needed:  # A ceiling that cannot be counted leaves the day's amount open.
                return None
            continue
        most = min(
            most,
            limit.value / limit.days * in_unit / in_limit * (_sides(step) if limit.unit == "dose" else 1),
        )
    return None if most == math.inf else (min(least, most), most)


def _as_one_dose_a_day(dosage: Dosage) -> Dosage:
    """A day's total is used up as fast, however it is divided."""
    step = dosage.steps[0]
    return (
        replace(dosage, steps=[replace(step, dose=step.daily_total, per_day=ONE)])
        if step.daily_total
        else dosage
    )


def daily_dose(dosage: Dosage, medicine: Medicine | None = None) -> Amount | None:
    """The amount a day on average, where one schedule holds throughout."""
    dosage = _as_one_dose_a_day(dosage)
    steps = dosage.steps
    dose = steps[0].dose
    if dose is None or steps[-1].sequence > 1 or dosage.scale:
        return None
    step = steps[0]
    if (
        len(steps) == 1
        and step.per_day
        and not (step.site or step.conditions or dosage.limits or dosage.open_ended)
        and not (step.duration and step.duration.unit == "dose")
        and not (step.frequency and step.frequency.unit == "minute")
    ):
        least = 0 if step.is_optional else dose.min * step.per_day.min  # The usual case, in short.
        return _rounded(least, dose.max * step.per_day.max, dose.unit)
    if len({step.days for step in steps if not step.as_needed}) > 1:  # "1 daily, and 2 now"
        return None
    # A month's ceiling does not bound one day.
    if dosage.limits and any(step.as_needed or not step.per_day for step in steps):
        dosage = replace(dosage, limits=tuple(one for one in dosage.limits if (one.days or 0) <= 1))
    amounts = _a_day(dosage, list(map(_within_its_count, steps)), dose.unit, medicine)
    return _rounded(*amounts, dose.unit) if amounts else None


@lru_cache(maxsize=4096)
def _rounded(least: float, most: float, unit: str | None) -> Amount:
    return Amount(tidy(round(least, 6)), tidy(round(most, 6)), unit)


def _dispensed_unit(dose: Amount, medicine: Medicine | None) -> tuple[bool, str | None]:
    """What a bare quantity counts: tablets or mL, but never puffs, drops or mg."""
    count = count_table().get(dose.unit)
    if dose.unit is None or (count and count.dispensed) or (count is None and is_counted(dose.unit)):
        return True, dose.unit
    form = medicine.form if medicine else None
    if form and form.name == "liquid":
        return True, "mL"
    known = form is not None and form.unit in count_table() and count_table()[form.unit].dispensed
    return known, form.unit if form else None


def _wait_before(group: list[Step], is_second: bool) -> float | None:
    """Days from the dose before to one "2 hours later" or "in 3 days": 0 if none is given, None if unsure."""
    delays = [match for step in group for text in step.when if (match := _DELAY.fullmatch(text))]
    if not delays:
        return 0
    count, _, unit = (delays[0]["ahead"] or delays[0]["later"]).rpartition(" ")
    # In a third step, "in 6 days" can count from the first dose or from the second.
    is_sure = len(delays) == 1 and (is_second or delays[0]["later"])
    count = "1" if count in ("a", "an") else count
    return int(count) * DAYS_IN[unit] if is_sure and count.isdecimal() and unit in DAYS_IN else None


def days_supply(dosage: Dosage, quantity: Amount, medicine: Medicine | None = None) -> int | None:
    """Whole days that the quantity lasts at the most that is allowed; None where that is not fixed."""
    dosage = _as_one_dose_a_day(dosage)
    dose = dosage.steps[0].dose
    if dose is None or dosage.scale:
        return None
    known, unit = (True, quantity.unit) if quantity.unit else _dispensed_unit(dose, medicine)
    if not known:
        return None
    stages: list[tuple[float, float]] = []
    for group in dosage.sequences():
        amounts = _a_day(dosage, group, unit, medicine)
        lengths = {step.days.max if step.days else math.inf for step in group}
        wait = _wait_before(group, len(stages) == 1)
        if amounts is None or len(lengths) > 1 or wait is None:
            return None
        if wait:  # The dose before lasts until this one.
            if not stages or stages[-1][1] != 1:
                return None
            stages[-1] = (stages[-1][0] / wait, wait)
        stages.append((amounts[1], lengths.pop()))
    if any(length == math.inf for _, length in stages[:-1]):
        return None
    left, days = float(quantity.max), 0.0
    if dosage.ending == "repeat":
        cycles, left = divmod(left, sum(use * length for use, length in stages))
        days = cycles * sum(length for _, length in stages)
    for use, length in stages:
        if use * (length - 1e-4) > left:  # The days that a number of doses last are rounded.
            return math.floor(days + left / use + 1e-6)
        left, days = max(left - use * length, 0), days + length
    return max(math.floor(days + 1e-6), 1)  # A whole course of a few hours is a day's supply.
