"""What every recommendation model provides."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveInt
from torch import Tensor, nn

from rxlucid.learning.loop import Schedule
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.ragged import Floats, Ints
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

NONE = -1  # In Evidence: no one code, or no one visit.


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    epochs: PositiveInt
    batch_size: PositiveInt  # Patients.
    sources: tuple[Source, ...]  # The kinds of code that the model reads.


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
    source: Ints  # A position in Source.
    term: Ints
    visit: Ints  # Counted from the patient's first.
    contribution: Floats

    @classmethod
    def joined(cls, parts: Sequence["Evidence"]) -> "Evidence":
        return cls(
            *(np.concatenate(column) for column in zip(*(vars(part).values() for part in parts), strict=True))
        )


Explainer = Callable[[Ints, Ints], Evidence]  # Rows and drugs to the terms of their logits.
B = TypeVar("B", bound=Batch)
S = TypeVar("S", bound=Settings)


class Network(nn.Module, ABC, Generic[S, B]):
    settings_type: ClassVar[type[Settings]]
    uses_categories: ClassVar[bool] = False
    # A published model keeps its threshold and is selected by Jaccard. Without one, a model is selected by
    # cross-entropy and calibrated, and its lists are those with the highest expected Jaccard.
    threshold: ClassVar[float | None] = None

    def __init__(self, vocabulary: Vocabulary, settings: S) -> None:
        super().__init__()
        self.vocabulary, self.settings = vocabulary, settings

    @classmethod
    @abstractmethod
    def default_settings(cls, patients: int, has_procedures: bool, preset: str | None) -> S: ...

    @abstractmethod
    def schedule(self, steps_per_epoch: int) -> Schedule: ...

    @abstractmethod
    def prepare(self, train: CodedCohort, interactions: Tensor, random: np.random.Generator) -> list[B]:
        """Take in the training patients and the weighted interaction graph; give the batches of an epoch."""

    @abstractmethod
    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[B]:
        """Batches that score each of these sorted visits once, in any order."""

    @abstractmethod
    def forward(self, batch: B) -> Tensor:
        """Logits, [row, drug]."""

    @abstractmethod
    def explain(self, batch: B) -> tuple[Tensor, Explainer]:
        """The same logits, and the means to take any of them apart."""

    @abstractmethod
    def loss(self, logits: Tensor, rows: Tensor, drugs: Tensor) -> Tensor:
        """The mean loss a visit, where (rows, drugs) are the pairs that were prescribed."""

    @property
    @abstractmethod
    def baseline(self) -> Tensor:
        """The part of each drug's logit that is the same for every patient."""
