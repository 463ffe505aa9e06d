"""Batches that are built when they are asked for, so that memory does not grow with the data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import is_dataclass, replace
from typing import Any, Generic, Protocol, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

Plan = TypeVar("Plan")
Item = TypeVar("Item", covariant=True)

HOST_BYTES = 2**30
DEVICE_SHARE = 0.6  # Of a GPU's free memory; the rest is for the step itself.
_NARROWER = {torch.int64: (torch.int16, torch.int32), torch.float32: (torch.float16,)}


class Batches(Protocol[Item]):
    """A list will do."""

    def __len__(self) -> int: ...

    def __getitem__(self, number: int, /) -> Item: ...


class OnDemand(Generic[Plan, Item]):
    """`build` of each plan. Those that are built first are kept, up to `room` bytes."""

    def __init__(self, plans: Sequence[Plan], build: Callable[[Plan], Item], room: int = 0) -> None:
        self._plans, self._build, self._room = plans, build, room
        self._kept: dict[int, object] = {}

    def __len__(self) -> int:
        return len(self._plans)

    def __getitem__(self, number: int) -> Item:
        if number in self._kept:
            return cast(Item, _mapped(self._kept[number], _Packed, _Packed.unpacked))
        item = self._build(self._plans[number])
        if self._room > 0:
            self._kept[number] = _mapped(item, Tensor, _Packed)
            self._room -= _size(self._kept[number])
        return item

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))


def room_on(device: torch.device) -> int:
    """The bytes that an epoch's batches may keep there."""
    return int(torch.cuda.mem_get_info(device)[0] * DEVICE_SHARE) if device.type == "cuda" else HOST_BYTES


class _Packed:
    """A tensor in the narrowest type that holds it exactly."""

    def __init__(self, tensor: Tensor) -> None:
        self.dtype = tensor.dtype
        narrowed = (tensor.to(dtype) for dtype in _NARROWER.get(tensor.dtype, ()))
        self.values = next((one for one in narrowed if one.to(self.dtype).equal(tensor)), tensor)
        self.nbytes = self.values.nbytes

    def unpacked(self) -> Tensor:
        return self.values.to(self.dtype)


def _mapped(value: object, kind: type, change: Callable[[Any], object]) -> object:
    """With each value of this kind changed, inside any tuples and dataclasses."""
    if isinstance(value, kind):
        return change(value)
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: _mapped(part, kind, change) for name, part in vars(value).items()})
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_mapped(part, kind, change) for part in value)
    return value


def _size(value: object) -> int:
    """Of the arrays in tuples and dataclasses. Any other object is taken to be shared between batches."""
    if isinstance(value, _Packed | np.ndarray):
        return value.nbytes
    if is_dataclass(value):
        value = tuple(vars(value).values())
    return sum(map(_size, value)) if isinstance(value, tuple) else 0
