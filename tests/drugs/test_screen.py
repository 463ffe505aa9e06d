from dataclasses import asdict, replace
from itertools import combinations, product

import orjson
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from rxlucid.core.errors import InputError
from rxlucid.drugs import duplicates, rules
from rxlucid.drugs.alerts import MOST_DRUGS, Alert
from rxlucid.drugs.names import ingredient_names
from rxlucid.drugs.properties import exposure
from rxlucid.drugs.screen import Screen
from rxlucid.drugs.subjects import reach_of

SCREEN = Screen()
CLASSES = ["atc:C10A", "atc:C10AA", "atc:J01FA", "atc:B01AA", "atc:M01AE", "atc:S01ED", "atc:C08D", "NSAIDs"]
PRODUCTS = ["Bactrim", "Paxlovid", "acetaminophen-codeine", "diclofenac topical", "Caduet", "no such drug"]
VOCABULARY = [*sorted(ingredient_names())[::19], "warfarin", "ritonavir", "darunavir", *CLASSES, *PRODUCTS]


def interaction(one, other, screen=SCREEN):
    return screen.interaction(screen.identify(one), screen.identify(other))


@pytest.mark.parametrize(
    ("one", "other", "severity", "words"),
    [
        ("Coumadin 5 mg", "Advil", "major", "bleeding"),
        ("warfarin", "Bactrim DS", "major", "INR rises"),
        ("warfarin", "rifampin", "major", "INR falls"),
        ("warfarin", "miconazole oral gel", "major", "INR rises"),
        ("Viagra", "nitroglycerin ointment", "contraindicated", "hypotension"),
        ("Zocor", "Biaxin", "contraindicated", "rhabdomyolysis"),
        ("Vytorin", "Paxlovid", "contraindicated", "rhabdomyolysis"),
        ("simvastatin", "amlodipine", "moderate", "20 mg"),
        ("Prozac", "phenelzine", "contraindicated", "serotonin syndrome"),
        ("linezolid", "sertraline", "major", "serotonin syndrome"),
        ("selegiline patch", "meperidine", "contraindicated", "serotonin syndrome"),
        ("Imitrex nasal spray", "phenelzine", "contraindicated", "coronary spasm"),
        ("Percocet", "Xanax", "major", "slowed breathing"),
        ("fentanyl patch", "ketoconazole", "major", "slowed breathing"),
        ("naltrexone", "morphine", "contraindicated", "withdrawal"),
        ("allopurinol", "azathioprine", "contraindicated", "marrow"),
        ("methotrexate", "co-trimoxazole", "contraindicated", "pancytopenia"),
        ("tizanidine", "Cipro", "contraindicated", "CYP1A2"),
        ("Entresto", "lisinopril", "contraindicated", "angioedema"),
        ("spironolactone", "lisinopril", "major", "hyperkalaemia"),
        ("lithium", "Zestoretic", "major", "lithium level"),
        ("digoxin", "amiodarone", "major", "double the level"),
        ("verapamil", "metoprolol", "major", "heart block"),
        ("verapamil", "timolol eye drops", "moderate", "from the eye"),
        ("sotalol", "moxifloxacin", "major", "torsades"),
        ("Depakote", "meropenem", "major", "seizures"),
        ("carbamazepine", "ethinyl estradiol / norgestimate", "major", "contraception"),
        ("Plavix", "Prilosec", "major", "pantoprazole"),
        ("Flonase", "ritonavir", "major", "Cushing"),
        ("adalimumab", "yellow fever vaccine", "contraindicated", "infection"),
        ("ciprofloxacin 500 mg PO", "ferrous sulfate", "moderate", "two hours before"),
    ],
)
def test_well_known_pairs_in_either_order(one, other, severity, words):
    alert, reverse = interaction(one, other), interaction(other, one)
    assert alert.severity == severity
    assert words in f"{alert.effect} {alert.advice}"
    assert (reverse.severity, reverse.effect, reverse.drugs) == (severity, alert.effect, alert.drugs[::-1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ketoconazole 2% cream", "simvastatin"),
        ("erythromycin eye ointment", "simvastatin"),
        ("ciprofloxacin IV", "ferrous sulfate"),
        ("ciprofloxacin eye drops", "tizanidine"),
        ("vancomycin 125 mg PO", "gentamicin IV"),
        ("hydrocortisone cream", "ibuprofen"),
        ("heparin flush", "ibuprofen"),
        ("darunavir", "ritonavir"),
        ("clopidogrel", "pantoprazole"),
    ],
)
def test_pairs_that_raise_nothing(one, other):
    assert interaction(one, other) is None


def test_an_everyday_regimen_is_quiet():
    regimen = "metformin lisinopril atorvastatin amlodipine aspirin metoprolol omeprazole levothyroxine"
    result = SCREEN.check([*regimen.split(), "acetaminophen", "cetirizine", "vitamin D"], ["NKDA"])
    assert (result.alerts, result.unchecked) == ([], [])


