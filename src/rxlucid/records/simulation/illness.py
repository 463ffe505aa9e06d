"""Which diagnoses and procedures patients have, from one visit to the next."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from rxlucid.records.codes import Source
from rxlucid.records.simulation.people import OLDEST, Flags, Indices
from rxlucid.records.simulation.shapes import Shape
from rxlucid.records.simulation.tables import Condition, Tables

REFERENCE_AGE = 60
CHRONIC_ONSET = 0.04  # The share of a chronic condition's rate that starts at each later visit.
UNRECORDED = 0.02


@dataclass(frozen=True)
class Illness:
    """By code, who has each condition at this visit, and who still has it from the last."""

    present: dict[str, Flags]
    carried: dict[str, Flags]


class Course:
    """Steps patients through their visits. Those at each step are the first so many of the step before."""

    def __init__(self, shape: Shape, tables: Tables, rng: np.random.Generator) -> None:
        self._shape, self._conditions, self._rng = shape, tables.conditions, rng
        self._rates = {code: _rates(one, shape) for code, one in tables.conditions.items()}
        self._before: dict[str, Flags] = {}

    def step(self, female: Flags, age: Indices, severity: NDArray[np.float64]) -> Illness:
        group = age * 2 + female
        severity32 = severity.astype(np.float32)
        illness = Illness({}, {})
        room = {source: np.full(len(age), most, np.int8) for source, most in self._shape.most_a_visit.items()}
        for code, condition in self._conditions.items():
            chance = self._rates[code][group] * (room[condition.source] > 0)
            if condition.persists < 1:
                chance *= severity32
            for risk, factor in condition.risks.items():
                chance[illness.present[risk]] *= factor
            if condition.needs:
                chance *= np.logical_or.reduce([illness.present[need] for need in condition.needs])
            illness.present[code], illness.carried[code] = self._advance(condition, chance)
            room[condition.source] -= illness.present[code]
        if default := self._shape.default_diagnosis:
            illness.present[default] |= ~self._diagnoses(illness.present).any(axis=0)
        self._before = illness.present
        return illness

    def recorded(self, illness: Illness) -> dict[str, Flags]:
        """What is written down: a diagnosis is sometimes left out, but never a visit's only one."""
        diagnoses = self._diagnoses(illness.present).sum(axis=0)
        recorded = dict(illness.present)
        for code, present in illness.present.items():
            if self._conditions[code].source is Source.DIAGNOSIS:
                who = np.flatnonzero(present)
                missed = who[(self._rng.random(len(who)) < UNRECORDED) & (diagnoses[who] > 1)]
                diagnoses[missed] -= 1
                recorded[code] = present.copy()
                recorded[code][missed] = False
        return recorded

    def _advance(self, condition: Condition, chance: NDArray[np.float32]) -> tuple[Flags, Flags]:
        draw = self._rng.random(len(chance), dtype=np.float32)
        if not self._before or not condition.persists:
            return draw < chance, np.zeros(len(chance), dtype=bool)
        before = self._before[condition.code][: len(chance)]
        # A chance of zero means that something now rules it out.
        carried = before & (draw < condition.persists) & (chance > 0)
        onset = ~before & (draw < np.minimum(chance, 1) * max(1 - condition.persists, CHRONIC_ONSET))
        return carried | onset, carried

    def _diagnoses(self, present: dict[str, Flags]) -> Flags:
        """[diagnosis, patient]"""
        return np.array(
            [has for code, has in present.items() if self._conditions[code].source is Source.DIAGNOSIS]
        )


def _rates(condition: Condition, shape: Shape) -> NDArray[np.float32]:
    """The rate for each age and sex, at index `age * 2 + female`."""
    age = np.arange(OLDEST + 1)
    by_age = condition.per_decade ** ((age - REFERENCE_AGE) / 10) * (age >= condition.youngest)
    # A lifelong condition outlasts its ages of onset, so its rate there is negligible but not zero.
    by_age[age > condition.oldest] = np.finfo(np.float32).eps if condition.persists == 1 else 0
    by_sex = 2 * np.array([1 - condition.female_share, condition.female_share])
    rate = condition.rate * (1 if condition.needs else shape.illness)
    return (rate * np.outer(by_age, by_sex)).ravel().astype(np.float32)
