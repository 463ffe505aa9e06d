"""Matching a drug that a model does not know by that spelling to the drugs or classes that it does know."""

from collections.abc import Sequence

from rxlucid.core.routes import Route
from rxlucid.drugs.catalog import CODE_LENGTHS
from rxlucid.drugs.names import Drug, DrugKind, resolve
from rxlucid.drugs.routing import SURFACES


def _local_route(drug: Drug) -> Route | None:
    route = drug.route or drug.usual_route
    return None if route is None or route.systemic else route


def spelled_in_several_ways(texts: Sequence[str]) -> list[list[str]]:
    """The groups of texts that are the same ingredients by the same stated route."""
    groups: dict[object, list[str]] = {}
    for text, drug in zip(texts, map(resolve, texts), strict=True):
        if drug.kind is DrugKind.DRUG and drug.complete:
            groups.setdefault((drug.ingredients, drug.route), []).append(text)
    return [group for group in groups.values() if len(group) > 1]


class DrugMatcher:
    """A brand or order string matches the same ingredients by the same route, else its ATC class."""

    def __init__(self, known: Sequence[str]) -> None:
        self._products: dict[tuple[tuple[str, ...], Route | None], int] = {}
        self._classes: dict[str, int] = {}
        # Of several spellings of one drug, the shortest is the plainest.
        for number, text in sorted(enumerate(known), key=lambda item: len(item[1])):
            drug = resolve(text)
            if drug.kind is DrugKind.DRUG and drug.complete:
                self._products.setdefault((drug.ingredients, _local_route(drug)), number)
            elif drug.kind is DrugKind.CLASS and len(drug.atc) == 1:
                self._classes.setdefault(drug.atc[0], number)

    def match(self, text: str) -> tuple[int, ...]:
        """Several numbers for a combination known only by its parts; none unless all of it is known."""
        drug = resolve(text)
        if not drug.complete:
            return ()
        if (whole := self._match_whole(drug)) is not None:
            return (whole,)
        parts = [
            self._match_whole(resolve(name, drug.route or drug.usual_route)) for name in drug.ingredients
        ]
        return () if None in parts else tuple(part for part in parts if part is not None)

    def _match_whole(self, drug: Drug) -> int | None:
        route = _local_route(drug)
        # A cohort's plain "albuterol" takes in the inhaler, but its plain "timolol" is not the eye drops.
        for reach in (route,) if route in SURFACES else (route, None):
            if (drug.ingredients, reach) in self._products:
                return self._products[drug.ingredients, reach]
        classes = (code[:length] for code in drug.atc for length in reversed(CODE_LENGTHS))
        return next((self._classes[code] for code in classes if code in self._classes), None)
