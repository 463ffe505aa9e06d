"""ATC classes: their names and their members."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from rxlucid.drugs.names import _names

if TYPE_CHECKING:
    from rxlucid.core.routes import Route

CODE_LENGTHS = (1, 3, 4, 5, 7)  # Of levels 1 to 5.


class Member(NamedTuple):
    """An ingredient of a class. `route` is None where the class holds its systemic forms."""

    ingredient: str
    route: Route | None


def at_level(code: str, level: int) -> str | None:
    """The class of a code at level 1 to 5; None where the code is coarser than that."""
    length = CODE_LENGTHS[level - 1]
    return code[:length] if len(code) >= length else None


def class_name(code: str) -> str | None:
    """The name of a class of level 1 to 4."""
    return None


def members(code: str) -> tuple[Member, ...]:
    """The ingredients that have a code in this class."""
    found = {name for name, codes in _names().values() if any(own.startswith(code) for own in codes)}
    return tuple(Member(name, None) for name in sorted(found))
