"""The state of one direction while it is read."""

from dataclasses import dataclass, field
from typing import NamedTuple

from rxlucid.directions.dosage import Cause, Dosage
from rxlucid.directions.grammar import Phrase


class Flag(NamedTuple):
    """A reason to stop, with the phrases that gave it; none where it is the whole direction."""

    cause: Cause
    message: str
    phrases: tuple[Phrase, ...]


@dataclass(slots=True)
class Reading:
    locale: str
    phrases: list[Phrase]
    weight: float | None = None  # In kg.
    dosage: Dosage = field(default_factory=Dosage)
    flags: list[Flag] = field(default_factory=list)

    def flag(self, cause: Cause, message: str, *phrases: Phrase | None) -> None:
        self.flags.append(Flag(cause, message, tuple(phrase for phrase in phrases if phrase)))