def test_one_alert_a_pair_worst_first_with_the_other_mechanisms_kept():
    alerts = SCREEN.check(["amoxicillin", "warfarin", "fluoxetine", "tramadol", "selegiline"]).alerts
    assert len({alert.inputs for alert in alerts}) == len(alerts)
    ranks = [alert.severity.rank for alert in alerts]
    assert ranks == sorted(ranks, reverse=True)
    assert any("CYP2D6" in remark.effect for remark in interaction("fluoxetine", "tramadol").also)


@pytest.mark.parametrize(
    ("drugs", "found"),
    [
        (["Percocet", "Tylenol"], [("duplicate", "major", "ingredient")]),
        (["warfarin", "warfarin"], [("duplicate", "major", "ingredient")]),
        (["ibuprofen", "naproxen"], [("duplicate", "moderate", "class")]),
        (["Lipitor", "Crestor"], [("duplicate", "moderate", "class")]),
        (["sertraline", "paroxetine"], [("interaction", "major", None), ("duplicate", "moderate", "class")]),
        (["Paxlovid", "Paxlovid"], [("duplicate", "major", "ingredient")]),
        (["insulin glargine", "insulin lispro"], []),
        (["hydrocortisone cream", "hydrocortisone 10 mg tablet"], []),
    ],
)
def test_duplicates(drugs, found):
    assert [(alert.kind, alert.severity, alert.match) for alert in SCREEN.check(drugs).alerts] == found


@pytest.mark.parametrize(
    ("allergy", "drug", "severity", "match"),
    [
        ("PCN (rash)", "Augmentin", "contraindicated", "class"),
        ("amoxicillin", "Zosyn", "contraindicated", "class"),
        ("atc:J01C", "ampicillin", "contraindicated", "class"),
        ("anaphylaxis after Keflex", "cephalexin", "contraindicated", "ingredient"),
        ("NKDA except codeine", "Tylenol #3", "contraindicated", "ingredient"),
        ("latex, sulfa drugs", "Bactrim", "contraindicated", "class"),
        ("statins", "Vytorin", "contraindicated", "class"),
        ("quinolone antibiotics", "besifloxacin", "contraindicated", "class"),
        ("neomycin", "Neosporin ointment", "contraindicated", "ingredient"),
        ("heparin", "heparin flush", "contraindicated", "class"),
        ("aspirin", "ibuprofen", "contraindicated", "cross-reaction"),
        ("ceftazidime", "aztreonam", "contraindicated", "cross-reaction"),
        ("penicillin", "cephalexin", "major", "cross-reaction"),
        ("PCN, tolerates ceftriaxone", "ceftriaxone", "moderate", "cross-reaction"),
        ("penicillin", "cefazolin", "minor", "cross-reaction"),
        ("sulfa", "furosemide", "minor", "cross-reaction"),
        ("sulfa", "morphine sulfate", None, None),
        ("penicillin", "aztreonam", None, None),
        ("quinolone antibiotics", "amoxicillin", None, None),
    ],
)
def test_allergies(allergy, drug, severity, match):
    alert = SCREEN.allergy_alert(SCREEN.allergy(allergy), SCREEN.identify(drug))
    assert ((alert.severity, alert.match) if alert else (None, None)) == (severity, match)


@pytest.mark.parametrize("text", ["penicilin", "rash", "", "latex", "unknown", "PCN and zzzfoo"])
def test_an_allergy_that_is_not_wholly_understood_is_unchecked(text):
    assert [one.input for one in SCREEN.check(["metformin"], [text]).unchecked] == [text]


@pytest.mark.parametrize(
    ("text", "word", "meant", "drug"),
    [
        ("penicilin", "penicilin", "penicillins", "amoxicillin"),
        ("Penisilin (rash)", "penisilin", "penicillins", "Zosyn"),
        ("codiene", "codiene", "codeine", "Tylenol #3"),
        ("codine", "codine", "codeine", "co-codamol"),
        ("latex, PCN, Bactrum", "bactrum", "trimethoprim", "trimethoprim"),
        ("nitrofurantion", "nitrofurantion", "nitrofurantoin", "Macrobid"),
        ("demoral", "demoral", "meperidine", "pethidine"),
        ("kodeine", "kodeine", "codeine", "codeine"),
        ("clarithro", "clarithro", "clarithromycin", "Biaxin"),
        ("beta blokers", "beta blokers", "beta blockers", "atenolol"),
    ],
)
def test_a_misspelt_allergy_is_screened_says_so_and_stays_unchecked(text, word, meant, drug):
    result = SCREEN.check([drug], [text])
    [alert], [unchecked] = result.alerts, result.unchecked
    assert alert.severity == "contraindicated"
    assert f"This takes {word!r} to mean {meant}" in alert.effect
    assert unchecked.input == text
    assert meant in unchecked.why.partition("screened as a misspelling of")[2]


@pytest.mark.parametrize("text", ["peppers", "bronchitis", "children", "alive", "zzzfoo", "codeine, codine"])
def test_other_words_and_what_is_already_named_are_no_guess(text):
    assert [one for one in SCREEN.allergy(text).allergens if one.misspelt] == []


