"""The paper's last stage: shorthand spelled out, numbers as digits, and a verb in front."""

from collections.abc import Iterator
from functools import cache

from rxlucid.directions.engine import read_direction
from rxlucid.directions.lexicon import Term, lexicon
from rxlucid.directions.scanner import placed_words
from rxlucid.directions.translate.tokens import scanned

_VERBS = frozenset({"take", "VERB", "CARE", "ADVICE"})


@cache
def _plain_words(locale: str) -> frozenset[str]:
    """The words that the lexicon itself explains others with."""
    words: set[str] = set()
    nodes = [lexicon(locale)]
    while nodes:
        node = nodes.pop()
        words.update(word for term in node.terms for word in term.text.lower().split())
        nodes += node.following.values()
    return frozenset(words)


def _stretches(text: str, locale: str) -> Iterator[tuple[int, int, list[str], list[Term]]]:
    """Each word or fixed phrase: its place, its words as typed, and the terms that it stands for."""
    words, position = placed_words(text, locale), 0
    groups: list[list[Term]] = []
    for term in scanned(text, locale)[0]:
        if term.width or not groups:
            groups.append([])
        groups[-1].append(term)
    for terms in groups:
        own = words[position : (position := position + sum(term.width for term in terms))]
        if own:
            yield own[0].start, own[-1].end, [word.typed or word.text for word in own], terms


def _is_shorthand(typed: list[str], locale: str) -> bool:
    """A lone letter always is, though the lexicon has some inside names such as H pylori."""
    words = [word for word in typed if word.isalpha()]
    return (len(typed) == 1 and len("".join(words)) == 1) or not _plain_words(locale).issuperset(words)


def _in_plain_words(written: str, typed: list[str], terms: list[Term], around: list[str], locale: str) -> str:
    before, kind, after, later = around
    plain = " ".join(term.text for term in terms)
    if kind == "NUMBER":  # "1 two times a day" must not become "1 2 times a day".
        return written if "NUMBER" in (before, after) or written.replace(",", "").isdigit() else plain
    if (kind, after) == ("x", "NUMBER") and later in ("PERIOD", "d"):
        return "for"
    return plain if plain.lower() != written.lower() and _is_shorthand(typed, locale) else written


def normalise(text: str, drug: str | None = None, locale: str = "us") -> str:
    stretches = list(_stretches(text, locale))
    kinds = ["", *(terms[0].kind for *_, terms in stretches), "", ""]
    plain, position = "", 0
    for place, (start, end, typed, terms) in enumerate(stretches):
        around, gap = kinds[place : place + 4], text[position:start]
        wording = _in_plain_words(text[start:end], typed, terms, around, locale)
        run_together = not gap and plain[-1:].isalnum() and wording[:1].isalnum()
        plain += (" " if run_together and "UNKNOWN" not in around[:2] else gap) + wording
        position = end
    plain = " ".join((plain + text[position:]).split())
    if kinds[1] == "NUMBER" and _VERBS.isdisjoint(kinds):
        steps = read_direction(text, locale, drug).steps
        plain = f"{steps[0].verb} {plain}" if steps and steps[0].verb else plain
    plain = plain[:1].upper() + plain[1:] + ("." if plain[-1:].isalnum() else "")
    return plain.upper() if text.isupper() else plain
