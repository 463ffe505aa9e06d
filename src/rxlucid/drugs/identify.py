"""Identifying an order string or an ATC code with the built-in tables."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from rxlucid.core.forms import Product, form_table
from rxlucid.core.routes import Route, route_table
from rxlucid.drugs import atc, catalog, classes, routing
from rxlucid.drugs.brands import doubtful_brands
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.lexicon import Mention, table_key, terms
from rxlucid.drugs.order_text import Reading, ingredient_roles, read_order, role_of

LONGEST_TEXT = 4000  # Characters. RxNorm's longest names, those of packs, have up to 3,000.
_ATC_CODE = re.compile(rf"(ATC\s*:\s*)?({atc.CODE_SHAPE.pattern})")
STRONGEST_FLUSH = 1000  # Units. More heparin than this is a dose, whatever else the order says.
_NOTHING_STATED = Product(None, None, False, (), "")
_CARRIED_ROUTES = (None, Route.DIALYSIS, Route.INJECTION, Route.INTRAVENOUS, Route.IRRIGATION)


@lru_cache(maxsize=65536)
def identify(text: str, route: Route | None = None) -> Drug:
    """What the built-in tables make of a name, order string or ATC code."""
    if len(text) > LONGEST_TEXT:
        return Drug(text, DrugKind.UNKNOWN, leftover=(f"{text[:40]}...",))
    if text in catalog.ingredients() and text not in ingredient_roles():
        # A model's vocabulary is written so, and needs no lexicon.
        return routing.routed_drug(text, (text,), _NOTHING_STATED, route)
    code = _ATC_CODE.fullmatch(text.strip().upper())
    if code and (code[1] or (len(code[2]) > 1 and table_key(code[2]) not in terms())):
        return _from_atc(text, atc.current(code[2]), route)
    reading = read_order(text)
    drug = _from_reading(text, reading, route)
    if acts_as := [one.term.acts_as for one in reading.non_drugs if one.term.acts_as]:
        drug = replace(drug, acts_as=tuple(dict.fromkeys(acts_as)))
    if not drug.complete and (named := classes.atc_class_named(text)):
        return _from_atc(text, named, route)
    return drug


def _from_atc(text: str, code: str, route: Route | None) -> Drug:
    is_class = len(code) < catalog.CODE_LENGTHS[-1]
    filed = atc.filed_under(code)
    named = [(entry, own) for entry, own in filed if not own.shared]
    if not is_class and named:
        entry, own = named[0]
        implied = own.routes[0] if own.local or len(entry.codes) > 1 else None
        return Drug(text, DrugKind.DRUG, entry.ingredients, route or implied, atc=(code,))
    if filed or atc.class_name(code):
        members = tuple(dict.fromkeys(member.ingredient for member in atc.members(code)))
        routes = {own.routes[0] if own.local else None for _, own in filed}
        route = route or (routes.pop() if len(routes) == 1 else None)
        label = atc.class_name(code) or f"{atc.class_name(code[:5])} ({code})"
        return Drug(text, DrugKind.CLASS, route=route, atc=(code,), label=label, members=members)
    # A substance that we do not know still belongs to its class.
    in_known_class = not is_class and atc.class_name(code[:4]) is not None
    return Drug(text, DrugKind.UNKNOWN, route=route, atc=(code,) if in_known_class else (), leftover=(code,))


def _from_reading(text: str, reading: Reading, given: Route | None) -> Drug:
    product, leftover = reading.product, tuple(reading.leftover)
    if drugs := _without_carriers(reading, given or product.route):
        return _drug(text, reading, drugs, given)
    unknown = _unknown(text, product, given, leftover)
    sorts = [one.term.label for one in reading.non_drugs]
    if reading.classes:
        names = list(dict.fromkeys(one.term.label for one in reading.classes))
        codes = tuple(dict.fromkeys(code for name in names for code in classes.class_codes(name)))
        members = tuple(sorted({member for name in names for member in classes.class_members(name)}))
        if leftover:  # The unknown word may be the drug, and the class only a remark on it.
            return replace(unknown, leftover=(*leftover, *(one.text for one in reading.classes)))
        return replace(unknown, kind=DrugKind.CLASS, atc=codes, label=" / ".join(names), members=members)
    # What has a strength in milligrams holds some drug: "amp 2 g" may be ampicillin.
    is_dosed = not reading.drugs and any(one.unit in ("g", "mg", "mcg") for one in product.strengths)
    is_unnamed_drug = is_dosed and set(sorts) == {"container"}
    if (sorts or reading.drugs) and not (leftover or reading.excluded or is_unnamed_drug):
        sorts += ["carrier"] * len(reading.drugs)
        # "Saline flush syringe" is a flush, and "dextrose bag" a carrier.
        sort = min(sorts, key=lambda one: (one == "container", one == "carrier"))
        return replace(unknown, kind=DrugKind.NOT_A_DRUG, label=sort)
    return replace(unknown, leftover=leftover or tuple(filter(None, [text.strip().lower()])))


def _unknown(text: str, product: Product, given: Route | None, leftover: tuple[str, ...]) -> Drug:
    return Drug(text, DrugKind.UNKNOWN, route=given or product.route, form=product.form, leftover=leftover)


def _without_carriers(reading: Reading, route: Route | None) -> list[Mention]:
    """Saline and dextrose carry a drug, or are a fluid on their own; strong or swallowed, they are drugs."""
    others = [one for one in reading.drugs if role_of(one) != "carrier"]
    if others:
        is_whole = len(others) == len(reading.drugs) or _ingredients(reading.drugs) in catalog.combinations()
        return reading.drugs if is_whole else others
    if not reading.drugs or reading.leftover or route not in _CARRIED_ROUTES:
        return [] if reading.leftover else reading.drugs
    limit = max(ingredient_roles()[name].percent for name in _ingredients(reading.drugs))
    percents = _percents(reading.product)
    if percents:
        return [] if max(percents) <= limit else reading.drugs
    is_fluid = route is not None or reading.non_drugs or len(_ingredients(reading.drugs)) > 1
    return [] if is_fluid and not reading.product.strengths else reading.drugs


def _percents(product: Product) -> list[float]:
    """Strengths as grams in 100 mL."""
    scales = {("%", None): 1, ("mg", "mL"): 0.1, ("g", "mL"): 100, ("g", "liter"): 0.1}
    return [
        round(one.value * scales[one.unit, one.per_unit] / one.per_value, 6)
        for one in product.strengths
        if (one.unit, one.per_unit) in scales and one.per_value
    ]


def _ingredients(drugs: Sequence[Mention]) -> tuple[str, ...]:
    return tuple(sorted({name for one in drugs for name in one.ingredients}))


def _drug(text: str, reading: Reading, drugs: list[Mention], given: Route | None) -> Drug:
    names, contradicted = _ingredients(drugs), []
    if len(names) > 1:
        names = tuple(name for name in names if not _is_covered(name, names))
    if reading.excluded:
        # "Excedrin aspirin-free" is some other product of the brand, and we cannot tell what is in it.
        contradicted = [name for name in _ingredients(reading.excluded) if name in names]
        names = tuple(name for name in names if name not in contradicted)
    other_classes = [
        one.text
        for one in reading.classes
        if classes.class_members(one.term.label)
        and not set(names) & set(classes.class_members(one.term.label))
    ]
    leftover = (*reading.leftover, *contradicted, *other_classes, *doubtful_brands(drugs, reading.product))
    if not names:
        return _unknown(text, reading.product, given, leftover)
    entries = [one.term.entry for one in drugs if one.term.entry and one.ingredients == names]
    of_brand = next((one.term.route for one in drugs if one.term.route), None)
    drug = routing.routed_drug(text, names, reading.product, given, of_brand, entries, leftover)
    if drug.route and drug.route in routing.SURFACES and not drug.atc:
        if all(one.term.is_brand for one in drugs):
            # Claritin Eye holds no loratadine: a brand in a form that its drug lacks is another product.
            return replace(drug, leftover=(*leftover, drug.route.value))
        if not (given or of_brand or _insists_on(drug.route, drug, reading.product)):
            drug = routing.routed_drug(text, names, _NOTHING_STATED, None, None, entries, leftover)
    if reading.non_drugs and not leftover and _is_flush(names, reading):
        return replace(drug, kind=DrugKind.NOT_A_DRUG, route=Route.IRRIGATION, atc=(), label="flush")
    return drug


def _insists_on(route: Route, drug: Drug, product: Product) -> bool:
    """Whether a drug that is only known for the whole body is meant locally: not `digoxin in jelly`."""
    text = drug.input.lower()
    has_local_use = any(
        not codes or any(code.local for code in codes)
        for codes in (catalog.ingredients()[name].codes for name in drug.ingredients)
    )
    in_percent = any(one.unit == "%" or one.per_unit == "g" for one in product.strengths)
    spellings = list(route_table()[route].spellings)
    # Some gels are swallowed or go into the cheek or rectum.
    if product.form and Route.ORAL not in form_table()[product.form].routes:
        spellings += [f"{name} {product.form}" for name in drug.ingredients]
    is_spelt_out = any(spelling in text for spelling in spellings)
    names_form_too = product.route_stated and product.form in ("drops", "ointment")
    return has_local_use or in_percent or is_spelt_out or names_form_too


def _is_flush(names: tuple[str, ...], reading: Reading) -> bool:
    roles = ingredient_roles()
    return (
        any(one.term.label == "flush" for one in reading.non_drugs)
        and all(name in roles and roles[name].role == "flush" for name in names)
        and not any(
            one.value > STRONGEST_FLUSH or one.per_unit == "hour" for one in reading.product.strengths
        )
    )


def _is_covered(name: str, names: tuple[str, ...]) -> bool:
    """Whether a name such as `insulin` only says less precisely what another of the names says."""
    role = ingredient_roles().get(name)
    if role is None or role.role != "unspecified":
        return False
    table = catalog.ingredients()
    own = table[name].codes[0].atc
    return any(
        other.startswith(f"{name} ") or any(code.atc.startswith(own) for code in table[other].codes)
        for other in names
        if other != name
    )
