"""Training in several processes that `torchrun` started. In one process, all of this does nothing."""

import gc
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import import_module
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, distributed

from rxlucid.core.errors import InputError
from rxlucid.core.shares import ALONE, Share

Numbers = TypeVar("Numbers", Tensor, np.ndarray)

_share: ContextVar[Share] = ContextVar("share", default=ALONE)


def own_share() -> Share:
    return _share.get()


@contextmanager
def joined(device: str) -> Iterator[str]:
    """Join the other ranks, and give this one's device: `cuda` is a GPU for each rank of a machine."""
    if "WORLD_SIZE" not in os.environ:
        raise InputError("this process was not started by torchrun", fix="Leave `distributed` out.")
    if device == "cuda" and torch.cuda.is_available():
        device = f"cuda:{os.environ['LOCAL_RANK']}"
        torch.cuda.set_device(device)
    starts_group = not distributed.is_initialized()
    if starts_group:
        import_module("torch.distributed.nn")  # Imported later, its default arguments would hold the group.
        distributed.init_process_group("cpu:gloo,cuda:nccl" if device.startswith("cuda:") else "gloo")
    before = _share.set(Share(distributed.get_rank(), distributed.get_world_size(), _gather))
    try:
        yield device
    finally:
        _share.reset(before)
        if starts_group:
            # A finished trainer holds the group. Its threads would outlive Python, and can abort the process.
            gc.collect()
            distributed.destroy_process_group()


def summed(numbers: Numbers) -> Numbers:
    """Add every other rank's numbers to these, in place."""
    if own_share().count > 1:
        with _together():
            distributed.all_reduce(torch.as_tensor(numbers))
    return numbers


def total(count: int) -> int:
    return int(summed(np.array([count], dtype=np.int64))[0])


def copy_from_first(tensors: Iterable[Tensor]) -> None:
    if own_share().count > 1:
        for tensor in tensors:
            distributed.broadcast(tensor.detach(), 0)


@contextmanager
def _together() -> Iterator[None]:
    """A rank that meets bad input leaves, and the others' tracebacks would bury its message."""
    try:
        yield
    except RuntimeError as error:
        if "by peer" not in str(error):  # Gloo has no class of error for a closed connection.
            raise
        cause = f"rank {own_share().rank} stops because another rank did"
        raise InputError(cause, fix="See that rank's message.") from error


def _gather(own: bytes) -> list[bytes]:
    # PyTorch's own gathering of objects would unpickle what other machines send.
    share = own_share()
    lengths = summed(np.eye(1, share.count, share.rank, dtype=np.int64)[0] * len(own))
    padded = torch.frombuffer(bytearray(own.ljust(lengths.max() + 1)), dtype=torch.uint8)
    everyones = [torch.empty_like(padded) for _ in lengths]
    with _together():
        distributed.all_gather(everyones, padded)
    return [one[:length].numpy().tobytes() for one, length in zip(everyones, lengths, strict=True)]
