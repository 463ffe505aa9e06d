"""Batched greedy and beam search over one network or an ensemble, whose probabilities are averaged."""

from collections.abc import Sequence

import torch
from torch import Tensor

from rxlucid.directions.translate.network import Network
from rxlucid.directions.translate.vocabulary import END, PAD, START, Batch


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

    def keep(self, rows: Tensor, same_sources: bool = False) -> None:
        self.members = [
            (encoded if same_sources else encoded.rows(rows), [tensor[rows] for tensor in state])
            for encoded, state in self.members
        ]


def _longest(batch: Batch) -> Tensor:
    """A label still unfinished at this length is cut off, and then fails the checks or gains nothing."""
    return (batch.source != PAD).sum(1) * 2 + 24


def _until_end(words: list[int], batch: Batch) -> list[str]:
    return [batch.words[word] for word in words[: words.index(END)]]


def greedy(networks: Sequence[Network], batch: Batch) -> list[list[str]]:
    decoding, longest = _Decoding(networks, batch), _longest(batch)
    labels = batch.source.new_full((len(longest), int(longest.max()) + 1), END)
    rows = torch.arange(len(longest), device=longest.device)
    words, ended = torch.full_like(rows, START), torch.zeros_like(rows, dtype=torch.bool)
    for step in range(labels.shape[1] - 1):
        words = decoding.next_words(words).argmax(1).masked_fill(ended, END)
        labels[rows, step] = words
        ended = (words == END) | (longest[rows] <= step + 1)
        if ended.all():
            break
        if ended.sum() * 4 > len(rows):  # Dropping rows copies the source's states, so it waits for several.
            going = (~ended).nonzero()[:, 0]
            decoding.keep(going)
            rows, words, ended = rows[going], words[going], ended[going]
    return [_until_end(label, batch) for label in labels.tolist()]


def beam_search(networks: Sequence[Network], batch: Batch, size: int) -> list[list[list[str]]]:
    """Up to `size` labels a direction, best first by log-probability a word."""
    decoding, longest, device = _Decoding(networks, batch), _longest(batch), batch.source.device
    directions = torch.arange(len(longest), device=device)
    decoding.keep(directions.repeat_interleave(size))
    labels = batch.source.new_full((len(longest) * size, 1), START)
    scores = torch.full((len(longest), size), -torch.inf, device=device)  # [direction, beam]
    scores[:, 0] = 0
    found: list[list[list[str]]] = [[] for _ in longest]
    while len(directions):
        following = decoding.next_words(labels[:, -1]).log()
        # A label that has ended keeps its score and its place in the beam.
        ended = (labels[:, -1] == END) | (longest[directions] < labels.shape[1]).repeat_interleave(size)
        following[ended] = -torch.inf
        following[ended, END] = 0
        scores, choices = (scores.view(-1, 1) + following).view(len(directions), -1).topk(size)
        firsts = torch.arange(len(directions), device=device)[:, None] * size
        parents, words = firsts + choices // len(batch.words), choices % len(batch.words)
        words = words.masked_fill(scores.isinf(), END)
        labels = torch.cat([labels[parents.flatten()], words.view(-1, 1)], dim=1)
        done = (words == END).all(1)
        by_direction = labels.view(len(directions), size, -1)
        for place in done.nonzero()[:, 0].tolist():
            found[directions[place]] = _ranked(by_direction[place, :, 1:], scores[place], batch)
        decoding.keep(parents[~done].flatten(), same_sources=not done.any())
        labels, scores, directions = by_direction[~done].flatten(0, 1), scores[~done], directions[~done]
    return found


def _ranked(labels: Tensor, scores: Tensor, batch: Batch) -> list[list[str]]:
    means = scores / ((labels != END).sum(1) + 1)
    order = means.argsort(descending=True, stable=True)
    return [_until_end(label, batch) for label in labels[order[means[order].isfinite()]].tolist()]
