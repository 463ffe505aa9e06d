from functools import cache

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid.api.simulate import planted_causes, planted_earlier_drugs, simulate
from rxlucid.records.code_names import ICD_TITLES
from rxlucid.records.simulation import generate, illness, prescribing
from rxlucid.records.simulation.shapes import SHAPES
from rxlucid.records.simulation.tables import load_tables

every_shape = pytest.mark.parametrize("shape", SHAPES)


def visits_of(cohort):
    """One row a visit, with the patient's columns, and the drugs of the visit before."""
    visits = cohort.to_frame().explode("visits").unnest("visits")
    return visits.with_columns(earlier=pl.col("medications").shift().over("patient_id"))


@cache
def default_visits(shape):
    return visits_of(simulate(shape=shape))


def has(column, *codes):
    return pl.any_horizontal(pl.col(column).list.contains(code) for code in codes)


def unexplained(visits, shape):
    causes = planted_causes(shape)
    return [
        drug
        for diagnoses, procedures, drugs in visits.select("diagnoses", "procedures", "medications").rows()
        for drug in drugs
        if causes[drug].isdisjoint(diagnoses + procedures)
    ]


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(
    ("shape", "patients", "mean_visits", "lists"),
    [
        ("icu", 6350, 2.36, [(1958, 13.63, 39), (1430, 4.53, 32), (151, 19.85, 55)]),
        ("clinic", 13640, 3.42, [(11, 2.37, 7), (0, 0, 0), (134, 5.04, 8)]),
    ],
)
def test_sizes_are_those_of_the_paper(shape, patients, mean_visits, lists, seed):
    visits = visits_of(simulate(shape=shape, seed=seed))
    counts = visits["patient_id"].value_counts()["count"]
    assert len(counts) == patients and counts.min() == 2 and counts.max() >= 10
    assert counts.mean() == pytest.approx(mean_visits, rel=0.02)
    for column, (codes, mean, most) in zip(("diagnoses", "procedures", "medications"), lists, strict=True):
        assert visits[column].explode().drop_nulls().n_unique() == pytest.approx(codes, rel=0.02)
        assert visits[column].list.len().mean() == pytest.approx(mean, rel=0.02)
        assert visits[column].list.len().max() == most


def test_outpatient_is_broad_enough_for_the_demo():
    visits = default_visits("outpatient")
    assert visits["patient_id"].n_unique() == 5000
    for column, least in {"diagnoses": 70, "procedures": 4, "medications": 150}.items():
        assert visits[column].explode().drop_nulls().n_unique() >= least


@every_shape
def test_without_noise_each_drug_has_a_planted_cause_at_its_visit(shape, monkeypatch):
    monkeypatch.setattr(illness, "UNRECORDED", 0)
    monkeypatch.setattr(prescribing, "UNEXPLAINED_DRUG", 0)
    assert unexplained(visits_of(simulate(3000, shape=shape)), shape) == []


@every_shape
def test_there_is_a_little_noise(shape):
    visits = default_visits(shape)
    assert 0.003 < len(unexplained(visits, shape)) / visits["medications"].list.len().sum() < 0.03


def test_planted_causes_are_the_familiar_ones():
    causes, earlier = planted_causes("outpatient"), planted_earlier_drugs("outpatient")
    assert causes["levothyroxine"] == {"icd10:E03.9"}
    assert causes["metformin"] == {"icd10:E11.9"}
    assert planted_causes("icu")["chlorhexidine"] == {"icd9:96.71", "icd9:96.72"}
    assert earlier["levothyroxine"] == {"levothyroxine", "liothyronine"}
    assert {"glipizide", "glimepiride", "metformin"} <= earlier["glipizide"]
    assert earlier["oseltamivir"] == set()


def test_chronic_drugs_are_mostly_continued_and_sometimes_switched_or_stopped():
    statins = load_tables("outpatient").therapies["statin"].drugs
    visits = default_visits("outpatient").filter(has("earlier", "atorvastatin"))
    continued, on_any = visits.select(
        continued=has("medications", "atorvastatin").mean(), on_any=has("medications", *statins).mean()
    ).row(0)
    assert continued > 0.88 and 0.02 < on_any - continued < 0.07 and 0.01 < 1 - on_any < 0.06
    assert (
        default_visits("outpatient")["medications"].list.set_intersection(list(statins)).list.len().max() == 1
    )


def test_a_step_up_follows_the_step_below():
    sulfonylureas = load_tables("outpatient").therapies["sulfonylurea"].drugs
    started = default_visits("outpatient").filter(
        has("medications", *sulfonylureas), ~has("earlier", *sulfonylureas)
    )
    assert len(started) > 20 and started["earlier"].list.contains("metformin").all()


