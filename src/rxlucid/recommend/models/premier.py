"""PREMIER as published. One pass over a patient gives the prediction of every visit."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from pydantic import Field, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import dropout, embedding_bag

from rxlucid.core.errors import InputError
from rxlucid.learning.loop import Schedule
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import NONE, Batch, Evidence, Explainer, Network, Settings
from rxlucid.recommend.models.graph_attention import GraphAttention
from rxlucid.recommend.models.operations import cross_entropy, dot_products
from rxlucid.recommend.ragged import Ints, offsets_by, spread, stable_order
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

SCORING_PATIENTS = 512
MAX_CELLS = 2**20  # Patients × visits × visits in one batch.
_SOURCES = (Source.DIAGNOSIS, Source.PROCEDURE, Source.MEDICATION)
_PRESETS: dict[str, dict[str, Any]] = {
    "inpatient": {
        "epochs": 40,
        "learning_rate": 1e-4,
        "dropout": 0.4,
        "loss_weights": (0.79, 0.01, 0.2),
        "sources": _SOURCES,
    },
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
    learning_rate: float  # For one patient a step; a larger batch scales it by the square root of its size.
    dropout: float = Field(ge=0, lt=1)
    loss_weights: tuple[float, float, float]  # Cross-entropy, hinge, interactions.
    width: PositiveInt = 64


@dataclass(frozen=True)
class PremierBatch(Batch):
    """Patients padded at the end to one length. A slot is a (patient, visit); a bag is a slot's source."""

    shape: tuple[int, int]
    codes: Tensor
    bag_offsets: Tensor
    slots: Tensor  # Of the rows to score.


@dataclass(frozen=True)
class _Pass:
    logits: Tensor
    visit_weights: Tensor  # [patient, today, visit, source]: α, w1·α and w2·γ
    gates: Tensor  # [slot, source, width]: β, and ones for medications
    reads: tuple[Tensor, Tensor]  # [row, width]: what each graph adds to the output


