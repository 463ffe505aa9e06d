"""Deciding which of the names in an order string are what is ordered."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from rxlucid.core.forms import LONGEST_NAME, Product, form_table, read_product
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route, route_spellings
from rxlucid.drugs import catalog
from rxlucid.drugs.catalog import DRUG_DATA
from rxlucid.drugs.lexicon import Mention, Role, Term, fold, mentions, name_key, table_key, terms
from rxlucid.drugs.routing import SURFACES

# RxNorm puts a product's brand last, after all of its ingredients: "... 5 MG Oral Tablet [Coumadin]".
_RXNORM_BRAND = re.compile(r"\d (?:MG|MEQ|UNT|ML|MCI|MMOL|%)\S* [^\[\]]*(\[[A-Z0-9][^\[\]]*\])[\s)}]*$")
VACCINES = "J07"
NUMBERED_INGREDIENT = "codeine"
SHORTEST_ABBREVIATION = 3  # Letters.
_TWO_STRENGTHS = re.compile(
    r"(?P<one>\d+(?:\.\d+)?) ?(?:mg|mcg)? ?(?P<between>[/-]) ?(?P<other>\d+(?:\.\d+)?)(?![\d.,/])"
    r"(?: ?(?P<unit>mg|mcg)\b|(?! ?(?:ml|l|g|cc|h|hrs?|hours?|days?|%)(?![a-z])))"
)
_TWO_NUMBERS = re.compile(r"[/-] ?\d")
_PRODUCT_NUMBER = re.compile(r"[ -]*((?:#|no\b\.?) ?[1-4])(?!\.?\d)")
_BRACKETED = re.compile(r"\([^()]*(?:\([^()]*\)[^()]*)?\)")
_BIOLOGIC = re.compile(r"(mab|cept|stim|ase|alfa|beta)\b|^insulin ")  # Stems of the WHO's names.
_EDGE = Mention(Term(Role.PLAIN, ""), "", ";", -1)  # Before the first term and after the last.
_NAMES = (Role.DRUG, Role.CLASS, Role.NOT_A_DRUG)
_NAMES_OF_DRUGS = (Role.DRUG, Role.CLASS)
_RULING_OUT = (Role.WITHOUT, Role.FREE, Role.IN)
_SETTING_ASIDE = (Role.ASIDE, Role.DERIVES)
_ENDING_A_NAME = (Role.NUMBER, Role.DOSING, Role.ASIDE, Role.IN)
_BLANKS = re.compile(";+")
_product = lru_cache(maxsize=2**14)(read_product)  # Many drugs come as a "10 mg tablet".


class IngredientRole(NamedTuple):
    role: str  # "carrier", "flush", "unspecified" or "vehicle".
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
    """The role of a plain ingredient. A product, such as hypertonic saline, has none."""
    name = next(iter(mention.ingredients), "")
    found = ingredient_roles().get(name)
    return found.role if found and mention.term.entry is catalog.ingredients()[name] else None


def read_order(text: str) -> Reading:
    """Sort the terms of a string into what is ordered, what is ruled out and what is not understood."""
    brand = _RXNORM_BRAND.search(text)
    if brand and (reading := _read(fold(text[: brand.start(1)]))).drugs:
        # Makers reuse a brand for other ingredients, so those before it win; it can still tell the route.
        named = {name for drug in reading.drugs for name in drug.ingredients}
        inside = _read(fold(brand[1]))
        is_brand = bool(inside.leftover) or any(one.term.is_brand for one in inside.drugs)
        kept = [one for one in inside.drugs if not is_brand or set(one.ingredients) == named]
        return reading._replace(drugs=reading.drugs + kept)
    return _read(fold(text))


def _read(text: str) -> Reading:
    found = mentions(text)
    roles = {one.term.role for one in found}  # Few orders have a word that calls for each step below.
    if Role.COMPANY in roles:
        text = _BRACKETED.sub(_unless_company, text)
        found = mentions(text)
        roles = {one.term.role for one in found}
    product = _product(_without_names(text, found))
    if product.route in SURFACES and (route := _route_into_the_body(found)):
        product = product._replace(route=route, route_stated=True)
    if Role.VACCINE in roles or any(map(_is_vaccine, found)):
        found = _with_vaccines(found, product.route is Route.NASAL)
    found = _without_salts(found)
    excluded = [] if roles.isdisjoint(_RULING_OUT) else _excluded(found)
    if excluded:
        found = [one.read_as(Role.PLAIN) if one in excluded else one for one in found]
    if not roles.isdisjoint(_SETTING_ASIDE):
        found = _without_asides(found)
    drugs, classes, non_drugs = [[one for one in found if one.term.role is role] for role in _NAMES]
    leftover = [word for word in _leftover(found) if not _abbreviates_brand(word, drugs)]
    leftover += _second_strength(text, found, drugs) + _codeine_number(text, drugs)
    return Reading(drugs, classes, non_drugs, excluded, leftover, product)


def _route_into_the_body(found: list[Mention]) -> Route | None:
    """The way in which a local product is to be given, as in `atropine eye drops, 2 drops SL`."""
    is_ruled_out = False  # "Not for oral or IV use".
    for one in found:
        if one.role is Role.DOSING:
            stated = _product(one.text)
            route = stated.route if stated.route_stated and not is_ruled_out else None
            # An injection beside it is where it goes or what it is for: "topically to the IV site".
            if route and route.systemic and route not in form_table()["injection"].routes:
                return route
        elif one.role not in (Role.ASIDE, Role.OR):
            is_ruled_out = one.role is Role.WITHOUT
    return None


def _unless_company(bracketed: re.Match[str]) -> str:
    """Drop a supplier, as in dm+d's `(A A H Pharmaceuticals Ltd)`."""
    roles = [one.role for one in mentions(bracketed[0])]
    return " " if roles[-1:] == [Role.COMPANY] and Role.DRUG not in roles else bracketed[0]


