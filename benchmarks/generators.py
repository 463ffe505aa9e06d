"""Simulated patients in each format that rxlucid imports, and generated drug lists, directions and calls."""

import random
from functools import partial
from itertools import combinations

import orjson
import polars as pl

import rxlucid
from benchmarks import directions_speed
from rxlucid.api import translator
from rxlucid.drugs import catalog

STRENGTHS = ("", " 5 mg", " 10 mg tablet", " 20 MG Oral Tablet", " 100 mg PO")
ALLERGIES = ("PCN", "sulfa", "codeine", "NSAIDs", "NKDA", "NKDA")
PREFETCH_KEYS = {"Encounter": "encounters", "Condition": "conditions", "MedicationRequest": "medications"}


def simulated(count, seed, shape="outpatient"):
    """With numbers for ids, since CDS Hooks takes no recommendation from a model marked as simulated."""
    cohort = rxlucid.simulate(count, shape=shape, seed=seed)
    people = cohort.patients.with_columns(patient_id=(pl.row_index() + 1).cast(pl.String))
    return rxlucid.Cohort.assemble(people, cohort.visits, cohort.events)


def write_lines(path, records):
    path.write_bytes(b"".join(orjson.dumps(record) + b"\n" for record in records))


def write_tables(folder, **tables):
    folder.mkdir()
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", datetime_format="%Y-%m-%d %H:%M:%S")


class Tables:
    """A simulated cohort as the flat tables of a hospital's database."""

    def __init__(self, count, seed, shape="outpatient"):
        cohort = simulated(count, seed, shape)
        self.visits = cohort.visits.with_row_index("visit", 1).with_columns(
            pl.col("patient") + 1,
            pl.col("age").cast(pl.Int32),
            end=pl.col("date") + pl.duration(hours=12),
            sex=cohort.patients["sex"].cast(pl.String).gather(cohort.visits["patient"]),
        )
        self.people = self.visits.unique("patient", keep="first", maintain_order=True).with_columns(
            birth=pl.datetime(pl.col("date").dt.year() - pl.col("age"), 1, 1),
            letter=pl.col("sex").str.head(1).str.to_uppercase(),
        )
        facts = cohort.events.with_columns(
            pl.col("visit") + 1, pl.col("code").cast(pl.String).str.replace(r"^icd\d+:", "")
        ).join(self.visits, "visit", maintain_order="left")
        self.diagnoses, self.procedures, drugs = (
            facts.filter(source=source) for source in ("diagnosis", "procedure", "medication")
        )
        strengths = pl.Series(STRENGTHS).sample(len(drugs), with_replacement=True, seed=seed)
        self.drugs = drugs.with_columns(pl.col("code") + strengths)


def patients(path, count, seed):
    rxlucid.write_cohort(simulated(count, seed), path)


def today(path, count, seed):
    """Patients whose last visit has no drugs yet."""
    records = simulated(count, seed).to_frame().to_dicts()
    for record in records:
        record["visits"][-1]["medications"] = []
    write_lines(path, records)


def table(folder, count, seed):
    tables, day = Tables(count, seed), pl.col("date").dt.date()
    write_tables(
        folder,
        diagnoses=tables.diagnoses.select(day, "sex", "age", patient_id="patient", icd10="code"),
        prescriptions=tables.drugs.select(day, patient_id="patient", medication="code"),
    )


def mimic(version, folder, count, seed):
    tables, ids = Tables(count, seed, "icu"), {"subject_id": "patient", "hadm_id": "visit"}
    code = pl.col("code").str.replace(".", "", literal=True)
    if version == 3:
        ages, codes, start = {"dob": "birth"}, {"icd9_code": code}, {"startdate": "date"}
    else:
        ages = {"anchor_age": "age", "anchor_year": pl.col("date").dt.year()}
        codes, start = {"icd_code": code, "icd_version": 9}, {"starttime": "date"}
    write_tables(
        folder,
        patients=tables.people.select(subject_id="patient", gender="letter", **ages),
        admissions=tables.visits.select(**ids, admittime="date", dischtime="end"),
        diagnoses_icd=tables.diagnoses.select(**ids, **codes),
        procedures_icd=tables.procedures.select(**ids, **codes),
        prescriptions=tables.drugs.select(**ids, **start, drug="code", drug_type=pl.lit("MAIN")),
    )


def omop(folder, count, seed):
    tables, day = Tables(count, seed), pl.col("date").dt.date()
    ids = {"person_id": "patient", "visit_occurrence_id": "visit"}
    concepts = pl.concat(
        facts.select(pl.col("code").unique().sort(), vocabulary_id=pl.lit(name))
        for facts, name in ((tables.diagnoses, "ICD10CM"), (tables.drugs, "Local"))
    ).with_row_index("concept_id", 1)
    diagnoses, drugs = (facts.join(concepts, "code") for facts in (tables.diagnoses, tables.drugs))
    write_tables(
        folder,
        concept=concepts.select("concept_id", "vocabulary_id", concept_code="code", concept_name="code"),
        person=tables.people.select(
            person_id="patient", year_of_birth=pl.col("birth").dt.year(), gender_source_value="letter"
        ),
        visit_occurrence=tables.visits.select(**ids, visit_start_date=day),
        condition_occurrence=diagnoses.select(
            **ids, condition_concept_id="concept_id", condition_start_date=day
        ),
        drug_exposure=drugs.select(**ids, drug_concept_id="concept_id", drug_exposure_start_date=day),
    )


