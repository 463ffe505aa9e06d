import numpy as np
import pytest

from rxlucid import InputError, read_cohort
from rxlucid.records.code_names import icd_titles
from rxlucid.records.codes import Source, parse_code, usual_icd_version
from rxlucid.records.splits import read_splits, split_four_one_one


@pytest.mark.parametrize(
    ("text", "source", "title"),
    [
        ("E11", Source.DIAGNOSIS, "Type 2 diabetes mellitus"),
        ("icd10:e11.9", Source.DIAGNOSIS, "Type 2 diabetes mellitus without complications"),
        ("428.0", Source.DIAGNOSIS, "Congestive heart failure, unspecified"),
        ("250", Source.DIAGNOSIS, "Diabetes mellitus"),
        ("icd9:V5861", Source.DIAGNOSIS, "Long-term (current) use of anticoagulants"),
        ("E849.0", Source.DIAGNOSIS, "Home accidents"),
        ("E84.0", Source.DIAGNOSIS, "Cystic fibrosis with pulmonary manifestations"),
        ("96.04", Source.PROCEDURE, "Insertion of endotracheal tube"),
        ("44054006", Source.DIAGNOSIS, None),
        ("99213", Source.PROCEDURE, None),
    ],
)
def test_titles(text, source, title):
    assert icd_titles([parse_code(text, source)]) == [title]


def test_a_code_of_both_versions_follows_the_cohort():
    assert (
        parse_code("V5861", Source.DIAGNOSIS, usual_icd_version(["4019", "4280", "V5861"])).system == "icd9"
    )
    assert parse_code("E871", Source.DIAGNOSIS, usual_icd_version(["I10", "E871"])).system == "icd10"


def cohort_of(ids):
    return read_cohort([{"patient_id": one, "visits": []} for one in ids])


def test_split_is_four_one_one_in_any_row_order():
    labels = split_four_one_one(cohort_of(range(600)))
    assert list(np.bincount(labels)) == [400, 100, 100]
    assert list(split_four_one_one(cohort_of(range(599, -1, -1)))) == list(labels[::-1])


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,train\nb,valid\na,test", "line 4: patient 'a' is in two splits"),
        ("a,train", "such as 'b'"),
        ("a,x", "line 2"),
    ],
)
def test_a_bad_splits_file(tmp_path, rows, message):
    (tmp_path / "splits.csv").write_text(f"patient_id,split\n{rows}")
    with pytest.raises(InputError, match=message):
        read_splits(tmp_path / "splits.csv", cohort_of("ab"))
