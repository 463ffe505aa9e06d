"""What keeps memory and time in bounds must not change a result."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import rxlucid
from rxlucid.learning import on_demand
from rxlucid.recommend import answers, decoding, medications
from rxlucid.recommend.coded import encode
from rxlucid.recommend.models import lucid as lucid_model
from rxlucid.recommend.models import lucid_batches
from rxlucid.recommend.models.operations import Prescribed
from rxlucid.records.cohort import Cohort
from tests.recommend.toy import patient, probabilities, toy_patients

PATIENTS = toy_patients(120)
ODD = [
    patient(patient_id="no visits"),
    patient(["nothing known"], patient_id='a "quoted"\nid ü'),
    patient(["J02.0", "I48.91", "M54.50"], patient_id="allergic", allergies=["penicillin"]),
    patient(["E78.5"], patient_id="clash", active_medications=["clarithromycin", "unheard of"]),
]


def long_record(visits):
    return patient(*[visit for one in toy_patients(visits) for visit in one["visits"]][:visits])


def as_printed(recommender, patients, **options):
    return b"".join(one.to_json() + b"\n" for one in recommender.recommend(patients, **options))


@pytest.mark.parametrize("reasons", [0, 2, "all"])
def test_json_lines_are_the_objects_however_the_work_is_cut(recommender, reasons, monkeypatch):
    patients = ODD[:2] + PATIENTS[:30] + ODD[2:]
    printed = as_printed(recommender, patients, reasons=reasons)
    assert b"".join(recommender.json_lines(patients, reasons=reasons)) == printed
    monkeypatch.setattr(answers, "EVENTS_AT_ONCE", 100)
    monkeypatch.setattr(answers, "DRUGS_EXPLAINED_AT_ONCE", 5)
    monkeypatch.setattr(medications, "_OBJECTS_AT_ONCE", 20)
    monkeypatch.setattr(decoding, "PAIRS_AT_ONCE", 7)
    monkeypatch.setattr(lucid_model, "SCORING_ENTRIES", 60)
    assert b"".join(recommender.json_lines(patients, reasons=reasons)) == printed


def test_json_lines_of_no_drugs_and_of_a_model_without_reasons(lucid):
    assert b"".join(lucid.json_lines(ODD[:2])) == as_printed(lucid, ODD[:2])
    frequent = rxlucid.train(PATIENTS, model="frequent")
    assert b"".join(frequent.json_lines(PATIENTS[:9] + ODD)) == as_printed(frequent, PATIENTS[:9] + ODD)


def test_json_lines_tell_whether_anyone_needs_attention(lucid):
    calm = patient({"age": 50, "diagnoses": ["E03.9"]}, sex="female", allergies=[])
    assert [lines.needs_attention for lines in lucid.json_lines([calm])] == [False]
    assert [lines.needs_attention for lines in lucid.json_lines([calm, ODD[2]])] == [True]


def test_batches_that_are_built_again_train_the_same_model(monkeypatch):
    kept = rxlucid.train(PATIENTS, epochs=3, threads=1).model.network.state_dict()
    monkeypatch.setattr(on_demand, "HOST_BYTES", 0)
    rebuilt = rxlucid.train(PATIENTS, epochs=3, threads=1).model.network.state_dict()
    assert all(torch.equal(kept[name], rebuilt[name]) for name in kept)


def test_only_as_many_batches_are_kept_as_fit():
    built = []
    batches = on_demand.OnDemand(range(5), lambda n: built.append(n) or (np.zeros(100, np.uint8),), room=200)
    assert len([*batches, *batches]) == 10
    assert built == [0, 1, 2, 3, 4, 2, 3, 4]


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.integers(-40_000, 40_000)),
    st.lists(st.floats(width=32) | st.floats(width=16)),
)
def test_a_kept_batch_comes_back_as_it_was_built(whole, real):
    built = Prescribed(torch.tensor(whole, dtype=torch.int64), torch.tensor(real, dtype=torch.float32))
    batches = on_demand.OnDemand([0], lambda _: (built, "other"), room=1)
    (first, _), (again, other) = batches[0], batches[0]
    assert (type(again), other) == (Prescribed, "other")
    torch.testing.assert_close(again, first, rtol=0, atol=0, equal_nan=True)


def test_a_kept_batch_of_lucid_takes_under_half_the_room(lucid):
    coded = encode(rxlucid.read_cohort(PATIENTS), lucid.model.vocabulary)
    network = deepcopy(lucid.model.network)
    batches = network.prepare(coded, network.interactions, np.random.default_rng(0))
    whole = sum(part.nbytes for batch in batches for part in vars(batch).values() if torch.is_tensor(part))
    built = []
    kept = on_demand.OnDemand(range(len(batches)), lambda n: built.append(n) or batches[n], whole // 2)
    assert len([*kept, *kept]) == 2 * len(built)


def test_a_long_record_is_spread_over_batches_and_stays_in_one_fold(lucid, monkeypatch):
    cohort = [long_record(500), *PATIENTS]
    whole = probabilities(lucid, cohort)
    monkeypatch.setattr(lucid_batches, "TRAINING_ENTRIES", 3000)
    monkeypatch.setattr(lucid_model, "SCORING_ENTRIES", 3000)
    assert probabilities(lucid, cohort) == pytest.approx(whole, abs=1e-5)
    coded = encode(rxlucid.read_cohort(cohort), lucid.model.vocabulary)
    assert max(len(batch.places) for batch in lucid.model.network.batches(coded, coded.scored_visits)) <= 3000
    folds = lucid_batches.training_folds(coded, 16, np.random.default_rng(0))
    assert sorted(np.concatenate([visits for fold in folds for visits in fold])) == list(coded.scored_visits)
    with_long = [[visits for visits in fold if visits.min() < 500] for fold in folds]
    (own,) = filter(None, with_long)
    assert len(own) > 10


def test_a_batch_holds_only_the_terms_of_its_patients(lucid):
    coded = encode(rxlucid.read_cohort(patient(["I10", "E11.9"])), lucid.model.vocabulary)
    (batch,) = lucid.model.network.batches(coded, coded.last_visits)
    assert {coded.vocabulary.terms[term].code for term in batch.terms} == {"I10", "E11.9"}


def test_evaluating_in_parts_changes_no_figure(lucid, tmp_path, monkeypatch):
    def figures(name):
        result = rxlucid.evaluate(lucid, PATIENTS, predictions=tmp_path / name)
        rows = [line.partition('"probabilities"')[0] for line in (tmp_path / name).read_text().splitlines()]
        return result.model_dump(exclude={"predict_visits_per_s", "calibration_error"}), rows

    whole = figures("whole.jsonl")
    monkeypatch.setattr(Cohort.parts, "__defaults__", (200,))
    assert figures("parts.jsonl") == whole


@pytest.mark.parametrize("name", ["premier", "gamenet"])
def test_a_record_too_long_for_a_model_is_refused_wherever_it_is_given(name):
    trained = rxlucid.train(PATIENTS[:30], model=name, epochs=1, threads=1)
    long = [patient(*[{"diagnoses": ["I10"], "medications": ["lisinopril"]}] * 4001)]
    for attempt in (
        lambda: trained.recommend(long),
        lambda: rxlucid.evaluate(trained, long),
        lambda: rxlucid.train(long, valid=PATIENTS, model=name),
        lambda: rxlucid.train(PATIENTS, valid=long, model=name),
    ):
        with pytest.raises(rxlucid.InputError, match=r"'x' has 4,001 visits.*limit of 4,000"):
            attempt()


def test_repeat_takes_the_same_patients_latest_list_past_visits_without_drugs():
    trained = rxlucid.train(PATIENTS, model="repeat")
    first, second = trained.model.vocabulary.drugs[:2]
    visits = [{}, {"medications": [first]}, {}, {"medications": [second]}, {"medications": [first]}]
    listed = probabilities(trained, [patient(*visits, patient_id=number) for number in range(2)]) > 0.5
    assert [np.flatnonzero(row).tolist() for row in listed] == [[], [], [0], [0], [1]] * 2
