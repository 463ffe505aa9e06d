import csv

import pytest

import rxlucid
from rxlucid.api import knowledge
from rxlucid.core.errors import InputError
from rxlucid.drugs import store


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.setenv(store.FOLDER_VARIABLE, str(tmp_path / "knowledge"))


@pytest.fixture
def table(tmp_path):
    def write(text, name="site.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def grades(*drugs):
    return [alert.severity for alert in rxlucid.check(drugs).alerts]


def test_ddinter_adds_pairs_by_route_and_names_its_version(table):
    rows = "DDInterID_A,Drug_A,DDInterID_B,Drug_B,Level\n1,Salbutamol,2,Metformin,Major\n"
    rows += "3,Diclofenac (ophthalmic),2,Metformin,Unknown\n4,Zzzfoomab,2,Metformin,Moderate\n"
    assert grades("Ventolin", "Glucophage") == []
    source = knowledge.add("ddinter", table(rows), version="2.0")
    assert (source.coverage["pairs"], source.coverage["unknown_names"]) == (3, ["Zzzfoomab"])
    (alert,) = rxlucid.check(["Ventolin", "Glucophage"]).alerts
    assert (alert.severity, alert.source) == ("major", "ddinter 2.0")
    assert grades("diclofenac eye drops", "metformin") == ["minor"]
    assert grades("diclofenac", "metformin") == []
    assert grades("zzzfoomab 5 mg", "metformin") == ["moderate"]
    knowledge.remove("ddinter")
    assert grades("Ventolin", "Glucophage") == []


def test_a_table_of_pairs_never_lowers_a_grade_and_covers_its_drugs(table):
    knowledge.add(
        "pairs", table("Our list\n\nDrug 1;Drug 2;Level\nwarfarin;ibuprofen;Minor\nmeldonium;heparin;\n")
    )
    assert knowledge.sources()[1].coverage["rows_without_severity"] == 1
    assert grades("warfarin", "ibuprofen") == ["major"]
    assert grades("meldonium", "heparin") == ["moderate"]
    assert grades("meldonium", "enoxaparin") == []
    assert rxlucid.check("meldonium").drugs[0].status == "covered"


def test_the_narrowest_override_stands_and_spares_allergies_and_other_ingredients(table):
    rows = "drug_a,drug_b,severity,reason\nNSAIDs,anticoagulants,minor,\nCoumadin,Advil,off,\n"
    knowledge.add("overrides", table(rows + "metformin,cetirizine,major,Ask us.\n"), version="7")
    (alert,) = rxlucid.check(["naproxen", "apixaban"]).alerts
    assert alert.severity == "minor"
    assert alert.source.startswith("site 7")
    assert "bleeding" in alert.effect
    silenced = rxlucid.check(["warfarin", "ibuprofen"], ["ibuprofen"])
    assert ([alert.kind for alert in silenced.alerts], silenced.silenced) == (["allergy"], 1)
    assert rxlucid.check(["warfarin", "ibuprofen / acetaminophen"]).alerts[0].drugs[1] == "acetaminophen"
    assert rxlucid.check(["metformin", "cetirizine"]).alerts[0].advice == "Ask us."


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("overrides", "a,b,severity\nwarfarine,aspirinn,none\n", "line 2: .*near names"),
        ("overrides", "a,b,severity\nwarfarin,aspirin,\n", "line 2: '' is not a severity"),
        ("pairs", "a,b,severity\nwarfarin,aspirin,3\n", "line 2: '3' is not a severity"),
        ("pairs", "a,b\nwarfarin,\n", "line 2: a drug is missing"),
        ("pairs", "x,y\nwarfarin,aspirin\n", "no column 'drug_a'"),
        ("pairs", "a,b\n", "holds no pairs"),
        ("drugbank", "a,b\n", "not a kind of table"),
    ],
)
def test_a_bad_table_is_refused_and_nothing_is_kept(table, kind, text, message):
    with pytest.raises(InputError, match=message):
        knowledge.add(kind, table(text))
    assert [source.name for source in knowledge.sources()] == ["built-in"]


def test_the_top_40_of_twosides_are_the_rarest_effects(table):
    table("C1,A10BA02\nC2,R06AE07\nC3,C08CA01\n", "drug-atc.csv")
    rows = [f"C1,C2,X,rare {number}" for number in range(40)] + ["C1,C3,X,common", "C2,C3,X,common"]
    path = table("\n".join(["# STITCH 1,STITCH 2,Polypharmacy Side Effect,Side Effect Name", *rows]))
    assert knowledge.add("twosides", path).coverage["pairs"] == 3
    assert knowledge.add("twosides", path, top40=True).coverage["pairs"] == 1
    assert (grades("metformin", "cetirizine"), grades("metformin", "amlodipine")) == (["minor"], [])


def test_twosides_gives_the_benchmarks_class_pairs(shared):
    folder = shared / "knowledge" / "twosides"
    knowledge.add("twosides", folder / "bio-decagon-combo.rarest40.csv", top40=True, atc_level=3)
    entries = store.tables("twosides")[0].load()
    with (folder / "atc3-pairs-benchmark-top40.csv").open() as text:
        expected = {frozenset((row["atc3_a"], row["atc3_b"])) for row in csv.DictReader(text)}
    assert {frozenset((key[4:], other[4:])) for key in entries for other in entries[key]} == expected
