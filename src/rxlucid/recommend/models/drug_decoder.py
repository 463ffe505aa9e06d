"""The GRU decoder of LEAP and DMNC, which emits one drug at a time until an end token."""

from abc import abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import S
from rxlucid.recommend.models.operations import Prescribed
from rxlucid.recommend.models.padded import PaddedBatch, PaddedNetwork, drug_rates
from rxlucid.recommend.vocabulary import Vocabulary

MAX_LIST = 64


class Encoded(NamedTuple):
    state: Tensor  # [row, width]
    memories: Tensor  # [row, memory, item, width]
    padding: Tensor  # [row, memory, item]: 0, or -inf where there is no item


class Generated(NamedTuple):
    tokens: Tensor  # [row, step], filled up with the end token
    emitted: Tensor  # [row, drug]
    inclusion: Tensor  # [row, drug]: the chance of being emitted at some step of this path


class DecodingNetwork(PaddedNetwork[S]):
    selected_by = "jaccard"
    rates: Tensor

    def __init__(self, vocabulary: Vocabulary, settings: S, memories: int) -> None:
        super().__init__(vocabulary, settings)
        width, self.end = settings.width, vocabulary.drug_count  # The end token also starts a list.
        self.register_buffer("rates", torch.zeros(self.end))
        self.drug_embedding = nn.Embedding(self.end + 1, width)
        self.decoder = nn.GRU(width, width, batch_first=True)
        self.read_keys = nn.Linear(width, memories * width)
        self.output = nn.Linear(width * (1 + memories), self.end + 1)

    @abstractmethod
    def encode(self, batch: PaddedBatch) -> Encoded: ...

    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        self.rates.copy_(drug_rates(train))
        self.output.bias.data[: self.end] = self.rates.log()

    def forward(self, batch: PaddedBatch) -> Tensor:
        """A decoder has no probability a drug: emitted drugs score above one half, and the others below."""
        greedy = self.generate(self.encode(batch), lambda chances: chances.argmax(1))
        return ((greedy.emitted + greedy.inclusion.clamp(1e-6, 1 - 1e-4)) / 2).logit()

    def loss(self, batch: PaddedBatch, given: Prescribed, epoch: int) -> Tensor:
        """Cross-entropy of the prescribed drugs in a fixed order, the commonest first."""
        target = given.dense(self.rates.expand(len(batch.visits), -1))
        ranked, tokens = (target * self.rates).topk(min(int(given.rows.bincount().max()), MAX_LIST))
        tokens = pad(tokens.masked_fill(ranked == 0, self.end), (0, 1), value=self.end)
        return -self.log_probability(self.encode(batch), tokens).mean()

    def log_probability(self, encoded: Encoded, tokens: Tensor) -> Tensor:
        """Of each row's list, with all steps at once."""
        previous = pad(tokens[:, :-1], (1, 0), value=self.end)
        is_step = pad(tokens[:, :-1] != self.end, (1, 0), value=True)
        packed = pack_padded_sequence(previous, is_step.sum(1).cpu(), batch_first=True, enforce_sorted=False)
        states, _ = self.decoder(packed._replace(data=self.drug_embedding(packed.data)), encoded.state[None])
        states, _ = pad_packed_sequence(states, batch_first=True, total_length=tokens.shape[1])
        rows, steps = is_step.nonzero().unbind(1)
        features = (
            self._with_reads(states, encoded).flatten(0, 1).index_select(0, rows * tokens.shape[1] + steps)
        )
        # No drug is emitted twice.
        earlier = previous[rows].masked_fill(
            torch.arange(tokens.shape[1]).to(steps) > steps[:, None], self.end
        )
        barred = features.new_zeros(len(rows), self.end + 1).scatter_(1, earlier, -torch.inf)
        barred[:, self.end] = 0
        surprise = nn.functional.cross_entropy(
            self.output(features) + barred, tokens[rows, steps], reduction="none"
        )
        return surprise.new_zeros(len(tokens)).index_add(0, rows, -surprise)

    @torch.no_grad()
    def generate(self, encoded: Encoded, choose: Callable[[Tensor], Tensor]) -> Generated:
        """Pick a token from each step's probabilities. Rows leave the loop as their lists end."""
        count, device = len(encoded.state), encoded.state.device
        rows, tokens = (
            torch.arange(count, device=device),
            torch.full((count, MAX_LIST + 1), self.end, device=device),
        )
        emitted = torch.zeros(count, self.end + 1, dtype=torch.bool, device=device)
        never, token = encoded.state.new_ones(count, self.end + 1), tokens[:, 0].clone()
        for step in range(MAX_LIST):
            state, _ = self.decoder(self.drug_embedding(token)[:, None], encoded.state[None])
            scores = self.output(self._with_reads(state, encoded)[:, 0])
            chances = scores.masked_fill_(emitted[rows], -torch.inf).softmax(1)
            token = choose(chances)
            tokens[rows, step], emitted[rows, token] = token, True
            never[rows] *= 1 - chances
            going = (token != self.end).nonzero()[:, 0]
            if not len(going):
                break
            rows, token = rows[going], token[going]
            encoded = Encoded(*(part.index_select(0, going) for part in (state[:, 0], *encoded[1:])))
        return Generated(
            tokens[:, : step + 2], emitted[:, : self.end].to(never.dtype), 1 - never[:, : self.end]
        )

    def _with_reads(self, states: Tensor, encoded: Encoded) -> Tensor:
        """Each [row, step] state beside what it reads from each memory."""
        keys = self.read_keys(states).unflatten(2, (-1, states.shape[2])).transpose(1, 2)
        attention = (keys @ encoded.memories.transpose(2, 3) + encoded.padding[:, :, None]).softmax(-1)
        return torch.cat([states, (attention @ encoded.memories).transpose(1, 2).flatten(2)], dim=2)
