"""Real `torchrun` processes on loopback."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import rxlucid
from rxlucid.recommend.models import MODELS
from tests.recommend.toy import toy_patients

EVERY_MODEL = """
import gc, hashlib, json, os, sys
import rxlucid, torch.distributed.nn
from rxlucid.recommend.models import MODELS

class Killed(Exception):
    pass

def kill(progress):
    if progress.epochs == 1:
        raise Killed

def train(*places, **options):
    trained = rxlucid.train(*places, distributed=True, threads=1, **options)
    weights = b"".join(one.numpy().tobytes() for one in trained.model.network.state_dict().values())
    return hashlib.sha256(weights).hexdigest(), trained.card.training.resumed_from_epoch

torch.distributed.init_process_group("gloo")
rank = os.environ["RANK"]
found = {name: train("small.jsonl", name, model=name, epochs=1) for name in MODELS}
found["whole"] = train("small.jsonl", epochs=2)
try:
    train("small.jsonl", f"only-rank-0-writes-{rank}", epochs=2, watch=kill)
except Killed:
    found["resumed"] = train("small.jsonl", f"only-rank-0-writes-{rank}", epochs=2)
try:
    train([json.loads(line) for line in open("small.jsonl")][:6])
except rxlucid.InputError as error:
    open(f"refused-{rank}.txt", "w").write(str(error))
json.dump(found, open(f"rank-{rank}.json", "w"))
gc.collect()
torch.distributed.destroy_process_group()
"""

THREADS_LEFT = """
import gc, pathlib, rxlucid

def gloo_threads():
    return sum("gloo" in one.read_text() for one in pathlib.Path("/proc/self/task").glob("*/comm"))

gc.disable()
during = []
rxlucid.train("small.jsonl", epochs=1, distributed=True, watch=lambda _: during.append(gloo_threads()))
assert min(during) > 0 and gloo_threads() == 0, (during, gloo_threads())
"""


def torchrun(folder, *words):
    start = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1"]
    command = [*start, "--nproc-per-node", "2", *words]
    on_loopback = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    return subprocess.run(command, cwd=folder, env=on_loopback, capture_output=True, text=True, timeout=400)


def write(path, patients):
    Path(path).write_text("".join(json.dumps(one) + "\n" for one in patients))


def test_two_ranks_reach_the_jaccard_of_one_process(tmp_path):
    rxlucid.write_cohort(rxlucid.simulate(6000, seed=3), tmp_path / "all.jsonl")
    done = torchrun(tmp_path, "-m", "rxlucid", "train", "all.jsonl", "-o", "two", "--json")
    assert done.returncode == 0, done.stderr
    one, two = rxlucid.train(tmp_path / "all.jsonl", threads=1), rxlucid.load(tmp_path / "two")
    assert json.loads(done.stdout)["valid"]["visits"] == one.card.training.valid.visits
    assert (two.card.split, two.card.vocabulary) == (one.card.split, one.card.vocabulary)
    for name in ("train_patients", "train_visits", "valid_patients", "test_patients"):
        assert getattr(two.card.training, name) == getattr(one.card.training, name)
    valid = rxlucid.evaluate(two, tmp_path / "all.jsonl", split="valid")
    assert two.card.training.valid.jaccard == pytest.approx(valid.jaccard, abs=1e-4)
    alone, together = (rxlucid.evaluate(model, tmp_path / "all.jsonl").jaccard for model in (one, two))
    assert together == pytest.approx(alone, abs=0.005)


def test_every_model_ends_the_same_on_each_rank_and_a_killed_run_resumes(tmp_path):
    write(tmp_path / "small.jsonl", toy_patients(75))
    (tmp_path / "script.py").write_text(EVERY_MODEL)
    done = torchrun(tmp_path, "script.py")
    assert done.returncode == 0, done.stderr
    first, second = (json.loads((tmp_path / f"rank-{rank}.json").read_text()) for rank in (0, 1))
    assert first == second
    assert set(MODELS) < set(first)
    assert first["resumed"] == [first["whole"][0], 1]
    assert [path.name for path in tmp_path.glob("only-*")] == ["only-rank-0-writes-0"]
    for name in ("frequent", "repeat", "premier"):  # What they count is the same as in one process.
        alone = rxlucid.train(tmp_path / "small.jsonl", model=name, epochs=1).model.network
        together = rxlucid.load(tmp_path / name).model.network
        assert all(map(torch.equal, alone.buffers(), together.buffers()))

    for rank in range(2):  # Only one of them has the one validation patient.
        assert "too few validation patients for 2 ranks" in (tmp_path / f"refused-{rank}.txt").read_text()


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc.")
def test_a_rank_leaves_no_thread_that_could_abort_its_exit(tmp_path):
    write(tmp_path / "small.jsonl", toy_patients(75))
    (tmp_path / "script.py").write_text(THREADS_LEFT)
    done = torchrun(tmp_path, "script.py")
    assert done.returncode == 0, done.stderr


def test_a_patient_in_two_shares_is_refused(tmp_path):
    patients = toy_patients(31)
    write(tmp_path / "twice.jsonl", [*patients, patients[0]])
    done = torchrun(tmp_path, "-m", "rxlucid", "train", "twice.jsonl", "-o", "model")
    assert done.returncode
    assert "twice.jsonl: 1 of its patients are repeated, such as 'p0'" in done.stderr
    assert "RuntimeError" not in done.stderr  # Of the rank that found nothing wrong.
    assert not (tmp_path / "model").exists()


def test_a_cohort_that_is_sorted_by_its_splits_is_shared_out(tmp_path):
    rxlucid.write_cohort(rxlucid.read_cohort(toy_patients(60)), tmp_path / "sorted.parquet")
    splits = enumerate(["train"] * 30 + ["valid"] * 20 + ["test"] * 10)
    (tmp_path / "splits.csv").write_text(
        "patient_id,split\n" + "".join(f"p{n},{name}\n" for n, name in splits)
    )
    command = "-m rxlucid train sorted.parquet --splits splits.csv --epochs 1 -o model"
    done = torchrun(tmp_path, *command.split())
    assert done.returncode == 0 and "rxlucid: warning" not in done.stderr, done.stderr
    tested = tmp_path / "tested.jsonl"
    rxlucid.evaluate(tmp_path / "model", tmp_path / "sorted.parquet", predictions=tested)
    ids = {json.loads(line)["patient_id"] for line in tested.read_text().splitlines()}
    assert ids == {f"p{number}" for number in range(50, 60)}


def test_distributed_needs_torchrun():
    with pytest.raises(rxlucid.InputError, match="not started by torchrun"):
        rxlucid.train(toy_patients(20), distributed=True)
