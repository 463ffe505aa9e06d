"""A running service follows the site's tables."""

import pytest

from rxlucid.api import knowledge
from rxlucid.drugs import store
from rxlucid.service import engine
from tests.service.fhir import cards, draft, order, post, signing

DRUGS = ["metformin", "cetirizine"]
PATIENT = {"patient_id": "p", "visits": [{"diagnoses": ["I10"], "medications": DRUGS}]}
ORDERS = signing(draft(DRUGS[0]), active=[order(DRUGS[1])])


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / "knowledge"))
    (path := tmp_path / "own.csv").write_text("a,b,severity\nmetformin,cetirizine,major\n")
    return path


def test_every_route_sees_a_table_come_and_go(client, table):
    def raised():
        answers = [
            client.post("/v1/check", json={"medications": DRUGS}).json(),
            client.post("/v1/recommend", json=PATIENT).json(),
            client.post("/v1/chart", json=PATIENT).json()["answer"],
        ]
        found = [any(set(one["drugs"]) == set(DRUGS) for one in answer["alerts"]) for answer in answers]
        return [*found, bool(cards(client, ORDERS, "interaction"))]

    assert not any(raised())
    knowledge.add("pairs", table)
    assert all(raised())
    knowledge.remove("own")
    assert not any(raised())


def test_a_damaged_table_stops_every_check(client, table):
    knowledge.add("pairs", table)
    store.path_of("own").write_text("not a table")
    responses = [
        client.post("/v1/check", json={"medications": DRUGS}),
        client.post("/v1/recommend", json=PATIENT),
        post(client, ORDERS),
    ]
    assert [one.status_code for one in responses] == [503] * 3
    assert all("knowledge list" in one.json()["error"] for one in responses)


def test_the_demos_model_is_trained_again_for_other_tables(monkeypatch, tmp_path, table, recommender):
    trainings = []
    monkeypatch.setattr(engine, "user_cache_path", lambda _: tmp_path / "cache")
    monkeypatch.setattr(engine, "simulate", lambda count: count)
    monkeypatch.setattr(engine, "train", lambda cohort: trainings.append(cohort) or recommender)
    engine.demo_model()
    knowledge.add("pairs", table)
    engine.demo_model()
    assert (len(trainings), len(list((tmp_path / "cache").iterdir()))) == (2, 1)
