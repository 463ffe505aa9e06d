"""From probabilities to a list of drugs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, NonNegativeFloat, PositiveFloat

from rxlucid.core.ragged import Flags, Floats, Ints, offsets_by, offsets_of, runs, spread

Severities = NDArray[np.int8]  # [drug, drug]: 0 none, 1 minor, 2 moderate, 3 major, 4 contraindicated
PAIRS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Lists:
    """A list of drugs for each row, likeliest first, as flat (row, drug) pairs."""

    row_count: int
    rows: Ints
    drugs: Ints

    @cached_property
    def offsets(self) -> Ints:
        return offsets_by(self.rows, self.row_count)

    @cached_property
    def pairs(self) -> tuple[Ints, Ints]:
        """The places of every two drugs on one list: the later one, and the one before it."""
        return spread(self.offsets[self.rows], np.arange(len(self.rows)))

    def marked_pairs(self, marks: Flags, may_be_later: Flags) -> tuple[Ints, Ints]:
        """Those of `pairs` that a [drug, drug] table marks. Its last place stands for any later drug."""
        drugs, first = np.minimum(self.drugs, len(marks) - 1), self.offsets[self.rows]
        lines, found = drugs * len(marks), [(first[:0], first[:0])]
        ends = np.where(may_be_later, np.arange(len(drugs)), first)
        # A run at a time, so that the pairs never leave the processor's cache.
        for start, stop in runs(offsets_of(ends - first), PAIRS_AT_ONCE):
            later, earlier = spread(first[start:stop], ends[start:stop])
            marked = np.flatnonzero(marks.take(lines[start:stop].take(later) + drugs.take(earlier)))
            found.append((later[marked] + start, earlier[marked]))
        later, earlier = map(np.concatenate, zip(*found, strict=True))
        return later, earlier

    def between(self, table: Severities) -> Severities:
        """The table's entry for each of `pairs`."""
        later, earlier = self.pairs
        cells: Ints = self.drugs[later] * table.shape[1] + self.drugs[earlier]
        return table.take(cells)

    def only(self, keep: Flags) -> "Lists":
        return self if keep.all() else Lists(self.row_count, self.rows[keep], self.drugs[keep])


def survivors(later: Ints, earlier: Ints, allowance: Floats) -> Flags:
    """Go down each list, keeping a drug that clashes with no more of the kept ones than its allowance."""
    kept = allowance >= 0
    # Each round settles at least one more place of every list.
    while True:
        still = np.bincount(later[kept[earlier]], minlength=len(kept)) <= allowance
        if (still == kept).all():
            return kept
        kept = still


class Decoding(BaseModel):
    """A fixed threshold or, without one, the top k drugs for the k with the highest expected Jaccard."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    threshold: float | None = None
    miss_weight: PositiveFloat = 1.0  # Corrects the expected number of missed drugs; chosen on validation.
    interaction_cost: NonNegativeFloat = 0.0  # The probability that a drug forfeits for each likelier rival.

    def lists(self, probabilities: Floats, interactions: Severities, informed: Flags) -> Lists:
        """A row that is not `informed` gets no drugs."""
        row_count, drug_count = probabilities.shape
        if self.threshold is None:
            total = probabilities.sum(1)
            # The best list is worth at least as much as the likeliest drug alone.
            cutoff = self._cutoff(probabilities.max(1), 1, total)
        else:
            cutoff = np.full(row_count, self.threshold)
        cells = np.flatnonzero(probabilities > np.where(informed, cutoff, 1)[:, None])
        cells = cells[np.argsort(2.0 * (cells // drug_count) - probabilities.take(cells), kind="stable")]
        lists, chance = Lists(row_count, *np.divmod(cells, drug_count)), probabilities.take(cells)
        if self.threshold is None:
            first = lists.offsets[lists.rows]
            running = np.concatenate([[0.0], np.cumsum(chance, dtype=np.float64)])
            size = np.arange(len(chance)) - first + 1
            np.maximum.at(
                cutoff, lists.rows, self._cutoff(running[1:] - running[first], size, total[lists.rows])
            )
            worth_it = (chance > cutoff[lists.rows]) | (size == 1)
            lists, chance = lists.only(worth_it), chance[worth_it]
        if not self.interaction_cost:
            return lists
        allowance = np.maximum(chance - cutoff[lists.rows], 0) / self.interaction_cost
        clashing = lists.between(interactions) > 0
        later, earlier = (side[clashing] for side in lists.pairs)
        return lists.only(survivors(later, earlier, allowance))

    def _cutoff(self, hits: Floats, size: Ints | int, total: Floats) -> Floats:
        """The probability above which one more drug improves a list that expects this many hits.

        The list's expected Jaccard is about J = hits / (size + weight × misses), and the cutoff is
        J / (1 + weight × J). It rises with J, so the highest cutoff is that of the best list.
        """
        return hits.astype(np.float64) / (size + self.miss_weight * total)
