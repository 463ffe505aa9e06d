from datetime import date

import pandas as pd
import polars as pl
import pytest
import xlsxwriter
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from rxlucid.core.errors import InputError
from rxlucid.records.readers.table.cells import split_cell

EXPECTED = [
    ("2024-01-15", ["icd10:E119", "icd10:I10"], ["lisinopril", "metformin"]),
    ("2024-03-20", ["icd10:I10"], []),
]
LAYOUTS = {
    "wide": {
        "a.csv": """
            Clinic export

            Patient ID;Name;Visit Date;Diagnoses;Medications
            007;Ann;20/03/2024;i10;None
            007;Ann;15/01/2024;E11.9, I10;Glucophage 1,000 mg, lisinopril
            Total;;;;
            """
    },
    "numbered": {
        "a.csv": """
            MRN,Date,DX1,DX2,Med 1,Med 2
            007,2024-01-15,E11.9 - Type 2 diabetes,Hypertension (I10),metformin,lisinopril
            007,2024-03-20,I10,,,NULL
            """
    },
    "long": {
        "a.csv": """
            id,date,type,code,status
            007,2024-01-15T00:30:00+01:00,Diagnosis,E119,
            007,2024-01-15 09:00,dx,I10,
            007,2024-01-15,Medication,A10BA02,
            007,2024-01-15,Medication,lisinopril,
            007,2024-01-15,Medication,warfarin,Cancelled
            007,2024-01-15,Note,seen,
            007,2024-03-20,dx,I10,
            """
    },
    "related": {
        "encounters.csv": "Id,START,PATIENT,CODE\nz,2024-01-15,007,1\na,2024-03-20,007,2\n",
        "conditions.csv": "ENCOUNTER,CODE,DESCRIPTION\nz,E11.9,Diabetes\nz,I10,HTN\na,I10,HTN\n",
        "medications.csv": "PATIENT,START,DESCRIPTION\n007,2024-01-15,metformin\n007,2024-01-15,lisinopril\n",
        "providers.csv": "Provider,Phone\nx,1\n",
    },
    "lists": {
        "a.csv": """
            patient,visit,date,icd10,drugs
            007,2,2024-03-20,['I10'],[]
            007,1,2024-01-15,"['E11.9', 'I10']",metformin|lisinopril
            """
    },
}


def visits_of(patient):
    return [(visit["date"], visit["diagnoses"], visit["medications"]) for visit in patient["visits"]]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_give_the_same_patient(folder, imported, layout):
    patients, _ = imported("table", folder(LAYOUTS[layout]))
    assert list(patients) == ["007"]
    assert visits_of(patients["007"]) == EXPECTED


def test_frames_parquet_and_every_sheet_of_a_workbook(tmp_path, imported):
    days = [date(2024, 1, 15), date(2024, 3, 20)]
    columns = {
        "patient": ["007"] * 2,
        "date": days,
        "dx": [["E11.9", "I10"], ["I10"]],
        "drug": [["metformin", "lisinopril"], []],
    }
    frame = pl.DataFrame(columns)
    frame.write_parquet(tmp_path / "a.parquet")
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet("Read me").write(0, 0, "Exported today")
        for name in ("dx", "drug"):
            frame.select("patient", "date", name).explode(name).write_excel(workbook, name)
    for source in (frame, pd.DataFrame(columns), tmp_path / "a.parquet", tmp_path / "a.xlsx"):
        assert visits_of(imported("table", source)[0]["007"]) == EXPECTED


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (
            "who,date,dx\n1,2024-04-03,I10\n",
            "patient's id.*--column patient=NAME",
            {"columns": {"patient": "WHO"}},
        ),
        (
            "id,seen,dx\n1,2024-04-03,I10\n1,2024-04-03,I10\n",
            "--column date=NAME",
            {"columns": {"date": "seen"}},
        ),
        (
            "id,date,why\n1,2024-04-03,I10\n",
            "'why'.*--column diagnosis=NAME",
            {"columns": {"diagnosis": "why"}},
        ),
        ("id,date,dx\n1,03/04/2024,I10\n", "line 2.*'03/04/2024'.*--date-order", {"date_order": "day-first"}),
        ("id,date,dx\n1,4/3/24,I10\n", "two-digit year.*--date-order", {"date_order": "month-first"}),
        ("id,date,dx,age\n1,2024-04-03,I10,999\n", "line 2: the age is '999'.*--missing", {"missing": "999"}),
    ],
)
def test_a_message_names_the_option_that_settles_it(folder, imported, text, message, options):
    path = folder({"a.csv": text}) / "a.csv"
    with pytest.raises(InputError, match=message):
        imported("table", path)
    assert visits_of(imported("table", path, **options)[0]["1"]) == [("2024-04-03", ["icd10:I10"], [])]


