"""Reading FHIR R4 `Dosage` elements. The structure is put into words and read by the same grammar."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import date
from itertools import groupby
from math import isclose
from typing import Any

from rxlucid.core.routes import find_route, route_table
from rxlucid.core.units import find_unit, unit_table
from rxlucid.directions.assembly.dose import amount_in
from rxlucid.directions.dosage import WEEK, Amount, Cause, Problem, Step
from rxlucid.directions.engine import Result, read_direction, stopped
from rxlucid.directions.fhir_out import EVENT_CODES, TIME_CODES, Json, to_fhir
from rxlucid.directions.lexicon import lexicon, number_text, verb_table
from rxlucid.directions.render import render
from rxlucid.directions.words import kind_of

MOST_ELEMENTS = 40
_EVENTS = {code: text for text, code in EVENT_CODES.items()}
_TIME_UNITS = {code: unit for unit, code in TIME_CODES.items()}
_OF_THE_WHOLE = ("limits", "preface", "afterword", "supply")
_GIVEN, _OF_DRUG = ("count", "volume"), ("mass", "activity")  # Kinds of unit.
_READ = {
    "Dosage": "id extension sequence text additionalInstruction patientInstruction timing asNeededBoolean "
    "asNeededCodeableConcept site route method doseAndRate maxDosePerPeriod maxDosePerAdministration",
    "timing": "id repeat code",
    "repeat": "id boundsPeriod boundsDuration boundsRange count countMax frequency frequencyMax period "
    "periodMax periodUnit dayOfWeek timeOfDay when offset",
    "doseAndRate": "id type doseQuantity doseRange",
    "quantity": "id value unit system code",
}


class _UnreadError(Exception):
    """An element that would change the meaning, and that a label of ours cannot carry."""


def _known(element: Json, name: str) -> Json:
    if unread := [key for key in element if key not in _READ[name].split()]:
        raise _UnreadError(f"{name}.{unread[0]}")
    return element


def _concept(concept: Json) -> str:
    text: str = concept.get("text") or concept["coding"][0]["display"]
    return text.partition(" (")[0].partition(" - dosing instruction")[0] if "text" not in concept else text


def _numbers(low: float | None, high: float | None) -> str:
    if any(isinstance(one, bool) or not 0 < one < 1e9 for one in (low, high) if one is not None):
        raise _UnreadError("a number that is not above 0")
    if low is None:
        return f"up to {number_text(high or 0)}"
    return number_text(low) if high in (None, low) else f"{number_text(low)} to {number_text(high or 0)}"


def _unit(quantity: Json) -> str:
    code, name = _known(quantity, "quantity").get("code"), quantity.get("unit")
    by_code = next((unit for unit in unit_table().values() if code and unit.ucum == code), None)
    by_name = find_unit((name or code or "").removesuffix("(s)").strip("{}"))
    if by_code and by_name and by_code != by_name:
        raise _UnreadError(f"a quantity in both {name} and {code}")
    unit = by_code or by_name
    if unit is None and (code or name or "").endswith(("/kg", "/m2")):
        return str(code or name)
    if unit is None and (name or code or "ea").lower() not in ("ea", "each", "1"):
        raise _UnreadError(f"the unit {name or code}")
    return unit.name if unit else ""


def _time_unit(quantity: Json) -> str:
    code = _known(quantity, "quantity").get("code") or quantity["unit"]
    return _TIME_UNITS.get(code, str(code).removesuffix("s"))


def _amount(quantity: Json) -> str:
    return f"{_numbers(quantity['value'], None)} {_unit(quantity)}"


def _time(quantity: Json) -> str:
    return f"{_numbers(quantity['value'], None)} {_time_unit(quantity)}s"


def _range(element: Json, unit_of: Callable[[Json], str]) -> str:
    low, high = element.get("low"), element["high"]
    if low and unit_of(low) != unit_of(high):
        raise _UnreadError("a range in two units")
    return f"{_numbers(low and low['value'], high['value'])} {unit_of(high)}"


def _route(concept: Json) -> str:
    codes = {coding.get("code") for coding in concept.get("coding", [])}
    coded = next(
        (route for route, facts in route_table().items() if facts.snomed and facts.snomed in codes), None
    )
    route = coded or find_route(_concept(concept))
    return route_table()[route].wording if route else _concept(concept)


def _timing(timing: Json) -> Iterator[str]:
    repeat = _known(_known(timing, "timing").get("repeat", {}), "repeat")
    if "code" in timing:
        yield timing["code"].get("text") or timing["code"]["coding"][0]["code"]
    if "period" in repeat:
        unit = _TIME_UNITS[repeat["periodUnit"]]
        period = f"every {_numbers(repeat['period'], repeat.get('periodMax'))} {unit}s"
        counted = "frequency" in repeat or "frequencyMax" in repeat
        times = _numbers(repeat.get("frequency"), repeat.get("frequencyMax")) if counted else "1"
        yield period if times == "1" and period != "every 1 days" else f"{times} times {period}"
    elif repeat.get("frequency", 1) != 1 or "frequencyMax" in repeat:
        raise _UnreadError("a frequency with no period")
    days = {day[:3].lower(): day for day in WEEK}
    if "dayOfWeek" in repeat:
        yield "on " + " and ".join(days[day] for day in repeat["dayOfWeek"])
    offset = f"{_numbers(repeat['offset'], None)} minutes " if repeat.get("offset") else ""
    clocks = [
        f"at {time[:5]}"
        if time[:2] not in ("10", "11", "12")
        else f"at {time[:5]} {'pm' if time[:2] == '12' else 'am'}"
        for time in repeat.get("timeOfDay", [])
    ]
    yield " and ".join([*(offset + _EVENTS[code] for code in repeat.get("when", [])), *clocks])
    if "count" in repeat:
        yield f"for {_numbers(repeat['count'], repeat.get('countMax'))} doses"
    if "boundsDuration" in repeat:
        yield f"for {_time(repeat['boundsDuration'])}"
    if "boundsRange" in repeat:
        yield f"for {_range(repeat['boundsRange'], _time_unit)}s"


def _bounds(period: Json, text: str, locale: str) -> Iterator[str]:
    for end, word in (("start", "starting"), ("end", "until")):
        if stated := period.get(end):
            day = date.fromisoformat(stated[:10])
            figures = (day.month, day.day, day.year) if locale == "us" else (day.day, day.month, day.year)
            written = re.findall(rf"(?i)\b{word} (?:\w+ )?(\d\d?)/(\d\d?)/(\d{{4}})\b", text)
            if not written:
                yield f"{word}{' on' * (end == 'start')} {day:%B} {day.day} {day.year}"
            elif any(tuple(map(int, one)) != figures for one in written):
                raise _UnreadError(f"another {end} than its text, {day}")


def _dose(entries: list[Json]) -> str:
    """Entries of several types, such as ordered and calculated, give one dose in different ways."""
    units: dict[str, str] = {}
    for entry in (_known(one, "doseAndRate") for one in entries):
        if "doseRange" in entry:
            units[_range(entry["doseRange"], _unit)] = _unit(entry["doseRange"]["high"])
        elif "doseQuantity" in entry:
            units[_amount(entry["doseQuantity"])] = _unit(entry["doseQuantity"])
    if len({str(one.get("type")) for one in entries}) < len(entries):
        raise _UnreadError("more than one doseAndRate of a type")
    if len(units) < 2:
        return "".join(f"{amount}," for amount in units)
    kinds = {amount: unit.kind if (unit := find_unit(name)) else None for amount, name in units.items()}
    given, of_drug = ([amount for amount in kinds if kinds[amount] in some] for some in (_GIVEN, _OF_DRUG))
    if (len(units), len(given), len(of_drug)) != (2, 1, 1):
        raise _UnreadError(f"doses of {' and '.join(units)}")
    return f"{given[0]} ({of_drug[0]} total),"


def _words(element: Json, locale: str) -> Iterator[str]:
    """All but what the element's text repeats, since that is read too."""
    text = element.get("text", "")
    method = _concept(element["method"]).lower() if "method" in element else ""
    if (
        method
        and method not in verb_table()
        and kind_of(method, lexicon("us")) not in ("VERB", "take", "apply")
    ):
        raise _UnreadError(f"the method {method}")
    yield method
    yield _dose(element.get("doseAndRate", []))
    if "site" in element:
        yield _concept(element["site"])
    if "route" in element and not ("site" in element and _route(element["route"]).startswith("in the")):
        yield _route(element["route"])
    yield ", ".join(filter(None, _timing(element.get("timing", {}))))
    yield ", ".join(
        _bounds(element.get("timing", {}).get("repeat", {}).get("boundsPeriod", {}), text, locale)
    )
    if "asNeededCodeableConcept" in element:
        reason = _concept(element["asNeededCodeableConcept"])
        yield f"as needed {reason}" if reason.startswith("to ") else f"as needed for {reason}"
    elif element.get("asNeededBoolean") is True:
        yield "as needed"
    for_patient = element.get("patientInstruction") or ""
    is_in_text = re.match(rf"{re.escape(for_patient.rstrip('. '))}\.?(,|\s*$)", text)
    for instruction in [
        *map(_concept, element.get("additionalInstruction", [])),
        None if is_in_text else for_patient,
    ]:
        yield f". {instruction}" if instruction else ""


