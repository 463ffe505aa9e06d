import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxlucid
from rxlucid import InputError
from rxlucid.api import knowledge
from tests.recommend import toy
from tests.recommend.toy import answer, drugs_of, toy_patients

ALLERGIES = ["PCN", "statins", "Advil", "macrolides", "ACE inhibitors", "warfarin", "latex", "xyzzy"]
DRUGS = [
    "Zocor 20 mg",
    "Biaxin",
    "ketoconazole",
    "Entresto",
    "gemfibrozil",
    "ibuprofen",
    "apomorphine",
    "qqq",
]


def withheld(result):
    return {one.code: one.why for one in result.withheld}


def alerts(result, kind="interaction"):
    return {frozenset(alert.drugs): alert for alert in result.alerts if alert.kind == kind}


@settings(max_examples=80)
@given(
    diagnoses=st.lists(st.sampled_from(sorted(toy.CAUSES)), min_size=1, max_size=6),
    allergies=st.none() | st.lists(st.sampled_from(ALLERGIES), max_size=3),
    active=st.none() | st.lists(st.sampled_from(DRUGS), max_size=3),
    ordered=st.lists(st.sampled_from(DRUGS), max_size=2),
)
def test_no_list_holds_an_allergen_or_a_contraindicated_pair(lucid, diagnoses, allergies, active, ordered):
    result = answer(
        lucid,
        {"diagnoses": diagnoses, "medications": ordered},
        allergies=allergies,
        active_medications=active,
    )
    listed, own = drugs_of(result), [*ordered, *(active or [])]
    for pair in [*itertools.combinations(listed, 2), *itertools.product(listed, own), *zip(listed)]:
        found = rxlucid.check(pair, allergies=allergies if len(pair) == 1 else None).alerts
        assert "contraindicated" not in {alert.severity for alert in found}
    # Nothing is lost, and every interaction that `check` finds is there.
    assert listed | set(withheld(result)) == drugs_of(unscreened := answer(lucid, diagnoses)) | set(
        withheld(unscreened)
    )
    expected = {
        frozenset(one.drugs) for one in rxlucid.check([*listed, *own]).alerts if one.kind == "interaction"
    }
    assert set(alerts(result)) == expected


def test_an_allergen_is_withheld_and_an_allergy_that_is_not_understood_is_unchecked(recommender):
    result = answer(recommender, ["J02.0"], allergies=["PCN", "xyzzy"])
    assert "amoxicillin" not in drugs_of(result)
    assert "allergic" in withheld(result)["amoxicillin"]
    assert [one.input for one in result.unchecked] == ["xyzzy"]


def test_allergies_left_out_are_unchecked_and_an_empty_list_is_not(lucid):
    assert [(one.input, one.why) for one in answer(lucid, ["I10"]).unchecked] == [("allergies", "not given")]
    assert not answer(lucid, ["I10"], allergies=[]).needs_attention


def test_of_two_contraindicated_drugs_the_likelier_stays(lucid):
    result = answer(lucid, ["E78.5", "J18.9"])
    (kept,), (lost,) = result.medications, result.withheld
    assert {kept.code, lost.code} == {"simvastatin", "clarithromycin"}
    assert kept.probability >= lost.probability
    assert f"Contraindicated with {kept.code}, which is likelier" in lost.why


@pytest.mark.parametrize("spelling", [str, str.upper])
def test_a_rival_that_is_both_ordered_and_recommended_is_named_once(lucid, spelling):
    (kept,) = answer(lucid, ["E78.5", "J18.9"]).medications
    result = answer(lucid, {"diagnoses": ["E78.5", "J18.9"], "medications": [spelling(kept.code)]})
    (lost,) = result.withheld
    assert drugs_of(result) == {kept.code}
    assert lost.why.count("Contraindicated with") == 1 and "already ordered" in lost.why


def test_a_withheld_drug_withholds_no_other(lucid):
    for allergy, left in (("statins", "clarithromycin"), ("macrolides", "simvastatin")):
        assert drugs_of(answer(lucid, ["E78.5", "J18.9"], allergies=[allergy])) == {left}


