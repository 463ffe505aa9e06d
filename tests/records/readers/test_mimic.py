import gzip

import pytest

from rxlucid.core.errors import InputError

FOUR = {
    "hosp/patients.csv": """
        subject_id,gender,anchor_age,anchor_year
        1,F,60,2150
        2,M,91,2150
        """,
    "hosp/admissions.csv": """
        subject_id,hadm_id,admittime,dischtime
        1,10,2152-05-01 08:00:00,2152-05-05 12:00:00
        1,99,2150-01-01 08:00:00,2150-01-03 12:00:00
        2,20,2151-01-01 08:00:00,2151-01-02 12:00:00
        """,
    "hosp/diagnoses_icd.csv": """
        subject_id,hadm_id,icd_code,icd_version
        1,99,0389,9
        1,99,E8809,9
        1,10,E8809,10
        2,20,I10,10
        3,30,I10,10
        """,
    "hosp/procedures_icd.csv": """
        subject_id,hadm_id,icd_code,icd_version
        1,99,0040,9
        1,10,5A09557,10
        """,
    "hosp/prescriptions.csv": """
        subject_id,hadm_id,starttime,drug_type,drug,ndc,route
        1,99,2150-01-01 10:00:00,MAIN,Sulfameth/Trimethoprim DS,0,PO
        1,99,2150-01-01 11:00:00,BASE,Bag of something,0,IV
        1,99,2150-01-01 11:00:00,MAIN,Sodium Chloride 0.9%  Flush,0,IV
        1,10,2152-05-01 12:00:00,MAIN,Timolol Maleate 0.5%,0,BOTH EYES
        1,10,2152-05-02 12:00:00,BASE,Potassium Chl 20 mEq / 1000 mL NS,0,IV
        1,10,2152-05-02 12:00:00,MAIN,Zyxqor,00012345678,PO
        2,20,2151-01-01 12:00:00,MAIN,Lasix,,IV
        """,
    "hosp/labevents.csv": """
        subject_id,hadm_id,itemid,charttime,storetime,valuenum,ref_range_lower,ref_range_upper
        1,,1,2150-01-01 05:00:00,2150-01-01 06:00:00,300,70,100
        1,99,2,2150-01-01 09:00:00,2150-01-01 10:30:00,2.9,3.5,5.1
        1,99,2,2150-01-02 09:00:00,2150-01-02 10:00:00,6,3.5,5.1
        1,10,1,2152-05-01 09:00:00,2152-05-01 09:30:00,100,70,100
        1,,1,2151-06-01 09:00:00,2151-06-01 09:30:00,20,70,100
        1,10,1,2152-05-01 09:00:00,2152-05-01 09:30:00,,70,100
        """,
    "hosp/d_labitems.csv": "itemid,label,fluid\n1,Glucose,Blood\n2,Potassium,Blood\n",
}
THREE = {
    "PATIENTS.csv": '"SUBJECT_ID","GENDER","DOB"\n1,"F",1850-03-01 00:00:00\n2,"F",2100-03-02 00:00:00\n',
    "ADMISSIONS.csv": """
        SUBJECT_ID,HADM_ID,ADMITTIME,DISCHTIME
        1,10,2150-03-01 08:00:00,2150-03-09 08:00:00
        2,20,2150-03-01 08:00:00,2150-03-09 08:00:00
        """,
    "DIAGNOSES_ICD.csv": 'SUBJECT_ID,HADM_ID,ICD9_CODE\n1,10,"V5861"\n2,20,\n',
    "PRESCRIPTIONS.csv": """
        SUBJECT_ID,HADM_ID,STARTDATE,DRUG,DRUG_NAME_GENERIC
        1,10,2150-03-02 00:00:00,Qzx brand,Warfarin
        """,
    "LABEVENTS.csv": """
        SUBJECT_ID,HADM_ID,ITEMID,CHARTTIME,VALUENUM,FLAG
        2,20,5,2150-03-01 09:00:00,3.9,
        2,20,5,2150-03-01 09:00:00,4.5,
        2,20,5,2150-03-01 09:00:00,6.1,abnormal
        1,10,5,2150-03-01 09:00:00,2.8,abnormal
        1,10,5,2150-03-02 01:00:00,6.1,abnormal
        """,
    "D_LABITEMS.csv": "ITEMID,LABEL,FLUID,LOINC_CODE\n5,Potassium,Blood,2823-3\n",
}


def test_visits_are_in_time_order_and_codes_keep_their_system(folder, imported):
    patients, summary = imported("mimic4", folder(FOUR))
    first, second = patients["1"]["visits"]
    assert (first["age"], second["age"]) == (60, 62)
    assert (first["diagnoses"], first["procedures"]) == (["icd9:0389", "icd9:E8809"], ["icd9:0040"])
    assert second["diagnoses"] == ["icd10:E8809"]
    assert summary.tables["diagnoses_icd"].dropped == {"no_patient": 1}
    assert patients["1"]["allergies"] is None


