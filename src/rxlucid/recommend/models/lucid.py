"""`lucid`: PREMIER's five sources, arranged so that each logit is an exact sum over the patient's codes.

    logit = baseline + embedding path + indication path + two graph paths + copy path

The whole record sets the gates and attention weights, but every path is a sum with one term a code.
docs/models.md has the equations.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, silu

from rxlucid.core.ragged import Ints, members, offsets_by, offsets_of, runs, spread
from rxlucid.learning.loop import Schedule
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.associations import count_associations
from rxlucid.recommend.models.base import Batch, Evidence, Explainable, Explainer, Network, Settings
from rxlucid.recommend.models.history import ENTRY_FEATURES, KINDS, VISIT_FEATURES, Kind, history_at
from rxlucid.recommend.models.operations import dot_products, dropout
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import VISIT_LISTS, Source

FOLDS = 5
SCORING_ROWS = 1024
# Where learning starts, and where weight decay pulls back to. They let a small cohort give a sound model.
KIND_STARTS = (1, 0.7, 0.2, 0.5, 0.2, 0.2)
GAIN_STARTS = (0.8, 0.3, 0.0)  # Indication, co-occurrence, interaction.
PAST_START, COPY_START = -2.5, 3.0
_FINDING_KINDS = Kind.PAST_FINDING + 1
_FINDING_FEATURES = ENTRY_FEATURES + _FINDING_KINDS + 2
_COPY_FEATURES = ENTRY_FEATURES + KINDS + 1


class LucidSettings(Settings):
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 1e-2
    sources: tuple[Source, ...] = (*VISIT_LISTS, Source.DEMOGRAPHICS)
    copy_width: PositiveInt = 32
    attention_width: PositiveInt = 16
    dropout: float = Field(default=0.5, ge=0, lt=1)
    weight_decay: float = 0.3


@dataclass(frozen=True)
class LucidBatch(Batch):
    """A History, with its findings, its past drugs and its latest drugs also listed apart."""

    table: Tensor  # Of associations, [term, drug]
    visit_features: Tensor
    codes: Tensor
    weights: Tensor
    bag_offsets: Tensor
    finding_rows: Tensor
    finding_codes: Tensor
    finding_offsets: Tensor
    finding_features: Tensor
    past_rows: Tensor
    past_drugs: Tensor
    past_features: Tensor
    latest_drugs: Tensor
    latest_offsets: Tensor
    kinds: Ints
    seen_at: Ints


@dataclass(frozen=True)
class _Paths:
    logits: Tensor
    embeddings: Tensor  # [term, width]
    gate: Tensor  # [row, width]
    attention: Tensor  # [finding]
    indicated: Tensor  # [row, drug]
    row_gains: Tensor  # [row, 3]: indication, co-occurrence, interaction
    copied: Tensor  # [past drug]


class Lucid(Network[LucidSettings, LucidBatch], Explainable):
    settings_type = LucidSettings
    parts = ("indications", "copy", "graphs", "demographics")
    uses_categories = True
    selected_by = "cross_entropy"
    associations: Tensor
    interactions: Tensor
    category: Tensor
    has_category: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: LucidSettings) -> None:
        super().__init__(vocabulary, settings)
        terms, drugs, width = len(vocabulary), vocabulary.drug_count, settings.width
        self.register_buffer("associations", torch.zeros(terms, drugs))
        self.register_buffer("interactions", torch.zeros(drugs, drugs))
        self.register_buffer("category", torch.from_numpy(vocabulary.categories), persistent=False)
        self.register_buffer("has_category", (self.category != torch.arange(terms))[:, None].float(), False)
        self.embedding = nn.Parameter(torch.randn(terms, width) * 0.1 * (1 - self.has_category))
        self.kind_scale = nn.Parameter(torch.tensor(KIND_STARTS)[None, :, None].repeat(1, 1, width))
        self.context = nn.Linear(width + VISIT_FEATURES, width)
        self.head_widths = [width, settings.attention_width, settings.copy_width, 3]
        self.heads = nn.Linear(width, sum(self.head_widths))
        self.output = nn.Linear(width, drugs)
        self.attention_in = nn.Linear(_FINDING_FEATURES, settings.attention_width, bias=False)
        self.attention_out = nn.Linear(settings.attention_width, 1)
        self.drug_gains = nn.Parameter(torch.zeros(2, drugs))
        self.copy_embedding = nn.Parameter(torch.randn(drugs, settings.copy_width) * 0.1)
        self.copy_in = nn.Linear(_COPY_FEATURES + 2, settings.copy_width, bias=False)
        self.copy_out = nn.Linear(settings.copy_width, 1)

    @property
    def threshold(self) -> None:
        return None

    def schedule(self, steps_per_epoch: int) -> Schedule:
        settings, patience = self.settings, max(3, 120 // steps_per_epoch)
        return Schedule(
            settings.epochs, settings.learning_rate, settings.weight_decay, (0.9, 0.99), 0.99, patience
        )

    @property
    def baseline(self) -> Tensor:
        return self.output.bias

    def prepare(
        self, train: CodedCohort, interactions: Tensor, random: np.random.Generator
    ) -> list[LucidBatch]:
        order = random.permutation(np.unique(train.patient_of_visit[train.scored_visits]))
        visit_offsets = offsets_of(np.diff(train.visit_offsets)[order])
        size = min(self.settings.batch_size, max(len(order) / FOLDS, 1)) * visit_offsets[-1] / len(order)
        parts = [train.take(order[start:stop]) for start, stop in runs(visit_offsets, size)]
        folds = [[part for part, _ in parts[fold::FOLDS]] for fold in range(min(FOLDS, len(parts)))]
        table, held_out, overall = count_associations(folds)
        drugs, without = self.vocabulary.drug_count, self.settings.without
        for one in (table, *held_out):
            one[:drugs] *= "graphs" not in without
            one[drugs:] *= "indications" not in without
        self.associations.copy_(table)
        self.interactions.copy_(interactions * ("graphs" not in without))
        self.output.bias.data.copy_(overall.log() - 1.5)
        held_out = [one.to(self.associations) for one in held_out]
        return [
            self._batch(part, part.scored_visits, visits, held_out[number % FOLDS])
            for number, (part, visits) in enumerate(parts)
        ]

    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[LucidBatch]:
        row_offsets = offsets_by(cohort.patient_of_visit[visits], cohort.patient_count)
        for start, stop in runs(row_offsets, SCORING_ROWS):
            if len(wanted := visits[row_offsets[start] : row_offsets[stop]]):
                part, numbers = cohort.take(np.arange(start, stop))
                yield self._batch(part, wanted - numbers[0], numbers, self.associations)

    @cached_property
    def _single_table(self) -> Tensor:
        """Sums over one row's codes are the same in any batch, so they need no double precision."""
        return self.associations.float()

    def _batch(self, part: CodedCohort, visits: Ints, numbers: Ints, table: Tensor) -> LucidBatch:
        if "demographics" in self.settings.without:
            part = replace(part, ages=part.ages * np.nan, sexes=part.sexes * 0)
        history = history_at(part, visits)
        row, kind, code = history.row, history.kind, history.code
        finding, latest = np.flatnonzero(kind < _FINDING_KINDS), np.flatnonzero(kind == Kind.LATEST_DRUG)
        past = np.flatnonzero(code < self.vocabulary.drug_count)
        bag_sizes = np.diff(history.bag_offsets)
        codes, bag_offsets = torch.from_numpy(code), torch.from_numpy(history.bag_offsets[:-1])
        past_rows, past_drugs = torch.from_numpy(row[past]), torch.from_numpy(code[past])

        # For each past drug: how far the findings of each kind call for it, and the other drugs go with it.
        single = table if table.dtype is torch.float32 else self._single_table
        by_kind = embedding_bag(codes.to(table.device), single, bag_offsets.to(table.device), mode="sum")
        support = by_kind.view(len(visits), KINDS, -1)[past_rows, : Kind.DEMOGRAPHIC, past_drugs].to(
            "cpu", table.dtype
        )
        support = support.sign() * support.abs().log1p() / 2
        past_features = _columns(
            history.features[past], kind[past] == Kind.LATEST_DRUG, kind[past] == Kind.OLDER_DRUG
        )
        source = self.vocabulary.sources[code[finding], None]
        is_kind, is_source = kind[finding, None] == np.arange(_FINDING_KINDS), source == np.arange(1, 3)
        return LucidBatch(
            visits=numbers[visits],
            table=table,
            visit_features=torch.from_numpy(history.visit_features),
            codes=codes,
            weights=torch.from_numpy(np.repeat(np.maximum(bag_sizes, 1) ** -0.5, bag_sizes)),
            bag_offsets=bag_offsets,
            finding_rows=torch.from_numpy(row[finding]),
            finding_codes=torch.from_numpy(code[finding]),
            finding_offsets=torch.from_numpy(offsets_by(row[finding], len(visits))[:-1]),
            finding_features=_columns(is_kind, is_source, history.features[finding]),
            past_rows=past_rows,
            past_drugs=past_drugs,
            past_features=torch.cat([past_features, support], dim=1),
            latest_drugs=torch.from_numpy(code[latest]),
            latest_offsets=torch.from_numpy(offsets_by(row[latest], len(visits))[:-1]),
            kinds=kind,
            seen_at=history.visit,
        ).to(table)

    def forward(self, batch: LucidBatch) -> Tensor:
        return self._paths(batch).logits

    def _paths(self, batch: LucidBatch) -> _Paths:
        rows, drugs = len(batch.visits), self.vocabulary.drug_count
        embeddings = self.embedding.index_select(0, self.category).addcmul(self.embedding, self.has_category)
        bags = embedding_bag(
            batch.codes, embeddings, batch.bag_offsets, mode="sum", per_sample_weights=batch.weights
        )
        record = (bags.view(rows, KINDS, -1) * self.kind_scale).sum(1)  # [row, width]
        record = dropout(record, self.settings.dropout, self.training)
        context = silu(self.context(torch.cat([record, batch.visit_features], dim=1)))
        gate, for_attention, for_copy, row_gains = self.heads(context).split(self.head_widths, dim=1)

        gate = 2 * gate.sigmoid()  # The paper's variable-level attention, β.
        logits = self.output(record * gate)

        hidden = self.attention_in(batch.finding_features) + for_attention.index_select(0, batch.finding_rows)
        is_past = batch.finding_features[:, Kind.PAST_FINDING]
        # The paper's visit-level attention, α, here with a weight for each finding.
        attention = (self.attention_out(silu(hidden))[:, 0] + PAST_START * is_past).clamp(max=8).exp()
        indicated = embedding_bag(
            batch.finding_codes, batch.table, batch.finding_offsets, mode="sum", per_sample_weights=attention
        )
        strength = (indicated + 1).log()
        row_gains = 0.3 * row_gains + row_gains.new_tensor(GAIN_STARTS)
        logits = logits.addcmul(strength, row_gains[:, :1] + self.drug_gains[0])

        together = embedding_bag(batch.latest_drugs, batch.table, batch.latest_offsets, mode="sum")
        interacting = embedding_bag(batch.latest_drugs, self.interactions, batch.latest_offsets, mode="sum")
        logits = logits.addcmul_(together, row_gains[:, 1:2]).addcmul_(interacting, row_gains[:, 2:])

        cells = batch.past_rows * drugs + batch.past_drugs
        so_far = torch.stack([logits.detach().take(cells) / 4 + 1, strength.detach().take(cells) / 2], dim=1)
        hidden = (
            self.copy_in(torch.cat([batch.past_features, so_far], dim=1))
            + self.copy_embedding.index_select(0, batch.past_drugs)
            + for_copy.index_select(0, batch.past_rows)
        )
        copied = self.copy_out(silu(hidden))[:, 0] + self.drug_gains[1].index_select(0, batch.past_drugs)
        copied = (copied + COPY_START) * ("copy" not in self.settings.without)
        logits = logits.put_(cells, copied, accumulate=True)
        return _Paths(logits, embeddings, gate, attention, indicated, row_gains, copied)

    def explain(self, batch: LucidBatch) -> tuple[Tensor, Explainer]:
        paths = self._paths(batch)
        return paths.logits, _Terms(self, batch, paths).of


