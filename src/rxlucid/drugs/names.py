"""From a drug name, order string or code to its ingredients."""

from __future__ import annotations

import re
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from rxlucid.core.forms import read_product
from rxlucid.core.routes import Route
from rxlucid.drugs import catalog, store
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.identify import identify
from rxlucid.drugs.routing import routed_drug
from rxlucid.drugs.site_codes import find_code, find_name

if TYPE_CHECKING:
    from rxlucid.drugs.site_codes import Concept
    from rxlucid.drugs.store import Fingerprint

__all__ = ["Drug", "DrugKind", "ingredient_names", "resolve"]

_CODE = re.compile(
    r"\s*(?:(rxnorm|rxcui|ndc|omop|snomed)\s*:\s*)?(\d[\d*-]{0,19})\s*", re.IGNORECASE | re.ASCII
)
_LONGEST_RXCUI = 8  # Digits; a bare number that is longer, or has hyphens, is an NDC.


def ingredient_names() -> frozenset[str]:
    """Every canonical ingredient name."""
    return frozenset(catalog.ingredients())


def resolve(text: str, route: Route | None = None) -> Drug:
    """Read a name, order string or code; `route` is the one that the order gives apart from the name.

    `rxnorm:`, `ndc:`, `omop:` and `snomed:` codes are known through the terminologies that a site has added.
    """
    drug = identify(text, route)
    return drug if drug.complete else _with_added(drug, route, store.recent_fingerprint())


@lru_cache(maxsize=65536)
def _with_added(drug: Drug, route: Route | None, added: Fingerprint) -> Drug:
    code = _CODE.fullmatch(drug.input)
    if code is None:
        return _with_added_names(drug, route, added) if added else drug
    bare = "rxnorm" if code[2].isdigit() and len(code[2]) <= _LONGEST_RXCUI else "ndc"
    concept = find_code((code[1] or bare).lower().replace("rxcui", "rxnorm"), code[2], added)
    if concept is None:
        return replace(drug, leftover=(drug.input.strip(),))
    return replace(_from_concept(concept, route), input=drug.input)


def _with_added_names(drug: Drug, route: Route | None, added: Fingerprint) -> Drug:
    """A brand or ingredient that only the site's terminology knows: the whole of the name, or not at all."""
    concept = find_name(drug.input, added)
    if concept is None and drug.kind is DrugKind.UNKNOWN:
        concept = find_name(read_product(drug.input).rest, added)
    if not concept or "ingredients" not in concept:
        return drug
    return _from_ingredients(drug.input, concept, route)


def _from_concept(concept: Concept, route: Route | None) -> Drug:
    name = concept.get("name", "")
    by_name = identify(name, route)
    # A product's name lists all its ingredients. A brand's does not, and may be reused for others.
    if by_name.complete and (read_product(name).strengths or "ingredients" not in concept):
        return by_name
    if "ingredients" in concept:
        listed = _from_ingredients(name, concept, route)
        return by_name if by_name.complete and by_name.ingredients == listed.ingredients else listed
    return _from_codes(concept["atc"], route) if "atc" in concept else by_name


def _from_ingredients(name: str, concept: Concept, route: Route | None) -> Drug:
    parts = [identify(one) for one in concept["ingredients"]]
    ingredients = {
        ingredient
        for part in parts
        if part.kind is not DrugKind.NOT_A_DRUG
        # One that we do not know keeps the terminology's name, which an added pair table may match.
        for ingredient in (part.ingredients if part.complete and part.ingredients else [part.input.lower()])
    }
    if not ingredients:
        return replace(parts[0], input=name)
    drug = routed_drug(name, tuple(sorted(ingredients)), read_product(name), route)
    is_ours = ingredients.issubset(catalog.ingredients())
    return drug if is_ours or drug.atc else replace(drug, atc=tuple(concept.get("atc", ())))


def _from_codes(codes: list[str], route: Route | None) -> Drug:
    """A product of which a map gives only ATC codes: those of each ingredient, for every route."""
    found = [identify(f"atc:{code}") for code in codes]
    if len(found) == 1:
        return identify(found[0].input, route)
    if all(one.kind is DrugKind.DRUG for one in found):
        names = sorted({name for one in found for name in one.ingredients})
        return _from_ingredients("", {"ingredients": names}, route)
    members = tuple(sorted({name for one in found for name in one.members or one.ingredients}))
    label = " / ".join(one.name for one in found)
    return Drug("", DrugKind.CLASS, route=route, atc=tuple(codes), label=label, members=members)
