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


def test_a_verb_that_the_route_implies_is_no_difference():
    result = rxlucid.simplify("1 tab sl daily", typed="Dissolve 1 tablet under the tongue daily.")
    assert result.verification.status == "same"
