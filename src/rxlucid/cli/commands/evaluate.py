"""`rxlucid evaluate`"""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.model_options import CohortArgument, ModelArgument, ThreadsOption, limit_threads
from rxlucid.cli.output import JsonFlag, aligned, note, print_json


def evaluate(
    model: ModelArgument,
    cohort: CohortArgument,
    split: Annotated[
        str | None, typer.Option(help="train, valid, test or all; test on the cohort that it was trained on.")
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each visit's list here, as .jsonl or .parquet.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="For the bootstrap intervals.")] = 0,
    threads: ThreadsOption = None,
    json: JsonFlag = False,
) -> None:
    """Compare a model's lists with what was prescribed.

    Example: rxlucid evaluate model cohort.jsonl
    """
    limit_threads(threads)
    from rxlucid.api import recommender
    from rxlucid.report.figures import figure_rows

    result = recommender.evaluate(model, cohort, split=split, predictions=predictions, seed=seed)
    whose = (
        "patients. Any that the model was trained on would flatter it."
        if result.split == "all"
        else f"{result.split} patients of the cohort that the model was trained on."
    )
    origin = " These, or its training patients, are simulated." * result.simulated
    note(f"Scored the {result.patients:,} {whose}{origin}")
    if json:
        print_json([result.model_dump()])
        return
    print(aligned(figure_rows(result)))
    if result.calibration_error is not None:
        print(f"\nStated probabilities are off by {result.calibration_error:.3f} on average.")
    if result.ddi_rate is None:
        print("The interaction rate is not available: there is no interaction data for this model's drugs.")
    elif count := len(result.unchecked_drugs):
        print(f"The interaction rate leaves out {count} of the model's drugs, which cannot be checked.")


def register(app: typer.Typer) -> None:
    app.command()(evaluate)
