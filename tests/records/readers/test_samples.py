"""The open samples, against the counts that their publishers' files have."""

import gzip
import json

import pytest

from rxlucid.records.readers.fhir import read_resources
from rxlucid.records.readers.pipeline.options import Options


@pytest.mark.parametrize(
    ("format", "name", "patients", "visits", "least_mapped"),
    [
        ("mimic3", "mimic-iii-demo", 100, 129, 0.93),
        ("mimic4", "mimic-iv-demo", 100, 275, 0.93),
        ("meds", "mimic-iv-demo-meds", 20, 37, 0.93),
        ("fhir", "mimic-iv-demo-fhir", 100, 325, 0.85),
        ("fhir", "synthea-bulk-fhir", 13, 1215, 0.9),
        ("omop", "omop-synthea27nj", 28, 1793, 0.9),
    ],
)
def test_each_sample(shared, imported, format, name, patients, visits, least_mapped):
    _, summary = imported(format, shared / "ehr" / name)
    assert (summary.patients, summary.visits) == (patients, visits)
    assert summary.medication_rows_mapped >= least_mapped * summary.medication_rows > 0


@pytest.mark.parametrize(
    ("format", "name", "count"), [("mimic3", "mimic-iii-demo", 11), ("mimic4", "mimic-iv-demo", 38)]
)
def test_the_paper_preset(shared, imported, format, name, count):
    assert imported(format, shared / "ehr" / name, preset="paper")[1].patients == count


def test_mimic_as_fhir_differs_from_the_csv_only_by_orders_that_the_pharmacy_lacks(shared, imported):
    def by_visit(patients):
        return {(one["patient_id"], visit["date"]): visit for one in patients for visit in one["visits"]}

    tables = by_visit(imported("mimic4", shared / "ehr" / "mimic-iv-demo", labs=False)[0].values())
    files = (shared / "ehr" / "mimic-iv-demo-fhir" / "fhir").glob("*.gz")
    lines = (line for path in files for line in gzip.decompress(path.read_bytes()).splitlines())
    filled = (json.loads(line) for line in lines if b"medication-request-poe" not in line)
    fhir = read_resources(filled, options=Options(id_system="identifier/patient")).cohort
    resources = by_visit(fhir.to_frame().to_dicts())
    for key, visit in tables.items():
        assert resources[key]["diagnoses"] == visit["diagnoses"]
        # One mixture has a placeholder for its base, which only the CSV marks as a base.
        drugs = [drug for drug in resources[key]["medications"] if not drug.endswith(":BASE")]
        assert drugs == visit["medications"]


def test_the_meps_tables_give_the_benchmark_diagnoses(shared, imported):
    patients, _ = imported("table", [shared / "meps" / "conditions.csv.gz", shared / "meps" / "fills.csv.gz"])
    for line in gzip.decompress((shared / "meps" / "train.jsonl.gz").read_bytes()).splitlines():
        expected = json.loads(line)
        years = {
            visit["date"][:4]: visit["diagnoses"] for visit in patients[expected["patient_id"]]["visits"]
        }
        for visit in expected["visits"]:
            assert years[visit["date"][:4]] == sorted(f"icd10:{code}" for code in visit["diagnoses"])
