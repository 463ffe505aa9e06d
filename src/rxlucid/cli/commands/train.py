"""`rxlucid train`"""

import os
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import (
    CohortArgument,
    CompileFlag,
    DeviceOption,
    InteractionsOption,
    MixedPrecisionFlag,
    SplitsOption,
    ThreadsOption,
    ValidOption,
    limit_threads,
    training_progress,
)
from rxlucid.cli.output import JsonFlag, print_json


def train(
    cohort: CohortArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
    ],
    valid: ValidOption = None,
    splits: SplitsOption = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME", help="lucid, premier, retain, gamenet, dmnc, leap, logistic, repeat or frequent."
        ),
    ] = "lucid",
    preset: Annotated[str | None, typer.Option(help="For premier: inpatient or outpatient.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs to run; lucid stops early.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Patients a step.")] = None,
    interactions: InteractionsOption = None,
    max_ddi_rate: Annotated[
        float | None,
        typer.Option(help="Give up accuracy until the validation interaction rate is at most this."),
    ] = None,
    threads: ThreadsOption = None,
    seed: Annotated[int, typer.Option(help="The same seed and threads give the same model.")] = 0,
    device: DeviceOption = "cpu",
    mixed_precision: MixedPrecisionFlag = False,
    compiled: CompileFlag = False,
    json: JsonFlag = False,
) -> None:
    """Train a recommender on patients' histories. After a kill, the same command goes on where it was.

    Example: rxlucid train cohort.jsonl -o model

    In several processes: torchrun --standalone --nproc-per-node 2 -m rxlucid train cohort.jsonl -o model
    """
    limit_threads(threads)
    from rxlucid.api import recommender

    distributed = "TORCHELASTIC_RUN_ID" in os.environ
    speaks = not distributed or os.environ["RANK"] == "0"
    with training_progress() if speaks else nullcontext() as watch:
        trained = recommender.train(
            cohort,
            output,
            valid=valid,
            splits=splits,
            model=model,
            preset=preset,
            epochs=epochs,
            batch_size=batch_size,
            seed=seed,
            threads=threads,
            device=device,
            interactions=interactions,
            max_ddi_rate=max_ddi_rate,
            mixed_precision=mixed_precision,
            compiled=compiled,
            distributed=distributed,
            watch=watch,
        )
    if not speaks:
        return
    summary = trained.card.training
    assert summary
    if json:
        print_json([summary.model_dump()])
        return
    figures = summary.valid
    print(
        f"Trained {model} on {summary.train_patients:,} {'simulated ' * figures.simulated}patients "
        f"in {summary.train_seconds:.0f} s, keeping epoch {summary.best_epoch} of {summary.epochs}.\n"
        f"On {figures.patients:,} validation patients: Jaccard {figures.jaccard:.3f}, F1 {figures.f1:.3f}, "
        f"PR-AUC {figures.pr_auc:.3f}.\nSaved in {output}"
        + (
            f"; {summary.test_patients:,} test patients are kept for `rxlucid evaluate`."
            if summary.test_patients
            else "."
        )
    )


def register(app: typer.Typer) -> None:
    app.command()(train)
