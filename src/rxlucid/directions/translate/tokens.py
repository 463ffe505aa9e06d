"""Text to the words that a network reads and writes, and back."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from pydantic import BaseModel

from rxlucid.directions.grammar import parse
from rxlucid.directions.scanner import scan

LONGEST_SOURCE, LONGEST_DRUG = 150, 12  # In words.
GLUE = "‿"  # Marks a side with no space, so that any label can be put together again.
DRUG_END = "<direction>"

_TOKEN = re.compile(r"\d{1,3}(?:,\d{3})+(?!\d)|\d+(?:[.:/]\d+)*(?:st|nd|rd|th)?|[^\W\d_]+|\S")
_THOUSANDS = re.compile(r"\d{1,3}(?:,\d{3})+")
Case = Literal["sentence", "upper", "lower"]

scanned = lru_cache(maxsize=16)(scan)  # The checks and the last stage look at one label in turn.


class Source(NamedTuple):
    """The drug's words and then the direction's, each with the grammar's tags for it."""

    words: tuple[str, ...]
    kinds: tuple[str, ...]
    roles: tuple[str, ...]


@lru_cache(maxsize=50_000)
def _plain_words(text: str) -> tuple[str, ...]:
    return tuple(_ungrouped(token) for token in _TOKEN.findall(text.lower()))


def _ungrouped(token: str) -> str:
    return token.replace(",", "") if _THOUSANDS.fullmatch(token) else token


def read_source(text: str, drug: str | None = None, locale: str = "us") -> Source:
    """The scanner spells out shorthand and joins numbers, so that `i tab`, `1 (one) tablet` are one input."""
    tagged = [(word, "product", "product") for word in _plain_words(drug or "")[:LONGEST_DRUG]]
    tagged.append((DRUG_END, DRUG_END, DRUG_END))
    tagged += [
        (word, term.kind, phrase.role.value)
        for phrase in parse(*scanned(text, locale), locale)
        for term in phrase.terms
        for word in _plain_words(term.text)
    ]
    return Source(*zip(*tagged, strict=True))


def _written_words(text: str) -> list[str]:
    words: list[str] = []
    end = -1
    for match in _TOKEN.finditer(text):
        token = _ungrouped(match[0])
        if match.start() == end:
            if not token[0].isalnum():
                token = GLUE + token
            elif words[-1][-1].isalnum():
                words.append(GLUE)
            else:
                words[-1] += GLUE
        words.append(token)
        end = match.end()
    return words


def label_words(text: str) -> list[str]:
    return _written_words(text.lower())


class Spelling(BaseModel):
    """How a pharmacy writes words down, which the networks then need not learn."""

    case: Case = "sentence"
    capitals: dict[str, str] = {}  # mL, Monday
    thousands: bool = True  # 1,000 rather than 1000.

    def write(self, words: Sequence[str]) -> str:
        text = re.sub(f" ?{GLUE} ?", "", " ".join(map(self._word, words)))
        return self.in_case(text)

    def in_case(self, text: str) -> str:
        if self.case == "sentence":
            return re.sub(r"(?:^|(?<=[.!?] ))[a-z]", lambda letter: letter[0].upper(), text)
        return text.upper() if self.case == "upper" else text.lower()

    def _word(self, word: str) -> str:
        if self.thousands and 3 < len(word) < 13 and word.isdecimal() and word[0] != "0":
            return f"{int(word):,}"
        return self.capitals.get(word, word)


def learn_spelling(labels: Sequence[str], known: Iterable[str]) -> Spelling:
    """Only `known` words are kept, so that a rare name never enters a model."""
    forms: dict[str, Counter[str]] = defaultdict(Counter)
    for label in labels:
        for sentence in re.split(r"[.!?] ", label) if not label.isupper() else ():
            for word in _written_words(sentence)[1:]:
                forms[word.lower()][word] += 1
    usual = {word: forms[word].most_common(1)[0][0] for word in known if word in forms}
    capitals = {word: form for word, form in usual.items() if form != word}
    everything = "\n".join(labels)
    thousands = len(_THOUSANDS.findall(everything)) >= len(re.findall(r"\b[1-9]\d{3,}\b", everything))
    sample = [(label_words(label), label) for label in labels[:: len(labels) // 1000 + 1]]
    spellings = (Spelling(case=case, capitals=capitals, thousands=thousands) for case in get_args(Case))
    return max(spellings, key=lambda one: sum(one.write(words) == label for words, label in sample))
