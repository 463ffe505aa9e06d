import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from rxlucid import InputError, simplify
from rxlucid.api.sig import as_fhir
from rxlucid.directions.translate import SHIPPED_MODEL

HARD_CASES = Path(__file__).parents[1] / "directions/hard_cases.jsonl"
LABEL = "Take 1 tablet by mouth 2 times a day."
MISSPELT = "take 2 tablets by mhuth daily"


def test_the_model_writes_the_label_and_the_grammar_the_figures():
    result = simplify("1 tab po bid", engine="model", quantity=60)
    assert (result.engine, result.text, result.days_supply) == ("model", LABEL, 30)
    assert simplify("1 tab po bid", model=SHIPPED_MODEL).engine == "model"


def test_auto_only_suggests():
    read, stopped = simplify(["1 tab po bid", MISSPELT], engine="auto")
    assert (read.engine, stopped.status, stopped.text) == ("rules", "review", None)
    assert (stopped.suggestion, stopped.suggested_by) == ("Take 2 tablets by mouth daily.", "model")


def test_every_row_keeps_its_place_and_its_own_drug():
    fhir = as_fhir(simplify("1 tab po bid"))[0]
    rows = [{"text": "1 po bid", "drug": drug} for drug in ("Lasix tablet", "amoxicillin capsule")]
    results = simplify([*rows, "", {"text": "1 qd", "locale": "mars"}, 7, fhir], engine="model")
    assert [one.text for one in results] == [LABEL, LABEL.replace("tablet", "capsule"), *[None] * 3, LABEL]
    assert results[-1].engine == "model"


@pytest.mark.parametrize(
    "options",
    [{"engine": "magic"}, {"engine": "rules", "model": "m"}, {"engine": "auto", "model": "missing"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(InputError):
        simplify("1 tab daily", **options)


def test_pytorch_is_not_loaded_until_a_network_has_work():
    code = "import rxlucid, sys; [rxlucid.simplify('1 qd', engine=e) for e in ('rules', 'auto')]; "
    assert subprocess.run([sys.executable, "-c", code + "sys.exit('torch' in sys.modules)"]).returncode == 0


def test_the_command(cli):
    done = cli("sig", "--file", "-", "--engine", "model", "--json", stdin=f"1 tab po bid\n{MISSPELT}\n")
    read, stopped = map(json.loads, done.stdout.splitlines())
    assert (read["engine"], read["text"], stopped["suggested_by"]) == ("model", LABEL, "model")


def test_no_hard_case_changes_its_meaning():
    cases = list(map(json.loads, HARD_CASES.read_text().splitlines()))
    for case, by_rules, result in zip(cases, simplify(cases), simplify(cases, engine="model"), strict=True):
        assert (result.status, result.steps, result.limits) == (
            by_rules.status,
            by_rules.steps,
            by_rules.limits,
        )
        if not result.ok:
            assert result.text is None
            continue
        assert simplify(case["text"], case.get("drug"), typed=result.text).verification.status == "same"
        assert all(re.search(pattern, result.text, re.IGNORECASE) for pattern in case.get("says", []))
        assert not any(re.search(one, result.text, re.IGNORECASE) for one in case.get("never_says", []))


def test_most_real_directions_get_the_translators_own_text(shared):
    results = simplify(shared / "directions/us-prescriptions/directions.txt", engine="model")
    assert sum(result.engine == "model" for result in results) >= 0.75 * len(results)
