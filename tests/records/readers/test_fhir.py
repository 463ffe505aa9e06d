import json
from datetime import datetime

import pytest

from rxlucid.core.errors import InputError
from rxlucid.records.readers.fhir import ordered_drug, read_resources

ICD10, SNOMED = "http://hl7.org/fhir/sid/icd-10-cm", "http://snomed.info/sct"
RXNORM = "http://www.nlm.nih.gov/research/umls/rxnorm"
PATIENT = {"resourceType": "Patient", "id": "p", "gender": "male", "birthDate": "1960-06"}


def concept(system, code, display=None):
    return {"coding": [{"system": system, "code": code} | ({"display": display} if display else {})]}


def resource(kind, visit=None, **fields):
    links = {"subject": {"reference": "Patient/p"}} | (
        {"encounter": {"reference": f"Encounter/{visit}"}} if visit else {}
    )
    return {"resourceType": kind} | links | fields


def encounter(name, start, end=None, **fields):
    return resource("Encounter", id=name, period={"start": start, "end": end}, **fields)


def order(name, visit="a", status="completed", **fields):
    return resource(
        "MedicationRequest", visit, status=status, medicationCodeableConcept={"text": name}, **fields
    )


def allergy(code, **fields):
    return {
        "resourceType": "AllergyIntolerance",
        "patient": {"reference": "Patient/p"},
        "code": code,
    } | fields


def bundle(*resources):
    return {"resourceType": "Bundle", "entry": [{"resource": one} for one in resources]}


BASE = [
    PATIENT,
    encounter("a", "2020-01-01T22:00:00-05:00", "2020-01-05T10:00:00-05:00"),
    encounter("b", "2021-07-01"),
]


@pytest.fixture
def read(folder, imported):
    def run(*resources, **options):
        lines = "\n".join(map(json.dumps, [*resources, *BASE]))
        patients, summary = imported(
            "fhir", folder({"all.ndjson": lines, "log.ndjson": '{"exportId": 1}'}), **options
        )
        return patients["p"], summary

    return run


def test_rows_that_are_not_facts_are_dropped_by_reason(read):
    patient, summary = read(
        order("aspirin"),
        order("warfarin", status="cancelled"),
        order("warfarin", status="entered-in-error"),
        order("warfarin", status="draft"),
        order("warfarin", status="active", intent="proposal"),
        order("warfarin", status="active", doNotPerform=True),
        order("warfarin", modifierExtension=[{"url": "x"}]),
        resource("Condition", "a", code=concept(ICD10, "I21.9"), verificationStatus=concept("x", "refuted")),
        resource("Procedure", "a", code=concept(SNOMED, "1"), status="not-done"),
        encounter("c", "2022-01-01", status="cancelled"),
        resource("Immunization"),
    )
    assert [visit["medications"] for visit in patient["visits"]] == [["aspirin"], []]
    assert patient["visits"][0]["diagnoses"] == patient["active_medications"] == []
    counts = {"cancelled": 4, "entered_in_error": 1, "tentative": 2, "unknown_modifier": 1, "refuted": 1}
    assert summary.dropped == counts | {"not_used": 1}


def test_a_drug_is_found_inline_contained_cited_and_in_a_mixture(read):
    def medication(name, **fields):
        return {"resourceType": "Medication", "id": name} | fields

    def citing(reference, **fields):
        return resource("MedicationRequest", "a", medicationReference={"reference": reference}, **fields)

    parts = [
        {"itemReference": {"reference": "Medication/m"}},
        {"itemCodeableConcept": {"text": "Dextrose 5%"}},
    ]
    patient, summary = read(
        citing("#x", contained=[medication("x", code=concept(RXNORM, "1", "Lipitor 10 MG Oral Tablet"))]),
        citing("https://example.org/fhir/Medication/mix/_history/2"),
        citing("Medication/absent"),
        medication("m", code={"text": "vancomycin"}),
        medication("mix", ingredient=parts),
        order("timolol", dosageInstruction=[{"route": concept(SNOMED, "54485002")}]),
        resource("MedicationRequest", "a", medicationCodeableConcept=concept(RXNORM, "42")),
    )
    drugs = ["atorvastatin", "fhir:Medication/absent", "rxnorm:42", "timolol ophthalmic", "vancomycin"]
    assert patient["visits"][0]["medications"] == drugs
    assert (summary.medication_rows, summary.medication_rows_mapped) == (5, 3)


