"""Two baselines that only count: the commonest drugs, and the last visit's drugs."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from rxlucid.core.ragged import Ints, members
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import Evidence, Explainable, Explainer, Settings
from rxlucid.recommend.models.padded import BAGS, MEDICATIONS, Events, PaddedBatch, PaddedNetwork, drug_rates
from rxlucid.recommend.vocabulary import Vocabulary


class Frequent(PaddedNetwork[Settings]):
    """The commonest drugs, as many as a visit has on average."""

    settings_type = Settings
    rates: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(vocabulary, settings)
        self.register_buffer("rates", torch.zeros(vocabulary.drug_count))

    @property
    def threshold(self) -> float:
        size = min(max(round(float(self.rates.sum())), 1), len(self.rates))
        return float(self.rates.topk(size).values[-1]) * (1 - 1e-5)

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        self.rates.copy_(drug_rates(train))

    def forward(self, batch: PaddedBatch) -> Tensor:
        return self.rates.logit().repeat(len(batch.visits), 1)


class Repeat(PaddedNetwork[Settings], Explainable):
    """The drugs of the latest earlier visit that had any. Training rates only rank the drugs on each side."""

    settings_type = Settings
    started: Tensor
    continued: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: Settings) -> None:
        super().__init__(vocabulary, settings)
        self.register_buffer("started", torch.zeros(vocabulary.drug_count))
        self.register_buffer("continued", torch.zeros(vocabulary.drug_count))

    @property
    def baseline(self) -> Tensor:
        return self.started

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        visits, size = train.scored_visits, self.vocabulary.drug_count
        rows, drugs = train.prescribed(visits)
        has_next = np.append(np.diff(train.patient_of_visit[visits]) == 0, False)[rows]
        is_kept = has_next & np.isin((rows + 1) * size + drugs, rows * size + drugs)
        given, chances, kept = (
            summed(np.bincount(some, minlength=size)) for some in (drugs, drugs[has_next], drugs[is_kept])
        )
        started = (given - kept + 0.5) / (total(len(visits)) - chances + 1)
        self.started.copy_(torch.from_numpy(started).clamp(max=0.49).logit())
        self.continued.copy_(torch.from_numpy((kept + 1) / (chances + 2)).clamp(min=0.51).logit())

    def _latest(self, batch: PaddedBatch, rows: Ints) -> Events:
        offsets, slot = batch.bag_offsets.cpu().numpy(), batch.slots.cpu().numpy()[rows]
        with_drugs = np.append(-1, np.flatnonzero(np.diff(offsets)[MEDICATIONS::BAGS]))
        latest = with_drugs[np.searchsorted(with_drugs, slot) - 1]
        has_one = np.flatnonzero(latest // batch.shape[1] == slot // batch.shape[1])
        which, place = members(offsets, latest[has_one] * BAGS + MEDICATIONS)
        owner, codes = has_one[which], batch.codes.cpu().numpy()[place]
        return Events(owner, place, codes, latest[owner] % batch.shape[1], np.full(len(owner), MEDICATIONS))

    def forward(self, batch: PaddedBatch) -> Tensor:
        events = self._latest(batch, np.arange(len(batch.visits)))
        logits = self.started.repeat(len(batch.visits), 1)
        logits[events.owner, events.code] = self.continued[events.code]
        return logits

    def explain(self, batch: PaddedBatch) -> tuple[Tensor, Explainer]:
        return self.forward(batch), partial(self._evidence, batch)

    def _evidence(self, batch: PaddedBatch, rows: Ints, drugs: Ints) -> Evidence:
        events = self._latest(batch, rows)
        events = events.only(events.code == drugs[events.owner])
        return self.evidence_of(events, (self.continued - self.started).numpy()[events.code])