@pytest.mark.parametrize("bulk_bytes", [0, 10**6])
@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,2024-01-01,insulin, regular", "line 3: the row has more cells"),
        ("1.23457E+11,2024-01-01,x", "line 3.*rounded"),
    ],
)
def test_a_damaged_row_is_refused(folder, imported, monkeypatch, bulk_bytes, row, message):
    monkeypatch.setattr("rxlucid.core.frames.BULK_BYTES", bulk_bytes)
    with pytest.raises(InputError, match=message):
        imported("table", folder({"a.csv": f"id,date,drug\n1,2024-01-01,aspirin\n{row}\n"}))


def test_years_in_one_table_join_dates_in_another(folder, imported):
    files = {
        "a.csv": "id,year,icd9\n1,2020,0389\n1,2020,V58.61\n1,2021,-9\n1,2021,250.0\n1,2021,XX\n",
        "b.csv": "id,date,drug,ndc\n1,2020-05-01,aspirin,\n1,2021-07-01,-9,00012345678\n",
        "patients.csv": "id,sex,dob\n1,F,1950-02-01\n",
    }
    patients, summary = imported("table", folder(files), missing=["XX"])
    assert visits_of(patients["1"]) == [
        ("2020-01-01", ["icd9:0389", "icd9:V5861"], ["aspirin"]),
        ("2021-01-01", ["icd9:2500"], ["ndc:00012345678"]),
    ]
    assert (patients["1"]["sex"], summary.dropped) == ("female", {"no_code": 2})


def test_visits_by_month_by_number_or_as_one(folder, imported):
    root = folder({"a.csv": "id,date,dx\n1,2024-01-05,I10\n1,2024-01-25,E11\n1,2024-02-01,J45\n"})
    assert [
        len(imported("table", root, **options)[0]["1"]["visits"])
        for options in ({}, {"visit_by": "month"}, {"one_visit": True})
    ] == [3, 2, 1]
    root = folder({"a.csv": "id,visit,dx,age\n1,10,I10,18 months\n1,9,E11,1\n"})
    assert [(visit["diagnoses"], visit["age"]) for visit in imported("table", root)[0]["1"]["visits"]] == [
        (["icd10:E11"], 1),
        (["icd10:I10"], 1.5),
    ]


def test_allergies_active_drugs_and_labs(folder, imported):
    files = {
        "drug_allergies.csv": "patient,drug,status\n1,Bactrim,\n1,codeine,refuted\n2,NKDA,\n",
        "orders.csv": """
            patient,date,drug,route,status
            1,2024-01-15 10:00,diclofenac,TOP,active
            2,2024-01-15,aspirin,,stopped
            3,2024-01-15,aspirin,,stopped
            """,
        "results.csv": """
            patient;date;test;value;unit;reference range
            1;2024-01-15 09:00;NA;129,5;mmol/L;135-145
            1;2024-01-10;HbA1c;9,1;%;
            1;2024-01-15 11:00;CRP;80;mg/L;<5
            2;2024-01-15;CRP;80;mg/L;<5
            """,
    }
    patients, summary = imported("table", folder(files))
    assert "first order: 1. If they came before it, say --same-day-labs" in summary.notes[-1]
    assert [one["allergies"] for one in patients.values()] == [["sulfamethoxazole", "trimethoprim"], [], None]
    assert (
        patients["1"]["active_medications"]
        == patients["1"]["visits"][0]["medications"]
        == ["diclofenac topical"]
    )
    assert [one["visits"][0]["labs"] for one in patients.values()] == [["hba1c:high", "na:low"], [], []]
    assert imported("table", folder(files), same_day_labs=True)[0]["2"]["visits"][0]["labs"] == ["crp:high"]


