import json

import numpy as np
import pytest
import torch

import rxlucid
from rxlucid import InputError
from tests.recommend.toy import toy_patients

PATIENTS = toy_patients(120)
QUICK = {"epochs": 3, "threads": 1}


class Killed(Exception):
    pass


def weights(folder):
    return (folder / "model.safetensors").read_bytes()


def kill_in_epoch(number):
    def watch(progress):
        if progress.epochs + 1 == number:
            raise Killed

    return watch


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    rxlucid.train(PATIENTS, folder, **QUICK)
    return folder


def test_a_seed_fixes_the_model_whatever_the_row_order(saved, tmp_path):
    rxlucid.train(PATIENTS[::-1], tmp_path / "same", **QUICK)
    rxlucid.train(PATIENTS, tmp_path / "other", seed=1, **QUICK)
    assert weights(tmp_path / "same") == weights(saved) != weights(tmp_path / "other")


@pytest.mark.parametrize("model", ["lucid", "premier"])
def test_a_resumed_training_ends_as_an_unbroken_one(model, tmp_path):
    rxlucid.train(PATIENTS, tmp_path / "whole", model=model, **QUICK)
    with pytest.raises(Killed):
        rxlucid.train(PATIENTS, tmp_path / "broken", model=model, watch=kill_in_epoch(3), **QUICK)
    assert not (tmp_path / "broken").exists()
    resumed = rxlucid.train(PATIENTS, tmp_path / "broken", model=model, **QUICK)
    assert resumed.card.training.resumed_from_epoch == 2
    assert weights(tmp_path / "broken") == weights(tmp_path / "whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["broken", "whole"]


def test_a_checkpoint_of_other_data_is_not_resumed(tmp_path):
    with pytest.raises(Killed):
        rxlucid.train(PATIENTS, tmp_path / "model", watch=kill_in_epoch(2), **QUICK)
    assert rxlucid.train(PATIENTS[1:], tmp_path / "model", **QUICK).card.training.resumed_from_epoch == 0


def test_lucid_stops_early_on_noise():
    random = np.random.default_rng(0)
    noise = [
        {
            "patient_id": i,
            "visits": [{"diagnoses": [f"A{random.integers(10, 60)}"], "medications": [f"d{i % 9}"]}],
        }
        for i in range(300)
    ]
    summary = rxlucid.train(noise, threads=1).card.training
    assert summary.best_epoch < summary.epochs < 40


def test_training_leaves_the_callers_random_state():
    torch.manual_seed(5)
    before = torch.get_rng_state()
    rxlucid.train(PATIENTS, epochs=1)
    assert torch.equal(torch.get_rng_state(), before)


def test_a_saved_model_stands_alone_and_holds_no_patient(recommender, tmp_path):
    recommender.save(tmp_path / "model")
    assert sorted(path.name for path in (tmp_path / "model").iterdir()) == ["model.json", "model.safetensors"]
    assert '"p17"' not in (tmp_path / "model" / "model.json").read_text()
    assert rxlucid.load(tmp_path / "model").recommend(PATIENTS) == recommender.recommend(PATIENTS)


def test_the_drug_graphs_are_not_empty(premier, lucid):
    drugs = premier.model.vocabulary.drug_count
    assert premier.model.network.cooccurrence.neighbours.sum() > 2 * drugs
    assert premier.model.network.interaction.neighbours.sum() > drugs
    assert lucid.model.network.associations[:drugs].any()
    assert lucid.model.network.interactions.any()


def test_only_training_patients_make_the_vocabulary_and_the_graph():
    def only(name, *drugs):
        return {"patient_id": name, "visits": [{"diagnoses": ["I10"], "medications": list(drugs)}]}

    trained = rxlucid.train(
        [only("a", "x"), only("b", "y")], valid=[only("c", "x", "y", "z")], model="premier", **QUICK
    )
    assert trained.model.vocabulary.drugs == ["x", "y"]
    assert not trained.model.network.cooccurrence.neighbours[0, 1]


def test_a_patient_cannot_be_in_two_splits():
    with pytest.raises(InputError, match=r"1 of its patients are in the training cohort too, such as 'p9'"):
        rxlucid.train(PATIENTS[:10], valid=PATIENTS[9:20])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "nope"}, "there is no model 'nope'"),
        ({"model": "premier", "preset": "icu"}, "there is no preset"),
        ({"device": "cuda:99"}, "cannot be used"),
        ({"epochs": 0}, "epochs is 0"),
        ({"max_ddi_rate": 5}, "share from 0 to 1"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        rxlucid.train(PATIENTS, **options)


def test_a_cohort_without_drugs_is_refused():
    with pytest.raises(InputError, match="no training patient has any medications"):
        rxlucid.train([{"patient_id": i, "visits": [{"diagnoses": ["I10"]}]} for i in range(9)])


def test_saving_spares_what_is_not_a_model(lucid, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="is not a model folder"):
        rxlucid.train(PATIENTS, tmp_path)
    lucid.save(tmp_path / "model")
    (tmp_path / "model" / "notes.txt").write_text("mine")
    lucid.save(tmp_path / "model")
    assert (tmp_path / "model" / "notes.txt").read_text() == (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    "files",
    [
        {"model.safetensors": "weights", "config.json": "{}"},
        {"model.json": '{"format": "layers-model"}'},
        {"model.json": '{"format_version": 1, "rxlucid_version": "0.1.0", "kind": "translator"}'},
    ],
)
def test_saving_spares_other_kinds_of_model(lucid, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="is not a model folder of a recommender"):
        lucid.save(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_model_can_be_saved_over(lucid, tmp_path, kept):
    lucid.save(tmp_path)
    (tmp_path / "model.json").write_bytes((tmp_path / "model.json").read_bytes()[:kept])
    lucid.save(tmp_path)
    assert rxlucid.load(tmp_path).card == lucid.card


def edited(**changes):
    return lambda content: json.dumps(json.loads(content) | changes).encode()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("model.json", lambda content: content[:300], r"model.json, line \d+: is damaged"),
        ("model.json", lambda content: b"[]", "no format_version"),
        ("model.json", edited(format_version=99), "newer than.*Upgrade"),
        ("model.json", edited(vocabulary=None), "is damaged .vocabulary"),
        (
            "model.json",
            edited(vocabulary=[{"source": "medication", "code": "a", "name": "a"}]),
            "does not fit its weights",
        ),
        ("model.json", edited(settings={"width": 3}), "does not fit its weights"),
        (
            "model.safetensors",
            lambda content: content[:-1] + bytes([content[-1] ^ 1]),
            "safetensors: is damaged",
        ),
    ],
)
def test_a_damaged_or_newer_model_is_refused(saved, tmp_path, name, damage, message):
    for path in saved.iterdir():
        (tmp_path / path.name).write_bytes(
            damage(path.read_bytes()) if path.name == name else path.read_bytes()
        )
    with pytest.raises(InputError, match=message):
        rxlucid.load(tmp_path)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("model", ["lucid", "premier"])
def test_a_gpu_learns_what_the_cpu_does(model):
    cpu, gpu = (
        rxlucid.train(toy_patients(600), model=model, epochs=10, device=name) for name in ("cpu", "cuda")
    )
    assert gpu.card.training.valid.jaccard == pytest.approx(cpu.card.training.valid.jaccard, abs=0.03)
