"""Small FHIR resources and CDS Hooks calls, and the rules that every answer must keep."""

from uuid import UUID

from fhir.resources.R4B.medicationrequest import MedicationRequest

PATIENT = {"reference": "Patient/p1"}
PERSON = {"resourceType": "Patient", "id": "p1", "gender": "female", "birthDate": "1961-04-02"}
FAILED = {"resourceType": "OperationOutcome", "issue": [{"severity": "error", "code": "exception"}]}


def status(code):
    return {"coding": [{"code": code}]}


def order(drug, own_id=None, status="active", sig=None, **more):
    resource = {"resourceType": "MedicationRequest", "id": own_id or "".join(filter(str.isalnum, drug))}
    resource |= {"status": status, "intent": "order", "subject": PATIENT}
    resource |= {"medicationCodeableConcept": {"text": drug}} if drug else {}
    return resource | ({"dosageInstruction": [{"text": sig}]} if sig else {}) | more


def draft(drug, own_id="new", **more):
    return order(drug, own_id, "draft", **more)


def allergy(text, **more):
    return {"resourceType": "AllergyIntolerance", "patient": PATIENT, "code": {"text": text}} | more


def condition(code, **more):
    coding = {"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code}
    resource = {"resourceType": "Condition", "subject": PATIENT, "code": {"coding": [coding]}}
    return resource | {"clinicalStatus": status("active"), "onsetDateTime": "2024-05-01"} | more


def bundle(*resources, onward=None, **more):
    found = {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": one} for one in resources]}
    return found | ({"link": [{"relation": "next", "url": onward}]} if onward else {}) | more


def call(hook, prefetch, server=None, **context):
    request = {"hook": hook, "hookInstance": "6f1c1f0e-2b7a-4c3d-8e5f-0a1b2c3d4e5f", "prefetch": prefetch}
    request["context"] = {"userId": "Practitioner/1", "patientId": "p1"} | context
    if server:
        grant = {"token_type": "Bearer", "expires_in": 300, "scope": "user/*.read", "subject": "rxlucid"}
        request |= {"fhirServer": server, "fhirAuthorization": grant | {"access_token": "fhir-token"}}
    return request


def signing(*drafts, active=(), allergies=()):
    prefetch = {"medications": bundle(*active), "allergies": bundle(*allergies)}
    return call("order-sign", prefetch, draftOrders=bundle(*drafts))


def post(client, request):
    return client.post(f"/cds-services/{request['hook']}", json=request)


def cards(client, request, topic=None):
    """The cards of a call, once the whole answer has been held to the specification."""
    response = post(client, request)
    assert (response.status_code, response.headers["content-type"]) == (200, "application/json"), (
        response.text
    )
    assert response.json().keys() == {"cards"}
    for card in response.json()["cards"]:
        _check_card(card)
    return [one for one in response.json()["cards"] if topic in (None, one["source"]["topic"]["code"])]


def actions(found):
    return [action for card in found for one in card.get("suggestions", ()) for action in one["actions"]]


def assert_nothing_empty(value):
    assert value not in (None, "", [], {})
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        assert_nothing_empty(inner)


def _check_card(card):
    assert_nothing_empty(card)
    assert len(card["summary"]) < 140 and "\n" not in card["summary"]
    assert card["indicator"] in ("info", "warning", "critical")
    assert card["source"]["label"] and UUID(card["uuid"]).version == 4
    assert ("suggestions" in card) == (card.get("selectionBehavior") in ("any", "at-most-one"))
    assert all(reason.keys() == {"code", "system", "display"} for reason in card.get("overrideReasons", ()))
    assert all(one["label"] and UUID(one["uuid"]) for one in card.get("suggestions", ()))
    for action in actions([card]):
        assert action["description"]
        if action["type"] == "delete":
            assert "resource" not in action and action["resourceId"].count("/") == 1
        else:
            assert action["type"] in ("create", "update")
            valid = MedicationRequest.model_validate(action["resource"])
            # The library accepts any status.
            assert valid.status in ("draft", "active") and valid.intent in ("proposal", "order")
