"""The paper's metrics. Each is kept a visit, so that intervals can resample patients."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from pydantic import BaseModel

from rxlucid.core.ragged import Floats, Ints, members
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.decoding import Lists, Severities

RESAMPLES = 1000
CALIBRATION_BINS = 10


class Figures(BaseModel):
    """Means a visit; null where there is nothing to measure."""

    visits: int
    jaccard: float | None = None
    f1: float | None = None
    pr_auc: float | None = None
    ddi_rate: float | None = None
    prescribed_ddi_rate: float | None = None
    dscore_jaccard: float | None = None
    dscore_f1: float | None = None
    dscore_pr_auc: float | None = None
    medications_per_visit: float | None = None
    prescribed_per_visit: float | None = None
    missed: float | None = None
    extra: float | None = None


class Evaluation(Figures):
    split: str
    patients: int
    simulated: bool
    unchecked_drugs: list[str]  # The model's drugs that the checker has no data on.
    calibration_error: float | None
    predict_visits_per_s: int
    first_visits: Figures
    later_visits: Figures
    before_safety_step: Figures
    intervals: dict[str, tuple[float, float]] | None  # 95%, over patients.


@dataclass(frozen=True)
class Truth:
    """What was prescribed. `sizes` also counts drugs that the model never saw, which can only be missed."""

    lists: Lists
    sizes: Ints

    @classmethod
    def at(cls, cohort: CodedCohort, visits: Ints) -> "Truth":
        return cls(Lists(len(visits), *cohort.prescribed(visits)), cohort.drug_counts[visits])

    def hits(self, lists: Lists, drug_count: int) -> Ints:
        given = np.zeros((lists.row_count, drug_count), dtype=bool)
        given[self.lists.rows, self.lists.drugs] = True
        return np.bincount(lists.rows[given[lists.rows, lists.drugs]], minlength=lists.row_count)

    def average_precision(self, scores: Floats) -> Floats:
        rows = self.lists.rows
        own = scores[rows, self.lists.drugs]
        rank = np.count_nonzero(scores[rows] >= own[:, None], axis=1)
        one, other = members(self.lists.offsets, rows)
        found = np.bincount(one[own[other] >= own[one]], minlength=len(rows))
        return np.bincount(rows, found / rank, minlength=len(scores)) / self.sizes


def list_scores(lists: Lists, truth: Truth, interactions: Severities) -> dict[str, Floats]:
    """For each visit, the terms that the figures add up."""
    hits, size = truth.hits(lists, len(interactions)), np.diff(lists.offsets)
    scores = {
        "jaccard": hits / (size + truth.sizes - hits),
        "f1": 2 * hits / (size + truth.sizes),
        "medications_per_visit": size,
        "prescribed_per_visit": truth.sizes,
        "missed": truth.sizes - hits,
        "extra": size - hits,
    }
    for prefix, drugs in (("", lists), ("prescribed_", truth.lists)):
        row = drugs.rows[drugs.pairs[0]]
        scores[f"{prefix}pairs"] = np.bincount(row, minlength=lists.row_count)
        scores[f"{prefix}interacting"] = np.bincount(
            row[drugs.between(interactions) > 0], minlength=lists.row_count
        )
    return {name: values.astype(np.float64) for name, values in scores.items()}


def _from_sums(sums: dict[str, Floats], has_interactions: bool) -> dict[str, Floats]:
    figures = {
        name: sums[name] / sums["visits"]
        for name in Figures.model_fields
        if name in sums and name != "visits"
    }
    if has_interactions:
        for prefix in ("", "prescribed_"):
            figures[f"{prefix}ddi_rate"] = sums[f"{prefix}interacting"] / np.maximum(
                sums[f"{prefix}pairs"], 1
            )
        for name in ("jaccard", "f1", "pr_auc"):
            accuracy, safety = figures[name], 1 - figures["ddi_rate"]
            figures[f"dscore_{name}"] = 2 * accuracy * safety / np.maximum(accuracy + safety, 1e-12)  # Eq. 18
    return figures


def summarise(scores: pl.DataFrame, has_interactions: bool) -> Figures:
    """Over the visits of every rank."""
    if not (visits := total(len(scores))):
        return Figures(visits=0)
    own = scores.with_columns(visits=1.0).sum()
    sums = dict(zip(own.columns, summed(np.array(own.row(0)))[:, None], strict=True))
    figures = {name: round(values.item(), 6) for name, values in _from_sums(sums, has_interactions).items()}
    return Figures(visits=visits, **figures)


def intervals(scores: pl.DataFrame, has_interactions: bool, seed: int) -> dict[str, tuple[float, float]]:
    """95% percentile intervals from resampling patients, since one patient's visits are not independent."""
    by_patient = scores.with_columns(visits=1).group_by("patient").sum().sort("patient").drop("patient")
    terms, random = by_patient.to_numpy().astype(np.float64), np.random.default_rng(seed)
    count = len(terms)
    draws = [
        np.bincount(random.integers(count, size=count), minlength=count) @ terms for _ in range(RESAMPLES)
    ]
    figures = _from_sums(dict(zip(by_patient.columns, np.array(draws).T, strict=True)), has_interactions)
    bounds = {name: np.quantile(values, [0.025, 0.975]).round(6).tolist() for name, values in figures.items()}
    return {name: (low, high) for name, (low, high) in bounds.items()}


def calibration_sums(probabilities: Floats, truth: Truth) -> Floats:
    """[bin, 3]: cases, expected and observed. Drugs under 5% are left out, as they would hide the rest."""
    likely, given = probabilities[probabilities >= 0.05], probabilities[truth.lists.rows, truth.lists.drugs]

    def by_bin(chances: Floats, weights: Floats | None = None) -> Floats:
        bins = np.minimum(chances * CALIBRATION_BINS, CALIBRATION_BINS - 1).astype(np.int64)
        return np.bincount(bins, weights, minlength=CALIBRATION_BINS).astype(np.float64)

    return np.stack([by_bin(likely), by_bin(likely, likely), by_bin(given[given >= 0.05])], axis=1)


def calibration_error(sums: Floats) -> float | None:
    """The mean gap between stated probability and observed frequency."""
    cases, expected, observed = sums.T
    return round(float(np.abs(expected - observed).sum() / cases.sum()), 6) if cases.sum() else None
