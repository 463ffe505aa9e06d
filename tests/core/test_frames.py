from dataclasses import replace

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid import InputError
from rxlucid.core.frames import open_tables

PLAIN = ["", "a", "b c", "NA", "é", "#1", '""', '"NA"', '"a,b;c|d"', '"a""b"', '""""']
ODD = [" a", "a ", "a\xa0", '" a"', '"a\nb"', 'a"b', '"a', '"a"b', "a\rb", "\t", "\x1c", "x,y;z|w", "\n"]


def read(table):
    try:
        return table.read({"two": 1, "three": 2}, ["NA"]).rows()
    except InputError as error:
        return str(error)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    rows=st.lists(st.lists(st.sampled_from(PLAIN * 8 + ODD), min_size=3, max_size=3), max_size=3),
    separator=st.sampled_from(",;|\t"),
    ending=st.sampled_from(["\n", "\r\n"]),
    start=st.sampled_from(["", "\ufeff"]),
    is_ended=st.booleans(),
)
def test_a_small_file_reads_as_the_row_reader_reads_it(
    tmp_path_factory, rows, separator, ending, start, is_ended
):
    path = tmp_path_factory.mktemp("small") / "a.csv"
    lines = map(separator.join, [["one", "two", "three"], *rows])
    path.write_bytes((start + ending.join(lines) + ending * is_ended).encode())
    (table,) = open_tables(path, ["one", "two"])
    assert read(table) == read(replace(table, by_rows=True))


def test_a_regular_file_is_not_read_by_rows(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text('one,two,three\n1,"a, b",NA\n2,,\n')
    monkeypatch.delattr("rxlucid.core.frames.TextTable._row_batches")
    assert read(open_tables(tmp_path / "a.csv")[0]) == [(2, "a, b", None), (3, None, None)]


def numbers(tmp_path, separator, cells):
    (tmp_path / "a.csv").write_text(f"test{separator}value\n")
    rows = pl.DataFrame([cell.split() for cell in cells], ["test", "value"], orient="row")
    table = open_tables(tmp_path / "a.csv", ["test", "value"])[0]
    return table.numbers(rows.with_row_index("line", 2), ["value"], ["test"])["value"].to_list()


@pytest.mark.parametrize(
    ("separator", "cells", "values"),
    [
        (",", ["a 1,200", "b 6.1", "c <0.01", "d high", "e 2,50,000"], [1200, 6.1, 0.01, None, 250_000]),
        (",", ["a 1,200", "a 95.5", "b 6,1", "b 4,125"], [1200, 95.5, 6.1, 4.125]),
        (",", ["a 1.200,5", "b 1,200.5", "c 0,125"], [1200.5, 1200.5, 0.125]),
        (";", ["a 1,200", "b 6,1", "c 250.000"], [1.2, 6.1, 250_000]),
        (";", ["a 1,200", "b 6.1", "c ３０"], [1200, 6.1, 30]),
    ],
)
def test_a_number_is_read_as_its_neighbours_are_written(tmp_path, separator, cells, values):
    assert numbers(tmp_path, separator, cells) == values


@pytest.mark.parametrize(
    ("separator", "cells"),
    [(",", ["a 1,200", "b 6,1"]), (",", ["a 1.200", "a 6,1", "a 6.1"]), (";", ["a 1,200", "b 95"])],
)
def test_a_factor_of_a_thousand_is_never_guessed(tmp_path, separator, cells):
    with pytest.raises(InputError, match=r"2.*'1.200' could have decimals or thousands"):
        numbers(tmp_path, separator, cells)
