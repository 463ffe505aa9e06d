"""Every term that may stand in an order string, and cutting a string into such terms."""

import re
import unicodedata
from collections.abc import Iterator
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from rxlucid.core.forms import form_spellings
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.routes import Route, route_spellings
from rxlucid.core.units import unit_spellings
from rxlucid.drugs import catalog
from rxlucid.drugs.catalog import DRUG_DATA, Entry

LONGEST_TERM = 8  # Words.
SHORTEST_RESPACED = 7  # Letters. "Co amoxiclav" is a name, but "as a" is not ASA.
_WORD = re.compile(r"[^\W\d_]+|\d+(?:[.,]\d+)*")
_PUNCTUATION = b" -/.,'()#&"


class Role(StrEnum):
    DRUG = "drug"
    CLASS = "class"
    NOT_A_DRUG = "not_a_drug"
    NUMBER = "number"
    DOSING = "dosing"  # A unit, form or route.
    SALT = "salt"
    UNKNOWN = "unknown"
    # The roles of order_words.tsv:
    AND = "and"
    ASIDE = "aside"  # "for", "avoid": a drug named after it is not part of the order.
    COMPANY = "company"
    DERIVES = "derives"  # "antagonist", "level": the drug before it is not what is meant.
    ENDING = "ending"  # "itis", "tion": a word that ends so is no drug.
    FREE = "free"
    IDIOM = "idiom"  # "Gel cap", "ear infection": its words name no form or route.
    IN = "in"
    LIVE = "live"
    OR = "or"
    PART = "part"  # "Root", "extract": after anything but a drug, it is of some other herb.
    PLAIN = "plain"
    PLUS = "plus"  # It joins two drugs, or hints at a second one.
    PURPOSE = "purpose"  # "Itch", "Sleep": after a brand, it may name a product with other ingredients.
    SUFFIX = "suffix"  # "D", "PM", "Cold": after a name, it stands for one more ingredient.
    USE = "use"  # The route before it is one, also after "for".
    VACCINE = "vaccine"
    WITHOUT = "without"


class Term(NamedTuple):
    role: Role
    spelling: str
    entry: Entry | None = None
    label: str = ""  # Of a class or a non-drug.
    is_brand: bool = False
    acts_as: str = ""  # The safety class of a fluid or feed that interacts.

    @property
    def route(self) -> Route | None:
        """The route that the name implies, which the tables write as `Timoptic@ophthalmic`."""
        route = self.spelling.partition("@")[2]
        return Route(route) if route else None


class Mention(NamedTuple):
    """A term where it stands in a string."""

    term: Term
    text: str
    gap: str  # The spaces and punctuation before it.
    start: int

    @property
    def role(self) -> Role:
        return self.term.role

    @property
    def ingredients(self) -> tuple[str, ...]:
        return self.term.entry.ingredients if self.term.entry else ()

    def read_as(self, role: Role) -> "Mention":
        return self._replace(term=Term(role, self.text))


