"""Several paths, folders and patterns, in one process."""

import csv
import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest

import rxlucid
from rxlucid import InputError
from rxlucid.api import patient_files
from rxlucid.api.cluster import ThisProcess
from rxlucid.api.many_files import list_files
from rxlucid.api.recommend_runs import recommend_files
from rxlucid.api.sig_runs import simplify_files
from tests.recommend.toy import toy_patients

PATIENTS = toy_patients(90)


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, text=""):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())


def test_folders_and_patterns_give_their_files_by_name():
    for name in ("b.txt", "a.TXT.gz", "c/d.txt", ".e.txt", "_SUCCESS", "~$b.txt", "[x].txt", "notes.pdf"):
        write(f"in/{name}")
    with pytest.warns(UserWarning, match="left out a file of another kind, such as in/notes.pdf"):
        assert list_files("in", [".txt"]) == ["in/[x].txt", "in/a.TXT.gz", "in/b.txt", "in/c/d.txt"]
    assert list_files([Path("in/[x].txt"), "in/**/?.txt", "-"], []) == [
        "in/[x].txt",
        "in/b.txt",
        "in/c/d.txt",
        "-",
    ]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["in/a.txt", "absent.txt"], "absent.txt: cannot be read"),
        (["in/a.txt", "*.csv"], r"\*.csv: matches no file"),
        ("in", "in/out.txt: is also the input"),
        ("other", "other: holds no .txt file"),
        (["-", "-"], "standard input: is given twice"),
        ([], "no file was given"),
    ],
)
def test_a_wrong_list_is_refused_at_once(files, message):
    for name in ("in/a.txt", "in/out.txt", "other/a.pdf"):
        write(name)
    with pytest.raises(InputError, match=message):
        list_files(files, [".txt"], "in/out.txt")


def test_printing_into_the_folder_that_is_read_is_refused():
    write("in/a.txt", "1 tab bid\n")
    with Path("in/z.txt").open("w") as printed:
        command = [Path(sys.executable).with_name("rxlucid"), "sig", "--file", "in"]
        done = subprocess.run(command, stdout=printed, stderr=subprocess.PIPE, text=True, timeout=30)
    assert done.returncode == 2 and "is also the input" in done.stderr


def test_sig_prints_its_files_one_after_another(cli):
    write("a.txt", "1 tab bid\n2 tabs qxd")
    write("b.jsonl", '{"text": "3 tabs tid"}\n{\n')
    done = cli("sig", "--file", "b.jsonl", "a.txt", "--json")
    results = list(map(json.loads, done.stdout.splitlines()))
    assert [one["source"] for one in results] == ["3 tabs tid", "{", "1 tab bid", "2 tabs qxd"]
    assert results[1]["problems"][0]["message"].startswith("In b.jsonl, line 2 is not JSON")
    assert done.stderr.startswith("2 ok, 2 review")
    assert cli("sig", "--file", "b.jsonl", "--file", "*.txt", "--json").stdout == done.stdout


def test_sig_puts_tables_under_one_header_and_names_each_rows_file():
    write("in/a.csv", "id,sig\n1,1 tab bid\n")
    write("in/b.csv", "sig;ward;id\n2 tabs tid;north;2\n")
    assert simplify_files("in", "out.csv").ok == 2
    rows = csv.DictReader(Path("out.csv").read_text("utf-8-sig").splitlines())
    assert [(row["id"], row["ward"], row["dose_min"][0], row["file"]) for row in rows] == [
        ("1", "", "1", "in/a.csv"),
        ("2", "north", "2", "in/b.csv"),
    ]
    write("in/c.txt", "1 tab qd")
    with pytest.raises(InputError, match=r"c\.txt: has no columns to put in one table"):
        simplify_files("in", "out.csv")


def test_keys_too_deep_to_write_back_get_a_message():
    write("a.jsonl", '{"text": "1 tab bid", "note": ' + "[" * 300 + "]" * 300 + "}")
    with pytest.raises(InputError, match="own keys cannot be written back"):
        simplify_files("a.jsonl", "out.jsonl")


@pytest.fixture(scope="module")
def model():
    return rxlucid.train(PATIENTS, epochs=2, threads=1)


@pytest.fixture
def patients_in_files():
    for name, some in (("in/a.jsonl", PATIENTS[:30]), ("in/b.jsonl.gz", PATIENTS[30:])):
        write(name, "".join(json.dumps(one) + "\n" for one in some))


@pytest.mark.parametrize("largest_sent", [0, 2**20])
def test_several_files_are_the_cohort_of_one(patients_in_files, monkeypatch, largest_sent):
    monkeypatch.setattr(patient_files, "LARGEST_SENT", largest_sent)
    together = patient_files.read_together("in", ThisProcess())
    assert together.to_frame().equals(rxlucid.read_cohort(PATIENTS).to_frame())


def test_recommend_writes_whole_or_not_at_all(model, patients_in_files):
    recommend_files(model, "in/*", "out.jsonl")
    expected = [one.to_json() for one in model.recommend(PATIENTS)]
    assert Path("out.jsonl").read_bytes().splitlines() == expected
    write("in/c.jsonl", "\n{")
    with pytest.raises(InputError, match=r"c\.jsonl, line 2"):
        recommend_files(model, "in", "out.jsonl")
    assert Path("out.jsonl").read_bytes().splitlines() == expected
    with pytest.raises(InputError, match=r"out\.csv: cannot hold this output"):
        recommend_files(model, "in", "out.csv")


def test_the_recommend_command_takes_several_files(cli, model, patients_in_files):
    model.save("model")
    done = cli("recommend", "model", "in/b.jsonl.gz", "in/a.jsonl", "-o", "out.jsonl", "--strict")
    assert (done.returncode, done.stdout) == (1, "")
    ids = [json.loads(line)["patient_id"] for line in Path("out.jsonl").read_text().splitlines()]
    assert ids == [one["patient_id"] for one in PATIENTS[30:] + PATIENTS[:30]]
    assert cli("recommend", "model", "in", "--html", "out.html").returncode == 0
    assert all(one in Path("out.html").read_text() for one in ids)