class TwoLevelAttention(nn.Module):
    """Eq. 1 and 2: how much each visit counts, and how much each dimension of it."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.visit_rnn = nn.GRU(width, width, batch_first=True)
        self.variable_rnn = nn.GRU(width, width, batch_first=True)
        self.phi, self.psi = nn.Linear(width, 1), nn.Linear(width, width)

    def forward(self, embedded: Tensor, is_future: Tensor) -> tuple[Tensor, Tensor]:
        relevance = self.phi(self.visit_rnn(embedded)[0]).transpose(1, 2)  # [patient, 1, visit]
        alpha = relevance.masked_fill(is_future, -torch.inf).softmax(-1)  # [patient, today, visit]
        return alpha, self.psi(self.variable_rnn(embedded)[0]).tanh()


class Premier(Network[PremierSettings, PremierBatch]):
    settings_type = PremierSettings
    threshold = 0.5

    def __init__(self, vocabulary: Vocabulary, settings: PremierSettings) -> None:
        super().__init__(vocabulary, settings)
        drugs, width = vocabulary.drug_count, settings.width
        self.embedding = nn.Parameter(torch.empty(len(vocabulary), width).uniform_(-0.1, 0.1))
        self.diagnosis = TwoLevelAttention(width)
        has_procedures = any(term.source is Source.PROCEDURE for term in vocabulary.terms)
        self.procedure = TwoLevelAttention(width) if has_procedures else None
        self.cooccurrence, self.interaction = GraphAttention(drugs, width), GraphAttention(drugs, width)
        self.w = nn.Parameter(torch.tensor([1.0, 1.0, 1.0, 0.0]))  # w1 to w4
        self.output = nn.Linear(width, drugs)
        self._fixed_graphs: tuple[Tensor, Tensor] | None = None
        self._bag_of_term = np.array([_SOURCES.index(term.source) for term in vocabulary.terms])

    @classmethod
    def default_settings(cls, patients: int, has_procedures: bool, preset: str | None) -> PremierSettings:
        preset = preset or ("inpatient" if has_procedures else "outpatient")
        if preset not in _PRESETS:
            raise InputError(f"there is no preset {preset!r}", fix=f"Use {' or '.join(_PRESETS)}.")
        return PremierSettings(preset=preset, batch_size=min(max(patients // 64, 1), 64), **_PRESETS[preset])

    def schedule(self, steps_per_epoch: int) -> Schedule:
        return Schedule(self.settings.epochs, self.settings.learning_rate * self.settings.batch_size**0.5)

    @property
    def baseline(self) -> Tensor:
        return self.output.bias

    def train(self, mode: bool = True) -> Self:
        self._fixed_graphs = None
        return super().train(mode)

    def prepare(
        self, train: CodedCohort, interactions: Tensor, random: np.random.Generator
    ) -> list[PremierBatch]:
        visits = train.scored_visits
        rows, drugs = train.prescribed(visits)
        offsets = offsets_by(rows, len(visits))
        first, second = spread(offsets[rows], offsets[rows + 1])
        together = np.zeros(interactions.shape, dtype=bool)
        together[drugs[first], drugs[second]] = True
        self.cooccurrence.connect(torch.from_numpy(together))
        self.interaction.connect(interactions)
        # With base rates in the bias from the start, the graph scores are not spent on learning them.
        overall = (np.bincount(drugs, minlength=len(together)) + 0.5) / (len(visits) + 1)
        self.output.bias.data.copy_(torch.from_numpy(overall).logit())
        patients = random.permutation(np.unique(train.patient_of_visit[visits]))
        return list(self._grouped(train, visits, patients, self.settings.batch_size))

    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[PremierBatch]:
        return self._grouped(cohort, visits, np.unique(cohort.patient_of_visit[visits]), SCORING_PATIENTS)

    def _grouped(
        self, cohort: CodedCohort, visits: Ints, patients: Ints, size: int
    ) -> Iterator[PremierBatch]:
        """Batches of patients with about as many visits, so that little is padding."""
        wanted = np.zeros(cohort.visit_count, dtype=bool)
        wanted[visits] = True
        lengths = np.diff(cohort.visit_offsets)
        patients = patients[np.argsort(-lengths[patients], kind="stable")]
        while len(patients):
            longest = int(lengths[patients[0]])
            count = max(min(size, MAX_CELLS // longest**2), 1)
            (part, numbers), patients = cohort.take(patients[:count]), patients[count:]
            slot = part.patient_of_visit * longest + np.arange(part.visit_count) - part.first_visit
            bag = slot[part.visit_of_code] * len(_SOURCES) + self._bag_of_term[part.codes]
            bags = part.patient_count * longest * len(_SOURCES)
            yield PremierBatch(
                visits=numbers[wanted[numbers]],
                shape=(part.patient_count, longest),
                codes=torch.from_numpy(part.codes[stable_order(bag, bags)]),
                bag_offsets=torch.from_numpy(offsets_by(bag, bags)),
                slots=torch.from_numpy(slot[wanted[numbers]]),
            ).to(self.embedding)

    def _graphs(self) -> tuple[Tensor, Tensor]:
        """Z_C and Z_D. They depend on no patient, so outside training they are computed once."""
        if self.training or torch.is_grad_enabled():
            return self.cooccurrence(), self.interaction()
        if self._fixed_graphs is None:
            self._fixed_graphs = self.cooccurrence(), self.interaction()
        return self._fixed_graphs

    def _pass(self, batch: PremierBatch) -> _Pass:
        w1, w2, w3, w4 = self.w
        bags = embedding_bag(
            batch.codes, self.embedding, batch.bag_offsets, mode="sum", include_last_offset=True
        )
        embedded = dropout(bags, self.settings.dropout, self.training).view(*batch.shape, len(_SOURCES), -1)
        diagnoses, procedures, medications = embedded.unbind(2)  # [patient, visit, width]
        steps = torch.arange(batch.shape[1], device=bags.device)
        is_future, is_past = steps > steps[:, None], steps < steps[:, None]  # [today, visit]

        alpha_d, beta_d = self.diagnosis(diagnoses, is_future)
        context = alpha_d @ (beta_d * diagnoses)  # Eq. 3
        alpha_p, beta_p = torch.zeros_like(alpha_d), beta_d
        if self.procedure is not None:
            alpha_p, beta_p = self.procedure(procedures, is_future)
            context = context + w1 * alpha_p @ (beta_p * procedures)  # Eq. 4

        similarity = (context @ context.transpose(1, 2)).masked_fill(~is_past, torch.finfo(bags.dtype).min)
        gamma = similarity.softmax(-1) * is_past  # Eq. 5; all zero at a first visit
        query = (context + w2 * gamma @ medications).flatten(0, 1).index_select(0, batch.slots)  # Eq. 6 and 7

        z_c, z_d = self._graphs()
        attention = (query @ (z_c + w3 * z_d).T).softmax(-1)  # Eq. 11
        reads = (w4 * attention @ z_c, w4 * w3 * attention @ z_d)
        logits = self.output(query + reads[0] + reads[1])  # Eq. 12 and 13
        visit_weights = torch.stack([alpha_d, w1 * alpha_p, w2 * gamma], dim=-1)
        gates = torch.stack([beta_d, beta_p, torch.ones_like(beta_d)], dim=2).flatten(0, 1)
        return _Pass(logits, visit_weights, gates, reads)

    def forward(self, batch: PremierBatch) -> Tensor:
        return self._pass(batch).logits

    def loss(self, logits: Tensor, rows: Tensor, drugs: Tensor) -> Tensor:
        """Eq. 17."""
        chance = logits.sigmoid()
        # Eq. 15 never clips on probabilities: a visit's is N·(1 - mean over its drugs) + sum over all.
        list_sizes = torch.zeros_like(chance[:, 0]).index_add_(0, rows, chance.new_ones(len(rows)))
        hinge = chance.shape[1] * ((1 - chance[rows, drugs]) / list_sizes[rows]).sum() + chance.sum()
        pairs = self.interaction.neighbours.tril(-1).to(chance.dtype)
        adverse = (chance @ pairs * chance).sum()  # Eq. 16
        entropy_weight, hinge_weight, adverse_weight = self.settings.loss_weights
        entropy = cross_entropy(logits, rows, drugs)
        return (entropy_weight * entropy + hinge_weight * hinge + adverse_weight * adverse) / len(logits)

    def explain(self, batch: PremierBatch) -> tuple[Tensor, Explainer]:
        done = self._pass(batch)
        return done.logits, partial(self._evidence, batch, done)

    def _evidence(self, batch: PremierBatch, done: _Pass, rows: Ints, drugs: Ints) -> Evidence:
        """The five scores of section 3.3."""
        length, offsets, codes = batch.shape[1], batch.bag_offsets.numpy(), batch.codes.numpy()
        bag = np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
        slot = batch.slots.numpy()[rows]
        # From the patient's first bag up to today's medications, which are left out.
        pair, event = spread(
            offsets[(slot - slot % length) * len(_SOURCES)], offsets[(slot + 1) * len(_SOURCES) - 1]
        )
        keys = self.embedding[codes] * done.gates.flatten(0, 1)[bag]
        queries = self.output.weight[drugs]
        visit, source = np.divmod(bag[event] % (length * len(_SOURCES)), len(_SOURCES))
        weight = done.visit_weights.flatten(0, 1).numpy()[slot[pair], visit, source]
        amount = weight * dot_products(queries, keys, offsets_by(pair, len(rows)), event)
        parts = [Evidence(pair, self.vocabulary.sources[codes[event]], codes[event], visit, amount)]
        nowhere = np.full(len(rows), NONE)
        for graph, read in zip((Source.COOCCURRENCE, Source.INTERACTION), done.reads, strict=True):
            sources, amount = (
                np.full(len(rows), list(Source).index(graph)),
                (read[rows] * queries).sum(1).numpy(),
            )
            parts.append(Evidence(np.arange(len(rows)), sources, nowhere, nowhere, amount))
        return Evidence.joined(parts)
