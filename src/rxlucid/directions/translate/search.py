"""Batched greedy and beam search over one network or an ensemble, whose probabilities are averaged."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from rxlucid.directions.translate.network import Network
from rxlucid.directions.translate.vocabulary import END, PAD, START, Batch


class Greedy(NamedTuple):
    words: list[str]
    is_best: bool  # No beam of any size would rank another label first.


class _Decoding:
    """The rows that are still being written, in every member."""

    def __init__(self, networks: Sequence[Network], batch: Batch) -> None:
        self.networks = networks
        self.members = [network.encode(batch) for network in networks]

    def next_words(self, last_words: Tensor) -> Tensor:
        total = None
        for place, (network, (encoded, state)) in enumerate(zip(self.networks, self.members, strict=True)):
            probabilities, state = network.step(last_words, encoded, state)
            self.members[place] = encoded, state
            total = probabilities if total is None else total + probabilities
        assert total is not None
        return total / len(self.networks) if len(self.networks) > 1 else total

    def keep(self, labels: Tensor, directions: Tensor | None) -> None:
        """With no `directions`, all of them stay."""
        self.members = [
            (
                encoded if directions is None else encoded.rows(directions),
                [tensor.index_select(0, labels) for tensor in state],
            )
            for encoded, state in self.members
        ]


def _longest(batch: Batch) -> Tensor:
    """A label still unfinished at this length is cut off, and then fails the checks or gains nothing."""
    return (batch.source != PAD).sum(1) * 2 + 24


def _until_end(words: list[int], batch: Batch) -> list[str]:
    return [batch.words[word] for word in words[: words.index(END)]]


def _means(labels: Tensor, scores: Tensor) -> Tensor:
    return scores / ((labels != END).sum(-1) + 1)


def greedy(networks: Sequence[Network], batch: Batch) -> list[Greedy]:
    decoding, longest = _Decoding(networks, batch), _longest(batch)
    labels = batch.source.new_full((len(longest), int(longest.max()) + 1), END)
    chances = torch.ones(len(longest), device=longest.device)
    rows = torch.arange(len(longest), device=longest.device)
    words, ended = torch.full_like(rows, START), torch.zeros_like(rows, dtype=torch.bool)
    for step in range(labels.shape[1] - 1):
        chance, words = decoding.next_words(words).max(1)
        labels[rows, step] = words = words.masked_fill(ended, END)
        chances[rows] *= chance.masked_fill(ended, 1)
        ended = (words == END) | (longest[rows] <= step + 1)
        if ended.all():
            break
        if ended.sum() * 4 > len(rows):  # Dropping rows copies the source's states, so it waits for several.
            going = (~ended).nonzero()[:, 0]
            decoding.keep(going, going)
            rows, words, ended = rows[going], words[going], ended[going]
    # A label that is likelier than not stays in any beam. A rival has at most the rest of the
    # probability, and does best by spreading that over the most words that it may have.
    best_rival = (1 - chances).clamp(min=0).log() / (longest + 1)
    is_best = (chances > 0.5) & (_means(labels, chances.log()) > best_rival)
    return [
        Greedy(_until_end(label, batch), one)
        for label, one in zip(labels.tolist(), is_best.tolist(), strict=True)
    ]


def beam_search(networks: Sequence[Network], batch: Batch, size: int) -> list[list[list[str]]]:
    """Up to `size` labels a direction, best first by log-probability a word."""
    decoding, longest, device = _Decoding(networks, batch), _longest(batch), batch.source.device
    directions = torch.arange(len(longest), device=device)
    decoding.keep(directions.repeat_interleave(size), None)
    labels = batch.source.new_full((len(longest) * size, 1), START)
    scores = torch.full((len(longest), size), -torch.inf, device=device)  # [direction, beam]
    scores[:, 0] = 0
    found: list[list[list[str]]] = [[] for _ in longest]
    while len(directions):
        # Only a label's own best continuations can be among the beam's.
        chances, candidates = decoding.next_words(labels[:, -1]).topk(min(size, len(batch.words)))
        # A label that has ended keeps its score and its place in the beam.
        ended = (labels[:, -1] == END) | (longest[directions] < labels.shape[1]).repeat_interleave(size)
        following = chances.log().masked_fill_(ended[:, None], -torch.inf)
        following[ended, 0], candidates[ended] = 0, END
        scores, choices = (scores.view(-1, 1) + following).view(len(directions), -1).topk(size)
        firsts = torch.arange(len(directions), device=device)[:, None] * size
        parents = firsts + choices // candidates.shape[1]
        words = candidates.view(len(directions), -1).gather(1, choices)
        words = words.masked_fill(scores.isinf(), END)
        labels = torch.cat([labels[parents.flatten()], words.view(-1, 1)], dim=1)
        done = (words == END).all(1)
        by_direction = labels.view(len(directions), size, -1)
        for place in done.nonzero()[:, 0].tolist():
            found[directions[place]] = _ranked(by_direction[place, :, 1:], scores[place], batch)
        decoding.keep(parents[~done].flatten(), (~done).nonzero()[:, 0] if done.any() else None)
        labels, scores, directions = by_direction[~done].flatten(0, 1), scores[~done], directions[~done]
    return found


def _ranked(labels: Tensor, scores: Tensor, batch: Batch) -> list[list[str]]:
    means = _means(labels, scores)
    order = means.argsort(descending=True, stable=True)
    return [_until_end(label, batch) for label in labels[order[means[order].isfinite()]].tolist()]
