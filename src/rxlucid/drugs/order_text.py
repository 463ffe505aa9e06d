"""Deciding which of the names in an order string are what is ordered."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from rxlucid.core.forms import Product, read_product
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs.catalog import DRUG_DATA
from rxlucid.drugs.lexicon import Mention, Role, fold, mentions, name_key, table_key, terms

# RxNorm puts a product's brand last, after all of its ingredients: "... 5 MG Oral Tablet [Coumadin]".
_RXNORM_BRAND = re.compile(r"\d (?:MG|MEQ|UNT|ML|MCI|MMOL|%)\S* [^\[\]]*(\[[A-Z0-9][^\[\]]*\])[\s)}]*$")
_BRACKETED = re.compile(r"\([^()]*(?:\([^()]*\)[^()]*)?\)")
_BIOLOGIC = re.compile(r"(mab|cept|stim|ase|alfa|beta|tecan|tin|sine|toxin.*)$|^insulin ")
_NAMES = (Role.DRUG, Role.CLASS, Role.NOT_A_DRUG)


class IngredientRole(NamedTuple):
    role: str  # "carrier", "vehicle" or "unspecified".
    percent: float  # Up to which strength a carrier is no more than that.


class Reading(NamedTuple):
    drugs: list[Mention]
    classes: list[Mention]
    non_drugs: list[Mention]
    excluded: list[Mention]  # Said not to be in it.
    leftover: list[str]
    product: Product


@cache
def ingredient_roles() -> dict[str, IngredientRole]:
    rows = read_rows(DRUG_DATA / "ingredient_roles.tsv")
    return {row["ingredient"]: IngredientRole(row["role"], float(row["percent"] or 0)) for row in rows}


def role_of(mention: Mention) -> str | None:
    found = ingredient_roles().get(mention.ingredients[0]) if len(mention.ingredients) == 1 else None
    return found.role if found else None


def read_order(text: str) -> Reading:
    """Sort the terms of a string into what is ordered, what is ruled out and what is not understood."""
    brand = _RXNORM_BRAND.search(text)
    if brand and (reading := _read(fold(text[: brand.start(1)]))).drugs:
        # Makers reuse a brand for other ingredients, so those before it win; it can still tell the route.
        named = {name for drug in reading.drugs for name in drug.ingredients}
        same = [one for one in _read(fold(brand[1])).drugs if set(one.ingredients) == named]
        return reading._replace(drugs=reading.drugs + same)
    return _read(fold(text))


def _read(text: str) -> Reading:
    found = mentions(text)
    if any(one.role is Role.COMPANY for one in found):
        text = _BRACKETED.sub(_unless_company, text)
        found = mentions(text)
    if any(one.role is Role.VACCINE or one.text.endswith(("vaccine", "toxoid")) for one in found):
        found = _with_vaccines(found)
    product = read_product(_without_names(text, found))
    found = _without_salts(found)
    excluded = _excluded(found)
    found = [one.read_as(Role.PLAIN) if one in excluded else one for one in found]
    found = _without_asides(found)
    drugs, classes, non_drugs = ([one for one in found if one.role is role] for role in _NAMES)
    return Reading(drugs, classes, non_drugs, excluded, _leftover(found), product)


def _unless_company(bracketed: re.Match[str]) -> str:
    """Drop a supplier, as in dm+d's `(A A H Pharmaceuticals Ltd)`."""
    roles = [one.role for one in mentions(bracketed[0])]
    return " " if roles[-1:] == [Role.COMPANY] and Role.DRUG not in roles else bracketed[0]


def _with_vaccines(found: list[Mention]) -> list[Mention]:
    """Where the word `vaccine` stands anywhere, a disease stands for its vaccine."""
    known = terms()
    return [
        one._replace(term=known.get(name_key(one.text) + "vaccine", one.term))
        if one.role in (Role.UNKNOWN, Role.PLAIN)
        else one
        for one in found
    ]


def _without_names(text: str, found: Iterable[Mention]) -> str:
    """Blank out the names, so that the `Pen` of `Pen VK` is not taken for a form."""
    for one in found:
        if one.role in (Role.DRUG, Role.CLASS) and not one.term.route:
            text = text[: one.start] + ";" * len(one.text) + text[one.start + len(one.text) :]
    return text


