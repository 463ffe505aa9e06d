"""Answering for each patient's last visit: the list, its safety step and its reasons."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
import torch

from rxlucid.core.memory import collector_paused
from rxlucid.core.ragged import Ints
from rxlucid.drugs.alerts import Alert
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.coded import CodedCohort, Spellings, encode
from rxlucid.recommend.decoding import Lists
from rxlucid.recommend.medications import Medications, MedicationWriter
from rxlucid.recommend.models.base import Explainable, Explainer
from rxlucid.recommend.patient_charts import Charts
from rxlucid.recommend.reasons import DECIMALS, Reasons
from rxlucid.recommend.results import JsonLines, Recommendation, Withheld
from rxlucid.recommend.safety import Review
from rxlucid.recommend.verdicts import Judge
from rxlucid.records.cohort import Cohort

EVENTS_AT_ONCE = 150_000  # Some 6,000 outpatients, or 1,500 in intensive care.
DRUGS_EXPLAINED_AT_ONCE = 768  # Their terms then stay in the processor's cache.
LINES_AT_ONCE = 32


class Answerer:
    def __init__(self, model: TrainedModel, min_severity: str | None = None) -> None:
        self.model, self._judge = model, Judge(model, min_severity)
        # In single precision the last printed digit would depend on who else is in the batch.
        self._network = model.network.in_double_precision().eval()
        self._explaining = self._network if isinstance(self._network, Explainable) else None
        baselines = (
            model.card.calibration.apply(self._explaining.baseline).numpy() if self._explaining else None
        )
        self._writer = MedicationWriter(model.vocabulary, baselines)

    def answer(self, cohort: Cohort, reasons: int | None) -> Iterator[Recommendation]:
        for part in cohort.parts(EVENTS_AT_ONCE):
            yield from self._answer_some(part, reasons, self._writer.objects, list)

    def json_lines(self, cohort: Cohort, reasons: int | None) -> Iterator[JsonLines]:
        """Its Recommendations hold medications and alerts as finished JSON, so they never leave here."""
        for part in cohort.parts(EVENTS_AT_ONCE):
            answers = self._answer_some(part, reasons, self._writer.json, Alert.serialised)
            while some := list(islice(answers, LINES_AT_ONCE)):
                yield JsonLines.of(some)

    @torch.no_grad()
    @collector_paused()
    def _answer_some(
        self,
        cohort: Cohort,
        reasons: int | None,
        write_drugs: Callable[[Medications, Ints], Iterable[Any]],
        write_alerts: Callable[[list[Alert]], list[Any]],
    ) -> Iterator[Recommendation]:
        self._network.check_lengths(cohort)
        spellings = Spellings.of(cohort, self.model.vocabulary)
        coded = encode(cohort, self.model.vocabulary, spellings)
        rows, listed = self._own_lists(coded, reasons)
        order = np.argsort(rows, kind="stable")
        lists = Lists(len(cohort), rows[order], listed.drugs[order])
        patients, last = np.arange(len(cohort)), coded.visit_offsets[1:] - 1
        last[np.diff(coded.visit_offsets) == 0] = -1
        review = Review(self._judge, Charts(cohort, coded, spellings), patients, last, lists)

        withheld: list[list[Withheld]] = [[] for _ in range(len(cohort))]
        for place, cause in zip(order[~review.kept].tolist(), review.causes(), strict=True):
            drug = self.model.vocabulary.terms[listed.drugs[place]]
            withheld[rows[place]].append(
                Withheld(drug.code, drug.name, listed.probability[place].item(), cause)
            )
        return map(
            Recommendation,
            cohort.patients["patient_id"].to_list(),
            np.where(np.append(coded.informed, False)[last], "ok", "insufficient_data").tolist(),
            write_drugs(listed.take(order[review.kept]), lists.only(review.kept).offsets),
            withheld,
            review.alerts(write_alerts),
            review.unchecked(),
            _unknown_codes(coded, spellings),
            [self._explaining is not None] * len(cohort),
        )

    def _own_lists(self, coded: CodedCohort, limit: int | None) -> tuple[Ints, Medications]:
        """Each drug of the model's lists, and whose it is."""
        card, whole, real = self.model.card, np.zeros(0, dtype=np.int64), np.zeros(0)
        parts = [(whole, whole, real, real, np.zeros(0, dtype=bool))]
        reasons: list[Reasons] = []
        for batch in self._network.batches(coded, coded.last_visits[coded.informed[coded.last_visits]]):
            raw, explainer = (
                self._explaining.explain(batch) if self._explaining else (self._network(batch), None)
            )
            logits = card.calibration.apply(raw)
            chances = logits.sigmoid().numpy()
            lists = card.decoding.lists(chances, self.model.interactions, coded.informed[batch.visits])
            is_ordered = np.zeros(chances.shape, dtype=bool)
            is_ordered[coded.prescribed(batch.visits)] = True
            cells = lists.rows * chances.shape[1] + lists.drugs
            parts.append(
                (
                    coded.patient_of_visit[batch.visits][lists.rows],
                    lists.drugs,
                    chances.take(cells).round(DECIMALS),
                    logits.numpy().take(cells).round(DECIMALS),
                    is_ordered.take(cells),
                )
            )
            reasons += self._reasons(lists, explainer, limit)
        rows, drugs, probability, logit, ordered = map(np.concatenate, zip(*parts, strict=True))
        return rows, Medications(drugs, probability, logit, ordered, Reasons.joined(reasons))

    def _reasons(self, lists: Lists, explainer: Explainer | None, limit: int | None) -> Iterator[Reasons]:
        scale = self.model.card.calibration.scale
        for start in range(0, len(lists.rows), DRUGS_EXPLAINED_AT_ONCE):
            rows, drugs = (
                side[start : start + DRUGS_EXPLAINED_AT_ONCE] for side in (lists.rows, lists.drugs)
            )
            yield (
                Reasons.of(explainer(rows, drugs), len(rows), scale, limit)
                if explainer
                else Reasons.none(len(rows))
            )


def _unknown_codes(coded: CodedCohort, spellings: Spellings) -> list[list[str]]:
    """Each patient's codes that the model could not use, aside from today's drugs, which never reach it."""
    events = np.flatnonzero(spellings.is_unknown[spellings.of_event])
    spelling, visit = spellings.of_event[events], spellings.event_visits[events]
    patient = coded.patient_of_visit[visit]
    is_ordered = spellings.is_drug[spelling] & (visit == coded.visit_offsets[patient + 1] - 1)
    unknown: list[list[str]] = [[] for _ in range(coded.patient_count)]
    for one, number in dict.fromkeys(
        zip(patient[~is_ordered].tolist(), spelling[~is_ordered].tolist(), strict=True)
    ):
        unknown[one].append(spellings.texts[number])
    return unknown