class _Terms:
    """Takes the logits of one batch apart."""

    def __init__(self, network: Lucid, batch: LucidBatch, paths: _Paths) -> None:
        self.network, self.batch, self.paths = network, batch, paths
        self.codes, kinds = batch.codes.numpy(), batch.kinds
        self.sources = network.vocabulary.sources[self.codes]
        self.bag_offsets = np.append(batch.bag_offsets.numpy(), len(self.codes))
        scale = network.kind_scale[0].index_select(0, torch.from_numpy(kinds)).mul_(batch.weights[:, None])
        # Each product below is worked out by itself, so single precision gives the same in any batch.
        self.keys = paths.embeddings.index_select(0, batch.codes).mul_(scale).float()
        self.attention, self.copied = np.zeros((2, len(self.codes)))
        self.attention[kinds < _FINDING_KINDS] = paths.attention.numpy()
        self.copied[self.codes < network.vocabulary.drug_count] = paths.copied.numpy()

    def of(self, rows: Ints, drugs: Ints) -> Evidence:
        network, paths, width = self.network, self.paths, self.network.vocabulary.drug_count
        starts, stops = self.bag_offsets[rows * KINDS], self.bag_offsets[(rows + 1) * KINDS]
        (pair, entry), sizes = spread(starts, stops), stops - starts
        code, drug = self.codes[entry], drugs.repeat(sizes)
        gates = paths.gate.index_select(0, torch.from_numpy(rows))
        queries = gates.mul_(network.output.weight.index_select(0, torch.from_numpy(drugs))).float()
        contribution = dot_products(queries, self.keys, offsets_of(sizes), entry).astype(np.float64)

        # The logarithm of the indication path is shared out in proportion to the terms under it.
        gains, indicated = paths.row_gains.numpy()[rows], paths.indicated.numpy()[rows, drugs]
        strength = (gains[:, 0] + network.drug_gains[0].numpy()[drugs]) * np.log1p(indicated)
        association = self.batch.table.numpy().take(code * width + drug)
        contribution += (
            (strength / np.maximum(indicated, 1e-30)).repeat(sizes) * self.attention[entry] * association
        )
        own = np.flatnonzero(code == drug)
        contribution[own] += self.copied[entry[own]]
        parts = [Evidence(pair, self.sources[entry], code, self.batch.seen_at[entry], contribution)]

        pair, entry = members(self.bag_offsets, rows * KINDS + Kind.LATEST_DRUG)
        cells = self.codes[entry] * width + drugs[pair]
        graphs = ((Source.COOCCURRENCE, self.batch.table), (Source.INTERACTION, network.interactions))
        for (source, graph), gain in zip(graphs, gains.T[1:], strict=True):
            edge = graph.numpy().take(cells)
            linked = np.flatnonzero(edge)
            owner, at = pair[linked], entry[linked]
            sources = np.full(len(at), list(Source).index(source))
            parts.append(
                Evidence(owner, sources, self.codes[at], self.batch.seen_at[at], edge[linked] * gain[owner])
            )
        return Evidence.joined(parts)


def _columns(*columns: np.ndarray) -> Tensor:
    return torch.from_numpy(np.column_stack(columns))
