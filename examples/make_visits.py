"""Write visits.csv: simulated patients, laid out as a clinic's export with one row a visit."""

import csv
from pathlib import Path

import rxlucid

PATIENTS, VISITS_EACH = 600, 3
# Real exports mix brands, strengths and shorthand with plain names.
AS_TYPED = {
    "acetaminophen": "Tylenol 500 mg",
    "albuterol": "Ventolin HFA inhaler",
    "atorvastatin": "Lipitor 20 mg",
    "hydrochlorothiazide": "HCTZ 25 mg",
    "levothyroxine": "Synthroid 50 mcg",
    "metformin": "metFORMIN HCl 500 mg tab",
}

with Path(__file__).with_name("visits.csv").open("w", newline="") as file:
    table = csv.writer(file, lineterminator="\n")
    table.writerow(["Patient ID", "Visit Date", "Age", "Sex", "Diagnoses", "Medications", "Clinic"])
    for number, patient in enumerate(rxlucid.simulate(PATIENTS, seed=11).to_frame().to_dicts(), 1):
        for visit in patient["visits"][:VISITS_EACH]:
            diagnoses = "; ".join(code.removeprefix("icd10:") for code in visit["diagnoses"])
            drugs = "; ".join(AS_TYPED.get(name, name) for name in visit["medications"])
            # "sim-" marks a simulated patient, and so every model that learns from one.
            person = [f"sim-{number}", visit["date"], int(visit["age"]), patient["sex"][0].upper()]
            table.writerow([*person, diagnoses, drugs, "North" if number % 3 else "South"])
