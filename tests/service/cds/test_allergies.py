"""Allergies, wherever a chart records them."""

import pytest

from tests.service.fhir import (
    FAILED,
    actions,
    allergy,
    bundle,
    call,
    cards,
    condition,
    draft,
    signing,
    status,
)

ICD9, ICD10 = "http://hl7.org/fhir/sid/icd-9-cm", "http://hl7.org/fhir/sid/icd-10-cm"
SNOMED = "http://snomed.info/sct"
AMOXICILLIN = draft("amoxicillin")


def coded(system, code, display=None, text=None):
    return {"coding": [{"system": system, "code": code, "display": display}], "text": text}


def named(text, **more):
    return condition("", **more) | {"code": {"text": text}}


def found(client, conditions=(), allergies=()):
    request = signing(AMOXICILLIN, allergies=allergies)
    request["prefetch"]["conditions"] = conditions if conditions is FAILED else bundle(*conditions)
    return [card["source"]["topic"]["code"] for card in cards(client, request)]


@pytest.fixture(scope="module")
def view(client_with, as_if_real, model_folder):
    site = client_with(as_if_real, model=model_folder)

    def ask(conditions=(), allergies=()):
        prefetch = dict.fromkeys(["patient", "encounters", "procedures", "labs", "medications"])
        prefetch |= {"conditions": bundle(condition("J02.0"), *conditions), "allergies": bundle(*allergies)}
        return cards(site, call("patient-view", prefetch))

    return ask


@pytest.mark.parametrize(
    "chart",
    [
        {"conditions": [condition("Z88.0")]},
        {"conditions": [condition("Z88.0", clinicalStatus=status("resolved"))]},
        {"conditions": [condition("") | {"code": coded(ICD9, "V14.0")}]},
        {"conditions": [condition("") | {"code": coded(SNOMED, "91936005", "Allergy to penicillin")}]},
        {"conditions": [named("History of anaphylaxis due to amoxicillin")]},
        {"allergies": [allergy("", code=coded(ICD10, "Z88.0"))]},
        {"allergies": [allergy("", code=coded("urn:local", "1", "Hives", "PCN rash"))]},
        {"allergies": [allergy("penicillin", id="1"), allergy("codeine", id="1")]},
    ],
)
def test_every_hook_heeds_an_allergy(client, view, chart):
    assert "allergy" in found(client, **chart)
    assert any(card["summary"].startswith("Withheld") for card in view(**chart))
    assert not any("amoxicillin" in one["description"] for one in actions(view(**chart)))


@pytest.mark.parametrize(
    "diagnosis",
    [
        condition("I10"),
        condition("Z88.0", verificationStatus=status("refuted")),
        named("Penicillin allergy", clinicalStatus=status("resolved")),
        named("Allergic sinusitis, on amoxicillin"),
        named("Hypersensitivity pneumonitis"),
        named("Allergy to peanut"),
        condition("") | {"code": "I10"},
    ],
)
def test_a_diagnosis_that_is_no_drug_allergy_raises_nothing(client, diagnosis):
    assert found(client, [diagnosis]) == []


@pytest.mark.parametrize(
    "chart",
    [
        {"conditions": FAILED},
        {"conditions": [named("Allergy to zorblax")]},
        {"allergies": [allergy("Not on File")]},
        {"allergies": [allergy("", code=coded(SNOMED, "716186003", text="zorblax"))]},
        {"allergies": [allergy("", code=coded("urn:local", "1", "codeine", "codeine and zorblax"))]},
    ],
)
def test_an_allergy_that_may_be_missed_gets_a_card(client, chart):
    assert found(client, **chart) == ["not-checked"]


def test_another_wording_of_none_is_none(client):
    none = allergy("", code=coded(SNOMED, "409137002", "No known history of drug allergy"))
    assert found(client, allergies=[none]) == []


def test_nothing_is_drafted_where_nobody_asked(view):
    assert actions(view())
    answer = view(allergies=[allergy("Unable to assess")])
    assert answer[0]["summary"] == "Not checked: allergies" and not actions(answer)


def test_diagnoses_are_fetched_for_a_client_that_prefetches_nothing(client_with, mock):
    client = client_with(fhir_servers=[mock.base])
    for key, template in client.get("/cds-services").json()["services"][2]["prefetch"].items():
        page = bundle(condition("Z88.0")) if key == "conditions" else bundle()
        mock.pages["/fhir/" + template.replace("{{context.patientId}}", "p1")] = page
    (card,) = cards(client, call("order-sign", None, mock.base, draftOrders=bundle(AMOXICILLIN)))
    assert card["indicator"] == "critical"
