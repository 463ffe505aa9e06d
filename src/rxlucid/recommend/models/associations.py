"""The two tables that `lucid` counts from the training patients before it learns anything else.

Indications: a drug's rate at a visit is a small leak plus one rate for each finding there. Expectation-
maximisation fits the rates, which gives each prescription to the findings that explain it best.
Co-occurrence: how much more or less often two drugs come together than the findings explain. It is
negative for drugs that displace each other, such as two statins.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from rxlucid.core.ragged import Ints, members, numbered, offsets_by
from rxlucid.learning.on_demand import HOST_BYTES, OnDemand
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.vocabulary import Vocabulary

ROUNDS = 3
PRIOR_VISITS = 20  # How strongly a rare code's rates are drawn to those of its ICD category.
PRIOR_PAIRS = 10  # How strongly a rare pair of drugs is drawn to "no effect".
LEAK, FLOOR, UNIT = 0.02, 0.05, 0.1  # Each as a share of the drug's overall rate.


class Associations:
    """A [term, drug] table that many batches share. Drugs' rows: co-occurrence, findings' indications."""

    def __init__(self, table: Tensor) -> None:
        self.table = table


@dataclass(frozen=True)
class _Visits:
    """The findings and the prescriptions of some visits."""

    findings: Tensor
    offsets: Ints
    rows: Ints
    drugs: Tensor

    @classmethod
    def of(cls, cohort: CodedCohort, visits: Ints) -> "_Visits":
        row, place = members(cohort.code_offsets, visits)
        code = cohort.codes[place]
        is_drug = code < cohort.vocabulary.drug_count
        is_finding = ~is_drug & (code < cohort.vocabulary.first_demographic)
        offsets = offsets_by(row[is_finding], len(visits))
        return cls(torch.from_numpy(code[is_finding]), offsets, row[is_drug], torch.from_numpy(code[is_drug]))

    def add_credit(self, credit: Tensor, rates: Tensor, leak: Tensor) -> None:
        """Share each prescription out between the findings that could explain it."""
        prescription, finding = map(torch.from_numpy, members(self.offsets, self.rows))
        cell = (self.findings * len(leak)).index_select(0, finding) + self.drugs.index_select(0, prescription)
        rate = rates.view(-1).index_select(0, cell)
        chance = leak[self.drugs].index_add_(0, prescription, rate)
        credit.view(-1).index_add_(0, cell, rate / chance.index_select(0, prescription))

    def add_pairs(self, observed: Tensor, expected: Tensor, rates: Tensor, leak: Tensor) -> None:
        rows, starts = torch.from_numpy(self.rows), torch.from_numpy(self.offsets[:-1])
        chance = (embedding_bag(self.findings, rates, starts, mode="sum") + leak).clamp_(max=1)
        given = torch.zeros_like(chance).index_put_((rows, self.drugs), torch.ones(()))
        drugs, order = self.drugs.sort(stable=True)
        present, counts = torch.unique_consecutive(drugs, return_counts=True)
        for sums, by_row in ((observed, given), (expected, chance)):
            sums.index_add_(
                0, present, embedding_bag(rows[order], by_row, counts.cumsum(0) - counts, mode="sum")
            )


class _Smoother:
    """Turns credit into rates. It works in place, since a table can be hundreds of megabytes."""

    def __init__(self, vocabulary: Vocabulary, overall: Tensor) -> None:
        self.categories, self.group = map(torch.from_numpy, numbered(vocabulary.categories, len(vocabulary)))
        self.floor = PRIOR_VISITS * FLOOR * overall

    def rates(self, credit: Tensor, visits: Tensor) -> Tensor:
        pooled = self.floor.repeat(len(self.categories), 1).index_add_(0, self.group, credit)
        pooled /= torch.full_like(pooled[:, :1], PRIOR_VISITS).index_add_(0, self.group, visits)
        for block, group, seen in zip(
            *(torch.split(one, 256) for one in (credit, self.group, visits)), strict=True
        ):
            block.add_(pooled.index_select(0, group), alpha=PRIOR_VISITS).div_(seen + PRIOR_VISITS)
        return credit.index_copy_(0, self.categories, pooled)


def count_associations(
    train: CodedCohort, folds: Sequence[Sequence[Ints]]
) -> tuple[Tensor, list[Tensor], Tensor]:
    """The table from all folds of visits, one from all but each fold, and each drug's overall rate.

    The network trains on each fold with the table of the others, and so learns how far to trust the table on
    patients who were not counted in it.
    """
    vocabulary = train.vocabulary
    terms, drugs = len(vocabulary), vocabulary.drug_count
    parts = [OnDemand(fold, partial(_Visits.of, train), HOST_BYTES // len(folds)) for fold in folds]
    prescribed, sightings = (
        torch.zeros(drugs, dtype=torch.int64),
        torch.zeros(len(folds), terms, dtype=torch.int64),
    )
    for fold, fold_parts in enumerate(parts):
        for part in fold_parts:
            prescribed += part.drugs.bincount(minlength=drugs)
            sightings[fold] += part.findings.bincount(minlength=terms)
    overall = (summed(prescribed) + 0.5) / (total(len(train.scored_visits)) + 1)
    seen, smoother = summed(sightings)[:, :, None].float(), _Smoother(vocabulary, overall)

    credits = [(one * overall).mul_(0.2) for one in seen]
    all_credit, rates = (seen.sum(0) * overall).mul_(0.2), torch.empty(terms, drugs)
    for _ in range(ROUNDS):
        for credit, own, fold_parts in zip(credits, seen, parts, strict=True):
            all_credit -= credit
            smoother.rates(torch.clamp(all_credit, min=0, out=rates), seen.sum(0) - own)
            credit.zero_()
            for part in fold_parts:
                part.add_credit(credit, rates, LEAK * overall)
            all_credit += summed(credit)
    del rates

    observed, expected = torch.zeros(2, len(folds), drugs, drugs)
    tables = []
    for fold, credit in enumerate(credits):
        tables.append(
            smoother.rates(torch.sub(all_credit, credit, out=credit).clamp_(min=0), seen.sum(0) - seen[fold])
        )
        for part in parts[fold]:
            part.add_pairs(observed[fold], expected[fold], tables[fold], LEAK * overall)

    def finished(rates: Tensor, together: Tensor, explained: Tensor) -> Tensor:
        rates /= UNIT * overall
        rates[:drugs] = ((together + PRIOR_PAIRS) / (explained + PRIOR_PAIRS)).log().fill_diagonal_(0)
        rates[vocabulary.first_demographic :] = 0
        return rates

    together, explained = summed(observed).sum(0), summed(expected).sum(0)
    held_out = [
        finished(table, together - observed[k], explained - expected[k]) for k, table in enumerate(tables)
    ]
    return finished(smoother.rates(all_credit, seen.sum(0)), together, explained), held_out, overall
