"""From a source's drug entry to ingredients or ATC classes."""

import re
from textwrap import wrap
from typing import NamedTuple

from rxlucid.core.routes import Route, find_route, route_table
from rxlucid.drugs import store
from rxlucid.drugs.allergy_text import read_allergy
from rxlucid.drugs.atc import at_level
from rxlucid.drugs.names import Drug, DrugKind, resolve
from rxlucid.drugs.order_text import read_order
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.meanings import LONGEST_TEXT, NOTHING, Meaning, display_name, tidy
from rxlucid.records.readers.pipeline.options import Level
from rxlucid.records.readers.pipeline.terms import meaning_of

_CARRIER = Meaning(drop=Reason.CARRIER)
NDC = re.compile(r"\d{11}|\d{4,5}-\d{3,4}-\d\d?")
_ALLERGY_WORDING = re.compile(r"^(?:allerg\w+|intolerance) to | (?:allergy|intolerance)$", re.IGNORECASE)


class DrugEntry(NamedTuple):
    """All that a source says of one drug. Codes carry their system, and the best name comes first."""

    names: tuple[str | None, ...] = ()
    codes: tuple[str | None, ...] = ()
    route: str | None = None
    parts: tuple["DrugEntry", ...] = ()  # Of a mixture, used where the whole is not understood.
    is_base: bool = False  # The source lists it as what another drug is mixed in.


def drug_code(system: str, value: str | None) -> str | None:
    """A code with its system; an NDC of zeros stands for none."""
    value = re.sub(r"\.0+$", "", tidy(value) or "")
    return f"{system}:{value}" if value.strip("0-") else None


class DrugMapper:
    def __init__(self, level: Level, *, keeps_fluids: bool = False) -> None:
        """With `keeps_fluids`, a fluid or feed that interacts keeps its name, for the safety check."""
        self.level, self.keeps_fluids = level, keeps_fluids
        self.knows_codes = bool(store.fingerprint())  # NDC and RxNorm codes need a table that the site added.

    def __call__(self, entry: DrugEntry) -> Meaning:
        """An entry that is not wholly understood is never cut down to the part that is."""
        names = _whole_names(entry)
        codes = [code for code in entry.codes if code]
        route = read_route(entry.route)
        by_name = [resolve(name, route) for name in names]
        usable = (code for code in codes if self.knows_codes or code.startswith("atc:"))
        drug = _best(by_name, [resolve(code, route) for code in usable])
        if drug and drug.kind is DrugKind.NOT_A_DRUG:
            if fluids := self._fluids(drug):
                return Meaning(tuple((name, None) for name in fluids))
            return self._of_parts(entry) if _is_named_for_a_part(entry) else _CARRIER
        if drug and (
            found := _classes(drug, self.level) if self.level != "ingredient" else _ingredients(drug)
        ):
            return Meaning(tuple((code, None) for code in (*found, *self._fluids(drug))))
        if entry.parts:
            return self._of_parts(entry)
        if drug and drug.ingredients:  # It has no class, and its name still serves the safety check.
            return Meaning(tuple((code, None) for code in _ingredients(drug)), mapped=False)
        partly_known = any(one.ingredients or one.members for one in by_name)
        if (entry.is_base or any(meaning_of("order type", name) for name in names)) and not partly_known:
            return _CARRIER
        if not names and not codes:
            return NOTHING
        # A name with some known words stays a name, so that the safety check can heed those.
        kept = codes[0] if codes and not partly_known else names[0].lower()
        name = display_name(names[0]) if names else None
        return Meaning(tuple((piece, name) for piece in _pieces(kept)), mapped=False)

    def _fluids(self, drug: Drug) -> list[str]:
        """Those that interact, alone or as in `ceftriaxone in Ringer's`."""
        named = read_order(drug.input).non_drugs if drug.acts_as and self.keeps_fluids else []
        return [one.term.spelling.lower() for one in named if one.term.acts_as]

    def _of_parts(self, entry: DrugEntry) -> Meaning:
        return merged([self(part._replace(route=entry.route)) for part in entry.parts])


def as_words(text: str) -> Meaning:
    return Meaning(tuple((piece, text[:LONGEST_TEXT]) for piece in _pieces(text.lower())), mapped=False)


def _is_named_for_a_part(entry: DrugEntry) -> bool:
    """As a bag of saline with potassium may be, and Ringer's solution is not."""
    parts = {name.lower() for part in entry.parts for name in _whole_names(part)}
    return len(entry.parts) > 1 and any(name.lower() in parts for name in _whole_names(entry))


