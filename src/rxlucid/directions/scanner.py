"""From text to terms. Every word of the source goes into exactly one."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from itertools import count

from rxlucid.directions.lexicon import Term, Terms, lexicon, longest_match
from rxlucid.directions.numbers import figure_term, join_numbers
from rxlucid.directions.words import Word, can_be_name, chunk_words, derived_kind

_MOST_CHUNKS = 100_000  # All is forgotten after so many new ones.
_TITLES = (["dr"], ["dr", "."])  # They wait for a name.


class _Waiting(dict[str, tuple[Terms, str, "_Waiting"]]):
    """Words that can still begin a longer phrase.

    Each next piece of text leads to the terms that it completes, their kinds, and the words that wait then.
    """

    def __init__(self, words: tuple[str, ...], locale: str) -> None:
        self.words, self.locale = words, locale

    def __missing__(self, chunk: str) -> tuple[Terms, str, "_Waiting"]:
        if next(_chunks_read) % _MOST_CHUNKS == 0:
            _waiting.cache_clear()
        words = [*self.words, *(word.text for word in chunk_words(chunk, self.locale))]
        terms, end = _settled_terms(words, self.locale, is_last=not chunk)
        self[chunk] = found = terms, _codes(terms), _waiting(tuple(words[end:]), self.locale)
        return found


_waiting = cache(_Waiting)
_chunks_read = count(1)


def scan(text: str, locale: str) -> tuple[Terms, str]:
    """The terms of a direction, and their kinds as a string with one character a term."""
    terms: list[Term] = []
    codes, waiting = "", _waiting((), locale)
    for chunk in [*text.split(), ""]:  # The empty one ends the wait.
        found, kinds, waiting = waiting[chunk]
        terms += found
        codes += kinds
    joined = join_numbers(terms, codes)
    return tuple(joined), codes if joined is terms else _codes(joined)


def _codes(terms: Iterable[Term]) -> str:
    return "".join([term.code for term in terms])


def _settled_terms(words: list[str], locale: str, is_last: bool) -> tuple[Terms, int]:
    """The terms that no later word can change, and how many words they take."""
    terms: list[Term] = []
    place = 0
    while place < len(words):
        match, end, is_open = longest_match(lexicon(locale), words, place)
        if not is_last and (is_open or words[place : place + 3] in _TITLES):
            break
        if not match and (match := _unlisted(words[place], locale))[0].kind == "UNKNOWN":
            match = _as_name(words, place, terms, locale) or match
        terms += match
        place = max(end, place + 1)
    return tuple(terms), place


def _as_name(words: list[str], place: int, terms: list[Term], locale: str) -> Terms:
    """An unknown word after "Dr" is a name. It takes in the full stop of "Dr.", which ends no sentence."""
    word, title = words[place], words[max(place - 2, 0) : place]
    has_stop = title == ["dr", "."]
    is_titled = has_stop or title[-1:] == ["dr"]
    if not (is_titled and can_be_name(word, locale)):
        return ()
    if has_stop:
        terms.pop()
    return (_name(word, 1 + has_stop),)


@lru_cache(maxsize=1000)
def _name(word: str, width: int) -> Term:
    return Term("NOUN", None, word.capitalize(), width)


@lru_cache(maxsize=50_000)
def _unlisted(word: str, locale: str) -> Terms:
    if re.search("[0-9]", word):
        return (figure_term(word),)
    return (Term(derived_kind(word, locale) or "UNKNOWN", None, word),)


def placed_words(text: str, locale: str) -> list[Word]:
    """The words that `scan` reads, each with its place in the text."""
    return [
        Word(word.text, chunk.start() + word.start, chunk.start() + word.end, word.typed)
        for chunk in re.finditer(r"\S+", text)
        for word in chunk_words(chunk[0], locale)
    ]


def word_places(text: str, locale: str) -> list[tuple[int, int]]:
    """Only their starts and ends, which each direction under review needs."""
    places: list[tuple[int, int]] = []
    offset = 0
    for chunk in text.split():
        offset = text.index(chunk, offset)
        for _, start, end, _ in chunk_words(chunk, locale):
            places.append((offset + start, offset + end))
        offset += len(chunk)
    return places
