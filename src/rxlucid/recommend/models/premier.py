"""PREMIER as published. One pass over a patient gives the prediction of every visit."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn

from rxlucid.core.errors import InputError
from rxlucid.core.ragged import Ints, offsets_by
from rxlucid.learning.loop import Schedule
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import NONE, Evidence, Explainable, Explainer, Settings
from rxlucid.recommend.models.graph_attention import GraphAttention
from rxlucid.recommend.models.operations import (
    Prescribed,
    cross_entropy,
    dot_products,
    dropout,
    interacting_pairs,
)
from rxlucid.recommend.models.padded import (
    MOST_ATTENDED_VISITS,
    PaddedBatch,
    PaddedNetwork,
    drug_rates,
    prescribed_together,
)
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

_PRESETS: dict[str, dict[str, Any]] = {
    "inpatient": {"epochs": 40, "learning_rate": 1e-4, "dropout": 0.4, "loss_weights": (0.79, 0.01, 0.2)},
    "outpatient": {
        "epochs": 30,
        "learning_rate": 2e-4,
        "dropout": 0.6,
        "loss_weights": (0.75, 0.05, 0.2),
        "sources": (Source.DIAGNOSIS, Source.MEDICATION),
    },
}


class PremierSettings(Settings):
    preset: str
    dropout: float = Field(ge=0, lt=1)
    loss_weights: tuple[float, float, float]  # Cross-entropy, hinge, interactions.


@dataclass(frozen=True)
class _Pass:
    logits: Tensor
    visit_weights: tuple[Tensor, ...]  # [patient, today, visit]: α, w1·α and w2·γ
    gates: tuple[Tensor, Tensor]  # [patient, visit, width]: β of diagnoses and of procedures
    reads: dict[Source, Tensor]  # [row, width]: what each graph adds to the output


class TwoLevelAttention(nn.Module):
    """Eq. 1 and 2: how much each visit counts, and how much each dimension of it."""

    def __init__(self, width: int, state_width: int) -> None:
        super().__init__()
        self.visit_rnn = nn.GRU(width, state_width, batch_first=True)
        self.variable_rnn = nn.GRU(width, state_width, batch_first=True)
        self.phi, self.psi = nn.Linear(state_width, 1), nn.Linear(state_width, width)

    def forward(self, embedded: Tensor, is_hidden: Tensor) -> tuple[Tensor, Tensor]:
        """α as [patient, query, visit], with nothing on what a query must not see, and β."""
        relevance = self.phi(self.visit_rnn(embedded)[0]).transpose(1, 2)
        alpha = relevance.masked_fill(is_hidden, -torch.inf).softmax(-1)
        return alpha, self.psi(self.variable_rnn(embedded)[0]).tanh()


class Premier(PaddedNetwork[PremierSettings], Explainable):
    settings_type = PremierSettings
    parts = ("history", "graphs")
    most_visits = MOST_ATTENDED_VISITS

    def __init__(self, vocabulary: Vocabulary, settings: PremierSettings) -> None:
        super().__init__(vocabulary, settings)
        drugs, width = vocabulary.drug_count, settings.width
        self.embedding = nn.Parameter(torch.empty(len(vocabulary), width).uniform_(-0.1, 0.1))
        self.diagnosis = TwoLevelAttention(width, width)
        self.procedure = TwoLevelAttention(width, width) if vocabulary.has(Source.PROCEDURE) else None
        self.cooccurrence, self.interaction = GraphAttention(drugs, width), GraphAttention(drugs, width)
        self.w = nn.Parameter(torch.tensor([1.0, 1.0, 1.0, 0.0]))  # w1 to w4
        self.output = nn.Linear(width, drugs)
        self._fixed_graphs: tuple[Tensor, Tensor] | None = None

    @classmethod
    def default_settings(cls, patients: int, has_procedures: bool, preset: str | None) -> PremierSettings:
        preset = preset or ("inpatient" if has_procedures else "outpatient")
        if preset not in _PRESETS:
            raise InputError(f"there is no preset {preset!r}", fix=f"Use {' or '.join(_PRESETS)}.")
        return PremierSettings(preset=preset, batch_size=min(max(patients // 64, 1), 64), **_PRESETS[preset])

    def schedule(self, steps_per_epoch: int) -> Schedule:
        # The paper gives no batch size. Its rate is taken as that of one patient a step, and scaled for Adam.
        return Schedule(self.settings.epochs, self.settings.learning_rate * self.settings.batch_size**0.5)

    @property
    def baseline(self) -> Tensor:
        return self.output.bias

    def train(self, mode: bool = True) -> Self:
        self._fixed_graphs = None
        return super().train(mode)

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        if "graphs" not in self.settings.without:
            self.cooccurrence.connect(prescribed_together(train))
            self.interaction.connect(interactions)
        # With base rates in the bias from the start, the graph scores are not spent on learning them.
        self.output.bias.data.copy_(drug_rates(train).logit())

    def _graphs(self) -> tuple[Tensor, Tensor]:
        """Z_C and Z_D. They depend on no patient, so outside training they are computed once."""
        if self.training or torch.is_grad_enabled():
            return self.cooccurrence(), self.interaction()
        if self._fixed_graphs is None:
            self._fixed_graphs = self.cooccurrence(), self.interaction()
        return self._fixed_graphs

    def _pass(self, batch: PaddedBatch) -> _Pass:
        w1, w2, w3, w4 = self.w
        embedded = dropout(batch.pooled(self.embedding), self.settings.dropout, self.training)
        diagnoses, procedures, medications = embedded.unbind(2)  # [patient, visit, width]
        steps = torch.arange(batch.shape[1], device=embedded.device)
        is_future = steps > steps[:, None]  # [today, visit]

        alpha_d, beta_d = self.diagnosis(diagnoses, is_future)
        context = alpha_d @ (beta_d * diagnoses)  # Eq. 3
        alpha_p, beta_p = torch.zeros_like(alpha_d), beta_d
        if self.procedure is not None:
            alpha_p, beta_p = self.procedure(procedures, is_future)
            context = context + w1 * alpha_p @ (beta_p * procedures)  # Eq. 4

        gamma = batch.attend_to_past(context) * ("history" not in self.settings.without)  # Eq. 5
        query = batch.rows_of(context + w2 * gamma @ medications)  # Eq. 6 and 7

        reads = {}
        if "graphs" not in self.settings.without:
            z_c, z_d = self._graphs()
            attention = (query @ (z_c + w3 * z_d).T).softmax(-1)  # Eq. 11
            reads = {
                Source.COOCCURRENCE: attention @ (w4 * z_c),
                Source.INTERACTION: attention @ (w4 * w3 * z_d),
            }
        logits = self.output(sum(reads.values(), query))  # Eq. 12 and 13
        return _Pass(logits, (alpha_d, w1 * alpha_p, w2 * gamma), (beta_d, beta_p), reads)

    def forward(self, batch: PaddedBatch) -> Tensor:
        return self._pass(batch).logits

    def loss(self, batch: PaddedBatch, given: Prescribed, epoch: int) -> Tensor:
        """Eq. 17."""
        logits = self.forward(batch)
        chance = logits.sigmoid()
        # Eq. 15 never clips on probabilities: a visit's is N·(1 - mean over its drugs) + sum over all.
        list_sizes = torch.zeros_like(chance[:, 0]).index_add_(
            0, given.rows, chance.new_ones(len(given.rows))
        )
        hinge = chance.shape[1] * ((1 - chance[given]) / list_sizes[given.rows]).sum() + chance.sum()
        adverse = interacting_pairs(chance, self.interaction.neighbours).sum()  # Eq. 16
        gamma1, gamma2, gamma3 = self.settings.loss_weights
        return (gamma1 * cross_entropy(logits, given) + gamma2 * hinge + gamma3 * adverse) / len(logits)

    def explain(self, batch: PaddedBatch) -> tuple[Tensor, Explainer]:
        done = self._pass(batch)
        return done.logits, partial(self._evidence, batch, done)

    def _evidence(self, batch: PaddedBatch, done: _Pass, rows: Ints, drugs: Ints) -> Evidence:
        """The five scores of section 3.3."""
        events, queries = batch.events(rows), self.output.weight[drugs]
        gates = torch.stack([*done.gates, torch.ones_like(done.gates[0])], dim=2).flatten(0, 2)
        keys = self.embedding[batch.codes] * gates[batch.bag_of_code]
        weights = batch.rows_of(torch.stack(done.visit_weights, dim=-1)).numpy()
        products = dot_products(queries, keys, offsets_by(events.owner, len(rows)), events.place)
        direct = self.evidence_of(events, weights[rows[events.owner], events.visit, events.bag] * products)
        parts = [(direct.pair, direct.source, direct.term, direct.visit, direct.contribution)]
        nowhere = np.full(len(rows), NONE)
        for graph, read in done.reads.items():
            sources, amount = np.full(len(rows), list(Source).index(graph)), (read[rows] * queries).sum(1)
            parts.append((np.arange(len(rows)), sources, nowhere, nowhere, amount.numpy()))
        return Evidence(*map(np.concatenate, zip(*parts, strict=True)))
