"""Scoring a model on every visit that has prescriptions."""

import time

import numpy as np
import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.ragged import Floats, Ints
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
    spellings = Spellings.of(cohort, model.vocabulary)
    coded = encode(cohort, model.vocabulary, spellings)
    visits = coded.scored_visits
    if not len(visits):
        raise InputError(
            "no visit has medications to compare with", file=cohort.origin, fix="Use `recommend`."
        )
    judge, charts = Judge(model), Charts(cohort, coded, spellings)
    own_parts, final_parts, calibration, seconds = [], [], np.zeros((CALIBRATION_BINS, 3)), 0.0
    started = time.perf_counter()
    for some, chances in model.probabilities(coded, visits):
        seconds += time.perf_counter() - started
        own = model.card.decoding.lists(chances, model.interactions, coded.informed[some])
        review = Review(judge, charts, coded.patient_of_visit[some], some, own, scoring=True)
        final = own.only(review.kept)
        truth = Truth.at(coded, some)
        shared = {
            "patient": coded.patient_of_visit[some],
            "is_first": some == coded.first_visit[some],
            "pr_auc": truth.average_precision(chances),
        }
        own_parts.append(pl.DataFrame(shared | list_scores(own, truth, model.interactions)))
        same = final is own
        final_parts.append(
            own_parts[-1] if same else pl.DataFrame(shared | list_scores(final, truth, model.interactions))
        )
        calibration += calibration_sums(chances, truth)
        if predictions is not None:
            predictions.append(_predictions(cohort, coded, some, final, chances, final_parts[-1]))
        started = time.perf_counter()

    scores, has_interactions = pl.concat(final_parts), bool(model.interactions.any())
    return Evaluation(
        **summarise(scores, has_interactions).model_dump(),
        split=split,
        patients=scores["patient"].n_unique(),
        simulated=model.card.simulated or cohort.is_simulated,
        unchecked_drugs=[drug for drug in model.vocabulary.drugs if judge.screen.identify(drug).unchecked],
        calibration_error=calibration_error(calibration),
        predict_visits_per_s=round(len(visits) / seconds),
        first_visits=summarise(scores.filter("is_first"), has_interactions),
        later_visits=summarise(scores.remove("is_first"), has_interactions),
        before_safety_step=summarise(pl.concat(own_parts), has_interactions),
        intervals=None if seed is None else intervals(scores, has_interactions, seed),
    )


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


def in_input_order(cohort: Cohort, predictions: list[pl.DataFrame]) -> pl.DataFrame:
    """One row a scored visit: what was recommended beside what was prescribed."""
    given = cohort.events.filter(source="medication").group_by(number=pl.col("visit").cast(pl.Int64))
    prescribed = given.agg(prescribed=pl.col("code").cast(pl.String))
    table = pl.concat(predictions).join(prescribed, "number").sort("number")
    return table.select(
        "patient_id", "visit", "medications", "probabilities", "prescribed", "jaccard", "f1", "pr_auc"
    )