def _is_vaccine(mention: Mention) -> bool:
    return mention.term.entry is not None and mention.term.entry.atc.startswith(VACCINES)


def _with_vaccines(found: list[Mention], is_nasal: bool) -> list[Mention]:
    """Where the word `vaccine` stands anywhere, a disease stands for its vaccine; `live` may, too."""
    known = terms()
    is_live = is_nasal or any(one.role is Role.LIVE for one in found)
    result = []
    for one in found:
        term = one.term
        if one.role in (Role.UNKNOWN, Role.PLAIN):
            term = known.get(name_key(f"{one.text} vaccine"), term)
        if is_live and term.role is Role.DRUG and not term.is_brand:
            term = known.get(table_key(f"live {term.spelling}"), term)
        result.append(one._replace(term=term))
    return result


def _without_names(text: str, found: list[Mention]) -> str:
    """Blank out what only looks like a form or route: the `Pen` of `Pen VK`, the `ear` of `for ear pain`."""
    in_aside = False
    for _, one, after in _with_neighbors(found):
        in_aside = one.role is Role.ASIDE or (in_aside and one.role is not Role.NUMBER)
        is_name = one.role in _NAMES_OF_DRUGS and not one.term.route
        is_idiom = one.role is Role.IDIOM and not one.text.isalpha()  # "Softgel" is a form.
        if is_name or is_idiom or (in_aside and _is_site_of_complaint(one, after)):
            text = text[: one.start] + ";" * len(one.text) + text[one.start + len(one.text) :]
    return _BLANKS.sub(";", text[:LONGEST_NAME])


def _is_site_of_complaint(word: Mention, after: Mention) -> bool:
    """In an indication: `vaginal infection`, but not `topical use` or `ophthalmic solution`."""
    is_qualifier = after.gap.isspace() and after.role not in (
        Role.DOSING,
        Role.NOT_A_DRUG,
        Role.NUMBER,
        Role.USE,
    )
    route = route_spellings().get(word.text)
    return is_qualifier and route is not None and not route.systemic


