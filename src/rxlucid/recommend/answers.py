"""Answering for each patient's last visit: the list, its safety step and its reasons."""

from collections.abc import Iterator
from copy import deepcopy

import numpy as np
import torch

from rxlucid.core.memory import collector_paused
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.coded import CodedCohort, Spellings, encode
from rxlucid.recommend.decoding import Lists
from rxlucid.recommend.models.base import Batch, Explainer
from rxlucid.recommend.ragged import Floats
from rxlucid.recommend.reasons import DECIMALS, ReasonWriter, grouped
from rxlucid.recommend.results import Medication, Recommendation, Unchecked
from rxlucid.records.cohort import Cohort

PATIENTS_AT_ONCE = 2048


class Answerer:
    def __init__(self, model: TrainedModel) -> None:
        self.model = model
        # In single precision the last printed digit would depend on who else is in the batch.
        self._network = deepcopy(model.network, {id(model.vocabulary): model.vocabulary}).double().eval()
        self._reasons = ReasonWriter(model.vocabulary)
        drugs = model.vocabulary.terms[: model.vocabulary.drug_count]
        self._codes = np.array([drug.code for drug in drugs], dtype=object)
        self._names = np.array([drug.name for drug in drugs], dtype=object)
        self._baselines = model.card.calibration.apply(self._network.baseline).numpy().round(DECIMALS)

    def answer(self, cohort: Cohort, reasons: int | None) -> Iterator[Recommendation]:
        for start in range(0, len(cohort), PATIENTS_AT_ONCE):
            yield from self._answer_some(cohort.slice(start, start + PATIENTS_AT_ONCE), reasons)

    @torch.no_grad()
    @collector_paused()
    def _answer_some(self, cohort: Cohort, reasons: int | None) -> list[Recommendation]:
        card = self.model.card
        spellings = Spellings.of(cohort, self.model.vocabulary)
        coded = encode(cohort, self.model.vocabulary, spellings)
        answers = [
            Recommendation(
                patient_id, "insufficient_data", [], [], None, [Unchecked("allergies", "x")], unknown
            )
            for patient_id, unknown in zip(
                cohort.patients["patient_id"], _unknown_codes(coded, spellings), strict=True
            )
        ]
        visits = coded.last_visits[coded.informed[coded.last_visits]]
        for batch in self._network.batches(coded, visits):
            raw_logits, explainer = self._network.explain(batch)
            logits = card.calibration.apply(raw_logits)
            chances = logits.sigmoid().numpy()
            lists = card.decoding.lists(chances, self.model.interactions, coded.informed[batch.visits])
            medications = self._medications(coded, batch, lists, logits.numpy(), chances, explainer, reasons)
            for patient, own in zip(coded.patient_of_visit[batch.visits].tolist(), medications, strict=True):
                answers[patient].status, answers[patient].medications = "ok", own
        return answers

    def _medications(
        self,
        coded: CodedCohort,
        batch: Batch,
        lists: Lists,
        logits: Floats,
        chances: Floats,
        explainer: Explainer,
        limit: int | None,
    ) -> list[list[Medication]]:
        rows, drugs = lists.rows, lists.drugs
        scale = self.model.card.calibration.scale
        sources, reasons = self._reasons.write(explainer(rows, drugs), len(rows), scale, limit)
        ordered = np.zeros(chances.shape, dtype=bool)
        ordered[coded.prescribed(batch.visits)] = True
        columns = (
            self._codes[drugs],
            self._names[drugs],
            chances[rows, drugs].round(DECIMALS),
            logits[rows, drugs].round(DECIMALS),
            self._baselines[drugs],
            ordered[rows, drugs],
        )
        medications = map(Medication, *(column.tolist() for column in columns), sources, reasons)
        return grouped(list(medications), lists.offsets)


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
