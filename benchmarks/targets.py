"""What a speed target is, and when it counts as held."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

RELATIONS = {"at least": operator.ge, "at most": operator.le, "under": operator.lt, "over": operator.gt}


class Target(NamedTuple):
    what: str
    relation: Literal["at least", "at most", "under", "over"]
    limit: float


class Figure(NamedTuple):
    value: float
    behind: str = ""  # The measurements that it was worked out from.


@dataclass(frozen=True)
class Part:
    """Targets that one function measures. It takes the command's options and gives a Figure for each key."""

    name: str
    measure: Callable[..., dict[str, Figure]]
    targets: dict[str, Target]
    needs: tuple[str, ...] = ()  # The options that name its peers and data.
    alone: bool = False  # It is timed by the wall clock. The others use one thread and are timed by CPU.


def ratio(ours, theirs, unit, note=""):
    return Figure(ours / theirs, f"{number(ours)} against {number(theirs)} {unit}{note and '; '}{note}")


def number(value):
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def verdict(target, figure, quick=False):
    if quick:
        return "not judged"
    return "held" if RELATIONS[target.relation](figure.value, target.limit) else "MISSED"
