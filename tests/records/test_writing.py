from datetime import datetime

import orjson
import polars as pl

from rxlucid.records.cohort import Cohort
from rxlucid.records.writing import write_cohort

ODD = 'a "b"\\ {}\n,"labs":[] é'


def stated(record):
    return {key: value for key, value in record.items() if value is not None and (key, value) != ("labs", [])}


def test_json_holds_the_rows_of_the_frame_without_what_is_unknown(tmp_path):
    patients = {
        "patient_id": [ODD, "no visits", "3"],
        "allergies": [[ODD], [], None],
        "sex": [None, "male", None],
    }
    visits = {"patient": [0, 0, 2], "date": [None, datetime(2020, 1, 2, 3), None], "age": [0.5, 70.0, None]}
    events = {
        "visit": [0, 0, 0, 1, 1],
        "source": ["medication", "diagnosis", "medication", "lab", "medication"],
        "code": [ODD, "x", "b", "x", "b"],
    }
    cohort = Cohort.assemble(
        *map(pl.DataFrame, (patients, visits, events)), {"b": ODD, "x": "y", "unused": "z"}
    )
    write_cohort(cohort, tmp_path / "cohort.jsonl")
    written = [orjson.loads(line) for line in (tmp_path / "cohort.jsonl").read_bytes().splitlines()]
    rows = cohort.to_frame().to_dicts()
    assert written == [stated(row) | {"visits": list(map(stated, row["visits"]))} for row in rows]


def test_an_empty_cohort_is_an_empty_array(tmp_path):
    cohort = Cohort.assemble(pl.DataFrame({"patient_id": ["1"]}), pl.DataFrame(), pl.DataFrame())
    write_cohort(cohort.slice(1, 1), tmp_path / "cohort.json")
    assert orjson.loads((tmp_path / "cohort.json").read_bytes()) == []
