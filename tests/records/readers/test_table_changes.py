"""A drug that a cell says to stop is no order, and a drug that may be taken is never lost."""

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid.drugs.names import resolve
from rxlucid.records.readers.table.cells import split_cell

ONLY_APIXABAN = [
    "stop warfarin; start apixaban",
    "STOP warfarin, start apixaban 5 mg bid",
    "stop warfarin start apixaban",
    "Stop warfarin. Start apixaban.",
    "d/c warfarin and aspirin; apixaban",
    "stop lisinopril/HCTZ; apixaban",
    "dc warfarin; apixaban",
    "warfarin, d/c; apixaban",
    "warfarin (held), apixaban",
    "hold metformin for surgery; apixaban",
    "warfarin stopped and apixaban started",
    "warfarin stopped due to bleeding; apixaban",
    "aspirin -> warfarin → apixaban",
    "switch from warfarin to apixaban and stop aspirin",
    "switch to apixaban from warfarin",
    "stop warfarin, switch to apixaban",
    "warfarin changed to apixaban",
    "apixaban (switched from warfarin)",
    "replace warfarin with apixaban",
    "start apixaban instead of warfarin",
    "Stopped: warfarin, aspirin; Started: apixaban",
    "Stop:\nwarfarin\naspirin\nStart:\napixaban",
    "['stop warfarin', 'apixaban']",
    "apixaban 5 mg, hold if bleeding",
    "apixaban hold for surgery",
    "apixaban for 30 days, then stop",
    "apixaban until discontinued",
    "apixaban 10 mg -> 5 mg",
    "do not stop apixaban",
    "stop taking warfarin; apixaban",
    "Discontinued meds: warfarin; Started: apixaban",
    "warfarin 5 mg daily (stopped); apixaban",
    "apixaban 5 mg daily for 5 days and stop",
    "apixaban 5 mg x5d, stop",
    "apixaban 5 mg bid (stop 22/01/2024)",
    "apixaban 5 mg hold <100",
    "apixaban 5 mg bid, held if SBP<100",
    "apixaban 5 mg bid until bleeding stopped",
    "apixaban 5 mg bid auto-stop",
]
IN_DOUBT = [
    "stop warfarin, aspirin",
    "Stop: warfarin; aspirin",
    "aspirin; stopped",
    "hold aspirin if bleeding",
    "stop aspirin after 7 days",
    "consider switching aspirin to clopidogrel",
    "warfarin stopped aspirin started",
    "stop warfarin - aspirin 81 mg",
    "hold ibuprofen while on aspirin",
    "aspirin daily and warfarin held",
    "aspirin 81 mg daily (smoking stopped)",
]


@pytest.fixture
def cells(imported):
    def read(texts, column="drugs"):
        rows = pl.DataFrame({column: texts}).with_row_index("patient").with_columns(dx=pl.lit("I48.0"))
        patients, summary = imported("table", rows)
        return dict(zip(texts, patients.values(), strict=True)), summary

    return read


def test_only_what_is_started_or_goes_on_is_an_order(cells):
    patients, summary = cells(ONLY_APIXABAN)
    orders = {text: one["visits"][0]["medications"] for text, one in patients.items()}
    assert orders == {text: ["apixaban"] for text in ONLY_APIXABAN}
    assert summary.dropped["ending"] > 0


def test_a_drug_that_may_be_stopped_is_listed_and_still_screened(cells):
    patients, summary = cells(IN_DOUBT)
    for one in patients.values():
        (words,) = one["visits"][0]["medications"]
        assert words.endswith("(stopped?)")
        assert "aspirin" in (*resolve(words).ingredients, *resolve(words).leftover)
    assert summary.medication_rows_mapped == 0


def test_a_change_of_dose_or_a_remark_takes_no_drug_off_the_orders(cells):
    patients, _ = cells(
        [
            "change lisinopril to 20 mg and amlodipine to 10 mg",
            "no change in lisinopril with amlodipine",
            "lisinopril 10 mg, hold if dizzy, amlodipine",
            "metformin, hold for contrast, lisinopril, amlodipine",
            "Held: none; lisinopril; amlodipine",
            "lisinopril; Stop: Jan 22; amlodipine",
        ]
    )
    for one in patients.values():
        assert {"lisinopril", "amlodipine"} <= set(one["visits"][0]["medications"])


def test_an_active_list_keeps_every_drug(cells):
    patients, _ = cells(["hold warfarin; apixaban", "warfarin -> apixaban"], "current medications")
    assert [one["active_medications"] for one in patients.values()] == [["apixaban", "warfarin"]] * 2


WORDS = ["warfarin", "aspirin", "stop", "held", "start", "switch", "to", "from", "and", "->", "if", *",;:.5"]


@settings(max_examples=300, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(WORDS), max_size=8))
def test_every_drug_of_a_cell_is_in_one_of_its_entries(words):
    entries = split_cell(" ".join(words), "drug", is_plural=True, commas=True, split_on=None)
    assert all(drug in " ".join(entries) for drug in {"warfarin", "aspirin"}.intersection(words))
