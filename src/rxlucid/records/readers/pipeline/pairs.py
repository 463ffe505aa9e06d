"""Counting pairs of row numbers."""

import numpy as np
import polars as pl

_SPAN = 2**32


def counted_pairs(pairs: pl.DataFrame, first: str, second: str) -> pl.DataFrame:
    """The distinct pairs of two UInt32 columns, in order, each with its number of `rows`."""
    # One number a pair sorts, and finds repeats, several times faster than two columns.
    packed = pairs[first].to_numpy().astype(np.uint64) * _SPAN + pairs[second].to_numpy()
    packed.sort()  # NumPy's sort takes half the time of Polars'.
    counted = pl.Series(packed).rle().struct.unnest()
    return counted.select(
        (pl.col("value") // _SPAN).cast(pl.UInt32).alias(first),
        (pl.col("value") % _SPAN).cast(pl.UInt32).alias(second),
        rows="len",
    )
