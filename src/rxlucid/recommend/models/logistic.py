"""Binary relevance: one L2-penalised logistic regression a drug, on this visit's diagnoses and procedures."""

from dataclasses import replace
from functools import partial

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn

from rxlucid.core.ragged import Ints
from rxlucid.learning.loop import Schedule
from rxlucid.learning.ranks import total
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import Evidence, Explainable, Explainer, Settings
from rxlucid.recommend.models.operations import Prescribed
from rxlucid.recommend.models.padded import MEDICATIONS, PaddedBatch, PaddedNetwork, drug_rates
from rxlucid.recommend.vocabulary import Vocabulary


class LogisticSettings(Settings):
    batch_size: PositiveInt = 512
    learning_rate: PositiveFloat = 0.03
    inverse_penalty: PositiveFloat = 1.0  # scikit-learn's C.


class Logistic(PaddedNetwork[LogisticSettings], Explainable):
    settings_type = LogisticSettings
    selected_by = "cross_entropy"

    def __init__(self, vocabulary: Vocabulary, settings: LogisticSettings) -> None:
        super().__init__(vocabulary, settings)
        self.weight = nn.Parameter(torch.zeros(len(vocabulary), vocabulary.drug_count))
        self.bias = nn.Parameter(torch.zeros(vocabulary.drug_count))
        self._training_visits = 1

    @property
    def baseline(self) -> Tensor:
        return self.bias

    def schedule(self, steps_per_epoch: int) -> Schedule:
        # Averaging takes out the noise of the steps, which leaves the optimum of this convex problem.
        return replace(super().schedule(steps_per_epoch), averaging=0.98)

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        self.bias.data.copy_(drug_rates(train).logit())
        self._training_visits = total(len(train.scored_visits))

    def forward(self, batch: PaddedBatch) -> Tensor:
        return batch.rows_of(batch.pooled(self.weight)[:, :, :MEDICATIONS].sum(2)) + self.bias

    def loss(self, batch: PaddedBatch, given: Prescribed, epoch: int) -> Tensor:
        penalty = self.weight.square().sum() / (2 * self.settings.inverse_penalty * self._training_visits)
        return super().loss(batch, given, epoch) + penalty

    def explain(self, batch: PaddedBatch) -> tuple[Tensor, Explainer]:
        return self.forward(batch), partial(self._evidence, batch)

    def _evidence(self, batch: PaddedBatch, rows: Ints, drugs: Ints) -> Evidence:
        events = batch.events(rows, reach=0)
        return self.evidence_of(events, self.weight.numpy()[events.code, drugs[events.owner]])
