"""A trained model with all that it needs to answer, and its saved form."""

from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import BaseModel, Field, PositiveFloat
from torch import Tensor

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.core.ragged import Floats, Ints
from rxlucid.learning.model_folder import CARD, RESTORE, load_model, save_model
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.decoding import Decoding, Severities
from rxlucid.recommend.metrics import Evaluation
from rxlucid.recommend.models import model_named
from rxlucid.recommend.models.base import Network
from rxlucid.recommend.vocabulary import Term, Vocabulary
from rxlucid.records.cohort import Cohort
from rxlucid.records.splits import Hashes, Labels, id_hashes

_INTERACTIONS = "interaction_severities"


class Calibration(BaseModel):
    """The final logit is scale × logit + shift, which keeps it a sum of the same terms."""

    scale: PositiveFloat = 1.0
    shift: float = 0.0

    def apply(self, logits: Tensor) -> Tensor:
        return torch.add(self.shift, logits, alpha=self.scale)


class SplitRecord(BaseModel):
    """Recognises the training cohort and recalls its split, without holding any patient's id."""

    cohort_digest: str
    labels: str = Field(pattern=r"^[012]+$")  # A digit a patient, in the order of their id hashes.

    @classmethod
    def of(cls, hashes: Hashes, labels: Labels) -> "SplitRecord":
        digest, order = _digest_and_order(hashes)
        return cls(cohort_digest=digest, labels=(labels[order] + ord("0")).tobytes().decode())

    def labels_for(self, cohort: Cohort) -> Labels | None:
        """None for any cohort but the one that the model was trained on."""
        if len(cohort) != len(self.labels):
            return None
        digest, order = _digest_and_order(id_hashes(cohort))
        labels: Labels = (np.frombuffer(self.labels.encode(), dtype=np.uint8) - ord("0"))[np.argsort(order)]
        return labels if digest == self.cohort_digest else None


def _digest_and_order(hashes: Hashes) -> tuple[str, Ints]:
    order = np.argsort(hashes)
    return sha256(hashes[order].tobytes()).hexdigest(), order


class TrainingSummary(BaseModel):
    model: str
    seed: int
    train_patients: int
    train_visits: int
    valid_patients: int
    test_patients: int
    resumed_from_epoch: int
    train_seconds: float
    epochs: int
    train_visits_per_s: int
    best_epoch: int
    valid: Evaluation


class ModelCard(BaseModel):
    model: str
    simulated: bool
    settings: dict[str, Any]
    calibration: Calibration
    decoding: Decoding
    interaction_table: str | None  # The file of pairs that it was trained with; None for the drug knowledge.
    training: TrainingSummary | None = None
    split: SplitRecord
    usual_icd: str
    vocabulary: list[Term]


@dataclass
class TrainedModel:
    card: ModelCard
    network: Network[Any, Any]
    interactions: Severities  # The pairs that training avoided and that `ddi_rate` counts.

    @property
    def vocabulary(self) -> Vocabulary:
        return self.network.vocabulary

    @torch.no_grad()
    def probabilities(self, cohort: CodedCohort, visits: Ints) -> Iterator[tuple[Ints, Floats]]:
        """Some of these visits at a time, with their [visit, drug] probabilities."""
        for batch in self.network.batches(cohort, visits):
            yield batch.visits, self.card.calibration.apply(self.network(batch)).sigmoid_().cpu().numpy()

    def save(self, path: PathLike) -> None:
        save_model(
            path, self.card, self.network.state_dict() | {_INTERACTIONS: torch.from_numpy(self.interactions)}
        )

    @classmethod
    def load(cls, path: PathLike) -> "TrainedModel":
        card, tensors = load_model(path, ModelCard)
        try:
            kind, _ = model_named(card.model)
            interactions = tensors.pop(_INTERACTIONS).numpy()
            with torch.random.fork_rng(devices=[]):
                network = kind(
                    Vocabulary(card.vocabulary, card.usual_icd), kind.settings_type(**card.settings)
                )
            network.load_state_dict(tensors)
        except (KeyError, ValueError, RuntimeError) as error:
            cause = f"does not fit its weights ({' '.join(str(error).split())[:200]})"
            raise InputError(cause, file=Path(path) / CARD, fix=RESTORE) from None
        return cls(card, network.eval().requires_grad_(False), interactions)