def test_parts_of_a_stay_are_one_visit_on_its_local_day(read):
    within = {"partOf": {"reference": "Encounter/a"}}
    patient, summary = read(
        encounter("ed", "2020-01-01T20:00:00-05:00", **within, **{"class": {"code": "EMER"}}),
        encounter("icu", "2020-01-02", **within),
        encounter("bed", "2020-01-02", partOf={"reference": "Encounter/icu"}),
        resource("Condition", "a", code=concept(ICD10, "I21.9")),
        resource("Condition", "ed", code=concept(ICD10, "R07.9")),
        resource("Condition", "bed", code=concept("urn:oid:2.16.840.1.113883.6.103", "428.0")),
        order("heparin", "ed"),
    )
    first, _ = patient["visits"]
    assert (first["date"], first["age"]) == ("2020-01-01T22:00:00", 59)
    assert (first["diagnoses"], first["medications"]) == (["icd10:I219", "icd9:4280"], ["heparin"])
    assert summary.dropped == {"working_diagnosis": 1}


def test_a_lasting_condition_counts_from_its_record_to_its_end(read):
    active = {"clinicalStatus": concept("x", "active"), "onsetDateTime": "1999"}
    conditions = (
        resource("Condition", "a", code=concept(SNOMED, "1", "Gout (disorder)"), **active),
        resource("Condition", "a", code=concept(SNOMED, "2"), abatementDateTime="2020-02-01"),
        resource("Condition", "b", code=concept(SNOMED, "3"), **active),
    )
    patient, _ = read(*conditions)
    assert [visit["diagnoses"] for visit in patient["visits"]] == [
        ["snomed:1", "snomed:2"],
        ["snomed:1", "snomed:3"],
    ]
    assert patient["code_names"] == [{"code": "snomed:1", "name": "Gout"}]
    assert read(*conditions, carry_conditions=False)[0]["visits"][1]["diagnoses"] == ["snomed:3"]


def test_labs_compare_with_orders_as_instants(read):
    def lab(code, time, value, unit="mg/dL", **fields):
        quantity = {"value": value, "unit": unit}
        return resource(
            "Observation",
            code=concept("http://loinc.org", code),
            effectiveDateTime=time,
            valueQuantity=quantity,
            **fields,
        )

    patient, summary = read(
        order("insulin", authoredOn="2020-01-01T23:00:00-05:00"),
        lab("2345-7", "2020-01-02T03:30:00Z", 400),
        lab("2160-0", "2020-01-01T23:30:00-05:00", 9),
        lab("2160-0", "2020-01-01T22:10:00-05:00", 90, "umol/L"),
        lab("1-1", "2020-01-01T22:10:00-05:00", 1, referenceRange=[{"low": {"value": 2}}]),
        lab("2-2", "2020-01-01T22:10:00-05:00", 1, interpretation=[concept("x", "HH")]),
    )
    assert patient["visits"][0]["labs"] == ["loinc:1-1:low", "loinc:2-2:high", "loinc:2345-7:high"]
    assert summary.dropped == {"lab_after_first_order": 1, "lab_normal": 1}


def test_allergies_and_active_drugs(read):
    patient, _ = read(
        allergy(concept(RXNORM, "10831", "Sulfamethoxazole / Trimethoprim")),
        allergy(concept(SNOMED, "91936005", "Allergy to penicillin (finding)")),
        allergy({"text": "codeine"}, verificationStatus=concept("x", "refuted")),
        allergy(None, reaction=[{"substance": {"text": "Advil"}}]),
        order("Coumadin", status="on-hold"),
        resource("MedicationStatement", status="active", medicationCodeableConcept={"text": "aspirin"}),
        level="atc3",
    )
    assert patient["allergies"] == ["ibuprofen", "penicillin", "sulfamethoxazole", "trimethoprim"]
    assert patient["active_medications"] == ["aspirin", "warfarin"]
    assert read(allergy(concept(SNOMED, "716186003")))[0]["allergies"] == []
    assert read()[0]["allergies"] is None


