import subprocess
import sys

import pytest

from rxlucid import simplify


@pytest.mark.parametrize(
    ("source", "drug", "label"),
    [
        ("1 bd", "omeprazole 20 mg capsule", "Take 1 capsule 2 times a day."),
        ("2 prn", "Ventolin 100micrograms/dose Evohaler", "Inhale 2 puffs as needed."),
        ("1 at night", "latanoprost 0.005% eye drops", "Place 1 drop in the eye at night."),
        ("bid", "hydrocortisone 1% cream", "Apply 2 times a day."),
        ("2 tabs (1 g) bid", "metformin 500 mg tablet", "Take 2 tablets (1 g) 2 times a day."),
        ("5 ml (250 mg) tid", "amoxicillin 250 mg/5 mL oral suspension", "Take 5 mL (250 mg) 3 times a day."),
        ("2 tabs (5 mg each) daily", "warfarin 5 mg tablet", "Take 2 tablets (5 mg each) daily."),
        ("6 tabs every monday", "Trexall", "Take 6 tablets every week on Monday."),
        ("1 daily", "alendronate 10 mg tablet", "Take 1 tablet daily."),
        ("4 ml (160mg/5ml) tid", "acetaminophen 32 mg/mL liquid", "Take 4 mL (160 mg/5 mL) 3 times a day."),
        ("7 mg daily", "Rybelsus", "Take 7 mg daily."),
        ("1 bd", "Adcal-D3 750mg/200unit chewable tablets", "Take 1 tablet 2 times a day."),
    ],
)
def test_the_drug_fills_in(source, drug, label):
    result = simplify(source, drug)
    assert (result.text, result.drug_checked) == (label, True)


@pytest.mark.parametrize(
    ("source", "drug", "cause"),
    [
        ("1 tab daily", "omeprazole 20 mg capsule", "drug_mismatch"),
        ("1 drop left ear bid", "timolol 0.5% eye drops", "drug_mismatch"),
        ("take one at night", "latanoprost 0.005% eye drops", "drug_mismatch"),
        ("1 po daily", "bisacodyl 10 mg suppository", "drug_mismatch"),
        ("apply daily", "lisinopril 10 mg tablet", "drug_mismatch"),
        ("1 tab (20 mg) daily", "lisinopril 10 mg tablet", "drug_mismatch"),
        ("5 ml (500 mg) tid", "amoxicillin 250 mg/5 mL oral suspension", "drug_mismatch"),
        ("5 ml (250 mg/5 ml) tid", "amoxicillin 400 mg/5 mL oral suspension", "drug_mismatch"),
        ("apply 25 mcg/hr patch q72h", "fentanyl 50 mcg/hr patch", "drug_mismatch"),
        ("50 mg daily", "levothyroxine 50 mcg tablet", "drug_mismatch"),
        ("1 aspirin tablet daily", "metformin", "drug_mismatch"),
        ("inject 20 mL qhs", "Lantus 100 units/mL", "drug_mismatch"),
        ("inject 10 mg qhs", "Lantus", "drug_mismatch"),
        ("10 qhs", "Lantus", "drug_mismatch"),
        ("5 bid", "amoxicillin suspension", "drug_mismatch"),
        ("5 bid", "amoxicillin 400 mg/5 mL", "drug_mismatch"),
        ("metoprolol succinate 50 mg daily", "metoprolol tartrate 50 mg tablet", "drug_mismatch"),
        ("2 tabs (5 mg) daily", "warfarin 5 mg tablet", "ambiguous"),
        ("1/2 tab (5 mg) daily", "warfarin 5 mg tablet", "ambiguous"),
        ("24-26 mg bid", "Entresto", "ambiguous"),
        ("1 patch daily", "Butrans", "weekly_drug"),
        ("1 tab daily", "cabergoline 0.5 mg tablet", "weekly_drug"),
        ("1 tab daily", "Trexall", "weekly_drug"),
        ("1 tab daily", "methotrexat 2.5 mg", "weekly_drug"),
        ("1 tab weekly, may repeat in 1 day", "methotrexate", "weekly_drug"),
        ("1 patch daily", "fentanyl 25 mcg/hr patch", "weekly_drug"),
        ("take 1 capsule by mouth daily", "Spiriva HandiHaler 18 mcg capsule", "drug_mismatch"),
        ("10 units by mouth qhs", "Lantus", "drug_mismatch"),
        ("1 tab mwf", "methotrexate", "weekly_drug"),
        ("5 tabs on days 1, 2 and 4", "methotrexate", "weekly_drug"),
        ("1 tab prn", "methotrexate", "weekly_drug"),
        ("2 tabs today then 2 tabs tomorrow", "methotrexate", "weekly_drug"),
        ("1 tab every morning", "Fosamax", "weekly_drug"),
        ("0.5 mg sc daily", "Ozempic", "weekly_drug"),
        ("1 cap daily", "ergocalciferol 50,000 unit capsule", "weekly_drug"),
    ],
)
def test_the_drug_stops(source, drug, cause):
    assert simplify(source).ok
    assert cause in [problem.cause for problem in simplify(source, drug).problems]


def test_an_unknown_drug_is_not_called_checked():
    result = simplify("1 daily", "zzyzxamab 5 mg tablet")
    assert (result.text, result.drug_checked) == ("Take 1 tablet daily.", False)


def test_a_dose_by_weight():
    assert simplify("10-15 mg/kg q6h", weight=20).text == "Take 200 to 300 mg every 6 hours."
    assert simplify("45 mg/kg/day divided q8h", weight=10).text == "Take 150 mg every 8 hours."
    assert not simplify("15 mg/kg q6h (20 kg)", weight=30).ok


def test_nothing_heavy_is_imported_without_a_drug():
    script = "import sys, rxlucid; rxlucid.simplify('1 tab bid'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"rxlucid.drugs.names", "torch", "polars", "pydantic"} & set(loaded.split())
