"""Reading FHIR R4 `Dosage` elements. The structure is put into words and read by the same grammar."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from rxlucid.core.routes import find_route, route_table
from rxlucid.core.units import find_unit, unit_table
from rxlucid.directions.compare import differences
from rxlucid.directions.dosage import WEEK, Amount, Cause, Problem, Step
from rxlucid.directions.engine import Result, read_direction, stopped
from rxlucid.directions.fhir_out import EVENT_CODES, TIME_CODES, Json, to_fhir
from rxlucid.directions.lexicon import number_text, verb_table

MOST_ELEMENTS = 40
_EVENTS = {code: text for text, code in EVENT_CODES.items()}
_TIME_UNITS = {code: unit for unit, code in TIME_CODES.items()}
_READ = {
    "Dosage": "id extension sequence text additionalInstruction patientInstruction timing asNeededBoolean "
    "asNeededCodeableConcept site route method doseAndRate maxDosePerPeriod maxDosePerAdministration",
    "timing": "id repeat code",
    "repeat": "id boundsDuration boundsRange count countMax frequency frequencyMax period periodMax periodUnit "
    "dayOfWeek timeOfDay when offset",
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
    by_name = find_unit(name or code or "")
    if by_code and by_name and by_code != by_name:
        raise _UnreadError(f"a quantity in both {name} and {code}")
    unit = by_code or by_name
    return unit.name if unit else name or code or ""


def _time_unit(quantity: Json) -> str:
    code = _known(quantity, "quantity").get("code") or quantity["unit"]
    return _TIME_UNITS.get(code, str(code).removesuffix("s"))


def _range(element: Json, unit_of: Any) -> str:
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
        period = f"every {_numbers(repeat['period'], repeat.get('periodMax'))} {_TIME_UNITS[repeat['periodUnit']]}s"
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
        yield f"for {_numbers(repeat['boundsDuration']['value'], None)} {_time_unit(repeat['boundsDuration'])}s"
    if "boundsRange" in repeat:
        yield f"for {_range(repeat['boundsRange'], _time_unit)}s"


def _words(element: Json) -> Iterator[str]:
    method = _concept(element["method"]).lower() if "method" in element else ""
    yield method if method in verb_table() else f"{method}," if method else ""
    doses = [_known(one, "doseAndRate") for one in element.get("doseAndRate", [])]
    if len(doses) > 1:
        raise _UnreadError("more than one doseAndRate")
    for dose in doses:
        if "doseRange" in dose:
            yield _range(dose["doseRange"], _unit) + ","
        else:
            yield f"{_numbers(dose['doseQuantity']['value'], None)} {_unit(dose['doseQuantity'])},"
    if "site" in element:
        yield _concept(element["site"])
    if "route" in element and not ("site" in element and _route(element["route"]).startswith("in the")):
        yield _route(element["route"])
    yield ", ".join(filter(None, _timing(element.get("timing", {}))))
    if "asNeededCodeableConcept" in element:
        reason = _concept(element["asNeededCodeableConcept"])
        yield f"as needed {reason}" if reason.startswith("to ") else f"as needed for {reason}"
    elif element.get("asNeededBoolean") is True:
        yield "as needed"
    for instruction in [
        *map(_concept, element.get("additionalInstruction", [])),
        element.get("patientInstruction"),
    ]:
        yield f". {instruction}" if instruction else ""


def _ceilings(element: Json) -> Iterator[str]:
    if ratio := element.get("maxDosePerPeriod"):
        top, bottom = ratio["numerator"], ratio["denominator"]
        yield f"max {_numbers(top['value'], None)} {_unit(top)} in {_numbers(bottom['value'], None)} {_time_unit(bottom)}s"
    if most := element.get("maxDosePerAdministration"):
        yield f"max {_numbers(most['value'], None)} {_unit(most)} per dose"


def _in_words(elements: list[Json]) -> str:
    ordered = sorted(
        (_known(element, "Dosage") for element in elements), key=lambda one: one.get("sequence", 1)
    )
    groups = groupby(ordered, key=lambda one: one.get("sequence", 1))
    steps = ". Then ".join(
        ". Also ".join(" ".join(filter(None, _words(one))) for one in group) for _, group in groups
    )
    return ". ".join([steps, *dict.fromkeys(text for element in elements for text in _ceilings(element))])


def _clash(written: Step, coded: Step) -> bool:
    """The two state different things; one may say what the other leaves out."""
    if (
        written.dose
        and coded.dose
        and written.dose.unit
        and coded.dose.unit
        and written.dose.unit != coded.dose.unit
    ):
        return not (written.equivalent and written.equivalent.amount == coded.dose)
    doses = [step.dose and (step.dose.min, step.dose.max) for step in (written, coded)]
    pairs = [
        doses,
        (written.per_day, coded.per_day),
        (written.days, coded.days),
        (written.route, coded.route),
    ]
    return written.as_needed != coded.as_needed or any(one and other and one != other for one, other in pairs)


def dosages_of(resource: Any) -> tuple[Any, str | None]:
    """The Dosage elements and the drug's name in a Dosage, a list of them, or a Medication* resource."""
    if not isinstance(resource, dict) or "resourceType" not in resource:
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
        if written.ok and to_fhir(written.dosage) == elements:
            return written
        coded = read_direction(_in_words(elements), locale, drug, quantity, weight)
    except _UnreadError as error:
        return stopped(
            text, Cause.UNPLACED_WORDS, f"The FHIR Dosage has {error}, which is not read.", str(error)
        )
    except (AttributeError, IndexError, KeyError, TypeError) as error:
        return stopped(text, Cause.BAD_ROW, f"This is not a FHIR R4 Dosage that can be read ({error!r}).")
    return _reconciled(written, coded, quantity, weight, locale, drug) if text else coded


def _reconciled(
    written: Result,
    coded: Result,
    quantity: Amount | None,
    weight: float | None,
    locale: str,
    drug: str | None,
) -> Result:
    """Text and structure may each say more than the other, so the label is read from both together."""
    if not (written.ok and coded.ok):
        return coded if written.ok else written
    problem = Problem(
        Cause.CONFLICT, written.source, f'The text says "{written.text}" and the structure "{coded.text}"'
    )
    if len(written.steps) == len(coded.steps) and not any(map(_clash, written.steps, coded.steps)):
        for whole, part in ((written, coded), (coded, written)):
            if all(
                difference.typed is None or (difference.field == "frequency" and _same_rate(whole, part))
                for difference in differences(whole.dosage, part.dosage)
            ):
                whole.source = written.source
                return whole
        both = read_direction(f"{written.text} {coded.text}", locale, drug, quantity, weight)
        if both.ok and len(both.steps) == len(written.steps):
            both.source = written.source
            return both
    return Result(written.source, steps=written.steps, problems=(problem,), drug_checked=written.drug_checked)


def _same_rate(one: Result, other: Result) -> bool:
    return [step.per_day for step in one.steps] == [step.per_day for step in other.steps]