def test_bundles_may_reuse_ids_and_cite_by_full_url(folder, imported):
    def one(name, drug):
        subject = {"subject": {"reference": f"urn:uuid:{name}"}}
        request = resource(
            "MedicationRequest",
            id="1",
            authoredOn="2020-01-01",
            medicationReference={"reference": "Medication/1"},
        )
        whole = bundle(request | subject, {"resourceType": "Medication", "id": "1", "code": {"text": drug}})
        whole["entry"].append({"fullUrl": f"urn:uuid:{name}", "resource": {"resourceType": "Patient"}})
        return json.dumps(whole, indent=2)

    patients, _ = imported("fhir", folder({"a.json": one("a", "aspirin"), "b.json": one("b", "warfarin")}))
    assert [patient["visits"][0]["medications"] for patient in patients.values()] == [
        ["aspirin"],
        ["warfarin"],
    ]


def test_the_later_version_of_a_resource_stands(read):
    newer = order("warfarin", id="1", status="entered-in-error", meta={"lastUpdated": "2021-01-01T00:00:00Z"})
    patient, summary = read(newer, order("warfarin", id="1", meta={"lastUpdated": "2020-01-01T00:00:00Z"}))
    assert patient["visits"][0]["medications"] == []
    assert summary.dropped == {"entered_in_error": 1, "repeated": 1}


@pytest.mark.parametrize(
    ("fetched", "expected"), [((), None), (("AllergyIntolerance", "MedicationRequest"), [])]
)
def test_in_memory_not_fetched_is_not_none(fetched, expected):
    problem = resource(
        "Condition", code=concept(ICD10, "I10"), clinicalStatus=concept("x", "active"), recordedDate="2001"
    )
    result = read_resources(
        [PATIENT, bundle(problem, order("aspirin", None, "draft"))], fetched=fetched, now=datetime(2024, 1, 1)
    )
    (patient,) = result.cohort.to_frame().to_dicts()
    assert patient["allergies"] == patient["active_medications"] == expected
    assert (patient["visits"][-1]["date"], patient["visits"][-1]["diagnoses"]) == (
        "2024-01-01",
        ["icd10:I10"],
    )


def test_a_draft_order_can_be_read_alone():
    assert ordered_drug(order("Coumadin 5 mg", status="draft")).codes == (("warfarin", None),)
    assert not ordered_drug(order("warfarin and zyxqor")).mapped
    assert len(read_resources([]).cohort) == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"resourceType": "Patient"}\n{"resourceType": ', "line 2: not valid JSON"),
        ('{"resourceType": "Patient", "birthDate": "03/04/1960"}', "line 1: birthDate is '03/04/1960'"),
        (
            '{"resourceType": "Condition", "code": "I10"}',
            "line 1: a Condition has an element of the wrong shape",
        ),
        ("[" * 20 + "]" * 20, "nested more than"),
    ],
)
def test_bad_files_are_refused_with_the_line(folder, imported, text, message):
    with pytest.raises(InputError, match=message):
        imported("fhir", folder({"a.ndjson": text}))


def test_an_encounter_may_cite_its_conditions(read):
    cites = {"diagnosis": [{"condition": {"reference": "Condition/1"}}]}
    patient, _ = read(
        encounter("c", "2022-01-01", **cites),
        encounter("d", "2023-01-01", **cites),
        resource("Condition", id="1", code=concept(ICD10, "I10")),
    )
    assert [visit["diagnoses"] for visit in patient["visits"]] == [[], [], ["icd10:I10"], ["icd10:I10"]]


def test_an_active_mixture_counts_with_what_its_name_leaves_out():
    parts = [{"itemCodeableConcept": {"text": one}} for one in ("bupivacaine", "fentanyl")]
    mixture = {"resourceType": "Medication", "id": "m", "code": {"text": "bupivacaine"}, "ingredient": parts}
    running = resource(
        "MedicationRequest", "a", status="active", medicationReference={"reference": "Medication/m"}
    )
    patients = read_resources([*BASE, mixture, running, allergy(concept(ICD10, "Z88.0"))]).cohort.patients
    assert sorted(patients["active_medications"][0]) == ["bupivacaine", "fentanyl"]
    assert patients["allergies"][0].to_list() == ["Z88.0"]
