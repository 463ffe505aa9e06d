"""A small cohort with planted rules, quick enough to train on in any test."""

import random

import numpy as np

import rxlucid
from rxlucid.recommend.coded import encode

CAUSES = {
    "E11.9": "metformin",
    "I10": "lisinopril",
    "E03.9": "levothyroxine",
    "E78.5": "simvastatin",
    "I48.91": "warfarin",
    "M54.50": "ibuprofen",
    "J02.0": "amoxicillin",
    "J18.9": "clarithromycin",
}
PROCEDURE, PROCEDURE_DRUG = "0DTJ4ZZ", "ondansetron"
LAB, LAB_DRUG = "loinc:2823-3:low", "potassium chloride"
HABIT = "melatonin"  # No code explains it: only the history can.


def toy_patients(count, seed=0, prefix="p"):
    rng = random.Random(seed)
    patients = []
    for number in range(count):
        age, has_habit, visits = rng.randint(20, 80), rng.random() < 0.25, []
        for year in range(rng.randint(1, 4)):
            diagnoses = rng.sample(sorted(CAUSES), rng.randint(1, 3))
            operated, tested = rng.random() < 0.2, rng.random() < 0.2
            drugs = [CAUSES[code] for code in diagnoses]
            visits.append(
                {
                    "date": f"{2020 + year}-03-{rng.randint(10, 28)}",
                    "age": age + year,
                    "diagnoses": diagnoses,
                    "procedures": [PROCEDURE] * operated,
                    "labs": [LAB] * tested,
                    "medications": drugs
                    + [PROCEDURE_DRUG] * operated
                    + [LAB_DRUG] * tested
                    + [HABIT] * has_habit,
                }
            )
        patients.append(
            {"patient_id": f"{prefix}{number}", "sex": rng.choice(["female", "male"]), "visits": visits}
        )
    return patients


def patient(*visits, **fields):
    """A patient from visits, where a list stands for a visit with those diagnoses."""
    visits = [{"diagnoses": visit} if isinstance(visit, list) else visit for visit in visits]
    return {"patient_id": "x", "visits": visits, **fields}


def answer(recommender, *visits, reasons=2, **fields):
    return recommender.recommend(patient(*visits, **fields), reasons=reasons)[0]


def probabilities(recommender, patients):
    coded = encode(rxlucid.read_cohort(patients), recommender.model.vocabulary)
    table = np.full((coded.visit_count, coded.vocabulary.drug_count), np.nan)
    for visits, chances in recommender.model.probabilities(coded, np.arange(coded.visit_count)):
        table[visits] = chances
    return table


def drugs_of(recommendation):
    return {medication.code for medication in recommendation.medications}
