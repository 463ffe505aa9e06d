import json

import pytest

from rxlucid import simplify
from rxlucid.api.sig import as_fhir
from rxlucid.directions.compare import differences
from rxlucid.directions.fhir_in import read_fhir

TWICE = {
    "timing": {"repeat": {"frequency": 2, "period": 1, "periodUnit": "d"}},
    "doseAndRate": [{"doseQuantity": {"value": 1, "unit": "TAB"}}],
}


def test_out():
    (element,) = as_fhir(simplify("1-2 tabs po q4-6h prn pain x 5 days, max 8/day"))
    ucum = "http://unitsofmeasure.org"
    assert element["timing"]["repeat"] == {
        "boundsDuration": {"value": 5, "unit": "day", "system": ucum, "code": "d"},
        "frequency": 1,
        "period": 4,
        "periodMax": 6,
        "periodUnit": "h",
    }
    assert element["doseAndRate"] == [
        {"doseRange": {"low": {"value": 1, "unit": "tablet"}, "high": {"value": 2, "unit": "tablet"}}}
    ]
    assert element["asNeededCodeableConcept"] == {"text": "pain"}
    assert element["route"]["coding"] == [{"system": "http://snomed.info/sct", "code": "26643006"}]
    assert element["maxDosePerPeriod"] == {
        "numerator": {"value": 8, "unit": "tablet"},
        "denominator": {"value": 24, "unit": "hour", "system": ucum, "code": "h"},
    }


def test_a_direction_under_review_has_no_structure():
    assert as_fhir(simplify("1 tab bid tid")) == [{"text": "1 tab bid tid"}]


@pytest.mark.parametrize(
    "source",
    [
        "1-2 tabs po q4-6h prn pain, max 8/day",
        "2 tabs daily x3d then 1 tab daily x3d",
        "1 tab in the morning and 2 tabs at bedtime",
        "5 mg po mon wed fri at 6pm",
        "1 tab bid on mondays",
        "1 drop left eye up to 4 times a day for up to 5 days",
        "10 units sc before breakfast and before dinner",
        "1 tab weekly x 4 doses. Do not crush",
    ],
)
def test_the_structure_alone_carries_the_meaning(source):
    result = simplify(source)
    back = read_fhir([{key: value for key, value in one.items() if key != "text"} for one in as_fhir(result)])
    assert back.ok, back.problems
    assert differences(result.dosage, back.dosage) == []


@pytest.mark.parametrize(
    ("more", "label"),
    [
        ({}, "Take 1 tablet 2 times a day."),
        ({"text": "1 tab bid for pain"}, "Take 1 tablet 2 times a day for pain."),
        ({"text": "1 tab bid", "route": {"text": "Oral route"}}, "Take 1 tablet by mouth 2 times a day."),
        (
            {"text": "1 tab bid for pain", "route": {"text": "PO"}},
            "Take 1 tablet by mouth 2 times a day for pain.",
        ),
        (
            {"doseAndRate": [{"doseQuantity": {"value": 2, "unit": "tab(s)"}}]},
            "Take 2 tablets 2 times a day.",
        ),
        ({"doseAndRate": [{"doseQuantity": {"value": 2, "code": "{tbl}"}}]}, "Take 2 tablets 2 times a day."),
        ({"text": "1 tab daily"}, None),
        ({"text": "2 tabs bid"}, None),
        ({"text": "1 tab bid prn"}, None),
        ({"modifierExtension": [{"url": "x"}]}, None),
        ({"maxDosePerLifetime": {"value": 5}}, None),
        ({"doseAndRate": [{"rateQuantity": {"value": 5, "unit": "mL/h"}}]}, None),
        ({"doseAndRate": [{"doseQuantity": {"value": -1, "unit": "mg"}}]}, None),
        ({"doseAndRate": [{"doseQuantity": {"value": 1, "unit": "mg", "code": "g"}}]}, None),
        ({"timing": {"repeat": {"period": "x"}}}, None),
        ({"timing": 3}, None),
    ],
)
def test_in(more, label):
    assert simplify(TWICE | more).text == label


def doses(**by_type):
    amounts = {kind: text.split() for kind, text in by_type.items()}
    return [
        {"type": {"text": kind}, "doseQuantity": {"value": float(value), "unit": unit}}
        for kind, (value, unit) in amounts.items()
    ]


@pytest.mark.parametrize(
    ("entries", "text", "label"),
    [
        (doses(ordered="1 tablet", calculated="1 tablet"), "", "Take 1 tablet 2 times a day."),
        (doses(ordered="10 mg", given="2 tablet"), "", "Take 2 tablets (10 mg total) 2 times a day."),
        (
            doses(ordered="10 mg", given="2 tablet"),
            "10 mg bid",
            "Take 2 tablets (10 mg total) 2 times a day.",
        ),
        (doses(ordered="10 mg", given="2 tablet"), "20 mg bid", None),
        (doses(ordered="10 mg", given="2 tablet"), "1 tab bid", None),
        (doses(ordered="10 mg", given="2 tablet"), "2 tabs (20 mg total) bid", None),
        (doses(ordered="10 mg", given="2 tablet"), "2 tabs (10 mg each) bid", None),
        (
            doses(ordered="10 mg", given="2 tablet"),
            "2 tabs (5 mg each) bid",
            "Take 2 tablets (5 mg each) 2 times a day.",
        ),
        (
            doses(ordered="10 mg", given="2 tablet"),
            "10 mg (2 tabs) bid",
            "Take 10 mg (2 tablets) 2 times a day.",
        ),
        (doses(ordered="10 mg", given="2 tablet"), "10 mg (4 tabs) bid", None),
        (doses(ordered="10 mg", calculated="20 mg"), "", None),
        (doses(ordered="1 tablet", calculated="5 mL"), "", None),
        (doses(ordered="1 tablet") + doses(ordered="10 mg"), "", None),
    ],
)
def test_doses_of_several_types_have_to_be_one_dose(entries, text, label):
    assert simplify(TWICE | {"doseAndRate": entries, "text": text}).text == label


@pytest.mark.parametrize(
    ("start", "label"),
    [("2024-05-28", "Take 1 tablet 2 times a day starting Tuesday 5/28/2024."), ("2024-06-03", None)],
)
def test_what_the_text_repeats_is_said_once(start, label):
    element = TWICE | {
        "text": "Take 1 tablet twice a day., Starting Tue 5/28/2024, Normal",
        "patientInstruction": "Take 1 tablet twice a day.",
        "timing": {"repeat": TWICE["timing"]["repeat"] | {"boundsPeriod": {"start": start}}},
    }
    assert simplify(element).text == label


def test_a_request_brings_its_drug():
    request = {"resourceType": "MedicationRequest", "dosageInstruction": [TWICE]}
    assert simplify(request).ok
    assert not simplify(request | {"doNotPerform": True}).ok
    problems = simplify(request | {"medicationCodeableConcept": {"text": "methotrexate"}}).problems
    assert [problem.cause for problem in problems] == ["weekly_drug"]


def test_hl7_examples_whose_text_and_structure_disagree_are_stopped(shared):
    rows = [
        json.loads(line)
        for line in (shared / "directions/hl7-fhir-r4/dosages.jsonl").read_text().splitlines()
    ]
    ok = {row["dosage"]["text"] for row in rows if simplify([[row["dosage"]]])[0].ok}
    assert len(ok) > 20
    assert not ok & {"One tablet daily for 4 days", "Use two sprays twice daily"}