def fold(text: str) -> str:
    """Lower case, without accents, apostrophes, trade marks or invisible characters."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", re.sub("[™’´]", "", text).replace("β", "beta "))
        text = "".join(one for one in parts if unicodedata.category(one) not in ("Mn", "Cf"))
    return text.casefold().replace("'", "")


def name_key(name: str) -> str:
    """What all spellings of a name share: `Co-Amoxiclav` and `co amoxiclav` are `coamoxiclav`."""
    return "".join(_WORD.findall(fold(name)))


def table_key(spelling: str) -> str:
    """`name_key` for the plain spellings of the tables, which is several times quicker."""
    return spelling.partition("@")[0].lower().encode().translate(None, _PUNCTUATION).decode()


def table_terms() -> Iterator[Term]:
    """The terms of the tables. Of two with one key, the later wins."""
    classes = [
        Term(Role.CLASS, name, None, row["class"])
        for row in read_rows(DRUG_DATA / "class_words.tsv")
        for name in (row["class"], *listed(row["other_names"]))
    ]
    yield from (term._replace(spelling=term.spelling.removesuffix("s")) for term in classes)
    yield from (Term(Role.SALT, row["salt"]) for row in read_rows(DRUG_DATA / "salts.tsv"))
    for row in read_rows(DRUG_DATA / "order_words.tsv"):
        role = Role(row["role"])
        yield from (Term(role, spelling) for spelling in listed(row["words"]))
    for row in read_rows(DRUG_DATA / "not_drugs.tsv"):
        for name in listed(row["names"]):
            yield Term(Role.NOT_A_DRUG, name, label=row["sort"], acts_as=row["acts_as"])
    yield from classes
    drug = Role.DRUG
    for name, entry in catalog.ingredients().items():
        yield Term(drug, name, entry)
    for entry in (*catalog.ingredients().values(), *catalog.products()):
        for name in listed(entry.other_names):
            yield Term(drug, name, entry)
        for name in listed(entry.brands):
            yield Term(drug, name, entry, "", True)


@cache
def terms() -> dict[str, Term]:
    dosing = (Term(Role.DOSING, one) for one in (*unit_spellings(), *form_spellings(), *route_spellings()))
    return {table_key(fold(term.spelling)): term for term in dosing} | {
        table_key(term.spelling): term for term in table_terms()
    }


@cache
def _endings() -> tuple[str, ...]:
    ending = Role.ENDING
    return tuple(key for key, term in terms().items() if term.role is ending)


def mentions(text: str) -> list[Mention]:
    """Cut folded text into terms, taking the longest at each place."""
    known, units, words = terms(), unit_spellings(), list(_WORD.finditer(text))
    spelt = [word[0] for word in words]
    found: list[Mention] = []
    position = end = 0
    while position < len(words):
        key, start = spelt[position], words[position].start()
        length, term = 1, known.get(key) or _stray_term(key)
        # The "mg" of "10 mg oxide" is a unit; that of "Mg oxide" is magnesium.
        if not (key in units and found and found[-1].role is Role.NUMBER):
            for count, word in enumerate(spelt[position + 1 : position + LONGEST_TERM], start=2):
                key += word
                if key in known and _holds_together(text, words[position:], count, known[key]):
                    length, term = count, known[key]
        position += length
        gap, end = text[end:start], words[position - 1].end()
        found.append(Mention(term, text[start:end], gap, start))
    return found


def _stray_term(word: str) -> Term:
    """For a word that the tables lack."""
    role = Role.NUMBER if word[0].isdigit() else Role.PLAIN if word.endswith(_endings()) else Role.UNKNOWN
    return Term(role, word)


def _holds_together(text: str, words: list[re.Match[str]], length: int, term: Term) -> bool:
    """Whether several words that spell a term when joined really are that term."""
    span = text[words[0].start() : words[length - 1].end()]
    parts = [word[0] for word in words[:length]]
    if parts[-1].isdigit() and span[-len(parts[-1]) - 1] == " " and _is_amount(text, words[length - 1 :]):
        return False  # "Tylenol 3 times a day", "vitamin D 2 drops".
    if "#" in term.spelling and "#" not in span and not term.is_brand:
        return False  # "APAP 3 PO" counts tablets.
    if parts == _WORD.findall(term.spelling.partition("@")[0].lower().replace("'", "")):
        return True
    if span in route_spellings():  # "s/c" shares its term with "sc".
        return True
    if not re.fullmatch(r"[\w .-]+", span) or span[0].isdigit():
        return False
    return len("".join(parts)) >= SHORTEST_RESPACED or " " not in span


def _is_amount(text: str, words: list[re.Match[str]]) -> bool:
    """Whether the number that the words start with measures or counts what follows it."""
    if len(words) < 2 or text[words[0].end() : words[1].start()].strip():
        return False
    number, word = words[0][0], words[1][0]
    unit = unit_spellings().get(word)
    if unit and unit.kind != "count":
        return True
    return len(number) == 1 and word.isalpha() and word not in route_spellings()
