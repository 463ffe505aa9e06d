"""Counting pairs of row numbers."""

import numpy as np
import polars as pl

_SPAN = 2**32


def counted_pairs(pairs: pl.LazyFrame, first: str, second: str) -> pl.LazyFrame:
    """The distinct pairs of two UInt32 columns, in order, each with its number of `rows`."""
    # One number a pair sorts, and finds repeats, several times faster than two columns.
    packed = pairs.select(pl.col(first).cast(pl.UInt64) * _SPAN + pl.col(second)).collect().to_series()
    packed = pl.Series(np.sort(packed.to_numpy()))  # NumPy's sort takes half the time of Polars'.
    counted = packed.rle().struct.unnest()
    return counted.lazy().select(
        (pl.col("value") // _SPAN).cast(pl.UInt32).alias(first),
        (pl.col("value") % _SPAN).cast(pl.UInt32).alias(second),
        rows="len",
    )
