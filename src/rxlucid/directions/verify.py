"""Checking a label that someone typed against its source."""

from dataclasses import dataclass

from rxlucid.directions.compare import Difference, differences
from rxlucid.directions.dosage import Problem
from rxlucid.directions.engine import Result


@dataclass(frozen=True)
class Verification:
    typed: str
    status: str  # "same", "different", or "unchecked" where either text could not be read whole.
    differences: tuple[Difference, ...] = ()
    problems: tuple[Problem, ...] = ()  # Those of the typed label.


def verify(source: Result, typed: Result) -> Verification:
    if not (source.ok and typed.ok):
        return Verification(typed.source, "unchecked", problems=typed.problems)
    found = tuple(differences(source.dosage, typed.dosage))
    return Verification(typed.source, "different" if found else "same", found)
