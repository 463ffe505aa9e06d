"""Index arithmetic for lists of lists that are held as one flat array."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]
T = TypeVar("T")


def offsets_of(lengths: Ints | Flags) -> Ints:
    """List i runs from offsets[i] up to offsets[i + 1]."""
    offsets = np.zeros(len(lengths) + 1, dtype=np.int64)
    lengths.cumsum(out=offsets[1:])
    return offsets


def offsets_by(owner: Ints, count: int) -> Ints:
    """The offsets of items that are sorted by their owner."""
    return offsets_of(np.bincount(owner, minlength=count))


def spread(starts: Ints, stops: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) with starts[i] <= j < stops[i], in order."""
    lengths = stops - starts
    owner = np.arange(len(lengths)).repeat(lengths)
    places = (stops - lengths.cumsum()).take(owner)
    places += np.arange(len(owner))
    return owner, places


def members(offsets: Ints, lists: Ints) -> tuple[Ints, Ints]:
    """Every (i, j) where j is the place of an item of list lists[i]."""
    return spread(offsets[lists], offsets[lists + 1])


def grouped(items: list[T], offsets: Ints) -> list[list[T]]:
    return [items[start:stop] for start, stop in pairwise(offsets.tolist())]


def concatenated(parts: Sequence[T]) -> T:
    """Dataclasses of arrays, as one."""
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return parts[0] if len(parts) == 1 else type(parts[0])(*map(np.concatenate, columns))


def stable_order(keys: Ints, bound: int) -> Ints:
    # NumPy sorts keys of 16 bits or fewer in linear time.
    return np.argsort(keys.astype(np.min_scalar_type(bound)), kind="stable")


def starts_run(keys: np.ndarray) -> Flags:
    """Where a key differs from the one before it."""
    starts = np.ones(len(keys), dtype=bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def distinct(keys: Ints) -> Ints:
    """Sorted and without repeats; several times as fast as np.unique, which hashes."""
    keys = np.sort(keys)
    return keys.compress(starts_run(keys))


def numbered(keys: Ints, bound: int) -> tuple[Ints, Ints]:
    """The distinct keys in order, and each key's position among them."""
    if bound > 16 * len(keys):
        values = distinct(keys)
        return values, np.searchsorted(values, keys)
    is_present, positions = np.zeros(bound, dtype=bool), np.empty(bound, dtype=np.int64)
    is_present[keys] = True
    values = np.flatnonzero(is_present)
    positions[values] = np.arange(len(values))
    return values, positions[keys]


def runs(offsets: Ints, size: float) -> Iterator[tuple[int, int]]:
    """Cut the lists into consecutive runs of about `size` items."""
    cuts = np.flatnonzero(starts_run(offsets[:-1] // size))
    return pairwise([*cuts.tolist(), len(offsets) - 1])
