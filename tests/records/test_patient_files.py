import gzip
import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid import InputError, read_cohort, write_cohort

RECORDS = [
    {
        "patient_id": "007",
        "sex": "female",
        "allergies": [],
        "visits": [
            {
                "date": "2023-01-31",
                "age": 66,
                "diagnoses": ["0389"],
                "procedures": [],
                "medications": ["a, b"],
            },
            {
                "date": "2024-03-01",
                "age": 67.5,
                "diagnoses": ["E11.9"],
                "procedures": ["x"],
                "medications": [],
            },
        ],
    },
    {"patient_id": "p2", "allergies": ["PCN"], "active_medications": ["warfarin"], "visits": []},
    {
        "patient_id": "p3",
        "visits": [{"diagnoses": [], "procedures": [], "labs": ["k:low"], "medications": []}],
    },
]
LINES = [json.dumps(record) for record in RECORDS]
CLEAN = read_cohort(RECORDS).to_frame()


def read_text(tmp_path, text, name="patients.jsonl"):
    (tmp_path / name).write_text(text, newline="")
    return read_cohort(tmp_path / name)


def test_what_is_written_is_what_was_read(tmp_path):
    write_cohort(read_cohort(RECORDS), tmp_path / "out.jsonl.gz")
    assert [
        json.loads(line) for line in gzip.decompress((tmp_path / "out.jsonl.gz").read_bytes()).splitlines()
    ] == RECORDS


texts = st.text(min_size=1, max_size=6).filter(lambda text: text == text.strip()) | st.just('a","b":null')
visits = st.fixed_dictionaries(
    {},
    optional={
        "date": st.dates(date(1900, 1, 1), date(2200, 1, 1)),
        "age": st.integers(0, 110),
        "diagnoses": st.lists(texts, max_size=3),
        "medications": st.lists(texts, max_size=3),
    },
)


@settings(max_examples=40)
@given(
    st.lists(st.lists(visits, max_size=4), min_size=1, max_size=4),
    st.sampled_from(["jsonl", "json", "parquet"]),
)
def test_any_cohort_survives_any_format(tmp_path_factory, histories, kind):
    cohort = read_cohort([{"patient_id": i, "visits": one} for i, one in enumerate(histories)])
    path = tmp_path_factory.mktemp("cohort") / f"c.{kind}"
    write_cohort(cohort, path)
    assert read_cohort(path).to_frame().equals(cohort.to_frame())
    for history, written in zip(histories, cohort.to_frame()["visits"].to_list(), strict=True):
        dated = iter(sorted((visit for visit in history if "date" in visit), key=lambda visit: visit["date"]))
        expected = [next(dated) if "date" in visit else visit for visit in history]
        assert [visit["diagnoses"] for visit in written] == [visit.get("diagnoses", []) for visit in expected]


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("\ufeff" + "\r\n".join(LINES), "a.JSONL"),
        ("\r".join(LINES), "a.jsonl"),
        ("\n  \n".join(["", *LINES, ""]), "a.jsonl"),
        (json.dumps(RECORDS, indent=2), "a.json"),
        (json.dumps(RECORDS), "a.jsonl"),
        ("\n".join(LINES), "a.json"),
        ("\n".join(json.dumps(record, indent=1) for record in RECORDS), "a.jsonl"),
        ("\n".join(LINES).replace('"female"', '" F "').replace("66", '"66"'), "a.jsonl"),
        ("\n".join(LINES).replace("patient_id", "Patient ID").replace("diagnoses", "Diagnoses"), "a.jsonl"),
        ("\n".join(LINES).replace("2023-01-31", "31/01/2023").replace("2024-03-01", "1 Mar 2024"), "a.jsonl"),
    ],
)
def test_files_as_people_save_them(tmp_path, text, name):
    assert read_text(tmp_path, text, name).to_frame().equals(CLEAN)


