"""The drugs of many lists as columns, and the same as objects or as JSON."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
import orjson
import polars as pl

from rxlucid.core.ragged import Flags, Floats, Ints, distinct, grouped, offsets_of, runs
from rxlucid.recommend.models.base import NONE
from rxlucid.recommend.reasons import DECIMALS, Reasons
from rxlucid.recommend.results import Medication, Reason
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.codes import Source

_ALWAYS_SHOWN = (
    Source.DIAGNOSIS,
    Source.PROCEDURE,
    Source.MEDICATION,
    Source.COOCCURRENCE,
    Source.INTERACTION,
)
_OBJECTS_AT_ONCE = 6_000  # About a megabyte of JSON.
_NO_DRUGS = orjson.Fragment(b"[]")
_GRAPH_NAMES = {Source.COOCCURRENCE: "Drugs prescribed together", Source.INTERACTION: "Known interactions"}


@dataclass(frozen=True)
class Medications:
    drugs: Ints
    probability: Floats
    logit: Floats
    already_ordered: Flags
    reasons: Reasons

    def take(self, places: Ints) -> "Medications":
        return Medications(
            self.drugs[places],
            self.probability[places],
            self.logit[places],
            self.already_ordered[places],
            self.reasons.take(places),
        )


class _Values:
    """What a column of positions stands for."""

    def __init__(self, values: Sequence[str | float | None]) -> None:
        self.objects = np.array(values, dtype=object)

    @cached_property
    def series(self) -> pl.Series:
        return pl.Series(self.objects.tolist())


Lookup = Callable[[_Values, Ints], Any]


class MedicationWriter:
    def __init__(self, vocabulary: Vocabulary, baselines: Floats | None) -> None:
        """A model without `baselines` gives no reasons."""
        terms = vocabulary.terms
        shown = [*_ALWAYS_SHOWN, *filter(vocabulary.has, (Source.LAB, Source.DEMOGRAPHICS))]
        self._shown = {one.value: list(Source).index(one) for one in shown if baselines is not None}
        self._sources = _Values([source.value for source in Source])
        # After the terms comes a place for each source, for a reason that has no one code.
        self._no_term = len(terms)
        self._codes = _Values([*(term.code for term in terms), *[None] * len(Source)])
        self._names = _Values([*(term.name for term in terms), *map(_GRAPH_NAMES.get, Source)])
        self._baselines = _Values(
            [None] * vocabulary.drug_count if baselines is None else baselines.round(DECIMALS).tolist()
        )

    def objects(self, listed: Medications, offsets: Ints) -> list[list[Medication]]:
        of_drugs, of_reasons = self._columns(listed, lambda values, positions: values.objects[positions])
        shares = listed.reasons.source_shares[:, list(self._shown.values())].tolist()
        sources = map(dict, map(zip, repeat(list(self._shown)), shares))
        reasons = list(map(Reason, *(column.tolist() for column in of_reasons)))
        by_drug = grouped(reasons, offsets_of(listed.reasons.counts))
        return grouped(list(map(Medication, *(one.tolist() for one in of_drugs), sources, by_drug)), offsets)

    def json(self, listed: Medications, offsets: Ints) -> Iterator[orjson.Fragment]:
        """The JSON of each of the lists that `objects` gives, at a quarter of the cost of making them."""
        # One empty list among them would make Polars copy all the others.
        texts = self._filled_json(listed, distinct(offsets))
        return (next(texts) if count else _NO_DRUGS for count in np.diff(offsets).tolist())

    def _filled_json(self, listed: Medications, offsets: Ints) -> Iterator[orjson.Fragment]:
        of_drugs, of_reasons = self._columns(listed, lambda values, positions: values.series[positions])
        shares = {name: listed.reasons.source_shares[:, number] for name, number in self._shown.items()}
        sources = pl.DataFrame(shares or None, height=len(listed.drugs)).to_struct()
        reasons = _lists(_structs(Reason, of_reasons), listed.reasons.counts)
        lists = _lists(_structs(Medication, [*of_drugs, sources, reasons]), np.diff(offsets))
        # Only a struct can be encoded, so each list is cut out of one.
        wrapped = lists.to_frame("").to_struct()
        for start, stop in runs(offsets + offsets_of(listed.reasons.counts)[offsets], _OBJECTS_AT_ONCE):
            for text in wrapped[start:stop].struct.json_encode().cast(pl.Binary).to_list():
                yield orjson.Fragment(text[len(b'{"":') : -1])

    def _columns(self, listed: Medications, look_up: Lookup) -> tuple[list[Any], list[Any]]:
        """The plain fields of Medication and of Reason, in order."""
        drugs, reasons = listed.drugs, listed.reasons
        term = np.where(reasons.term == NONE, self._no_term + reasons.source, reasons.term)
        visits = _Values([None, *range(reasons.visit.max(initial=0) + 1)])
        return [
            look_up(self._codes, drugs),
            look_up(self._names, drugs),
            listed.probability,
            listed.logit,
            look_up(self._baselines, drugs),
            listed.already_ordered,
        ], [
            look_up(self._sources, reasons.source),
            look_up(self._codes, term),
            look_up(self._names, term),
            look_up(visits, reasons.visit - NONE),
            reasons.contribution,
            reasons.share,
        ]


def _structs(shape: type, columns: Sequence[Any]) -> pl.Series:
    return pl.DataFrame(dict(zip((one.name for one in fields(shape)), columns, strict=True))).to_struct()


def _lists(items: pl.Series, counts: Ints) -> pl.Series:
    owners = pl.Series(np.arange(len(counts)).repeat(counts)).set_sorted()
    filled = (
        pl.DataFrame({"owner": owners, "item": items}).group_by("owner", maintain_order=True).all()["item"]
    )
    if counts.all():
        return filled
    places = np.where(counts, np.cumsum(counts > 0) - 1, len(filled))
    return pl.concat([filled, items.clear().implode()])[places]
