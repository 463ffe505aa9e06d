"""What each ingredient does to, and suffers from, other drugs: its classes and properties, by route."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route
from rxlucid.drugs import catalog, routing
from rxlucid.drugs.alerts import GRADES, NO_ALERT

SAFETY_DATA = catalog.DRUG_DATA / "safety"
# By these routes a drug stays where it is put, unless its row says otherwise. By nose, lung, mouth
# lining and vagina it counts as absorbed unless its row says otherwise: sumatriptan, fentanyl and
# contraceptives go those ways.
UNABSORBED = routing.SURFACES | {Route.IRRIGATION}
THROUGH_GUT = (None, Route.ORAL, Route.ENTERAL)
ABSORBED = "absorbed"  # In `by_route`: all the ingredient's properties hold by this route.


class DrugClass(NamedTuple):
    label: str
    other_names: list[str]
    duplicate: int  # The rank of the alert for two members together,
    allergy: int  # and for one member with an allergy to another.
    excess: str  # What too much of a member does,
    loss: str  # and what too little does.


@dataclass(frozen=True, slots=True, eq=False)
class Exposure:
    """An ingredient given by some route. There is one object for each, so they compare by identity."""

    ingredient: str
    key: str  # The ingredient, or `ingredient@route` where the route changes what it does.
    terms: tuple[str, ...]  # What rules know it by, from the particular to the general.
    assessed: bool


@cache
def exposure(ingredient: str, route: Route | None = None) -> Exposure:
    """With no route, an ingredient that has a systemic use counts as given by mouth."""
    row = assessments().get(ingredient)
    entry = catalog.ingredients().get(ingredient)
    only_local = routing.usual_route(entry.codes) if entry else None
    route = route or only_local
    stated = by_route(row).get(route) if row and route else None
    by_default = only_local is not None or route not in UNABSORBED
    is_whole = by_default if stated is None else stated == [ABSORBED]
    own = [ingredient, *listed(row["properties"] if row else "")] if is_whole else stated or []
    terms = implied(own)
    if route not in THROUGH_GUT:
        terms = tuple(term for term in terms if term not in _gut_properties())
    is_usual = is_whole and (only_local is None or route is only_local or route in THROUGH_GUT)
    return _shared(ingredient, ingredient if is_usual else f"{ingredient}@{route}", terms, row is not None)


def class_exposure(name: str) -> Exposure:
    """For a fluid or feed, which has no ingredient to be known by."""
    return _shared(drug_classes()[name].label, name, implied([name]), True)


@cache
def terms_by_any_route(ingredient: str) -> tuple[str, ...]:
    """What an ingredient is, however it is given: an allergy does not heed the route."""
    row = assessments().get(ingredient)
    if row is None:
        return (ingredient, *(name for name, group in drug_classes().items() if group.label == ingredient))
    local = (term for terms in by_route(row).values() for term in terms if term != ABSORBED)
    return implied([ingredient, *listed(row["properties"]), *local])


def implied(terms: Iterable[str]) -> tuple[str, ...]:
    """The terms with all that they imply, the nearer first."""
    found = list(terms)
    for term in found:
        found.extend(further for further in _implications().get(term, ()) if further not in found)
    return tuple(dict.fromkeys(found))


def by_route(row: dict[str, str]) -> dict[Route, list[str]]:
    """The cell `nasal,inhaled=a|b; oral=`: by these routes, these properties in place of the usual ones."""
    groups = (group.split("=") for group in row["by_route"].split("; ") if group)
    return {Route(route): listed(terms) for routes, terms in groups for route in routes.split(",")}


@cache
def assessments() -> dict[str, dict[str, str]]:
    """The row of each assessed ingredient. One without a row is `not_covered`."""
    return {row["ingredient"]: row for row in read_rows(SAFETY_DATA / "ingredient_properties.tsv")}


@cache
def drug_classes() -> dict[str, DrugClass]:
    return {
        row["class"]: DrugClass(
            row["label"],
            listed(row["other_names"]),
            GRADES.index(row["duplicate"] or NO_ALERT),
            GRADES.index(row["allergy"] or NO_ALERT),
            row["excess"],
            row["loss"],
        )
        for row in _rows("classes.tsv")
    }


def classes_among(terms: Iterable[str]) -> dict[str, DrugClass]:
    classes = drug_classes()
    return {term: classes[term] for term in terms if term in classes}


@cache
def _shared(ingredient: str, key: str, terms: tuple[str, ...], assessed: bool) -> Exposure:
    return Exposure(ingredient, key, terms, assessed)


@cache
def _implications() -> dict[str, list[str]]:
    of_classes = {row["class"]: listed(row["implies"]) for row in _rows("classes.tsv")}
    return of_classes | {row["property"]: listed(row["implies"]) for row in _rows("properties.tsv")}


@cache
def _gut_properties() -> frozenset[str]:
    return frozenset(row["property"] for row in _rows("properties.tsv") if row["only_by_mouth"])


@cache
def _rows(table: str) -> list[dict[str, str]]:
    return read_rows(SAFETY_DATA / table)
