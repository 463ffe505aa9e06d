"""In users' tables, "none" is never assumed where an allergy or a drug may stand elsewhere."""

import pytest
import xlsxwriter

from rxlucid import InputError

VISIT = "patient,date,diagnosis,drug\n1,2024-01-15,I10,lisinopril"


def test_any_column_about_allergies_counts_if_it_names_a_drug(folder, imported):
    text = """
        patient,date,drug,Allergies,Other allergies,ADR,Allergy severity
        1,2024-01-15,lisinopril,none,codeine,simvastatin,severe
    """
    patients, summary = imported("table", folder({"a.csv": text}))
    assert patients["1"]["allergies"] == ["codeine", "simvastatin"]
    assert any("No column was read as diagnoses" in note for note in summary.notes)


def test_no_active_drug_at_one_visit_says_nothing_of_a_later_one(folder, imported):
    text = """
        patient,date,drug,current medications
        1,2023-01-15,lisinopril,none
        1,2024-01-15,losartan,
        2,2023-01-15,lisinopril,
        2,2024-01-15,losartan,none
    """
    patients, _ = imported("table", folder({"a.csv": text}))
    assert [one["active_medications"] for one in patients.values()] == [None, []]


def test_hidden_sheets_are_named(tmp_path, imported):
    def with_hidden(name):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            shown, hidden = workbook.add_worksheet("Sheet1"), workbook.add_worksheet(name)
            for number, line in enumerate(VISIT.splitlines()):
                shown.write_row(number, 0, line.split(","))
            hidden.write_row(0, 0, ["1", "penicillin"])
            hidden.hide()
        return imported("table", tmp_path / "a.xlsx")[1]

    assert "a.xlsx [Lookups] was not read: it is hidden." in with_hidden("Lookups").notes
    with pytest.raises(InputError, match="the sheet 'Allergies' is hidden"):
        with_hidden("Allergies")


def test_a_name_that_makes_every_drug_an_allergy_is_given_as_the_cause(folder, imported):
    with pytest.raises(InputError, match=r"'drug' as allergy.*rename"):
        imported("table", folder({"ward_adr.csv": VISIT}))
