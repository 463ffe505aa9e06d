import re
import time
from itertools import pairwise

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rxlucid import simplify
from rxlucid.core.routes import Route
from rxlucid.directions.compare import differences
from rxlucid.directions.dosage import (
    DAILY,
    DAYS_IN,
    ONE,
    WEEK,
    Amount,
    Dosage,
    Duration,
    Frequency,
    Limit,
    Range,
    Step,
)
from rxlucid.directions.engine import LONGEST_DIRECTION, spans
from rxlucid.directions.fhir_in import read_fhir
from rxlucid.directions.fhir_out import to_fhir
from rxlucid.directions.render import render
from rxlucid.directions.words import inner_words
from tests.directions.examples import READ

# Verb, unit, route and site that go together, and the sizes of a dose.
WAYS = [
    ("take", "tablet", Route.ORAL, None, [0.25, 0.5, 1, 1.5, 2]),
    ("take", "capsule", None, None, [1, 2, 3]),
    ("take", None, None, None, [0.5, 1, 2]),
    ("take", "mg", Route.ORAL, None, [125, 250, 1000]),
    ("give", "mL", Route.ENTERAL, None, [0.6, 2.5, 5]),
    ("inject", "unit", Route.SUBCUTANEOUS, None, [4, 22, 30]),
    ("inhale", "puff", Route.INHALED, "by mouth", [1, 2]),
    ("place", "drop", Route.OPHTHALMIC, "in the left eye", [1, 2]),
    ("apply", "patch", None, "to the upper arm", [1, 2]),
    ("insert", "suppository", Route.RECTAL, None, [1, 2]),
]
TIMES = {"morning": "in the morning", "noon": "with lunch", "evening": "at 6 pm", "bedtime": "at bedtime"}


def ranges(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=2).map(
        lambda two: Range(min(two), max(two))
    )


frequencies = st.one_of(
    st.builds(Frequency, st.none() | ranges([1, 2, 3, 4]), st.just(ONE), st.sampled_from(["day", "week"])),
    st.builds(Frequency, st.sampled_from([Range(0, 2), Range(0, 4)]), st.just(ONE), st.just("day")),
    st.builds(Frequency, st.none(), ranges([4, 6, 8, 12, 72]), st.just("hour")),
    st.builds(Frequency, st.none(), ranges([2, 3]), st.just("day")),
)


@st.composite
def steps(draw, way, sequence, lasts):
    verb, unit, route, site, sizes = way
    size = draw(ranges(sizes))
    step = Step(sequence, Amount(size.min, size.max, unit), route=route, verb=verb, site=site)
    kind = draw(st.sampled_from(["frequency", "frequency", "times", "weekdays"]))
    if kind == "frequency":
        step.frequency = draw(frequencies)
        step.per_day = step.frequency.per_day
    elif kind == "times":
        chosen = draw(st.sets(st.sampled_from(list(TIMES)), min_size=1))
        step.slots = tuple(slot for slot in TIMES if slot in chosen)
        step.when, step.per_day = tuple(TIMES[slot] for slot in step.slots), ONE.scaled(len(chosen))
    else:
        chosen = draw(st.sets(st.sampled_from(WEEK), min_size=1, max_size=5))
        step.weekdays, step.per_day = tuple(day for day in WEEK if day in chosen), ONE.scaled(len(chosen) / 7)
    if lasts or draw(st.booleans()):
        length, period = draw(ranges([7, 10, 14])), draw(st.sampled_from(["day", "week", "month"]))
        step.duration, step.days = Duration(length.min, length.max, period), length.scaled(DAYS_IN[period])
    step.as_needed = draw(st.booleans())
    step.reason = draw(st.sampled_from([None, "for severe pain", "to prevent stroke"]))
    step.conditions = draw(st.sampled_from([(), ("as directed by your doctor",), ("unless dizzy",)]))
    step.notes = draw(st.sampled_from([(), ("do not take with milk",), ("swallow whole", "avoid alcohol")]))
    return step


@st.composite
def dosages(draw):
    way, count = draw(st.sampled_from(WAYS)), draw(st.integers(1, 3))
    dosage = Dosage([draw(steps(way, place + 1, place + 1 < count)) for place in range(count)])
    for before, step in pairwise(dosage.steps):
        if step.slots and before.per_day.min < 1:  # After "every week", "at night" has to say "every night".
            step.frequency = DAILY
            assume(len(step.slots) == 1 or step.dose.max == 1)
    if way[1] and draw(st.booleans()):
        dosage.limits = (Limit(way[4][-1] * 6, way[1], 1),)
    dosage.supply = draw(st.sampled_from([(), ("dispense 30", "2 refills")]))
    return dosage


@settings(max_examples=400)
@given(dosages(), st.sampled_from(["us", "uk"]))
def test_a_dosage_rendered_and_read_back_is_the_same(dosage, locale):
    result = simplify(render(dosage), locale=locale)
    assert result.ok, result.problems
    assert result.dosage == dosage


