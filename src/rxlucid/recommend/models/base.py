"""What every recommendation model provides."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Literal, Self, TypeVar

import numpy as np
import torch
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from torch import Tensor, nn

from rxlucid.core.errors import InputError
from rxlucid.core.ragged import Ints
from rxlucid.learning.loop import Schedule
from rxlucid.learning.on_demand import Batches
from rxlucid.learning.ranks import own_share
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.operations import Prescribed, cross_entropy
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source
from rxlucid.records.cohort import Cohort

PAPER_SOURCES = (Source.DIAGNOSIS, Source.PROCEDURE, Source.MEDICATION)
NONE = -1  # In Evidence: no one code, or no one visit.


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: PositiveInt = 40
    batch_size: PositiveInt = 128  # Patients.
    learning_rate: PositiveFloat = 3e-3
    width: PositiveInt = 64
    sources: tuple[Source, ...] = PAPER_SOURCES  # The kinds of code in its vocabulary.
    without: tuple[str, ...] = ()  # The parts that an ablation takes out.

    def fitted_to(self, patients: int) -> Self:
        """A small cohort gets smaller batches, so that an epoch still has enough steps."""
        return self.model_copy(update={"batch_size": min(self.batch_size, max(patients // 32, 8))})


@dataclass(frozen=True)
class Batch:
    """Some visits to score, a row each. NumPy fields stay on the host; tensors follow the network."""

    visits: Ints

    def to(self, like: Tensor) -> Self:
        moved: dict[str, Any] = {
            name: value.to(like.device, like.dtype if value.is_floating_point() else None)
            for name, value in vars(self).items()
            if isinstance(value, Tensor)
        }
        return dataclasses.replace(self, **moved)


@dataclass(frozen=True)
class Evidence:
    """The terms of some logits: with its drug's baseline, the contributions of a pair add up to its logit."""

    pair: Ints  # Which of the (row, drug) pairs that were asked about.
    source: np.ndarray  # A position in Source.
    term: Ints
    visit: np.ndarray  # Counted from the patient's first.
    contribution: np.ndarray
    # For each contribution, its place in `source`, `term` and `visit`, where many share one. Else its own.
    cause: Ints | None = None

    def causes_of(self, contributions: Ints) -> Ints:
        return contributions if self.cause is None else self.cause.take(contributions)


Explainer = Callable[[Ints, Ints], Evidence]  # Rows and drugs to the terms of their logits.
B = TypeVar("B", bound=Batch)
S = TypeVar("S", bound=Settings)


class Network(nn.Module, ABC, Generic[S, B]):
    settings_type: ClassVar[type[Settings]]
    parts: ClassVar[tuple[str, ...]] = ()  # What `Settings.without` can name.
    uses_categories: ClassVar[bool] = False
    selected_by: ClassVar[Literal["cross_entropy", "pr_auc", "jaccard"]] = "pr_auc"
    # Large buffers that a row only sums some lines of. Single precision gives those the same in any batch.
    row_tables: ClassVar[tuple[str, ...]] = ()
    most_visits: ClassVar[int | None] = None  # Of one patient, where more would take gigabytes or minutes.
    anchor: Tensor  # Has the device and precision of the weights.

    def __init__(self, vocabulary: Vocabulary, settings: S) -> None:
        super().__init__()
        self.vocabulary, self.settings = vocabulary, settings
        self.register_buffer("anchor", torch.zeros(()), persistent=False)

    @classmethod
    def default_settings(cls, patients: int, has_procedures: bool, preset: str | None) -> Settings:
        if preset:
            raise InputError("this model has no presets", fix="Use --preset with --model premier.")
        return cls.settings_type.model_validate({}).fitted_to(patients)

    @property
    def threshold(self) -> float | None:
        """The published rule for a list. Without one, a model is calibrated and its decoding is tuned."""
        return 0.5

    @property
    def patients_a_step(self) -> int:
        """In this process: the ranks of a distributed training make up one batch between them."""
        return -(-self.settings.batch_size // own_share().count)

    def check_lengths(self, cohort: Cohort) -> None:
        if self.most_visits is None:
            return
        lengths = np.diff(cohort.visit_offsets)
        if len(over := np.flatnonzero(lengths > self.most_visits)):
            patient = f"patient {cohort.patients['patient_id'][int(over[0])]!r}"
            cause = (
                f"{patient} has {lengths[over[0]]:,} visits, over this model's limit of {self.most_visits:,}"
            )
            raise InputError(cause, file=cohort.origin, fix="Leave out the oldest, or use the lucid model.")

    def in_double_precision(self) -> Self:
        """A copy, which shares the vocabulary and the row tables."""
        left_out = {id(self.get_buffer(name)): torch.zeros(()) for name in self.row_tables}
        copy = deepcopy(self, {id(self.vocabulary): self.vocabulary} | left_out).double()
        for name in self.row_tables:
            setattr(copy, name, self.get_buffer(name))
        return copy

    def schedule(self, steps_per_epoch: int) -> Schedule:
        patience = max(5, 200 // steps_per_epoch)
        return Schedule(self.settings.epochs, self.settings.learning_rate, patience=patience)

    @abstractmethod
    def prepare(self, train: CodedCohort, interactions: Tensor, random: np.random.Generator) -> Batches[B]:
        """Take in the training patients and the weighted interaction graph; give the batches of an epoch."""

    @abstractmethod
    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[B]:
        """Batches that score each of these sorted visits once, in any order."""

    @abstractmethod
    def forward(self, batch: B) -> Tensor:
        """Logits, [row, drug]."""

    def loss(self, batch: B, given: Prescribed, epoch: int) -> Tensor:
        """The mean loss a visit."""
        return cross_entropy(self(batch), given) / len(batch.visits)


class Explainable(ABC):
    """A network whose logits are exact sums."""

    @abstractmethod
    def explain(self, batch: Any) -> tuple[Tensor, Explainer]:
        """The logits of `forward`, and the means to take any of them apart."""

    @property
    @abstractmethod
    def baseline(self) -> Tensor:
        """The part of each drug's logit that is the same for every patient."""
