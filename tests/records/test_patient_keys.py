import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import rxlucid
from rxlucid import InputError
from rxlucid.records.patient import parse_patient


def parsed(**fields):
    return parse_patient(json.dumps({"patient_id": "p", "visits": []} | fields), set())


@pytest.mark.parametrize(
    ("fields", "meant"),
    [
        ({"allergies": [], "drug_allergies": ["penicillin"]}, "allergies"),
        ({"allergies": ["latex"], "drug_allergies": ["penicillin"]}, "allergies"),
        ({"active_medications": None, "home_meds": ["warfarin"]}, "active_medications"),
        ({"allergies": [], "allergy": "codeine"}, "allergies"),
        ({"outpatient_meds": ["warfarin"]}, "active_medications"),
        ({"patientAllergies": ["penicillin"]}, "allergies"),
        ({"visits": [{"visit_date": "2024-01-01"}]}, "date"),
        ({"visits": [{"ordered_drugs": ["warfarin"]}]}, "medications"),
    ],
)
def test_a_key_whose_loss_would_change_the_answer_is_refused(fields, meant):
    with pytest.raises(InputError, match=f"is not a known key.*'{meant}'"):
        parsed(**fields)


@pytest.mark.parametrize(
    "fields",
    [
        {"allergies": ["penicillin"], "drug_allergies": ["penicillin"]},
        {"allergies": ["penicillin"], "drug_allergies": []},
        {"active_medications": [], "stopped_meds": ["warfarin"]},
        {"allergies": [], "allergy": "NKDA"},
        {"discontinued_medications": ["warfarin"], "familyAllergies": ["penicillin"]},
        {"has_allergies": "no", "number_of_meds": 3},
        {"visits": [{"date": "2024-01-01", "visit_date": "2024-01-01", "notes": {"a": 1}}]},
    ],
)
def test_a_key_that_adds_nothing_is_only_ignored(fields):
    assert parsed(**fields).get("allergies") == fields.get("allergies")


@pytest.mark.parametrize("as_given", [str, str.encode])
@pytest.mark.parametrize(
    "fields",
    [
        '"allergies": ["penicillin"], "visits": [], "allergies": []',
        '"ward": 3, "visits": [{"medications": ["warfarin"], "medications": []}]',
    ],
)
def test_a_key_that_is_written_twice_is_refused(fields, as_given):
    with pytest.raises(InputError, match="is given twice"):
        parse_patient(as_given(f'{{"patient_id": "p", {fields}}}'), set())


def test_the_nan_that_pandas_writes_is_no_value():
    missing = float("nan")
    patient = parsed(sex=missing, allergies=missing, visits=[{"date": missing, "labs": missing}])
    assert patient == parsed(sex=None, allergies=None, visits=[{"date": None, "labs": None}])


def test_one_row_of_a_pandas_frame_is_one_patient():
    pandas = pytest.importorskip("pandas")
    frame = pandas.DataFrame([{"patient_id": name, "visits": [{"age": 50}]} for name in "ab"])
    assert rxlucid.read_cohort(frame.iloc[1]).patients["patient_id"].to_list() == ["b"]


@given(st.lists(st.tuples(st.integers(1, 3), st.sampled_from(["", "T08:00", "T15:00"])), max_size=7))
def test_a_date_without_a_time_keeps_its_place_within_its_day(moments):
    visits = [{"date": f"2024-01-0{day}{time}", "age": place} for place, (day, time) in enumerate(moments)]
    ages = rxlucid.read_cohort({"patient_id": "p", "visits": visits}).visits["age"]
    ordered = [moments[int(place)] for place in ages]
    by_day = sorted(moments, key=lambda moment: moment[0])
    assert [(day, bool(time)) for day, time in ordered] == [(day, bool(time)) for day, time in by_day]
    assert [one for one in ordered if one[1]] == sorted(one for one in moments if one[1])


def test_spellings_of_one_code_are_described_as_one():
    visits = [{"diagnoses": codes} for codes in (["E11.9", "e119"], ["E11.9"], ["icd10:E11.9", "I10"])]
    figures = rxlucid.describe({"patient_id": "p", "visits": visits}).lists["diagnoses"]
    assert (figures.distinct, figures.max_per_visit) == (2, 2)
    assert (figures.commonest[0].code, figures.commonest[0].visits) == ("E11.9", 3)
