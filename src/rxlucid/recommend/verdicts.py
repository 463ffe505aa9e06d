"""The checker as the safety step uses it: verdicts on pairs, worked out once for a model."""

from functools import cache, cached_property, lru_cache

import numpy as np

from rxlucid.core.ragged import Flags
from rxlucid.drugs.alerts import KINDS, SEVERITIES, Alert, Severity
from rxlucid.drugs.duplicates import duplicate_keys
from rxlucid.drugs.screen import Screen
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.decoding import Severities
from rxlucid.records.codes import Source

Ranked = tuple[str, Alert]
_GRAVE, FORBIDDEN = Severity.MAJOR.rank, Severity.CONTRAINDICATED.rank
# It is only major, but a model that names trimethoprim has mostly learned it from the product with the sulfa.
_HALF_OF_CO_TRIMOXAZOLE = "sulfa-trimethoprim"


class Verdict:
    """The alerts on one pair, with what the safety step asks of them again and again."""

    __slots__ = ("_doubting", "forbidding", "is_grave", "ranked")

    def __init__(self, alerts: list[Alert]) -> None:
        self.ranked = [(_place(alert), alert) for alert in alerts]
        self.forbidding = next(filter(_forbids, alerts), None)
        self.is_grave = any(alert.severity.rank >= _GRAVE for alert in alerts)
        self._doubting: dict[str, list[Ranked]] = {}

    def doubting(self, drug: str) -> list[Ranked]:
        if drug not in self._doubting:
            remark = f"This assumes that {drug}, from an earlier list, is still taken."
            self._doubting[drug] = [
                (place, alert.but(effect=f"{alert.effect} {remark}")) for place, alert in self.ranked
            ]
        return self._doubting[drug]


def _place(alert: Alert) -> str:
    """Sorts alerts worst first, and is the same for two that say the same."""
    return f"{FORBIDDEN - alert.severity.rank}{KINDS.index(alert.kind)}{sorted(alert.drugs)}{alert.allergy}"


def _forbids(alert: Alert) -> bool:
    is_barred = alert.severity.rank == FORBIDDEN or alert.rule == _HALF_OF_CO_TRIMOXAZOLE
    return is_barred and alert.whole_class is not False


class Judge:
    """The checker, with what can be worked out once for a model's drugs."""

    def __init__(self, model: TrainedModel, min_severity: str | None = None) -> None:
        self.screen, self._model = Screen(min_severity=min_severity), model
        self.worth_a_look = cache(self._worth_a_look)
        self.on_pair = lru_cache(maxsize=2**17)(self._on_pair)
        self.on_entry = lru_cache(maxsize=2**17)(self._on_entry)
        self.on_allergy = lru_cache(maxsize=2**17)(self._on_allergy)

    def _worth_a_look(self, least_rank: int) -> Flags:
        """The pairs that could raise so bad an alert. A last row and column stand for any other drug."""
        return np.pad(self.worst_ranks >= least_rank, (0, 1), constant_values=True)

    @cached_property
    def worst_ranks(self) -> Severities:
        """A bound on the rank of any alert between two of the model's drugs."""
        drugs = self._model.vocabulary.drugs
        ranks = np.maximum(self.screen.severity_matrix(drugs), self._own_ranks)
        alike: dict[str, list[int]] = {}
        for number, drug in enumerate(drugs):
            for key in {
                key for part in self.screen.identify(drug).parts for key in duplicate_keys(part.exposure)
            }:
                alike.setdefault(key, []).append(number)
        for group in (np.ix_(numbers, numbers) for numbers in alike.values() if len(numbers) > 1):
            ranks[group] = np.maximum(ranks[group], Severity.MAJOR.rank)
        np.fill_diagonal(ranks, 0)
        return ranks

    @cached_property
    def _own_ranks(self) -> Severities:
        """The pairs of the table that the model was trained with, which no site needs to add again."""
        return self._model.interactions * np.int8(self._model.card.interaction_table is not None)

    def stands_for(self, text: str) -> tuple[int, ...]:
        return self._model.vocabulary.match(Source.MEDICATION, text)

    def _on_entry(self, text: str) -> Verdict:
        return Verdict(self.screen.inner_alerts(self.screen.identify(text)))

    def _on_allergy(self, allergy: str, drug: str) -> Verdict:
        alert = self.screen.allergy_alert(self.screen.allergy(allergy), self.screen.identify(drug))
        return Verdict([alert] if alert else [])

    def _on_pair(self, one: str, other: str) -> Verdict:
        alerts = self.screen.pair_alerts(self.screen.identify(one), self.screen.identify(other))
        table = self._model.card.interaction_table
        if table is not None:
            rank = self._own_ranks[np.ix_(self.stands_for(one), self.stands_for(other))].max(initial=0)
            known = [alert.severity.rank for alert in alerts if alert.kind == "interaction"]
            if rank > max(known, default=self.screen.least_rank - 1):
                effect, advice = (
                    "The model's table lists this pair.",
                    "Look it up there, or ask a pharmacist.",
                )
                listed = Alert(
                    "interaction", SEVERITIES[rank], (one, other), effect, advice, table, (one, other)
                )
                alerts = [listed, *(alert for alert in alerts if alert.kind != "interaction")]
        return Verdict(alerts)
