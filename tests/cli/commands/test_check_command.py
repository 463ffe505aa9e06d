import json
import subprocess
import sys

import pytest


def test_json_has_the_documented_keys(cli):
    done = cli("check", "Coumadin 5 mg", "ibuprofen", "--allergy", "NKDA", "--json")
    result = json.loads(done.stdout)
    drug = {"input": "Coumadin 5 mg", "ingredients": ["warfarin"], "atc": ["B01AA03"], "status": "covered"}
    alert = {"kind": "interaction", "severity": "major", "drugs": ["warfarin", "ibuprofen"]}
    assert done.returncode == 0
    assert result["drugs"][0].items() >= drug.items()
    assert result["alerts"][0].items() >= alert.items()
    assert "model-authored" in result["alerts"][0]["source"]


def test_no_alerts_never_stands_alone(cli):
    done = cli("check", "warfarin", "amoxicillin", "--min-severity", "major", "--strict")
    assert done.returncode == 0
    assert "No alerts. Below the least severity: 1. No allergies were given.\nDose, kidney" in done.stdout


def test_a_file_gets_a_line_for_each_list_and_strict_fails_on_the_unchecked(cli):
    lines = '["metformin"]\n\n{"medications": ["zzzfoo"], "allergies": []}\n'
    done = cli("check", "--file", "-", "--json", "--strict", stdin=lines)
    assert [json.loads(line)["drugs"][0]["status"] for line in done.stdout.splitlines()] == [
        "covered",
        "unknown",
    ]
    assert done.returncode == 1


@pytest.mark.parametrize(
    "line", ["warfarin", "[1]", '"warfarin"', '{"medications": [], "allergys": ["PCN"]}']
)
def test_a_bad_line_is_named_before_anything_is_printed(cli, line):
    done = cli("check", "--file", "-", stdin=f'["aspirin"]\n{line}\n')
    assert (done.returncode, done.stdout) == (2, "")
    assert "line 2" in done.stderr


def test_tables_are_added_listed_and_removed(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("RXLUCID_KNOWLEDGE", str(tmp_path / "knowledge"))
    (tmp_path / "Our pairs.csv").write_text("drug_a,drug_b,severity\nmetformin,cetirizine,major\n")
    assert cli("knowledge", "add", "pairs", tmp_path / "Our pairs.csv", "--version", "3").returncode == 0
    assert "pairs 1" in cli("knowledge", "list").stdout
    assert "Source: our-pairs 3" in cli("check", "metformin", "Zyrtec").stdout
    assert [cli("knowledge", "remove", "our-pairs").returncode for _ in range(2)] == [0, 2]


def test_a_check_loads_no_heavy_library():
    code = "import sys, rxlucid; rxlucid.check(['warfarin', 'asprin'], ['PCN']); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"numpy", "polars", "pydantic", "torch"} & set(loaded.split())


def test_a_doubled_ingredient_names_the_products_that_hold_it(cli):
    assert (
        "MAJOR duplicate: acetaminophen + acetaminophen\n    Both Percocet and Tylenol hold acetaminophen"
        in cli("check", "Percocet", "Tylenol").stdout
    )
