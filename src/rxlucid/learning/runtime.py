"""Where and how a network runs: device, threads and repeatable arithmetic."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch

from rxlucid.core.errors import InputError


@dataclass(frozen=True)
class Acceleration:
    """Ways to a faster step that pay on some hardware only. Weights and validation keep full precision."""

    mixed_precision: bool = False  # bfloat16, which needs no scaling of the loss.
    compiled: bool = False


def find_device(name: str) -> torch.device:
    """The named device, once it has shown that it can hold a tensor."""
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = f"the device {name!r} cannot be used ({str(error).splitlines()[0][:120]})"
        raise InputError(cause, fix="Use cpu, or cuda with a GPU build of PyTorch.") from None
    return device


@contextmanager
def training_runtime(seed: int, threads: int | None) -> Iterator[None]:
    """Seed PyTorch and set its threads, leaving the caller's own random state and settings as they were."""
    threads_before = torch.get_num_threads()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        torch.set_num_threads(threads or threads_before)
        torch.set_flush_denormal(True)  # Gradients that fade through many steps are otherwise very slow.
        try:
            yield
        finally:
            torch.set_flush_denormal(False)
            torch.set_num_threads(threads_before)