def _ceilings(element: Json) -> Iterator[str]:
    if ratio := element.get("maxDosePerPeriod"):
        top, bottom = ratio["numerator"], ratio["denominator"]
        yield f"max {_amount(top)} in {_time(bottom)}"
    if most := element.get("maxDosePerAdministration"):
        yield f"max {_amount(most)} per dose"


def _in_words(elements: list[Json], locale: str) -> str:
    ordered = sorted(
        (_known(element, "Dosage") for element in elements), key=lambda one: one.get("sequence", 1)
    )
    groups = groupby(ordered, key=lambda one: one.get("sequence", 1))
    steps = ". Then ".join(
        ". Also ".join(" ".join(filter(None, _words(one, locale))) for one in group) for _, group in groups
    )
    return ". ".join([steps, *dict.fromkeys(text for element in elements for text in _ceilings(element))])


def _joined(written: Step, coded: Step) -> Step | None:
    """All that the two state, since each may leave out what the other says; None where they disagree."""
    dose = written.dose
    if whole := coded.equivalent and coded.equivalent.amount:
        if written.equivalent and not isclose(amount_in(written, whole.unit) or 0, whole.max):
            return None
        dose = coded.dose if dose == whole and not written.equivalent else dose
    if dose and coded.dose:
        stated = (dose, Amount(dose.min, dose.max, None), written.equivalent and written.equivalent.amount)
        if coded.dose not in stated and dose != Amount(coded.dose.min, coded.dose.max, None):
            return None
        dose = dose if dose.unit else coded.dose
    if written.as_needed != coded.as_needed or written.sequence != coded.sequence:
        return None
    step = replace(written, dose=dose or coded.dose)
    for name in ("per_day", "days", "route", "weekdays", "slots", "site", "reason"):
        one, other = getattr(written, name), getattr(coded, name)
        if one and other and one != other:
            return None
    for name in ("route", "weekdays", "site", "reason", "duration", "dosing_days", "equivalent", "what"):
        setattr(step, name, getattr(written, name) or getattr(coded, name))
    for name in ("how", "when", "conditions", "notes"):
        setattr(step, name, tuple(dict.fromkeys(getattr(written, name) + getattr(coded, name))))
    step.frequency = written.frequency or (None if written.per_day else coded.frequency)
    return step


