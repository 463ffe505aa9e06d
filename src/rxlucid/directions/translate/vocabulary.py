"""The words that a translator knows, and batches of directions as tensors."""

import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
import torch
from pydantic import BaseModel
from torch import Tensor

from rxlucid.directions.translate.tokens import Source

SPECIAL_WORDS = ("<pad>", "<unknown>", "<start>", "<end>")
PAD, UNKNOWN, START, END = range(4)
PIECES = 2048  # Letter triples are hashed into this many rows.
FEWEST_USES, MOST_WORDS, MOST_WRITTEN = 3, 20_000, 4000

Example = tuple[Source, Sequence[str]]  # With the label's words.


class Batch(NamedTuple):
    """Words are numbered within the batch: first all that the network can write, then the rest in it."""

    words: list[str]
    rows: Tensor  # [word] its row in the embedding, or UNKNOWN
    pieces: Tensor  # The hashed letter triples of all words, end to end.
    piece_starts: Tensor  # [word]
    source: Tensor  # [direction, position]
    kinds: Tensor
    roles: Tensor
    target: Tensor  # [direction, position] from START to END

    def to(self, device: torch.device) -> "Batch":
        return Batch(self.words, *(tensor.to(device).long() for tensor in self[1:]))


@lru_cache(maxsize=100_000)
def _pieces(word: str) -> tuple[int, ...]:
    """Shared letter triples let a misspelt or unseen word stand near the words that it resembles."""
    marked = f"<{word[:24]}>"
    triples = [marked[start : start + 3] for start in range(len(marked) - 2)]
    if word[0].isdigit():  # All numbers of a size share more than their digits.
        whole, point, _ = word.partition(".")
        triples += ["#", "#", f"#{len(whole)}{point}{whole == '0'}"]
    return tuple(zlib.crc32(triple.encode(errors="replace")) % PIECES for triple in triples)


def _padded(rows: Sequence[Sequence[int]]) -> Tensor:
    table = np.zeros((len(rows), max(map(len, rows))), dtype=np.int32)
    for line, row in zip(table, rows, strict=True):
        line[: len(row)] = row
    return torch.from_numpy(table)


def _numbered(names: Iterable[str], first: int = 0) -> dict[str, int]:
    return {name: number for number, name in enumerate(names, first)}


class Vocabulary(BaseModel):
    words: list[str]
    written: int  # The first so many words can be written; any other has to be copied from the source.
    kinds: list[str]
    roles: list[str]

    @cached_property
    def _numbers(self) -> tuple[dict[str, int], ...]:
        return _numbered(self.words), _numbered(self.kinds, 1), _numbered(self.roles, 1)

    def batch(self, examples: Sequence[Example]) -> Batch:
        rows, kinds, roles = self._numbers
        here = _numbered(self.words[: self.written])
        sources = [[here.setdefault(word, len(here)) for word in source.words] for source, _ in examples]
        targets = []
        for source, (_, label) in zip(sources, examples, strict=True):
            numbers = (here.get(word, UNKNOWN) for word in label)
            targets.append(
                [START, *(n if n < self.written or n in source else UNKNOWN for n in numbers), END]
            )
        pieces = list(map(_pieces, here))
        return Batch(
            list(here),
            _padded([[rows.get(word, UNKNOWN) for word in here]])[0],
            _padded([[piece for word in pieces for piece in word]])[0],
            _padded([np.cumsum([0, *map(len, pieces[:-1])]).tolist()])[0],
            _padded(sources),
            _padded([[kinds.get(kind, 0) for kind in source.kinds] for source, _ in examples]),
            _padded([[roles.get(role, 0) for role in source.roles] for source, _ in examples]),
            _padded(targets),
        )


def count_words(examples: Iterable[Example]) -> Counter[str]:
    """In how many different pairs each word stands: one patient's refills do not make a name common."""
    distinct = {(source.words, tuple(label)) for source, label in examples}
    return Counter(word for source, label in distinct for word in {*source, *label})


def _common(counts: Counter[str], most: int) -> list[str]:
    ranked = sorted(counts, key=lambda word: (-counts[word], word))
    return [word for word in ranked[:most] if counts[word] >= FEWEST_USES]


def build_vocabulary(examples: Sequence[Example]) -> Vocabulary:
    """A word that labels only ever repeat from their source is left to copying."""
    added: Counter[str] = Counter()
    for source, label in {(source.words, tuple(label)) for source, label in examples}:
        added.update(set(label).difference(source))
    written = [*SPECIAL_WORDS, *_common(added, MOST_WRITTEN)]
    return Vocabulary(
        words=list(dict.fromkeys(written + _common(count_words(examples), MOST_WORDS))),
        written=len(written),
        kinds=sorted({kind for source, _ in examples for kind in source.kinds}),
        roles=sorted({role for source, _ in examples for role in source.roles}),
    )
