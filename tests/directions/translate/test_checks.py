from types import SimpleNamespace

import pytest

from benchmarks.translator_checks import measure
from rxlucid.directions.engine import read_direction
from rxlucid.directions.translate.pipeline import Job, flags, run_pipeline


def job(text, drug=None):
    return Job(read_direction(text, drug=drug), drug)


def answer(text, *labels, drug=None, normalise=False, **options):
    """The pipeline's result when the network writes `labels`, best first."""
    writer = SimpleNamespace(
        card=SimpleNamespace(normalise=normalise),
        translate=lambda sources, beam: [list(labels[:beam]) for _ in sources],
    )
    return run_pipeline([job(text, drug)], lambda: writer, **options)[0]


@pytest.mark.parametrize(
    ("source", "label", "expected"),
    [
        ("2 tabs po tid", "TAKE TWO (2) TABLETS ORALLY THREE TIMES DAILY", []),
        ("take 1 tsp daily, max 2 tsp/day", "Take 5 mL once a day. No more than 10 mL in 24 hours.", []),
        ("2 tabs po tid", "Take 4 tablets by mouth 3 times a day.", ["numbers", "dose"]),
        ("2 tabs po tid", "Take 3 tablets by mouth 2 times a day.", ["dose", "frequency"]),
        ("2 tabs po tid", "Take 2 tablets 3 times a day.", ["route"]),
        ("2 tabs po tid", "Take 2 tablets by mouth 3 times a day <unknown>.", ["unreadable"]),
        ("take 5 ml daily", "Inject 5 mL daily.", ["verb"]),
        ("take 5 ml qam and 10 ml qpm", "Take 5 every morning and 10 mL every evening.", ["unit"]),
        ("1 tab 3 times a week pc", "Take 1 tablet once a week after meals.", ["frequency"]),
        ("1 tab tid x 2 doses", "Take 1 tablet 3 times a day for 3 doses.", ["duration"]),
        ("1 tab daily", "Take a tablet daily.", []),
        ("1 tab daily", "Take a tablets daily.", ["unit"]),
        ("1 tab daily", "Take 1 tablet daily. Dispense 1.", ["supply"]),
        ("1 tab daily 20 rf 0", "Take 1 tablet daily. Pharmacy note: 20 refills 0.", ["supply"]),
        ("1 tab daily 20 rf 0", "Take 1 tablet daily. Pharmacy note: dispense 20; refills 0.", []),
    ],
)
def test_what_the_checks_flag(source, label, expected):
    assert flags(job(source), label) == expected


def test_the_drugs_name_does_not_make_up_for_a_lost_route():
    assert "route" in flags(job("1 tab sl daily", "nitroglycerin sublingual tablet"), "Place 1 tablet daily.")


def test_no_planted_fault_passes_the_component_check():
    counts, _ = measure(1000, seed=11)
    correct = counts.pop("correct")
    assert all(count["components"] == count["texts"] > 20 for count in counts.values())
    assert counts["dose and frequency swapped"]["numbers"] == 0 < counts["number changed"]["numbers"]
    assert correct["components"] <= 0.02 * correct["texts"]


def test_a_wrong_translation_backs_off_to_the_grammars_label():
    result = answer("2 tabs po tid", "Take 3 tablets by mouth 2 times a day.")
    assert (result.status, result.engine, result.flagged) == ("ok", "rules", ("dose", "frequency"))
    assert result.text == "Take 2 tablets by mouth 3 times a day."


def test_a_later_label_of_the_beam_can_pass():
    result = answer("2 tabs tid", "Take 3 tablets twice daily.", "Take two tablets thrice daily.")
    assert (result.engine, result.text, result.flagged) == ("model", "Take two tablets thrice daily.", ())


def test_a_house_style_can_turn_normalising_off():
    assert answer("2 tabs tid", "two tabs tid").text == "two tabs tid"
    assert answer("2 tabs tid", "two tabs tid", normalise=True).text == "Take 2 tablets 3 times a day."


def test_a_suggestion_never_becomes_a_label():
    result = answer("take 2 tablets by mhuth daily", "Take 2 tablets by mouth daily.")
    assert (result.status, result.text, result.engine) == ("review", None, "rules")
    assert (result.suggestion, result.suggested_by) == ("Take 2 tablets by mouth daily.", "model")


@pytest.mark.parametrize(
    ("source", "drug", "label"),
    [
        ("take 2 tablets by mhuth daily", None, "Take 1 tablet by mouth daily."),
        ("take 2 tablets by mhuth daily", None, "Take 2 tablets by mouth."),
        ("take 2 tablets by mhuth daily", None, "Take 2 tablets by mouth daily for 7 days."),
        ("take 2 tablets by mhuth daily", None, "Take 2 tablets by mouth daily as needed."),
        ("take 2 tablets daily zzqx", None, "Take 2 tablets daily."),
        ("take 1 tablet dxxly", "methotrexate 2.5 mg tablet", "Take 1 tablet daily."),
        ("take 1 tablet by mhuth daily", "methotrexate 2.5 mg tablet", "Take 1 tablet by mouth daily."),
        ("take 1 tablet by mhuth biweekly", None, "Take 1 tablet by mouth."),
        ("take 1 tablet by mhuth bid tid", None, "Take 1 tablet by mouth 2 times a day."),
    ],
)
def test_no_suggestion_that_changes_loses_or_hides_something(source, drug, label):
    assert (
        answer(source, label, drug=drug).suggestion == read_direction(source, drug=drug).suggestion != label
    )


def test_a_mended_word_can_give_the_dose_its_unit():
    assert answer("take 2 tbaleds daily", "Take 2 tablets daily.").suggested_by == "model"


def test_no_network_is_loaded_without_work_for_it():
    jobs = [job("1 tab daily"), job("1 tab biweekly")]
    assert run_pipeline(jobs, pytest.fail, labels=False) == [one.result for one in jobs]
