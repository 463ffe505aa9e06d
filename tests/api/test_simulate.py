import numpy as np
import pytest

from rxlucid import read_cohort
from rxlucid.api.simulate import planted_causes, simulate, write_simulated
from rxlucid.core.errors import InputError


def test_a_seed_repeats_and_another_differs():
    first = simulate(60, seed=3).to_frame()
    assert first.equals(simulate(np.int64(60), seed=3).to_frame())
    assert not first["visits"].equals(simulate(60, seed=4).to_frame()["visits"])


def test_ids_name_the_shape_and_the_seed():
    assert simulate(124, shape=" ICU", seed=7).patients["patient_id"][-1] == "sim-icu-7-000123"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"patients": 0}, "patients cannot be 0"),
        ({"patients": 10**9}, "from 1 to 10,000,000"),
        ({"patients": 2.5}, "patients cannot be 2.5"),
        ({"patients": True}, "patients cannot be True"),
        ({"patients": "icu"}, "patients cannot be 'icu'"),
        ({"seed": -1}, "seed cannot be -1"),
        ({"shape": "ward"}, "outpatient, icu, clinic"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate(**arguments)


def test_causes_of_an_unknown_shape_are_refused():
    with pytest.raises(InputError, match="no shape 'ward'"):
        planted_causes("ward")


@pytest.mark.parametrize("name", ["cohort.jsonl", "cohort.json", "cohort.parquet"])
def test_a_cohort_written_in_chunks_is_the_one_made_whole(tmp_path, monkeypatch, name):
    monkeypatch.setattr("rxlucid.records.simulation.generate.CHUNK", 40)
    whole = simulate(100, seed=3)
    assert write_simulated(tmp_path / name, 100, seed=3) == (100, len(whole.visits))
    assert read_cohort(tmp_path / name).to_frame().equals(whole.to_frame())
