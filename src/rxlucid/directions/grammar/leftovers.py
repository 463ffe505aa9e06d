"""A second try for a direction whose dose and schedule are clear, but whose last words found no place.

The words are kept as they were written, in their order and where they stood, so nothing in them is joined to
another part. They can hold no amount and no schedule, and the steps take nothing from them.
"""

from collections.abc import Collection
from itertools import pairwise

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.carried import COUNTED, GIVES, MAKES_STEP, as_remark, terms_of
from rxlucid.directions.grammar.matcher import Phrase, Role
from rxlucid.directions.grammar.sentences import (
    LONGEST_REMARK,
    MARKS,
    end_of_words,
    says_when,
    sentences_of,
)
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.lexicon import Terms

_OF_THE_DOSE = {
    *MAKES_STEP,
    *COUNTED,
    Role.DURATION,
    Role.ROUTE,
    Role.SITE,
    Role.DEVICE,
    Role.LIMIT,
    Role.TOTAL,
}
_NEVER_IN_WORDS = {
    Role.LIMIT,
    Role.SCALE,
    Role.PAUSE,
    Role.CHANGE,
    Role.ENDING,
    Role.DIVIDED,
    Role.OWN_CONDITION,
}
_CONTENT = (
    *("ADVICE", "CARE", "NOUN", "CONDITION", "DRUG", "SUPPLY", "REMARK", "GLUCOSE", "SCALE", "REFILL"),
    *("WORD", "ADJ", "PURPOSE", "BODY", "MOUTH", "EYE", "EAR", "NOSE", "FOOD", "DRINK", "HOW", "DEVICE"),
    *("QUANTITY", "VERB"),
)
_CUT_SHORT = (
    *("a", "the", "and", "or", "to", "of", "in", "at", "for", "by", "from", "with", "via", "as", "if"),
    *("until", "per", "but", "no", "not", "except", "each", "according", "then", "may", "within", "plus"),
    *("COMPARE", "slash", "hyphen", "colon", "about", "atleast", "onto"),
)
_OPENS_REMARK = ("ADVICE", "CARE", "REMARK", "not", "stop", "hold", "keep", "leave", "may", "please")
_JOINS_ON = ("or", "plus", "also", "then", "except", "NUMBER", "slash", "upto", "alternate", "start")
_SAYS_WHEN = ("DAYPART", "AMPM", "MEAL", "tea", "CLOCK", "PRN", "now", "today", "single", "SAME", "MOMENT")
_CHANGES = ("CHANGE", "reduce", "double", "extra", "more", "repeat", "pause", "continue", "divided", "off")


def keep_leftovers(phrases: list[Phrase], doubted: Collection[Phrase], locale: str) -> list[Phrase] | None:
    """The phrases with each doubted stretch made one; None where any of them cannot be."""
    kept: list[Phrase] = []
    is_begun = False
    for sentence in sentences_of(phrases):
        first = next((place for place, one in enumerate(sentence) if one in doubted), None)
        if first is not None:
            start, end = _clause_start(sentence, first), end_of_words(sentence)
            if not (
                start < end <= start + LONGEST_REMARK and (is_begun or any(map(says_when, sentence[:start])))
            ):
                return None
            joined = _joined(sentence, start, end, locale)
            if joined is None:
                return None
            sentence = joined
        is_begun = is_begun or any(map(says_when, sentence))
        kept += sentence
    return kept


def _is_of_the_dose(phrase: Phrase) -> bool:
    is_occasion = phrase.role is Role.MOMENT and (
        phrase.value.slot or phrase.value.nature in ("meals", "now")
    )
    return bool(is_occasion) or phrase.role in _OF_THE_DOSE or not phrase.terms


def _clause_start(sentence: list[Phrase], doubted: int) -> int:
    """The first word whose reach can take in the doubted one: all since the dose's last own phrase."""
    start = doubted
    while start > max(doubted - LONGEST_REMARK, 0) and not _is_of_the_dose(sentence[start - 1]):
        if sentence[start].role is Role.SUPPLY:
            break
        if _opens_remark(sentence, start) and not any(map(_reaches_on, sentence[:start])):
            break
        start -= 1
    while start < doubted and sentence[start].role in MARKS:
        start += 1
    return start


def _reaches_on(phrase: Phrase) -> bool:
    return phrase.role in (Role.NOTE, Role.SUPPLY) or has(phrase.terms[:1], "if")


