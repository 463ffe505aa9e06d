"""From the terms of a logit to ranked reasons and shares by source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from rxlucid.core.ragged import Floats, Ints, concatenated, members, offsets_by, offsets_of, spread
from rxlucid.recommend.models.base import Evidence
from rxlucid.records.codes import Source

DECIMALS = 6
_LARGE_SHARE = 0.04


@dataclass(frozen=True)
class Reasons:
    """Those of some (row, drug) pairs, strongest first. The last five columns have a place a reason."""

    source_shares: Floats  # [pair, Source]
    counts: Ints  # [pair]
    source: Ints
    term: Ints
    visit: Ints
    contribution: Floats
    share: Floats

    @classmethod
    def none(cls, pairs: int) -> "Reasons":
        whole, real = np.zeros(0, dtype=np.int64), np.zeros(0)
        return cls(np.zeros((pairs, len(Source))), np.zeros(pairs, np.int64), whole, whole, whole, real, real)

    @classmethod
    def of(cls, evidence: Evidence, pairs: int, scale: float, limit: int | None) -> "Reasons":
        """Each pair's `limit` strongest reasons in favour; with None, every reason."""
        positive = np.flatnonzero(evidence.contribution > 0)
        pair, source = evidence.pair.take(positive), evidence.source.take(evidence.causes_of(positive))
        in_favour = evidence.contribution.take(positive).astype(np.float64)
        by_source = np.bincount(pair * len(Source) + source, in_favour, pairs * len(Source))
        by_source = by_source.reshape(pairs, len(Source))
        total = np.maximum(by_source.sum(1), 1e-300)

        if limit is None:
            ranked = np.flatnonzero(evidence.contribution)
        else:
            ranked = positive[_contenders(pair, in_favour, total, limit)]
        pair, amount = evidence.pair[ranked], evidence.contribution[ranked].astype(np.float64)
        # One integer sorts by pair and then by falling contribution, several times as fast as two keys.
        key = (pair << 36) - np.rint(amount * (scale * 10**DECIMALS)).astype(np.int64)
        order, offsets = np.argsort(key, kind="stable"), offsets_by(pair, pairs)
        counts = np.diff(offsets)
        if limit is not None:
            counts = np.minimum(counts, min(limit, len(ranked)))
            order = order[spread(offsets[:-1], offsets[:-1] + counts)[1]]
        causes, amount = evidence.causes_of(ranked[order]), amount[order]
        return cls(
            (by_source / total[:, None]).round(DECIMALS),
            counts,
            evidence.source[causes].astype(np.int64),
            evidence.term[causes],
            evidence.visit[causes].astype(np.int64),
            (amount * scale).round(DECIMALS),
            (np.maximum(amount, 0) / total[pair[order]]).round(DECIMALS),
        )

    @classmethod
    def joined(cls, parts: Sequence["Reasons"]) -> "Reasons":
        return concatenated(parts) if parts else cls.none(0)

    def take(self, pairs: Ints) -> "Reasons":
        _, places = members(offsets_of(self.counts), pairs)
        by_reason = (self.source, self.term, self.visit, self.contribution, self.share)
        return Reasons(self.source_shares[pairs], self.counts[pairs], *(one[places] for one in by_reason))  # type: ignore[arg-type]


def _contenders(pair: Ints, in_favour: Floats, total: Floats, limit: int) -> Ints:
    """The terms that could be among a pair's first `limit`, which spares sorting all the others.

    Most pairs have that many terms with a large share each; only the other pairs keep all of theirs.
    """
    is_large = in_favour > (total * _LARGE_SHARE).take(pair)
    has_few = np.bincount(pair.compress(is_large), minlength=len(total)) < limit
    return np.flatnonzero(is_large | has_few.take(pair))
