from datetime import date, datetime

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid.core.dates import DateError, parse_dates

SPELLINGS = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%Y%m%d",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d.%m.%Y",
    "%d %b %Y",
    "%B %d, %Y",
    "%d%b%Y",
]


@settings(max_examples=60)
@given(st.lists(st.dates(date(1900, 1, 1), date(2210, 1, 1)), max_size=4), st.sampled_from(SPELLINGS))
def test_any_spelling_reads_back(days, spelling):
    days = [*days, date(2024, 1, 31)]
    assert parse_dates(pl.Series([day.strftime(spelling) for day in days])).dt.date().to_list() == days


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2024-03-01T23:30:00-05:00", datetime(2024, 3, 2, 4, 30)),
        ("2024-03-01 08:15:30.250Z", datetime(2024, 3, 1, 8, 15, 30)),
        ("3/31/2024 12:05 am", datetime(2024, 3, 31, 0, 5)),
        ("2024-03", datetime(2024, 3, 1)),
        ("2024", datetime(2024, 1, 1)),
        (" ", None),
    ],
)
def test_times_and_partial_dates(text, expected):
    assert parse_dates(pl.Series([text])).to_list() == [expected]


@pytest.mark.parametrize(
    "texts", [["03/04/2024"], ["13/01/2024", "01/13/2024"], ["01/02/24"], ["45352"], ["soon"]]
)
def test_what_cannot_be_told_is_refused(texts):
    with pytest.raises(DateError) as raised:
        parse_dates(pl.Series(["2024-01-01", *texts]))
    assert raised.value.position == 1


def test_a_stated_order_settles_it():
    assert parse_dates(pl.Series(["03/04/2024"]), "day-first")[0] == datetime(2024, 4, 3)


@pytest.mark.parametrize(
    "text",
    ["15SEP2024:14:30:00", "15-SEP-2024 02.30.00.000000 PM", "20240915143000", "Sunday, Sept 15, 2024 14:30"],
)
def test_times_as_sas_oracle_and_hl7_write_them(text):
    assert parse_dates(pl.Series([text])).to_list() == [datetime(2024, 9, 15, 14, 30)]
