import json

import pytest

import rxlucid
from tests.service.fhir import (
    FAILED,
    PERSON,
    actions,
    allergy,
    bundle,
    call,
    cards,
    condition,
    order,
    post,
    status,
)


@pytest.fixture(scope="module")
def site(client_with, as_if_real, model_folder, two_mocks):
    return client_with(as_if_real, model=model_folder, fhir_servers=[two_mocks[0].base])


def viewing(*conditions, active=(), allergies=(), **replaced):
    prefetch = {"patient": PERSON, "encounters": None, "procedures": None, "labs": None}
    prefetch |= {
        "conditions": bundle(*conditions),
        "medications": bundle(*active),
        "allergies": bundle(*allergies),
    }
    return call("patient-view", prefetch | replaced, encounterId="e1")


def drafted(client, request):
    return [one["resource"]["medicationCodeableConcept"]["text"] for one in actions(cards(client, request))]


def test_a_recommendation_is_a_draft_proposal_with_its_reasons(site):
    (card,) = cards(site, viewing(condition("E03.9")))
    (action,) = actions([card])
    resource = action["resource"]
    assert "Hypothyroidism" in card["detail"] and "Hypothyroidism" in resource["note"][0]["text"]
    assert (action["type"], resource["status"], resource["intent"]) == ("create", "draft", "proposal")
    assert (resource["subject"]["reference"], resource["encounter"]["reference"]) == (
        "Patient/p1",
        "Encounter/e1",
    )
    assert resource["medicationCodeableConcept"] == {
        "coding": [{"system": "http://www.whocc.no/atc", "code": "H03AA01"}],
        "text": "levothyroxine",
    }


def test_no_draft_for_an_active_drug(site):
    (card,) = cards(
        site, viewing(condition("E03.9"), active=[order("Synthroid 50 mcg", authoredOn="2025-01-01")])
    )
    assert "already active" in card["detail"] and "suggestions" not in card


def test_no_draft_for_a_drug_with_a_major_alert(site):
    assert "lisinopril" in drafted(site, viewing(condition("I10")))
    request = viewing(condition("I10"), active=[order("spironolactone")])
    assert "lisinopril" not in drafted(site, request)
    assert "it has a major alert" in cards(site, request, "recommendation")[0]["detail"]
    assert "Recommended, not ordered: lisinopril" in cards(site, request, "interaction")[0]["detail"]


def test_no_draft_for_a_class(client_with, tmp_path):
    visits = [
        {"diagnoses": ["E78.5"], "medications": ["atc:C10A"]},
        {"diagnoses": ["K21.9"], "medications": ["atc:A02B"]},
    ]
    patients = [{"patient_id": f"p{number}", "visits": [visits[number % 2]]} for number in range(300)]
    client = client_with(rxlucid.train(patients, threads=1), model=tmp_path)
    (card,) = cards(client, viewing(condition("E78.5")), "recommendation")
    assert "it is a class" in card["detail"] and "suggestions" not in card


def test_an_allergen_is_withheld_in_plain_sight(site):
    request = viewing(condition("J02.0"), allergies=[allergy("penicillin")])
    assert "amoxicillin" in drafted(site, viewing(condition("J02.0")))
    assert "amoxicillin" not in drafted(site, request)
    assert "amoxicillin" in cards(site, request, "withheld")[0]["summary"]


def test_no_draft_while_the_allergies_are_unknown(site):
    request = viewing(condition("E03.9"))
    del request["prefetch"]["allergies"]
    warning, listing = cards(site, request)
    assert warning["summary"] == "Not checked: allergies"
    assert "levothyroxine" in listing["summary"] and "suggestions" not in listing


@pytest.mark.parametrize(
    "change",
    [
        {"verificationStatus": status("refuted")},
        {"verificationStatus": status("entered-in-error"), "clinicalStatus": None},
        {"clinicalStatus": status("resolved"), "abatementDateTime": "2024-06-01"},
        {"modifierExtension": [{"url": "urn:x", "valueBoolean": True}]},
    ],
)
def test_a_condition_that_the_patient_does_not_have_is_not_treated(site, change):
    assert "levothyroxine" not in drafted(site, viewing(condition("E03.9", **change), condition("I10")))


@pytest.mark.parametrize("key", ["conditions", "medications"])
def test_required_data_that_cannot_be_had_is_412(site, key):
    response = post(site, viewing(condition("E03.9"), **{key: FAILED}))
    assert response.status_code == 412 and key in response.json()["error"]


def test_the_whole_chart_can_be_fetched_by_the_published_templates(site, mock):
    templates = site.get("/cds-services").json()["services"][0]["prefetch"]
    for key, template in templates.items():
        page = {"patient": PERSON, "conditions": bundle(onward=f"{mock.base}/2")}.get(key, bundle())
        mock.pages["/fhir/" + template.replace("{{context.patientId}}", "p1")] = page
    mock.pages["/fhir/2"] = bundle(condition("E03.9"))
    request = call("patient-view", None, mock.base)
    assert drafted(site, request) == ["levothyroxine"] and not cards(site, request, "not-checked")


def test_a_simulated_model_never_drafts(client, client_with, model_folder):
    assert cards(client, viewing(condition("E03.9"))) == []
    (card,) = cards(client_with(model=model_folder), viewing(condition("E03.9")))
    assert card["summary"] == "Simulated, not for care: levothyroxine" and "suggestions" not in card


def test_the_specifications_example_is_answered(client, site, shared, mock):
    request = json.loads((shared / "cds-hooks" / "request-patient-view.json").read_text())
    request["fhirServer"] = mock.base  # The example names a host that is not ours.
    assert cards(client, request) == []
    assert post(site, request).status_code == 412
    for kind in ("Condition", "MedicationRequest", "AllergyIntolerance"):
        mock.pages[f"/fhir/{kind}?patient=1288992"] = bundle()
    mock.pages["/fhir/Condition?patient=1288992"] = bundle(condition("E03.9", subject=None))
    assert drafted(site, request) == ["levothyroxine"]