def test_acute_drugs_end_and_insulin_for_type_1_diabetes_does_not():
    visits = default_visits("outpatient")
    assert (
        visits.filter(has("earlier", "nitrofurantoin"))["medications"].list.contains("nitrofurantoin").mean()
        < 0.15
    )
    type_1 = visits.filter(has("diagnoses", "icd10:E10.9"))
    assert len(type_1) > 50
    assert type_1.select(has("medications", "insulin lispro", "insulin aspart").all()).item()


def test_conditions_go_together_and_rise_with_age():
    visits = default_visits("outpatient").with_columns(hypertension=has("diagnoses", "icd10:I10"))
    diabetic = has("diagnoses", "icd10:E11.9")
    middle_aged = visits.filter(pl.col("age").is_between(50, 65))
    assert (
        middle_aged.filter(diabetic)["hypertension"].mean()
        > 1.2 * middle_aged.filter(~diabetic)["hypertension"].mean()
    )
    assert (
        visits.filter(pl.col("age") > 70)["hypertension"].mean()
        > 3 * visits.filter(pl.col("age") < 35)["hypertension"].mean()
    )


def test_contraindicated_drugs_are_withheld():
    kidney_failure = default_visits("clinic").filter(has("diagnoses", "icd10:N18.4"))
    assert len(kidney_failure) > 500
    assert kidney_failure.filter(has("medications", "metformin", "naproxen")).is_empty()


@pytest.mark.parametrize("drug", ["warfarin", "sertraline", "lisinopril"])
def test_real_interactions_arise(drug):
    pairs = default_visits("outpatient").filter(
        has("medications", drug), has("medications", "ibuprofen", "naproxen")
    )
    assert len(pairs) >= 5


@every_shape
def test_allergies_are_unknown_none_or_respected(shape):
    visits = default_visits(shape)
    counts = visits["allergies"].list.len()
    assert 0.1 < counts.is_null().mean() < 0.2 and 0.7 < (counts == 0).mean() < 0.85
    for allergy in load_tables(shape).allergies:
        allergic = visits.filter(has("allergies", allergy.name))
        assert len(allergic) and allergic.filter(has("medications", *allergy.avoided)).is_empty()


@pytest.mark.parametrize("shape", ["outpatient", "icu"])
def test_codes_fit_sex_and_age(shape):
    titles = pl.read_parquet(ICD_TITLES).select(
        "source", code=pl.format("{}:{}", "system", "code"), title="title"
    )
    visits = default_visits(shape)
    coded = pl.concat(
        visits.select("sex", "age", source=pl.lit(source), code=column).explode("code")
        for source, column in {"diagnosis": "diagnoses", "procedure": "procedures"}.items()
    )
    coded = coded.with_columns(pl.col("code").str.replace(".", "", literal=True)).join(
        titles, ["source", "code"]
    )

    def about(words):
        return coded.filter(pl.col("title").str.contains(f"(?i){words}"))

    assert set(about(r"prostat|\btestis|penis")["sex"]) == {"male"}
    assert set(about(r"\buterus|vagin(a|itis)|\bovar|menopaus")["sex"]) == {"female"}
    assert about("newborn|pregnan|cesarean|obstetric").is_empty()
    assert about("Alzheimer")["age"].min() >= 65


@settings(max_examples=15)
@given(st.sampled_from(list(SHAPES)), st.integers(1, 40), st.integers(0, 2**64 - 1))
def test_any_cohort_is_well_formed(shape, patients, seed):
    cohort = simulate(patients, shape=shape, seed=seed)
    visits = visits_of(cohort)
    assert visits["patient_id"].n_unique() == patients
    assert not cohort.events.is_duplicated().any()
    assert visits["diagnoses"].list.len().min() >= 1
    assert visits["age"].is_between(18, 99).all()
    steps = cohort.visits.select(pl.col("date", "age").diff().over("patient")).drop_nulls()
    assert (steps["date"].dt.total_days() > 0).all() and (steps["age"] >= 0).all()


def test_chunks_join_into_one_cohort_of_different_patients(monkeypatch):
    monkeypatch.setattr(generate, "CHUNK", 20)
    frame = simulate(50).to_frame()
    assert frame["patient_id"].to_list() == [f"sim-outpatient-0-{number:06}" for number in range(50)]
    assert frame[:20].equals(simulate(20).to_frame())
    assert frame["visits"].n_unique() == 50
    assert frame["visits"].explode().struct["diagnoses"].list.len().min() >= 1
