import csv
import io
import json

import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from rxlucid.service.directions_page import _pieces
from tests.service.fhir import PERSON, allergy, bundle, condition

ORDERS = "Ward 4\nrx;Drug;SIG\n007;lisinopril;1 tab po qd bid\n=1+1;;2 puffs bid\n"


@pytest.mark.parametrize(
    ("kind", "text", "first"),
    [
        ("diagnosis", "hypothy", "E03.9"),
        ("diagnosis", "e11.65", "E11.65"),
        ("diagnosis", "fib atrial", "I48.91"),
        ("procedure", "0djd8zz", "0DJD8ZZ"),
        ("medication", "couma", "Coumadin"),
        ("allergy", "penicil", "penicillin"),
        ("diagnosis", "(.*", None),
    ],
)
def test_code_search(client, kind, text, first):
    found = client.post("/v1/codes", json={"kind": kind, "text": text}).json()
    assert (found[0]["code"] if found else None) == first


def test_an_uploaded_bundle_becomes_a_record_that_can_be_charted(client):
    content = json.dumps(bundle(PERSON, condition("E03.9"), allergy("penicillin")), indent=2)
    (patient,) = client.post("/v1/patients", content=content).json()["patients"]
    chart = client.post("/v1/chart", json=patient).json()
    assert (patient["sex"], len(patient["allergies"])) == ("female", 1)
    assert chart["answer"] == client.post("/v1/recommend?reasons=all", json=patient).json()
    assert chart["answer"]["medications"][0]["reasons"][0]["code"] in chart["timeline"][-1][0]["terms"]


@pytest.mark.filterwarnings("ignore:.*keys are not used")
def test_an_upload_says_which_keys_were_not_used(client):
    response = client.post("/v1/patients", json=[{"patient_id": 1, "visits": [{"ward": "B2"}]}])
    assert response.json()["notes"] == ["These keys are not used: ward."]


def test_an_error_in_an_upload_names_its_line_and_no_path(client):
    response = client.post(
        "/v1/patients?kind=jsonl", content='{"patient_id": 1, "visits": []}\n{"patient_id": 2}'
    )
    assert response.json() == {"error": "the file, line 2: visits is missing. Add it."}


def test_the_schedule_of_a_taper_says_what_follows_what(client):
    grid = client.post("/v1/sig/label", json={"text": "2 tabs qam x 3 days then 1 tab qhs"}).json()["grid"]
    assert [(row["when"], row["doses"]) for row in grid] == [
        ("for 3 days", ["2 tablets", None, None, None]),
        ("then", [None, None, None, "1 tablet"]),
    ]


def exported(client, read, kind):
    rows = [one["row"] for one in read["rows"]]
    return client.post(
        "/v1/sig/export", json={"format": kind, "columns": read["columns"], "rows": rows}
    ).content


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
@pytest.mark.parametrize(("source", "content"), [("csv", ORDERS), ("txt", "1 tab bid\n\nblorf\n")])
def test_a_download_is_what_the_command_writes(client, cli, tmp_path, source, content, kind):
    (tmp_path / f"in.{source}").write_text(content)
    cli("sig", "--file", tmp_path / f"in.{source}", "-o", tmp_path / f"out.{kind}")
    read = client.post(f"/v1/sig/file?kind={source}", content=content).json()
    assert exported(client, read, kind) == (tmp_path / f"out.{kind}").read_bytes()


def test_a_correction_is_read_again_beside_the_original_and_formulas_stay_text(client):
    read = client.post("/v1/sig/file?kind=csv", content=ORDERS).json()
    read["rows"][0]["row"]["correction"] = "1 tab po bid"
    first, second = csv.DictReader(io.StringIO(exported(client, read, "csv").decode("utf-8-sig")))
    assert (first["SIG"], first["corrected_direction"], first["status"]) == (
        "1 tab po qd bid",
        "1 tab po bid",
        "ok",
    )
    assert (first["rx"], second["rx"]) == ("007", "'=1+1")
    assert pl.read_excel(exported(client, read, "xlsx"))["rx"].to_list() == ["007", "=1+1"]


@pytest.mark.parametrize(("far_cell", "status"), [("A2", 200), ("XFD1048576", 413)])
def test_a_workbook_is_measured_before_it_is_read(client, far_cell, status):
    with xlsxwriter.Workbook(content := io.BytesIO()) as workbook:
        sheet = workbook.add_worksheet()
        sheet.write("A1", "sig")
        sheet.write(far_cell, "1 tab bid")
    assert client.post("/v1/sig/file?kind=xlsx", content=content.getvalue()).status_code == status


@given(
    st.lists(st.sampled_from(["1", "tab", "po", "2qd", "q4-6h", "ac&hs", "½", "💊", "blorf", ",", " ", "\n"]))
)
def test_the_coloured_pieces_are_the_whole_source(words):
    for source in ("".join(words), " ".join(words)):
        assert "".join(piece.text for piece in _pieces(source, "us")) == source


def test_a_brand_is_offered_as_it_is_spelt(client):
    found = client.post("/v1/codes", json={"kind": "medication", "text": "timoptic"}).json()
    assert found[0]["code"] == "Timoptic"


@pytest.mark.parametrize(("text", "first"), [("sulfa", "sulfa"), ("PCN", "pcn"), ("latex", "latex")])
def test_an_allergy_is_found_by_the_word_that_charts_use(client, text, first):
    found = client.post("/v1/codes", json={"kind": "allergy", "text": text}).json()
    assert found[0]["code"].lower() == first
