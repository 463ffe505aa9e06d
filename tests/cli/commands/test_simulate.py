import json

import pytest

from rxlucid.api.simulate import simulate
from rxlucid.records.readers.patients import read_cohort


@pytest.mark.parametrize("name", ["cohort.jsonl.gz", "cohort.parquet"])
def test_the_file_holds_the_cohort_that_python_gives(cli, tmp_path, name):
    done = cli("simulate", "-o", tmp_path / name, "--patients", 30, "--shape", "icu", "--seed", 5)
    assert done.returncode == 0 and "30 simulated patients" in done.stderr
    assert read_cohort(tmp_path / name).to_frame().equals(simulate(30, shape="icu", seed=5).to_frame())


def test_causes_are_written_beside_a_cohort_on_standard_output(cli, tmp_path):
    done = cli("simulate", "-o", "-", "--patients", 3, "--causes", tmp_path / "causes.json")
    assert [json.loads(line)["patient_id"][-1] for line in done.stdout.splitlines()] == ["0", "1", "2"]
    causes = json.loads((tmp_path / "causes.json").read_text())
    assert causes["metformin"] == {"codes": ["icd10:E11.9"], "earlier_drugs": ["metformin"]}


@pytest.mark.parametrize(
    ("output", "causes", "message"),
    [
        ("old.csv", "old.json", "not a flat table"),
        ("old.json", "old.json", "is also the cohort"),
        ("old.json", "old.csv/causes.json", "cannot be written"),
        ("old.json", ".", "is a folder"),
    ],
)
def test_a_bad_path_changes_no_file(cli, tmp_path, output, causes, message):
    before = {"old.csv": "old", "old.json": "old"}
    for name, text in before.items():
        (tmp_path / name).write_text(text)
    done = cli("simulate", "-o", tmp_path / output, "--patients", 3, "--causes", tmp_path / causes)
    assert done.returncode == 2 and message in done.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == before
