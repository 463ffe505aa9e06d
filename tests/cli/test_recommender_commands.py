"""train, evaluate, recommend, compare and demo, as a user runs them."""

import dataclasses
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import rxlucid
from tests.recommend.toy import patient, toy_patients

HOSTILE = "<script>alert(1)</script>\x1b[2J"


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(scope="module")
def trained(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("trained")
    (folder / "cohort.jsonl").write_text(lines(toy_patients(300)))
    done = cli(
        "train", folder / "cohort.jsonl", "-o", folder / "model", "--epochs", 8, "--threads", 1, "--json"
    )
    assert done.returncode == 0, done.stderr
    return folder / "model", folder / "cohort.jsonl", json.loads(done.stdout)


def test_train_then_evaluate_takes_the_test_patients_and_says_so(cli, trained):
    model, cohort, summary = trained
    assert list(summary)[-4:] == ["epochs", "train_visits_per_s", "best_epoch", "valid"]
    done = cli("evaluate", model, cohort, "--json")
    assert "50 test patients" in done.stderr
    assert json.loads(done.stdout)["jaccard"] == rxlucid.evaluate(model, cohort).jaccard
    assert re.search(r"Jaccard +0\.\d{3} +0\.\d{3} to", cli("evaluate", model, cohort).stdout)


def test_recommend_prints_what_python_returns(cli, trained):
    patients = toy_patients(20, seed=1)
    done = cli("recommend", trained[0], "-", "--json", "--reasons", "all", "--strict", stdin=lines(patients))
    expected = rxlucid.load(trained[0]).recommend(patients, reasons="all")
    assert list(map(json.loads, done.stdout.splitlines())) == json.loads(
        json.dumps(list(map(dataclasses.asdict, expected)))
    )
    assert done.returncode == 1  # Allergies were not given.


@pytest.mark.parametrize(
    "words", [("recommend", "--html"), ("recommend", "-o"), ("evaluate", "--predictions")], ids=" ".join
)
def test_no_output_replaces_a_file_of_the_model(cli, trained, words):
    model, cohort, _ = trained
    done = cli(words[0], model, cohort, words[1], model / "model.safetensors")
    assert done.returncode == 2 and "is also a file of the model" in done.stderr


def test_alerts_that_are_left_out_are_not_passed_off_as_none(cli, trained, tmp_path):
    record = lines([patient(["M54.50"], active_medications=["warfarin"], allergies=[])])
    command = ("recommend", trained[0], "-", "--min-severity", "contraindicated")
    left_out = "Alerts milder than contraindicated are left out."
    assert f"No alerts. {left_out}" in cli(*command, stdin=record).stdout
    cli(*command, "--html", tmp_path / "out.html", stdin=record)
    assert left_out in (tmp_path / "out.html").read_text()


def test_the_table_and_the_page_show_reasons_and_keep_users_text_as_text(cli, trained, tmp_path):
    record = lines([patient(["E11.9", "J02.0", HOSTILE], patient_id=HOSTILE, allergies=["PCN"])])
    table = cli("recommend", trained[0], "-", stdin=record).stdout
    assert cli("recommend", trained[0], "-", "--html", tmp_path / "out.html", stdin=record).returncode == 0
    page = (tmp_path / "out.html").read_text()
    for shown in (table, page):
        assert re.search(r"metformin.*Type 2 diabetes", shown, re.DOTALL)
        assert re.search(r"withheld:? amoxicillin", shown, re.IGNORECASE)
        assert "are not screened" in shown
        assert "visit 1," in shown and "visit 0" not in shown.lower()  # As the web page counts them.
    assert "\x1b" not in table
    assert "<script" not in page


def test_bad_input_gives_one_message_and_leaves_the_old_model(cli, trained, tmp_path):
    before = (trained[0] / "model.json").read_bytes()
    (tmp_path / "bad.jsonl").write_text(lines(toy_patients(5)) + "{oops\n")
    done = cli("train", tmp_path / "bad.jsonl", "-o", trained[0])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "bad.jsonl, line 6: not valid JSON" in done.stderr
    assert (trained[0] / "model.json").read_bytes() == before


def test_training_resumes_after_a_real_kill(cli, trained, tmp_path):
    arguments = [
        "train",
        trained[1],
        "-o",
        tmp_path / "model",
        "--model",
        "premier",
        "--epochs",
        12,
        "--threads",
        1,
    ]
    command = [Path(sys.executable).with_name("rxlucid"), *arguments]
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("epoch 3 ") for line in process.stderr)
        process.kill()
    assert not (tmp_path / "model").exists()
    assert "Resuming after epoch" in cli(*arguments).stderr
    assert rxlucid.load(tmp_path / "model").card.training.epochs == 12


def test_compare_prints_a_line_a_model(cli, trained, tmp_path):
    done = cli("compare", trained[1], "-o", tmp_path, "--models", "repeat, Frequent", "--seeds", 1, "--json")
    assert [json.loads(line)["model"] for line in done.stdout.splitlines()] == ["repeat", "frequent"]
    assert (tmp_path / "report.html").exists()


def test_demo_goes_from_the_chart_to_the_label(cli, tmp_path):
    assert cli("demo", "-o", tmp_path).returncode == 0
    page = (tmp_path / "report.html").read_text()
    for expected in (
        "simulated",
        "levothyroxine",
        "Withheld: amoxicillin",
        "warfarin",
        "Take 2 tablets",
        "Held for review",
    ):
        assert expected in page
    assert not re.search(r"<script|<link|(src|href)=", page)


def test_help_starts_without_the_heavy_libraries():
    script = "import sys, rxlucid.cli.app; print(list({'torch', 'polars', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"
