"""Model-authored lists and allergy texts, as people write them, with the alerts that they must raise."""

from itertools import product
from pathlib import Path

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs.alerts import GRADES, NotADrugAllergy
from rxlucid.drugs.allergy_text import read_allergy
from rxlucid.drugs.screen import Screen

SCREEN = Screen()
ROWS = read_rows(Path(__file__).with_name("expected_alerts.tsv"))
NAMES = sorted({name for row in ROWS if row["kind"] == "pair" for name in listed(row["other"])})


def worst_rank(kind, one, other):
    alerts = (SCREEN.check([other], [one]) if kind == "allergy" else SCREEN.check([one, other])).alerts
    return max(
        (one.severity.rank for one in alerts if (one.kind == "allergy") == (kind == "allergy")), default=0
    )


@pytest.mark.parametrize("kind", ["pair", "allergy"])
def test_each_grade_is_within_its_bounds(kind):
    wrong = [
        (one, other, GRADES[rank])
        for row in ROWS
        if row["kind"] == kind
        for one, other in product(listed(row["one"]), listed(row["other"]))
        if not GRADES.index(row["least"])
        <= (rank := worst_rank(kind, one, other))
        <= GRADES.index(row["most"])
    ]
    assert wrong == []


@pytest.mark.parametrize(
    ("drugs", "found"),
    [
        (["warfarin, ibuprofen"], [("major", "warfarin", "ibuprofen")]),
        (["warfarin ibuprofen"], [("major", "ibuprofen", "warfarin")]),
        (["Zocor 40 mg and Biaxin 500 mg"], [("contraindicated", "simvastatin", "clarithromycin")]),
        (["morphine; naltrexone"], [("contraindicated", "morphine", "naltrexone")]),
        (["hydrocortisone cream, warfarin", "Advil"], [("major", "warfarin", "ibuprofen")]),
        (
            ["ketoconazole 200 mg + hydrocortisone cream", "Zocor"],
            [("contraindicated", "ketoconazole", "simvastatin")],
        ),
        (["Voltaren gel, Advil", "lithium"], [("major", "ibuprofen", "lithium")]),
        (["neomycin, polymyxin B, dexamethasone eye drops", "furosemide"], []),
        (["ceftriaxone 1 g in LR"], [("major", "ceftriaxone", "calcium-containing fluids")]),
        (["Embeda"], []),
        (["Paxlovid (nirmatrelvir, ritonavir)"], []),
        (["Lipitor, atorvastatin"], []),
    ],
)
def test_drugs_typed_as_one_entry_are_screened_each_by_its_own_route(drugs, found):
    assert [(alert.severity, *alert.drugs) for alert in SCREEN.check(drugs).alerts] == found


@pytest.mark.parametrize(
    ("text", "allergens"),
    [
        ("sulfa, not ok with codeine", ["codeine", "sulfonamide antibiotics"]),
        ("PCN; poorly tolerated codeine", ["codeine", "penicillins"]),
        ("PCN tolerates Keflex allergic to codeine", ["cephalexin", "codeine", "penicillins"]),
        ("PCN (tolerates Keflex and ceftriaxone)", ["penicillins"]),
        ("PCN, tolerates cephalosporins like ceftriaxone", ["penicillins"]),
        ("codeine, tolerates morphine with Zofran", ["codeine"]),
        ("HCTZ - low potassium", ["hydrochlorothiazide"]),
        ("lisinopril (raised creatinine)", ["lisinopril"]),
        ("PCN, tolerated Keflex with no rash", ["penicillins"]),
        ("PCN, tolerates Keflex and codeine gives hives", ["codeine", "penicillins"]),
        ("PCN, tolerates Keflex, codeine", ["codeine", "penicillins"]),
        ("PCN tolerates Keflex / codeine", ["codeine", "penicillins"]),
        ("PCN, tolerates Keflex and codeine (rash)", ["codeine", "penicillins"]),
        ("PCN tolerates Keflex\tcodeine", ["codeine", "penicillins"]),
        ("PCN tolerates Keflex codeine", ["cephalexin", "codeine", "penicillins"]),
        ("PCN, has tolerated piperacillin-tazobactam in the past", ["penicillins"]),
        ("codeine, tolerated amoxicillin until 2020 (hives)", ["amoxicillin", "codeine"]),
        ("amoxicillin induced rash, age 5", ["amoxicillin"]),
        ("codeine, HIT", ["codeine", "heparins"]),
        ("Keflex cephalosporins", ["cephalexin", "cephalosporins"]),
    ],
)
def test_no_allergen_is_lost_among_remarks(text, allergens):
    allergy = SCREEN.allergy(text)
    assert (sorted(one.name for one in allergy.allergens), allergy.unchecked) == (allergens, None)


def test_no_food_allergies_says_nothing_of_drugs():
    assert SCREEN.allergy("NKFA").unchecked
    kinds = [
        isinstance(SCREEN.allergy(text).unchecked, NotADrugAllergy) for text in ("pollen", "pollen, zzz")
    ]
    assert kinds == [True, False]


@given(st.lists(st.sampled_from(NAMES), min_size=2, max_size=12, unique=True))
def test_a_list_has_the_alerts_of_its_pairs_and_its_json_is_its_dictionary(drugs):
    result, subjects = SCREEN.check(drugs, ["latex"]), list(map(SCREEN.identify, drugs))
    expected = {
        alert
        for place, one in enumerate(subjects)
        for alerts in (
            SCREEN.inner_alerts(one),
            *(SCREEN.pair_alerts(one, other) for other in subjects[place + 1 :]),
        )
        for alert in alerts
    }
    assert {alert for alert in result.alerts if alert.kind != "allergy"} == expected
    assert orjson.dumps(result) == orjson.dumps(result.to_dict())


@pytest.mark.parametrize(
    ("text", "allergens"),
    [
        ("penicillin (cross-reactive with cephalosporins)", ["cephalosporins", "penicillins"]),
        ("penicillin skin tested", ["penicillins"]),
        ("penicillin, entered in error", ["penicillins"]),
        ("Augmentn 875 mg (rash)", ["amoxicillin", "clavulanate"]),
        ("soy protein", ["soy"]),
    ],
)
def test_a_word_among_others_is_not_taken_for_a_misspelt_brand(text, allergens):
    allergy = read_allergy(text)
    assert sorted(one.name for one in allergy.allergens) == allergens and allergy.unchecked
