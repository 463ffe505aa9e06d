import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression

import rxlucid
from rxlucid import InputError
from rxlucid.recommend.models.dmnc import NeuralComputer
from rxlucid.recommend.models.operations import Prescribed
from tests.recommend import toy
from tests.recommend.toy import answer, drugs_of, probabilities, toy_patients

TRAINED = {"logistic": 30, "retain": 10, "gamenet": 16, "leap": 12, "dmnc": 12}
EXPLAINED = ("logistic", "retain", "repeat")


@pytest.fixture(scope="module", params=[*TRAINED, "repeat", "frequent"])
def baseline(request):
    return rxlucid.train(toy_patients(600), model=request.param, epochs=TRAINED.get(request.param), threads=1)


def test_a_trained_baseline_recovers_the_planted_rules(baseline):
    if baseline.card.model not in TRAINED:
        assert baseline.card.training.epochs == 0
        return
    for code, drug in toy.CAUSES.items():
        assert drugs_of(answer(baseline, [code])) & set(toy.CAUSES.values()) == {drug}


def test_history_reaches_the_models_that_have_one(baseline):
    earlier = {"diagnoses": ["I10"], "medications": ["lisinopril", toy.HABIT]}
    records = [toy.patient(earlier, ["I10"]), toy.patient(["J02.0"], ["I10"], patient_id="y")]
    chances = probabilities(baseline, records)
    assert (np.abs(chances[1] - chances[3]).max() > 1e-4) == (
        baseline.card.model not in ("logistic", "leap", "frequent")
    )


@pytest.mark.parametrize("model", ["retain", "gamenet"])
def test_a_drug_that_only_the_history_tells_is_continued(model):
    patients = [
        {"patient_id": i, "visits": [{"diagnoses": ["I10"], "medications": [f"drug {i % 4}"]}] * 3}
        for i in range(240)
    ]
    trained = rxlucid.train(patients, model=model, epochs=12, threads=1)
    for drug in ("drug 0", "drug 3"):
        chances = probabilities(trained, toy.patient({"diagnoses": ["I10"], "medications": [drug]}, ["I10"]))
        assert trained.model.vocabulary.drugs[chances[1].argmax()] == drug


def test_no_score_depends_on_later_visits_todays_drugs_or_the_batch(baseline):
    patients = toy_patients(15, seed=2)
    alone = [
        probabilities(baseline, one | {"visits": [*one["visits"][:t], visit | {"medications": []}]})[-1]
        for one in patients
        for t, visit in enumerate(one["visits"])
    ]
    np.testing.assert_allclose(probabilities(baseline, patients), alone, atol=1e-4)


def test_reasons_are_exact_or_said_to_be_absent(baseline, tmp_path):
    baseline.save(tmp_path / "model")
    results = rxlucid.load(tmp_path / "model").recommend(toy_patients(30, seed=1), reasons="all")
    medications = [one for result in results for one in result.medications]
    assert medications
    assert {result.explained for result in results} == {baseline.card.model in EXPLAINED}
    for one in medications:
        if baseline.card.model in EXPLAINED:
            assert one.baseline + sum(r.contribution for r in one.reasons) == pytest.approx(
                one.logit, abs=1e-4
            )
        else:
            assert (one.baseline, one.reasons, one.sources) == (None, [], {})


def test_repeat_gives_the_last_list_and_frequent_the_commonest():
    repeat, frequent = (rxlucid.train(toy_patients(300), model=name) for name in ("repeat", "frequent"))
    visits = [{"medications": ["amoxicillin"]}, {"medications": ["metformin", toy.HABIT]}, ["I10"], ["I10"]]
    assert drugs_of(answer(repeat, *visits)) == {"metformin", toy.HABIT}
    assert drugs_of(answer(repeat, ["I10"])) == set()
    rates = dict(zip(frequent.model.vocabulary.drugs, frequent.model.network.rates.tolist(), strict=True))
    result = answer(frequent, ["I10"])
    assert drugs_of(result) | {one.code for one in result.withheld} == set(sorted(rates, key=rates.get)[-3:])


def test_logistic_comes_to_scikit_learns_optimum():
    patients, same = (
        [one | {"visits": one["visits"][:1]} for one in toy_patients(640, 0, name)] for name in "pq"
    )
    trained = rxlucid.train(patients, valid=same, model="logistic", batch_size=64, epochs=80, threads=1)
    visits, codes = [visit for one in patients for visit in one["visits"]], [*toy.CAUSES, toy.PROCEDURE]
    inputs = [[code in visit["diagnoses"] + visit["procedures"] for code in codes] for visit in visits]
    reference = LogisticRegression().fit(inputs, [toy.HABIT in visit["medications"] for visit in visits])
    ours = probabilities(trained, patients)[:, trained.model.vocabulary.drugs.index(toy.HABIT)]
    assert np.abs(ours - reference.predict_proba(inputs)[:, 1]).mean() < 0.02


def test_a_neural_computer_keeps_what_it_wrote_and_is_differentiable():
    torch.manual_seed(0)
    computer, tokens = NeuralComputer(8, 4), torch.randn(5, 1, 8, requires_grad=True)
    state = computer.blank(tokens[0])
    for token in tokens:
        # With the controller wiped, only the memory can carry the first token to the last read.
        state = computer(token, state._replace(controller=0 * state.controller, read=0 * state.read))
    assert torch.autograd.grad(state.read.sum(), tokens)[0][0].abs().sum() > 1e-4
    assert 0 < state.usage.min() <= state.usage.max() <= 1
    assert state.links.sum() > 0 == state.links.diagonal(dim1=1, dim2=2).sum()


def test_leaps_reward_is_jaccard_less_the_interaction_rate():
    network = rxlucid.train(toy_patients(100), model="leap", epochs=1).model.network
    lists = [("warfarin", "ibuprofen"), ("warfarin", toy.LAB_DRUG)]
    chosen = torch.tensor([[drug in one for drug in network.vocabulary.drugs] for one in lists]).float()
    assert network._reward(chosen, Prescribed(*chosen.nonzero().T)).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "silent"),
    [
        ("premier-without-history", {"medication"}),
        ("premier-without-graphs", {"cooccurrence", "interaction"}),
        ("lucid-without-graphs", {"cooccurrence", "interaction"}),
        ("lucid-without-demographics", {"demographics"}),
    ],
)
def test_an_ablation_takes_its_source_out(name, silent):
    results = rxlucid.train(toy_patients(500), model=name, epochs=10, batch_size=16).recommend(
        toy_patients(40, 1), reasons="all"
    )
    heard = {reason.source for result in results for one in result.medications for reason in one.reasons}
    assert "diagnosis" in heard
    assert not heard & silent


def test_an_unknown_ablation_names_the_parts():
    with pytest.raises(InputError, match="Its parts are: history, graphs"):
        rxlucid.train(toy_patients(9), model="premier-without-copy")