@cache
def _salt_hosts() -> dict[str, frozenset[str]]:
    rows = read_rows(DRUG_DATA / "salts.tsv")
    return {table_key(row["salt"]): frozenset(listed(row["only_of"])) for row in rows if row["only_of"]}


def _without_salts(found: list[Mention]) -> list[Mention]:
    """Potassium is a drug, but not beside losartan."""
    result = []
    for position, one in enumerate(found):
        hosts = _salt_hosts().get(table_key(one.text), frozenset()) if one.role is Role.DRUG else None
        if hosts:
            before = [other for other in found[:position] if other.role is not Role.PLAIN][-1:]
            after = [other for other in found[position + 1 : position + 2] if not other.gap.strip(" ()")]
            beside = after + (before if not one.gap.strip(" (),") else [])
            if any(hosts.intersection(other.ingredients) for other in beside):
                one = one.read_as(Role.PLAIN)
        result.append(one)
    return result


def _excluded(found: list[Mention]) -> list[Mention]:
    """The drugs of `non-aspirin`, `without iron or calcium`, `alcohol-free` and `in mineral oil`."""
    excluded = []
    ruling_out = False
    for position, one in enumerate(found):
        before = found[position - 1].role if position else None
        after = found[position + 1] if position + 1 < len(found) else None
        if one.role in (Role.DRUG, Role.CLASS):
            listed_on = ruling_out and (before is Role.JOINS or one.gap.strip() == "/")
            ruling_out = (before is Role.WITHOUT and not one.gap.strip(" -")) or listed_on
            is_free = after is not None and after.role is Role.FREE and not after.gap.strip(" -")
            if ruling_out or is_free or (before is Role.IN and role_of(one) == "vehicle"):
                excluded.append(one)
        elif one.role is not Role.JOINS or one.text not in _words_for_or():
            ruling_out = False
    return excluded


@cache
def _words_for_or() -> frozenset[str]:
    return frozenset(("or", "nor"))


def _without_asides(found: list[Mention]) -> list[Mention]:
    """Set aside the drugs of `for warfarin reversal` and `dopamine antagonist`."""
    result = []
    ordered = aside = False
    for position, one in enumerate(found):
        after = found[position + 1] if position + 1 < len(found) else None
        if one.role is Role.DRUG and after and after.role is Role.DERIVES and not after.gap.strip(" -"):
            one = one.read_as(Role.UNKNOWN)
        elif aside and one.role in (Role.DRUG, Role.CLASS):
            # "For low potassium" names no second drug; "for warfarin reversal" may, so it is reported.
            one = one.read_as(Role.UNKNOWN if one.role is Role.DRUG and not role_of(one) else Role.PLAIN)
        elif one.role is Role.DRUG:
            ordered = True
        elif one.role is Role.ASIDE:
            aside = ordered
        elif one.role in (Role.NUMBER, Role.DOSING) or (one.role is Role.JOINS and one.text == "and"):
            aside = False
        result.append(one)
    return result


def _leftover(found: list[Mention]) -> list[str]:
    words = []
    named: Mention | None = None  # The drug whose name may still be going on.
    for position, one in enumerate(found):
        after = found[position + 1] if position + 1 < len(found) else None
        if one.role is Role.UNKNOWN:
            if (named or len(one.text) > 1 or not one.text.isascii()) and not _is_biologic_suffix(one, named):
                words.append(one.text)
        elif one.role is Role.SUFFIX and named and not (after and after.role is Role.DRUG):
            words.append(one.text)
        if one.role is Role.DRUG:
            named = one
        elif one.role in (Role.NUMBER, Role.DOSING, Role.ASIDE, Role.IN):
            named = None
    return list(dict.fromkeys(words))


def _is_biologic_suffix(word: Mention, named: Mention | None) -> bool:
    """The four letters that the FDA adds to a biologic's name, as in `adalimumab-atto`."""
    follows = named is not None and named.start + len(named.text) + 1 == word.start
    return bool(named and follows and word.gap == "-" and len(word.text) == 4 and _is_biologic(named))


def _is_biologic(drug: Mention) -> bool:
    from_table = drug.ingredients[0]
    return bool(_BIOLOGIC.search(from_table)) and not from_table.endswith(("statin", "platin"))
