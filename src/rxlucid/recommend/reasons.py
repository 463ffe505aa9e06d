"""From the terms of a logit to ranked reasons and shares by source."""

from itertools import pairwise, repeat
from typing import TypeVar

import numpy as np

from rxlucid.core.ragged import Floats, Ints, offsets_by, spread
from rxlucid.recommend.models.base import NONE, Evidence
from rxlucid.recommend.results import Reason
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

DECIMALS = 6
_LARGE_SHARE = 0.03
_PAPER_SOURCES = (
    Source.DIAGNOSIS,
    Source.PROCEDURE,
    Source.MEDICATION,
    Source.COOCCURRENCE,
    Source.INTERACTION,
)
_GRAPH_NAMES = {Source.COOCCURRENCE: "Drugs prescribed together", Source.INTERACTION: "Known interactions"}

T = TypeVar("T")


def grouped(items: list[T], offsets: Ints) -> list[list[T]]:
    return [items[start:stop] for start, stop in pairwise(offsets.tolist())]


def _contenders(pair: Ints, in_favour: Floats, total: Floats, limit: int) -> Ints:
    """The terms that could be among a pair's first `limit`, which spares sorting all the others.

    Most pairs have that many terms with a large share each; only the other pairs keep all of theirs.
    """
    bar = total * _LARGE_SHARE
    large = np.flatnonzero(in_favour > bar[pair])
    has_enough = np.bincount(pair[large], minlength=len(total)) >= limit
    return large if has_enough.all() else np.flatnonzero(in_favour > (bar * has_enough)[pair])


class ReasonWriter:
    def __init__(self, vocabulary: Vocabulary) -> None:
        used = {term.source for term in vocabulary.terms}
        shown = [*_PAPER_SOURCES, *(source for source in (Source.LAB, Source.DEMOGRAPHICS) if source in used)]
        self._shown_names = [source.value for source in shown]
        self._shown = [list(Source).index(source) for source in shown]
        self._sources = np.array([source.value for source in Source], dtype=object)
        self._graph_names = np.array([_GRAPH_NAMES.get(source) for source in Source], dtype=object)
        # The last place answers for NONE.
        self._codes = np.array([*(term.code for term in vocabulary.terms), None], dtype=object)
        self._names = np.array([*(term.name for term in vocabulary.terms), None], dtype=object)

    def write(
        self, evidence: Evidence | None, pairs: int, scale: float, limit: int | None
    ) -> tuple[list[dict[str, float]], list[list[Reason]]]:
        """Each pair's shares by source, and its `limit` strongest reasons in favour (None: every reason)."""
        if evidence is None:
            return [{} for _ in range(pairs)], [[] for _ in range(pairs)]
        amount = evidence.contribution * scale
        in_favour = np.maximum(amount, 0)
        by_source = np.bincount(evidence.pair * len(Source) + evidence.source, in_favour, pairs * len(Source))
        by_source = by_source.reshape(pairs, len(Source))
        total = np.maximum(by_source.sum(1), 1e-300)
        shares = (by_source[:, self._shown] / total[:, None]).round(DECIMALS)
        sources = list(map(dict, map(zip, repeat(self._shown_names), shares.tolist())))

        ranked = (
            np.flatnonzero(amount) if limit is None else _contenders(evidence.pair, in_favour, total, limit)
        )
        # One integer sorts by pair and then by falling contribution, several times as fast as two keys.
        key = (evidence.pair[ranked] << 36) - np.rint(amount[ranked] * 10**DECIMALS).astype(np.int64)
        ranked = ranked[np.argsort(key, kind="stable")]
        offsets = offsets_by(evidence.pair[ranked], pairs)
        if limit is not None:
            pair, place = spread(
                offsets[:-1], np.minimum(offsets[1:], offsets[:-1] + min(limit, len(ranked)))
            )
            ranked, offsets = ranked[place], offsets_by(pair, pairs)
        source, term, visit = evidence.source[ranked], evidence.term[ranked], evidence.visit[ranked]
        columns = (
            self._sources[source],
            self._codes[term],
            np.where(term == NONE, self._graph_names[source], self._names[term]),
            np.where(visit == NONE, np.array(None), visit),
            amount[ranked].round(DECIMALS),
            (in_favour[ranked] / total[evidence.pair[ranked]]).round(DECIMALS),
        )
        return sources, grouped(list(map(Reason, *(column.tolist() for column in columns))), offsets)
