"""Prefetch and FHIR access, against servers on loopback."""

import threading

import httpx2
import pytest

from rxlucid.service.cds import chart
from rxlucid.service.cds.fhir_access import is_under
from tests.service.fhir import FAILED, allergy, bundle, call, cards, draft, order

ORDERS = "/fhir/MedicationRequest?patient=p1&status=active,on-hold,unknown"
ALLERGIES = "/fhir/AllergyIntolerance?patient=p1"
ALERT = "Major interaction: ibuprofen and warfarin"


@pytest.fixture(scope="module")
def summaries(client_with, two_mocks):
    client = client_with(fhir_servers=[two_mocks[0].base + "/"])

    def ask(prefetch, server=None, drafted=None):
        request = call("order-sign", prefetch, server, draftOrders=bundle(drafted or draft("ibuprofen")))
        return [card["summary"] for card in cards(client, request)]

    return ask


@pytest.mark.parametrize("none", [None, bundle(), {"resourceType": "Bundle", "total": 0}])
def test_null_and_an_empty_bundle_mean_none(summaries, mock, none):
    assert summaries({"medications": none, "allergies": none}, mock.base) == []
    assert mock.seen == []


@pytest.mark.parametrize(
    "prefetch",
    [
        {},
        {"allergies": FAILED},
        {"allergies": {}},
        {"allergies": bundle(FAILED)},
        {"allergies": bundle(total=2)},
        {"allergies": bundle(onward="Bundle/2")},
        {"allergies": bundle(order("cetirizine"))},
        {"allergies": bundle(allergy("latex", patient={"reference": "Patient/p2"}))},
        {"allergies": {"resourceType": "Bundle", "entry": [{"fullUrl": "AllergyIntolerance/1"}]}},
    ],
)
def test_what_was_not_fetched_is_never_none(summaries, mock, prefetch):
    prefetch = prefetch | {"medications": None}
    assert summaries(prefetch) == ["Not checked: allergies"]
    assert summaries(prefetch, mock.base) == ["Not checked: allergies"]
    mock.pages[ALLERGIES] = bundle(allergy("ibuprofen"))
    assert summaries(prefetch, mock.base)[0].startswith("Allergy to ibuprofen")


def test_missing_data_is_fetched_with_the_token_and_no_cookie_is_kept(summaries, mock):
    mock.pages = {ORDERS: lambda: (200, {"Set-Cookie": "user=1"}, bundle(order("warfarin")))}
    for _ in range(2):
        assert summaries({"allergies": None}, mock.base) == [ALERT]
    assert [(one.headers["Authorization"], one.headers["Cookie"]) for one in mock.seen] == [
        ("Bearer fhir-token", None)
    ] * 2


@pytest.mark.parametrize("is_prefetched", [True, False])
def test_next_links_are_followed_unchanged_to_the_last_page(summaries, mock, is_prefetched):
    second, third = "/fhir?_getpages=a%2Fb&offset=1", "/fhir/MedicationRequest?page=3"
    first = bundle(order("cetirizine"), onward=mock.url + second, total=3)
    last = bundle(order("warfarin"), {"resourceType": "Practitioner"})
    last["entry"][1]["search"] = {"mode": "include"}
    mock.pages = {ORDERS: first, second: bundle(order("loratadine"), onward=mock.url + third), third: last}
    prefetch = {"medications": first} if is_prefetched else {}
    assert summaries(prefetch | {"allergies": None}, mock.base) == [ALERT]
    assert [one.path for one in mock.seen] == [ORDERS] * (not is_prefetched) + [second, third]


def test_the_pages_that_were_read_still_raise_alerts(summaries, mock):
    mock.pages[ORDERS] = bundle(order("warfarin"), onward=f"{mock.base}/gone")
    assert summaries({"allergies": None}, mock.base) == [ALERT, "Not checked: active drugs"]


def test_pages_are_capped(summaries, mock, monkeypatch):
    monkeypatch.setattr(chart, "MOST_PAGES", 3)
    mock.pages[ORDERS] = bundle(onward=mock.url + ORDERS)
    assert summaries({"allergies": None}, mock.base) == ["Not checked: active drugs"]
    assert len(mock.seen) <= 4


def test_a_slow_server_is_given_up_on(summaries, mock, monkeypatch):
    monkeypatch.setattr(chart, "FETCH_SECONDS", 0.3)
    released = threading.Event()
    mock.pages[ALLERGIES] = lambda: released.wait(10) and (200, {}, bundle())
    found = summaries({"medications": bundle(order("warfarin"))}, mock.base)
    released.set()
    assert found == [ALERT, "Not checked: allergies"]


def test_a_medication_on_the_server_is_read_for_drafts_and_active_orders(summaries, mock):
    def citing(name):
        mock.pages[f"/fhir/Medication/{name[0]}"] = {"resourceType": "Medication", "code": {"text": name}}
        return {"medicationReference": {"reference": f"Medication/{name[0]}"}}

    prefetch = {"medications": bundle(order("", "1", **citing("warfarin"))), "allergies": None}
    assert summaries(prefetch, mock.base, draft("", **citing("ibuprofen"))) == [ALERT]


def test_a_redirect_within_the_server_is_followed(summaries, mock):
    mock.pages = {ORDERS: lambda: (302, {"Location": "/fhir/b"}, {}), "/fhir/b": bundle(order("warfarin"))}
    assert summaries({"allergies": None}, mock.base) == [ALERT]


def test_only_a_configured_server_is_contacted(summaries, mock, stranger):
    stranger.pages[ORDERS] = bundle()
    elsewhere, unread = stranger.url + ORDERS, ["Not checked: active drugs"]
    assert summaries({"allergies": None}, stranger.base) == unread
    assert summaries({"allergies": None, "medications": bundle(onward=elsewhere)}, mock.base) == unread
    mock.pages[ORDERS] = lambda: (302, {"Location": elsewhere}, {})
    assert summaries({"allergies": None}, mock.base) == unread
    cited = draft("", medicationReference={"reference": f"{stranger.base}/Medication/1"})
    assert summaries({"allergies": None, "medications": None}, mock.base, cited)[0].startswith("Not checked")
    assert stranger.seen == []


@pytest.mark.parametrize(
    ("url", "is_within"),
    [
        ("https://ehr.example/fhir?page=2", True),
        ("https://EHR.example:443/fhir/Condition", True),
        ("https://ehr.example/fhir2/Condition", False),
        ("https://ehr.example/fhir/../admin", False),
        ("https://ehr.example/fhir/%2e%2e/admin", False),
        ("https://ehr.example.other.example/fhir", False),
        ("https://user@ehr.example/fhir", False),
        ("http://ehr.example/fhir", False),
    ],
)
def test_what_lies_under_a_base(url, is_within):
    assert is_under(httpx2.URL(url), httpx2.URL("https://ehr.example/fhir/")) == is_within
