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


def test_a_doubtful_number_stops_the_import_only_where_it_changes_the_result(folder, imported):
    def labs(row):
        text = f'patient,date,test,value,unit,range\n1,2024-01-10,potassium,"6,1",mmol/L,\n1,2024-01-10,{row}'
        patients, _ = imported("table", folder({"a.csv": VISIT, "labs.csv": text}))
        return patients["1"]["visits"][0]["labs"]

    assert labs('glucose,"1,200",mg/dL,70.0-99.0') == ["glucose:high", "potassium:high"]
    assert labs('density,"1,040",,"1,005-1,030"') == ["density:high", "potassium:high"]
    with pytest.raises(InputError, match=r"labs.csv.*3.*'1,200' could have decimals or thousands"):
        labs('glucose,"1,200",mg/dL,')


@pytest.fixture
def formatted(tmp_path, imported):
    def read(heading, code, number_format):
        with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
            sheet = workbook.add_worksheet()
            sheet.write_row(2, 1, ["patient", "age", heading])
            sheet.write(3, 1, "p")
            sheet.write(3, 2, 67, workbook.add_format({"num_format": "0.00"}))
            sheet.write(3, 3, code, workbook.add_format({"num_format": number_format}))
        return imported("table", tmp_path / "a.xlsx")[0]["p"]["visits"][0]

    return read


@pytest.mark.parametrize(
    ("heading", "code", "number_format", "shown"),
    [
        ("icd9", 250, 2, "250.00"),
        ("icd9", 389, "0000", "0389"),
        ("procedure", 0.66, "00.00", "00.66"),
        ("ndc", 2821501, r"00000\-0000\-00", "00002821501"),
    ],
)
def test_a_code_with_zeros_only_in_its_format_is_refused(formatted, heading, code, number_format, shown):
    with pytest.raises(InputError, match=rf"'{heading}' holds codes as numbers.*\({shown}\)"):
        formatted(heading, code, number_format)


@pytest.mark.parametrize(
    ("code", "number_format"), [(250.01, "0.00"), (250.01, "General"), ("250.01", "0000")]
)
def test_a_code_that_is_stored_as_it_is_shown_is_read(formatted, code, number_format):
    assert formatted("icd9", code, number_format)["diagnoses"] == ["icd9:25001"]


@pytest.mark.parametrize(
    "cell", ["ceftriaxone; Lactated Ringer's 1 L; normal saline", "ceftriaxone in lactated ringers"]
)
def test_an_ordered_fluid_that_interacts_reaches_the_safety_check(folder, imported, cell):
    patients, _ = imported("table", folder({"a.csv": f"patient,dx,drugs\n1,J18.9,{cell}"}))
    assert patients["1"]["visits"][0]["medications"] == ["ceftriaxone", "lactated ringers"]


def test_a_range_with_points_does_not_turn_a_decimal_comma_into_thousands(tmp_path, imported):
    rows = ["potassium;4,2;mmol/L;3.5-5.1", "TSH;2,125;mU/L;0.4-4.0"]
    lines = ["patient;date;drug;test;value;unit;range", *(f"1;2024-01-15;aspirin;{row}" for row in rows)]
    (tmp_path / "labs.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match="'2,125' could have decimals or thousands"):
        imported("table", tmp_path / "labs.csv", same_day_labs=True)
