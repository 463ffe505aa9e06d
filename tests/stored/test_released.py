"""Each folder here holds what a release saved, and what that release answered. Never write them again."""

import json
from pathlib import Path

import pytest

import rxlucid

RELEASES = sorted(path for path in Path(__file__).parent.iterdir() if path.name[0].isdigit())


def leaves(value, path=""):
    if isinstance(value, dict | list):
        for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(inner, f"{path}/{key}")
    else:
        yield path, value


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("model", ["lucid", "premier"])
@pytest.mark.parametrize("cohort", ["cohort.jsonl", "cohort.parquet"])
def test_a_released_model_gives_the_answers_that_it_gave(release, model, cohort):
    then = (release / f"{model}.answers.jsonl").read_bytes().splitlines()
    now = b"".join(rxlucid.load(release / model).json_lines(release / cohort)).splitlines()
    old, new = (dict(leaves([json.loads(line)["medications"] for line in lines])) for lines in (then, now))
    assert old
    assert {path: new[path] for path in old} == pytest.approx(old, abs=1e-5)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
@pytest.mark.parametrize("name", ["cohort.jsonl", "cohort.parquet"])
def test_a_released_cohort_opens_whole(release, name):
    written = [json.loads(line) for line in (release / "cohort.jsonl").read_text().splitlines()]
    stated = {path: value for path, value in leaves(written) if value is not None}
    read = dict(leaves(rxlucid.read_cohort(release / name).to_frame().to_dicts()))
    assert {path: read[path] for path in stated} == stated
