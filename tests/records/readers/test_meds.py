from datetime import datetime

import polars as pl
import pytest

from rxlucid.api.exporting import export_meds
from rxlucid.core.errors import InputError


def day(number, hour=12):
    return datetime(2020, 1, number, hour)


@pytest.fixture
def data_set(tmp_path):
    def write(*events):
        (tmp_path / "meds" / "data").mkdir(parents=True, exist_ok=True)
        rows = [(1, *event, None)[:4] for event in events]
        schema = {
            "subject_id": pl.Int64,
            "time": pl.Datetime("us"),
            "code": pl.String,
            "numeric_value": pl.Float32,
        }
        pl.DataFrame(rows, schema, orient="row").write_parquet(tmp_path / "meds" / "data" / "0.parquet")
        return tmp_path / "meds"

    return write


def test_a_stay_runs_from_admission_to_discharge(data_set, imported):
    root = data_set(
        (None, "GENDER//F"),
        (datetime(1970, 1, 1), "MEDS_BIRTH"),
        (day(1, 9), "LAB//LOINC//2823-3//mmol/L", 5.1),
        (day(1, 9), "LAB//LOINC//2345-7//mg/dL", 300),
        (day(1), "HOSPITAL_ADMISSION//URGENT"),
        (day(2), "MEDICATION//START//Heparin"),
        (day(2), "MEDICATION//Warfarin//Not Given"),
        (day(3), "MEDICATION//STOP//Aspirin"),
        (day(4), "DIAGNOSIS//ICD//9//0389"),
        (day(4), "HOSPITAL_DISCHARGE//HOME"),
        (day(20), "MEDICATION//Insulin//Administered"),
    )
    patients, summary = imported("meds", root)
    (stay,) = patients["1"]["visits"]
    assert (patients["1"]["sex"], stay["age"], stay["labs"]) == ("female", 50, ["loinc:2345-7:high"])
    assert (stay["diagnoses"], stay["medications"]) == (["icd9:0389"], ["heparin"])
    assert summary.dropped == {"cancelled": 1, "ending": 1, "no_visit": 1, "lab_normal": 1}
    assert summary.to_dict()["rows_in"] == 11
    assert imported("meds", root, visit_by="month")[0]["1"]["visits"][0]["medications"] == [
        "heparin",
        "insulin",
    ]


def test_other_codes_and_no_visits(data_set, imported):
    root = data_set((day(1), "ICD10CM/E11.9"), (day(1, 15), "ORD_metformin"), (day(2), "ATC/C10AA05"))
    patients, summary = imported("meds", root)
    assert "ORD_metformin" in summary.notes[0]
    patients, _ = imported("meds", root, code_patterns={"drug": "ORD_"})
    found = [(visit["diagnoses"], visit["medications"]) for visit in patients["1"]["visits"]]
    assert found == [(["icd10:E119"], ["metformin"]), ([], ["atorvastatin"])]
    with pytest.raises(InputError, match="not a regular expression"):
        imported("meds", root, code_patterns={"drug": "("})


def visit(date, **lists):
    return {
        "date": date,
        "age": 60.0,
        "diagnoses": [],
        "procedures": [],
        "labs": [],
        "medications": [],
    } | lists


def test_an_export_is_read_back_the_same(tmp_path, imported):
    first = visit(
        "2020-01-01",
        diagnoses=["icd10:E119", "snomed:1"],
        labs=["loinc:2345-7:high", "mimic:5:low"],
        medications=["metformin"],
    )
    again = visit("2020-01-01", procedures=["icd9:0040"], medications=["rxnorm:42", "timolol ophthalmic"])
    undated = [visit(None, diagnoses=["icd9:4019"]), visit(None, medications=["aspirin"])]
    records = [
        {
            "patient_id": "a",
            "sex": "male",
            "allergies": [],
            "active_medications": ["warfarin"],
            "visits": [first, again],
        },
        {
            "patient_id": "007",
            "sex": "other",
            "allergies": ["penicillin"],
            "active_medications": [],
            "visits": undated,
        },
        {
            "patient_id": "c",
            "sex": None,
            "allergies": None,
            "active_medications": None,
            "visits": [visit("2021-01-01")],
        },
    ]
    for _ in range(2):
        export_meds(records, tmp_path / "out")
    assert imported("meds", tmp_path / "out")[0] == {record["patient_id"]: record for record in records}
    events = pl.read_parquet(tmp_path / "out" / "data" / "*" / "*.parquet")
    assert list(events.schema.values())[:4] == [pl.Int64, pl.Datetime("us"), pl.String, pl.Float32]
    assert all(rows["time"].is_sorted() for rows in events.partition_by("subject_id"))
    codes = pl.read_parquet(tmp_path / "out" / "metadata" / "codes.parquet")
    assert set(codes["code"]) == set(events["code"])
    assert codes.filter(code="DIAGNOSIS//ICD//10//E119")["parent_codes"].to_list() == [["ICD10CM/E11.9"]]


def test_an_export_does_not_replace_other_files(data_set):
    root = data_set((day(1), "ICD10CM/E11.9"))
    with pytest.raises(InputError, match="holds something else"):
        export_meds([{"patient_id": "1", "visits": []}], root)
    assert (root / "data" / "0.parquet").exists()


def test_undated_visits_keep_their_order_past_the_tenth(tmp_path, imported):
    visits = [{"date": "2020-01-01", "diagnoses": ["icd10:I10"]}]
    visits += [{"diagnoses": [f"icd10:J{number}"]} for number in range(10, 22)]
    export_meds([{"patient_id": "1", "visits": visits}], tmp_path / "out")
    patients, _ = imported("meds", tmp_path / "out")
    assert [visit["diagnoses"] for visit in patients["1"]["visits"]] == [one["diagnoses"] for one in visits]


def test_a_repeated_admission_keeps_its_discharge_and_float_ids_are_whole(data_set, imported):
    root = data_set(
        (day(1), "HOSPITAL_ADMISSION"), (day(3), "MEDICATION//Heparin"), (day(4), "HOSPITAL_DISCHARGE")
    )
    rows = pl.read_parquet(root / "data" / "0.parquet").with_columns(hadm_id=pl.Series([7, None, 7]))
    rows.write_parquet(root / "data" / "0.parquet")
    rows.cast({"subject_id": pl.Float64, "hadm_id": pl.Float64}).write_parquet(root / "data" / "1.parquet")
    patients, _ = imported("meds", root)
    assert {key: [visit["medications"] for visit in one["visits"]] for key, one in patients.items()} == {
        "1": [["heparin"]]
    }
