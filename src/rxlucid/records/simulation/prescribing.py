"""Which drugs patients are given: started, continued, switched, stepped up and stopped."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from rxlucid.records.codes import Source
from rxlucid.records.simulation.illness import Illness
from rxlucid.records.simulation.people import Flags, Indices
from rxlucid.records.simulation.shapes import Shape
from rxlucid.records.simulation.tables import Tables, Therapy

NONE = -1
UNEXPLAINED_DRUG = 0.02

Choices = NDArray[np.int8]  # For each patient, a product of one therapy, or NONE.


class Prescriber:
    """Steps patients through their visits. Those at each step are the first so many of the step before."""

    def __init__(self, shape: Shape, tables: Tables, allergic: Flags, rng: np.random.Generator) -> None:
        self._shape, self._tables, self._allergic, self._rng = shape, tables, allergic, rng
        self._before: dict[str, Choices] = {}

    def step(self, illness: Illness, patients: int) -> dict[str, Flags]:
        """By drug, who is given it at this visit."""
        therapies = self._tables.therapies
        before = {name: choices[:patients] for name, choices in self._before.items()}
        lists = _DrugLists(self._tables.drugs, patients, self._shape.most_a_visit[Source.MEDICATION])
        # Continued drugs hold their places first, so that a new one never pushes them off a full list.
        kept = {
            name: self._continued(therapy, illness, before.get(name)) for name, therapy in therapies.items()
        }
        for name, (who, products) in kept.items():
            lists.room[who] -= _sizes(therapies[name])[products]

        today: dict[str, Choices] = {}
        for name, therapy in therapies.items():
            who, products = kept[name]
            lists.room[who] += _sizes(therapy)[products]
            choices = np.full(patients, NONE, dtype=np.int8)
            choices[who] = products
            changing = who[self._rng.random(len(who)) < self._shape.switch]
            starting = self._starting(therapy, illness, before.get(name))
            self._choose(therapy, np.append(changing, starting[choices[starting] == NONE]), choices, lists)
            who = np.flatnonzero(choices != NONE)
            choices[who[~_allowed(therapy, who, illness, before, today)]] = NONE
            lists.add(therapy, choices)
            today[name] = choices
        self._before = today

        strays = np.full(patients, NONE, dtype=np.int8)
        who = np.flatnonzero(self._rng.random(patients) < UNEXPLAINED_DRUG)
        self._choose(self._tables.unexplained, who, strays, lists)
        lists.add(self._tables.unexplained, strays)
        return lists.given

    def _continued(
        self, therapy: Therapy, illness: Illness, before: Choices | None
    ) -> tuple[Indices, Choices]:
        """Who stays on the therapy, and on which product."""
        if before is None:
            return np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int8)
        who = np.flatnonzero((before != NONE) & _any(illness.carried[code] for code in therapy.indications))
        # A therapy that everyone with the condition needs, such as insulin, is never dropped.
        vital = [illness.carried[code][who] for code, chance in therapy.indications.items() if chance == 1]
        who = who[_any([self._rng.random(len(who)) >= self._shape.stop, *vital])]
        return who, before[who]

    def _starting(self, therapy: Therapy, illness: Illness, before: Choices | None) -> Indices:
        starts = []
        for code, chance in therapy.indications.items():
            who = np.flatnonzero(illness.present[code])
            scaled = chance * self._shape.prescribing
            chances = np.full(len(who), scaled / (scaled + 1 - chance))
            if before is not None and chance < 1:
                carried = illness.carried[code][who]
                chances[carried] *= self._shape.late_start * (before[who[carried]] == NONE)
            starts.append(who[self._rng.random(len(who)) < chances])
        return np.unique(np.concatenate(starts))

    def _choose(self, therapy: Therapy, who: Indices, choices: Choices, lists: "_DrugLists") -> None:
        """Give each another product than their own, if there is one that fits and that they tolerate."""
        if not len(who):
            return
        weights = np.array(therapy.shares) * (_sizes(therapy) <= lists.room[who, None])  # [patient, product]
        weights[choices[who, None] == np.arange(len(therapy.products))] = 0
        for allergy, allergic in zip(self._tables.allergies, self._allergic, strict=True):
            barred = [not allergy.avoided.isdisjoint(product) for product in therapy.products]
            if any(barred):
                weights[np.ix_(allergic[who], barred)] = 0
        bounds = weights.cumsum(axis=1)
        chosen = (bounds <= self._rng.random((len(who), 1)) * bounds[:, -1:]).sum(axis=1)
        possible = bounds[:, -1] > 0
        choices[who[possible]] = chosen[possible]


class _DrugLists:
    """The drugs of one visit for each patient, and how many more each list may hold."""

    def __init__(self, drugs: list[str], patients: int, most: int) -> None:
        self.given: dict[str, Flags] = {drug: np.zeros(patients, dtype=bool) for drug in drugs}
        self.room = np.full(patients, most)

    def add(self, therapy: Therapy, choices: Choices) -> None:
        treated = np.flatnonzero(choices != NONE)
        chosen = choices[treated]
        for number, product in enumerate(therapy.products):
            who = treated[chosen == number]
            for drug in product:
                self.room[who] -= ~self.given[drug][who]
                self.given[drug][who] = True


def _allowed(
    therapy: Therapy, who: Indices, illness: Illness, before: dict[str, Choices], today: dict[str, Choices]
) -> Flags:
    """Nothing rules the therapy out, and if it is a step up, the step below came first."""
    allowed = np.ones(len(who), dtype=bool)
    for name in therapy.avoid:
        if name in today:
            allowed &= today[name][who] == NONE
        elif name in illness.present:
            allowed &= ~illness.present[name][who]
    if therapy.after:
        # A first visit finds patients already some way up the steps.
        earlier = [before[name] for name in (therapy.name, *therapy.after)] if before else []
        allowed &= _any(
            choices[who] != NONE for choices in earlier or [today[name] for name in therapy.after]
        )
    return allowed


def _sizes(therapy: Therapy) -> Indices:
    return np.array([len(product) for product in therapy.products])


def _any(flags: Iterable[Flags]) -> Flags:
    result: Flags = np.logical_or.reduce(list(flags))
    return result