@pytest.mark.parametrize(
    ("kind", "text", "parts"),
    [
        ("drug", "insulin, regular", ["insulin, regular"]),
        ("drug", "timolol eye drops, metformin", ["timolol eye drops", "metformin"]),
        ("drug", "metformin, 500 mg, zyxqor", ["metformin, 500 mg", "zyxqor"]),
        ("drug", "aspirin 81,warfarin", ["aspirin 81", "warfarin"]),
        ("drug", "A10BA02,C10AA05", ["A10BA02", "C10AA05"]),
        ("allergy", "penicillin, sulfa", ["penicillin", "sulfa"]),
        ("diagnosis", "4019,25000 V5861", ["4019", "25000", "V5861"]),
        ("diagnosis", "Diabetes mellitus, type 2", ["Diabetes mellitus, type 2"]),
        ("diagnosis", "E11.9 - Diabetes, type 2; I10", ["E11.9 - Diabetes, type 2", "I10"]),
    ],
)
def test_cells_are_split_between_entries_only(kind, text, parts):
    assert split_cell(text, kind, is_plural=False, commas=True, split_on=None) == parts


ROWS = st.lists(
    st.tuples(
        st.sampled_from(["1", "2", "a", ""]),
        st.sampled_from(["2024-01-01", "2024-01-01 08:00:00", "2023-05-06", ""]),
        st.sampled_from(["I10", "E11.9;I10", "", "-9"]),
        st.sampled_from(["aspirin", "saline flush", "zyxqor", "", "Bactrim"]),
    ),
    max_size=12,
)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(ROWS, st.randoms())
def test_row_order_and_the_reader_for_large_files_change_nothing(folder, imported, rows, chance):
    def read(rows):
        return imported("table", folder({"a.csv": "\n".join(["id,date,dx,drug", *map(",".join, rows)])}))

    rows = [*rows, ("1", "2024-01-01", "I10", "aspirin")]
    expected = read(rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rxlucid.core.frames.BULK_BYTES", 0)
        assert read(chance.sample(rows, len(rows))) == expected


def test_what_a_table_or_a_row_is_about_overrules_a_vague_heading(folder, imported):
    files = {
        "procedures_icd.csv": "patient,date,icd_code,icd_version\n1,2024-01-15,3893,9\n",
        "events.csv": "patient,date,type,icd_code\n1,2024-01-15,Procedure,0040\n1,2024-01-15,dx,4019\n",
        "allergies.csv": "patient,category,description,Age (months)\n1,medication,aspirin,18\n",
    }
    patient = imported("table", folder(files))[0]["1"]
    (visit,) = patient["visits"]
    assert (visit["diagnoses"], visit["procedures"]) == (["icd9:4019"], ["icd9:0040", "icd9:3893"])
    assert (patient["allergies"], visit["medications"], visit["age"]) == (["aspirin"], [], None)


def test_a_row_number_is_not_taken_for_the_patient(folder, imported):
    with pytest.raises(InputError, match="--column patient=NAME"):
        imported("table", folder({"a.csv": "id,Pat. Nr,date,dx\n1,7,2024-01-15,I10\n2,7,2024-01-16,I10\n"}))


@pytest.mark.parametrize(
    "text",
    [
        "id,month,atc\n1,2024-03,C10A\n1,2024-3,statins\n",
        "id,date,atc\n1,Mar 2024,C10A\n1,03/2024,statins\n",
        "id,year,month,atc\n1,2024,3,C10A\n1,2024,March,statins\n",
    ],
)
def test_a_month_however_it_is_spelled(folder, imported, text):
    patients, _ = imported("table", folder({"a.csv": text}), level="atc3")
    assert visits_of(patients["1"]) == [("2024-03-01", [], ["atc:C10A"])]