def _opens_remark(sentence: list[Phrase], start: int) -> bool:
    terms = terms_of(sentence[start : start + 2])
    opener = terms[1:2] if has(terms[:1], "and", "but") else terms[:1]
    is_order = has(opener, "VERB") and sentence[start - 1].role in MARKS and not opener[0].text.endswith("ed")
    # With no mark before it, a lone word can end the phrase before: "with omeprazole cover".
    starts_afresh = sentence[start - 1].role in MARKS or len(sentence[start].terms) > 1
    return (
        (is_order or has(opener, *_OPENS_REMARK)) and starts_afresh and sentence[start].role is not Role.HOW
    )


def _joined(sentence: list[Phrase], start: int, end: int, locale: str) -> list[Phrase] | None:
    stretch = sentence[start:end]
    terms = terms_of(stretch)
    if stretch[0].role is Role.SUPPLY:
        supply = _as_supply(stretch, locale)
        return [*sentence[:start], supply, *sentence[end:]] if supply else None
    if not _is_whole(stretch, terms) or not (
        remark := as_remark(stretch, sentence[end : end + 1], False, locale)
    ):
        return None
    before, after = sentence[:start], sentence[end + (len(remark.terms) > len(terms)) :]
    is_sentence = all(one.role in MARKS for one in before)
    if is_sentence:
        return None if _is_stray_detail(terms) else [*before, remark, *after]
    if _may_time_the_dose(terms) or any(one.role in (Role.SUPPLY, Role.NOTE) for one in before):
        return None
    if _opens_remark(sentence, start):
        return [*before, remark, *after]
    names_another = has(terms[:2], "DRUG") and not has(terms[:1], "with", "on", "REL", "if")
    if (
        remark.value.varies
        or not any(one.role in (Role.PROBLEM, Role.NOTE, Role.TRAILING) for one in stretch)
        or any(one.role in _OF_THE_DOSE for one in stretch)
        or names_another
        or _counts_days(terms)
        or has(terms, *GIVES, *_CHANGES, "FORM", "stop", "hold", "not")
    ):
        return None
    is_bare_reason = stretch[0].role is Role.REASON and not has(terms[:1], "for", "to", "PURPOSE", "reduce")
    return [*before, Phrase(Role.TRAILING, "for " * is_bare_reason + remark.value.text, remark.terms), *after]


def _as_supply(stretch: list[Phrase], locale: str) -> Phrase | None:
    """28 days' supply only until reviewed."""
    rest = terms_of(stretch[1:])
    remark = as_remark(stretch[1:], [], False, locale) if _is_whole(stretch, rest) else None
    if remark is None or has(rest, *GIVES, "stop", "hold", *_SAYS_WHEN) or _may_time_the_dose(rest):
        return None
    gap = "" if has(rest[:1], "comma", "colon") else " "
    return Phrase(Role.SUPPLY, f"{stretch[0].value}{gap}{remark.value.text}", terms_of(stretch))


def _is_whole(stretch: list[Phrase], terms: Terms) -> bool:
    """Whether the words say something, and are not cut short."""
    return (
        bool(terms)
        and has(terms, *_CONTENT)
        and not has(terms[:1], *_JOINS_ON)
        and not has(terms[-1:], *_CUT_SHORT)
        and all(
            one.value[0] is Cause.UNPLACED_WORDS
            if one.role is Role.PROBLEM
            else one.role not in _NEVER_IN_WORDS
            for one in stretch
        )
    )


def _is_stray_detail(terms: Terms) -> bool:
    """ "Patient takes it at night" and a lone "If dizzy" are about the dose, and have to be read."""
    if has(terms[:1], "if"):
        return not has(terms[1:], "ADVICE", "CARE", "stop", "hold", "not", *GIVES)
    return len(terms) < 2 or (has(terms, "DAYPART", "AMPM") and not has(terms, "if", "not", "may"))


def _may_time_the_dose(terms: Terms) -> bool:
    lasts = any(
        word.kind in ("for", "x") and count.kind in ("NUMBER", "a", "UK_SPAN", "upto")
        for word, count in pairwise(terms)
    )
    return has(terms, *_SAYS_WHEN, "MEALS", "PERIODLY", "WEEKDAY", "every", "UK_SPAN") or (
        lasts and _counts_days(terms)
    )


def _counts_days(terms: Terms) -> bool:
    return any(
        term.kind in ("PERIOD", "d") and term.value not in ("second", "minute", "hour") for term in terms
    )
