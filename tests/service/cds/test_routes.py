"""Discovery, the shape of a call, and feedback."""

import logging
import re

import pytest

from tests.service.fhir import assert_nothing_empty, cards, draft, order, post, signing

WHEN = "2026-01-05T09:30:00Z"


def test_discovery_lists_the_hooks_with_portable_templates(client, client_with, model_folder):
    for served in (client, client_with(model=model_folder)):
        services = served.get("/cds-services").json()["services"]
        assert_nothing_empty(services)
        assert [one["hook"] for one in services] == ["patient-view", "order-select", "order-sign"]
        assert all(one.keys() >= {"id", "title", "description"} for one in services)
        for template in (text for one in services for text in one.get("prefetch", {}).values()):
            assert re.fullmatch(r"[A-Z]\w+(/|\?patient=){{context\.patientId}}(&[a-z]+=[a-z,-]+)?", template)


@pytest.mark.parametrize(
    "path", ["hook", "hookInstance", "context", "context.userId", "context.patientId", "context.draftOrders"]
)
def test_a_required_field_is_named_when_it_is_missing(client, path):
    request = signing(draft("warfarin"))
    outer, _, key = path.rpartition(".")
    del (request[outer] if outer else request)[key]
    response = client.post("/cds-services/order-sign", json=request)
    assert (response.status_code, response.json()) == (422, {"error": f"{path}: Field required"})


def test_calls_that_do_not_fit_their_service_are_refused(client):
    request = signing(draft("warfarin"))
    assert "selections" in post(client, request | {"hook": "order-select"}).json()["error"]
    assert client.post("/cds-services/patient-view", json=request).status_code == 422
    assert client.post("/cds-services/order-dispatch", json=request).status_code == 404
    assert (
        "fhirServer" in post(client, request | {"fhirAuthorization": {"access_token": "t"}}).json()["error"]
    )
    assert post(client, request | {"extension": {"vendor": 1}}).status_code == 200
    request["context"]["patientId"] = "p1&patient=p2"
    assert post(client, request).status_code == 422


def test_feedback_is_logged_by_topic_without_the_comment(client, caplog):
    (card,) = cards(client, signing(draft("ibuprofen"), active=[order("warfarin")]))
    base = {"card": card["uuid"], "outcomeTimestamp": WHEN}
    why = {"reason": card["overrideReasons"][1], "userComment": "Mrs Secret refuses"}
    outcomes = [
        base | {"outcome": "overridden", "overrideReason": why},
        base | {"outcome": "accepted", "acceptedSuggestions": [{"id": card["suggestions"][0]["uuid"]}]},
    ]
    with caplog.at_level(logging.INFO, "rxlucid.service"):
        response = client.post("/cds-services/order-sign/feedback", json={"feedback": outcomes})
    assert response.json() == {"received": 2}
    assert "topic=interaction outcome=overridden reason=will-monitor" in caplog.text
    assert "topic=interaction outcome=accepted" in caplog.text and "Secret" not in caplog.text


@pytest.mark.parametrize(
    "change", [{"outcome": "accepted"}, {"outcome": "ignored"}, {"card": "1"}, {"outcomeTimestamp": "today"}]
)
def test_bad_feedback_is_refused(client, change):
    good = {"card": "6f1c1f0e-2b7a-4c3d-8e5f-0a1b2c3d4e5f", "outcome": "overridden", "outcomeTimestamp": WHEN}
    for outcome, status in ((good, 200), (good | change, 422)):
        assert (
            client.post("/cds-services/order-sign/feedback", json={"feedback": [outcome]}).status_code
            == status
        )


@pytest.mark.parametrize("name", ["accepted", "overridden", "overridden-with-reason"])
def test_the_specifications_feedback_is_taken(client, shared, name):
    content = (shared / "cds-hooks" / f"feedback-{name}.json").read_bytes()
    assert client.post("/cds-services/patient-view/feedback", content=content).json() == {"received": 1}
