"""In FHIR, OMOP and MEDS, an allergy or a running drug is never lost, and "none" is never assumed."""

import json
from datetime import datetime

import polars as pl
import pytest

from rxlucid import InputError
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, map_allergy

SUBJECT = {"reference": "Patient/p"}
PATIENT = {"resourceType": "Patient", "id": "p", "birthDate": "1950-01-01"}
ENCOUNTER = {
    "resourceType": "Encounter",
    "id": "e",
    "subject": SUBJECT,
    "period": {"start": "2024-01-01T09:00:00Z"},
}
ORDER = {
    "resourceType": "MedicationRequest",
    "id": "m",
    "subject": SUBJECT,
    "status": "active",
    "intent": "order",
}
WARFARIN = ORDER | {"medicationCodeableConcept": {"text": "warfarin"}}


def allergy(text=None, snomed=None, display=None, **more):
    coding = [{"system": "http://snomed.info/sct", "code": snomed, "display": display}] * bool(snomed)
    return {
        "resourceType": "AllergyIntolerance",
        "patient": SUBJECT,
        "code": {"text": text, "coding": coding},
    } | more


@pytest.fixture
def fhir(folder, imported):
    def read(*resources):
        lines = "\n".join(map(json.dumps, [PATIENT, ENCOUNTER, *resources]))
        return imported("fhir", folder({"all.ndjson": lines}))[0]["p"]

    return read


