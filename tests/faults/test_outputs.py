"""No kill, signal or full disk leaves half an output, or harms an earlier one."""

import os
import shutil
from itertools import count
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM
from subprocess import DEVNULL

import pytest

import rxlucid
from tests.faults.processes import PATIENCE, Fault, contents, hidden, run, started, wait_until

TRAIN = "train {0}/cohort.jsonl -o model --model logistic --epochs 1 --threads 1"
# Each command, and the files that stand for its earlier output.
COMMANDS = {
    "import table {0}/visits.csv -o out.jsonl.gz": ["out.jsonl.gz", "out.jsonl.gz.import.json"],
    "import table {0}/visits.csv -o out.parquet": ["out.parquet", "out.parquet.import.json"],
    "simulate --patients 50 -o out.jsonl --causes causes.json": ["out.jsonl", "causes.json"],
    "export meds {0}/cohort.jsonl -o meds": [],
    "sig --file {0}/sigs.txt -o out.jsonl": ["out.jsonl"],
    "sig --file {0}/sigs.txt -o out.csv.gz": ["out.csv.gz"],
    "sig --file {0}/sigs.txt -o out.xlsx": ["out.xlsx"],
    "knowledge add pairs {0}/drugs.csv --name ours": ["ours.sqlite"],
    "recommend {0}/model {0}/cohort.jsonl --html out.html --threads 1": ["out.html"],
    "evaluate {0}/model {0}/cohort.jsonl --predictions out.parquet --threads 1": ["out.parquet"],
    TRAIN: ["model/model.json", "model/model.safetensors"],
    "translator train {0}/pairs.csv -o house --width 16 --epochs 1 --threads 1": [],
    "compare {0}/cohort.jsonl -o study --models frequent --seeds 1 --threads 1": [
        "study/report.html",
        "study/runs/repeat-seed0/",
    ],
}


def with_earlier(folder, names):
    for name in names:
        parent, _, file = name.rpartition("/")
        (folder / parent).mkdir(parents=True, exist_ok=True)
        if file:
            (folder / name).write_text("earlier")
    return contents(folder)


@pytest.mark.parametrize("command", COMMANDS)
def test_a_fault_changes_nothing_and_leaves_nothing(tmp_path, inputs, command):
    before, command = with_earlier(tmp_path, COMMANDS[command]), command.format(inputs)
    full = run(tmp_path, command, Fault(largest_file=300))
    assert full.status == 2 and "Traceback" not in full.errors and "Exception" not in full.errors
    message = full.errors.splitlines()[-1]
    assert "cannot be written" in message and full.errors.count("cannot") == 1 and ".part" not in message, (
        message
    )
    assert "Make room" in message or command.startswith("knowledge")  # SQLite has its own words.
    assert contents(tmp_path) == before and not hidden(tmp_path)

    about_to_land = Fault(SIGKILL, steps=("os.chmod", "os.rename"))
    assert run(tmp_path, command, about_to_land).status == -SIGKILL
    assert contents(tmp_path) == before and hidden(tmp_path)
    assert run(tmp_path, command).status == 0
    assert contents(tmp_path) != before and b"earlier" not in contents(tmp_path).values()
    assert not hidden(tmp_path)


def test_an_import_killed_at_any_step_has_a_whole_cohort_and_never_anothers_summary(tmp_path, inputs):
    cohort = tmp_path / "out.jsonl"
    rxlucid.import_cohort("table", inputs / "older.csv", cohort)
    earlier, seen = contents(tmp_path), set()
    for step in count():
        for name, content in earlier.items():
            (tmp_path / name).write_bytes(content)
        ending = run(
            tmp_path, f"import table {inputs}/visits.csv -o out.jsonl", Fault(SIGKILL, step, ("os.rename",))
        )
        found = rxlucid.describe(cohort)
        assert found.patients == 300 and len(hidden(tmp_path)) <= 4
        seen.add(
            (found.lists["medications"].commonest[0].code, found.imported and min(found.imported.tables))
        )
        if ending.status != -SIGKILL:
            break
    assert seen == {
        ("lisinopril", "older.csv: diagnoses"),
        ("metformin", None),
        ("metformin", "visits.csv: diagnoses"),
    }
    assert ending.status == 0 and not hidden(tmp_path)


