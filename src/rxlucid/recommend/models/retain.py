"""RETAIN (Choi et al. 2016): two-level attention over the visits, read from today backwards."""

from functools import partial

import torch
from pydantic import PositiveInt
from torch import Tensor, nn

from rxlucid.core.ragged import Ints, offsets_by
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import Evidence, Explainable, Explainer, Settings
from rxlucid.recommend.models.operations import dot_products, dropout
from rxlucid.recommend.models.padded import MEDICATIONS, PaddedBatch, PaddedNetwork, drug_rates
from rxlucid.recommend.models.premier import TwoLevelAttention
from rxlucid.recommend.vocabulary import Vocabulary

REACH = 20  # Earlier visits that are read. Reading backwards starts anew at each visit, so it needs a bound.


class RetainSettings(Settings):
    width: PositiveInt = 128
    state_width: PositiveInt = 64
    dropout: float = 0.2


class Retain(PaddedNetwork[RetainSettings], Explainable):
    settings_type = RetainSettings

    def __init__(self, vocabulary: Vocabulary, settings: RetainSettings) -> None:
        super().__init__(vocabulary, settings)
        self.embedding = nn.Parameter(torch.randn(len(vocabulary), settings.width) * 0.1)
        self.attention = TwoLevelAttention(settings.width, settings.state_width)
        self.output = nn.Linear(settings.width, vocabulary.drug_count)

    @property
    def baseline(self) -> Tensor:
        return self.output.bias

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        self.output.bias.data.copy_(drug_rates(train).logit())

    def _pass(self, batch: PaddedBatch) -> tuple[Tensor, Tensor]:
        """Logits, and α·β as [row, visits ago, width]."""
        bags = batch.pooled(self.embedding)
        ago = torch.arange(1, min(batch.shape[1], REACH + 1), device=bags.device)
        today = batch.rows_of(bags[:, :, :MEDICATIONS].sum(2))
        past = bags.sum(2).flatten(0, 1).index_select(0, (batch.slots[:, None] - ago).clamp(min=0).flatten())
        visits = torch.cat([today[:, None], past.view(len(today), len(ago), today.shape[1])], dim=1)
        visits = dropout(visits, self.settings.dropout, self.training)
        before_first = (
            torch.arange(visits.shape[1], device=bags.device) > (batch.slots % batch.shape[1])[:, None]
        )
        alpha, beta = self.attention(visits, before_first[:, None])
        weights = alpha.transpose(1, 2) * beta
        context = dropout((weights * visits).sum(1), self.settings.dropout, self.training)
        return self.output(context), weights

    def forward(self, batch: PaddedBatch) -> Tensor:
        return self._pass(batch)[0]

    def explain(self, batch: PaddedBatch) -> tuple[Tensor, Explainer]:
        logits, weights = self._pass(batch)
        return logits, partial(self._evidence, batch, weights)

    def _evidence(self, batch: PaddedBatch, weights: Tensor, rows: Ints, drugs: Ints) -> Evidence:
        events, span = batch.events(rows, REACH), weights.shape[1]
        ago = (batch.slots.numpy() % batch.shape[1])[rows[events.owner]] - events.visit
        queries = (weights[rows] * self.output.weight[drugs, None]).flatten(
            0, 1
        )  # [pair × visits ago, width]
        query = events.owner * span + ago
        order = query.argsort(kind="stable")
        products = dot_products(queries, self.embedding, offsets_by(query, len(queries)), events.code[order])
        return self.evidence_of(events, products[order.argsort()])
