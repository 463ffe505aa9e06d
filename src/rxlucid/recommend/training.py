"""Training a recommender, from cohorts to a finished model."""

import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import torch
from torch import Tensor

from rxlucid import __version__
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.learning.checkpoint import Checkpoint
from rxlucid.learning.loop import Progress, Trainer, steps_an_epoch
from rxlucid.learning.on_demand import Batches, OnDemand, room_on
from rxlucid.learning.ranks import own_share, total
from rxlucid.learning.runtime import Acceleration, find_device, training_runtime
from rxlucid.recommend.bundle import ModelCard, SplitRecord, TrainedModel, TrainingSummary
from rxlucid.recommend.coded import CodedCohort, encode
from rxlucid.recommend.decoding import Severities
from rxlucid.recommend.drug_matching import spelled_in_several_ways
from rxlucid.recommend.evaluation import evaluate_model
from rxlucid.recommend.interaction_graph import interaction_graph
from rxlucid.recommend.models import model_named
from rxlucid.recommend.models.base import Batch, Network
from rxlucid.recommend.models.operations import Prescribed
from rxlucid.recommend.tuning import Validation
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source
from rxlucid.records.cohort import Cohort
from rxlucid.records.splits import Division

MAX_DRUGS = 10_000
MAX_CELLS = 500_000_000  # Codes × drugs. Training takes about 40 bytes for each.
_USUAL_SHARE_SPELLED_TWICE = 0.02  # A tidy cohort keeps a few products of one ingredient apart.
Example = tuple[Batch, Prescribed]


@dataclass(frozen=True)
class TrainingOptions:
    model: str = "lucid"
    preset: str | None = None
    epochs: int | None = None
    batch_size: int | None = None
    seed: int = 0
    threads: int | None = None
    device: str = "cpu"
    interactions: PathLike | None = None
    max_ddi_rate: float | None = None
    acceleration: Acceleration = field(default_factory=Acceleration)

    def __post_init__(self) -> None:
        for name in ("epochs", "batch_size", "threads"):
            if (value := getattr(self, name)) is not None and value < 1:
                raise InputError(f"{name} is {value}", fix="Give 1 or more.")
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed}", fix="Give a number from 0 to 4294967295.")
        if self.max_ddi_rate is not None and not 0 <= self.max_ddi_rate <= 1:
            raise InputError(f"max_ddi_rate is {self.max_ddi_rate}", fix="Give a share from 0 to 1.")


def train_model(
    division: Division,
    options: TrainingOptions,
    checkpoint_path: Path | None = None,
    watch: Callable[[Progress], None] | None = None,
) -> TrainedModel:
    """Among ranks, each gives its own share of the patients and all get the same model."""
    device = find_device(options.device)
    with training_runtime(options.seed, options.threads):
        patients = division.take_train()
        network = _new_network(patients, options).to(device)
        vocabulary = network.vocabulary
        network.check_lengths(patients)
        network.check_lengths(division.valid)
        interactions = interaction_graph(vocabulary, options.interactions)
        train = _encoded(patients, vocabulary, "training")
        del patients
        valid = _encoded(division.valid, vocabulary, "validation")
        run = _run_digest(network, options, interactions, train, valid)
        checkpoint = Checkpoint(checkpoint_path, run) if checkpoint_path else None

        started = time.perf_counter()
        examples = _examples(network, train, interactions, options.seed)
        preparation_seconds, train_visits = time.perf_counter() - started, total(len(train.scored_visits))
        validation = Validation(network, valid, interactions)
        progress = _learn(network, examples, validation, options, checkpoint, watch)
        del examples, train, valid

        calibration, decoding = validation.rule(options.max_ddi_rate)
        del validation
        card = ModelCard(
            model=options.model,
            simulated=bool(total(division.whole.is_simulated)),
            settings=network.settings.model_dump(mode="json"),
            calibration=calibration,
            decoding=decoding,
            interaction_table=Path(options.interactions).name if options.interactions else None,
            split=SplitRecord.of(division.all_hashes, division.all_labels),
            usual_icd=vocabulary.usual_icd,
            vocabulary=vocabulary.terms,
        )
        model = TrainedModel(card, network.cpu().eval().requires_grad_(False), interactions)
        seconds = preparation_seconds + progress.seconds
        card.training = TrainingSummary(
            model=options.model,
            seed=options.seed,
            train_patients=division.count("train"),
            train_visits=train_visits,
            valid_patients=total(len(division.valid)),
            test_patients=division.count("test"),
            resumed_from_epoch=progress.resumed_from,
            train_seconds=round(seconds, 2),
            epochs=progress.epochs,
            train_visits_per_s=round(train_visits * max(progress.epochs, 1) / seconds),
            best_epoch=progress.best_epoch,
            valid=evaluate_model(model, division.valid, split="valid", seed=None),
        )
    return model


