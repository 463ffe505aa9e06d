"""`rxlucid simulate`"""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from rxlucid.cli.output import note
from rxlucid.core.errors import InputError
from rxlucid.core.files import write_bytes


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
    from rxlucid.api.simulate import simulate as simulate_cohort
    from rxlucid.records.simulation.causes import causes_json
    from rxlucid.records.writing import write_cohort

    if causes is not None and causes.resolve() == output.resolve():
        raise InputError("is named for both the cohort and the causes", file=output, fix="Name two files.")
    cohort = simulate_cohort(patients, shape=shape, seed=seed)
    # The causes are opened first and land last, so a bad path for either file leaves both as they were.
    with ExitStack() as files:
        if causes is not None:
            if causes.is_dir():
                raise InputError("is a folder", file=causes, fix="Name a file for the causes.")
            files.enter_context(write_bytes(causes)).write(causes_json(shape))
        write_cohort(cohort, output)
    note(f"Wrote {len(cohort):,} simulated patients with {len(cohort.visits):,} visits to {output}.")


def register(app: typer.Typer) -> None:
    app.command()(simulate)