def test_a_training_killed_at_any_step_leaves_a_whole_model_and_can_go_on(tmp_path, inputs):
    seen = set()
    for step in count():
        shutil.rmtree(tmp_path / "model", ignore_errors=True)
        (tmp_path / "model.checkpoint").unlink(missing_ok=True)
        shutil.copytree(inputs / "model", tmp_path / "model")
        (tmp_path / "model" / "notes.txt").write_text("mine")
        ending = run(tmp_path, TRAIN.format(inputs), Fault(SIGKILL, step, ("os.chmod", "shutil.rmtree")))
        seen.add(rxlucid.load(tmp_path / "model").card.training.model)
        assert (tmp_path / "model" / "notes.txt").read_text() == "mine"
        if ending.status != -SIGKILL:
            break
    assert seen == {"frequent", "logistic"} and ending.status == 0
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize(
    ("command", "number"),
    [(TRAIN, SIGINT), (TRAIN, SIGTERM), ("import table {0}/visits.csv -o out.parquet", SIGINT)],
)
def test_a_signal_as_an_output_is_opened_is_quiet(tmp_path, inputs, command, number):
    before = with_earlier(tmp_path, COMMANDS[command])
    ending = run(tmp_path, command.format(inputs), Fault(number, steps=("open",)))
    assert ending.status == 128 + number and "Traceback" not in ending.errors
    assert contents(tmp_path) == before and not hidden(tmp_path)


@pytest.mark.parametrize(
    ("command", "number"),
    [
        ("sig --file - -o out.jsonl", SIGINT),
        ("sig --file - -o out.xlsx", SIGTERM),
        ("sig --file - -o out.csv", SIGHUP),
        ("simulate --patients 10000000 -o out.parquet", SIGTERM),
    ],
)
def test_a_signal_in_the_middle_of_a_long_output_stops_it(tmp_path, command, number):
    before = with_earlier(tmp_path, command.split()[-1:])
    with started(tmp_path, command) as process:
        process.stdin.write(b"1 tab po bid\n" * 4000)  # Left open, so that the end never comes.
        process.stdin.flush()
        wait_until(lambda: list(tmp_path.glob(".*.part/new")), process)
        process.send_signal(number)
        assert (process.wait(PATIENCE), process.stderr.read()) == (128 + number, b"")
    assert contents(tmp_path) == before and not hidden(tmp_path)


def test_a_run_does_not_clear_away_a_living_ones_work(tmp_path, inputs):
    with started(tmp_path, "sig --file - -o out.txt") as slow:
        slow.stdin.write(b"1 tab po bid\n")
        slow.stdin.flush()
        wait_until(lambda: list(tmp_path.glob(".*.part/new")), slow)
        assert run(tmp_path, f"sig --file {inputs}/sigs.txt -o out.txt").status == 0
        slow.communicate(timeout=PATIENCE)
    assert contents(tmp_path) == {"out.txt": b"Take 1 tablet by mouth 2 times a day.\n"}
    assert slow.returncode == 0 and not hidden(tmp_path)


PRINTING = [
    "--help",
    "check warfarin aspirin",
    "sig --file {0}/sigs.txt --json",
    "simulate --patients 50 -o -",
]


@pytest.mark.parametrize("command", PRINTING)
def test_a_closed_pipe_is_quiet(tmp_path, inputs, command):
    unread, pipe = os.pipe()
    os.close(unread)
    with started(tmp_path, command.format(inputs), stdin=DEVNULL, stdout=pipe) as process:
        os.close(pipe)
        assert (process.communicate(timeout=PATIENCE)[1], process.returncode) == (b"", 141)


@pytest.mark.parametrize("command", PRINTING)
def test_printing_to_a_full_disk_gives_one_message(tmp_path, inputs, command):
    with (
        Path("/dev/full").open("wb") as full,
        started(tmp_path, command.format(inputs), stdout=full) as process,
    ):
        errors = process.communicate(timeout=PATIENCE)[1].decode()
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert errors.startswith("rxlucid: standard output: cannot be written (No space left")
