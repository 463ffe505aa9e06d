"""Taking `lucid`'s logits apart, into a term for each code of the record."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from rxlucid.core.ragged import Ints, members, offsets_of, spread
from rxlucid.recommend.models.base import NONE, Evidence
from rxlucid.recommend.models.history import KINDS, Kind
from rxlucid.recommend.models.lucid_batches import FINDING_KINDS, LucidBatch
from rxlucid.recommend.models.operations import dot_products
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

_GRAPH_SOURCES = [list(Source).index(source) for source in (Source.COOCCURRENCE, Source.INTERACTION)]
_Contributions = tuple[Ints, Ints, np.ndarray]  # Pairs, causes and amounts.


@dataclass(frozen=True)
class Paths:
    """The logits of a batch, and the factors that they are made of."""

    logits: Tensor
    embeddings: Tensor  # [term of the batch, width]
    kind_scale: Tensor  # [kind, width]
    gate: Tensor  # [row, width]
    output: Tensor  # [drug, width]
    attention: Tensor  # [finding]
    indicated: Tensor  # [row, drug]
    row_gains: Tensor  # [row, 3]: indication, co-occurrence, interaction
    drug_gains: Tensor  # [drug]: of indication
    interactions: Tensor  # [drug, drug]
    copied: Tensor  # [past drug]


class Terms:
    """Each product here is worked out by itself, so single precision gives the same in any batch."""

    def __init__(self, vocabulary: Vocabulary, batch: LucidBatch, paths: Paths) -> None:
        self.batch, self.paths, self.drug_count = batch, paths, vocabulary.drug_count
        self.codes = batch.terms.numpy()[batch.places.numpy()]
        # Each entry is a cause three times: by itself, and through each graph.
        sources = np.array([NONE, *_GRAPH_SOURCES], dtype=np.int8).repeat(len(self.codes))
        sources[: len(self.codes)] = vocabulary.sources[self.codes]
        self.causes = (sources, np.tile(self.codes, 3), np.tile(batch.seen_at, 3))
        self.bag_offsets = np.append(batch.bag_offsets.numpy(), len(self.codes))
        kinds = np.tile(np.arange(KINDS), len(batch.visits)).repeat(np.diff(self.bag_offsets))
        self.kinds = torch.from_numpy(kinds)
        self.embeddings, self.kind_scale = paths.embeddings.float(), paths.kind_scale.float()
        self.gate, self.output = paths.gate.float(), paths.output.float()
        self.weights = batch.weights.numpy().astype(np.float32)
        self.attention, self.copied = np.zeros((2, len(self.codes)), dtype=np.float32)
        self.attention[kinds < FINDING_KINDS] = paths.attention.numpy()
        self.copied[self.codes < self.drug_count] = paths.copied.numpy()

    def of(self, rows: Ints, drugs: Ints) -> Evidence:
        gains = self.paths.row_gains.numpy()[rows]
        parts = [self._direct(rows, drugs, gains[:, 0]), *self._graphs(rows, drugs, gains.astype(np.float32))]
        pair, cause, contribution = map(np.concatenate, zip(*parts, strict=True))
        return Evidence(pair, *self.causes, contribution, cause)

    def _direct(self, rows: Ints, drugs: Ints, gains: np.ndarray) -> _Contributions:
        starts, stops = self.bag_offsets[rows * KINDS], self.bag_offsets[(rows + 1) * KINDS]
        (pair, entry), sizes = spread(starts, stops), stops - starts
        code, drug = self.codes.take(entry), drugs.repeat(sizes)

        near = slice(starts.min(), stops.max())
        keys = self.embeddings.index_select(0, self.batch.places[near])
        keys.mul_(self.kind_scale.index_select(0, self.kinds[near]))
        queries = self.gate.index_select(0, torch.from_numpy(rows))
        queries.mul_(self.output.index_select(0, torch.from_numpy(drugs)))
        contribution = dot_products(queries, keys, offsets_of(sizes), entry - near.start)
        contribution *= self.weights.take(entry)

        # The logarithm of the indication path is shared out in proportion to the terms under it.
        indicated = self.paths.indicated.numpy()[rows, drugs]
        strength = (gains + self.paths.drug_gains.numpy()[drugs]) * np.log1p(indicated)
        indication = (strength / np.maximum(indicated, 1e-30)).astype(np.float32).repeat(sizes)
        indication *= self.attention.take(entry)
        indication *= self.batch.associations.table.numpy().take(code * self.drug_count + drug)
        contribution += indication
        own = np.flatnonzero(code == drug)
        contribution[own] += self.copied[entry[own]]
        return pair, entry, contribution

    def _graphs(self, rows: Ints, drugs: Ints, gains: np.ndarray) -> list[_Contributions]:
        """Nearly every two drugs have a co-occurrence, and few an interaction."""
        pair, entry = members(self.bag_offsets, rows * KINDS + Kind.LATEST_DRUG)
        cells = self.codes.take(entry) * self.drug_count + drugs.take(pair)
        together = self.batch.associations.table.numpy().take(cells) * gains[:, 1].take(pair)
        edge = self.paths.interactions.numpy().take(cells)
        linked = np.flatnonzero(edge != 0)
        owner = pair[linked]
        return [
            (pair, entry + len(self.codes), together),
            (owner, entry[linked] + 2 * len(self.codes), edge[linked] * gains[owner, 2]),
        ]
