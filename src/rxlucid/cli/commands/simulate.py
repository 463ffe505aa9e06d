"""`rxlucid simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.output import note


def simulate(
    output: Annotated[
        Path, typer.Option("--output", "-o", help="The cohort: .jsonl, .jsonl.gz, .json, .parquet or -.")
    ],
    patients: Annotated[
        int | None, typer.Option(help="How many; by default 5,000 outpatient, 6,350 icu or 13,640 clinic.")
    ] = None,
    shape: Annotated[str, typer.Option(help="outpatient, icu or clinic.")] = "outpatient",
    seed: Annotated[int, typer.Option(help="The same seed gives the same cohort.")] = 0,
    causes: Annotated[Path | None, typer.Option(help="Also write what causes each drug, as JSON.")] = None,
) -> None:
    """Write a simulated cohort with real codes and drug names, in which each drug's cause is known.

    Example: rxlucid simulate -o cohort.jsonl --patients 5000 --causes causes.json
    """
    from rxlucid.api.simulate import write_simulated

    count, visits = write_simulated(output, patients, shape=shape, seed=seed, causes=causes)
    note(f"Wrote {count:,} simulated patients with {visits:,} visits to {output}.")


def register(app: typer.Typer) -> None:
    app.command()(simulate)
