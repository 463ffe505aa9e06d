"""GAMENet (Shang et al. 2019): a query from two GRUs reads a memory made of the two drug graphs."""

import torch
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, pad

from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import Settings
from rxlucid.recommend.models.operations import Prescribed, dropout, interacting_pairs, interaction_rate
from rxlucid.recommend.models.padded import (
    MEDICATIONS,
    MOST_ATTENDED_VISITS,
    PaddedBatch,
    PaddedNetwork,
    drug_rates,
    prescribed_together,
)
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source


class GamenetSettings(Settings):
    batch_size: PositiveInt = 64
    learning_rate: PositiveFloat = 2e-3
    dropout: float = 0.4
    target_rate: float = 0.05
    temperature: PositiveFloat = 0.5
    cooling: PositiveFloat = 0.85


class GraphConvolution(nn.Module):
    """Two layers over a graph whose nodes have no features of their own."""

    adjacency: Tensor

    def __init__(self, drugs: int, width: int) -> None:
        super().__init__()
        self.register_buffer("adjacency", torch.eye(drugs))
        self.first, self.second = nn.Linear(drugs, width), nn.Linear(width, width)

    def connect(self, edges: Tensor) -> None:
        linked = (edges != 0).float().fill_diagonal_(1)
        # Nearly all drugs meet in a large cohort, so with equal weights every node would get the same vector.
        self.adjacency.copy_((linked / linked.sum(1, keepdim=True) + torch.eye(len(edges)).to(linked)) / 2)

    def forward(self) -> Tensor:
        hidden = dropout(self.first(self.adjacency).relu(), 0.3, self.training)
        nodes: Tensor = self.second(self.adjacency @ hidden)
        return nodes


class Gamenet(PaddedNetwork[GamenetSettings]):
    settings_type = GamenetSettings
    most_visits = MOST_ATTENDED_VISITS

    def __init__(self, vocabulary: Vocabulary, settings: GamenetSettings) -> None:
        super().__init__(vocabulary, settings)
        drugs, width, branches = vocabulary.drug_count, settings.width, 1 + vocabulary.has(Source.PROCEDURE)
        self.embedding = nn.Parameter(torch.empty(len(vocabulary), width).uniform_(-0.1, 0.1))
        self.encoders = nn.ModuleList(nn.GRU(width, 2 * width, batch_first=True) for _ in range(branches))
        self.query = nn.Sequential(nn.ReLU(), nn.Linear(2 * width * branches, width))
        self.cooccurrence, self.interaction = GraphConvolution(drugs, width), GraphConvolution(drugs, width)
        self.beta = nn.Parameter(torch.ones(1))
        self.hidden = nn.Sequential(nn.ReLU(), nn.Linear(3 * width, 2 * width), nn.ReLU())
        self.output = nn.Linear(2 * width, drugs)

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        self.cooccurrence.connect(prescribed_together(train))
        self.interaction.connect(interactions)
        self.output.bias.data.copy_(drug_rates(train).logit())

    def forward(self, batch: PaddedBatch) -> Tensor:
        embedded = dropout(batch.pooled(self.embedding, "mean"), self.settings.dropout, self.training)
        states = [encoder(embedded[:, :, bag])[0] for bag, encoder in enumerate(self.encoders)]
        queries = self.query(torch.cat(states, dim=-1))  # [patient, visit, width]
        memory = self.cooccurrence() - self.beta * self.interaction()  # [drug, width]
        given = batch.pooled(pad(memory, (0, 0, 0, len(self.vocabulary) - len(memory))))[:, :, MEDICATIONS]
        query, from_history = batch.rows_of(queries), batch.rows_of(batch.attend_to_past(queries) @ given)
        from_memory = (query @ memory.T).softmax(-1) @ memory
        logits: Tensor = self.output(self.hidden(torch.cat([query, from_memory, from_history], dim=1)))
        return logits

    def loss(self, batch: PaddedBatch, given: Prescribed, epoch: int) -> Tensor:
        """A visit whose list interacts too much takes the interaction loss instead, by annealed chance."""
        logits, settings = self.forward(batch), self.settings
        chance, target, drugs = logits.sigmoid(), given.dense(logits), logits.shape[1]
        size, on_list = target.sum(1), (chance * target).sum(1)
        margin = (drugs - size) * (size - on_list) + size * (chance.sum(1) - on_list)
        entropy = binary_cross_entropy_with_logits(logits, target, reduction="none").sum(1)
        adverse = 2 * interacting_pairs(chance, self.interaction.adjacency) / drugs
        excess = (
            interaction_rate((logits > 0).to(logits.dtype), self.interaction.adjacency) - settings.target_rate
        )
        temperature = settings.temperature * settings.cooling**epoch
        swapped = (excess > 0) & (torch.rand_like(excess) < (-excess / temperature).exp())
        return torch.where(swapped, adverse, 0.9 * entropy + 0.01 * margin).mean()
