"""What is chosen on the validation patients: the epoch, the calibration and the decoding."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from rxlucid.core.ragged import Flags, Floats
from rxlucid.learning.ranks import summed, total
from rxlucid.recommend.bundle import Calibration
from rxlucid.recommend.coded import CodedCohort
from rxlucid.recommend.decoding import Decoding, Severities
from rxlucid.recommend.metrics import Truth, list_scores
from rxlucid.recommend.models.base import Network
from rxlucid.recommend.models.operations import Prescribed, cross_entropy

# The most visits, and visits × drugs. A sample of this size settles a few numbers.
MAX_VISITS, MAX_CELLS = 25_000, 20_000_000
SET_DECODINGS = tuple(Decoding(miss_weight=weight) for weight in (0.8, 0.6, 1.0, 0.4, 1.3))
INTERACTION_COSTS = tuple(round(0.004 * 1.35**step, 4) for step in range(20))  # The last one is above 1.
DEFAULT_RATE_SHARE = 0.85  # Of the interaction rate of the real prescriptions.
DEFAULT_JACCARD_BUDGET = 0.003
DEFAULT_HIGHEST_COST = 0.1  # So that only doubtful drugs go: a likely one stays, with its alert.


@dataclass(frozen=True)
class Scored:
    probabilities: Floats
    truth: Truth
    informed: Flags


class Outcome(NamedTuple):
    jaccard: float
    ddi_rate: float
    prescribed_ddi_rate: float


class Validation:
    """The validation visits, batched once. Ranks each hold their own, and add up what they find."""

    def __init__(self, network: Network[Any, Any], cohort: CodedCohort, interactions: Severities) -> None:
        self.network, self.interactions = network, interactions
        visits = cohort.scored_visits
        most = min(MAX_VISITS, MAX_CELLS // network.vocabulary.drug_count)
        visits = visits[:: -(-total(len(visits)) // most)]
        self.batches = list(network.batches(cohort, visits))
        self.truths = [Truth.at(cohort, batch.visits) for batch in self.batches]
        self.informed = [cohort.informed[batch.visits] for batch in self.batches]
        self.visit_count = total(len(visits))

    def error(self) -> float:
        """What the best epoch has least of."""
        if self.network.selected_by == "cross_entropy":
            return self._mean(cross_entropy(logits, given).item() for logits, given in self._logits())
        scored = self.scored(Calibration())
        if self.network.selected_by == "jaccard":
            return 1 - self.outcome(scored, Decoding(threshold=self.network.threshold)).jaccard
        return 1 - self._mean(one.truth.average_precision(one.probabilities).sum() for one in scored)

    def _mean(self, sums: Iterable[float]) -> float:
        return float(summed(np.array([sum(sums)]))[0] / self.visit_count)

    def rule(self, max_ddi_rate: float | None) -> tuple[Calibration, Decoding]:
        """How the model makes its lists: the most accurate way that keeps under `max_ddi_rate`.

        Without that limit a published model is left as it is, and a tuned one aims under the rate of the real
        prescriptions, as far as a small budget of Jaccard allows.
        """
        published = self.network.threshold is not None
        calibration = Calibration() if published else self.calibration()
        scored = self.scored(calibration)
        best = (
            Decoding(threshold=self.network.threshold) if published else self.best_of(scored, SET_DECODINGS)
        )
        if published and max_ddi_rate is None:
            return calibration, best
        top = outcome = self.outcome(scored, best)
        target = DEFAULT_RATE_SHARE * top.prescribed_ddi_rate if max_ddi_rate is None else max_ddi_rate
        for cost in INTERACTION_COSTS:
            if outcome.ddi_rate <= target:
                break
            stricter = best.model_copy(update={"interaction_cost": cost})
            outcome = self.outcome(scored, stricter)
            too_dear = cost > DEFAULT_HIGHEST_COST or outcome.jaccard < top.jaccard - DEFAULT_JACCARD_BUDGET
            if too_dear and max_ddi_rate is None:
                break
            best = stricter
        return calibration, best

    def calibration(self) -> Calibration:
        """Platt scaling, by Newton's method; a weak pull towards no change steadies it on few patients."""
        scored = list(self._logits())
        logits = torch.cat([logits.flatten() for logits, _ in scored])
        given = torch.cat([logits[pairs] for logits, pairs in scored])
        unchanged, pull = np.array([1.0, 0.0]), 20.0
        line = unchanged.copy()
        for _ in range(30):
            chance = (logits * line[0]).add_(line[1]).sigmoid_()
            spread = chance * (1 - chance)
            weighted = spread * logits
            slope = np.array([float((chance * logits).sum() - given.sum()), float(chance.sum()) - len(given)])
            cross = float(weighted.sum())
            curvature = np.array([[float((weighted * logits).sum()), cross], [cross, float(spread.sum())]])
            step = np.linalg.solve(
                summed(curvature) + pull * np.eye(2), summed(slope) + pull * (line - unchanged)
            )
            line -= step / max(1, abs(step[0]) / 0.2, abs(step[1]))
            if np.abs(step).max() < 1e-3:
                break
        return Calibration(scale=max(round(line[0], 4), 0.1), shift=round(line[1], 4))

    def scored(self, calibration: Calibration) -> list[Scored]:
        chances = (calibration.apply(logits).sigmoid_().numpy() for logits, _ in self._logits())
        return list(map(Scored, chances, self.truths, self.informed))

    def best_of(self, scored: list[Scored], options: Sequence[Decoding]) -> Decoding:
        return max(options, key=lambda option: self.outcome(scored, option).jaccard)

    def outcome(self, scored: list[Scored], decoding: Decoding) -> Outcome:
        sums = np.zeros(5)
        for part in scored:
            lists = decoding.lists(part.probabilities, self.interactions, part.informed)
            scores = list_scores(lists, part.truth, self.interactions)
            names = ("jaccard", "interacting", "pairs", "prescribed_interacting", "prescribed_pairs")
            sums += [scores[name].sum() for name in names]
        summed(sums)
        return Outcome(sums[0] / self.visit_count, sums[1] / max(sums[2], 1), sums[3] / max(sums[4], 1))

    @torch.no_grad()
    def _logits(self) -> Iterable[tuple[Tensor, Prescribed]]:
        for batch, truth in zip(self.batches, self.truths, strict=True):
            given = Prescribed(torch.from_numpy(truth.lists.rows), torch.from_numpy(truth.lists.drugs))
            yield self.network(batch).cpu(), given
