"""The two tables that `lucid` counts from the training patients before it learns anything else.

Indications: a drug's rate at a visit is a small leak plus one rate for each finding there. Expectation-
maximisation fits the rates, which gives each prescription to the findings that explain it best.
Co-occurrence: how much more or less often two drugs come together than the findings explain. It is
negative for drugs that displace each other, such as two statins.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from rxlucid.core.ragged import members, offsets_by
from rxlucid.recommend.coded import CodedCohort

ROUNDS = 3
PRIOR_VISITS = 20  # How strongly a rare code's rates are drawn to those of its ICD category.
PRIOR_PAIRS = 10  # How strongly a rare pair of drugs is drawn to "no effect".
LEAK, FLOOR, UNIT = 0.02, 0.05, 0.1  # Each as a share of the drug's overall rate.


class _Part:
    """The scored visits of some patients, with every way in which a finding could explain a prescription."""

    def __init__(self, cohort: CodedCohort) -> None:
        vocabulary, visits = cohort.vocabulary, cohort.scored_visits
        row, place = members(cohort.code_offsets, visits)
        code = cohort.codes[place]
        is_finding = (code >= vocabulary.drug_count) & (code < vocabulary.first_demographic)
        findings, offsets = code[is_finding], offsets_by(row[is_finding], len(visits))
        rows, drugs = cohort.prescribed(visits)
        prescription, finding = members(offsets, rows)
        self.visit_count = len(visits)
        self.findings, self.offsets = torch.from_numpy(findings), torch.from_numpy(offsets[:-1])
        self.rows, self.drugs = torch.from_numpy(rows), torch.from_numpy(drugs)
        self.prescription = torch.from_numpy(prescription.astype(np.int32))
        self.cell = torch.from_numpy(findings[finding] * vocabulary.drug_count + drugs[prescription])

    def add_credit(self, credit: Tensor, rates: Tensor, leak: Tensor) -> None:
        rate = rates.view(-1).index_select(0, self.cell)
        total = leak[self.drugs].index_add_(0, self.prescription, rate)
        credit.view(-1).index_add_(0, self.cell, rate / total.index_select(0, self.prescription))

    def add_pairs(self, observed: Tensor, expected: Tensor, rates: Tensor, leak: Tensor) -> None:
        chance = (embedding_bag(self.findings, rates, self.offsets, mode="sum") + leak).clamp_(max=1)
        given = torch.zeros_like(chance).index_put_((self.rows, self.drugs), torch.ones(()))
        order = self.drugs.argsort(stable=True)
        by_drug = torch.searchsorted(self.drugs[order], torch.arange(len(leak)))
        observed += embedding_bag(self.rows[order], given, by_drug, mode="sum")
        expected += embedding_bag(self.rows[order], chance, by_drug, mode="sum")


def count_associations(folds: Sequence[Sequence[CodedCohort]]) -> tuple[Tensor, list[Tensor], Tensor]:
    """The [term, drug] table from all folds, one from all but each fold, and each drug's overall rate.

    A drug's row holds co-occurrence and a finding's row indications. The network trains on each fold with the
    table of the others, and so learns how far to trust the table on patients who were not counted in it.
    """
    vocabulary = folds[0][0].vocabulary
    terms, drugs, category = len(vocabulary), vocabulary.drug_count, torch.from_numpy(vocabulary.categories)
    parts = [[_Part(cohort) for cohort in fold] for fold in folds]
    every_part = [part for fold in parts for part in fold]
    prescribed = torch.cat([part.drugs for part in every_part]).bincount(minlength=drugs)
    overall = (prescribed + 0.5) / (sum(part.visit_count for part in every_part) + 1)
    seen = torch.stack([torch.cat([p.findings for p in fold]).bincount(minlength=terms) for fold in parts])
    seen = seen[:, :, None].float()
    is_category = (category == torch.arange(terms))[:, None]

    def rates_from(credit: Tensor, visits: Tensor) -> Tensor:
        pooled_credit = (PRIOR_VISITS * FLOOR * overall).repeat(terms, 1).index_add_(0, category, credit)
        pooled_visits = torch.full_like(visits, PRIOR_VISITS).index_add_(0, category, visits)
        pooled = pooled_credit.div_(pooled_visits).index_select(0, category)
        return torch.where(
            is_category, pooled, credit.add(pooled, alpha=PRIOR_VISITS).div_(visits + PRIOR_VISITS)
        )

    def rates_without(fold: int) -> Tensor:
        return rates_from((total - credit[fold]).clamp_(min=0), seen.sum(0) - seen[fold])

    credit = seen * overall * 0.2
    total = credit.sum(0)
    for _ in range(ROUNDS):
        for fold, fold_parts in enumerate(parts):
            rates = rates_without(fold)
            total -= credit[fold]
            credit[fold] = 0
            for part in fold_parts:
                part.add_credit(credit[fold], rates, LEAK * overall)
            total += credit[fold]

    tables = [rates_without(fold) for fold in range(len(folds))]
    observed, expected = torch.zeros(2, len(folds), drugs, drugs)
    for fold, fold_parts in enumerate(parts):
        for part in fold_parts:
            part.add_pairs(observed[fold], expected[fold], tables[fold], LEAK * overall)

    def finished(rates: Tensor, together: Tensor, explained: Tensor) -> Tensor:
        rates /= UNIT * overall
        rates[:drugs] = ((together + PRIOR_PAIRS) / (explained + PRIOR_PAIRS)).log().fill_diagonal_(0)
        rates[vocabulary.first_demographic :] = 0
        return rates

    together, explained = observed.sum(0), expected.sum(0)
    held_out = [
        finished(table, together - observed[k], explained - expected[k]) for k, table in enumerate(tables)
    ]
    return finished(rates_from(total, seen.sum(0)), together, explained), held_out, overall