def _run_on(element: Json) -> Json:
    """The element with its instructions as one text, since where one of them ends changes nothing."""
    instructions = element.get("additionalInstruction", [])
    if any(one.keys() != {"text"} for one in instructions):
        return element
    return element | {"additionalInstruction": " ".join(one["text"] for one in instructions)}


def dosages_of(resource: Any) -> tuple[Any, str | None]:
    """The Dosage elements and the drug's name in a Dosage, a list of them, or a Medication* resource."""
    if not isinstance(resource, dict) or resource.keys().isdisjoint(("resourceType", "dosageInstruction")):
        return resource if isinstance(resource, list) else [resource], None
    if resource.get("doNotPerform"):
        raise _UnreadError("doNotPerform")
    medication = resource.get("medicationCodeableConcept") or resource.get("medicationReference") or {}
    name = (
        medication.get("text")
        or medication.get("display")
        or medication.get("coding", [{}])[0].get("display")
    )
    return resource.get("dosageInstruction") or resource.get("dosage") or [], name


def read_fhir(
    resource: Any,
    locale: str = "us",
    drug: str | None = None,
    quantity: Amount | None = None,
    weight: float | None = None,
) -> Result:
    """`ok` needs text and structure to be read whole and to agree, where both are given."""
    text = ""
    try:
        elements, named = dosages_of(resource)
        if len(elements) > MOST_ELEMENTS:
            return stopped("", Cause.TOO_LONG, f"There are more than {MOST_ELEMENTS} Dosage elements.")
        drug = drug or (named if isinstance(named, str) else None)
        text = " ".join(dict.fromkeys(element.get("text", "") for element in elements)).strip()
        written = read_direction(text, locale, drug, quantity, weight)
        if all(element.keys() <= {"text", "sequence"} for element in elements):
            return written
        if written.ok and list(map(_run_on, to_fhir(written.dosage))) == list(map(_run_on, elements)):
            return written
        coded = read_direction(_in_words(elements, locale), locale, drug, quantity, weight)
    except _UnreadError as error:
        return stopped(
            text, Cause.UNPLACED_WORDS, f"The FHIR Dosage has {error}, which is not read.", str(error)
        )
    except (AttributeError, IndexError, KeyError, TypeError, ValueError):
        return stopped(
            text, Cause.BAD_ROW, "This is no FHIR R4 Dosage: a part is missing, or of another type."
        )
    if not (text and written.ok):
        return written if text else coded
    if not coded.ok:
        return replace(coded, source=text)
    steps = [step for step in map(_joined, written.steps, coded.steps) if step]
    if len(steps) == len(written.steps) == len(coded.steps):
        more = {
            name: tuple(dict.fromkeys(getattr(written, name) + getattr(coded, name)))
            for name in _OF_THE_WHOLE
        }
        both = replace(written.dosage, steps=steps, **more)  # type: ignore[arg-type]
        return replace(read_direction(render(both), locale, drug, quantity, weight), source=text)
    message = f'The text says "{written.text}" but the structure says "{coded.text}"'
    return Result(text, steps=written.steps, problems=(Problem(Cause.CONFLICT, text, message),))
