"""An entry of a drug list as the safety check sees it, and the keys by which added tables know it."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from rxlucid.core.knowledge import listed
from rxlucid.core.routes import Route
from rxlucid.drugs import atc, catalog, routing, rules
from rxlucid.drugs.alerts import CheckedDrug, Status, Unchecked, with_near
from rxlucid.drugs.brands import brand_families
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.duplicates import duplicate_keys
from rxlucid.drugs.entries import drugs_in
from rxlucid.drugs.lexicon import name_key, table_key
from rxlucid.drugs.properties import (
    UNABSORBED,
    Exposure,
    class_exposure,
    classes_among,
    drug_classes,
    exposure,
)

ATC_KEY, CLASS_KEY, NAME_KEY = "atc:", "class:", "name:"
_UNASSESSED_NON_DRUGS = ("feed",)  # Feeds bind phenytoin and hold vitamin K.
_DUPLICATE_BITS = 1024


class Part(NamedTuple):
    """One ingredient of a product, or one member of a class."""

    exposure: Exposure
    keys: frozenset[str]  # Empty unless a table has been added.


class Reach(NamedTuple):
    """Bits for the rules and duplicates that a drug could take part in.

    Only where one drug's `seeks` meets another's `offers` can the built-in tables say anything of the two.
    """

    seeks: int
    offers: int


@cache
def reach_of(drug: Exposure) -> Reach:
    first, second = rules.sides_of(drug)
    width = len(rules.interaction_rules().rules)
    # Two keys that happen to share a bit cost only a needless look.
    alike = sum({1 << (hash(key) % _DUPLICATE_BITS) for key in duplicate_keys(drug)}) << 2 * width
    return Reach(first | second << width | alike, second | first << width | alike)


@dataclass(frozen=True, eq=False)
class Subject:
    """A name or code, identified. A product holds all of its parts; a class is any one of them."""

    drug: Drug
    parts: tuple[Part, ...]
    status: Status
    note: str | None
    apart: tuple["Subject", ...] = ()  # Its drugs, where it holds several and is no product that we know.

    @cached_property
    def reach(self) -> Reach:
        seeks = offers = 0
        for part in self.parts:
            own = reach_of(part.exposure)
            seeks, offers = seeks | own.seeks, offers | own.offers
        return Reach(seeks, offers)

    @cached_property
    def is_class(self) -> bool:
        return self.drug.kind is DrugKind.CLASS

    @property
    def near(self) -> tuple[str, ...]:
        return self.drug.near if self.status is Status.UNKNOWN else ()

    @cached_property
    def summary(self) -> CheckedDrug:
        drug = self.drug
        route = drug.route or drug.usual_route
        return CheckedDrug(drug.input, drug.ingredients, drug.atc, self.status, route, self.near, self.note)

    @cached_property
    def unchecked(self) -> Unchecked | None:
        if self.status is Status.COVERED:
            return None
        return Unchecked(self.drug.input, with_near(self.note or self.status, self.near))


@lru_cache(maxsize=2**16)
def make_subject(drug: Drug, listed_keys: frozenset[str] | None) -> Subject:
    """`listed_keys` are those of the added tables of pairs, or None where there is no table of any kind."""
    keyed = listed_keys is not None
    parts = _members(drug, keyed) if drug.kind is DrugKind.CLASS else _ingredients(drug, keyed)
    apart: tuple[Subject, ...] = ()
    if len(separate := drugs_in(drug)) > 1:
        pieces = dict.fromkeys(replace(one, input=drug.input, leftover=()) for one in separate)
        apart = tuple(Subject(one, tuple(_ingredients(one, keyed)), Status.COVERED, None) for one in pieces)
        of_product = {_product_key(part.exposure for part in parts)} if keyed else set()
        parts = [part._replace(keys=part.keys | of_product) for one in apart for part in one.parts]
    if drug.leftover or not (parts or drug.kind is DrugKind.NOT_A_DRUG):
        # What we do not know, an added table may: by its name, or by its class.
        keys = {text_key(drug), *_atc_keys(drug.atc)} if keyed else set()
        parts += [Part(_stranger(drug), frozenset(keys))] if keys else []
    status, note = _status(drug, parts, listed_keys or frozenset())
    if drug.acts_as:
        exposures = map(class_exposure, drug.acts_as)
        fluids = tuple(_keyed(one, set()) if keyed else Part(one, frozenset()) for one in exposures)
        if drug.kind is DrugKind.DRUG:  # "Ceftriaxone in Ringer's".
            apart = (
                *(apart or [Subject(drug, tuple(parts), status, note)]),
                Subject(drug, fluids, status, note),
            )
        parts += fluids
    return Subject(drug, tuple(parts), status, note, apart)


def drug_keys(drug: Drug) -> list[str]:
    """The keys under which a table's row for this name is kept."""
    if not drug.complete or not (drug.ingredients or drug.members or drug.atc):
        return _atc_keys_as_written(drug) or [text_key(drug)]
    if drug.kind is DrugKind.CLASS:
        return _atc_keys_as_written(drug) or [_own_key(part.exposure) for part in _members(drug, False)]
    return [_product_key(part.exposure for part in _ingredients(drug, False))]


