"""LEAP (Zhang et al. 2017): a decoder over this visit's diagnoses, fine-tuned by reinforcement."""

import numpy as np
import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding

from rxlucid.core.ragged import offsets_by
from rxlucid.learning.loop import Schedule
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import Settings
from rxlucid.recommend.models.drug_decoder import DecodingNetwork, Encoded
from rxlucid.recommend.models.operations import Prescribed, dropout, interaction_rate
from rxlucid.recommend.models.padded import DIAGNOSES, PaddedBatch
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source


class LeapSettings(Settings):
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 5e-3
    sources: tuple[Source, ...] = (Source.DIAGNOSIS, Source.MEDICATION)
    dropout: float = 0.3
    fine_tuning_share: float = 0.25  # Of the epochs, at the end.


class Leap(DecodingNetwork[LeapSettings]):
    settings_type = LeapSettings
    interactions: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: LeapSettings) -> None:
        super().__init__(vocabulary, settings, memories=1)
        self.register_buffer("interactions", torch.zeros(vocabulary.drug_count, vocabulary.drug_count))
        # The last row stands in where a visit has no diagnosis to attend to.
        self.embedding = nn.Parameter(torch.randn(len(vocabulary) + 1, settings.width) * 0.1)

    def schedule(self, steps_per_epoch: int) -> Schedule:
        return Schedule(
            self.settings.epochs, self.settings.learning_rate
        )  # Stopping early would skip fine-tuning.

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        super().count(train, interactions)
        self.interactions.copy_(interactions)

    def encode(self, batch: PaddedBatch) -> Encoded:
        rows, nothing = len(batch.visits), len(self.vocabulary)
        events = batch.events(np.arange(rows), reach=0)
        events = events.only(events.bag == DIAGNOSES)
        item = np.arange(len(events.owner)) - offsets_by(events.owner, rows)[events.owner]
        grid = np.full((rows, item.max(initial=0) + 1), nothing)
        grid[events.owner, item] = events.code
        codes = torch.from_numpy(grid).to(self.anchor.device)
        present = (codes != nothing).index_fill_(1, codes.new_zeros(1), True).to(self.anchor.dtype)
        vectors = dropout(embedding(codes, self.embedding), self.settings.dropout, self.training)
        return Encoded((present[:, None] @ vectors)[:, 0].tanh(), vectors[:, None], present.log()[:, None])

    def loss(self, batch: PaddedBatch, given: Prescribed, epoch: int) -> Tensor:
        if epoch < self.settings.epochs * (1 - self.settings.fine_tuning_share):
            return super().loss(batch, given, epoch)
        # Policy gradient, with the greedy list's reward as the baseline.
        encoded = self.encode(batch)
        sampled = self.generate(encoded, _draw)
        greedy = self.generate(encoded, lambda chances: chances.argmax(1))
        advantage = self._reward(sampled.emitted, given) - self._reward(greedy.emitted, given)
        return -(advantage * self.log_probability(encoded, sampled.tokens)).mean()

    def _reward(self, chosen: Tensor, given: Prescribed) -> Tensor:
        target = given.dense(chosen)
        jaccard = (chosen * target).sum(1) / chosen.maximum(target).sum(1).clamp(min=1)
        return jaccard - interaction_rate(chosen, self.interactions)


def _draw(chances: Tensor) -> Tensor:
    """One token a row. torch.multinomial is far slower, since it draws a number for every token."""
    running = chances.cumsum(1)
    return torch.searchsorted(running, (1 - torch.rand_like(running[:, -1:])) * running[:, -1:])[:, 0]
