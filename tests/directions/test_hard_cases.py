import json
import re
from pathlib import Path

import pytest

from rxlucid import simplify

CASES = [json.loads(line) for line in Path(__file__).with_name("hard_cases.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["text"])
def test_hard_case(case):
    result = simplify(case["text"], case.get("drug"))
    assert case["status"] in (result.status, "either")
    if not result.ok:
        assert result.text is None and result.problems
        return
    groups, dose = result.dosage.sequences(), result.steps[0].dose
    found = {
        "dose": dose and [dose.min, dose.max],
        "unit": dose and dose.unit,
        "days": [group[0].days and group[0].days.max for group in groups],
        "max_per_day": result.max_per_day and result.max_per_day.value,
    }
    assert {key: found[key] for key in found if key in case} == {
        key: case[key] for key in found if key in case
    }
    if "daily" in case:
        daily = [sum(step.dose.max * step.per_day.max for step in group) for group in groups]
        assert daily == pytest.approx(case["daily"], abs=1e-3)
    assert all(re.search(pattern, result.text, re.IGNORECASE) for pattern in case.get("says", []))
    assert not any(re.search(pattern, result.text, re.IGNORECASE) for pattern in case.get("never_says", []))


def test_real_us_prescriptions(shared):
    results = simplify(shared / "directions/us-prescriptions/directions.txt")
    assert sum(result.ok for result in results) >= 0.9 * len(results)
