"""What a drug name, order string or code was understood to be."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rxlucid.core.routes import Route


class DrugKind(StrEnum):
    DRUG = "drug"
    CLASS = "class"  # "statins", `atc:C10A`: it has `members`, and never `ingredients`.
    NOT_A_DRUG = "not_a_drug"  # A carrier fluid, flush, container, device or feed.
    UNKNOWN = "unknown"


@dataclass(frozen=True, slots=True)
class Drug:
    """A reading of one name. A `DRUG` with `leftover` words may hold more than it lists: see `complete`."""

    input: str
    kind: DrugKind
    ingredients: tuple[str, ...] = ()  # Sorted, lower-case US base names.
    route: Route | None = None  # Stated, or implied by the form or the brand.
    form: str | None = None
    atc: tuple[str, ...] = ()  # The codes that fit the route, the usual one first.
    leftover: tuple[str, ...] = ()  # Words that were not understood.
    label: str | None = None  # The name of a class, or what sort of non-drug this is.
    members: tuple[str, ...] = ()  # The ingredients of a class.
    usual_route: Route | None = None  # With no `route`: the local route of a drug that has no systemic use.
    acts_as: tuple[str, ...] = ()  # The safety classes of the fluids and feeds that it names.

    @property
    def complete(self) -> bool:
        """Whether every word was understood."""
        return self.kind is not DrugKind.UNKNOWN and not self.leftover

    @property
    def name(self) -> str:
        """One spelling for every way to write the drug, which resolves to the same ingredients."""
        return " / ".join(self.ingredients) or self.label or self.input

    @property
    def near(self) -> tuple[str, ...]:
        """Known names that look like the leftover words: to offer, never to substitute."""
        if not self.leftover:
            return ()
        from rxlucid.drugs.lookalikes import look_alikes

        return look_alikes(self.leftover)