@given(st.sampled_from(sorted(name for name in ingredient_names() if len(name) > 9)), st.integers(2, 8))
def test_an_allergy_with_a_letter_doubled_still_forbids_its_drug(name, place):
    assume(name.isalpha())
    result = SCREEN.check([name], [name[: place + 1] + name[place:]])
    assert [alert.severity for alert in result.alerts] == ["contraindicated"]


def test_every_ingredient_is_caught_by_an_allergy_to_itself():
    def severity(name):
        alert = SCREEN.allergy_alert(SCREEN.allergy(name), SCREEN.identify(name))
        return alert and alert.severity

    drugs = [name for name in ingredient_names() if SCREEN.identify(name).drug.ingredients]
    assert sorted(name for name in drugs if severity(name) != "contraindicated") == []


@given(st.text(max_size=40))
def test_any_text_is_read_as_a_drug_and_as_an_allergy(text):
    result = SCREEN.check([text], [text])
    assert result.drugs[0].status == "covered" or result.unchecked


def test_what_is_not_known_or_assessed_says_so():
    result = SCREEN.check(["hydroxazine", "meldonium", "warfarin / zzzfoo", "aspirin"])
    assert [drug.status for drug in result.drugs] == ["unknown", "not_covered", "unknown", "covered"]
    assert result.drugs[0].ingredients == ()
    assert "hydroxyzine" in result.drugs[0].near
    assert len(result.unchecked) == 3
    assert result.alerts[0].drugs == ("warfarin", "aspirin")


def test_a_class_is_wholly_affected_or_names_its_members():
    part = interaction("atc:C10AA", "clarithromycin")
    assert (part.severity, part.whole_class, part.members) == (
        "contraindicated",
        False,
        ("lovastatin", "simvastatin"),
    )
    assert interaction("atc:M01AE", "warfarin").whole_class
    assert SCREEN.allergy_alert(SCREEN.allergy("PCN"), SCREEN.identify("atc:J01CA")).whole_class
    names = ["atc:M01AE", "warfarin", "atc:C10AA", "clarithromycin"]
    assert SCREEN.severity_matrix(names)[[0, 2], [1, 3]].tolist() == [3, 4]
    assert SCREEN.severity_matrix(names, whole_class=True)[[0, 2], [1, 3]].tolist() == [3, 2]


def site_screen(folder):
    pairs, overrides = folder / "pairs.csv", folder / "overrides.csv"
    pairs.write_text("a,b,severity\natc:C10,atc:J01,major\nno such drug,warfarin,minor\nCaduet,NSAIDs,\n")
    overrides.write_text(
        "a,b,severity\nNSAIDs,anticoagulants,minor\nwarfarin,ibuprofen,none\nBactrim,atc:C,major\n"
    )
    return Screen(pairs=pairs, overrides=overrides, min_severity="moderate")


@pytest.mark.parametrize("with_tables", [False, True])
def test_the_matrix_equals_the_pairwise_path(tmp_path, with_tables):
    screen = site_screen(tmp_path) if with_tables else SCREEN
    worst, whole = (screen.severity_matrix(VOCABULARY, whole_class) for whole_class in (False, True))
    assert worst.dtype == "int8"
    assert (worst == worst.T).all()
    assert (whole == whole.T).all()
    for (row, one), (column, other) in combinations(enumerate(VOCABULARY), 2):
        alert = interaction(one, other, screen)
        assert worst[row, column] == (alert.severity.rank if alert else 0), (one, other)
        if alert:
            assert (whole[row, column] == worst[row, column]) == (alert.whole_class is not False), (
                one,
                other,
            )


@settings(max_examples=40)
@given(st.lists(st.sampled_from(VOCABULARY), max_size=8))
def test_the_order_of_a_list_changes_nothing(drugs):
    def found(names):
        return sorted((one.kind, one.severity, sorted(one.inputs)) for one in SCREEN.check(names).alerts)

    assert found(drugs) == found(drugs[::-1])


def test_an_empty_vocabulary_and_an_overlong_list():
    assert SCREEN.severity_matrix([]).shape == (0, 0)
    with pytest.raises(InputError, match="the limit is"):
        SCREEN.check(["aspirin"] * (MOST_DRUGS + 1))


def test_an_alert_that_is_changed_is_serialised_anew():
    (alert,) = Screen().check(["warfarin", "ibuprofen"]).alerts
    Alert.serialised([alert])
    changed = alert.but(effect="Other words.")
    assert changed == replace(alert, effect="Other words.")
    assert orjson.loads(orjson.dumps(Alert.serialised([changed, alert]))) == [
        orjson.loads(orjson.dumps(asdict(one))) for one in (changed, alert)
    ]


def test_no_pair_with_a_finding_is_passed_over_as_out_of_reach():
    drugs = [exposure(name) for name in sorted(ingredient_names())[::9]]
    found = [
        pair
        for pair in product(drugs, drugs)
        if rules.findings(*pair) or duplicates.findings(*pair, ("", ""))
    ]
    assert len(found) > 1000
    assert all(reach_of(one).seeks & reach_of(other).offers for one, other in found)