def test_active_and_ordered_drugs_withhold_and_possibly_active_ones_only_alert(lucid):
    assert "is active" in withheld(answer(lucid, ["J18.9"], active_medications=["Zocor"]))["clarithromycin"]
    assert (
        "already ordered"
        in withheld(answer(lucid, {"diagnoses": ["J18.9"], "medications": ["Zocor"]}))["clarithromycin"]
    )
    earlier = {"diagnoses": ["I10"], "medications": ["lovastatin"]}
    result = answer(lucid, earlier, ["I10"], ["J18.9"])
    assert "clarithromycin" in drugs_of(result)
    assert "is still taken" in alerts(result)[frozenset({"clarithromycin", "lovastatin"})].effect
    assert not answer(lucid, earlier, ["J18.9"], active_medications=[]).alerts


@pytest.mark.parametrize(
    ("first", "today", "is_recent"),
    [("2024-01-15", "2024-04-15", True), ("2024-01-15", None, True), ("2023-10-01", "2024-04-15", False)],
)
def test_a_drug_from_before_the_last_list_raises_grave_alerts_while_it_is_recent(
    lucid, first, today, is_recent
):
    visits = [
        {"date": first, "medications": ["Zocor 20 mg", "levothyroxine", "unheard of"]},
        {"date": "2024-03-15", "medications": ["amoxicillin"]},
        {"date": today, "diagnoses": ["J18.9"], "medications": ["calcium carbonate"]},
    ]
    assert rxlucid.check(["levothyroxine", "calcium carbonate"]).alerts
    result = answer(lucid, *visits, allergies=["statins"])
    assert "clarithromycin" in drugs_of(result)
    assert [one.input for one in result.unchecked] == ["unheard of"] * is_recent
    assert [set(one.drugs) for one in result.alerts] == [{"clarithromycin", "simvastatin"}] * is_recent
    assert not answer(lucid, *visits, active_medications=[]).alerts


@pytest.mark.parametrize(
    ("earlier", "is_screened"),
    [("2024-04-15", True), ("2024-04-14T23:00", True), ("2024-04-14T08:00", False)],
)
def test_an_order_of_the_last_day_is_screened_although_the_active_list_lacks_it(lucid, earlier, is_screened):
    visits = [
        {"date": earlier, "medications": ["Zocor"]},
        {"date": "2024-04-15T09:00", "diagnoses": ["J18.9"]},
    ]
    result = answer(lucid, *visits, active_medications=["metformin"])
    assert (frozenset({"clarithromycin", "simvastatin"}) in alerts(result)) == is_screened


@pytest.mark.parametrize("code", ["Z88.0", "z880", "icd10:Z88.0", "icd9:V14.0"])
@pytest.mark.parametrize("allergies", [None, [], ["latex"]])
def test_an_allergy_that_is_coded_as_a_diagnosis_withholds(lucid, code, allergies):
    other = toy.patient(["J02.0"], patient_id="other", allergies=[])
    coded = toy.patient([code], ["J02.0"], allergies=allergies)
    before, result = lucid.recommend([other, coded])
    assert "amoxicillin" in withheld(result) and not before.withheld
    assert any(one.why == "not given" for one in result.unchecked) == (allergies is None)


def test_a_coded_allergy_to_an_unnamed_drug_is_unchecked_and_a_cycling_accident_is_none(lucid):
    assert [one.input for one in answer(lucid, ["J02.0", "Z88.1"], allergies=[]).unchecked] == ["Z88.1"]
    assert not answer(lucid, ["J02.0", "icd10:V14.0"], allergies=[]).withheld


def test_a_sulfa_allergy_withholds_both_halves_of_co_trimoxazole():
    visit = {"diagnoses": ["N39.0"], "medications": ["sulfamethoxazole", "trimethoprim"]}
    model = rxlucid.train([toy.patient(visit, patient_id=n) for n in range(30)], model="frequent")
    assert set(withheld(answer(model, ["N39.0"], allergies=["sulfa"]))) == set(visit["medications"])


def test_more_recent_drugs_than_can_be_screened_are_refused(lucid):
    lists = [[f"drug {visit} {number}" for number in range(300)] for visit in range(3)]
    visits = [{"date": "2024-01-15", "medications": drugs} for drugs in lists]
    assert answer(lucid, *visits[1:], ["J18.9"]).status == "ok"
    with pytest.raises(InputError, match="'x' had over 500 different drugs in 180 days"):
        answer(lucid, *visits, ["J18.9"])


def test_a_continued_drug_is_no_duplicate_of_itself_but_a_second_of_its_class_is(lucid):
    assert not alerts(answer(lucid, ["E78.5"], active_medications=["Zocor 20 mg"]), "duplicate")
    assert alerts(answer(lucid, ["E78.5"], active_medications=["Lipitor"]), "duplicate")


