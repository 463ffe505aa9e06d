"""Which visits `lucid` takes together, and their histories as tensors."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from rxlucid.core.ragged import Ints, members, numbered, offsets_by, offsets_of, runs, starts_run
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.associations import Associations
from rxlucid.recommend.models.base import Batch
from rxlucid.recommend.models.history import ENTRY_FEATURES, HORIZON, KINDS, Kind, history_at

FOLDS = 5
FINDING_KINDS = Kind.PAST_FINDING + 1
FINDING_FEATURES = ENTRY_FEATURES + FINDING_KINDS + 2
PAST_FEATURES = ENTRY_FEATURES + KINDS + 1
# In a batch, however long the records are. One entry takes about a kilobyte.
TRAINING_ENTRIES, SCORING_ENTRIES = 500_000, 50_000
DRUGS_AN_ENTRY = 16  # A row's logits for this many drugs take as much room.


@dataclass(frozen=True)
class LucidBatch(Batch):
    """A History, with its findings, its past drugs and its latest drugs also listed apart."""

    associations: Associations
    visit_features: Tensor
    terms: Tensor  # Each that the batch has, once, so that the others cost nothing.
    places: Tensor  # For each entry, its place in `terms`.
    weights: Tensor
    bag_offsets: Tensor
    finding_rows: Tensor
    finding_codes: Tensor
    finding_offsets: Tensor
    finding_features: Tensor
    past_rows: Tensor
    past_drugs: Tensor
    past_features: Tensor
    latest_drugs: Tensor
    latest_offsets: Tensor
    seen_at: np.ndarray


def training_folds(train: CodedCohort, patients_a_step: int, random: np.random.Generator) -> list[list[Ints]]:
    """For each fold, the visits of each of its batches. No patient is in two folds."""
    order = random.permutation(train.patients_of(train.scored_visits))
    visit_offsets = offsets_of(np.diff(train.visit_offsets)[order])
    size = min(patients_a_step, max(len(order) / FOLDS, 1)) * visit_offsets[-1] / len(order)
    folds: list[list[Ints]] = [[] for _ in range(FOLDS)]
    for number, (start, stop) in enumerate(runs(visit_offsets, size)):
        _, visits = members(train.visit_offsets, order[start:stop])
        folds[number % FOLDS] += bounded_groups(
            train, visits[train.drug_counts[visits] > 0], TRAINING_ENTRIES
        )
    return folds


def bounded_groups(cohort: CodedCohort, visits: Ints, most_entries: int) -> list[Ints]:
    remembered = np.maximum(visits - HORIZON, cohort.first_visit[visits])
    entries = cohort.code_offsets[visits + 1] - cohort.code_offsets[remembered]
    load = offsets_of(entries + KINDS + cohort.vocabulary.drug_count // DRUGS_AN_ENTRY)
    return [visits[start:stop] for start, stop in runs(load, most_entries)]


def batch_of(
    cohort: CodedCohort, visits: Ints, associations: Associations, like: Tensor, *, demographics: bool
) -> LucidBatch:
    """The visits of one patient follow one another, in time order."""
    patients = cohort.patient_of_visit[visits]
    is_next = starts_run(patients)
    part, _ = cohort.take(patients[is_next])
    if not demographics:
        part = replace(part, ages=part.ages * np.nan, sexes=part.sexes * 0)
    history = history_at(part, part.visit_offsets[is_next.cumsum() - 1] + visits - cohort.first_visit[visits])
    row, kind, code, vocabulary = history.row, history.kind, history.code, cohort.vocabulary
    finding, latest = np.flatnonzero(kind < FINDING_KINDS), np.flatnonzero(kind == Kind.LATEST_DRUG)
    past, bag_sizes = np.flatnonzero(code < vocabulary.drug_count), np.diff(history.bag_offsets)
    terms, places = numbered(code, len(vocabulary))
    is_kind = kind[finding] == np.arange(FINDING_KINDS)[:, None]
    is_source = vocabulary.sources[code[finding]] == np.arange(1, 3)[:, None]
    is_drug_kind = kind[past] == np.array([[Kind.LATEST_DRUG], [Kind.OLDER_DRUG]])
    batch = LucidBatch(
        visits=visits,
        associations=associations,
        visit_features=torch.from_numpy(history.visit_features),
        terms=torch.from_numpy(terms),
        places=torch.from_numpy(places),
        weights=torch.from_numpy(np.repeat(np.maximum(bag_sizes, 1) ** -0.5, bag_sizes)),
        bag_offsets=torch.from_numpy(history.bag_offsets[:-1]),
        finding_rows=torch.from_numpy(row[finding]),
        finding_codes=torch.from_numpy(code[finding]),
        finding_offsets=torch.from_numpy(offsets_by(row[finding], len(visits))[:-1]),
        finding_features=_columns(is_kind, is_source, history.features.take(finding, axis=1)),
        past_rows=torch.from_numpy(row[past]),
        past_drugs=torch.from_numpy(code[past]),
        past_features=_columns(history.features.take(past, axis=1), is_drug_kind),
        latest_drugs=torch.from_numpy(code[latest]),
        latest_offsets=torch.from_numpy(offsets_by(row[latest], len(visits))[:-1]),
        seen_at=history.visit.astype(np.min_scalar_type(-part.visit_count)),
    ).to(like)
    return replace(batch, past_features=torch.cat([batch.past_features, _support(batch).to(like)], dim=1))


def _support(batch: LucidBatch) -> Tensor:
    """For each past drug: how far the findings of each kind call for it, and the other drugs go with it."""
    table, codes = batch.associations.table, batch.terms.index_select(0, batch.places)
    by_kind = embedding_bag(codes, table, batch.bag_offsets, mode="sum")
    first_cells = batch.past_rows * (KINDS * table.shape[1]) + batch.past_drugs
    cells = first_cells[:, None] + torch.arange(Kind.DEMOGRAPHIC, device=table.device) * table.shape[1]
    support = by_kind.take(cells).to(batch.weights)
    return support.abs().log1p_().copysign_(support).div_(2)


def _columns(*features: np.ndarray) -> Tensor:
    """[feature, entry] arrays, which are quicker to join, as one [entry, feature] tensor."""
    return torch.from_numpy(np.concatenate(features)).T