@cache
def _salt_hosts() -> dict[str, frozenset[str]]:
    rows = read_rows(DRUG_DATA / "salts.tsv")
    return {row["salt"]: frozenset(listed(row["only_of"])) for row in rows if row["only_of"]}


def _with_neighbors(found: list[Mention]) -> Iterator[tuple[Mention, Mention, Mention]]:
    """Each term between the one before it and the one after it."""
    return zip([_EDGE, *found], found, [*found[1:], _EDGE], strict=False)


def _without_salts(found: list[Mention]) -> list[Mention]:
    """Potassium is a drug, but not beside losartan."""
    result = []
    host = _EDGE
    for _, one, after in _with_neighbors(found):
        if one.role is Role.DRUG and (hosts := _salt_hosts().get(" / ".join(one.ingredients))):
            follows = hosts.intersection(host.ingredients) and not one.gap.strip(" ()")
            precedes = hosts.intersection(after.ingredients) and not after.gap.strip(" ()")
            one = one.read_as(Role.PLAIN) if follows or precedes else one
        if one.role not in (Role.PLAIN, Role.SALT):
            host = one
        result.append(one)
    return result


def _excluded(found: list[Mention]) -> list[Mention]:
    """The drugs of `non-aspirin`, `without iron or calcium`, `alcohol-free` and `in mineral oil`."""
    excluded = []
    ruling_out = False
    for before, one, after in _with_neighbors(found):
        if one.role in _NAMES_OF_DRUGS:
            listed_on = ruling_out and (before.role is Role.OR or one.gap.strip() == "/")
            ruling_out = listed_on or (before.role is Role.WITHOUT and not one.gap.strip(" -"))
            is_free = after.role is Role.FREE and not after.gap.strip(" -")
            if ruling_out or is_free or (before.role is Role.IN and role_of(one) == "vehicle"):
                excluded.append(one)
        elif one.role is not Role.OR:
            ruling_out = False
    return excluded


def _without_asides(found: list[Mention]) -> list[Mention]:
    """Set aside the drugs of `for warfarin reversal` and `dopamine antagonist`."""
    result = []
    ordered = aside = False
    for _, one, after in _with_neighbors(found):
        if aside and one.role in _NAMES_OF_DRUGS:
            # "For low potassium" names no second drug; "for warfarin reversal" may, so it is reported.
            one = one.read_as(Role.UNKNOWN if one.role is Role.DRUG and not role_of(one) else Role.PLAIN)
        elif one.role is Role.DRUG and after.role is Role.DERIVES and not after.gap.strip(" -"):
            one = one.read_as(Role.PLAIN if ordered and role_of(one) else Role.UNKNOWN)
        elif one.role is Role.DRUG or one.term.label == "carrier":
            ordered = True
        elif one.role is Role.ASIDE:
            aside = ordered
        elif one.role in (Role.NUMBER, Role.DOSING):
            aside = False
        result.append(one)
    return result


def _leftover(found: list[Mention]) -> list[str]:
    words = []
    named: Mention | None = None  # The drug whose name may still be going on.
    for before, one, after in _with_neighbors(found):
        if one.role is Role.DRUG:
            named = one
        elif one.role in _ENDING_A_NAME:
            named = None
        elif _may_be_a_drug(before, one, after, named):
            words.append(one.text)
    return list(dict.fromkeys(words))


