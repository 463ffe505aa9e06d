"""Scoring a model on every visit that has prescriptions."""

import time

import numpy as np
import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.ragged import Floats, Ints
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.coded import CodedCohort, Spellings, encode
from rxlucid.recommend.decoding import Lists
from rxlucid.recommend.metrics import (
    CALIBRATION_BINS,
    Evaluation,
    Truth,
    calibration_error,
    calibration_sums,
    intervals,
    list_scores,
    summarise,
)
from rxlucid.recommend.patient_charts import Charts
from rxlucid.recommend.safety import Review
from rxlucid.recommend.verdicts import Judge
from rxlucid.records.cohort import Cohort


def evaluate_model(
    model: TrainedModel,
    cohort: Cohort,
    *,
    split: str = "all",
    seed: int | None = 0,
    predictions: list[pl.DataFrame] | None = None,
) -> Evaluation:
    """Answer each visit as `recommend` would with that visit's drugs hidden. No `seed` means no intervals."""
    model.network.check_lengths(cohort)
    scorer = _Scorer(model, predictions)
    for part in cohort.parts():
        scorer.add(part)
    if not scorer.final:
        raise InputError(
            "no visit has medications to compare with", file=cohort.origin, fix="Use `recommend`."
        )
    scores, has_interactions = pl.concat(scorer.final), bool(model.interactions.any())
    screen = scorer.judge.screen
    return Evaluation(
        **summarise(scores, has_interactions).model_dump(),
        split=split,
        patients=total(scores["patient"].n_unique()),
        simulated=model.card.simulated or cohort.is_simulated,
        unchecked_drugs=[drug for drug in model.vocabulary.drugs if screen.identify(drug).unchecked],
        calibration_error=calibration_error(summed(scorer.calibration)),
        predict_visits_per_s=round(len(scores) / scorer.seconds),
        first_visits=summarise(scores.filter("is_first"), has_interactions),
        later_visits=summarise(scores.remove("is_first"), has_interactions),
        before_safety_step=summarise(pl.concat(scorer.own), has_interactions),
        intervals=None if seed is None else intervals(scores, has_interactions, seed),
    )


class _Scorer:
    """Scores a cohort a part at a time, and keeps a row for each visit."""

    def __init__(self, model: TrainedModel, predictions: list[pl.DataFrame] | None) -> None:
        self.model, self.judge, self.predictions = model, Judge(model), predictions
        self.own: list[pl.DataFrame] = []  # Before the safety step.
        self.final: list[pl.DataFrame] = []
        self.calibration, self.seconds, self.patients = np.zeros((CALIBRATION_BINS, 3)), 0.0, 0

    def add(self, cohort: Cohort) -> None:
        model, spellings = self.model, Spellings.of(cohort, self.model.vocabulary)
        coded = encode(cohort, model.vocabulary, spellings)
        charts, predictions, started = Charts(cohort, coded, spellings), [], time.perf_counter()
        for some, chances in model.probabilities(coded, coded.scored_visits):
            self.seconds += time.perf_counter() - started
            own = model.card.decoding.lists(chances, model.interactions, coded.informed[some])
            final = own.only(
                Review(self.judge, charts, coded.patient_of_visit[some], some, own, scoring=True).kept
            )
            truth = Truth.at(coded, some)
            shared = {
                "patient": self.patients + coded.patient_of_visit[some],
                "is_first": some == coded.first_visit[some],
                "pr_auc": truth.average_precision(chances),
            }
            scores = pl.DataFrame(shared | list_scores(own, truth, model.interactions))
            self.own.append(scores)
            if final is not own:
                scores = pl.DataFrame(shared | list_scores(final, truth, model.interactions))
            self.final.append(scores)
            self.calibration += calibration_sums(chances, truth)
            if self.predictions is not None:
                predictions.append(_predictions(cohort, coded, some, final, chances, scores))
            started = time.perf_counter()
        self.patients += len(cohort)
        if self.predictions is not None and predictions:
            self.predictions.append(_in_input_order(cohort, predictions))


def _predictions(
    cohort: Cohort, coded: CodedCohort, visits: Ints, lists: Lists, chances: Floats, scores: pl.DataFrame
) -> pl.DataFrame:
    drugs = pl.Series(coded.vocabulary.drugs).gather(lists.drugs)
    listed = pl.DataFrame({"number": visits[lists.rows], "medications": drugs})
    listed = listed.with_columns(probabilities=chances[lists.rows, lists.drugs].astype(np.float64).round(6))
    rows = {
        "number": visits,
        "patient_id": cohort.patients["patient_id"].gather(coded.patient_of_visit[visits]),
        "visit": visits - coded.first_visit[visits],
        **{name: scores[name].round(6) for name in ("jaccard", "f1", "pr_auc")},
    }
    joined = pl.DataFrame(rows).join(listed.group_by("number").all(), "number", "left")
    return joined.with_columns(pl.col("medications", "probabilities").fill_null([]))


def _in_input_order(cohort: Cohort, predictions: list[pl.DataFrame]) -> pl.DataFrame:
    """One row a scored visit: what was recommended beside what was prescribed."""
    given = cohort.events.filter(source="medication").group_by(number=pl.col("visit").cast(pl.Int64))
    prescribed = given.agg(prescribed=pl.col("code").cast(pl.String))
    table = pl.concat(predictions).join(prescribed, "number").sort("number")
    return table.select(
        "patient_id", "visit", "medications", "probabilities", "prescribed", "jaccard", "f1", "pr_auc"
    )