@pytest.mark.parametrize(
    ("resources", "allergies"),
    [
        ([allergy("codeine", "409137002", "No known drug allergy")], ["codeine"]),
        ([allergy("Zyxqor", "416098002", "Drug allergy")], ["Zyxqor"]),
        ([allergy("penicillins", "372687004", "amoxicillin")], ["amoxicillin", "penicillins"]),
        ([allergy()], ["unnamed allergen"]),
        ([allergy("No known food allergy")], []),
        ([allergy("Unable to assess")], None),
        ([allergy("codeine", patient={"display": "Bed 4"})], None),
        (
            [
                allergy("codeine", patient={"reference": "Patient/q"}),
                {"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]},
            ],
            None,
        ),
        (
            [
                allergy("codeine", patient={"reference": "Patient/q"}),
                {"resourceType": "Patient", "id": "q", "link": [{"other": SUBJECT, "type": "replaced-by"}]},
            ],
            ["codeine"],
        ),
    ],
)
def test_fhir_allergies(fhir, resources, allergies):
    assert fhir(*resources)["allergies"] == allergies


def test_an_order_that_names_nothing_stays_in_sight(fhir):
    assert fhir(ORDER)["active_medications"] == ["unnamed drug"]
    cited = {"reference": "Medication/x"}
    circle = {"resourceType": "Medication", "id": "x", "ingredient": [{"itemReference": cited}] * 50}
    assert fhir(circle, ORDER | {"medicationReference": cited})["active_medications"] == ["fhir:Medication/x"]


@pytest.mark.parametrize(
    ("later", "earlier"),
    [
        ({"lastUpdated": "2024-01-01T09:00:00Z"}, {"lastUpdated": "2024-01-01T12:00:00+05:00"}),
        ({"versionId": "10"}, {"versionId": "9"}),
    ],
)
def test_the_later_version_stands(fhir, later, earlier):
    versions = WARFARIN | {"meta": later}, WARFARIN | {"meta": earlier, "status": "draft"}
    assert fhir(*versions)["active_medications"] == ["warfarin"]


def test_two_people_with_one_id_are_not_made_one(fhir):
    with pytest.raises(InputError, match="two patients with other birth dates have the id 'p'"):
        fhir(PATIENT | {"birthDate": "1999-01-01"})


def test_conditions_bounds_and_placeholder_dates(fhir):
    def condition(*codes, **more):
        coding = [{"system": "http://hl7.org/fhir/sid/icd-10-cm", "code": code} for code in codes]
        return {"resourceType": "Condition", "subject": SUBJECT, "code": {"coding": coding}} | more

    def result(name, quantity, limits):
        about = {
            "resourceType": "Observation",
            "subject": SUBJECT,
            "effectiveDateTime": "2024-01-01T09:10:00Z",
        }
        return about | {"code": {"text": name}, "valueQuantity": quantity, "referenceRange": [limits]}

    (visit,) = fhir(
        condition("E11.22", "N18.3", abatementDateTime="9999-12-31T23:59:59-08:00"),
        condition("I21.9", clinicalStatus={"text": "resolved"}, recordedDate="0001-01-01T00:00:00+02:00"),
        result("troponin", {"value": 0.05, "comparator": "<"}, {"high": {"value": 0.04}}),
        result("k", {"value": 6}, {"text": "3.5-5.1"}),
    )["visits"]
    assert (visit["diagnoses"], visit["labs"]) == (["icd10:E1122", "icd10:N183"], ["k:high"])


def test_a_bundle_may_break_its_lines_anywhere(folder, imported):
    entries = json.dumps([{"resource": PATIENT}, {"resource": ENCOUNTER}])
    assert list(
        imported("fhir", folder({"b.json": f'{{"resourceType": "Bundle", "entry":\n{entries}}}'}))[0]
    ) == ["p"]


def test_omop_active_drugs_combinations_and_allergies_in_words(folder, imported):
    files = {
        "person.csv": "person_id,year_of_birth\n1,1950",
        "drug_exposure.csv": """
            person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date,days_supply,drug_source_value,drug_source_concept_id
            1,0,2024-01-01,2024-01-10,,heparin,
            1,0,2024-06-01,2024-06-30,,heparin,
            1,0,2024-05-01,,90,,5
        """,
        "observation.csv": "person_id,observation_concept_id,observation_date,observation_source_value\n"
        "1,0,2024-01-01,Allergy to codeine",
        "concept.csv": "concept_id,concept_name,vocabulary_id,concept_code\n"
        "6,warfarin,RxNorm,11289\n7,aspirin,RxNorm,1191",
        "concept_relationship.csv": "concept_id_1,concept_id_2,relationship_id\n5,6,Maps to\n5,7,Maps to",
    }
    patient = imported("omop", folder(files), without="condition_occurrence")[0]["1"]
    # Heparin had ended, and was ordered again only at the last visit.
    assert (patient["active_medications"], patient["allergies"]) == (["aspirin", "warfarin"], ["codeine"])


def test_a_meds_time_with_a_zone_keeps_its_day(tmp_path, imported):
    events = pl.DataFrame({"subject_id": [1], "time": [datetime(2024, 1, 1, 23)], "code": ["ICD10CM/I10"]})
    events.with_columns(pl.col("time").dt.replace_time_zone("America/New_York")).write_parquet(
        tmp_path / "0.parquet"
    )
    assert imported("meds", tmp_path)[0]["1"]["visits"][0]["date"] == "2024-01-01"


def test_omop_refills_lengthen_a_supply(folder, imported):
    files = {
        "person.csv": "person_id,year_of_birth\n1,1950",
        "drug_exposure.csv": """
            person_id,drug_concept_id,drug_exposure_start_date,days_supply,refills,drug_source_value
            1,0,2024-01-15,30,5,warfarin
            1,0,2024-01-15,30,,aspirin
            1,0,2024-03-01,7,0,fluconazole
        """,
    }
    patient = imported("omop", folder(files), without="condition_occurrence")[0]["1"]
    assert patient["active_medications"] == ["warfarin"]


def test_a_missing_page_may_hold_an_active_drug(fhir):
    def page(relation):
        entry = {"resource": WARFARIN | {"id": relation, "status": "completed"}}
        return {"resourceType": "Bundle", "link": [{"relation": relation, "url": "page-2"}], "entry": [entry]}

    assert fhir(page("next"))["active_medications"] is None
    assert fhir(page("next"), page("self"))["active_medications"] == []


@pytest.mark.parametrize(
    ("name", "drugs"), [("Sodium chloride 0.9%", ["potassium chloride"]), ("Lactated Ringers", [])]
)
def test_a_drug_in_a_bag_that_is_named_for_its_fluid(fhir, name, drugs):
    parts = [
        {"itemCodeableConcept": {"text": text}} for text in ("sodium chloride 0.9%", "potassium chloride")
    ]
    bag = {"resourceType": "Medication", "id": "bag", "code": {"text": name}, "ingredient": parts}
    patient = fhir(bag, ORDER | {"medicationReference": {"reference": "Medication/bag"}})
    assert patient["visits"][0]["medications"] == drugs


def test_the_same_code_is_read_in_its_own_bundle(fhir):
    def bundle(drug):
        medication = {"resourceType": "Medication", "id": "1", "code": {"text": drug}}
        order = ORDER | {"id": drug, "medicationReference": {"reference": "Medication/1"}}
        return {"resourceType": "Bundle", "entry": [{"resource": medication}, {"resource": order}]}

    assert fhir(bundle("warfarin"), bundle("aspirin"))["active_medications"] == ["aspirin", "warfarin"]


INCOMPLETE = "list cut short"
TOO_COSTLY = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning", "code": "too-costly"}]}


def search(*resources, total=None, **links):
    return {
        "resourceType": "Bundle",
        "type": "searchset",
        "total": total,
        "link": [{"relation": relation, "url": url} for relation, url in links.items()],
        "entry": [{"resource": one} for one in resources],
    }


@pytest.mark.parametrize(
    ("pages", "allergies"),
    [
        ([search(allergy("latex"), next="2")], ["latex", INCOMPLETE]),
        ([search(allergy("latex"), total=2)], ["latex", INCOMPLETE]),
        ([search(allergy("latex"), previous="1")], ["latex", INCOMPLETE]),
        ([search(allergy("latex"), TOO_COSTLY)], ["latex", INCOMPLETE]),
        ([search(allergy("no known allergies"), total=2)], [INCOMPLETE]),
        ([search(allergy("latex"), next="2"), search(self="2", next="3")], ["latex", INCOMPLETE]),
        ([search(allergy("latex"), total=1)], ["latex"]),
        ([search(allergy("latex"), total=1, previous=None)], ["latex"]),
        (
            [search(allergy("egg"), total=2, self="2", previous="1"), search(allergy("latex"), next="2")],
            ["egg", "latex"],
        ),
    ],
)
def test_part_of_a_search_does_not_pass_for_the_whole_list(fhir, pages, allergies):
    patient = fhir(*pages, search(WARFARIN, total=1))
    assert (patient["allergies"], patient["active_medications"]) == (allergies, ["warfarin"])


def test_an_included_medication_does_not_count_towards_the_total(fhir):
    included = {"resourceType": "Medication", "id": "1", "code": {"text": "aspirin"}}
    assert fhir(search(WARFARIN, included, total=2))["active_medications"] == [INCOMPLETE, "warfarin"]


def test_the_name_that_holds_the_allergen_is_kept_whichever_comes_first():
    meaning = map_allergy(DrugEntry(("Hives", "PCN rash as a child")))
    assert [code for code, _ in meaning.codes] == ["PCN rash as a child"]