def meds(folder, count, seed):
    rxlucid.export_meds(simulated(count, seed), folder)


def _order(drug, own_id, status, **more):
    resource = {"resourceType": "MedicationRequest", "id": own_id, "status": status, "intent": "order"}
    return resource | {"medicationCodeableConcept": {"text": drug}} | more


def _resources(patient):
    number, visits = patient["patient_id"], patient["visits"]
    birth = f"{int(visits[0]['date'][:4]) - int(visits[0]['age'])}-01-01"
    yield {"resourceType": "Patient", "id": number, "gender": patient["sex"], "birthDate": birth}
    for place, visit in enumerate(visits):
        own_id, subject = f"{number}-{place}", {"subject": {"reference": f"Patient/{number}"}}
        encounter = {"resourceType": "Encounter", "id": own_id, "status": "finished"}
        yield encounter | subject | {"period": {"start": visit["date"]}}
        links = subject | {"encounter": {"reference": f"Encounter/{own_id}"}}
        for index, code in enumerate(visit["diagnoses"]):
            coding = {"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code.removeprefix("icd10:")}
            yield {
                "resourceType": "Condition",
                "id": f"{own_id}-{index}",
                "code": {"coding": [coding]},
            } | links
        for index, drug in enumerate(visit["medications"]):
            yield _order(drug, f"{own_id}-{index}", "completed", authoredOn=visit["date"], **links)


def fhir(folder, count, seed):
    resources = [
        one for patient in simulated(count, seed).to_frame().to_dicts() for one in _resources(patient)
    ]
    folder.mkdir()
    for kind in ("Patient", *PREFETCH_KEYS):
        write_lines(folder / f"{kind}.ndjson", (one for one in resources if one["resourceType"] == kind))


def _drug_lists(count, seed):
    """Ten drugs each, from the 300 that this seed's site stocks."""
    chance = random.Random(seed)
    stock = chance.sample(sorted(catalog.ingredients()), 300)
    for _ in range(count):
        drugs = [name + chance.choice(STRENGTHS) for name in chance.sample(stock, 10)]
        yield {"medications": drugs, "allergies": [chance.choice(ALLERGIES)]}


def lists(path, count, seed):
    write_lines(path, _drug_lists(count, seed))


def interactions(path, count, seed):
    chance = random.Random(seed)
    drugs = chance.sample(sorted(catalog.ingredients()), 600)
    pairs = chance.sample(list(combinations(drugs, 2)), count)
    pl.DataFrame(pairs, ["drug_a", "drug_b"], orient="row").with_columns(severity=pl.lit("major")).write_csv(
        path
    )


def directions(path, count, seed):
    path.write_text("".join(f"{text}\n" for text in directions_speed.generate(count, seed)))


def orders(path, count, seed):
    write_lines(path, ({"text": text} for text in directions_speed.generate(count, seed)))


def typed(path, count, seed):
    pairs = translator.generate(count, style="retail", seed=seed)
    write_lines(path, ({"text": pair.source, "typed": pair.target} for pair in pairs))


def pairs(path, count, seed):
    translator.write_pairs(path, translator.generate(count, style="formal", seed=seed))


def _bundle(resources):
    return {"resourceType": "Bundle", "type": "searchset", "entry": [{"resource": one} for one in resources]}


def _call(hook, patient_id, prefetch, **context):
    call = {"hook": hook, "hookInstance": "6f1c1f0e-2b7a-4c3d-8e5f-0a1b2c3d4e5f", "prefetch": prefetch}
    return call | {"context": {"userId": "Practitioner/1", "patientId": patient_id, **context}}


def order_sign(path, count, seed):
    def call(drugs, text):
        subject = {"reference": "Patient/1"}
        active = [_order(drug, str(place), "active", subject=subject) for place, drug in enumerate(drugs[1:])]
        draft = _order(drugs[0], "new", "draft", subject=subject, dosageInstruction=[{"text": text}])
        prefetch = {"medications": _bundle(active), "allergies": None}
        return _call("order-sign", "1", prefetch, draftOrders=_bundle([draft]))

    drugs = (one["medications"] for one in _drug_lists(count, seed))
    write_lines(path, map(call, drugs, directions_speed.generate(count, seed)))


def patient_view(path, count, seed):
    def call(record):
        patient, *resources = _resources(record)
        prefetch = {
            key: _bundle(one for one in resources if one["resourceType"] == kind)
            for kind, key in PREFETCH_KEYS.items()
        }
        return _call(
            "patient-view",
            patient["id"],
            prefetch | {"patient": patient, "procedures": None, "allergies": None},
        )

    write_lines(path, map(call, simulated(count, seed).to_frame().to_dicts()))


GENERATORS = {
    "patients.jsonl": patients,
    "today.jsonl": today,
    "table": table,
    "mimic3": partial(mimic, 3),
    "mimic4": partial(mimic, 4),
    "omop": omop,
    "fhir": fhir,
    "meds": meds,
    "lists.jsonl": lists,
    "interactions.csv": interactions,
    "directions.txt": directions,
    "orders.jsonl": orders,
    "typed.jsonl": typed,
    "pairs.jsonl": pairs,
    "order-sign.jsonl": order_sign,
    "patient-view.jsonl": patient_view,
}
