"""What is chosen on the validation patients once the weights are fixed: calibration and decoding."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from rxlucid.recommend.bundle import Calibration
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.decoding import Decoding, Severities
from rxlucid.recommend.metrics import Truth, list_scores
from rxlucid.recommend.models.base import Network
from rxlucid.recommend.models.operations import cross_entropy
from rxlucid.recommend.ragged import Flags, Floats

MAX_CELLS = 20_000_000  # Visits × drugs. A sample of this size settles a few numbers.
MISS_WEIGHTS = (0.8, 0.6, 1.0, 0.4, 1.3)
INTERACTION_COSTS = tuple(round(0.004 * 1.35**step, 4) for step in range(20))  # The last one is above 1.
DEFAULT_JACCARD_BUDGET = 0.003


@dataclass(frozen=True)
class _Scored:
    probabilities: Floats
    truth: Truth
    informed: Flags


class Validation:
    """The validation visits, batched once."""

    def __init__(self, network: Network[Any, Any], cohort: CodedCohort, interactions: Severities) -> None:
        self.network, self.interactions = network, interactions
        visits = cohort.scored_visits
        visits = visits[:: -(-len(visits) * network.vocabulary.drug_count // MAX_CELLS)]
        self.batches = list(network.batches(cohort, visits))
        self.truths = [Truth.at(cohort, batch.visits) for batch in self.batches]
        self.informed = [cohort.informed[batch.visits] for batch in self.batches]
        self.visit_count = len(visits)

    def error(self) -> float:
        """What the best epoch has least of."""
        if self.network.threshold is not None:
            return (
                1 - self._outcome(self._scored(Calibration()), Decoding(threshold=self.network.threshold))[0]
            )
        return (
            sum(cross_entropy(logits, *given).item() for logits, given in self._logits()) / self.visit_count
        )

    def _logits(self) -> Iterable[tuple[Tensor, tuple[Tensor, Tensor]]]:
        for batch, truth in zip(self.batches, self.truths, strict=True):
            yield (
                self.network(batch).cpu(),
                (torch.from_numpy(truth.lists.rows), torch.from_numpy(truth.lists.drugs)),
            )

    @torch.no_grad()
    def calibration(self) -> Calibration:
        """Platt scaling, by Newton's method; a weak pull towards no change steadies it on few patients."""
        if self.network.threshold is not None:
            return Calibration()
        scored = list(self._logits())
        logits = torch.cat([logits.flatten() for logits, _ in scored])
        given = torch.cat([logits[pairs] for logits, pairs in scored])
        unchanged, pull = np.array([1.0, 0.0]), 20.0
        line = unchanged.copy()
        for _ in range(8):
            chance = (logits * line[0]).add_(line[1]).sigmoid_()
            spread = chance * (1 - chance)
            weighted = spread * logits
            slope = np.array([float(chance @ logits - given.sum()), float(chance.sum()) - len(given)])
            cross = float(weighted.sum())
            curvature = np.array([[float(weighted @ logits), cross], [cross, float(spread.sum())]])
            step = np.linalg.solve(curvature + pull * np.eye(2), slope + pull * (line - unchanged))
            line -= step / max(1, abs(step[0]) / 0.2, abs(step[1]))
            if np.abs(step).max() < 1e-3:
                break
        return Calibration(scale=max(round(line[0], 4), 0.1), shift=round(line[1], 4))

    @torch.no_grad()
    def decoding(self, calibration: Calibration, max_ddi_rate: float | None) -> Decoding:
        """The most accurate lists that keep under `max_ddi_rate`.

        Without that limit a tuned model aims a tenth under the rate of the real prescriptions, as far as
        a small budget of Jaccard allows, and a published model is left as it is.
        """
        scored = self._scored(calibration)
        if self.network.threshold is None:
            options = [Decoding(miss_weight=weight) for weight in MISS_WEIGHTS]
            best = max(options, key=lambda option: self._outcome(scored, option)[0])
        else:
            best = Decoding(threshold=self.network.threshold)
            if max_ddi_rate is None:
                return best
        top_jaccard, rate, prescribed_rate = self._outcome(scored, best)
        for cost in INTERACTION_COSTS:
            if rate <= (0.9 * prescribed_rate if max_ddi_rate is None else max_ddi_rate):
                break
            stricter = best.model_copy(update={"interaction_cost": cost})
            jaccard, rate, _ = self._outcome(scored, stricter)
            if max_ddi_rate is None and jaccard < top_jaccard - DEFAULT_JACCARD_BUDGET:
                break
            best = stricter
        return best

    def _scored(self, calibration: Calibration) -> list[_Scored]:
        chances = (calibration.apply(logits).sigmoid_().numpy() for logits, _ in self._logits())
        return list(map(_Scored, chances, self.truths, self.informed))

    def _outcome(self, scored: list[_Scored], decoding: Decoding) -> tuple[float, float, float]:
        """Jaccard, the interaction rate of the lists, and that of the real prescriptions."""
        sums = np.zeros(5)
        for part in scored:
            lists = decoding.lists(part.probabilities, self.interactions, part.informed)
            scores = list_scores(lists, part.truth, self.interactions)
            names = ("jaccard", "interacting", "pairs", "prescribed_interacting", "prescribed_pairs")
            sums += [scores[name].sum() for name in names]
        return sums[0] / self.visit_count, sums[1] / max(sums[2], 1), sums[3] / max(sums[4], 1)
