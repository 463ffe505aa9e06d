"""Train, load, use and evaluate a recommender."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Literal

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, require_other_file, write_bytes
from rxlucid.core.memory import collector_paused
from rxlucid.drugs import store
from rxlucid.learning.loop import Progress
from rxlucid.learning.model_folder import check_destination, require_outside_model
from rxlucid.learning.ranks import joined, own_share
from rxlucid.learning.runtime import Acceleration
from rxlucid.recommend.answers import Answerer
from rxlucid.recommend.bundle import ModelCard, TrainedModel
from rxlucid.recommend.evaluation import evaluate_model
from rxlucid.recommend.metrics import Evaluation
from rxlucid.recommend.results import JsonLines, Recommendation
from rxlucid.recommend.training import TrainingOptions, train_model
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers.patients import Patients, read_cohort, read_in_parts, read_share
from rxlucid.records.splits import SPLITS, divide

ReasonCount = int | Literal["all"]


class Recommender:
    """A trained model. Get one from `train` or `load`."""

    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        self._answerers: dict[str, Answerer] = {}
        self._added_tables: store.Fingerprint | None = None

    @property
    def card(self) -> ModelCard:
        """Its settings, vocabulary and validation figures."""
        return self.model.card

    def recommend(
        self, patients: Patients, *, reasons: ReasonCount = 2, min_severity: str = "minor"
    ) -> list[Recommendation]:
        """One answer a patient, for their last visit, in input order."""
        with collector_paused():
            return list(self.stream(patients, reasons=reasons, min_severity=min_severity))

    def stream(
        self, patients: Patients, *, reasons: ReasonCount = 2, min_severity: str = "minor"
    ) -> Iterator[Recommendation]:
        """As `recommend`, without holding all the patients or answers at once."""
        answerer, limit = self._answerer(min_severity), _limit(reasons)
        return chain.from_iterable(answerer.answer(part, limit) for part in read_in_parts(patients))

    def json_lines(
        self, patients: Patients, *, reasons: ReasonCount = 2, min_severity: str = "minor"
    ) -> Iterator[JsonLines]:
        """The bytes that `recommend --json` prints, in runs of whole lines. It is the fastest way."""
        answerer, limit = self._answerer(min_severity), _limit(reasons)
        return chain.from_iterable(answerer.json_lines(part, limit) for part in read_in_parts(patients))

    def _answerer(self, min_severity: str) -> Answerer:
        if (added := store.recent_fingerprint()) != self._added_tables:
            self.model.vocabulary.forget_matches()
            self._answerers, self._added_tables = {}, added
        if min_severity not in self._answerers:
            self._answerers[min_severity] = Answerer(self.model, min_severity)
        return self._answerers[min_severity]

    def save(self, path: PathLike) -> None:
        self.model.save(path)


def _limit(reasons: ReasonCount) -> int | None:
    if reasons != "all" and not (isinstance(reasons, int) and reasons >= 0):
        raise InputError(f"reasons is {reasons!r}", fix="Give a whole number, or 'all'.")
    return None if reasons == "all" else reasons


def load(path: PathLike) -> Recommender:
    """Open a model folder."""
    return Recommender(TrainedModel.load(path))


def train(
    cohort: Patients,
    output: PathLike | None = None,
    *,
    valid: Patients | None = None,
    splits: PathLike | None = None,
    model: str = "lucid",
    preset: str | None = None,
    epochs: int | None = None,
    batch_size: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    device: str = "cpu",
    interactions: PathLike | None = None,
    max_ddi_rate: float | None = None,
    mixed_precision: bool = False,
    compiled: bool = False,
    distributed: bool = False,
    watch: Callable[[Progress], None] | None = None,
) -> Recommender:
    """Train a model. With `output` it is saved there, and the same call resumes a killed one.

    With `distributed`, every process of a `torchrun` makes this call, and the first saves the model.
    """
    acceleration = Acceleration(mixed_precision, compiled)
    options = TrainingOptions(
        model, preset, epochs, batch_size, seed, threads, device, interactions, max_ddi_rate, acceleration
    )
    checkpoint = None
    if output is not None:
        check_destination(output)
        checkpoint = Path(f"{Path(output).resolve()}.checkpoint")
    with joined(device) if distributed else nullcontext(device) as own_device:
        share = own_share()
        if share.count > 1 and splits is not None:  # Each rank needs its part of each split.
            share = replace(share, scattered=True)
        if share.count > 1 and any(isinstance(one, str) and one == "-" for one in (cohort, valid)):
            raise InputError("several processes cannot share standard input", fix="Give a file.")
        division = divide(
            read_share(cohort, share), None if valid is None else read_share(valid, share), splits, share
        )
        trained = train_model(division, replace(options, device=own_device), checkpoint, watch)
    if output is not None and checkpoint and share.rank == 0:
        trained.save(output)
        checkpoint.unlink(missing_ok=True)
    return Recommender(trained)


def evaluate(
    model: Recommender | PathLike,
    cohort: Patients,
    *,
    split: str | None = None,
    predictions: PathLike | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score a model. On the cohort that it was trained on, `split` defaults to the test patients."""
    if not isinstance(model, Recommender):
        require_outside_model(predictions, model)
        model = load(model)
    trained = model.model
    patients, split = _patients_in_split(trained, read_cohort(cohort), split)
    require_other_file(predictions, patients.origin)
    parts: list[pl.DataFrame] | None = None if predictions is None else []
    evaluation = evaluate_model(trained, patients, split=split, seed=seed, predictions=parts)
    if predictions is not None and parts:
        table = pl.concat(parts)
        with write_bytes(predictions) as stream:
            (table.write_parquet if file_kind(predictions) == ".parquet" else table.write_ndjson)(stream)
    return evaluation


def _patients_in_split(model: TrainedModel, cohort: Cohort, split: str | None) -> tuple[Cohort, str]:
    if split not in (None, "all", *SPLITS):
        raise InputError(f"there is no split {split!r}", fix="Use train, valid, test or all.")
    labels = model.card.split.labels_for(cohort)
    if split == "all" or (split is None and labels is None):
        return cohort, "all"
    if labels is None:
        cause = "is not the cohort that the model was trained on, so it has no splits"
        raise InputError(
            cause, file=cohort.origin or "this", fix="Leave the split out to score every patient."
        )
    present = [name for label, name in enumerate(SPLITS) if label in labels]
    if split is None:
        split = present[-1]
        if split != "test":
            message = f"this cohort has no test patients; figures on its {split} patients flatter the model"
            warnings.warn(message, stacklevel=3)
    if split not in present:
        raise InputError(
            f"no patient is in {split!r}", file=cohort.origin, fix=f"Use {' or '.join(present)}."
        )
    return cohort.filter(labels == SPLITS.index(split)), split
