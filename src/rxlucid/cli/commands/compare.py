"""`rxlucid compare`"""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.cluster_options import SchedulerOption
from rxlucid.cli.model_options import (
    DeviceOption,
    InteractionsOption,
    SplitsOption,
    ThreadsOption,
    ValidOption,
    limit_threads,
    training_progress,
)
from rxlucid.cli.output import JsonFlag, aligned, note, print_json


def compare(
    cohort: Annotated[
        list[str], typer.Argument(metavar="COHORT...", help="Patients: files, a folder, a pattern or -.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder for the report.")],
    valid: ValidOption = None,
    test: Annotated[str | None, typer.Option(metavar="COHORT", help="Test patients, with --valid.")] = None,
    splits: SplitsOption = None,
    models: Annotated[str, typer.Option(metavar="A,B", help="All models and ablations by default.")] = "",
    seeds: Annotated[int, typer.Option(help="Trainings of each model.")] = 3,
    epochs: Annotated[int, typer.Option(help="The most epochs for any model.")] = 30,
    interactions: InteractionsOption = None,
    threads: ThreadsOption = None,
    device: DeviceOption = "cpu",
    json: JsonFlag = False,
    scheduler: SchedulerOption = None,
) -> None:
    """Run the PREMIER paper's study on your patients. A stopped study goes on where it was.

    Example: rxlucid compare cohort.jsonl -o study --models lucid,premier,gamenet

    Example: rxlucid compare cohort/ -o study --threads 1 --scheduler tcp://127.0.0.1:8786
    """
    limit_threads(threads)
    from rxlucid.api import compare as api

    with training_progress() as watch:
        study = api.compare(
            cohort,
            output,
            valid=valid,
            test=test,
            splits=splits,
            models=[name.strip().lower() for name in models.split(",") if name.strip()],
            seeds=seeds,
            epochs=epochs,
            interactions=interactions,
            threads=threads,
            device=device,
            starting=lambda name, seed: note(f"{name}, seed {seed + 1} of {seeds}"),
            watch=watch,
            scheduler=scheduler,
        )
    if json:
        print_json(study.models)
    else:
        rows = [["Model", "Jaccard, published", "Jaccard, tuned", "F1, tuned", "PR-AUC"]]
        for one in study.models:
            figures = [
                one["published"]["jaccard"],
                *(one["tuned"][name] for name in ("jaccard", "f1", "pr_auc")),
            ]
            rows.append([one["model"], *(f"{figure:.3f}" for figure in figures)])
        print(aligned(rows))
    note(f"Wrote {study.report}{'. The data are simulated.' * study.models[0]['simulated']}")


def register(app: typer.Typer) -> None:
    app.command()(compare)
