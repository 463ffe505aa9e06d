"""Reading an allergy as a chart records it: "PCN (rash)", "sulfa drugs", "Keflex, codeine", "NKDA"."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import groupby, pairwise
from typing import NamedTuple, TypeVar

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs import catalog, names
from rxlucid.drugs.alerts import NotADrugAllergy, Unchecked, with_near
from rxlucid.drugs.classes import members_named
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.identify import LONGEST_TEXT
from rxlucid.drugs.lexicon import Role, fold, name_key, terms
from rxlucid.drugs.order_text import read_order
from rxlucid.drugs.properties import SAFETY_DATA, drug_classes, implied, terms_by_any_route

Words = tuple[str, ...]
Meaning = TypeVar("Meaning")

WHOLE_CLASS = "class:"  # In a rule, `class:statins` is an allergy recorded as the class, and not as a member.
_LONGEST_MISSPELT = 3  # Words.
_LONGEST_UNIT = 3  # Letters, as in mcg.
_CODE = re.compile(r"\s*(atc|rxnorm|rxcui|ndc|omop|snomed)\s*:\s*[\w*-]+\s*", re.IGNORECASE)
_CLAUSE_END = re.compile(r"\b(and|or)\b|[,;/&+|()\[\]\n\t]|(?<!\d):|:(?!\d)|\s-+\s|\.\s|\b(?:but|except)\b")
_YEAR_OR_AGE = re.compile(r"(?:19|20)?\d\ds?|\d")
_WORD = re.compile(r"[^\W_]+(?:\.\d+)?")


class Allergen(NamedTuple):
    name: str
    is_class: bool
    covers: frozenset[str]  # A drug with any of these terms is the allergen, or a member of it.
    terms: tuple[str, ...]  # What cross-reactions know it by.
    misspelt: str = ""  # The words that it is a guess at.


@dataclass(frozen=True, slots=True, eq=False)
class Allergy:
    """One entry of an allergy list. With no allergens and nothing unchecked, it says that there are none."""

    input: str
    allergens: tuple[Allergen, ...]
    unchecked: Unchecked | None


@dataclass
class _Reading:
    allergens: list[Allergen] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    substances: list[str] = field(default_factory=list)
    near: list[str] = field(default_factory=list)
    clauses: list[Words] = field(default_factory=list)  # The words of each that could be names.
    says_none: bool = False

    def take(self, drug: Drug) -> None:
        for name in drug.ingredients:
            self.allergens.append(Allergen(name, False, frozenset([name]), terms_by_any_route(name)))
        if drug.members:
            shared = dict.fromkeys(term for name in drug.members for term in terms_by_any_route(name))
            self.allergens.append(Allergen(drug.name, True, frozenset(drug.members), tuple(shared)))
        if drug.leftover or not (drug.ingredients or drug.members):
            self.unread.extend(drug.leftover or [drug.input])
            self.near.extend(drug.near)

    def take_class(self, name: str) -> None:
        label = drug_classes()[name].label
        # The class of that name in the drug table also holds members that no interaction rule needs.
        covers = frozenset([name, *members_named(label)])
        self.allergens.append(Allergen(label, True, covers, (*implied([name]), WHOLE_CLASS + name)))


def read_allergy(text: str) -> Allergy:
    reading = _Reading()
    if len(text) > LONGEST_TEXT or _CODE.fullmatch(text):
        reading.take(names.resolve(text))
    else:
        _read_clauses(text, reading)
    return Allergy(text, tuple(dict.fromkeys(reading.allergens)), _unchecked(text, reading))


def class_named(text: str) -> str | None:
    """The class of the safety tables that has just this name."""
    return _class_names().get(_stems(_words(text)))


def substance_names() -> list[str]:
    """The foods, pollens and the like that are understood as allergens."""
    return sorted({name for role, name in _phrases().values() if role == "substance"})


def _read_clauses(text: str, reading: _Reading) -> None:
    pieces = [None, *_CLAUSE_END.split(fold(text))]
    clauses = [_words(clause or "") for clause in pieces[1::2]]
    is_tolerated = False
    for joiner, clause, following in zip(pieces[::2], clauses, [*clauses[1:], ()], strict=True):
        # In "tolerates Keflex and sulfa (rash)", the reaction ends what is tolerated.
        goes_on = is_tolerated and bool(joiner) and not _starts_with_reaction(following)
        is_tolerated = _read_clause(clause, reading, goes_on)
    if reading.allergens:
        reading.unread = [word for word in reading.unread if not _YEAR_OR_AGE.fullmatch(word)]
    if reading.unread:  # Some names hold a comma, a bracket or a word that we pass over: "rho(D) globulin".
        whole = names.resolve(text)
        if whole.complete and whole.ingredients and not any(map(_is_aside, _words(text))):
            reading.unread.clear()
            reading.take(whole)
    if reading.unread:
        _guess_misspelt(_words(text), reading)


def _guess_misspelt(words: Words, reading: _Reading) -> None:
    """Screen also for what the unread words are nearly the name of. They stay unread."""
    from rxlucid.drugs.misspellings import meant_by

    unread = {word for word in _words(" ".join(reading.unread)) if word not in terms()}
    named = {one.name for one in reading.allergens}
    for length in range(1, _LONGEST_MISSPELT + 1):
        for span in zip(*(words[start:] for start in range(length)), strict=False):
            guess = _Reading()
            # Among other words, one that is nearly a brand is mostly itself: "entered in error".
            is_alone = span in reading.clauses
            for name in [] if unread.isdisjoint(span) else meant_by("".join(span), brands=is_alone):
                _read_names(_words(name), guess)
            reading.allergens += [
                one._replace(misspelt=" ".join(span)) for one in guess.allergens if one.name not in named
            ]
            named.update(one.name for one in guess.allergens)


def _read_clause(words: Words, reading: _Reading, goes_on_tolerated: bool) -> bool:
    """Read one clause, and say whether it ends among drugs that the patient tolerates."""
    if not goes_on_tolerated and _is_one_name(words):
        _read_names(words, reading)  # Every word of "fish oil" or "hepatitis B vaccine" counts.
        return False
    scanned = [(phrase, *(meaning or ("", ""))) for phrase, meaning in _scan(words, _phrases())]
    roles = [role for _, role, _ in scanned]
    end = _start_of_tolerated(roles, goes_on_tolerated)
    tolerated = groupby(scanned[end:], key=lambda one: one[1] == "further")
    if any(_names_several(tuple(one[0][0] for one in some if not one[1])) for _, some in tolerated):
        end = len(roles)  # "Can take Tylenol instead of ibuprofen".
    kept: list[str] = []
    general: list[str] = []
    for phrase, role, name in scanned[:end]:
        if role == "none":
            reading.says_none = True
        elif role == "substance":
            reading.substances.append(name)
            reading.allergens.append(Allergen(name, False, frozenset(), (name,)))
        elif role == "general":
            general.extend(phrase)
        elif not role:
            kept.extend(phrase)
    # "Quinolone antibiotics" are quinolones, not all antibiotics.
    reading.clauses.append(tuple(word for word in kept if word.isalpha() and len(word) > _LONGEST_UNIT))
    if kept or general:
        _read_names(tuple(kept or general), reading)
    return end < len(roles)


def _start_of_tolerated(roles: list[str], goes_on: bool) -> int:
    """Where the drugs that are tolerated start. In doubt, none is."""
    if not (goes_on or "tolerated" in roles):
        return len(roles)
    start = 0 if goes_on else roles.index("tolerated")
    # "Tolerates Keflex with no rash" holds; "not ok with codeine" and "tolerates Keflex sulfa rash" do not.
    holds = "negation" not in roles[:start] and all(
        (role == "negation") == (following in ("complaint", "reaction"))
        for role, following in pairwise(["", *roles[start:], ""])
    )
    return start if holds else len(roles)


def _starts_with_reaction(words: Words) -> bool:
    _, meaning = next(_scan(words, _phrases()), ((), None))
    return meaning is not None and meaning[0] == "reaction"


def _names_several(words: Words) -> bool:
    reading = _Reading()
    if words:
        _read_names(words, reading)
    named = tuple(sorted({one.name for one in reading.allergens}))
    is_one_product = named in catalog.combinations() and not reading.unread
    return len(named) > 1 and not is_one_product


def _read_names(words: Words, reading: _Reading) -> None:
    if name := _class_names().get(_stems(words)):
        reading.take_class(name)
        return
    whole = names.resolve(" ".join(words))
    if whole.complete and whole.kind is DrugKind.DRUG and not any(map(_is_aside, words)):
        reading.take(whole)
        # In an order, the class of "Keflex cephalosporins" is a remark. Here it is an allergen too.
        for one in read_order(" ".join(words)).classes if len(words) > 1 else ():
            if name := class_named(one.text):
                reading.take_class(name)
        return
    rest: list[str] = []
    for phrase, name in _scan(words, _class_names()):
        if name:
            reading.take_class(name)
        elif not _is_aside(phrase[0]):
            rest.extend(phrase)
    if rest:
        reading.take(names.resolve(" ".join(rest)))


def _is_one_name(words: Words) -> bool:
    """Of a class or a drug. Most allergies are told without the lexicon, which takes long to load."""
    name = " ".join(words)
    if _stems(words) in _class_names() or name in catalog.ingredients():
        return True
    term = terms().get(name_key(name))
    return term is not None and term.role is Role.DRUG


def _is_aside(word: str) -> bool:
    """Whether the reader of orders would pass over what follows this word, which here may be an allergen."""
    return word in _aside_words()


def _scan(words: Words, phrases: Mapping[Words, Meaning]) -> Iterator[tuple[Words, Meaning | None]]:
    """The words cut into the longest known phrases, and single words that start none."""
    stems, start, longest = _stems(words), 0, max(map(len, phrases))
    while start < len(words):
        ends = range(min(len(words), start + longest), start, -1)
        end = next((end for end in ends if stems[start:end] in phrases), start + 1)
        yield words[start:end], phrases.get(stems[start:end])
        start = end


def _unchecked(text: str, reading: _Reading) -> Unchecked | None:
    if reading.unread:
        why = f"{' '.join(reading.unread)!r} was not understood as an allergy"
        if guesses := ", ".join(dict.fromkeys(one.name for one in reading.allergens if one.misspelt)):
            return Unchecked(text, f"{why}, and was screened as a misspelling of {guesses}: confirm it")
        return Unchecked(text, with_near(why, tuple(dict.fromkeys(reading.near))))
    if reading.substances:
        return NotADrugAllergy(text)
    if reading.allergens or reading.says_none:
        return None
    return Unchecked(text, "names no drug or class that the patient is allergic to")


def _words(text: str) -> Words:
    return tuple(_WORD.findall(fold(text)))


def _stems(words: Words) -> Words:
    return tuple(word.removesuffix("s") for word in words)


@cache
def _class_names() -> dict[Words, str]:
    return {
        _stems(_words(spelling)): name
        for name, group in drug_classes().items()
        for spelling in (name, group.label, *group.other_names)
    }


@cache
def _phrases() -> dict[Words, tuple[str, str]]:
    """The role of each phrase that is not a drug, and the first phrase of its row."""
    rows = [(row["role"], listed(row["words"])) for row in read_rows(SAFETY_DATA / "allergy_words.tsv")]
    phrases = {_stems(_words(phrase)): (role, row[0]) for role, row in rows for phrase in row}
    # The name of a class keeps its words: "contrast media", "birth control pills".
    return {name: ("", "") for name in _class_names() if len(name) > 1} | phrases


@cache
def _aside_words() -> frozenset[str]:
    rows = read_rows(SAFETY_DATA.parent / "order_words.tsv")
    return frozenset(word for row in rows if row["role"] == "aside" for word in listed(row["words"]))
