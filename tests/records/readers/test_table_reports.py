"""Tables as hospitals' report tools and spreadsheets write them."""

import pytest

import rxlucid
from rxlucid import InputError
from rxlucid.core import frames


def drugs(patient):
    return [visit["medications"] for visit in patient["visits"]]


def test_rules_repeated_headers_and_footers_are_no_patients(folder, imported):
    rows = ["patient,visit,drug", "-------,-----,----", "1,1,warfarin", "patient,visit,drug", "2,1,aspirin"]
    patients, summary = imported("table", folder({"x.csv": "\n".join([*rows, "(2 rows affected)"])}))
    assert list(patients) == ["1", "2"] and summary.dropped == {"not_used": 3}


def test_rows_under_a_merged_cell_are_filled_down_only_when_asked(folder, imported):
    rows = (
        "patient,date,drug\n1,2024-01-01,warfarin\n,,aspirin\n,2024-02-01,heparin\n2,,metformin\n,,digoxin\n"
    )
    export = folder({"x.csv": rows.replace("2,,", "2,2024-03-01,")})
    with pytest.raises(InputError, match=r"line 3: 3 rows name no patient.*--fill-down"):
        imported("table", export)
    patients, _ = imported("table", export, fill_down=True)
    assert drugs(patients["1"]) == [["aspirin", "warfarin"], ["heparin"]]
    assert drugs(patients["2"]) == [["digoxin", "metformin"]]
    assert imported("table", export, fill_down=False)[1].dropped == {"no_patient": 3}


def test_an_id_without_its_zeros_in_one_table_is_the_same_patient(folder, imported):
    files = {
        "dx.csv": "patient,date,code\n007,2024-01-01,I10\n",
        "allergies.csv": "patient,allergen\n7,codeine\n",
    }
    assert imported("table", folder(files))[0]["007"]["allergies"] == ["codeine"]
    files["dx.csv"] += "7,2024-01-01,I10\n"  # Now a table tells the two apart.
    assert imported("table", folder(files))[0]["007"]["allergies"] is None


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("x.csv", "patient,date,status,drug,allergies\n1,2024-02-01,cancelled,amoxicillin,codeine"),
        ("x.csv", "patient,allergies,drug_allergies\n1,none,codeine"),
        ("x.csv", "patient,allergy,allergen\n1,Y,codeine"),
        ("x.csv", "patient,date,type,code\n1,2024-01-01,Drug Allergy,codeine"),
        ("allergies.txt", "patient|allergen\n1|codeine"),
        ("PatientAllergies.csv", "patient,drug,date\n1,codeine,2024-01-01"),
        ("ADR.csv", "patient,substance,reaction\n1,codeine,rash"),
    ],
)
def test_an_allergy_is_neither_lost_nor_taken_for_an_order(folder, imported, name, text):
    patient = imported("table", folder({"dx.csv": "patient,date,code\n1,2024-01-01,I10", name: text}))[0]["1"]
    assert patient["allergies"] == ["codeine"] and drugs(patient) == [[]]


def test_drugs_with_reactions_are_not_guessed_at(folder, imported):
    with pytest.raises(InputError, match="could hold allergies or orders"):
        imported("table", folder({"export3.csv": "patient,date,drug,reaction\n1,2024-01-01,codeine,rash"}))


def test_a_route_or_a_version_belongs_to_its_own_column(folder, imported):
    rows = "patient,Medication 1 Name,route1,Medication 2 Name,route2,current_meds,icd_code,icd_version,cpt\n"
    rows += "1,timolol,eye,ciprofloxacin,oral,warfarin,I10,10,99213"
    patient = imported("table", folder({"x.csv": rows}))[0]["1"]
    assert drugs(patient) == [["ciprofloxacin", "timolol ophthalmic"]]
    assert (patient["active_medications"], patient["visits"][0]["procedures"]) == (
        ["warfarin"],
        ["cpt:99213"],
    )
    rows = "patient,drug,route,current_meds\n1,timolol,eye,ciprofloxacin"
    assert imported("table", folder({"x.csv": rows}))[0]["1"]["active_medications"] == ["ciprofloxacin"]


def test_an_active_fluid_stays_only_if_it_interacts(folder, imported):
    rows = "patient,Encounter Dx,drug,current_meds\n1,J18.9,azithromycin,Lactated Ringer's; normal saline"
    patient = imported("table", folder({"x.csv": rows}))[0]["1"]
    assert patient["active_medications"] == ["lactated ringers"]
    assert patient["visits"][0]["diagnoses"] == ["icd10:J189"]
    assert rxlucid.check(["ceftriaxone", *patient["active_medications"]]).alerts


def test_what_a_column_holds_overrules_its_name(folder, imported):
    rows = """
        patient,visit,date,time,diagnosis,primary_dx,surgery,dob
        1,Follow-up,2024-01-01,08:30,38.9,Y,0,1900-01-01
        1,Follow-up,2024-06-01,09:00,"=""0389""\",N,1,0000-00-00
    """
    visits = imported("table", folder({"x.csv": rows}))[0]["1"]["visits"]
    found = [(visit["diagnoses"], visit["procedures"], visit["age"]) for visit in visits]
    assert found == [(["icd9:0389"], [], None)] * 2


def test_relatives_illnesses_are_not_the_patients(folder, imported):
    files = {
        "family_history_conditions.csv": "patient,date,code\n1,2024-01-01,C50.9",
        "meds.csv": "patient,date,drug\n1,2024-01-01,warfarin",
    }
    patients, summary = imported("table", folder(files))
    assert patients["1"]["visits"][0]["diagnoses"] == [] and "relatives" in summary.notes[0]


def test_labs_heed_bounds_units_and_a_column_of_times(folder, imported):
    labs = """
        patient,date,time,test,value,range
        1,2024-01-01,08:00,troponin,<0.05,0-0.04
        1,2024-01-01,08:00,egfr,>60,90-120
        1,2024-01-01,08:00,inr,>5,1-5
        1,2024-01-01,08:00,glucose,300 mg/dL,70-99
        1,2024-01-01,08:00,platelets,"200,000","150,000-400,000"
        1,2024-01-01,10:00,tsh,0.1,.4-4.0
    """
    files = {"labs.csv": labs, "meds.csv": "patient,date,time,drug\n1,2024-01-01,9:00 AM,warfarin"}
    patients, summary = imported("table", folder(files))
    assert patients["1"]["visits"][0]["labs"] == ["glucose:high", "inr:high"]
    assert summary.dropped == {"lab_not_judged": 2, "lab_normal": 1, "lab_after_first_order": 1}


def test_a_drug_at_the_end_of_a_long_cell_counts(folder, imported):
    cell = "warfarin " + "5 mg daily " * 40 + "and aspirin"
    patient = imported("table", folder({"x.csv": f"patient,drug,allergies\n1,{cell},{'x ' * 300}codeine"}))[
        0
    ]["1"]
    assert "aspirin" in " ".join(drugs(patient)[0]) and "codeine" in " ".join(patient["allergies"])


@pytest.mark.parametrize("ending", ["\n", "\r"])
def test_a_large_file_forgives_what_a_small_one_does(folder, imported, monkeypatch, ending):
    monkeypatch.setattr(frames, "BULK_BYTES", 0)
    rows = ending.join(["patient,note,drug", '1,5" cut,warfarin', "2,,aspirin", '3,6" cut,heparin'])
    patients, _ = imported("table", folder({"x.csv": rows}))
    assert [drugs(one) for one in patients.values()] == [[["warfarin"]], [["aspirin"]], [["heparin"]]]