def _learn(
    network: Network[Any, Any],
    examples: Batches[Example],
    validation: Validation,
    options: TrainingOptions,
    checkpoint: Checkpoint | None,
    watch: Callable[[Progress], None] | None,
) -> Progress:
    if not list(network.parameters()):  # Counting was all that it needed.
        return Progress(max_epochs=0)

    def loss(example: Example) -> Tensor:
        return network.loss(*example, trainer.progress.epochs)

    schedule = network.schedule(steps_an_epoch(examples))
    trainer: Trainer[Example] = Trainer(network, schedule, loss, validation.error, options.acceleration)
    return trainer.run(examples, options.seed, checkpoint, watch)


def _new_network(train: Cohort, options: TrainingOptions) -> Network[Any, Any]:
    kind, without = model_named(options.model)
    has_procedures = train.events.select((pl.col("source") == Source.PROCEDURE.value).any()).item()
    settings = kind.default_settings(total(len(train)), bool(total(has_procedures)), options.preset)
    chosen = {"epochs": options.epochs, "batch_size": options.batch_size, "without": without}
    settings = settings.model_copy(update={name: value for name, value in chosen.items() if value})
    sources = [source for source in settings.sources if source not in without]
    vocabulary = Vocabulary.of(train, sources, with_categories=kind.uses_categories)
    if not vocabulary.drug_count:
        raise InputError(
            "no training patient has any medications", file=train.origin, fix="Add them to the visits."
        )
    if vocabulary.drug_count > MAX_DRUGS:
        cause = f"it has {vocabulary.drug_count:,} different medications, over the limit of {MAX_DRUGS:,}"
        raise InputError(cause, file=train.origin, fix="Map them to ingredients with `rxlucid import`.")
    if len(vocabulary) * vocabulary.drug_count > MAX_CELLS:
        size = f"{len(vocabulary):,} codes × {vocabulary.drug_count:,} drugs"
        cause = f"it has {size}, over the limit of {MAX_CELLS:,}"
        fix = "Shorten rare diagnoses to their category, or use `rxlucid import --level atc4`."
        raise InputError(cause, file=train.origin, fix=fix)
    groups = spelled_in_several_ways(vocabulary.drugs) if own_share().rank == 0 else []
    if len(groups) > _USUAL_SHARE_SPELLED_TWICE * vocabulary.drug_count:
        example = " and ".join(map(repr, groups[0][:2]))
        cause = f"each spelling is learned as a drug of its own, and {len(groups):,} drugs have several"
        warnings.warn(f"{cause}, such as {example}. `rxlucid import` makes them one.", stacklevel=4)
    return kind(vocabulary, settings)


def _encoded(cohort: Cohort, vocabulary: Vocabulary, role: str) -> CodedCohort:
    coded = encode(cohort, vocabulary)
    is_usable = any(part.informed[part.scored_visits].any() for part in coded.parts())
    if not (ranks := total(is_usable)):
        cause = f"no {role} visit has both medications and a known code to predict them from"
        raise InputError(cause, file=cohort.origin, fix="Give more patients, with diagnoses and medications.")
    if ranks < own_share().count:
        cause = f"there are too few {role} patients for {own_share().count} ranks"
        raise InputError(cause, file=cohort.origin, fix="Give more, or train in one process.")
    return coded


def _examples(
    network: Network[Any, Any], train: CodedCohort, interactions: Severities, seed: int
) -> Batches[Example]:
    """As many as fit stay on the network's device; the others are built again in each epoch."""
    device = network.anchor.device
    batches = network.prepare(
        train, torch.from_numpy(interactions).to(device) / 4, np.random.default_rng(seed)
    )

    def example(number: int) -> Example:
        batch = batches[number]
        return batch, Prescribed(
            *(torch.from_numpy(side).to(device) for side in train.prescribed(batch.visits))
        )

    return OnDemand(range(len(batches)), example, room_on(device))


def _run_digest(
    network: Network[Any, Any], options: TrainingOptions, interactions: Severities, *cohorts: CodedCohort
) -> str:
    described = (__version__, options.model, options.seed, network.settings, network.vocabulary.terms)
    digest = sha256(repr(described).encode() + interactions.tobytes())
    for cohort in cohorts:
        for column in (cohort.visit_offsets, cohort.code_offsets, cohort.codes, cohort.days, cohort.ages):
            digest.update(np.ascontiguousarray(column).data)
    return sha256(b"".join(own_share().gather(digest.digest()))).hexdigest()
