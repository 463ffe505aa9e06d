"""The paper's other model: a Transformer with position embeddings, which keeps its keys and values."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from rxlucid.directions.translate.recurrent import State, by_direction

HEADS = 4


def _with_positions(words: Tensor, first: int = 0) -> Tensor:
    _, count, width = words.shape
    rates = torch.exp(torch.arange(0, width, 2, device=words.device) * (-math.log(1000) / width))
    angles = torch.arange(first, first + count, device=words.device)[:, None] * rates
    return words + torch.cat([angles.sin(), angles.cos()], dim=-1)


def _in_heads(states: Tensor) -> Tensor:
    return torch.unflatten(states, -1, (HEADS, -1)).transpose(
        1, 2
    )  # [direction, head, position, width / heads]


class Attention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.query, self.output = nn.Linear(width, width), nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)

    def keys_and_values(self, states: Tensor) -> State:
        return [_in_heads(half) for half in self.key_value(states).chunk(2, dim=-1)]

    def forward(self, normed: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None) -> Tensor:
        """Without a mask, each of several steps sees only those before it."""
        causal = mask is None and normed.shape[1] > 1
        found = scaled_dot_product_attention(
            _in_heads(self.query(normed)), keys, values, mask, is_causal=causal
        )
        merged: Tensor = self.output(found.transpose(1, 2).flatten(2))
        return merged


class Layer(nn.Module):
    def __init__(self, width: int, reads_source: bool) -> None:
        super().__init__()
        self.own = Attention(width)
        if reads_source:
            self.source = Attention(width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def encode(self, words: Tensor, mask: Tensor) -> Tensor:
        normed = self.own.norm(words)
        words = words + self.own(normed, *self.own.keys_and_values(normed), mask)
        result: Tensor = words + self.feed_forward(words)
        return result

    def decode(self, words: Tensor, source: State, mask: Tensor, past: State) -> tuple[Tensor, State]:
        normed = self.own.norm(words)
        seen = self.own.keys_and_values(normed)
        if past:
            seen = [torch.cat(pair, dim=2) for pair in zip(past, seen, strict=True)]
        words = words + self.own(normed, *seen, None)
        words = words + self.source(by_direction(self.source.norm(words), mask), *source, mask).view_as(words)
        return words + self.feed_forward(words), seen


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int, dropout: float) -> None:
        super().__init__()
        self.encoder = [Layer(width, reads_source=False) for _ in range(layers)]
        self.decoder = [Layer(width, reads_source=True) for _ in range(layers)]
        self.layers = nn.ModuleList(self.encoder + self.decoder)
        self.encoded, self.decoded = nn.LayerNorm(width), nn.LayerNorm(width)
        self.dropout = nn.Dropout(dropout)

    def encode(self, words: Tensor, is_word: Tensor) -> tuple[Tensor, State, State]:
        words = _with_positions(words)
        for layer in self.encoder:
            words = layer.encode(words, is_word[:, None, None])
        memory = self.dropout(self.encoded(words))
        return memory, [half for layer in self.decoder for half in layer.source.keys_and_values(memory)], []

    def decode(self, words: Tensor, context: State, padding: Tensor, state: State) -> tuple[Tensor, State]:
        """A whole label from an empty state, or one more word."""
        words, following = _with_positions(words, state[0].shape[2] if state else 0), []
        for place, layer in enumerate(self.decoder):
            own = slice(2 * place, 2 * place + 2)
            words, seen = layer.decode(words, context[own], padding[:, None], state[own])
            following += seen
        return self.dropout(self.decoded(words)), following
