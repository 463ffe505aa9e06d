"""Are the reasons exact, right and decisive?

python benchmarks/reasons.py MEPS_FOLDER [--model premier] [--split valid]
"""

import argparse
import random
from collections import Counter
from pathlib import Path

import numpy as np

import rxlucid
from rxlucid.recommend.coded import encode
from rxlucid.records.codes import VISIT_LISTS, Source
from rxlucid.records.simulation.causes import planted_causes, planted_earlier_drugs

# Model-authored: well-known drugs and the ICD-10 categories of what they are given for.
INDICATIONS = {
    "levothyroxine": "E03 E04 E05 E06 E07",
    "metformin": "E11 R73",
    "glipizide": "E11",
    "insulin glargine": "E10 E11",
    "atorvastatin": "E78 I21 I25",
    "simvastatin": "E78 I21 I25",
    "lisinopril": "I10 I50",
    "losartan": "I10 I50",
    "amlodipine": "I10 I20",
    "albuterol": "J20 J40 J42 J43 J44 J45",
    "montelukast": "J30 J45",
    "omeprazole": "K21 K25 K27 K29 K30 R12",
    "sertraline": "F32 F33 F34 F41 F42 F43",
    "allopurinol": "M10 M1A",
    "tamsulosin": "N20 N40 N42",
    "latanoprost ophthalmic": "H40",
    "sumatriptan": "G43",
    "alendronate": "M81 M85",
    "zolpidem": "G47",
    "methylphenidate": "F90",
}


def records(cohort):
    return cohort.to_frame().to_dicts()


def largest_gap(results):
    medications = (one for result in results for one in result.medications)
    return max(
        abs(one.baseline + sum(r.contribution for r in one.reasons) - one.logit) for one in medications
    )


def indications_on_top(model, patients):
    first_visits = [one | {"visits": one["visits"][:1]} for one in patients]
    cases, right = Counter(), Counter()
    for patient, result in zip(first_visits, model.recommend(first_visits), strict=True):
        for one in result.medications:
            recorded = set(INDICATIONS.get(one.code, "").split()) & set(patient["visits"][0]["diagnoses"])
            if recorded:
                cases[one.code] += 1
                right[one.code] += bool(one.reasons) and one.reasons[0].code in recorded
    worst = min(cases, key=lambda drug: right[drug] / cases[drug])
    print(
        f"indication is the top reason: {right.total() / cases.total():.1%} of {cases.total():,} "
        f"({len(cases)} drugs; lowest {worst}, {right[worst]} of {cases[worst]})"
    )


def without(patient, reason):
    visits, key = (
        list(patient["visits"]),
        VISIT_LISTS["medication" if reason.source in ("cooccurrence", "interaction") else reason.source],
    )
    visits[reason.visit] = visits[reason.visit] | {
        key: [c for c in visits[reason.visit][key] if c != reason.code]
    }
    return patient | {"visits": visits}


def last_visit_probabilities(model, patients):
    cohort = rxlucid.read_cohort([one | {"patient_id": i} for i, one in enumerate(patients)])
    coded = encode(cohort, model.model.vocabulary)
    table = np.zeros((len(patients), coded.vocabulary.drug_count))
    for visits, chances in model.model.probabilities(coded, coded.last_visits):
        table[coded.patient_of_visit[visits]] = chances
    return table


def removals(model, patients, results):
    """Delete the top code from the record, or another at random, and see how far the probability falls."""
    choose, drugs = random.Random(0).choice, model.model.vocabulary.drugs
    top_gone, other_gone, columns, before = [], [], [], []
    for patient, result in zip(patients, results, strict=True):
        for one in result.medications:
            codes = [reason for reason in one.reasons if reason.code and reason.source != Source.DEMOGRAPHICS]
            others = [reason for reason in codes if reason.code != codes[0].code]
            if others:
                top_gone.append(without(patient, codes[0]))
                other_gone.append(without(patient, choose(others)))
                columns.append(drugs.index(one.code))
                before.append(one.probability)
    cells = np.arange(len(columns)), columns
    top, other = (
        before - last_visit_probabilities(model, changed)[cells] for changed in (top_gone, other_gone)
    )
    print(
        f"without the top code the probability falls by {top.mean():.3f}, another's {other.mean():.3f}; "
        f"more in {(top > other).mean():.1%} of {len(top):,}"
    )


def planted_on_top(name, shape):
    model = rxlucid.train(rxlucid.simulate(shape=shape), model=name)
    causes, earlier, verdicts = planted_causes(shape), planted_earlier_drugs(shape), []
    for result in model.recommend(rxlucid.simulate(2000, shape=shape, seed=1)):
        for one in result.medications:
            verdicts.append(bool(one.reasons) and one.reasons[0].code in causes[one.code] | earlier[one.code])
    print(f"simulated {shape}: validation Jaccard {model.card.training.valid.jaccard:.3f}, ", end="")
    print(f"top reason is a planted cause for {np.mean(verdicts):.1%} of {len(verdicts):,}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("meps", type=Path)
    parser.add_argument("--model", default="lucid")
    parser.add_argument("--split", default="test")
    parser.add_argument("--shapes", default="outpatient,clinic,icu")
    options = parser.parse_args()
    model = rxlucid.train(
        options.meps / "train.jsonl.gz", valid=options.meps / "valid.jsonl.gz", model=options.model
    )
    print(
        model.card.training.model_dump(exclude={"valid"}),
        f"validation Jaccard {model.card.training.valid.jaccard}",
    )
    patients = records(rxlucid.read_cohort(options.meps / f"{options.split}.jsonl.gz"))
    results = model.recommend(patients, reasons="all")
    print(f"largest gap between reasons and logit: {largest_gap(results):.1e}")
    indications_on_top(model, patients)
    removals(model, patients, results)
    for shape in filter(None, options.shapes.split(",")):
        planted_on_top(options.model, shape)


if __name__ == "__main__":
    main()
