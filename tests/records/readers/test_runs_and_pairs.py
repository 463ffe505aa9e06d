from collections import Counter

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from rxlucid.core.frames import distinct_values, first_of_runs
from rxlucid.records.readers.pipeline.pairs import counted_pairs

CELLS = st.sampled_from([None, "", "a"])
NUMBERS = st.sampled_from([0, 1, 2**31, 2**32 - 1])


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(CELLS, CELLS)))
def test_the_firsts_of_runs_spread_back_to_every_row(cells):
    rows = pl.DataFrame(cells, {"one": pl.String, "two": pl.String}, orient="row")
    firsts, run = first_of_runs(rows, "one", "two")
    assert firsts[run].rows() == cells
    assert all(above != below for above, below in zip(firsts.rows(), firsts.rows()[1:], strict=False))
    assert sorted(distinct_values(rows["one"])) == sorted(set(rows["one"]) - {None})


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.tuples(NUMBERS, NUMBERS)))
def test_pairs_are_counted_in_order(pairs):
    rows = pl.DataFrame(pairs, {"one": pl.UInt32, "two": pl.UInt32}, orient="row")
    counted = counted_pairs(rows, "one", "two")
    assert counted.rows() == [(*pair, count) for pair, count in sorted(Counter(pairs).items())]
