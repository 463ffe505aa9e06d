"""Batches of whole patients, padded to one length: the input of PREMIER and of the baselines."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from rxlucid.core.ragged import Flags, Floats, Ints, members, offsets_by, spread, stable_order
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.models.base import PAPER_SOURCES, Batch, Evidence, Network, S

SCORING_PATIENTS = 512
MAX_CELLS = 2**20  # Patients × visits × visits in one batch.
MOST_ATTENDED_VISITS = 4000  # Of one patient, where each attends to every other: a gigabyte or two.
BAGS = len(PAPER_SOURCES)
DIAGNOSES, PROCEDURES, MEDICATIONS = range(BAGS)


@dataclass(frozen=True)
class Events:
    """Codes that bear on some rows, sorted by `owner`, a position in those rows."""

    owner: Ints
    place: Ints  # In the batch's codes.
    code: Ints
    visit: Ints
    bag: Ints  # DIAGNOSES, PROCEDURES or MEDICATIONS

    def only(self, keep: Flags) -> "Events":
        return Events(*(column[keep] for column in vars(self).values()))


@dataclass(frozen=True)
class PaddedBatch(Batch):
    """Patients padded at the end. A slot is a (patient, visit); a bag is a slot's codes of one source."""

    shape: tuple[int, int]
    codes: Tensor
    bag_offsets: Tensor
    slots: Tensor  # Of the rows to score.

    def pooled(self, table: Tensor, mode: str = "sum") -> Tensor:
        """The rows of a [term, width] table, pooled: [patient, visit, bag, width]."""
        bags = embedding_bag(self.codes, table, self.bag_offsets, mode=mode, include_last_offset=True)
        return bags.view(*self.shape, BAGS, -1)

    def rows_of(self, by_visit: Tensor) -> Tensor:
        """[patient, visit, ...] to [row, ...]."""
        return by_visit.flatten(0, 1).index_select(0, self.slots)

    def attend_to_past(self, keys: Tensor) -> Tensor:
        """Softmax of each visit's key against the earlier ones, [patient, today, visit]; 0 at the first."""
        is_past = torch.ones(self.shape[1], self.shape[1], dtype=torch.bool, device=keys.device).tril(-1)
        similarity = (keys @ keys.transpose(1, 2)).masked_fill(~is_past, torch.finfo(keys.dtype).min)
        return similarity.softmax(-1) * is_past

    def events(self, rows: Ints, reach: int | None = None) -> Events:
        """The codes of each row's visit and of up to `reach` earlier ones, without that visit's own drugs."""
        offsets, slot = self.bag_offsets.cpu().numpy(), self.slots.cpu().numpy()[rows]
        earlier = slot % self.shape[1] if reach is None else np.minimum(slot % self.shape[1], reach)
        owner, place = spread(offsets[(slot - earlier) * BAGS], offsets[slot * BAGS + MEDICATIONS])
        visit, bag = np.divmod(self.bag_of_code[place] % (self.shape[1] * BAGS), BAGS)
        return Events(owner, place, self.codes.cpu().numpy()[place], visit, bag)

    @property
    def bag_of_code(self) -> Ints:
        sizes = np.diff(self.bag_offsets.cpu().numpy())
        return np.repeat(np.arange(len(sizes)), sizes)


class PaddedNetwork(Network[S, PaddedBatch]):
    def count(self, train: CodedCohort, interactions: Tensor) -> None:
        """Set whatever is counted from the training patients and not learned."""

    def prepare(
        self, train: CodedCohort, interactions: Tensor, random: np.random.Generator
    ) -> list[PaddedBatch]:
        self.count(train, interactions)
        visits = train.scored_visits
        patients = random.permutation(train.patients_of(visits))
        return list(self._grouped(train, visits, patients, self.patients_a_step))

    def batches(self, cohort: CodedCohort, visits: Ints) -> Iterator[PaddedBatch]:
        return self._grouped(cohort, visits, cohort.patients_of(visits), SCORING_PATIENTS)

    def evidence_of(self, events: Events, contribution: Floats) -> Evidence:
        return Evidence(
            events.owner, self.vocabulary.sources[events.code], events.code, events.visit, contribution
        )

    @cached_property
    def _bag_of_term(self) -> Ints:
        return np.array([PAPER_SOURCES.index(term.source) for term in self.vocabulary.terms])

    def _grouped(self, cohort: CodedCohort, visits: Ints, patients: Ints, size: int) -> Iterator[PaddedBatch]:
        """Batches of patients with about as many visits, so that little is padding."""
        wanted = np.zeros(cohort.visit_count, dtype=bool)
        wanted[visits] = True
        lengths = np.diff(cohort.visit_offsets)
        patients = patients[np.argsort(-lengths[patients], kind="stable")]
        while len(patients):
            longest = int(lengths[patients[0]])
            count = max(min(size, MAX_CELLS // longest**2), 1)
            (part, numbers), patients = cohort.take(patients[:count]), patients[count:]
            slot = part.patient_of_visit * longest + np.arange(part.visit_count) - part.first_visit
            bag = slot[part.visit_of_code] * BAGS + self._bag_of_term[part.codes]
            bags = part.patient_count * longest * BAGS
            yield PaddedBatch(
                visits=numbers[wanted[numbers]],
                shape=(part.patient_count, longest),
                codes=torch.from_numpy(part.codes[stable_order(bag, bags)]),
                bag_offsets=torch.from_numpy(offsets_by(bag, bags)),
                slots=torch.from_numpy(slot[wanted[numbers]]),
            ).to(self.anchor)


def drug_rates(train: CodedCohort) -> Tensor:
    """The share of visits at which each drug is prescribed, kept off 0 and 1."""
    counts = np.bincount(train.codes, minlength=len(train.vocabulary))[: train.vocabulary.drug_count]
    return torch.from_numpy((summed(counts) + 0.5) / (total(len(train.scored_visits)) + 1))


def prescribed_together(train: CodedCohort) -> Tensor:
    """[drug, drug]: whether the two were ever prescribed at one visit."""
    together = np.zeros((train.vocabulary.drug_count,) * 2, dtype=np.int32)
    for part in train.parts():
        rows, drugs = part.prescribed(part.scored_visits)
        first, second = members(offsets_by(rows, len(part.scored_visits)), rows)
        together[drugs[first], drugs[second]] = 1
    return torch.from_numpy(summed(together) > 0)
