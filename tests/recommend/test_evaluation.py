import json

import pytest

import rxlucid
from rxlucid import InputError
from tests.recommend.toy import drugs_of, patient, toy_patients


def test_each_visit_is_scored_as_recommend_answers_it(recommender, tmp_path):
    patients = [
        one | {"allergies": ["penicillin"] * (i % 2)} for i, one in enumerate(toy_patients(40, 7, "new"))
    ]
    result = rxlucid.evaluate(recommender, patients, predictions=tmp_path / "out.jsonl")
    rows = [json.loads(line) for line in (tmp_path / "out.jsonl").read_text().splitlines()]
    visits = [(one, t) for one in patients for t in range(len(one["visits"]))]
    jaccards = []
    for row, (one, t) in zip(rows, visits, strict=True):
        hidden = one | {"visits": [*one["visits"][:t], one["visits"][t] | {"medications": []}]}
        listed, given = drugs_of(recommender.recommend(hidden)[0]), set(one["visits"][t]["medications"])
        assert (row["patient_id"], row["visit"], set(row["medications"])) == (one["patient_id"], t, listed)
        jaccards.append(len(listed & given) / len(listed | given))
    assert result.jaccard == pytest.approx(sum(jaccards) / len(jaccards), abs=1e-5)
    assert result.before_safety_step.jaccard > result.jaccard
    assert (result.first_visits.visits, result.later_visits.visits) == (40, len(visits) - 40)
    assert result.intervals["jaccard"][0] < result.jaccard < result.intervals["jaccard"][1]


def test_an_unseen_drug_is_missed_and_a_visit_without_drugs_is_not_scored(lucid):
    record = patient({"diagnoses": ["I10"], "medications": ["lisinopril", "Novel", "novel"]}, ["I10"])
    result = rxlucid.evaluate(lucid, record)
    assert (result.visits, result.jaccard, result.pr_auc, result.missed) == (1, 0.5, 0.5, 1)
    assert result.later_visits.jaccard is None


def test_on_its_own_cohort_a_model_is_scored_on_the_test_patients(lucid):
    own = toy_patients(900)[::-1]
    counts = {
        split: rxlucid.evaluate(lucid, own, split=split).patients for split in ("train", "valid", "all")
    }
    assert counts == {"train": 600, "valid": 150, "all": 900}
    default = rxlucid.evaluate(lucid, own)
    assert (default.split, default.patients) == ("test", 150)
    assert rxlucid.evaluate(lucid, own, split="valid").jaccard == lucid.card.training.valid.jaccard
    with pytest.raises(InputError, match="not the cohort that the model was trained on"):
        rxlucid.evaluate(lucid, own[1:], split="test")


def test_a_users_own_split_is_recalled(tmp_path):
    patients = toy_patients(40)
    names = ["train"] * 30 + ["Validation"] * 7 + ["test"] * 3
    (tmp_path / "splits.csv").write_text(
        "Patient ID;Split\n" + "".join(f"p{i};{name}\n" for i, name in enumerate(names))
    )
    trained = rxlucid.train(patients, splits=tmp_path / "splits.csv", epochs=1)
    assert rxlucid.evaluate(trained, patients).jaccard == rxlucid.evaluate(trained, patients[37:]).jaccard


def test_scoring_the_training_patients_comes_with_a_warning():
    trained = rxlucid.train(toy_patients(30), valid=toy_patients(9, prefix="v"), epochs=1)
    with pytest.warns(UserWarning, match="no test patients"):
        assert rxlucid.evaluate(trained, toy_patients(30)).split == "train"


def test_without_interaction_data_the_rate_is_null_and_not_zero():
    made_up = [
        {"patient_id": i, "visits": [{"diagnoses": ["I10"], "medications": ["d1", "d2"]}]} for i in range(12)
    ]
    result = rxlucid.evaluate(rxlucid.train(made_up, epochs=1), made_up)
    assert (result.ddi_rate, result.dscore_jaccard) == (None, None)


def test_meps_accuracy_and_calibration(shared):
    trained = rxlucid.train(shared / "meps/train.jsonl.gz", valid=shared / "meps/valid.jsonl.gz")
    valid = trained.card.training.valid
    assert valid.jaccard > 0.43
    assert valid.later_visits.jaccard > 0.56
    assert valid.pr_auc > 0.595
    assert valid.calibration_error < 0.01


def test_predictions_never_replace_the_cohort(lucid, tmp_path):
    rxlucid.write_cohort(rxlucid.read_cohort(toy_patients(5)), tmp_path / "cohort.jsonl")
    with pytest.raises(InputError, match="is also the input"):
        rxlucid.evaluate(lucid, tmp_path / "cohort.jsonl", predictions=tmp_path / "cohort.jsonl")
