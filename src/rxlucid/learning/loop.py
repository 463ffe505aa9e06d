"""The epoch loop: weight averaging, selection on validation data, early stopping and resuming."""

import math
import time
import warnings
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from pydantic import BaseModel
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from rxlucid.learning.checkpoint import Checkpoint, Tensors
from rxlucid.learning.on_demand import Batches
from rxlucid.learning.optimizer import AdamW
from rxlucid.learning.ranks import copy_from_first, own_share
from rxlucid.learning.runtime import Acceleration

Batch = TypeVar("Batch")


@dataclass(frozen=True)
class Schedule:
    epochs: int
    learning_rate: float
    weight_decay: float = 0.0
    betas: tuple[float, float] = (0.9, 0.999)
    averaging: float = 0.0  # Validate and keep a moving average of the weights, with this decay a step.
    patience: int | None = None  # Stop after this many epochs without a clear gain.
    warmup: float | None = None  # The rate rises over this share of the steps, then falls in a line to 0.
    most_gradient: float | None = None  # A gradient with a larger norm is scaled down to it.


class Progress(BaseModel):
    """How far a training has come."""

    max_epochs: int
    epochs: int = 0
    resumed_from: int = 0
    best_epoch: int = 0
    best_error: float | None = None
    last_clear_gain: int = 0
    share_of_epoch: float = 0.0
    seconds: float = 0.0  # In training steps; validation is left out.


class _Objective(nn.Module, Generic[Batch]):
    """The loss as a module's output, which is what DistributedDataParallel watches."""

    def __init__(
        self, network: nn.Module, loss: Callable[[Batch], Tensor], acceleration: Acceleration
    ) -> None:
        super().__init__()
        self.network, self.mixed = network, acceleration.mixed_precision
        self.device_type = next(network.parameters()).device.type
        self.loss = torch.compile(loss, dynamic=True) if acceleration.compiled else loss

    def forward(self, batch: Batch) -> Tensor:
        with torch.autocast(self.device_type, torch.bfloat16) if self.mixed else nullcontext():
            loss = self.loss(batch)
        if own_share().count > 1:  # The ranks wait for each other's gradient of every weight, used or not.
            loss = loss + 0 * torch.stack([weight.view(-1)[0] for weight in self.network.parameters()]).sum()
        return loss


