"""One trained model on the test visits, under its published rule and under the tuning that all models get."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import torch

from rxlucid.core.ragged import Flags, Floats, Ints
from rxlucid.recommend.bundle import Calibration, TrainedModel
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.decoding import Decoding, Lists
from rxlucid.recommend.metrics import CALIBRATION_BINS, Truth, calibration_sums, list_scores
from rxlucid.recommend.tuning import SET_DECODINGS, Validation

RARE_SHARE = 0.01  # A rare drug is prescribed at fewer of the training visits than this.
THRESHOLDS = tuple(Decoding(threshold=step / 20) for step in range(1, 13))
DRUG_GROUPS = ("new", "continued", "rare", "common")


@dataclass(frozen=True)
class Scores:
    visits: pl.DataFrame  # A row for each test visit and decoding.
    calibration: dict[str, list[list[float]]]  # By decoding, the sums of `calibration_sums`.
    tuned: Decoding


@torch.no_grad()
def score_model(model: TrainedModel, train: CodedCohort, valid: CodedCohort, test: CodedCohort) -> Scores:
    network, validation = model.network, Validation(model.network, valid, model.interactions)
    published, calibration = Decoding(threshold=network.threshold or 0.5), validation.calibration()
    tuned = validation.best_of(validation.scored(calibration), SET_DECODINGS + THRESHOLDS)
    rules = {"published": (Calibration(), published), "tuned": (calibration, tuned)}
    counts = np.bincount(train.prescribed(train.scored_visits)[1], minlength=network.vocabulary.drug_count)
    is_rare = counts < RARE_SHARE * len(train.scored_visits)

    parts, sums = [], {name: np.zeros((CALIBRATION_BINS, 3)) for name in rules}
    for batch in network.batches(test, test.scored_visits):
        visits, logits = batch.visits, network(batch)
        truth, facts = Truth.at(test, visits), _visit_facts(test, visits)
        facts["pr_auc"] = truth.average_precision(logits.numpy())
        for name, (line, decoding) in rules.items():
            chances = line.apply(logits).sigmoid_().numpy()
            lists = decoding.lists(chances, model.interactions, test.informed[visits])
            columns = facts | list_scores(lists, truth, model.interactions)
            columns |= _group_counts(lists, truth, _on_last_list(test, visits), is_rare)
            parts.append(pl.DataFrame(columns, nan_to_null=True).with_columns(decoding=pl.lit(name)))
            sums[name] += calibration_sums(chances, truth)
    return Scores(pl.concat(parts), {name: values.tolist() for name, values in sums.items()}, tuned)


def _visit_facts(test: CodedCohort, visits: Ints) -> dict[str, Ints | Floats]:
    patient = test.patient_of_visit[visits]
    return {
        "patient": patient,
        "position": visits - test.first_visit[visits],
        "history_length": np.diff(test.visit_offsets)[patient],
        "age": test.ages[visits],
        "sex": test.sexes[visits],
    }


def _on_last_list(test: CodedCohort, visits: Ints) -> Flags:
    """[row, drug]: prescribed at the patient's latest earlier visit that had drugs."""
    place = np.searchsorted(test.scored_visits, visits)
    previous = test.scored_visits[place - 1]
    rows = np.flatnonzero((place > 0) & (previous >= test.first_visit[visits]))
    owner, drugs = test.prescribed(previous[rows])
    listed = np.zeros((len(visits), test.vocabulary.drug_count), dtype=bool)
    listed[rows[owner], drugs] = True
    return listed


def _group_counts(lists: Lists, truth: Truth, on_last_list: Flags, is_rare: Flags) -> dict[str, Ints]:
    """Hits, drugs listed and drugs given, by kind of drug. One that the model never saw is new and rare."""
    listed, given = np.zeros((2, *on_last_list.shape), dtype=bool)
    listed[lists.rows, lists.drugs], given[truth.lists.rows, truth.lists.drugs] = True, True
    unseen, counts = truth.sizes - given.sum(1), {}
    for group, member in zip(DRUG_GROUPS, (~on_last_list, on_last_list, is_rare, ~is_rare), strict=True):
        counts[f"{group}_hits"] = (listed & given & member).sum(1)
        counts[f"{group}_listed"] = (listed & member).sum(1)
        counts[f"{group}_given"] = (given & member).sum(1) + unseen * (group in ("new", "rare"))
    return counts
