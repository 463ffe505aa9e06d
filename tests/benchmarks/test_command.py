"""The benchmark's verdicts and inputs. Nothing here judges a speed."""

import json
import sys

import pytest

import rxlucid
from benchmarks import __main__ as command
from benchmarks.generators import GENERATORS, simulated
from benchmarks.targets import Figure, Part, Target
from benchmarks.timing import run

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmark needs Linux")


def part(name, measure, **more):
    return Part(name, lambda _: {"rate": Figure(measure())}, {"rate": Target(name, "at least", 2)}, **more)


@pytest.fixture
def outcome(tmp_path, monkeypatch, capsys):
    def of(*parts, only="targets", quick=False):
        monkeypatch.setattr(command, "PARTS", parts)
        monkeypatch.setenv("RXLUCID_KNOWLEDGE", "")  # So that it is put back.
        status = command.main(["--work", str(tmp_path), "--only", only, *["--quick"] * quick])
        return status, capsys.readouterr().out

    return of


def test_a_target_is_held_or_missed(outcome):
    status, page = outcome(part("fast", lambda: 2))
    assert (status, "| fast | 2 | at least 2 | held |" in page) == (0, True)
    status, page = outcome(part("fast", lambda: 2), part("slow", lambda: 1.99))
    assert (status, "| slow | 1.99 | at least 2 | MISSED |" in page) == (1, True)


def test_nothing_is_held_without_its_peer_or_at_a_trial_size(outcome):
    _, page = outcome(part("peerless", lambda: 9, needs=("openmed",)), part("tiny", lambda: 9), quick=True)
    assert "not run: needs --openmed" in page
    assert "not judged" in page
    assert "held" not in page


def test_a_failure_loses_nothing(outcome, tmp_path):
    def broken():
        run(sys.executable, "-c", "raise SystemExit('no luck')")

    status, page = outcome(part("broken", broken, alone=True), part("fast", lambda: 3))
    assert status == 1
    assert all(text in page for text in ("FAILED", "no luck", "held"))
    assert json.loads(next(tmp_path.glob("*.json")).read_text())["figures"] == {"fast": {"rate": [3, ""]}}


def test_a_feature_is_timed_through_its_interfaces(outcome, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.matrix.trained_model", lambda _: "")
    status, page = outcome(only="knowledge", quick=True)
    rows = json.loads(next(tmp_path.glob("*.json")).read_text())["rows"]
    assert (status, [row["count"] for row in rows]) == (0, [1, 200]), page
    assert all(min(row["command"] + row["python"]) > 0 for row in rows)


@pytest.mark.parametrize("format", ["table", "mimic3", "mimic4", "omop", "fhir", "meds"])
def test_a_generated_export_imports_with_its_facts(format, tmp_path):
    GENERATORS[format](tmp_path / "export", 20, 1)
    cohort = rxlucid.import_cohort(format, tmp_path / "export").cohort
    source = simulated(20, 1, "icu" if "mimic" in format else "outpatient")
    assert len(cohort) == 20
    for kind in ("diagnosis", "medication"):
        assert len(cohort.events.filter(source=kind)) >= 0.95 * len(source.events.filter(source=kind))