class Trainer(Generic[Batch]):
    """Trains `network` in place and leaves it with the weights of its best epoch.

    Ranks have batches of their own and share their gradients; `validation_error` must be the same for all.
    """

    CLEAR_GAIN = 3e-4  # As a share of the validation error.

    def __init__(
        self,
        network: nn.Module,
        schedule: Schedule,
        loss: Callable[[Batch], Tensor],
        validation_error: Callable[[], float],
        acceleration: Acceleration,
    ) -> None:
        self.network, self.schedule, self.validation_error = network, schedule, validation_error
        self.loss: nn.Module = _Objective(network, loss, acceleration)
        if own_share().count > 1:
            # The buffers are large, and every rank has counted the same into them.
            with warnings.catch_warnings():  # Earlier releases of PyTorch lack the option's new name.
                warnings.filterwarnings("ignore", "`broadcast_buffers` is deprecated")
                self.loss = DistributedDataParallel(self.loss, broadcast_buffers=False, init_sync=False)
        self.weights: Tensors = dict(network.named_parameters())
        self.average, self.best = _copied(self.weights), _copied(self.weights)
        self.progress = Progress(max_epochs=schedule.epochs)
        self.optimizer = AdamW(self.weights, schedule.betas, schedule.weight_decay)
        self.state = {
            "weights": self.weights,
            "average": self.average,
            "best": self.best,
        } | self.optimizer.state

    def run(
        self,
        batches: Batches[Batch],
        seed: int,
        checkpoint: Checkpoint | None = None,
        watch: Callable[[Progress], None] | None = None,
    ) -> Progress:
        share, steps = own_share(), steps_an_epoch(batches)
        checkpoint = checkpoint if share.rank == 0 else None
        if checkpoint:
            self._resume(checkpoint)
        copy_from_first(tensor for group in self.state.values() for tensor in group.values())
        self.progress = Progress(**share.gather_json(self.progress.model_dump())[0])
        while not self._finished():
            self._train_epoch(batches, steps, seed, watch)
            self._validate()
            if checkpoint:
                checkpoint.save(self.state, self.progress.model_dump_json())
        _assign(self.weights, self.best)
        self.network.eval()
        return self.progress

    def _finished(self) -> bool:
        stalled = self.progress.epochs - self.progress.last_clear_gain
        return self.progress.epochs >= self.schedule.epochs or stalled >= (self.schedule.patience or math.inf)

    def _train_epoch(
        self, batches: Batches[Batch], steps: int, seed: int, watch: Callable[[Progress], None] | None
    ) -> None:
        started, progress = time.perf_counter(), self.progress
        torch.manual_seed(seed * 100_003 + progress.epochs)  # So that a resumed run needs no random state.
        self.network.train()
        for done, index in enumerate(torch.randperm(steps).tolist(), start=1):
            share_done = (progress.epochs + (done - 0.5) / steps) / self.schedule.epochs
            # Early on the average follows the weights closely, so that it forgets the random start.
            pull = max(1 - self.schedule.averaging, 4 / (progress.epochs * steps + done + 3))
            self.step(batches[index % len(batches)], share_done, pull)
            if watch:
                progress.share_of_epoch = done / steps
                watch(progress)
        next(iter(self.average.values())).sum().item()  # Waits for a GPU, so that the time is true.
        progress.epochs += 1
        progress.seconds += time.perf_counter() - started

    def step(self, batch: Batch, share_done: float, pull: float) -> None:
        """Nothing here reads a tensor's value, so a GPU never waits for the host."""
        torch.autograd.backward(self.loss(batch))
        height = 1.0
        if warmup := self.schedule.warmup:
            height = min(share_done / warmup, (1 - share_done) / (1 - warmup))
        if self.schedule.most_gradient:
            nn.utils.clip_grad_norm_(self.weights.values(), self.schedule.most_gradient, foreach=True)
        self.optimizer.step(self.schedule.learning_rate * height)
        with torch.no_grad():
            torch._foreach_lerp_(list(self.average.values()), list(self.weights.values()), pull)

    def _validate(self) -> None:
        training_weights, progress = _copied(self.weights), self.progress
        _assign(self.weights, self.average)
        self.network.eval()
        with torch.no_grad():
            error = self.validation_error()
        _assign(self.weights, training_weights)
        if not math.isfinite(error):
            raise FloatingPointError(f"training diverged in epoch {progress.epochs}")
        if progress.best_error is None or error < progress.best_error * (1 - self.CLEAR_GAIN):
            progress.last_clear_gain = progress.epochs
        if progress.best_error is None or error < progress.best_error:
            progress.best_error, progress.best_epoch = error, progress.epochs
            _assign(self.best, self.average)

    def _resume(self, checkpoint: Checkpoint) -> None:
        if (saved := checkpoint.load()) is None:
            return
        groups, progress = saved
        for name, tensors in self.state.items():
            _assign(tensors, groups[name])
        self.progress = Progress.model_validate_json(progress)
        self.progress.resumed_from = self.progress.epochs


def steps_an_epoch(batches: Batches[object]) -> int:
    """Ranks step together, so one with fewer batches takes some twice."""
    return int(max(own_share().gather_json(len(batches))))


def _copied(tensors: Tensors) -> Tensors:
    return {name: tensor.detach().clone() for name, tensor in tensors.items()}


def _assign(targets: Tensors, values: Tensors) -> None:
    with torch.no_grad():
        for name, target in targets.items():
            target.copy_(values[name])
