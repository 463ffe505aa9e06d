"""From text to terms. Every word of the source goes into exactly one."""

import re
from functools import lru_cache

from rxlucid.directions.lexicon import Term, Terms, lexicon, longest_match
from rxlucid.directions.numbers import figure_term, join_numbers
from rxlucid.directions.words import Word, can_be_name, chunk_words, derived_kind

_MOST_CHUNKS = 100_000
_chunks: dict[str, dict[str, tuple[str, ...]]] = {"us": {}, "uk": {}}


def scan(text: str, locale: str) -> tuple[Terms, str]:
    """The terms of a direction, and their kinds as a string with one character a term."""
    known = _chunks[locale]
    words: list[str] = []
    for chunk in text.split():
        found = known.get(chunk)
        if found is None:
            if len(known) > _MOST_CHUNKS:
                known.clear()
            found = known[chunk] = tuple([word.text for word in chunk_words(chunk, locale)])
        words += found

    root = lexicon(locale)
    first_words = root.following
    terms: list[Term] = []
    end = 0
    for place, following in enumerate([*words[1:], ""] if words else ()):
        if place < end:
            continue
        node = first_words.get(words[place])
        match = node.terms if node else ()
        if node and following in node.following:
            match, end = longest_match(root, words, place)
        if not match and (match := _unlisted(words[place], locale))[0].kind == "UNKNOWN":
            match = _as_name(words, place, terms, locale) or match
        terms += match

    codes = "".join([term.code for term in terms])
    joined = join_numbers(terms, codes)
    return tuple(joined), codes if joined is terms else "".join([term.code for term in joined])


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
