"""Compare models on one cohort, as the PREMIER paper does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.learning.loop import Progress
from rxlucid.recommend.models import ABLATIONS, MODELS, model_named
from rxlucid.recommend.study.runs import Runner
from rxlucid.recommend.study.tables import Results
from rxlucid.recommend.training import TrainingOptions
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers.patients import Patients, read_cohort
from rxlucid.records.splits import SPLITS, Division, divide, require_apart

EPOCHS = 30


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
) -> Study:
    """Train and score each model (all, with their ablations, by default) and write the report to `output`.

    Runs that `output` already holds for the same data and settings are reused.
    """
    names = list(dict.fromkeys(models or [*MODELS, *ABLATIONS]))
    for name in names:
        model_named(name)
    if seeds < 1:
        raise InputError(f"seeds is {seeds}", fix="Give 1 or more.")
    if Path(output).exists() and not Path(output).is_dir():
        raise InputError("is not a folder", file=output, fix="Choose a new name.")
    shared = TrainingOptions(epochs=epochs, threads=threads, device=device, interactions=interactions)
    runner = Runner(*_three_ways(cohort, valid, test, splits), Path(output) / "runs", shared)
    runs = []
    for seed in range(seeds):
        for name in names:
            if starting:
                starting(name, seed)
            runs.append(runner.run(replace(shared, model=name, seed=seed), watch))

    from rxlucid.report.study import write_study  # The charting library is slow to import.

    results = Results.of(runs)
    tables = results.tables()
    summaries = results.summaries(tables)
    return Study(summaries, tables, write_study(Path(output), runner, results, tables, summaries))


def _three_ways(
    cohort: Patients, valid: Patients | None, test: Patients | None, splits: PathLike | None
) -> tuple[Division, Cohort]:
    if (valid is None) != (test is None):
        raise InputError(
            "only one of the validation and test cohorts was given", fix="Give both, or neither."
        )
    division = divide(read_cohort(cohort), None if valid is None else read_cohort(valid), splits)
    held_out = (
        division.whole.filter(division.labels == SPLITS.index("test")) if test is None else read_cohort(test)
    )
    require_apart(held_out, division.train, "training")
    require_apart(held_out, division.valid, "validation")
    if "medication" not in held_out.events["source"]:
        raise InputError(
            "no test visit has medications", file=held_out.origin, fix="Give more test patients."
        )
    return division, held_out
