import polars as pl
import pytest

from rxlucid.core.errors import InputError

CLINICAL = {
    "PERSON.csv": "person_id,gender_concept_id,year_of_birth,month_of_birth\n-7,8532,1950,\n",
    "visit_occurrence.csv": """
        visit_occurrence_id,person_id,visit_start_date,visit_start_datetime,visit_end_date
        1,-7,2020-03-01,1970-01-01 00:00:00,2020-03-09
        2,-7,2020-03-03,NULL,2020-03-03
        3,-7,2021-01-01,NULL,2021-01-01
        """,
    "condition_occurrence.csv": """
        person_id,condition_concept_id,condition_start_date,visit_occurrence_id,condition_source_value,\
condition_source_concept_id,condition_status_source_value
        -7,100,2020-03-01,1,E11.9,0,
        -7,0,2020-03-05,,4019,101,
        -7,100,2021-01-01,3,E11.9,0,Ruled out
        """,
    "drug_exposure_001.csv": """
        person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date,visit_occurrence_id,\
drug_source_value,route_concept_id
        -7,200,2020-03-02,2021-06-01,1,Metformin 500mg,0
        -7,201,2020-03-02,2020-03-03,1,98765,4184451
        """,
    "drug_exposure_002.csv": "person_id,drug_concept_id,drug_exposure_start_date\n-7,200,2020-07-01\n",
    "measurement.csv": """
        person_id,measurement_concept_id,measurement_date,value_as_number,range_low,range_high,unit_source_value,\
value_as_concept_id
        -7,300,2020-03-01,250,0,0,mg/dL,0
        -7,300,2020-12-20,,,,,4267416
        -7,300,2020-03-02,20,70,99,mg/dL,0
        """,
    "observation.csv": """
        person_id,observation_concept_id,observation_date,value_as_string,observation_source_concept_id
        -7,439224,2020-03-01,Penicillin,0
        -7,1,2021-01-01,,102
        """,
}
VOCABULARY = {
    "vocabulary/CONCEPT.csv": "concept_id\tconcept_name\tvocabulary_id\tconcept_class_id\tconcept_code\n"
    '9\t"Lone quote\tSNOMED\tx\t9\n'
    "100\tType 2 diabetes mellitus\tSNOMED\tx\t44054006\n"
    "101\tHypertension\tICD9CM\tx\t401.9\n"
    '102\tLong term use of "anticoagulants\tICD10CM\tx\tZ79.01\n'
    "103\tEssential hypertension\tSNOMED\tx\t59621000\n"
    "200\tmetformin 500 MG Oral Tablet\tRxNorm\tClinical Drug\t861007\n"
    "201\tQzxbrand\tRxNorm Extension\tBranded Drug\tOMOP1\n"
    "202\ttimolol\tRxNorm\tIngredient\t10600\n"
    "300\tGlucose\tLOINC\tx\t2345-7\n",
    "vocabulary/CONCEPT_ANCESTOR.csv": "ancestor_concept_id\tdescendant_concept_id\n202\t201\n",
    "vocabulary/CONCEPT_RELATIONSHIP.csv": "concept_id_1,concept_id_2,relationship_id\n101,103,Maps to\n",
}


def squeezed(files):
    return {name: "\n".join(line.strip(" ") for line in text.splitlines()) for name, text in files.items()}


@pytest.fixture
def export(folder):
    return folder(squeezed(CLINICAL | VOCABULARY))


def test_concept_ids_become_codes_and_products_ingredients(export, imported):
    patients, summary = imported("omop", export)
    stay, _, refill, last = patients["-7"]["visits"]
    assert (patients["-7"]["sex"], stay["date"], stay["age"]) == ("female", "2020-03-01", 70)
    assert stay["diagnoses"] == ["snomed:44054006", "snomed:59621000"]
    assert stay["medications"] == ["metformin", "timolol ophthalmic"]
    assert (refill["date"], refill["medications"]) == ("2020-07-01", ["metformin"])
    assert last["diagnoses"] == ["icd10:Z7901"]
    assert summary.dropped["refuted"] == 1


def test_labs_allergies_and_running_drugs(export, imported):
    patient = imported("omop", export)[0]["-7"]
    assert [visit["labs"] for visit in patient["visits"]] == [
        ["loinc:2345-7:high"],
        [],
        [],
        ["loinc:2345-7:low"],
    ]
    assert (patient["allergies"], patient["active_medications"]) == (["Penicillin"], ["metformin"])


def test_without_a_vocabulary_source_values_serve(folder, imported):
    patients, summary = imported("omop", folder(squeezed(CLINICAL)))
    stay = patients["-7"]["visits"][0]
    assert stay["diagnoses"] == ["icd10:E119", "omop:101"]
    assert stay["medications"] == ["metformin", "omop:201"]
    assert any("no table concept" in note for note in summary.notes)


def test_parquet_parts_with_typed_columns_give_the_same(export, imported):
    expected = imported("omop", export)
    for path in export.glob("*.csv"):
        part = export / path.stem.removesuffix("_001").removesuffix("_002") / f"part-{path.stem[-1]}.parquet"
        part.parent.mkdir(exist_ok=True)
        pl.read_csv(path, null_values="NULL", try_parse_dates=True).write_parquet(part)
        path.unlink()
    assert imported("omop", export) == expected


def test_a_missing_table_is_named(export, imported):
    (export / "PERSON.csv").unlink()
    with pytest.raises(InputError, match="no table person"):
        imported("omop", export)