def test_frames_are_read_like_records():
    assert read_cohort(CLEAN).to_frame().equals(CLEAN)
    assert read_cohort(pd.DataFrame(RECORDS)).to_frame().equals(CLEAN)
    typed = pl.DataFrame([{"patient_id": 1, "visits": [{"date": date(2024, 3, 1), "diagnoses": ["I10"]}]}])
    arrays = {
        "patient_id": np.int64(1),
        "visits": [{"date": pd.Timestamp("2024-03-01"), "diagnoses": np.array(["I10"])}],
    }
    assert read_cohort(typed).to_frame().equals(read_cohort(arrays).to_frame())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"patient_id": "q", "visits": [', "not valid JSON"),
        ("17", "the patient is 17, but should be an object"),
        ('{"visits": []}', "patient_id is missing"),
        ('{"patient_id": "p2", "visits": []}', "patient_id 'p2' is repeated"),
        ('{"patient_id": "q", "visits": [{"diagnoses": "I10"}]}', r"visits\[0\].diagnoses is \"I10\""),
        ('{"patient_id": "q", "visits": [{"diagnoses": [250.0]}]}', "Put it in quotes"),
        ('{"patient_id": "q", "visits": [{"diagnosis": ["I10"]}]}', "Did you mean 'diagnoses'"),
        ('{"patient_id": "q", "allergy": ["PCN"], "visits": []}', "Did you mean 'allergies'"),
        ('{"patient_id": "q", "visits": [{"allergies": ["PCN"]}]}', "belongs beside 'visits'"),
        ('{"patient_id": "q", "Home Meds": ["warfarin"], "visits": []}', "mean 'active_medications'"),
        ('{"patient_id": "q", "intolerances": "codeine", "visits": []}', "mean 'allergies'"),
        ('{"patient_id": "q", "visits": [{"rx": ["warfarin"]}]}', "mean 'medications'"),
        ('{"patient_id": "q", "visits": [{"current_meds": ["warfarin"]}]}', "belongs beside 'visits'"),
        ('{"patient_id": "q", "visits": [{"age": true}]}', r"visits\[0\].age is true"),
        ('{"patient_id": "q", "visits": [{"age": "old"}]}', "age is 'old'"),
        ('{"patient_id": "q", "visits": [{"age": -1}]}', "age is"),
        (
            json.dumps({"patient_id": "q", "visits": [{"medications": list(map(str, range(501)))}]}),
            "over 500",
        ),
        ('{"patient_id": "q", "sex": "2", "visits": []}', "sex is '2'"),
        ('{"patient_id": "q", "visits": [{"date": "2024-02-30"}]}', "is not a date"),
        ('{"patient_id": "q", "visits": [{"date": "03/04/2024"}]}', "day-first or month-first"),
        ('{"patient_id": "q", "visits": ' + "[" * 5000, "not valid JSON"),
        ('{"patient_id": "q", "visits": [' + "{}," * 10_000 + "{}]}", "at most 10000 items"),
    ],
    ids=lambda value: value[:50],
)
def test_bad_input_names_file_line_and_cause(tmp_path, line, message):
    with pytest.raises(InputError, match=rf"patients.jsonl, line 5: .*{message}"):
        read_text(tmp_path, "\n".join([*LINES, "", line]))


def test_another_name_for_a_list_is_passed_over_where_it_is_empty_or_the_list_is_there():
    visits = [{"diagnoses": ["I10"], "conditions": ["hypertension"], "drugs": []}]
    with pytest.warns(UserWarning, match="'conditions', 'drugs', 'problems'"):
        cohort = read_cohort({"patient_id": "p", "problems": ["gout"], "visits": visits})
    assert cohort.events["code"].to_list() == ["I10"]


def test_an_error_in_a_json_array_names_its_line(tmp_path):
    with pytest.raises(InputError, match="line 4: visits is missing"):
        read_text(tmp_path, f'[\n{LINES[0]},\n{LINES[1]},\n{{"patient_id": "q"}}\n]', "a.json")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"\n", "there are no patients"),
        ("a.json", b"[]", "there are no patients"),
        ("a.jsonl.gz", gzip.compress("\n".join(LINES).encode())[:-9], "not a whole gzip file"),
        ("a.parquet", b"PAR1", "not a whole Parquet file"),
        ("a.jsonl", LINES[0].encode("utf-16"), "not UTF-8"),
        ("a.csv", b"id,code", "import table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=message):
        read_cohort(tmp_path / name)


def test_unused_keys_are_named():
    with pytest.warns(UserWarning, match="'ward', 'zip'"):
        read_cohort({"patient_id": "q", "zip": "1", "visits": [{"ward": "A"}]})