def map_allergy(entry: DrugEntry) -> Meaning:
    """Ingredients where the allergen is a known drug, else its words, for the safety check to read."""
    if entry.parts:  # The substances of its reactions.
        meanings = [map_allergy(one) for one in (entry._replace(parts=()), *entry.parts)]
        return Meaning(tuple(code for one in meanings for code in one.codes))
    names = _whole_names(entry)
    codes = [code for code in entry.codes if code]
    said = {text: meaning_of("allergy", text) for text in (*names, *codes)}
    # "Drug allergy" is the last resort, since the other words may say which drug.
    plain = [_ALLERGY_WORDING.sub("", name) for name in names if not said[name]]
    by_name = [resolve(name) for name in plain]
    drug = _best(by_name, [resolve(code) for code in codes if not said[code]])
    if not (drug and (drug.ingredients or drug.members)):  # A named drug outweighs a code for "none".
        if "none" in said.values():
            return Meaning()
        if {"says nothing of drugs", "unknown"} & set(said.values()):
            return Meaning(drop=Reason.NOT_USED)
    found = list(drug.ingredients or [drug.input] * bool(drug.members)) if drug else []
    # The words beside a code may reach further: "amoxicillin", and "all beta-lactams".
    found += [one.input for one in by_name if one.members or not set(one.ingredients) <= set(found)]
    found = found or [name for name in plain if read_allergy(name).allergens] or [*plain, *names, *codes][:1]
    pieces = dict.fromkeys(piece for words in found for piece in _pieces(words))
    return Meaning(tuple((piece, None) for piece in pieces)) if pieces else NOTHING


def _whole_names(entry: DrugEntry) -> list[str]:
    """Never cut short, since a second drug may be named at the very end."""
    return [name for text in entry.names if (name := display_name(text, longest=None))]


def _pieces(words: str) -> list[str]:
    """Text that is too long for a patient file, in parts."""
    return [words] if len(words) <= LONGEST_TEXT else wrap(words, LONGEST_TEXT, break_on_hyphens=False)


def leaves_allergies_unknown(entry: DrugEntry) -> bool:
    """Whether the record says that nobody asked."""
    return any(
        meaning_of("allergy", display_name(text)) == "unknown" for text in (*entry.names, *entry.codes)
    )


def read_route(field: str | None) -> Route | None:
    if field and field.startswith("snomed:"):
        return next((route for route, facts in route_table().items() if facts.snomed == field[7:]), None)
    if field and field.startswith("omop:"):
        field = meaning_of("route", field)
    return find_route(field) if field else None


def _best(by_name: list[Drug], by_code: list[Drug]) -> Drug | None:
    """A name before a code, which may be of a stand-in product; and either before a class."""
    understood = [drug for drug in (*by_name, *by_code) if drug.complete]
    best = min(understood, key=lambda drug: drug.kind is DrugKind.CLASS, default=None)
    if best and best.kind is DrugKind.DRUG and best.route is None:
        # The name "timolol" does not say what its code may: that these are eye drops.
        return next((one for one in understood if one.route and one.ingredients == best.ingredients), best)
    return best


def _ingredients(drug: Drug) -> list[str]:
    route = drug.route or drug.usual_route
    if route is Route.ORAL and all(
        resolve(name).usual_route is Route.OROMUCOSAL for name in drug.ingredients
    ):
        route = Route.OROMUCOSAL  # Order fields say "oral" of a mouthwash.
    return [f"{name} {route}" if route and not route.systemic else name for name in drug.ingredients]


def _classes(drug: Drug, level: Level) -> list[str]:
    """A combination's own class where it has one, else the usual class of each ingredient."""
    codes = drug.atc[:1]
    if len(drug.ingredients) > 1:
        apart = [resolve(name, drug.route or drug.usual_route).atc for name in drug.ingredients]
        if not codes or any(codes[0] in own for own in apart):
            codes = tuple(own[0] if own else "" for own in apart)
    elif drug.kind is DrugKind.CLASS:
        codes = drug.atc
    classes = {at_level(code, int(level[-1])) for code in codes}
    if None in classes or (drug.kind is DrugKind.CLASS and len(classes) > 1):
        return []
    return sorted(f"atc:{code}" for code in classes)


def merged(parts: list[Meaning]) -> Meaning:
    drugs = [part for part in parts if part.drop is None]
    if not drugs:
        return _CARRIER if _CARRIER in parts else NOTHING
    codes = tuple(dict.fromkeys(code for part in drugs for code in part.codes))
    return Meaning(codes, mapped=all(part.mapped for part in drugs))
