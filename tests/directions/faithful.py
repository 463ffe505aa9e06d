"""What a label lost, cut or moved, found by comparing its words with the source's and by no rule."""

import re
from itertools import pairwise

from rxlucid.directions.scanner import scan
from rxlucid.directions.words import PROSE

CARRIED = PROSE | {"EYE", "EAR", "NOSE", "FOOD", "MEAL", "MEALS", "DRINK", "GLUCOSE", "SCALE", "cycle"}
THINGS = {"NOUN", "CONDITION", "BODY", "DRUG", "ADJ", "GLUCOSE"}
OBJECTS = THINGS | {"the", "a", "NUMBER", "COUNT", "DEVICE", "FORM", "MOUTH", "EYE", "EAR", "SCALE"}
OBJECTS |= {"weight", "reading"}
# A word of the first kinds can also be said by one of the second.
EQUIVALENTS = [
    ({"not", "no", "max", "mdd"}, {"not", "no", "max", "except", "upto", "REMARK"}),
    ({"except"}, {"except", "WEEKDAY"}),
    ({"PRN"}, {"PRN"}),
    ({"DAYPART", "AMPM"}, {"DAYPART", "AMPM", "SAME", "MOMENT"}),
    ({"SIDE", "SIDED"}, {"SIDE", "each"}),
    ({"DIRECTED", "ud"}, {"DIRECTED"}),
    ({"REL"}, {"intervals", "then", "thereafter"}),
    ({"until"}, {"to"}),
    ({"if"}, {"WEEKDAY"}),
    ({"HOW", "STANDING", "MOMENT", "stop"}, set()),
]
# "Usual" after "back to", and "nasal" beside a nostril, say nothing more; "replace" becomes "change".
REDUNDANT = {"usual", "nasal", "replace"}


def _has(label, words):
    return (
        re.search(rf"(?<![a-z]){re.escape(words.lower())}", label.replace("/", " or "))
        or words.lower() in label
    )


def _lost(terms, label, kinds):
    for term in terms:
        others = next((then for first, then in EQUIVALENTS if term.kind in first), None)
        is_owed = (term.kind in CARRIED and term.text not in REDUNDANT) or (
            others is not None and not others & kinds
        )
        if is_owed and not _has(label, term.text.replace("/", " or ").removeprefix("while ")):
            yield "lost", term.text


def _parted(terms, label):
    for place, (one, other) in enumerate(pairwise(terms)):
        pair = f"{one.text} {other.text}"
        if _has(label, pair):
            continue
        has_object = any(term.kind in OBJECTS for term in terms[place + 2 : place + 3])
        can_be_noun = other.kind == "CARE" or other.value == "noun"
        if (
            one.kind in THINGS - {"BODY"}
            and can_be_noun
            and not has_object
            and _has(label, f"{one.text}. {other.text}")
        ):
            yield "cut", pair
        if one.kind in THINGS and other.kind == "COUNT" and _has(label, f"the {other.text}"):
            yield "moved", pair
        is_numbered = one.kind == "NUMBER" and terms[place - 1].kind == "PERIOD"
        if other.kind == "of" and (one.kind in CARRIED or is_numbered) and not _has(label, f"{one.text} of"):
            yield "moved", pair


def faults(source, locale, result):
    """Each fault as its kind and its words."""
    terms, label = scan(source, locale)[0], result.text.lower()
    kinds = {term.kind for term in scan(result.text, locale)[0]}
    return [*_lost(terms, label, kinds), *_parted(terms, label)]
