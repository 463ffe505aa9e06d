"""Whether an ingredient is an allergen, one of its class, or likely to cross-react with it."""

from functools import cache, lru_cache
from typing import Literal, NamedTuple

from rxlucid.drugs.alerts import Finding, Severity, sentence
from rxlucid.drugs.allergy_text import Allergen
from rxlucid.drugs.properties import classes_among, terms_by_any_route
from rxlucid.drugs.rules import RuleBook, read_rules

Match = Literal["ingredient", "class", "cross-reaction"]

_FORBIDDEN = Severity.CONTRAINDICATED.rank
_DO_NOT_GIVE = "Do not give it, unless the allergy has been reviewed and ruled out."
_SAME_CLASS_ADVICE = {
    Severity.CONTRAINDICATED.rank: _DO_NOT_GIVE,
    Severity.MAJOR.rank: "Prefer another class, or review the reaction and watch the first dose.",
    Severity.MODERATE.rank: "Cross-reaction is uncommon. Avoid it if the reaction was severe.",
    Severity.MINOR.rank: "Cross-reaction is unlikely. Ask about the earlier reaction.",
}


class Reaction(NamedTuple):
    match: Match
    finding: Finding


@lru_cache(maxsize=2**16)
def reaction(allergen: Allergen, ingredient: str) -> Reaction | None:
    found = _reaction(allergen, ingredient)
    if not (found and allergen.misspelt):
        return found
    effect = f"{found.finding.effect} This takes {allergen.misspelt!r} to mean {allergen.name}: confirm it."
    return found._replace(finding=found.finding._replace(effect=effect))


def _reaction(allergen: Allergen, ingredient: str) -> Reaction | None:
    terms = terms_by_any_route(ingredient)
    if not allergen.covers.isdisjoint(terms):
        effect = f"The patient is allergic to {allergen.name}"
        if allergen.is_class:
            effect = f"{effect}, and {ingredient} is one of them."
            return Reaction("class", Finding(_FORBIDDEN, effect, _DO_NOT_GIVE, rule="allergy-class"))
        return Reaction(
            "ingredient", Finding(_FORBIDDEN, f"{effect}.", _DO_NOT_GIVE, rule="allergy-ingredient")
        )
    found = _cross_reactions(allergen, ingredient, terms) + _same_class(allergen, ingredient, terms)
    return max(found, key=lambda one: (one.finding.rank, one.match == "class"), default=None)


def _same_class(allergen: Allergen, ingredient: str, terms: tuple[str, ...]) -> list[Reaction]:
    return [
        Reaction(
            "class" if group.allergy == _FORBIDDEN else "cross-reaction",
            Finding(
                group.allergy,
                f"The patient is allergic to {allergen.name}, and {ingredient} is of the {group.label} too.",
                _SAME_CLASS_ADVICE[group.allergy],
                rule=f"allergy-{name.replace('_', '-')}",
            ),
        )
        for name, group in classes_among(terms).items()
        if group.allergy and name in allergen.terms
    ]


def _cross_reactions(allergen: Allergen, ingredient: str, terms: tuple[str, ...]) -> list[Reaction]:
    book = cross_reaction_rules()
    found = []
    for rule in book.picked(book.sides(allergen.terms).first & book.sides(terms).second):
        effect, advice = (
            sentence(text.format(a=allergen.name, b=ingredient)) for text in (rule.effect, rule.advice)
        )
        effect = f"The patient is allergic to {allergen.name}. {effect}"
        found.append(Reaction("cross-reaction", Finding(rule.rank, effect, advice, rule=rule.name)))
    return found


@cache
def cross_reaction_rules() -> RuleBook:
    """Side `a` of each rule is the allergen, and side `b` the drug."""
    return RuleBook(read_rules("cross_reactions.tsv"))
