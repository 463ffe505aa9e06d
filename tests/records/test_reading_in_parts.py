import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rxlucid
from rxlucid import InputError
from rxlucid.core.shares import Share
from rxlucid.records import cohort as cohorts
from rxlucid.records import shelf
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers import patient_texts, patients
from rxlucid.records.readers.patients import read_in_parts, read_share
from tests.recommend.toy import toy_patients

PATIENTS = toy_patients(40)


def records(cohort):
    return cohort.to_frame().to_dicts()


def tiny_parts(patch):
    """A patient a part, and all but the first on the disk."""
    patch.setattr(patients, "PART_LENGTH", 1)
    patch.setattr(shelf, "HELD_BYTES", 1)


def dated(*dates):
    return [{"patient_id": number, "visits": [{"date": date}]} for number, date in enumerate(dates)]


@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz", "a.json", "a.parquet"])
def test_parts_and_shares_make_up_the_file(name, tmp_path, monkeypatch):
    whole = rxlucid.read_cohort(PATIENTS)
    rxlucid.write_cohort(whole, tmp_path / name)
    tiny_parts(monkeypatch)
    monkeypatch.setattr(patient_texts, "_ROWS", 10)
    parts = list(read_in_parts(tmp_path / name))
    assert len(parts) == len(PATIENTS)
    assert records(Cohort.joined(parts)) == records(rxlucid.read_cohort(tmp_path / name)) == records(whole)
    shares = [records(read_share(tmp_path / name, Share(rank, 3))) for rank in range(3)]
    assert sorted(map(len, shares)) == [13, 13, 14]
    assert sorted(str(one) for share in shares for one in share) == sorted(map(str, records(whole)))


@pytest.mark.parametrize("form", ["a.jsonl", "a.parquet", "records", "cohort"])
def test_scattered_shares_each_get_part_of_any_block_or_cycle(form, tmp_path, monkeypatch):
    monkeypatch.setattr(patient_texts, "_ROWS", 50)
    numbered = dated(*[None] * 120)
    source = {"records": numbered, "cohort": rxlucid.read_cohort(numbered)}.get(form, tmp_path / form)
    if "." in form:
        rxlucid.write_cohort(rxlucid.read_cohort(numbered), source)
    shares = (read_share(source, Share(rank, 3, scattered=True)) for rank in range(3))
    places = [share.patients["patient_id"].cast(int).to_numpy() for share in shares]
    assert sorted(np.concatenate(places)) == list(range(120))
    for own in places:
        assert min(*np.bincount(own // 20, minlength=6), *np.bincount(own % 6, minlength=6)) >= 5


def test_a_share_does_not_parse_the_lines_of_another(tmp_path):
    (tmp_path / "a.jsonl").write_text(f"{json.dumps(PATIENTS[0])}\nbroken\n")
    assert len(read_share(tmp_path / "a.jsonl", Share(0, 2))) == 1
    with pytest.raises(InputError, match="line 2: not valid JSON"):
        read_share(tmp_path / "a.jsonl", Share(1, 2))


@pytest.mark.parametrize(
    ("last", "message"),
    [
        (PATIENTS[3], r"record 41: patient_id 'p3' is repeated \(first at 4\)"),
        ({"patient_id": "z", "visits": [{"age": 400}]}, "record 41: age is"),
        ({"patient_id": "z", "visits": [{"date": "03/04/2020"}]}, "record 41: .* day-first or month-first"),
    ],
)
def test_a_fault_in_the_last_part_comes_before_the_first_part(last, message, monkeypatch):
    tiny_parts(monkeypatch)
    with pytest.raises(InputError, match=message):
        read_in_parts([*PATIENTS, last])


DATES = [
    "03/04/2020",
    "25/04/2020",
    "04/25/2020",
    "05/05/2020",
    "2020-01-02",
    "3 May 2020",
    "Fri 03/04/2020",
    "31/31/2020",
    None,
]


@settings(max_examples=40)
@given(st.lists(st.sampled_from(DATES), min_size=1, max_size=5))
def test_the_whole_file_settles_day_and_month_wherever_it_is_cut(dates):
    def outcome():
        try:
            return Cohort.joined(list(read_in_parts(dated(*dates)))).visits["date"].to_list()
        except InputError:
            return "refused"

    in_one = outcome()
    with pytest.MonkeyPatch.context() as patch:
        tiny_parts(patch)
        assert outcome() == in_one


@pytest.mark.parametrize("before", ["", "Fri, "])
def test_a_late_date_decides_an_early_one(monkeypatch, before):
    tiny_parts(monkeypatch)
    for witness, month in (("25/04/2020", 4), ("04/25/2020", 3)):
        parts = read_in_parts(dated(f"{before}03/04/2020", before + witness))
        assert next(parts).visits["date"][0].month == month
    with pytest.raises(InputError, match="mix day-first and month-first"):
        read_in_parts(dated(f"{before}25/04/2020", f"{before}04/25/2020"))


def test_taking_patients_keeps_each_whole(monkeypatch):
    monkeypatch.setattr(cohorts, "PART_EVENTS", 50)
    whole, order = rxlucid.read_cohort(PATIENTS), np.random.default_rng(0).permutation(40)[:30]
    assert records(whole.take(order)) == [records(whole)[number] for number in order]
    assert not len(whole.take(order[:0]))


def test_a_json_document_has_a_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(patient_texts, "MAX_DOCUMENT_MB", 1)
    (tmp_path / "a.json").write_text(json.dumps(toy_patients(3000), indent=1))
    with pytest.raises(InputError, match=r"limit of 1 MB.*one patient a line"):
        rxlucid.read_cohort(tmp_path / "a.json")
