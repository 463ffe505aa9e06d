"""Each command gives on a cluster what it gives in one process, also when a worker is killed."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rxlucid
from rxlucid import InputError
from rxlucid.api import sig_runs
from rxlucid.api.recommend_runs import recommend_files, stream_files
from rxlucid.api.sig_runs import simplify_files
from rxlucid.directions.translate import SHIPPED_MODEL
from rxlucid.records.readers import patients as reading
from tests.recommend.toy import toy_patients

MEASURED = ("train_seconds", "train_visits_per_s", "predict_visits_per_s", "peak_mb")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def model():
    return rxlucid.train(toy_patients(200), epochs=3, threads=1)


def write_lines(name, records):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("".join(json.dumps(one) + "\n" for one in records))


def with_a_kill(cluster, function, *arguments, **options):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(function, *arguments, **options, scheduler=cluster.address)
        cluster.kill_a_busy_worker()
        assert not running.done()
        return running.result()


def test_sig_with_a_worker_killed(cluster, cli):
    texts = ("{} mg po bid", "1 tab q6h prn pain for {} days", "{} marigold")
    for name in "ab":
        write_lines(f"in/{name}.jsonl", ({"text": texts[n % 3].format(n), "id": name} for n in range(9000)))

    def sig(output, scheduler=None):
        return cli(
            "sig", "--file", "in", "-o", output, "--strict", *["--scheduler", scheduler] * bool(scheduler)
        )

    here, there = sig("here.jsonl"), with_a_kill(cluster, sig, "there.jsonl")
    assert (there.returncode, there.stderr) == (1, here.stderr)
    assert Path("there.jsonl").read_bytes() == Path("here.jsonl").read_bytes()
    assert Path("there.jsonl").read_bytes().count(b"\n") == 18_000
    assert "marigold" not in cluster.log


@pytest.mark.parametrize(
    ("kind", "options"), [("csv", {"schedule": True}), ("jsonl", {"model": SHIPPED_MODEL})]
)
def test_sig_tables_and_translators(cluster, monkeypatch, kind, options):
    monkeypatch.setattr(sig_runs, "ORDERS_AT_ONCE", 4)
    Path("in.csv").write_text("id,sig\n" + "".join(f"{n},1 tab po bid x {n} days\n" for n in range(10)))
    tally = simplify_files("in.csv", f"here.{kind}", **options)
    assert simplify_files("in.csv", f"there.{kind}", **options, scheduler=cluster.address) == tally
    written = Path(f"there.{kind}").read_bytes()
    assert written == Path(f"here.{kind}").read_bytes() and (b'"model"' in written) == ("model" in options)


def test_recommend_one_big_file_with_a_worker_killed(cluster, model, monkeypatch):
    monkeypatch.setattr(reading, "PART_LENGTH", 20_000)
    write_lines("all.jsonl", toy_patients(3000))
    with_a_kill(cluster, recommend_files, model, "all.jsonl", "there.jsonl", reasons="all")
    expected = [one.to_json() for one in model.recommend("all.jsonl", reasons="all")]
    assert Path("there.jsonl").read_bytes().splitlines() == expected


def test_recommend_many_files(cluster, model, cli):
    patients = toy_patients(90)
    write_lines("in/a.jsonl", patients[:40])
    rxlucid.write_cohort(rxlucid.read_cohort(patients[40:]), "in/b.parquet")
    assert list(stream_files(model, "in", scheduler=cluster.address)) == model.recommend(patients)

    write_lines("in/c.jsonl", [{"patient_id": "new", "visits": []}, patients[2]])
    repeated = r"^in/c.jsonl, line 2: patient_id '\w+' is repeated \(first in in/a.jsonl, line 3\)"
    for scheduler in (None, cluster.address):
        with pytest.raises(InputError, match=repeated):
            recommend_files(model, "in", "out.jsonl", scheduler=scheduler)

    write_lines(
        "in/c.jsonl",
        [{"patient_id": "x", "visits": []}, {"patient_id": "y", "sex": "marigold", "visits": []}],
    )
    model.save("model")
    done = cli("recommend", "model", "in", "-o", "out.jsonl", "--scheduler", cluster.address)
    assert (done.returncode, done.stdout) == (2, "")
    assert (
        done.stderr == "rxlucid: in/c.jsonl, line 2: sex is 'marigold'. Use female, male, other or unknown.\n"
    )
    assert not Path("out.jsonl").exists() and "marigold" not in cluster.log


def test_compare_with_a_worker_killed(cluster):
    patients = toy_patients(150)
    write_lines("in/a.jsonl", patients[:70])
    write_lines("in/b.jsonl", patients[70:])
    first, second = next(one for p in patients if len(one := p["visits"][0]["medications"]) > 1)[:2]
    Path("pairs.csv").write_text(f"drug_a,drug_b,severity\n{first},{second},major\n")
    options = {
        "models": ["lucid", "retain"],
        "seeds": 2,
        "epochs": 2,
        "threads": 1,
        "interactions": "pairs.csv",
    }
    here = rxlucid.compare(patients, "here", **options)
    there = with_a_kill(cluster, rxlucid.compare, patients, "there", **options)

    def figures(study):
        return [{key: value for key, value in one.items() if key not in MEASURED} for one in study.models]

    assert figures(there) == figures(here) and here.models[0]["ddi_rate"] is not None
    files = [path.relative_to("here") for path in Path("here").rglob("*.*")]
    differing = {
        one.name for one in files if Path("here", one).read_bytes() != Path("there", one).read_bytes()
    }
    assert differing <= {
        "cost.csv",
        "results.json",
        "report.html",
        "run.json",
        "model.json",
    }  # They hold times.
    assert sum(one.name == "model.safetensors" for one in files) == 4
    assert figures(rxlucid.compare("in", "there", **options, watch=pytest.fail)) == figures(here)
