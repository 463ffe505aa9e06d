"""`lucid`: PREMIER's five sources, arranged so that each logit is an exact sum over the patient's codes.

    logit = baseline + embedding path + indication path + two graph paths + copy path

The whole record sets the gates and attention weights, but every path is a sum with one term a code.
docs/models.md has the equations.
"""

from collections.abc import Iterator
from typing import Self

import numpy as np
import torch
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import embedding_bag, silu

from rxlucid.core.ragged import Ints
from rxlucid.learning.loop import Schedule
from rxlucid.learning.on_demand import Batches, OnDemand
from rxlucid.learning.ranks import own_share
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.associations import Associations, count_associations
from rxlucid.recommend.models.base import Explainable, Explainer, Network, Settings
from rxlucid.recommend.models.history import KINDS, VISIT_FEATURES, Kind
from rxlucid.recommend.models.lucid_batches import (
    FINDING_FEATURES,
    PAST_FEATURES,
    SCORING_ENTRIES,
    LucidBatch,
    batch_of,
    bounded_groups,
    training_folds,
)
from rxlucid.recommend.models.lucid_terms import Paths, Terms
from rxlucid.recommend.models.operations import dropout
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import VISIT_LISTS, Source

# Where learning starts, and where weight decay pulls back to. They let a small cohort give a sound model.
KIND_STARTS = (1, 0.7, 0.2, 0.5, 0.2, 0.2)
GAIN_STARTS = (0.8, 0.3, 0.0)  # Indication, co-occurrence, interaction.
PAST_START, COPY_START = -2.5, 3.0


class LucidSettings(Settings):
    epochs: PositiveInt = 100
    batch_size: PositiveInt = 256
    learning_rate: PositiveFloat = 1e-2
    sources: tuple[Source, ...] = (*VISIT_LISTS, Source.DEMOGRAPHICS)
    copy_width: PositiveInt = 32
    attention_width: PositiveInt = 16
    dropout: float = Field(default=0.5, ge=0, lt=1)
    weight_decay: float = 0.3

    def fitted_to(self, patients: int) -> Self:
        """Each rank takes a whole batch: with less, it would spend its time waiting for the others."""
        for_all = self.model_copy(update={"batch_size": self.batch_size * own_share().count})
        return Settings.fitted_to(for_all, patients)


class Lucid(Network[LucidSettings, LucidBatch], Explainable):
    settings_type = LucidSettings
    parts = ("indications", "copy", "graphs", "demographics")
    uses_categories = True
    selected_by = "cross_entropy"
    row_tables = ("associations", "interactions")
    associations: Tensor
    interactions: Tensor
    category: Tensor
    has_category: Tensor
    gain_starts: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: LucidSettings) -> None:
        super().__init__(vocabulary, settings)
        terms, drugs, width = len(vocabulary), vocabulary.drug_count, settings.width
        self.register_buffer("associations", torch.zeros(terms, drugs))
        self.register_buffer("interactions", torch.zeros(drugs, drugs))
        self.register_buffer("category", torch.from_numpy(vocabulary.categories), persistent=False)
        self.register_buffer("has_category", (self.category != torch.arange(terms))[:, None].float(), False)
        self.register_buffer("gain_starts", torch.tensor(GAIN_STARTS), persistent=False)
        self.embedding = nn.Parameter(torch.randn(terms, width) * 0.1 * (1 - self.has_category))
        self.kind_scale = nn.Parameter(torch.tensor(KIND_STARTS)[None, :, None].repeat(1, 1, width))
        self.context = nn.Linear(width + VISIT_FEATURES, width)
        self.head_widths = [width, settings.attention_width, settings.copy_width, 3]
        self.heads = nn.Linear(width, sum(self.head_widths))
        self.output = nn.Linear(width, drugs)
        self.attention_in = nn.Linear(FINDING_FEATURES, settings.attention_width, bias=False)
        self.attention_out = nn.Linear(settings.attention_width, 1)
        self.drug_gains = nn.Parameter(torch.zeros(2, drugs))
        self.copy_embedding = nn.Parameter(torch.randn(drugs, settings.copy_width) * 0.1)
        self.copy_in = nn.Linear(PAST_FEATURES + 2, settings.copy_width, bias=False)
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
    ) -> Batches[LucidBatch]:
        folds = training_folds(train, self.patients_a_step, random)
        table, held_out, overall = count_associations(train, folds)
        drugs, without = self.vocabulary.drug_count, self.settings.without
        for one in (table, *held_out):
            one[:drugs] *= "graphs" not in without
            one[drugs:] *= "indications" not in without
        self.associations = table.to(self.anchor.device)
        self.interactions.copy_(interactions * ("graphs" not in without))
        self.output.bias.data.copy_(overall.log() - 1.5)
        tables = [Associations(one.to(self.anchor.device)) for one in held_out]
        plans = [(visits, others) for fold, others in zip(folds, tables, strict=True) for visits in fold]
        # Features that are rounded to half precision take half the room between epochs.
        return OnDemand(plans, lambda plan: self._batch(train, *plan).to(self.anchor.half()).to(self.anchor))

    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[LucidBatch]:
        associations = Associations(self.associations)
        return (
            self._batch(cohort, some, associations)
            for some in bounded_groups(cohort, visits, SCORING_ENTRIES)
        )

    def _batch(self, cohort: CodedCohort, visits: Ints, associations: Associations) -> LucidBatch:
        demographics = "demographics" not in self.settings.without
        return batch_of(cohort, visits, associations, self.anchor, demographics=demographics)

    def forward(self, batch: LucidBatch) -> Tensor:
        return self._paths(batch).logits

    def _paths(self, batch: LucidBatch) -> Paths:
        rows, drugs, table = len(batch.visit_features), self.vocabulary.drug_count, batch.associations.table
        both = torch.cat([self.category[batch.terms], batch.terms])
        of_category, own = self.embedding.index_select(0, both).view(2, -1, self.settings.width)
        embeddings = of_category.addcmul(own, self.has_category[batch.terms])
        bags = embedding_bag(
            batch.places, embeddings, batch.bag_offsets, mode="sum", per_sample_weights=batch.weights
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
            batch.finding_codes,
            table,
            batch.finding_offsets,
            mode="sum",
            per_sample_weights=attention.float(),
        ).to(embeddings.dtype)
        strength = (indicated + 1).log()
        row_gains = 0.3 * row_gains + self.gain_starts
        logits = logits.addcmul(strength, row_gains[:, :1] + self.drug_gains[0])

        together = embedding_bag(batch.latest_drugs, table, batch.latest_offsets, mode="sum")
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
        return Paths(
            logits,
            embeddings,
            self.kind_scale[0],
            gate,
            self.output.weight,
            attention,
            indicated,
            row_gains,
            self.drug_gains[0],
            self.interactions,
            copied,
        )

    def explain(self, batch: LucidBatch) -> tuple[Tensor, Explainer]:
        paths = self._paths(batch)
        return paths.logits, Terms(self.vocabulary, batch, paths).of