def _may_be_a_drug(before: Mention, word: Mention, after: Mention, named: Mention | None) -> bool:
    """Whether a word that is no drug's name could still stand for an ingredient."""
    is_joined = before.role is Role.AND or bool(set(word.gap) & set("/+&"))
    match word.role:
        case Role.PLAIN:
            return "+" in word.gap and after.role is not Role.DRUG
        case Role.PART:
            return before.role not in (Role.DRUG, Role.PART, Role.IN, Role.DOSING, Role.NUMBER)
        case Role.UNKNOWN if len(word.text) == 1 and word.text.isascii():
            return named is not None or is_joined
        case Role.UNKNOWN:
            return not (named and _is_biologic_suffix(word, named))
        case Role.SUFFIX if named is None:  # "Co-Micardis" and "500 with D" do, but "2 mg/d" is a rate.
            return (is_joined and word.gap != "/") or (after.role is Role.DRUG and after.gap == "-")
        case Role.SUFFIX:
            return True
        case Role.PLUS:
            ends_a_name = named is not None or before.role is Role.NUMBER
            return ends_a_name and after.role is not Role.DRUG
        case Role.PURPOSE:
            return named is not None and named.term.is_brand
        case Role.SALT:  # On its own, as in "lidocaine / sodium nitrate", it is no drug's salt.
            leads_a_name = after.role is Role.DRUG and after.gap.isspace()
            return not leads_a_name and (is_joined or (word.gap == "-" and _begins_a_name(word.text)))
    return False


def _is_biologic_suffix(word: Mention, named: Mention) -> bool:
    """The four meaningless letters that the FDA adds to a biologic's name, as in `adalimumab-atto`."""
    return (
        len(word.text) == 4
        and word.gap == "-"
        and word.start == named.start + len(named.text) + 1
        and _BIOLOGIC.search(named.ingredients[0]) is not None
        and not _begins_a_name(word.text)
    )


@lru_cache(maxsize=4096)
def _begins_a_name(word: str) -> bool:
    """The `acet` of `butalbital-acet` is more likely acetaminophen than an acetate."""
    return any(name.startswith(word) and name[len(word) :][:1].isalpha() for name in catalog.ingredients())


def _abbreviates_brand(word: str, drugs: list[Mention]) -> bool:
    """Whether a word only cuts short what a brand says already: `bictegrav-emtricit (Biktarvy)`."""
    spelled_out = {name for drug in drugs if not drug.term.is_brand for name in drug.ingredients}
    of_brands = {name for drug in drugs for name in drug.ingredients} - spelled_out
    parts = (part for name in of_brands for part in name.split())
    return len(word) >= SHORTEST_ABBREVIATION and any(part.startswith(word) for part in parts)


def _codeine_number(text: str, drugs: list[Mention]) -> list[str]:
    """The `#3` straight after a name tells how much codeine there is, in a drug that also comes with it."""
    return [
        number[1]
        for one in drugs
        if (number := _PRODUCT_NUMBER.match(text, one.start + len(one.text)))
        and tuple(sorted([*one.ingredients, NUMBERED_INGREDIENT])) in catalog.combinations()
    ]


def _second_strength(text: str, found: list[Mention], drugs: list[Mention]) -> list[str]:
    """`Amoxicillin 875/125` has a strength for an ingredient that it does not name."""
    if not _TWO_NUMBERS.search(text):
        return []
    names = {name for drug in drugs for name in drug.ingredients}
    if len(names) != 1 or any(
        drug.term.entry is not catalog.ingredients()[drug.ingredients[0]] for drug in drugs
    ):
        return []
    numbers = (one for one in found if one.role is Role.NUMBER and one.start > drugs[0].start)
    first = next(numbers, _EDGE)
    rest = "".join(one.gap + one.text for one in found if one.start >= first.start >= 0)
    pair = _TWO_STRENGTHS.match(rest, len(first.gap))
    if pair is None or _is_vaccine(drugs[0]) or role_of(drugs[0]) == "carrier":
        return []
    one, other = float(pair["one"]), float(pair["other"])
    if pair["between"] == "-":  # A range of doses rises.
        return [pair[0].strip()] if one > other > 1 else []
    # "1/2 tablet" is a fraction, and "250/5" is short for 250 mg in 5 mL.
    return [pair[0].strip()] if pair["unit"] or (one > 3 and other not in (1, 5)) else []
