"""Training a translator on pairs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import TypeVar

import torch
from torch import Tensor

from rxlucid.core.errors import InputError
from rxlucid.directions.translate.corpus import is_generated
from rxlucid.directions.translate.embeddings import starting_vectors
from rxlucid.directions.translate.metrics import bleu, exact_match
from rxlucid.directions.translate.network import EMBEDDING_SCALE, Network
from rxlucid.directions.translate.normalise import normalise
from rxlucid.directions.translate.pairs import Pair, digest, divide, split_digest
from rxlucid.directions.translate.settings import Settings, Training
from rxlucid.directions.translate.tokens import LONGEST_SOURCE, label_words, learn_spelling, read_source
from rxlucid.directions.translate.translator import Card, Translator
from rxlucid.directions.translate.vocabulary import (
    PAD,
    UNKNOWN,
    Batch,
    Example,
    build_vocabulary,
    count_words,
)
from rxlucid.learning.checkpoint import Checkpoint
from rxlucid.learning.loop import Progress, Schedule, Trainer
from rxlucid.learning.on_demand import OnDemand, room_on
from rxlucid.learning.runtime import Acceleration, find_device, training_runtime

Item = TypeVar("Item")

FEWEST_PAIRS, MOST_VALIDATED = 50, 2000
LEARNING_RATES = {"lstm": 6e-3, "transformer": 4e-3}  # At a width of 128.
FORGETTING = 4  # A word used this often passes as unknown in half of its batches, which teaches copying.
MOST_NORMALISED = 0.2  # Where normalising would change more of its labels, a pharmacy has its own style.


class Corpus:
    """Pairs made ready once, for any number of trainings."""

    def __init__(self, pairs: Sequence[Pair], locale: str = "us") -> None:
        self.splits, self.locale = divide(pairs), locale
        self.digest = split_digest(self.splits, locale)
        self.generated = is_generated(pairs)
        self.train, self.valid = (_examples(self.splits[name], locale) for name in ("train", "valid"))
        if len(self.train) < FEWEST_PAIRS or not self.valid:
            cause = f"there are {len(self.train)} pairs to train on and {len(self.valid)} to validate on"
            raise InputError(
                cause, fix=f"Give at least {FEWEST_PAIRS} and 1; a useful model takes thousands."
            )
        self.too_long = sum(len(self.splits[name]) for name in ("train", "valid"))
        self.too_long -= len(self.train) + len(self.valid)
        self.valid = _spread(self.valid)
        self.vocabulary = build_vocabulary(self.train)
        self.spelling = learn_spelling([pair.target for pair in self.splits["train"]], self.vocabulary.words)

    @cached_property
    def uses(self) -> Tensor:
        counts = count_words(self.train)
        return torch.tensor([counts[word] or torch.inf for word in self.vocabulary.words])

    @cached_property
    def is_normalised(self) -> bool:
        sample = _spread(self.splits["train"])
        changed = sum(normalise(pair.target, pair.drug, self.locale) != pair.target for pair in sample)
        return changed <= MOST_NORMALISED * len(sample)


def _spread(items: list[Item]) -> list[Item]:
    return items[:: -(-len(items) // MOST_VALIDATED)]


def _examples(pairs: Sequence[Pair], locale: str) -> list[Example]:
    examples = ((read_source(pair.source, pair.drug, locale), label_words(pair.target)) for pair in pairs)
    return [one for one in examples if max(len(one[0].words), len(one[1])) <= LONGEST_SOURCE]


def _batches(examples: Sequence[Example], size: int, seed: int) -> list[list[Example]]:
    """Pairs of about one length go together, so that little of a batch is padding."""
    jitter = Random(seed).random
    ordered = sorted(examples, key=lambda one: (len(one[1]) // 3, len(one[0].words) + 2 * jitter()))
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


@dataclass(frozen=True)
class Run:
    """How a training is carried out; none of it is kept in the model."""

    device: str = "cpu"
    threads: int | None = None
    checkpoints: Path | None = None  # A folder, with a file for each member of the ensemble.
    watch: Callable[[Progress], None] | None = None
    acceleration: Acceleration = field(default_factory=Acceleration)


def _train_member(
    corpus: Corpus, settings: Settings, vectors: Tensor | None, run: Run, member: int
) -> tuple[Network, Progress]:
    device, seed = find_device(run.device), settings.seed + member
    network = Network(settings, corpus.vocabulary)
    if vectors is not None:
        known = vectors.any(1)
        network.words.weight.data[known] = vectors[known] * EMBEDDING_SCALE
    network.to(device)

    def tensors(examples: list[Example]) -> Batch:
        return corpus.vocabulary.batch(examples).to(device)

    batches = OnDemand(_batches(corpus.train, settings.batch_size, seed), tensors, room_on(device))
    valid = list(map(tensors, _batches(corpus.valid, 128, seed)))
    forgotten = (FORGETTING / (FORGETTING + corpus.uses)).to(device)
    words_a_batch = sum(len(label) + 1 for _, label in corpus.train) / len(batches)
    # With these instructions the CPU's fused LSTM runs twice as fast; the Transformer gains nothing.
    halved = settings.model == "lstm" and device.type == "cpu" and _has_bfloat16()
    acceleration = replace(run.acceleration, mixed_precision=True) if halved else run.acceleration

    def loss(batch: Batch) -> Tensor:
        rows = batch.rows.masked_fill(torch.bernoulli(forgotten[batch.rows]).bool(), UNKNOWN)
        return network.loss(batch._replace(rows=rows)) / words_a_batch

    def validation_error() -> float:
        words = sum(int((batch.target[:, 1:] != PAD).sum()) for batch in valid)
        return sum(float(network.loss(batch)) for batch in valid) / words

    rate = LEARNING_RATES[settings.model] * (128 / max(settings.width, 128)) ** 0.5
    schedule = Schedule(settings.epochs, rate, 0.02, (0.9, 0.98), warmup=0.05, most_gradient=1.0)
    checkpoint = None
    if run.checkpoints:
        name = digest([corpus.digest, corpus.vocabulary.model_dump(), settings.model_dump()])
        checkpoint = Checkpoint(run.checkpoints / f"{member}.safetensors", name)
    trainer = Trainer(network, schedule, loss, validation_error, acceleration)
    progress = trainer.run(batches, seed, checkpoint, run.watch)
    return network.half().float(), progress


def _has_bfloat16() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def kept_settings(settings: Settings) -> Settings:
    """Without a path on the training machine, which is of no use in a model that is passed on."""
    return settings.model_copy(update={"vectors": settings.vectors and Path(settings.vectors).name})


def train_translator(
    corpus: Corpus, settings: Settings, run: Run, normalised: bool | None = None
) -> Translator:
    """`normalised` left as None follows the pharmacy's own labels."""
    find_device(run.device)
    vectors = starting_vectors(settings, corpus.vocabulary.words, corpus.train)
    members = []
    for member in range(settings.ensemble):
        with training_runtime(settings.seed + member, run.threads):
            members.append(_train_member(corpus, settings, vectors, run, member))
    networks, progress = zip(*members, strict=True)
    card = Card(
        kind="translator",
        settings=kept_settings(settings),
        locale=corpus.locale,
        normalise=corpus.is_normalised if normalised is None else normalised,
        spelling=corpus.spelling,
        vocabulary=corpus.vocabulary,
    )
    translator, valid = Translator(card, networks), _spread(corpus.splits["valid"])
    found = translator.translate([read_source(pair.source, pair.drug, corpus.locale) for pair in valid])
    outputs, references = [labels[0] if labels else "" for labels in found], [pair.target for pair in valid]
    card.training = Training(
        data=corpus.digest,
        generated=corpus.generated,
        train_pairs=len(corpus.train),
        valid_pairs=len(corpus.splits["valid"]),
        test_pairs=len(corpus.splits["test"]),
        too_long=corpus.too_long,
        epochs=progress[0].epochs,
        best_epoch=progress[0].best_epoch,
        parameters=sum(weight.numel() for network in networks for weight in network.parameters()),
        train_seconds=sum(one.seconds for one in progress),
        valid_loss=sum(one.best_error for one in progress) / len(progress),
        valid_bleu=bleu(outputs, references),
        valid_exact=exact_match(outputs, references),
    )
    return translator
