"""Running each model and seed once. A run is saved as it ends, so a stopped study goes on where it was."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import polars as pl
from pydantic import BaseModel, ValidationError

from rxlucid import __version__
from rxlucid.core.files import write_bytes
from rxlucid.core.memory import PeakMemory
from rxlucid.learning.loop import Progress
from rxlucid.recommend.bundle import TrainedModel, TrainingSummary
from rxlucid.recommend.coded import encode
from rxlucid.recommend.decoding import Decoding
from rxlucid.recommend.evaluation import evaluate_model
from rxlucid.recommend.interaction_graph import interaction_graph
from rxlucid.recommend.metrics import Evaluation
from rxlucid.recommend.study.scoring import score_model
from rxlucid.recommend.training import TrainingOptions, train_model
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source
from rxlucid.records.cohort import Cohort
from rxlucid.records.splits import Division


class RunRecord(BaseModel):
    inputs: str  # A digest of the data and settings: a run of other inputs is not reused.
    training: TrainingSummary
    evaluation: Evaluation
    tuned: Decoding
    calibration: dict[str, list[list[float]]]
    parameters: int
    peak_mb: int | None


@dataclass(frozen=True)
class Run:
    record: RunRecord
    visits: pl.DataFrame
    folder: Path

    @property
    def model(self) -> str:
        return self.record.training.model


@dataclass(frozen=True)
class Runner:
    division: Division
    test: Cohort
    folder: Path
    options: TrainingOptions  # Those that all runs share.

    @cached_property
    def _data_digest(self) -> str:
        train = self.division.take_train()
        drugs = Vocabulary.of(train, [Source.MEDICATION], with_categories=False)
        digest = sha256(interaction_graph(drugs, self.options.interactions).tobytes())
        for cohort in (train, self.division.valid, self.test):
            digest.update(cohort.to_frame().write_ndjson().encode())
        return digest.hexdigest()

    def _place(self, options: TrainingOptions) -> Path:
        return self.folder / f"{options.model}-seed{options.seed}"

    def _inputs(self, options: TrainingOptions) -> str:
        described = (__version__, self._data_digest, options.model, options.seed, options.epochs)
        return sha256(repr(described).encode()).hexdigest()

    def saved(self, options: TrainingOptions) -> Run | None:
        """The run that the folder already holds for these data and settings."""
        folder, inputs = self._place(options), self._inputs(options)
        try:
            record = RunRecord.model_validate_json((folder / "run.json").read_bytes())
            visits = pl.read_parquet((folder / "visits.parquet").read_bytes())
        except (OSError, ValidationError, pl.exceptions.PolarsError):
            return None
        return Run(record, visits, folder) if record.inputs == inputs else None

    def train(
        self, options: TrainingOptions, watch: Callable[[Progress], None] | None, *, resumable: bool
    ) -> tuple[RunRecord, pl.DataFrame, TrainedModel]:
        """Train and score a model. Only a `resumable` training, with its checkpoint, needs the folder."""
        memory, checkpoint = PeakMemory(), self._place(options) / "checkpoint" if resumable else None
        model = train_model(self.division, options, checkpoint, watch)
        peak_mb = memory.megabytes()
        cohorts = (self.division.take_train(), self.division.valid, self.test)
        scores = score_model(model, *(encode(cohort, model.vocabulary) for cohort in cohorts))
        assert model.card.training
        record = RunRecord(
            inputs=self._inputs(options),
            training=model.card.training,
            evaluation=evaluate_model(model, self.test, split="test", seed=None),
            tuned=scores.tuned,
            calibration=scores.calibration,
            parameters=sum(weight.numel() for weight in model.network.parameters()),
            peak_mb=peak_mb,
        )
        return record, scores.visits.rechunk(), model

    def save(
        self, options: TrainingOptions, record: RunRecord, visits: pl.DataFrame, model: TrainedModel
    ) -> Run:
        folder = self._place(options)
        # It vouches for the other files, so it goes first and is written last.
        (folder / "run.json").unlink(missing_ok=True)
        model.save(folder / "model")
        with write_bytes(folder / "visits.parquet") as stream:
            visits.write_parquet(stream)
        with write_bytes(folder / "run.json") as stream:
            stream.write(record.model_dump_json(indent=1).encode())
        (folder / "checkpoint").unlink(missing_ok=True)
        return Run(record, visits, folder)
