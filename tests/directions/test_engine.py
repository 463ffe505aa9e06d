import polars as pl
import pytest

from rxlucid import simplify
from rxlucid.directions.engine import spans
from tests.directions.examples import READ, STOPPED


def figure(span):
    if span is None:
        return "-"
    return f"{span.max:.3g}" if span.min == span.max else f"{span.min:.3g}..{span.max:.3g}"


@pytest.mark.parametrize(("locale", "source", "label", "steps"), READ, ids=[row[1] for row in READ])
def test_read(locale, source, label, steps):
    result = simplify(source, locale=locale)
    assert result.text == label
    assert steps.split("; ") == [
        f"{step.sequence}: {figure(step.dose)} x {figure(step.per_day)} x {figure(step.days)}"
        for step in result.steps
    ]
    assert simplify(source.swapcase(), locale=locale).text == label


@pytest.mark.parametrize(("locale", "source", "cause", "words"), STOPPED, ids=[row[1] for row in STOPPED])
def test_stopped(locale, source, cause, words):
    result = simplify(source, locale=locale)
    assert result.text is None
    assert any(problem.cause == cause and words in problem.words for problem in result.problems), (
        result.problems
    )


def test_directions_read_together_give_what_each_gives_alone():
    records = [{"text": source, "locale": locale} for locale, source, *_ in READ[::5] + STOPPED[::5]]
    for place, record in enumerate(records):
        record |= {"typed": "1 tab daily"} if place % 3 else {}
    odd = [5, "", "1 " * 2000, {"text": "1 bd", "locale": "fr"}, {"timing": {"code": {"text": "bid"}}}]
    for place, record in enumerate(odd):
        records.insert(7 * place, record)
    assert simplify(records) == [simplify([record])[0] for record in records]


def test_only_unread_words_get_a_suggestion():
    assert (
        simplify("1 tab po bid Xyzzy").suggestion == "Take 1 tablet by mouth 2 times a day. [Not read: Xyzzy]"
    )
    assert simplify("1 tab po bid tid").suggestion is None
    assert simplify("1 tab daily", "methotrexate").suggestion is None


def test_days_without_a_dose_leave_the_daily_dose_open():
    result = simplify("1 tab daily. Hold on dialysis days", quantity=30)
    assert (result.open_ended, result.daily_dose, result.days_supply) == (True, None, None)


def test_limits_of_length():
    assert [problem.cause for problem in simplify("1 tab daily" + " " * 2000).problems] == ["too_long"]
    taper = " then ".join(f"{dose}mg po qid x3d" for dose in range(40, 0, -1))
    assert [problem.cause for problem in simplify(taper).problems] == ["label_too_long"]


def test_spans_point_into_the_source():
    source = "Take 1½ TABS p.o. bidx5 days,  prn sob"
    assert [(source[span.start : span.end], span.role) for span in spans(source)] == [
        ("Take", "verb"),
        ("1½ TABS", "dose"),
        ("p.o.", "route"),
        ("bid", "frequency"),
        ("x5 days", "duration"),
        (",", "comma"),
        ("prn", "as_needed"),
        ("sob", "reason"),
    ]


def test_hospital_order_fields(shared):
    orders = pl.read_csv(shared / "ehr/mimic-iv-demo/hosp/pharmacy.csv.gz", infer_schema=False)
    results = simplify([f"5 mg {frequency}" for frequency in orders["frequency"].drop_nulls()])
    assert sum(result.ok for result in results) > 0.9 * len(results)


def test_a_name_after_dr_is_carried_over_but_no_slip_of_dosing():
    assert simplify("1 tab daily. See Dr. Patel").text == "Take 1 tablet daily. See doctor Patel."
    assert [(span.start, span.end) for span in spans("1 daily per Dr. Patel")] == [(0, 7), (8, 21)]
    for word in ("qxd", "twise", "tdsprnn"):
        assert not simplify(f"1 tab per Dr {word}").ok


def test_a_daily_total_gives_a_days_supply_but_no_grid():
    result = simplify("4 tabs daily in divided doses", quantity=28, schedule=True)
    assert (result.steps[0].dose, result.days_supply, result.schedule) == (None, 7, None)


def test_a_stray_number_is_no_step():
    result = simplify("1 tds 21", locale="uk")
    assert not result.ok
    assert [(step.dose.max, step.per_day.max) for step in result.steps] == [(1, 3)]


@pytest.mark.parametrize(
    ("source", "daily"),
    [
        ("1-3 sachets daily in divided doses", (1, 3)),
        ("up to 80 units daily via insulin pump", (0, 80)),
        ("1 tab prn migraine, max 2 a day, max 9 a month", (0, 2)),
        ("1 drop in both eyes and ears bid", None),
        ("1 tab with meals and each snack", None),
    ],
)
def test_the_daily_dose_says_no_more_than_the_source(source, daily):
    result = simplify(source)
    assert result.ok
    assert (result.daily_dose and (result.daily_dose.min, result.daily_dose.max)) == daily