@pytest.mark.parametrize("visits", [[], [["Z99.89"]]])
def test_a_patient_with_no_recommendation_is_still_checked(lucid, visits):
    result = answer(lucid, *visits, active_medications=["warfarin", "ibuprofen", "qqq"], allergies=["Advil"])
    assert result.status == "insufficient_data"
    assert [alert.kind for alert in result.alerts] == ["allergy", "interaction"]
    assert [one.input for one in result.unchecked] == ["qqq"]


def test_a_brand_in_the_history_reaches_the_model_as_its_ingredient(lucid):
    branded, plain = (
        answer(lucid, {"medications": [name]}, ["I10"]) for name in ("Glucophage 500 mg", "metformin")
    )
    assert (branded.medications, branded.unknown_codes) == (plain.medications, [])
    assert answer(lucid, {"medications": ["ibuprofen gel"]}, ["I10"]).unknown_codes == ["ibuprofen gel"]


def test_a_class_is_withheld_only_when_all_of_it_is_affected():
    classes = {"amoxicillin": "atc:J01CA", "simvastatin": "atc:C10A"}
    patients = toy_patients(300)
    for visit in (visit for one in patients for visit in one["visits"]):
        visit["medications"] = [classes.get(drug, drug) for drug in visit["medications"]]
    model = rxlucid.train(patients, epochs=10)
    result = answer(model, ["J02.0", "E78.5"], allergies=["penicillin", "statins"])
    assert (set(withheld(result)), drugs_of(result)) == ({"atc:J01CA"}, {"atc:C10A"})
    assert "simvastatin" in result.alerts[0].members
    assert answer(model, {"diagnoses": ["E78.5"], "medications": ["Lipitor"]}).medications[0].already_ordered


def test_a_table_of_pairs_is_the_graph_and_stays_with_the_model(tmp_path):
    (tmp_path / "pairs.csv").write_text("drug_a,drug_b\nMetformin,amoxicillin\n")
    rxlucid.train(toy_patients(300), tmp_path / "model", interactions=tmp_path / "pairs.csv", epochs=10)
    (tmp_path / "pairs.csv").write_text("drug_a,drug_b\ndigoxin,verapamil\n")
    model = rxlucid.load(tmp_path / "model")
    assert (model.model.interactions > 0).sum() == 2
    result = answer(model, ["E11.9"], active_medications=["Amoxil"])
    assert [alert.source for alert in result.alerts] == ["pairs.csv"]
    with pytest.raises(InputError, match="none of its pairs"):
        rxlucid.train(toy_patients(30), interactions=tmp_path / "pairs.csv")


@pytest.mark.parametrize("model", ["lucid", "logistic"])
def test_max_ddi_rate_trades_accuracy_for_fewer_interactions(model):
    free, held = (
        rxlucid.train(toy_patients(400), model=model, epochs=10, max_ddi_rate=rate).card.training.valid
        for rate in (1, 0.01)
    )
    assert held.before_safety_step.ddi_rate <= 0.01 < free.before_safety_step.ddi_rate
    assert held.jaccard < free.jaccard


def test_two_drugs_written_as_one_entry_are_screened_against_each_other(lucid):
    result = answer(lucid, ["E03.9"], active_medications=["warfarin, naproxen"])
    assert alerts(result)[frozenset({"warfarin", "naproxen"})].severity == "major"


def test_a_loaded_model_follows_the_sites_tables(lucid, tmp_path, monkeypatch):
    def raised():
        result = answer(lucid, ["E03.9"], active_medications=["metformin", "cetirizine"])
        return frozenset({"metformin", "cetirizine"}) in alerts(result)

    monkeypatch.setenv("RXLUCID_KNOWLEDGE", str(tmp_path / "knowledge"))
    (tmp_path / "own.csv").write_text("a,b,severity\nmetformin,cetirizine,major\n")
    assert not raised()
    knowledge.add("pairs", tmp_path / "own.csv")
    assert raised()


def test_the_order_and_wording_of_findings_do_not_depend_on_other_patients(lucid):
    active = ["qqq", "zzz", "Advil", "Motrin", "Coumadin"]
    own = toy.patient(["I10"], active_medications=active)
    other = toy.patient(["I10"], patient_id="other", active_medications=active[::-1])
    (alone,) = lucid.recommend(own)
    assert {"qqq", "zzz"} <= {one.input for one in alone.unchecked} and alerts(alone)
    assert lucid.recommend([other, own])[1] == alone
