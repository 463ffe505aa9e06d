import random
from dataclasses import replace

import pytest

from rxlucid import simplify
from rxlucid.directions.engine import spans
from tests.directions.examples import READ
from tests.directions.faithful import faults

OPENS_CLAUSE = {"note", "condition", "reason", "how", "moment", "trailing", "verb", "site", "device"}


def recombined(count):
    """Whole directions, each followed by the last clauses of another."""
    chance = random.Random(3)
    endings = [
        source[span.start :]
        for locale, source, *_ in READ
        for span in spans(source, locale)[2:]
        if span.role in OPENS_CLAUSE
    ]
    for _ in range(count):
        locale, source, *_ = chance.choice(READ)
        yield locale, source.rstrip(". ") + chance.choice([" ", ", "]) + chance.choice(endings)


def test_a_label_keeps_the_words_of_its_source_together():
    results = [
        (source, locale, simplify(source, locale=locale)) for locale, source, *_ in [*READ, *recombined(5000)]
    ]
    passed = [one for one in results if one[2].ok]
    assert len(passed) > 2000
    assert [(one[0], one[2].text, found) for one in passed if (found := faults(*one))] == []


@pytest.mark.parametrize(
    ("source", "label", "fault"),
    [
        ("1 daily for pain", "Take 1 daily.", "lost"),
        ("1 daily prn", "Take 1 daily.", "lost"),
        ("1 daily, not with milk", "Take 1 daily with milk.", "lost"),
        ("apply with every diaper change", "Apply with every diaper. Change.", "cut"),
        ("1 daily from day 16 of cycle", "Take 1 daily of cycle from day 16 onward.", "moved"),
    ],
)
def test_the_comparison_finds_faults(source, label, fault):
    result = replace(simplify(source), text=label)
    assert [kind for kind, _ in faults(source, "us", result)] == [fault]


@pytest.mark.parametrize(
    "remark", ["May take an additional tablet for swelling", "May take a tablet if worse"]
)
def test_leave_to_take_more_opens_the_daily_dose(remark):
    result = simplify(f"1 tab every other day. {remark}")
    assert (result.ok, result.open_ended, result.daily_dose) == (True, True, None)


def test_doses_as_needed_stay_apart_from_regular_ones():
    def as_needed(source):
        return [step.as_needed for step in simplify(source).steps]

    assert as_needed("1 puff bid and prn") == [False, True]
    assert as_needed("1 tab daily prn heartburn, may increase to bid") == [True, True]
    assert as_needed("1 tab daily, may increase to bid if needed") == [False, False]
