"""A Dosage as FHIR R4 `Dosage` elements, one for each step with a dose to take."""

import re
from typing import Any

from rxlucid.core.routes import route_table
from rxlucid.core.units import unit_table
from rxlucid.directions.dosage import DAYS_IN, ONE, Amount, Dosage, Limit, Step, tidy
from rxlucid.directions.render import amount_text, duration_text, ending_sentences, render

Json = dict[str, Any]

UCUM = "http://unitsofmeasure.org"
TIME_CODES = {"minute": "min", "hour": "h", "day": "d", "week": "wk", "month": "mo", "year": "a"}
EVENT_CODES = {
    "in the morning": "MORN",
    "at noon": "NOON",
    "in the afternoon": "AFT",
    "in the evening": "EVE",
    "at night": "NIGHT",
    "at bedtime": "HS",
    "on waking": "WAKE",
    "with meals": "C",
    "with breakfast": "CM",
    "with lunch": "CD",
    "with dinner": "CV",
    "before meals": "AC",
    "before breakfast": "ACM",
    "before lunch": "ACD",
    "before dinner": "ACV",
    "after meals": "PC",
    "after breakfast": "PCM",
    "after lunch": "PCD",
    "after dinner": "PCV",
}
_CLOCK = re.compile(r"at (\d+)(?::(\d\d))? ([ap])m")


def _filled(element: Json) -> Json:
    """FHIR forbids nulls and empty elements."""
    return {key: value for key, value in element.items() if value or (value == 0 and value is not False)}


def _quantity(value: float, unit: str | None) -> Json:
    known = unit_table().get(unit or "")
    code = known.ucum if known else None
    return _filled({"value": value, "unit": unit, "system": code and UCUM, "code": code})


def _time(value: float, unit: str) -> Json:
    unit = "day" if unit == "night" else unit
    return {"value": value, "unit": unit, "system": UCUM, "code": TIME_CODES[unit]}


def _dose(dose: Amount) -> Json:
    if dose.min == dose.max:
        return {"doseQuantity": _quantity(dose.max, dose.unit)}
    low = dose.min and _quantity(dose.min, dose.unit)
    return {"doseRange": _filled({"low": low or None, "high": _quantity(dose.max, dose.unit)})}


def _rate(step: Step) -> Json:
    frequency = step.frequency
    # FHIR has one period, so several doses on each of spaced days go into the instructions instead.
    if frequency is None or (
        frequency.period_days == 1 and step.per_day and step.slots and not step.weekdays
    ):
        count = len(step.slots)
        return {"frequency": count, "period": 1, "periodUnit": "d"} if frequency and count else {}
    if step.dosing_days or (step.slots and frequency.times is None and len(step.slots) > 1):
        return {}
    times, period = frequency.times or ONE, frequency.period
    if frequency.period_days == 1 and frequency.unit == "day" and step.per_day and not step.weekdays:
        times = step.per_day
    return {
        "frequency": times.min or None,
        "frequencyMax": times.max if times.max != times.min else None,
        "period": period.min,
        "periodMax": period.max if period.max != period.min else None,
        "periodUnit": TIME_CODES[frequency.unit],
    }


def _bounds(step: Step) -> Json:
    length = step.duration
    if length is None:
        return {"boundsDuration": _time(1, "day")} if step.days else {}
    if length.unit == "dose":
        return {"count": length.min or 1, "countMax": length.max if length.max != length.min else None}
    if length.min == length.max:
        return {"boundsDuration": _time(length.max, length.unit)}
    low = _time(length.min, length.unit) if length.min else None
    return {"boundsRange": _filled({"low": low, "high": _time(length.max, length.unit)})}


def _occasions(step: Step) -> tuple[Json, list[str]]:
    """The times that FHIR has codes for, or else all of them in words."""
    if all(text in EVENT_CODES for text in step.when):
        return {"when": [EVENT_CODES[text] for text in step.when]}, []
    clocks = [_CLOCK.fullmatch(text) for text in step.when]
    times = [f"{int(one[1]) % 12 + 12 * (one[3] == 'p'):02}:{one[2] or '00'}:00" for one in clocks if one]
    return ({"timeOfDay": times}, []) if all(clocks) else ({}, [", ".join(step.when)])


def _ceilings(limits: tuple[Limit, ...]) -> Json:
    """R4 has room for one of each kind; the label's text holds them all."""
    timed = sorted((limit for limit in limits if limit.days), key=lambda limit: limit.days != 1)
    once = [limit for limit in limits if limit.scope in ("per dose", "at a time")]
    element: Json = {"maxDosePerAdministration": once and _quantity(once[0].value, once[0].unit)}
    if timed and timed[0].days:
        days = timed[0].days
        period = _time(days, "day") if days > 1 else _time(tidy(round(days / DAYS_IN["hour"], 4)), "hour")
        element["maxDosePerPeriod"] = {
            "numerator": _quantity(timed[0].value, timed[0].unit),
            "denominator": period,
        }
    return element


def _element(step: Step, dosage: Dosage, label: str, after: list[str]) -> Json:
    occasions, worded = _occasions(step)
    rate = _rate(step)
    repeat = _filled(
        _bounds(step) | rate | {"dayOfWeek": [day[:3].lower() for day in step.weekdays]} | occasions
    )
    uncoded = step.frequency and not rate
    if uncoded:  # Coded times alone would read as "every day".
        repeat = _filled(_bounds(step))
    other = step.equivalent
    extras = [
        *dosage.preface,
        render(Dosage([step]))
        if uncoded or step.either or step.lead or step.need_link or step.only
        else None,
        other and f"{amount_text(other.amount)} {other.basis or ''}".strip(),
        step.looks,
        step.what,
        *step.how,
        *worded,
        None if step.as_needed else step.reason,
        *step.conditions,
        *step.notes,
        *after,
    ]
    code = route_table()[step.route].snomed if step.route else None
    reason = step.reason.removeprefix("for ") if step.as_needed and step.reason else None
    return _filled(
        {
            "sequence": step.sequence,
            "text": label,
            "additionalInstruction": [{"text": text} for text in extras if text],
            "timing": repeat and {"repeat": repeat},
            "asNeededBoolean": step.as_needed and not reason and not step.need_link,
            "asNeededCodeableConcept": reason and not step.need_link and {"text": reason},
            "site": step.site and {"text": step.site},
            "route": step.route
            and _filled(
                {
                    "coding": code and [{"system": "http://snomed.info/sct", "code": code}],
                    "text": step.route.value,
                }
            ),
            "method": step.verb and {"text": step.verb},
            "doseAndRate": step.dose and [_dose(step.dose)],
            **_ceilings(dosage.limits),
        }
    )


def to_fhir(dosage: Dosage) -> list[Json]:
    """`text` is the whole label in each. What FHIR has no field for is in `additionalInstruction`."""
    label, elements = render(dosage), []
    steps = [step for step in dosage.steps if not step.is_implied]
    for place, step in enumerate(steps):
        following = steps[place + 1 : place + 3]
        after = [
            text
            for one in following[:1]
            if one.is_pause and one.duration
            for text in (f"Then stop {duration_text(one.duration)}.", *one.notes)
        ]
        if not step.is_pause:
            is_last = all(one.is_pause for one in following)
            elements.append(
                _element(step, dosage, label, after + (ending_sentences(dosage) if is_last else []))
            )
    return elements
