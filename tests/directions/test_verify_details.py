import pytest

import rxlucid


@pytest.mark.parametrize(
    ("source", "typed", "field"),
    [
        ("give 5 mL via G-tube bid", "Give 5 mL through the J-tube twice a day.", "site"),
        ("insert 1 tablet daily", "Use 1 tablet daily.", "verb"),
        ("take 5 mg daily", "Inject 5 mg daily.", "verb"),
        (
            "take 1 tablet 3 times a week after meals",
            "Take 1 tablet 5 times a week after meals.",
            "frequency",
        ),
        ("take 1 tablet twice daily for 3 doses", "Take 1 tablet twice daily for 4 doses.", "duration"),
    ],
)
def test_a_change_that_leaves_the_daily_figures_alone_is_still_a_difference(source, typed, field):
    verification = rxlucid.simplify(source, typed=typed).verification
    assert verification.status == "different"
    assert field in {difference.field for difference in verification.differences}


@pytest.mark.parametrize(
    ("source", "typed"),
    [
        ("2 puffs inh bid", "INHALE 2 PUFFS BY MOUTH TWICE DAILY"),
        ("1 tab sl daily", "Dissolve 1 tablet under the tongue daily."),
    ],
)
def test_words_that_the_route_implies_are_no_difference(source, typed):
    assert rxlucid.simplify(source, typed=typed).verification.status == "same"
