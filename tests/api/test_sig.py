import pandas as pd
import polars as pl
import pytest

from rxlucid import InputError, simplify

LABELS = ["Take 1 capsule 2 times a day.", None, "Take 2 tablets daily."]
COLUMNS = {
    "Sig": ["1 bid", None, "2 tabs daily"],
    "Drug": ["omeprazole capsule", None, None],
    "Qty": [60, 5, 10],
}


@pytest.mark.parametrize("frame", [pl.DataFrame, pd.DataFrame])
def test_frames(frame):
    results = simplify(frame(COLUMNS))
    assert [result.text for result in results] == LABELS
    assert [result.days_supply for result in results] == [30, None, 5]


def test_paths_records_and_series(tmp_path):
    pl.DataFrame(COLUMNS).rename({"Sig": "how"}).write_excel(tmp_path / "orders.xlsx")
    assert [result.text for result in simplify(tmp_path / "orders.xlsx", column="how")] == LABELS
    records = [{"text": "1 bid", "drug": "omeprazole capsule"}, None, "2 tabs daily"]
    assert [result.text for result in simplify(records)] == LABELS
    assert [result.ok for result in simplify(pd.Series(["1 tab bid", None]))] == [True, False]


@pytest.mark.parametrize(
    "record",
    [
        5,
        {"sig": "1 bd"},
        {"text": 5},
        {"text": "1 bd", "locale": "fr"},
        {"text": "1 bd", "quantity": "lots"},
        {"text": "1 bd", "drug": 5},
    ],
)
def test_a_bad_record_is_review(record):
    bad, good = simplify([record, "1 tab bid"])
    assert ([problem.cause for problem in bad.problems], good.ok) == (["bad_row"], True)


@pytest.mark.parametrize("options", [{"locale": "fr"}, {"quantity": -3}, {"weight": 0}, {"engine": "x"}])
def test_a_bad_option_is_an_error(options):
    with pytest.raises(InputError):
        simplify("1 tab bid", **options)
