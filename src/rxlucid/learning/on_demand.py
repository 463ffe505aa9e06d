"""Batches that are built when they are asked for, so that memory does not grow with the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np
import torch

Plan = TypeVar("Plan")
Item = TypeVar("Item", covariant=True)

HOST_BYTES = 512 * 2**20
DEVICE_SHARE = 0.6  # Of a GPU's free memory; the rest is for the step itself.


class Batches(Protocol[Item]):
    """A list will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Item: ...


class OnDemand(Generic[Plan, Item]):
    """`build` of each plan. Those that are built first are kept, up to `room` bytes."""

    def __init__(self, plans: Sequence[Plan], build: Callable[[Plan], Item], room: int = 0) -> None:
        self._plans, self._build, self._room = plans, build, room
        self._kept: dict[int, Item] = {}

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, number: int) -> Item:
        if number in self._kept:
            return self._kept[number]
        item = self._build(self._plans[number])
        if self._room > 0:
            self._kept[number] = item
            self._room -= _size(item)
        return item

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


def room_on(device: torch.device) -> int:
    """The bytes that an epoch's batches may keep there."""
    return int(torch.cuda.mem_get_info(device)[0] * DEVICE_SHARE) if device.type == "cuda" else HOST_BYTES


def _size(value: object) -> int:
    """Of the arrays in tuples and dataclasses. Any other object is taken to be shared between batches."""
    if isinstance(value, torch.Tensor | np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        value = tuple(vars(value).values())
    return sum(map(_size, value)) if isinstance(value, tuple) else 0