def text_key(drug: Drug) -> str:
    """The key of a name that our tables do not know, or not wholly."""
    local = f"@{drug.route}" if drug.route in UNABSORBED else ""
    return f"{NAME_KEY}{name_key(' '.join((*drug.ingredients, *drug.leftover)) or drug.input)}{local}"


def _stranger(drug: Drug) -> Exposure:
    return Exposure(" ".join(drug.leftover) or drug.name, text_key(drug), (), False)


def _ingredients(drug: Drug, keyed: bool) -> list[Part]:
    route = drug.route or drug.usual_route
    exposures = [exposure(name, route) for name in drug.ingredients]
    if not keyed:
        return [Part(one, frozenset()) for one in exposures]
    own = [_atc_keys(_codes(name, route)) for name in drug.ingredients]
    # A row for ACE inhibitors is not one for the thiazide that shares their tablet and their ATC group.
    of_product = {_product_key(exposures), *_atc_keys(drug.atc).difference(*own)}
    return [_keyed(one, codes | of_product) for one, codes in zip(exposures, own, strict=True)]


def _members(drug: Drug, keyed: bool) -> list[Part]:
    routes: dict[str, list[Route | None]] = {name: [] for name in drug.members}
    for code in drug.atc:
        for name, route in atc.members(code):
            routes.get(name, []).append(route)
    parts = []
    for name, filed in routes.items():
        for route in [drug.route] if drug.route or not filed else filed:
            member = exposure(name, route)
            if not keyed:
                parts.append(Part(member, frozenset()))
                continue
            # Aspirin as a member of B01A does not bring the rows of N02B with it.
            codes = [code for code in _codes(name, route) if code.startswith(drug.atc)]
            parts.append(_keyed(member, _atc_keys(drug.atc if len(drug.atc) == 1 else ()) | _atc_keys(codes)))
    return list(dict.fromkeys(parts))


def _keyed(one: Exposure, further: set[str]) -> Part:
    classes = (CLASS_KEY + name for name in classes_among(one.terms))
    return Part(one, frozenset({_own_key(one), *_spelling_keys(one), *classes, *further}))


def _own_key(one: Exposure) -> str:
    if one.ingredient in catalog.ingredients():
        return one.key
    _, at, route = one.key.partition("@")
    return f"{NAME_KEY}{name_key(one.ingredient)}{at}{route}"


def _spelling_keys(one: Exposure) -> list[str]:
    """A table that was added before our tables knew a name keeps its rows under that name's text."""
    entry = catalog.ingredients().get(one.ingredient)
    spellings = (one.ingredient, *listed(entry.other_names), *listed(entry.brands)) if entry else ()
    _, at, route = one.key.partition("@")
    return [f"{NAME_KEY}{table_key(spelling)}{at}{route}" for spelling in spellings]


def _product_key(exposures: Iterable[Exposure]) -> str:
    return "+".join(map(_own_key, exposures))


def _codes(ingredient: str, route: Route | None) -> list[str]:
    entry = catalog.ingredients().get(ingredient)
    return [code.atc for code in routing.fitting(entry.codes, route)] if entry else []


def _atc_keys(codes: Iterable[str]) -> set[str]:
    return {ATC_KEY + code[:length] for code in codes for length in catalog.CODE_LENGTHS}


def _atc_keys_as_written(drug: Drug) -> list[str]:
    code = drug.input.upper().removeprefix("ATC:").strip()
    # A bare word of this shape that names no class we know, such as B12 or K2, is not a code.
    is_code = atc.CODE_SHAPE.fullmatch(code) and (drug.atc or len(code) > 3 or ":" in drug.input)
    return [ATC_KEY + atc.current(code)] if is_code else []


def _status(drug: Drug, parts: list[Part], listed_keys: frozenset[str]) -> tuple[Status, str | None]:
    if drug.leftover and text_key(drug) in listed_keys:
        return Status.COVERED, "known only to an added table, so no built-in rule or allergy class applies"
    if drug.kind is DrugKind.UNKNOWN:
        return Status.UNKNOWN, "not a drug that we know"
    if drug.leftover and all(word in brand_families() for word in drug.leftover):
        return (
            Status.UNKNOWN,
            f"screened as {drug.name}, but {drug.leftover[0]} is also sold with other ingredients",
        )
    if drug.leftover:
        words = " ".join(drug.leftover)
        return Status.UNKNOWN, f"screened as {drug.name}, but {words!r} was not understood"
    if drug.kind is DrugKind.NOT_A_DRUG:
        status = Status.NOT_COVERED if drug.label in _UNASSESSED_NON_DRUGS else Status.COVERED
        groups = " and ".join(drug_classes()[name].label for name in drug.acts_as)
        screened = f"screened only by the rules for {groups}" if groups else "not screened for interactions"
        return status, f"a {drug.label}, {screened}"
    if drug.kind is DrugKind.CLASS and drug.members and not _atc_keys_as_written(drug):
        return Status.UNKNOWN, f"a class, not a drug: screened by the {len(drug.members)} members we know"
    lacking = [
        part.exposure.ingredient
        for part in parts
        if not (part.exposure.assessed or _own_key(part.exposure) in listed_keys)
    ]
    if lacking or not parts:
        return Status.NOT_COVERED, f"no interaction data for {', '.join(lacking) or drug.name}"
    return Status.COVERED, None
