"""The whole product on simulated patients: one patient from the chart to the label."""

from collections.abc import Callable
from pathlib import Path

import orjson

from rxlucid.api.recommender import evaluate, train
from rxlucid.api.sig import simplify
from rxlucid.api.simulate import simulate
from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.drugs.alerts import NOT_SCREENED
from rxlucid.learning.loop import Progress
from rxlucid.learning.model_folder import CARD, load_model
from rxlucid.recommend.bundle import ModelCard
from rxlucid.records.readers.patients import read_cohort
from rxlucid.records.writing import write_cohort
from rxlucid.report.figures import figure_rows
from rxlucid.report.page import write_page
from rxlucid.report.recommendations import cases

PATIENTS = 12_000
EXAMPLE = Path(__file__).parent / "data" / "demo.json"


def demo(output: PathLike = "demo-output", *, watch: Callable[[Progress], None] | None = None) -> Path:
    """Write a simulated cohort, a model trained on it, an example patient and report.html; give that page."""
    folder, example = Path(output), orjson.loads(EXAMPLE.read_bytes())
    _refuse_to_replace_real_work(folder)
    cohort, patient = simulate(PATIENTS), read_cohort(example["patient"])
    recommender = train(cohort, folder / "model", watch=watch)
    write_cohort(cohort, folder / "simulated.jsonl.gz")
    write_cohort(patient, folder / "example-patient.jsonl")
    (case,) = cases(patient, recommender.recommend(patient, reasons=2), recommender.model.vocabulary)
    write_page(
        folder / "report.html",
        "demo.html",
        case=case,
        labels=[(order, simplify(order)) for order in example["prescriptions"]],
        training=recommender.card.training,
        figures=figure_rows(evaluate(recommender, cohort)),
        not_screened=NOT_SCREENED,
    )
    return folder / "report.html"


def _refuse_to_replace_real_work(folder: Path) -> None:
    if (folder / "model" / CARD).exists() and not load_model(folder / "model", ModelCard)[0].simulated:
        raise InputError("holds a model of real patients", file=folder, fix="Choose another folder.")