def test_drugs_heed_the_route_and_one_that_is_unknown_keeps_its_code(folder, imported):
    patients, summary = imported("mimic4", folder(FOUR))
    first, second = patients["1"]["visits"]
    assert first["medications"] == ["sulfamethoxazole", "trimethoprim"]
    assert second["medications"] == ["ndc:00012345678", "potassium chloride", "timolol ophthalmic"]
    assert (summary.medication_rows, summary.medication_rows_mapped) == (5, 4)
    assert summary.tables["prescriptions"].dropped == {"not_a_drug": 2}
    assert [(drug.code, drug.name) for drug in summary.unmapped] == [("ndc:00012345678", "Zyxqor")]


@pytest.mark.parametrize(("level", "classes"), [("atc3", ("J01E", "S01E")), ("atc4", ("J01EE", "S01ED"))])
def test_classes_go_by_route_and_a_combination_has_its_own(folder, imported, level, classes):
    first, second = imported("mimic4", folder(FOUR), level=level)[0]["1"]["visits"]
    assert first["medications"] == [f"atc:{classes[0]}"]
    assert f"atc:{classes[1]}" in second["medications"]


def test_only_labs_reported_before_the_first_order_count(folder, imported):
    patients, summary = imported("mimic4", folder(FOUR))
    assert [visit["labs"] for visit in patients["1"]["visits"]] == [["mimic:1:high"], []]
    assert {"code": "mimic:1:high", "name": "Glucose (blood), high"} in patients["1"]["code_names"]
    dropped = {"lab_after_first_order": 2, "lab_normal": 1, "lab_not_judged": 1, "no_visit": 1}
    assert summary.tables["labevents"].dropped == dropped


def test_mimic3_hides_old_ages_and_does_not_say_which_way_a_lab_is_abnormal(folder, imported):
    patients, _ = imported("mimic3", folder(THREE))
    old, young = (patients[key]["visits"][0] for key in "12")
    assert (old["age"], young["age"]) == (90, 49)
    assert (old["labs"], young["labs"]) == (["loinc:2823-3:low"], ["loinc:2823-3:high"])
    assert (old["diagnoses"], old["medications"]) == (["icd9:V5861"], ["warfarin"])


def test_the_paper_preset_keeps_complete_visits_of_returning_patients(folder, imported):
    patients, summary = imported("mimic4", folder(FOUR), preset="paper")
    assert list(patients) == ["1"]
    drugs = [drug for visit in patients["1"]["visits"] for drug in visit["medications"]]
    assert len(drugs) == 3 and all(len(drug) == len("atc:J01E") for drug in drugs)
    assert summary.dropped["no_atc_class"] == 1 and "labevents" not in summary.tables


def test_the_paper_preset_keeps_the_commonest_diagnoses(folder, imported, monkeypatch):
    monkeypatch.setattr("rxlucid.records.readers.pipeline.finishing.PAPER_DIAGNOSES", 3)
    patients, summary = imported("mimic4", folder(FOUR), preset="paper")
    assert patients["1"]["visits"][0]["diagnoses"] == ["icd9:0389"]
    assert summary.dropped["rare_diagnosis"] == 1


def test_gzip_float_ids_and_bulk_reading_change_nothing(folder, imported, monkeypatch):
    root = folder(FOUR)
    expected = imported("mimic4", root)
    labs = root / "hosp" / "labevents.csv"
    labs.with_suffix(".csv.gz").write_bytes(
        gzip.compress(labs.read_bytes().replace(b",99,", b",99.0,").replace(b",,", b",NA,"))
    )
    labs.unlink()
    monkeypatch.setattr("rxlucid.core.frames.BULK_BYTES", 0)
    monkeypatch.setattr("rxlucid.core.frames.BATCH_ROWS", 2)
    assert imported("mimic4", root) == expected


def test_what_is_missing_is_named(folder, imported):
    root = folder(FOUR)
    with pytest.raises(InputError, match="rxlucid import mimic4"):
        imported("mimic3", root)
    with pytest.raises(InputError, match="fewer visits than --min-visits"):
        imported("mimic4", root, min_visits=3)
    (root / "hosp" / "prescriptions.csv").unlink()
    with pytest.raises(InputError, match=r"no table prescriptions.*--without prescriptions"):
        imported("mimic4", root)
    assert imported("mimic4", root, without="prescriptions")[1].medication_rows == 0
    folder({"hosp/admissions.csv": "subject_id,hadm_id\n1,10\n"})
    with pytest.raises(InputError, match=r"admissions\.csv, line 1: there is no column 'admittime'"):
        imported("mimic4", root, without="prescriptions")
