"""Answering for each patient's last visit: the list, its safety step and its reasons."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch

from rxlucid.core.memory import collector_paused
from rxlucid.core.ragged import Floats, Ints
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.coded import CodedCohort, Spellings, encode
from rxlucid.recommend.decoding import Lists
from rxlucid.recommend.models.base import Explainable, Explainer
from rxlucid.recommend.patient_charts import Charts
from rxlucid.recommend.reasons import DECIMALS, ReasonWriter, grouped
from rxlucid.recommend.results import Medication, Recommendation, Withheld
from rxlucid.recommend.safety import Review
from rxlucid.recommend.verdicts import Judge
from rxlucid.records.cohort import Cohort

EVENTS_AT_ONCE = 100_000  # Some 4,000 outpatients, or 1,000 in intensive care.
DRUGS_EXPLAINED_AT_ONCE = 768  # Their terms then stay in the processor's cache.


class Answerer:
    def __init__(self, model: TrainedModel, min_severity: str | None = None) -> None:
        self.model, self._judge = model, Judge(model, min_severity)
        # In single precision the last printed digit would depend on who else is in the batch.
        self._network = deepcopy(model.network, {id(model.vocabulary): model.vocabulary}).double().eval()
        self._explaining = self._network if isinstance(self._network, Explainable) else None
        self._reasons = ReasonWriter(model.vocabulary)
        drugs = model.vocabulary.terms[: model.vocabulary.drug_count]
        self._codes = np.array([drug.code for drug in drugs], dtype=object)
        self._names = np.array([drug.name for drug in drugs], dtype=object)
        self._baselines = np.full(len(drugs), None)
        if self._explaining:
            self._baselines = model.card.calibration.apply(self._explaining.baseline).numpy().round(DECIMALS)

    def answer(self, cohort: Cohort, reasons: int | None) -> Iterator[Recommendation]:
        step = max(EVENTS_AT_ONCE * len(cohort) // (len(cohort.events) + len(cohort) + 1), 1)
        for start in range(0, len(cohort), step):
            yield from self._answer_some(cohort.slice(start, start + step), reasons)

    @torch.no_grad()
    @collector_paused()
    def _answer_some(self, cohort: Cohort, reasons: int | None) -> list[Recommendation]:
        spellings = Spellings.of(cohort, self.model.vocabulary)
        coded = encode(cohort, self.model.vocabulary, spellings)
        lists, medications = self._own_lists(coded, reasons)
        patients, last = np.arange(len(cohort)), coded.visit_offsets[1:] - 1
        last[np.diff(coded.visit_offsets) == 0] = -1
        review = Review(self._judge, Charts(cohort, coded, spellings), patients, last, lists)

        withheld: list[list[Withheld]] = [[] for _ in range(len(cohort))]
        for place, cause in zip(np.flatnonzero(~review.kept).tolist(), review.causes(), strict=True):
            one = medications[place]
            withheld[lists.rows[place]].append(Withheld(one.code, one.name, one.probability, cause))
        answers = map(
            Recommendation,
            cohort.patients["patient_id"].to_list(),
            np.where(np.append(coded.informed, False)[last], "ok", "insufficient_data").tolist(),
            grouped(medications[review.kept].tolist(), lists.only(review.kept).offsets),
            withheld,
            review.alerts(),
            review.unchecked(),
            _unknown_codes(coded, spellings),
            [self._explaining is not None] * len(cohort),
        )
        return list(answers)

    def _own_lists(self, coded: CodedCohort, reasons: int | None) -> tuple[Lists, np.ndarray]:
        """The model's list for each patient, and a Medication for each of its drugs."""
        card, none = self.model.card, np.zeros(0, dtype=np.int64)
        patients, drugs = [none], [none]
        medications: list[Medication] = []
        for batch in self._network.batches(coded, coded.last_visits[coded.informed[coded.last_visits]]):
            raw, explainer = (
                self._explaining.explain(batch) if self._explaining else (self._network(batch), None)
            )
            logits = card.calibration.apply(raw)
            chances = logits.sigmoid().numpy()
            lists = card.decoding.lists(chances, self.model.interactions, coded.informed[batch.visits])
            patients.append(coded.patient_of_visit[batch.visits][lists.rows])
            drugs.append(lists.drugs)
            ordered = coded.prescribed(batch.visits)
            medications += self._medications(lists, logits.numpy(), chances, ordered, explainer, reasons)
        rows = np.concatenate(patients)
        order = np.argsort(rows, kind="stable")
        lists = Lists(coded.patient_count, rows[order], np.concatenate(drugs)[order])
        return lists, np.fromiter(medications, dtype=object, count=len(rows))[order]

    def _medications(
        self,
        lists: Lists,
        logits: Floats,
        chances: Floats,
        ordered: tuple[Ints, Ints],
        explainer: Explainer | None,
        limit: int | None,
    ) -> Iterator[Medication]:
        rows, drugs = lists.rows, lists.drugs
        sources, reasons = [], []
        for start in range(0, len(rows), DRUGS_EXPLAINED_AT_ONCE):
            some = slice(start, start + DRUGS_EXPLAINED_AT_ONCE)
            evidence = explainer(rows[some], drugs[some]) if explainer else None
            written = self._reasons.write(evidence, len(rows[some]), self.model.card.calibration.scale, limit)
            sources += written[0]
            reasons += written[1]
        is_ordered = np.zeros(chances.shape, dtype=bool)
        is_ordered[ordered] = True
        columns = (
            self._codes[drugs],
            self._names[drugs],
            chances[rows, drugs].round(DECIMALS),
            logits[rows, drugs].round(DECIMALS),
            self._baselines[drugs],
            is_ordered[rows, drugs],
        )
        return map(Medication, *(column.tolist() for column in columns), sources, reasons)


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
