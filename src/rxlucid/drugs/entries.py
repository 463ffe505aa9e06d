"""Telling apart several drugs that were typed as one entry: "warfarin 5 mg, Voltaren gel"."""

import re

from rxlucid.drugs import catalog
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.identify import identify

_LIST_MARK = re.compile(r";|\n|,(?!\d{3})")
_JOINER = re.compile(rf"{_LIST_MARK.pattern}|[+&]|\b(?:and|with|plus)\b", re.IGNORECASE)


def drugs_in(entry: Drug) -> list[Drug]:
    """The separate drugs of an entry, each with its own route. A product that we know is one drug."""
    if len(entry.ingredients) < 2 or entry.kind is not DrugKind.DRUG:
        return [entry]
    # The drugs of a known product may also be listed: "morphine, naltrexone".
    texts = (_LIST_MARK if _is_one_product(entry) else _JOINER).split(entry.input)
    if len(texts) == 1:
        return _taken_apart(entry)
    route = entry.route if _is_one_product(entry) else None  # "Neomycin, dexamethasone eye drops".
    pieces = [one for text in texts if (one := identify(text)).kind is DrugKind.DRUG]
    pieces = [one if one.route or not route else identify(one.input, route) for one in pieces]
    named = [set(piece.ingredients) for piece in pieces]
    whole = set(entry.ingredients)
    if whole in named or set().union(*named) != whole:
        pieces = [entry]
    return [drug for piece in pieces for drug in _taken_apart(piece)]


def _is_one_product(drug: Drug) -> bool:
    return len(drug.ingredients) == 1 or drug.ingredients in catalog.combinations()


def _taken_apart(drug: Drug) -> list[Drug]:
    return [drug] if _is_one_product(drug) else [identify(name, drug.route) for name in drug.ingredients]