@given(dosages())
def test_fhir_written_and_read_back_is_the_same(dosage):
    assert read_fhir(to_fhir(dosage)).dosage == dosage


@pytest.mark.parametrize(("locale", "source"), [example[:2] for example in READ])
def test_a_label_means_what_its_source_does(locale, source):
    result = simplify(source, locale=locale)
    assert simplify(source, locale=locale, typed=result.text).verification.status == "same"


def test_each_example_survives_fhir():
    for locale, source, label, _ in READ:
        dosage = simplify(source, locale=locale).dosage
        back = read_fhir(to_fhir(dosage), locale)
        assert (back.text, differences(dosage, back.dosage)) == (label, []), source


CHANGES = [
    (r"\d+", lambda match: str(int(match[0]) + 1)),
    (r"\d+", lambda match: f"1{match[0]}"),
    (r"\b(one|two|three|four)\b", lambda match: "five"),
    (r"(?<![a-z])mg\b", lambda match: "mcg"),
    (r"(?<![a-z])ml\b", lambda match: "mg"),
    (r"\b(tab|tablet)s?\b", lambda match: "mL"),
    (r"\bdays?\b", lambda match: "weeks"),
    (r"\b(hours?|hrs?)\b", lambda match: "days"),
    (r"\b(daily|bid|bd|tid|tds|qid|qds)\b", lambda match: "weekly"),
    (r"\b(do not|not|no|never|except|avoid) ", lambda match: ""),
    (r"(?<= )(?=[a-z])|^", lambda match: "not "),
    (r"(?<= )(?=[a-z])|^", lambda match: "do not "),
]


@pytest.mark.parametrize(("locale", "source"), [example[:2] for example in READ])
def test_changing_a_number_unit_or_negation_changes_or_stops_the_result(locale, source):
    source = source.lower().removeprefix("1. ")  # The number of an item in a list means nothing.
    before = simplify(source, locale=locale)
    for pattern, change in CHANGES:
        for match in re.finditer(pattern, source):
            changed = source[: match.start()] + change(match) + source[match.end() :]
            after = simplify(changed, locale=locale)
            assert (
                not after.ok or after.supply != before.supply or differences(before.dosage, after.dosage)
            ), changed


@given(st.sampled_from(READ), st.data())
def test_a_strange_word_anywhere_stops_the_result(example, data):
    words = example[1].split()
    words.insert(data.draw(st.integers(0, len(words))), "zqx")
    result = simplify(" ".join(words), locale=example[0])
    assert result.text is None
    assert any("zqx" in problem.words for problem in result.problems)


PIECES = sorted({word for example in READ for word in example[1].split()})
texts = st.one_of(
    st.text(max_size=40),
    st.text("0123456789.,/-x() ½aq", max_size=20),
    st.lists(st.sampled_from(PIECES), max_size=12).map(" ".join),
    st.lists(st.sampled_from(sorted(inner_words("uk"))) | st.sampled_from("12,."), max_size=8).map(" ".join),
)


@settings(max_examples=1500)
@given(texts, st.sampled_from(["us", "uk"]))
def test_nothing_crashes_and_every_word_is_placed(text, locale):
    result = simplify(text, locale=locale, quantity=30, schedule=True)
    assert (result.text is None) == bool(result.problems) == (result.status == "review")
    assume(text.isascii())
    covered = {place for span in spans(text, locale) for place in range(span.start, span.end)}
    assert all(place in covered for place, character in enumerate(text) if character.isalnum())


@pytest.mark.parametrize(
    "piece",
    [
        "1 ",
        "1-",
        "a",
        "tab",
        "for pain ",
        "if pain ",
        "1 tab daily then ",
        "1 am and ",
        "see the doctor ",
        "(",
        "pain 1 ",
        "out ",
        "red ",
        "daily, with food ",
        "daily, rinse the ",
        "to the face daily and ",
        "1 daily if pain, increase to ",
    ],
)
def test_time_grows_no_faster_than_length(piece):
    def seconds(length):
        best = 1.0
        for attempt in range(3):  # The number in front keeps each attempt out of the caches.
            text = f"{'. ' * attempt}{piece * (length // len(piece))}"[:length]
            start = time.process_time()
            simplify(text)
            best = min(best, time.process_time() - start)
        return best

    # Eight times the length would take 64 times as long if the time were quadratic.
    assert seconds(LONGEST_DIRECTION) < 24 * seconds(LONGEST_DIRECTION // 8) + 0.005


@given(
    st.sampled_from(["1", "2", "1-2", "half", "1.5", "up to 2", "11"]),
    st.sampled_from(["bd", "2-3 times a day", "5 times a day", "at 8 am", "on day 1", "daily", ""]),
    st.sampled_from(["", ", 30 minutes before food", ", 2 hours after exercise", ", 4 hours apart"]),
)
def test_two_numerals_never_stand_side_by_side(count, often, tail):
    result = simplify(f"take {count}, {often}{tail}", locale="uk")
    assume(result.ok)
    assert not re.search(r"\d \d", result.text)
