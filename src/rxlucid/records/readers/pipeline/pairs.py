"""Counting pairs of row numbers."""

import numpy as np
import polars as pl


def counted_pairs(pairs: pl.DataFrame) -> pl.DataFrame:
    """The distinct rows of two UInt32 columns without nulls, in order, each with its number of `rows`."""
    # One number a pair sorts, and finds repeats, several times faster than two columns.
    first, second = pairs.get_columns()
    packed = first.to_numpy().astype(np.uint64)
    packed <<= 32
    packed |= second.to_numpy()
    packed.sort()
    is_new = np.ones(len(packed), dtype=np.bool_)
    is_new[1:] = packed[1:] != packed[:-1]
    rows = np.diff(np.flatnonzero(is_new).astype(np.uint32), append=np.uint32(len(packed)))
    packed = packed[is_new]
    return pl.DataFrame(
        {first.name: (packed >> 32).astype(np.uint32), second.name: packed.astype(np.uint32), "rows": rows}
    )
