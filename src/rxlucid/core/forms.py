"""Dose forms, and the form, route and strengths that a product's name states."""

import re
from functools import cache
from typing import NamedTuple

from rxlucid.core.knowledge import CORE_DATA, listed, read_rows, spelling_key
from rxlucid.core.routes import Route, route_spellings
from rxlucid.core.units import unit_spellings

LONGEST_TERM = 3  # Words.
LONGEST_NAME = 1000  # Characters; what lies beyond is not searched.
_DOTTED = re.compile(r"\b[a-z](?:\.[a-z]\b)+")  # "i.v.", "p.r.n."


class Form(NamedTuple):
    name: str
    unit: str | None  # What "take 1" counts, where the form settles it.
    verb: str | None
    usual_route: Route | None
    routes: frozenset[Route]  # Every route that the form allows; empty for any.
    units: frozenset[str]  # The counts and volumes in which it can be measured out.
    spellings: tuple[str, ...]


class Strength(NamedTuple):
    """`25 mg/5 mL` is (25, "mg", 5, "mL"); `500 mg` and `0.5%` have no `per_unit`."""

    value: float
    unit: str
    per_value: float = 1
    per_unit: str | None = None


class Product(NamedTuple):
    form: str | None
    route: Route | None  # The one stated, else the form's usual one.
    route_stated: bool
    strengths: tuple[Strength, ...]  # Pack sizes such as `5 mL vial` are not strengths.
    rest: str  # The lower-case words that are none of these: mostly the drug's name.


@cache
def form_table() -> dict[str, Form]:
    return {
        row["form"]: Form(
            row["form"],
            row["unit"] or None,
            row["verb"] or None,
            Route(row["usual_route"]) if row["usual_route"] else None,
            frozenset(map(Route, listed(row["routes"]))),
            frozenset(listed(row["units"])),
            tuple(listed(row["spellings"])),
        )
        for row in read_rows(CORE_DATA / "forms.tsv")
    }


@cache
def form_spellings() -> dict[str, Form]:
    return {spelling: form for form in form_table().values() for spelling in form.spellings}


def find_form(field: str) -> Form | None:
    """The form that a whole field names (`TAB`, `Oral Solution`), or None."""
    return form_spellings().get(spelling_key(field))


@cache
def _strength_pattern() -> re.Pattern[str]:
    def any_of(*kinds: str) -> str:
        spellings = [spelling for spelling, unit in unit_spellings().items() if unit.kind in kinds]
        return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))

    number = r"(?:\d{1,3}(?:,\d{3})+|\d*[.,]\d+|\d+)"
    amount = any_of("mass", "activity", "equivalents", "moles", "percent", "volume")
    per = any_of("mass", "volume", "count")
    return re.compile(
        rf"(?<![\w.,])({number}(?:\s?[-/]\s?{number}){{0,3}})\s*({amount})(?![a-z])"
        rf"(?:\s*(?:/|per\b|in\b)\s*({number})?\s*({per}|hours?|hrs?|h|day)(?![a-z]))?"
    )


@cache
def _word_pattern() -> re.Pattern[str]:
    slashed = "|".join(re.escape(spelling) for spelling in route_spellings() if "/" in spelling)
    return re.compile(rf"(?:{slashed})\b|[^\W_]+")


def _number(text: str) -> float:
    thousands = re.fullmatch(r"[1-9]\d{0,2}(,\d{3})+", text.strip())
    return float(text.replace(",", "" if thousands else "."))


def _strengths(match: re.Match[str]) -> list[Strength]:
    values, unit_word, per_value, per_word = match.groups()
    units = unit_spellings()
    unit, per = units[unit_word], units.get(per_word)
    if unit.kind == "volume":
        return []
    amounts = [_number(value) for value in re.split("[-/]", values)]
    if per_word is None:
        return [Strength(amount, unit.name) for amount in amounts]
    size = _number(per_value or "1")
    if per and per.kind == "mass" and per.name != "g" and per_value:  # `5 mg/325 mg` is two drugs.
        return [*(Strength(amount, unit.name) for amount in amounts), Strength(size, per.name)]
    per_unit = per.name if per else "day" if per_word == "day" else "hour"
    return [Strength(amount, unit.name, size, per_unit) for amount in amounts]


def read_product(name: str) -> Product:
    """Find form, route and strengths in a name such as `Timolol 0.5% eye drops`."""
    text = _DOTTED.sub(lambda letters: letters[0].replace(".", ""), name[:LONGEST_NAME].lower())
    strengths = [one for match in _strength_pattern().finditer(text) for one in _strengths(match)]
    words = _word_pattern().findall(_strength_pattern().sub(" ", text))
    forms, routes, rest = _terms(words)
    route = next((one for one in routes if one is not Route.INJECTION), routes[0] if routes else None)
    if Route.INHALED in routes:  # `Oral inhalation` goes to the lungs.
        route = Route.INHALED
    # A form that suits the stated route wins, and then one that says more than `solution` does.
    form = max(forms, key=lambda one: (route in one.routes, bool(one.routes)), default=None)
    if form and form.name == "injection" and route and route not in form.routes:  # An eye-drop vial.
        form = form_table()["solution"]
    return Product(
        form.name if form else None,
        route or (form.usual_route if form else None),
        route is not None,
        tuple(dict.fromkeys(strengths)),
        " ".join(rest),
    )


def _terms(words: list[str]) -> tuple[list[Form], list[Route], list[str]]:
    """The forms and routes among a name's words, longest term first, and the words left over."""
    not_routes = _name_words()
    forms, routes, rest = [], [], []
    position = 0
    while position < len(words):
        for length in range(min(LONGEST_TERM, len(words) - position), 0, -1):
            term = " ".join(words[position : position + length])
            form = form_spellings().get(term)
            route = None if term in not_routes else route_spellings().get(term)
            if form or route:
                break
        if form:
            forms.append(form)
            route = route or (route_spellings().get(words[position]) if length > 1 else None)
        if route:
            routes.append(route)
        if not form and not route:
            rest.append(words[position])
        position += length
    return forms, routes, rest


@cache
def _name_words() -> frozenset[str]:
    return frozenset(row["word"] for row in read_rows(CORE_DATA / "not_routes.tsv"))
