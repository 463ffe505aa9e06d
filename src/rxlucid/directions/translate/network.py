"""What both models share: word embeddings below, and above them a choice between writing and copying."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, pad

from rxlucid.directions.translate.recurrent import Recurrent, State, by_direction
from rxlucid.directions.translate.settings import Settings
from rxlucid.directions.translate.transformer import Transformer
from rxlucid.directions.translate.vocabulary import PAD, PIECES, Batch, Vocabulary

EMBEDDING_SCALE = 0.4
_NEVER = -1e4  # A score that the softmax turns into exactly 0, and that no sum turns into NaN.


class Encoded(NamedTuple):
    table: Tensor  # [word, width] for the words of the batch
    source: Tensor  # [direction, position]
    padding: Tensor  # [direction, 1, position], to be added to scores
    keys: Tensor  # [direction, width, position], for copying
    context: State

    def rows(self, index: Tensor) -> "Encoded":
        context = [tensor[index] for tensor in self.context]
        return Encoded(self.table, self.source[index], self.padding[index], self.keys[index], context)


class Network(nn.Module):
    def __init__(self, settings: Settings, vocabulary: Vocabulary) -> None:
        super().__init__()
        width = settings.width
        self.words = nn.Embedding(len(vocabulary.words), width)
        self.pieces = nn.EmbeddingBag(PIECES, width)
        self.kinds = nn.Embedding(len(vocabulary.kinds) + 1, width, padding_idx=0)
        self.roles = nn.Embedding(len(vocabulary.roles) + 1, width, padding_idx=0)
        with torch.no_grad():
            for table in (self.words, self.kinds, self.roles):
                table.weight *= EMBEDDING_SCALE
        body = Recurrent if settings.model == "lstm" else Transformer
        self.body = body(width, settings.layers, settings.dropout)
        self.write = nn.Linear(width, vocabulary.written)
        self.copy = nn.Linear(width, width, bias=False)

    def encode(self, batch: Batch) -> tuple[Encoded, State]:
        table = self.words(batch.rows) + self.pieces(batch.pieces, batch.piece_starts)
        is_word = batch.source != PAD
        words = embedding(batch.source, table) + self.kinds(batch.kinds) + self.roles(batch.roles)
        memory, context, state = self.body.encode(words, is_word)
        keys = self.copy(memory).transpose(1, 2) * memory.shape[-1] ** -0.5
        return Encoded(table, batch.source, (~is_word[:, None]) * _NEVER, keys, context), state

    def _choices(self, words: Tensor, encoded: Encoded, state: State) -> tuple[Tensor, Tensor, State]:
        """One softmax over the words that can be written and the positions that can be copied."""
        read = embedding(words, encoded.table)
        output, state = self.body.decode(read, encoded.context, encoded.padding, state)
        output = by_direction(output, encoded.source)
        scores = torch.cat([self.write(output).float(), output @ encoded.keys + encoded.padding], dim=-1)
        written, copied = scores.softmax(-1).tensor_split([self.write.out_features], dim=-1)
        return written, copied, state

    def step(self, last_words: Tensor, encoded: Encoded, state: State) -> tuple[Tensor, State]:
        """The probability of each word of the batch coming next: [label, word]."""
        written, copied, state = self._choices(last_words[:, None], encoded, state)
        widened = pad(written, (0, len(encoded.table) - written.shape[-1]))
        return widened.scatter_add_(2, encoded.source[:, None].expand_as(copied), copied).flatten(0, 1), state

    def loss(self, batch: Batch) -> Tensor:
        """The negative log-likelihood of the labels, summed over their words."""
        written, copied, _ = self._choices(batch.target[:, :-1], *self.encode(batch))
        wanted, count = batch.target[:, 1:, None], written.shape[-1]
        by_writing = written.gather(2, wanted.clamp(max=count - 1)) * (wanted < count)
        by_copying = (copied * (batch.source[:, None] == wanted)).sum(-1, keepdim=True)
        return -((by_writing + by_copying + 1e-12).log() * (wanted != PAD)).sum()
