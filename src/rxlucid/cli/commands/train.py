"""`rxlucid train`"""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import CohortArgument, ThreadsOption, limit_threads, training_progress
from rxlucid.cli.output import JsonFlag, print_json


def train(
    cohort: CohortArgument,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model folder to write.")
    ],
    valid: Annotated[
        str | None, typer.Option(metavar="COHORT", help="Validation patients; else a 4:1:1 split.")
    ] = None,
    splits: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table of patient_id and split.")
    ] = None,
    model: Annotated[str, typer.Option(metavar="NAME", help="lucid, or premier as published.")] = "lucid",
    preset: Annotated[str | None, typer.Option(help="For premier: inpatient or outpatient.")] = None,
    epochs: Annotated[int | None, typer.Option(help="The most epochs to run; lucid stops early.")] = None,
    batch_size: Annotated[int | None, typer.Option(help="Patients a step.")] = None,
    interactions: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Interacting pairs to train with, in place of the built-in."),
    ] = None,
    max_ddi_rate: Annotated[
        float | None,
        typer.Option(help="Give up accuracy until the validation interaction rate is at most this."),
    ] = None,
    threads: ThreadsOption = None,
    seed: Annotated[int, typer.Option(help="The same seed and threads give the same model.")] = 0,
    device: Annotated[str, typer.Option(help="cpu, cuda, cuda:1 ...")] = "cpu",
    json: JsonFlag = False,
) -> None:
    """Train a recommender on patients' histories. After a kill, the same command goes on where it was.

    Example: rxlucid train cohort.jsonl -o model
    """
    limit_threads(threads)
    from rxlucid.api import recommender

    with training_progress() as watch:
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
            watch=watch,
        )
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
