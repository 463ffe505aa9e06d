import json
from codecs import BOM_UTF8
from concurrent.futures import ThreadPoolExecutor

import httpx2
import orjson
import pytest

import rxlucid
from rxlucid.service import limits

PATIENT = {"patient_id": "p", "visits": [{"date": "2026-03-01", "age": 60, "diagnoses": ["E03.9"]}]}


def as_json(result):
    return orjson.loads(orjson.dumps(result))


def printed(finished):
    assert finished.returncode == 0, finished.stderr
    return [json.loads(line) for line in finished.stdout.splitlines()]


@pytest.fixture(scope="module")
def patients(client):
    examples = [one["patient"] for one in client.get("/v1/model").json()["examples"]]
    return examples + rxlucid.simulate(40, seed=3).to_frame().to_dicts()


def test_recommend_is_the_same_by_every_road(client, cli, recommender, model_folder, patients):
    lines = "\n".join(map(json.dumps, patients))
    options = ("--json", "--reasons", "all", "--min-severity", "major")
    expected = printed(cli("recommend", model_folder, "-", *options, stdin=lines))
    query = "?reasons=all&min_severity=major"
    assert any(one["alerts"] for one in expected) and any(one["withheld"] for one in expected)
    assert as_json(recommender.recommend(patients, reasons="all", min_severity="major")) == expected
    assert client.post(f"/v1/recommend/batch{query}", json=patients).json() == expected
    assert [client.post(f"/v1/recommend{query}", json=one).json() for one in patients] == expected


def test_check_is_the_same_by_every_road(client, cli):
    lists = [
        {"medications": ["Coumadin 5 mg", "ibuprofen", "warfrin", "Augmentin"], "allergies": ["penicillin"]},
        {"medications": ["cetirizine"]},
    ]
    expected = printed(cli("check", "--file", "-", "--json", stdin="\n".join(map(json.dumps, lists))))
    assert as_json([rxlucid.check(one["medications"], one.get("allergies")) for one in lists]) == expected
    assert client.post("/v1/check/batch", json=lists).json() == expected
    assert [client.post("/v1/check", json=one).json() for one in lists] == expected


@pytest.mark.parametrize(("flag", "query"), [("--json", ""), ("--fhir", "?fhir=true")])
def test_sig_is_the_same_by_every_road(client, cli, flag, query):
    orders = [
        {"text": "1-2 tabs po q4-6h prn pain, max 8/day"},
        {"text": "1 tab qd", "locale": "uk"},
        {"text": "5 mL bid", "drug": "amoxicillin suspension", "quantity": 100, "rx": 7},
        {"text": "1 tab bid", "quantity": "lots"},
    ]
    expected = printed(cli("sig", "--file", "-", flag, stdin="\n".join(map(json.dumps, orders))))
    assert [one["status"] for one in expected] == ["ok", "review", "ok", "review"]
    assert client.post(f"/v1/sig/batch{query}", json=orders).json() == expected
    assert [client.post(f"/v1/sig{query}", json=one).json() for one in orders] == expected
    if not query:
        without_input = [{key: one[key] for key in one if key != "input"} for one in expected]
        assert as_json(rxlucid.simplify(orders)) == without_input


def test_concurrent_callers_get_their_own_answers_whatever_the_others_send(server, recommender, patients):
    def dated(date):
        return PATIENT | {"visits": [{"date": date, "diagnoses": ["I10"]}, *PATIENT["visits"]]}

    good = [one | {"patient_id": "same"} for one in patients] + [dated("25/12/2025"), dated("12/25/2025")]
    bad = [dated("01/02/2025"), dated("2025-02-30"), PATIENT | {"sex": "robot"}]
    with httpx2.Client(base_url=server.url, timeout=60) as http, ThreadPoolExecutor(32) as pool:
        responses = list(pool.map(lambda one: http.post("/v1/recommend", json=one), bad + good + bad))
    assert [one.json() for one in responses[3:-3]] == [as_json(recommender.recommend(one)[0]) for one in good]
    assert [one.status_code for one in responses[:3] + responses[-3:]] == [422] * 6


@pytest.mark.parametrize("field", ["text", "drug", "quantity", "locale", "typed", "weight"])
def test_a_field_of_any_type_gets_a_result(client, field):
    orders = [{"text": "1 tab bid", field: value} for value in (0, False, [], {}, [1], {"a": None}, 1e300)]
    assert len(client.post("/v1/sig/batch?schedule=true", json=orders).json()) == len(orders)
    assert {client.post("/v1/sig/label", json=one).status_code for one in orders} == {200}


def test_headers_mark_a_simulated_model_and_ignored_keys(client):
    response = client.post("/v1/recommend", content=BOM_UTF8 + orjson.dumps(PATIENT | {"ward\r\nx": 1}))
    assert response.headers["rxlucid-simulated"] == "true"
    assert response.headers["rxlucid-ignored-keys"] == "ward%0D%0Ax"


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("/v1/recommend", {"patient_id": "p"}, "visits is missing"),
        ("/v1/recommend", PATIENT | {"alergies": []}, "Did you mean 'allergies'"),
        ("/v1/recommend?reasons=-1", PATIENT, "reasons"),
        ("/v1/recommend?reason=all", PATIENT, "reason"),
        ("/v1/recommend/batch", [PATIENT, {}], "record 2"),
        ("/v1/recommend/batch", [PATIENT, PATIENT], "repeated"),
        ("/v1/check", {"medications": ["aspirin"], "allergy": ["aspirin"]}, "allergy"),
        ("/v1/check", {"medications": ["aspirin"] * 501}, "500"),
        ("/v1/sig", ["1 tab daily"], "object"),
    ],
)
def test_bad_input_is_422_with_its_cause(client, path, body, named):
    response = client.post(path, json=body)
    assert response.status_code == 422 and named in response.json()["error"]


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("/v1/recommend/batch", [PATIENT] * (limits.PATIENTS + 1)),
        ("/v1/recommend", PATIENT | {"visits": [{}] * (limits.VISITS + 1)}),
        ("/v1/recommend/batch", [PATIENT | {"active_medications": list(map(str, range(500)))}] * 10),
        ("/v1/check/batch", [{"medications": ["a"] * 500}] * 10),
        ("/v1/sig/batch", [""] * (limits.DIRECTIONS + 1)),
    ],
)
def test_too_much_is_413(client, path, body):
    assert client.post(path, json=body).status_code == 413


def test_every_documented_example_is_answered_and_deep_nesting_is_not(client):
    document = client.get("/openapi.json")
    schemas = document.json()["components"]["schemas"]
    cited = {part.partition('"')[0] for part in document.text.split("#/components/schemas/")[1:]}
    assert cited <= schemas.keys()
    bodies = {
        path: body["example"]
        for path, methods in document.json()["paths"].items()
        if "post" in methods and (body := methods["post"]["requestBody"]["content"].get("application/json"))
    }
    assert len(bodies) >= 16
    for path, example in bodies.items():
        assert client.post(path, json=example).status_code == 200, path
        assert client.post(path, content=b'{"text":' + b"[" * 5000 + b"]" * 5000 + b"}").status_code == 422


def test_a_misspelt_key_is_named_and_a_severity_may_be_in_any_case(client):
    assert client.post("/v1/check", json={"drugs": []}).json()["error"].startswith("drugs is not a known key")
    found = client.post("/v1/check?min_severity=Major", json={"medications": ["ibuprofen", "lisinopril"]})
    assert found.json()["below_min_severity"] == 1
