"""Compare models on one cohort, as the PREMIER paper does."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl
import torch

from rxlucid.api.cluster import Scheduler, Workers, workers_at
from rxlucid.api.cluster.carried import CarriedFile, CarriedModel
from rxlucid.api.patient_files import read_together
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.learning.loop import Progress
from rxlucid.learning.runtime import training_runtime
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.models import ABLATIONS, MODELS, model_named
from rxlucid.recommend.study.runs import Run, Runner, RunRecord
from rxlucid.recommend.study.tables import Results
from rxlucid.recommend.training import TrainingOptions
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers.patients import Patients
from rxlucid.records.splits import SPLITS, Division, divide, require_apart

EPOCHS = 30
_REPORT_FILES = ("*.csv", "*.svg", "results.json", "report.html")
_REPORT_TITLE = "Comparative study · rxlucid".encode()
Trial = tuple[str, int]  # A model's name, and a seed.


@dataclass(frozen=True)
class Study:
    models: list[dict[str, Any]]  # What `compare --json` prints.
    tables: dict[str, pl.DataFrame]
    report: Path


def compare(
    cohort: Patients,
    output: PathLike,
    *,
    valid: Patients | None = None,
    test: Patients | None = None,
    splits: PathLike | None = None,
    models: Sequence[str] | None = None,
    seeds: int = 3,
    epochs: int = EPOCHS,
    interactions: PathLike | None = None,
    threads: int | None = None,
    device: str = "cpu",
    starting: Callable[[str, int], None] | None = None,
    watch: Callable[[Progress], None] | None = None,
    scheduler: Scheduler = None,
) -> Study:
    """Train and score each model (all, with their ablations, by default) and write the report to `output`.

    Runs that `output` already holds for the same data and settings are reused. A cohort may be several files,
    a folder or a pattern. With `scheduler`, a Dask scheduler's address or client, each training is done by a
    worker, and `watch` is not called.
    """
    names = list(dict.fromkeys(models or [*MODELS, *ABLATIONS]))
    for name in names:
        model_named(name)
    if seeds < 1:
        raise InputError(f"seeds is {seeds}", fix="Give 1 or more.")
    _check_destination(Path(output))
    # The number of threads decides the order of sums, so a worker is told how many this process would use.
    shared = TrainingOptions(
        epochs=epochs,
        threads=torch.get_num_threads() if threads is None else threads,
        device=device,
        interactions=None if interactions is None else CarriedFile(interactions),
    )
    with workers_at(scheduler) as workers:
        runner = Runner(*_three_ways(cohort, valid, test, splits, workers), Path(output) / "runs", shared)
        job = _Training(runner, watch, resumable=True) if scheduler is None else _Training(runner)
        runs = _all_runs(job, [(name, seed) for seed in range(seeds) for name in names], workers, starting)

    from rxlucid.report.study import write_study  # The charting library is slow to import.

    results = Results.of(runs)
    tables = results.tables()
    summaries = results.summaries(tables)
    return Study(summaries, tables, write_study(Path(output), runner, results, tables, summaries))


def _check_destination(folder: Path) -> None:
    """The report's files have everyday names, such as cohort.csv, so only an earlier study's may be there."""
    if folder.exists() and not folder.is_dir():
        raise InputError("is not a folder", file=folder, fix="Choose a new name.")
    alike = (path for pattern in _REPORT_FILES for path in folder.glob(pattern))
    if (other := next(alike, None)) and not _holds_a_study(folder):
        cause = f"holds files that the report could write over, such as {other.name}"
        raise InputError(cause, file=folder, fix="Name a new folder.")


def _holds_a_study(folder: Path) -> bool:
    """A stopped study has only its runs, and a finished one may have had them deleted to make room."""
    report = folder / "report.html"
    return any(folder.glob("runs/*-seed*")) or (report.is_file() and _REPORT_TITLE in report.read_bytes())


@dataclass(frozen=True)
class _Training:
    """The job: to train and score one model with one seed."""

    runner: Runner
    watch: Callable[[Progress], None] | None = None
    resumable: bool = False

    def options(self, trial: Trial) -> TrainingOptions:
        return replace(self.runner.options, model=trial[0], seed=trial[1])

    def __call__(self, trial: Trial) -> tuple[Trial, RunRecord, pl.DataFrame, CarriedModel[TrainedModel]]:
        options = self.options(trial)
        with training_runtime(options.seed, options.threads):  # For the scoring too.
            record, visits, model = self.runner.train(options, self.watch, resumable=self.resumable)
        return trial, record, visits, CarriedModel(model, TrainedModel.load)


def _all_runs(
    job: _Training, trials: list[Trial], workers: Workers, starting: Callable[[str, int], None] | None
) -> list[Run]:
    runs = {trial: run for trial in trials if (run := job.runner.saved(job.options(trial)))}

    def missing() -> Iterator[Trial]:
        for trial in trials:
            if starting:
                starting(*trial)
            if trial not in runs:
                yield trial

    # Each is saved as it ends, without waiting for a slower one before it.
    for trial, record, visits, carried in workers.map(job, missing(), in_order=False):
        runs[trial] = job.runner.save(job.options(trial), record, visits, carried.model)
    return [runs[trial] for trial in trials]


def _three_ways(
    cohort: Patients, valid: Patients | None, test: Patients | None, splits: PathLike | None, workers: Workers
) -> tuple[Division, Cohort]:
    if (valid is None) != (test is None):
        raise InputError(
            "only one of the validation and test cohorts was given", fix="Give both, or neither."
        )
    read = partial(read_together, workers=workers)
    division = divide(read(cohort), None if valid is None else read(valid), splits)
    held_out = division.whole.filter(division.labels == SPLITS.index("test")) if test is None else read(test)
    require_apart(held_out, division.take_train(), "training")
    require_apart(held_out, division.valid, "validation")
    if "medication" not in held_out.events["source"]:
        raise InputError(
            "no test visit has medications", file=held_out.origin, fix="Give more test patients."
        )
    return division, held_out
