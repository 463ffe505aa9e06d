"""Daily dose, days' supply, the schedule grid and the comparison of labels."""

import pytest

from rxlucid import simplify
from rxlucid.directions.schedule import TIMES


@pytest.mark.parametrize(
    ("source", "drug", "quantity", "daily", "days"),
    [
        ("1 tab bid", None, 60, (2, 2), 30),
        ("1-2 tabs q4h prn, max 8/day", None, 40, (0, 8), 5),
        ("1 tab q8h prn, max 8/day", None, 30, (0, 3), 10),
        ("2 tabs q4h prn, max 4 doses a day", None, 40, (0, 8), 5),
        ("1 tab q4h prn, max 20 mg a day", "oxycodone 5 mg tablet", 20, (0, 4), 5),
        ("1 tab prn, max 2 a day", None, 10, (0, 2), 5),
        ("1 tab am and 2 tabs pm", None, 90, (3, 3), 30),
        ("1 tab weekly", None, 4, (1 / 7, 1 / 7), 28),
        ("1 tab tid x 7 days", None, 30, (3, 3), 7),
        ("500 mg bid", "metformin 250 mg tablet", 56, (1000, 1000), 14),
        ("5 ml tid", None, "150 mL", (15, 15), 10),
        ("2 sprays in each nostril daily", None, "120 sprays", (4, 4), 30),
        ("2 tabs daily x 5 days then 1 tab daily", None, 30, None, 25),
        ("1 tab daily 3 weeks on 1 week off", None, 63, None, 84),
        ("2 tabs q8h for 2 doses", None, 4, (4, 4), 1),
        ("1 tab q4h prn for up to 2 doses", None, 12, (0, 2), 2),
        ("4 puffs every 20 minutes for 3 doses", None, "200 puffs", (12, 12), 1),
        ("1 tab sl q5min prn, max 3 a day", None, 30, (0, 3), 10),
        ("6 tablets a day with meals", None, 180, (6, 6), 30),
        ("1 tab nightly for 1 week, then add 1 in the morning", None, 60, None, 33),
        ("2 tabs now, then 1 tab one hour later", None, 3, None, 1),
        ("1 tab today and 1 tab in 3 days", None, 2, None, 4),
        ("1 tab now, then 1 tab 3 days later, then 1 tab 3 days later", None, 3, None, 7),
        ("1 tab bid. Treat for 7 days", None, 30, (2, 2), 7),
        ("1 tab bid, complete the full 2 week course", None, 60, (2, 2), 14),
        ("1 tab bid. Treat for 7 days after it has cleared", None, 30, (2, 2), 15),
        # What the direction does not fix is null.
        ("1 tab now, then 1 tab in 3 days, then 1 tab in 6 days", None, 3, None, None),
        ("1 tab daily x 3 days, then 1 tab 1 week later", None, 4, None, None),
        ("1 tab sl q5min x3 prn chest pain", None, 25, None, None),
        ("1 tab every 6 hours for 12 hours", None, 4, None, None),
        ("1 tab daily and 2 now", None, 30, None, None),
        ("1 tab prn", None, 30, None, None),
        ("1 tab q4h prn, max 20 mg a day", None, 20, None, None),
        ("1 tab qhs, may repeat x1", None, 30, None, None),
        ("2 puffs bid", None, 1, (4, 4), None),
        ("500 mg bid", None, 56, (1000, 1000), None),
        ("apply 2 g to both knees daily", None, "100 g", None, None),
    ],
)
def test_daily_dose_and_days_supply(source, drug, quantity, daily, days):
    result = simplify(source, drug, quantity=quantity)
    found = result.daily_dose and (result.daily_dose.min, result.daily_dose.max)
    assert result.ok
    assert found == (daily and pytest.approx(daily, abs=1e-5))
    assert result.days_supply == days


def test_a_course_in_a_remark_after_several_steps_is_held():
    assert not simplify("2 tabs today then 1 daily. Treat for 5 days").ok


@pytest.mark.parametrize(
    ("source", "grid", "assumed"),
    [
        ("2 tabs with breakfast and 1 tab at night", [[2, None, None, 1]], False),
        ("1 tab tid with food", [[1, 1, 1, None]], True),
        ("1 tab bid x 3 days then 1 tab qhs", [[1, None, 1, None], [None, None, None, 1]], True),
    ],
)
def test_schedule(source, grid, assumed):
    rows = simplify(source, schedule=True).schedule
    assert [[(dose := getattr(row, time)) and dose.max for time in TIMES] for row in rows] == grid
    assert rows[0].assumed == assumed


@pytest.mark.parametrize(
    "source",
    [
        "1 tab bid prn",
        "1 tab q8h",
        "1 tab weekly",
        "1 tab 1-2 times a day",
        "1 tab daily before exercise",
        "1 tab daily for cramps at night",
        "1 tab daily if dizzy",
    ],
)
def test_no_times_are_named_where_they_would_mislead(source):
    result = simplify(source, schedule=True)
    assert result.ok and result.schedule is None


@pytest.mark.parametrize(
    ("source", "typed", "fields"),
    [
        (
            "1 tab po bid x 7d prn pain",
            "Take one tablet by mouth twice daily for 1 week when needed for pain",
            [],
        ),
        ("0.5 g qd", "Take 500 mg every day", []),
        ("1 gtt ou qhs, disp 5", "Instill 1 drop into both eyes at bedtime", []),
        ("1 tab am and 2 tabs pm", "Take 2 tablets in the evening and 1 tablet in the morning", []),
        ("1 tab bid", "Take 2 tablets once a day", ["dose", "frequency"]),
        ("1 tab q8h", "Take 1 tablet 3 times a day", ["frequency"]),
        ("1 tab weekly", "Take 1 tablet daily", ["frequency"]),
        ("1 gtt os bid", "Place 1 drop in the right eye twice a day", ["site"]),
        ("1 tab q4h prn max 4/day", "Take 1 tablet every 4 hours", ["as_needed", "ceiling"]),
        ("chew 1 tab daily", "Take 1 tablet daily", ["instructions", "verb"]),
        ("1 tab daily, do not take with milk", "Take 1 tablet daily with milk", ["instructions", "notes"]),
        ("2 tabs daily x3d then 1 tab daily", "Take 2 tablets daily for 3 days", ["steps"]),
    ],
)
def test_verify(source, typed, fields):
    verification = simplify(source, typed=typed).verification
    assert verification.status == ("different" if fields else "same")
    assert [difference.field for difference in verification.differences] == fields


@pytest.mark.parametrize(
    ("source", "typed"), [("1 tab qxd", "1 tab qxd"), ("1 tab qd", "1 tab qxd"), ("1 tab qd", "")]
)
def test_what_cannot_be_read_is_never_the_same(source, typed):
    assert simplify(source, typed=typed).verification.status == "unchecked"


@pytest.mark.parametrize(
    "source",
    [
        "10 units at bedtime, increase by 2 units every 3 days",
        "10 units at bedtime. Increase by 2 units every 3 days. Max 40 units a day",
        "40 units daily for 7 days then reduce by 5 units every week",
    ],
)
def test_a_titration_ends_in_a_step_with_no_fixed_dose(source):
    result = simplify(source, quantity="1000 units", schedule=True)
    assert result.ok
    assert [(step.sequence, step.dose is None) for step in result.steps] == [(1, False), (2, True)]
    assert result.open_ended
    assert (result.daily_dose, result.days_supply, result.schedule) == (None, None, None)
