import json
import re
import shutil

import polars as pl
import pytest

import rxlucid
from rxlucid import InputError
from tests.recommend.toy import toy_patients

PATIENTS = toy_patients(360)
OPTIONS = {
    "models": ["repeat", "lucid", "gamenet", "lucid-without-copy"],
    "seeds": 2,
    "epochs": 3,
    "threads": 1,
}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return rxlucid.compare(PATIENTS, tmp_path_factory.mktemp("study"), **OPTIONS)


def test_a_models_summary_is_the_mean_of_its_evaluations(study):
    by_hand = [
        rxlucid.evaluate(rxlucid.train(PATIENTS, seed=seed, epochs=3, threads=1), PATIENTS) for seed in (0, 1)
    ]
    summary = study.models[1]
    assert (summary["model"], summary["visits"]) == ("lucid", by_hand[0].visits)
    assert summary["jaccard"] == pytest.approx((by_hand[0].jaccard + by_hand[1].jaccard) / 2, abs=1e-5)
    assert summary["tuned"]["pr_auc"] == pytest.approx(summary["pr_auc"], abs=1e-4)


def test_differences_are_paired_and_agree_with_the_main_table(study):
    jaccard = dict(study.tables["accuracy"].filter(decoding="tuned").select("model", "jaccard").rows())
    gap = study.tables["differences"].filter(decoding="tuned", model="repeat").row(0, named=True)
    assert gap["jaccard"] == pytest.approx(jaccard["lucid"] - jaccard["repeat"], abs=1e-5)
    assert 0 < gap["jaccard_low"] < gap["jaccard"] < gap["jaccard_high"]


@pytest.mark.parametrize("name", ["first_and_later", "by_sex", "by_age"])
def test_a_breakdown_divides_up_the_whole(study, name):
    parts, whole = study.tables[name].filter(model="lucid"), study.models[1]["tuned"]
    assert parts["visits"].sum() == whole["visits"]
    assert (parts["visits"] * parts["jaccard"]).sum() / whole["visits"] == pytest.approx(
        whole["jaccard"], abs=1e-5
    )


def test_repeat_lists_only_continued_drugs(study):
    visits = pl.read_parquet(study.report.parent / "runs" / "repeat-seed0" / "visits.parquet")
    sums = visits.filter(decoding="published").select(pl.selectors.numeric()).sum().row(0, named=True)
    assert sums["new_listed"] == 0 < sums["continued_hits"] == sums["continued_given"]
    assert sums["new_given"] + sums["continued_given"] == sums["prescribed_per_visit"]


def test_the_report_is_self_contained_and_matches_its_files(study):
    page, folder = study.report.read_text(), study.report.parent
    assert not re.search(r"<script|<link|(src|href)=", page)
    assert page.count("<svg") == 3
    assert page.count("<h2>Case study") == 2
    saved = json.loads((folder / "results.json").read_text())
    assert saved["models"] == study.models
    assert pl.read_csv(folder / "accuracy.csv").to_dicts() == saved["tables"]["accuracy"]


def test_a_folder_of_the_users_own_tables_is_refused(tmp_path):
    (tmp_path / "cohort.csv").write_text("mine")
    (tmp_path / "runs" / "tensorboard").mkdir(parents=True)
    with pytest.raises(InputError, match=r"could write over, such as cohort\.csv"):
        rxlucid.compare(toy_patients(60), tmp_path, models=["repeat"], seeds=1)
    assert (tmp_path / "cohort.csv").read_text() == "mine"


def test_a_study_whose_runs_were_deleted_is_replaced(tmp_path):
    rxlucid.compare(toy_patients(60), tmp_path, models=["repeat"], seeds=1)
    shutil.rmtree(tmp_path / "runs")
    rxlucid.compare(toy_patients(60), tmp_path, models=["frequent"], seeds=1)
    assert set(pl.read_csv(tmp_path / "accuracy.csv")["model"]) == {"frequent"}


def test_a_stopped_study_goes_on_and_other_data_starts_anew(study, tmp_path):
    trained = []

    def run(patients, stop_at=None):
        def starting(name, seed):
            if (name, seed) == stop_at:
                raise KeyboardInterrupt
            trained.append(0)

        def watch(_):
            trained[-1] = 1

        trained.clear()
        return rxlucid.compare(patients, tmp_path, **OPTIONS, starting=starting, watch=watch)

    with pytest.raises(KeyboardInterrupt):
        run(PATIENTS, stop_at=("gamenet", 1))
    assert run(PATIENTS).tables["accuracy"].equals(study.tables["accuracy"])
    assert trained == [0, 0, 0, 0, 0, 0, 1, 1]
    run(PATIENTS[:60])
    assert trained == [0, 1, 1, 1] * 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["lucid", "nope"]}, "there is no model 'nope'"),
        ({"valid": PATIENTS[100:150]}, "Give both"),
        ({"valid": PATIENTS[100:150], "test": PATIENTS[140:]}, "in the validation cohort too"),
    ],
)
def test_bad_input_is_refused_before_any_run(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        rxlucid.compare(PATIENTS[:100], tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
