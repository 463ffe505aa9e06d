"""The study's report: one page, with the same figures as CSV and JSON."""

from pathlib import Path
from typing import Any

import orjson
import polars as pl

from rxlucid.core.files import together, write_bytes
from rxlucid.drugs.alerts import NOT_SCREENED
from rxlucid.recommend.answers import Answerer
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.models import model_named
from rxlucid.recommend.models.base import Explainable
from rxlucid.recommend.study.runs import Runner
from rxlucid.recommend.study.tables import Results
from rxlucid.records.cohort import Cohort
from rxlucid.records.summary import describe_cohort
from rxlucid.report import charts
from rxlucid.report.figures import LABELS
from rxlucid.report.page import write_page
from rxlucid.report.recommendations import Case, cases

_CHARTS = {
    "accuracy": charts.accuracy,
    "by_visit_number": charts.by_visit_number,
    "calibration_curve": charts.calibration_curve,
}


@together()
def write_study(
    folder: Path,
    runner: Runner,
    results: Results,
    tables: dict[str, pl.DataFrame],
    summaries: list[dict[str, Any]],
) -> Path:
    tables = {"cohort": _cohort_table(runner)} | tables
    drawn = {name: draw(tables[name]) for name, draw in _CHARTS.items() if name in tables}
    everything = {"models": summaries, "tables": {name: table.to_dicts() for name, table in tables.items()}}
    files = {"results.json": orjson.dumps(everything, option=orjson.OPT_INDENT_2).decode()}
    files |= {f"{name}.csv": table.write_csv() for name, table in tables.items()}
    files |= {f"{name}.svg": svg for name, svg in drawn.items()}
    for name, content in files.items():
        with write_bytes(folder / name) as stream:
            stream.write(content.encode())
    explained_by, studies = _case_studies(runner.test, results)
    write_page(
        folder / "report.html",
        "study.html",
        tables=tables,
        charts=drawn,
        labels=LABELS,
        reference=results.reference,
        seeds=summaries[0]["seeds"],
        epochs=runner.options.epochs,
        simulated=summaries[0]["simulated"],
        has_interactions=results.has_interactions,
        explained_by=explained_by,
        cases=studies,
        not_screened=NOT_SCREENED,
    )
    return folder / "report.html"


def _cohort_table(runner: Runner) -> pl.DataFrame:
    parts = {"train": runner.division.take_train(), "valid": runner.division.valid, "test": runner.test}
    figures = {name: dict(describe_cohort(part, top=0).table_two()) for name, part in parts.items()}
    rows = figures["train"]
    return pl.DataFrame(
        {"figure": list(rows)} | {name: list(map(own.get, rows)) for name, own in figures.items()}
    )


def _case_studies(test: Cohort, results: Results) -> tuple[str | None, list[Case]]:
    """Two returning patients, at the upper and lower quartile of Jaccard: neither is picked to please."""
    runs = sorted(results.runs, key=lambda run: run.model != results.reference)
    run = next((run for run in runs if issubclass(model_named(run.model)[0], Explainable)), None)
    if run is None:
        return None, []
    last = run.visits.filter(pl.col("position") == pl.col("history_length") - 1, decoding="tuned")
    returning = last.filter(pl.col("position") > 0)
    ranked = (last if returning.is_empty() else returning).sort("jaccard", "patient")["patient"]
    model = TrainedModel.load(run.folder / "model")
    found: list[Case] = []
    for patient in dict.fromkeys(ranked[len(ranked) * quarter // 4] for quarter in (3, 1) if len(ranked)):
        one = test.slice(patient, patient + 1)
        found += cases(one, Answerer(model).answer(one, reasons=2), model.vocabulary)
    return run.model, found
