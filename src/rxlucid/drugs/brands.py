"""Brands under which a maker sells several products with different ingredients."""

from functools import cache
from typing import NamedTuple

from rxlucid.core.forms import Product
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs.catalog import DRUG_DATA
from rxlucid.drugs.lexicon import Mention


class Family(NamedTuple):
    """What tells the product that the ingredient table gives for a brand from the brand's others."""

    alone: bool  # Whether the name with no strength means that product.
    strengths: frozenset[float]  # Its own; any where there are none.
    other_ways: frozenset[str]  # The forms and routes of the others.


@cache
def brand_families() -> dict[str, Family]:
    return {
        row["brand"]: Family(
            row["alone"] == "yes",
            frozenset(map(float, listed(row["strengths"]))),
            frozenset(listed(row["other_ways"])),
        )
        for row in read_rows(DRUG_DATA / "brand_families.tsv")
    }


def doubtful_brands(drugs: list[Mention], product: Product) -> list[str]:
    """Those that may stand for another of their products here, as `Dulcolax liquid` does."""
    return [
        brand
        for one in drugs
        if (family := brand_families().get(brand := one.term.spelling.partition("@")[0]))
        and not any(other.ingredients == one.ingredients and not other.term.is_brand for other in drugs)
        and not _is_usual(family, product)
    ]


def _is_usual(family: Family, product: Product) -> bool:
    route = product.route if product.route_stated else None
    # A vaginal tablet is not the tablet that is swallowed.
    way = route if route and not route.systemic else product.form or route
    if way in family.other_ways:
        return False
    if not product.strengths:
        return family.alone
    return not family.strengths or any(one.value in family.strengths for one in product.strengths)
