"""What a recommendation promises, for every model."""

import copy

import numpy as np
import pytest

import rxlucid
from tests.recommend import toy
from tests.recommend.toy import answer, drugs_of, probabilities, toy_patients


def top_code(medication):
    """PREMIER's graph scores belong to no code."""
    return next(reason for reason in medication.reasons if reason.code)


def test_planted_rules_are_learned_and_named_as_the_top_reason(recommender):
    for code, drug in toy.CAUSES.items():
        (medication,) = answer(recommender, [code]).medications
        assert (medication.code, top_code(medication).code, top_code(medication).visit) == (drug, code, 0)
    operated = answer(recommender, {"diagnoses": ["I10"], "procedures": [toy.PROCEDURE]})
    reason = top_code(next(one for one in operated.medications if one.code == toy.PROCEDURE_DRUG))
    assert (reason.source, reason.name) == (
        "procedure",
        "Resection of Appendix, Percutaneous Endoscopic Approach",
    )


def test_history_reaches_the_model(recommender):
    before = {"diagnoses": ["I10"], "medications": ["lisinopril"]}
    assert toy.HABIT not in drugs_of(answer(recommender, before, ["I10"]))
    result = answer(recommender, before | {"medications": ["lisinopril", toy.HABIT]}, ["I10"])
    reason = next(one for one in result.medications if one.code == toy.HABIT).reasons[0]
    assert (reason.source, reason.code, reason.visit) == ("medication", toy.HABIT, 0)


def test_reasons_add_up_to_the_logit_and_shares_to_one(recommender):
    baselines = {}
    for result in recommender.recommend(toy_patients(100, seed=1), reasons="all"):
        for one in result.medications:
            amounts = [reason.contribution for reason in one.reasons]
            assert one.baseline + sum(amounts) == pytest.approx(one.logit, abs=1e-4)
            assert one.probability == pytest.approx(1 / (1 + np.exp(-one.logit)), abs=1e-5)
            assert amounts == sorted(amounts, reverse=True)
            assert baselines.setdefault(one.code, one.baseline) == one.baseline
            assert sum(one.sources.values()) == pytest.approx(1, abs=1e-4)
            for source, share in one.sources.items():
                assert sum(r.share for r in one.reasons if r.source == source) == pytest.approx(
                    share, abs=1e-4
                )
    assert len(baselines) > 8


def test_default_reasons_are_the_first_two_in_favour(recommender):
    patients = toy_patients(30, seed=1)
    for short, full in zip(
        recommender.recommend(patients), recommender.recommend(patients, reasons="all"), strict=True
    ):
        for one, other in zip(short.medications, full.medications, strict=True):
            assert one.reasons == [reason for reason in other.reasons if reason.contribution > 0][:2]


def test_later_visits_change_no_score(recommender):
    for one in toy_patients(12, seed=2):
        whole = probabilities(recommender, one)
        for length in range(1, len(one["visits"])):
            cut = probabilities(recommender, one | {"visits": one["visits"][:length]})
            np.testing.assert_allclose(cut, whole[:length], atol=1e-5)


@pytest.mark.parametrize("drugs", [[], ["warfarin", toy.HABIT], ["no such drug"]])
def test_todays_drugs_change_no_score(recommender, drugs):
    for one in toy_patients(12, seed=2):
        changed = copy.deepcopy(one)
        changed["visits"][-1]["medications"] = drugs
        np.testing.assert_allclose(
            probabilities(recommender, changed), probabilities(recommender, one), atol=1e-6
        )


def test_other_patients_change_no_answer(recommender):
    patients = toy_patients(40, seed=3)
    patients[7]["visits"] = [visit | {"date": None} for visit in patients[7]["visits"] * 60]
    together = recommender.recommend(patients, reasons="all")
    assert together == [recommender.recommend(one, reasons="all")[0] for one in patients]


@pytest.mark.parametrize(
    "visits", [[], [{}], [{"age": 70}], [["Z99.89"]], [{"diagnoses": [], "medications": ["metformin"]}]]
)
def test_no_drugs_for_a_patient_with_no_data(recommender, visits):
    result = answer(recommender, *visits, sex="female")
    assert (result.status, result.medications) == ("insufficient_data", [])


def test_spelling_of_a_code_does_not_matter_and_unknown_ones_are_listed(recommender):
    expected = answer(recommender, ["E11.9"]).medications
    for spelling in ("e119", "icd10:E11.9", " ICD10CM:e11.9 ", "E11.99"):
        assert answer(recommender, [spelling]).medications == expected
    assert answer(recommender, ["E11.9", "icd9:E11.9", "Q99"]).unknown_codes == ["icd9:E11.9", "Q99"]


def test_lucid_falls_back_to_the_icd_category(lucid):
    (medication,) = answer(lucid, ["E11.65"]).medications
    assert (medication.code, medication.reasons[0].name) == ("metformin", "Type 2 diabetes mellitus")


def test_a_code_never_falls_back_to_a_category_that_holds_its_opposite():
    visits = [{"diagnoses": [code], "medications": ["potassium chloride"]} for code in ("E87.6", "E87.2")]
    model = rxlucid.train([{"patient_id": n, "visits": visits} for n in range(30)], epochs=1)
    high = answer(model, ["E87.5"])
    assert (high.status, high.unknown_codes) == ("insufficient_data", ["E87.5"])
    assert not answer(model, ["E87.6", "E87.21", "E87.8"]).unknown_codes


def test_a_cohort_that_spells_its_drugs_in_several_ways_is_trained_with_a_warning():
    visits = [{"diagnoses": ["I48.91"], "medications": [drug]} for drug in ("warfarin", "Coumadin")]
    with pytest.warns(UserWarning, match="'Coumadin' and 'warfarin'"):
        rxlucid.train([{"patient_id": n, "visits": visits} for n in range(30)], model="frequent")


def test_lucid_takes_labs_age_and_sex(lucid):
    result = answer(lucid, {"age": 67, "diagnoses": ["I10"], "labs": [toy.LAB]}, sex="female", reasons="all")
    reasons = next(one for one in result.medications if one.code == toy.LAB_DRUG).reasons
    assert (reasons[0].source, reasons[0].code) == ("lab", toy.LAB)
    assert {one.code for one in reasons if one.source == "demographics"} == {"age:65-69", "sex:female"}


def test_visits_are_taken_in_time_order(recommender):
    early, late = (
        {"date": "2020-01-01", "diagnoses": ["J02.0"]},
        {"date": "2024-01-01", "diagnoses": ["E03.9"]},
    )
    assert answer(recommender, late, early) == answer(recommender, early, late)
    assert "levothyroxine" in drugs_of(answer(recommender, late, early))


def test_an_ordered_drug_is_marked(recommender):
    result = answer(recommender, {"diagnoses": ["E11.9", "I10"], "medications": ["Metformin"]})
    assert {one.code: one.already_ordered for one in result.medications} == {
        "metformin": True,
        "lisinopril": False,
    }


def test_premier_lists_exactly_the_drugs_above_one_half(premier):
    patients = [one | {"visits": one["visits"][:1]} for one in toy_patients(60, seed=5)]
    names = np.array(premier.model.vocabulary.drugs)
    for result, chances in zip(premier.recommend(patients), probabilities(premier, patients), strict=True):
        assert drugs_of(result) | {one.code for one in result.withheld} == set(names[chances > 0.5])
