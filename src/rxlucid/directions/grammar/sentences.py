"""Keeping a later sentence whole, where taking it apart could join its pieces to the wrong thing.

The rules see a few terms at a time, and a step has one place for each kind of phrase. So in "1 daily. Take
in the evening if drowsy", the evening and the condition would both go to the dose. Such a sentence, and one
that the rules read only in part, becomes one remark in its own order and words.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.carried import (
    COUNTED,
    GIVES,
    MAKES_STEP,
    NEVER_CARRIED,
    as_remark,
    is_dose_for_a_case,
    is_history,
    terms_of,
)
from rxlucid.directions.grammar.matcher import Phrase, Role
from rxlucid.directions.grammar.shared import Note, has, wording

LONGEST_REMARK = 40  # Phrases. It keeps the time linear.
MARKS = frozenset({Role.COMMA, Role.FULL_STOP})
_SAYS_WHEN = frozenset({Role.FREQUENCY, Role.OD, Role.MOMENT, Role.WEEKDAYS, Role.NEED, Role.DOSING_DAYS})
STANDS_ALONE = frozenset({Role.LIMIT, Role.SUPPLY, Role.SCALE, Role.ENDING})
_TIMES_A_TASK = frozenset({Role.FREQUENCY, Role.WEEKDAYS, Role.MOMENT, Role.AND, Role.CONDITION})
_SAYS_HOW_LONG = frozenset({Role.CONDITION, Role.ONLY, Role.COMMA, Role.NOTE})
_WHOLE = frozenset({Role.NOTE, Role.LIMIT, Role.SUPPLY})
_SETS_APART = MARKS | {Role.NOTE, Role.PROBLEM}
_DESCRIBES = frozenset(
    {
        Role.MOMENT,
        Role.HOW,
        Role.DEVICE,
        Role.SITE,
        Role.ROUTE,
        Role.REASON,
        Role.CONDITION,
        Role.SOME_DAYS,
        Role.DURATION,
    }
)
_ANY_SITE = re.compile(r"the affected area\S*$")  # It rules no place out.

_SUBJECTS = ("ADVICE", "CARE", "NOUN", "CONDITION", "DRUG", "SUPPLY", "REMARK", "GLUCOSE", "SCALE", "REFILL")
_OF_SUPPLY = frozenset(
    {
        "NUMBER",
        "NOUN",
        "ADJ",
        "SUPPLY",
        "FORM",
        "COUNT",
        "DEVICE",
        "PERIOD",
        "is",
        "for",
        "and",
        "a",
        "the",
        "of",
        "to",
        "comma",
    }
)
_JOINS_ON = ("or", "and", "plus", "then", "only", "except", "NUMBER", "slash", "upto", "alternate")
_CONTINUES = ("for", "with", "in", "on", "at", "to", "REL", "until", "from", "of", "per", "as", "but")


def ends_plainly(phrases: list[Phrase]) -> bool:
    """Whether all that is set apart is one remark, ceiling or note to the pharmacy at the end."""
    return (
        len(phrases) > 2
        and phrases[-1].role in _WHOLE
        and _SETS_APART.isdisjoint([one.role for one in phrases[:-2]])
        and phrases[-2].role in MARKS
    )


def keep_sentences(phrases: list[Phrase], locale: str) -> list[Phrase]:
    """The phrases, with each stretch that has to stay whole made one remark."""
    kept: list[Phrase] = []
    steps, begun = 0, None  # `begun` is where the first phrase that says when stands.
    for sentence in sentences_of(phrases):
        is_later = begun is not None
        if not is_later:
            begun = next((place for place, one in enumerate(sentence) if says_when(one)), None)
        if begun is not None:
            sentence = _regrouped(sentence, 0 if is_later else begun + 1, steps, locale)
        steps += _count_steps(sentence)
        kept += sentence
    return kept


def sentences_of(phrases: list[Phrase]) -> Iterator[list[Phrase]]:
    start = 0
    for end, phrase in enumerate(phrases, start=1):
        if phrase.role is Role.FULL_STOP or end == len(phrases):
            yield phrases[start:end]
            start = end


def says_when(phrase: Phrase) -> bool:
    return phrase.role in _SAYS_WHEN or phrase.role is Role.DURATION or has(phrase.terms[:1], "DIRECTED")


def _count_steps(phrases: list[Phrase]) -> int:
    roles = [phrase.role for phrase in phrases]
    return max(roles.count(Role.DOSE), 2 * (Role.THEN in roles or Role.CHANGE in roles))


def end_of_words(sentence: list[Phrase]) -> int:
    """Where it ends, but for its last marks and the ceilings and notes to the pharmacy that they set off."""
    end = len(sentence)
    while end and (
        sentence[end - 1].role in MARKS
        or (sentence[end - 1].role in STANDS_ALONE and end > 1 and sentence[end - 2].role in MARKS)
    ):
        end -= 1
    return end


def _regrouped(sentence: list[Phrase], earliest: int, steps: int, locale: str) -> list[Phrase]:
    """Try the whole of a later sentence, and then what follows each mark in it."""
    end, last = end_of_words(sentence), len(sentence) - (sentence[-1].role is Role.FULL_STOP)
    unread = next((place for place in range(end) if sentence[place].role is Role.PROBLEM), None)
    earliest = max(earliest, end - LONGEST_REMARK)
    for start in range(earliest, end if unread is None else unread + 1):
        opens = start == 0 or sentence[start - 1].role in MARKS
        phrase = sentence[start]
        if opens and (supply := _as_supply(sentence[start:last])):
            return [*sentence[:start], supply, *sentence[last:]]
        if phrase.role in MARKS or not phrase.terms or not (opens or _opens_remark(phrase)):
            continue
        stretch = sentence[start:end]
        if _is_another_task(stretch, steps + _count_steps(sentence[:start])):
            return [
                *sentence[:start],
                Phrase(Role.NOTE, Note(wording(terms_of(stretch)), closed=True), terms_of(stretch)),
                *sentence[end:],
            ]
        if unread is None:
            wanted = _would_be_misjoined(stretch, start == 0, steps + _count_steps(sentence[:start]))
        else:
            wanted = _can_be_rescued(stretch, start == 0)
        if wanted and (remark := as_remark(stretch, sentence[end : end + 1], unread is None, locale)):
            after = end + (remark.terms[-1] is not _last_term(stretch))
            return [*sentence[:start], remark, *sentence[after:]]
        if phrase.role is Role.NOTE and has(phrase.terms, "if", "not", "no"):
            break  # What follows may be within its reach, so it cannot be cut off.
    return sentence


def _as_supply(stretch: list[Phrase]) -> Phrase | None:
    """In "dispense 2 twin packs, 1 for school", no number is a dose."""
    if len(stretch) < 2 or not has(stretch[0].terms[:1], "QUANTITY", "hash"):
        return None
    terms = terms_of(stretch)
    is_read = not any(one.role in (Role.PROBLEM, Role.DOSE) for one in stretch) and not (
        stretch[-1].role is Role.DURATION and stretch[-2].role is Role.SUPPLY
    )
    if is_read or any(term.kind not in _OF_SUPPLY for term in terms[1:]):
        return None
    return Phrase(
        Role.SUPPLY, f"{'dispense' if terms[0].kind == 'hash' else terms[0].text} {wording(terms[1:])}", terms
    )


def _last_term(phrases: list[Phrase]) -> object:
    return next(phrase.terms[-1] for phrase in reversed(phrases) if phrase.terms)


def _opens_remark(phrase: Phrase) -> bool:
    return phrase.role is Role.NOTE and has(phrase.terms[:1], "ADVICE", "not", "stop", "hold")


def _narrows(phrase: Phrase) -> bool:
    """Whether it can limit the rest of its sentence: "if drowsy", "on the face", "before surgery"."""
    if phrase.role is Role.CONDITION:
        return has(phrase.terms[:1], "if")
    if phrase.role is Role.SITE:
        return not _ANY_SITE.search(phrase.value.text)
    return phrase.role is Role.SOME_DAYS or _is_moment(phrase, "event")


def _is_moment(phrase: Phrase, *natures: str) -> bool:
    return phrase.role is Role.MOMENT and phrase.value.nature in natures


def _is_another_task(stretch: list[Phrase], steps: int) -> bool:
    """In "1 daily, check your blood pressure twice a week", the schedule is the check's."""
    opener, *others = stretch
    is_task = (
        opener.role is Role.NOTE and has(opener.terms[:1], "ADVICE") and not has(opener.terms, *GIVES, "if")
    ) or (opener.role is Role.VERB and opener.value.startswith("test") and steps > 0)
    return (
        is_task
        and bool(others)
        and all(one.role in _TIMES_A_TASK for one in others)
        and not has(terms_of(stretch), *NEVER_CARRIED, "open", "close")
        and (opener.role is Role.VERB or any(one.role is Role.FREQUENCY for one in others))
    )


def _would_be_misjoined(stretch: list[Phrase], is_sentence: bool, steps: int) -> bool:
    roles, opener = {phrase.role for phrase in stretch}, stretch[0]
    if not roles.isdisjoint(STANDS_ALONE):
        return False
    if opener.role is Role.MAY and Role.DOSE in roles and steps:
        # "May take 2 if needed" does not say whether they are extra, or instead.
        is_step = {Role.ALSO, Role.NEED} <= roles or not roles.isdisjoint({Role.THEN, Role.CHANGE})
        return not is_step and not any(one.role is Role.MOMENT and one.value.slot for one in stretch)
    if opener.role is Role.MAY and roles.isdisjoint({Role.VERB, *MAKES_STEP}):
        return len(stretch) > 1  # "may turn stools black"
    if steps and is_dose_for_a_case(stretch):
        return True
    if [one.role for one in stretch] == [Role.ALSO, Role.VERB, Role.SITE, Role.MOMENT] and stretch[
        -1
    ].value.slot:
        return False  # "Also apply to the back at night" is a step.
    parts = [one for one in stretch if one.role in _DESCRIBES]
    if not roles.isdisjoint(MAKES_STEP | COUNTED):
        return False
    if has(opener.terms[:1], "if") and opener.role is Role.CONDITION and Role.NOTE in roles:
        return True  # "..., if no relief may repeat"
    if opener.role is Role.HOW and has(opener.terms[:1], "VERB") and not opener.terms[0].text.endswith("ed"):
        return True  # "..., dissolve in water before taking"
    if (is_sentence or Role.ONLY in roles) and has(opener.terms[:1], "STANDING") and roles <= _SAYS_HOW_LONG:
        return True  # "Short term use only."
    if opener.role is Role.REASON and len(stretch) == 2 and _is_moment(stretch[1], "now"):
        return True  # "..., kidney tests in 2 weeks"
    if opener.role is Role.REASON and Role.NOTE in roles:
        is_subject = stretch[1].role is Role.NOTE and has(opener.terms[:1], "CONDITION", "GLUCOSE")
        if is_sentence or is_subject:
            return True  # "Allergy: penicillin"; "cholesterol check due in June"
    if opener.role is Role.NOTE:  # "Avoid dairy, for 7 days"; "do not crush, chew or split"
        runs_on = len(stretch) > 1 and stretch[1] in parts and not opener.value.closed
        forbids = has(opener.terms[:1], "not", "no") and Role.VERB in roles
        explains = opener.value.loose and Role.REASON in roles  # "hospital drug, for information"
        return (
            runs_on
            or forbids
            or explains
            or (is_sentence and not roles <= MARKS | {Role.NOTE, Role.COURTESY})
        )
    if (
        steps > 1 and parts and Role.DURATION not in roles
    ):  # It is about every step, and would go to the last.
        is_manner = all(one.role is Role.HOW or _is_moment(one, "food", "meals") for one in parts)
        return is_sentence or is_manner or opener.role is Role.VERB or has(opener.terms[:1], "start")
    if opener.role is Role.SITE and not opener.value.route and _narrows(opener) and Role.DURATION in roles:
        return True  # "..., face 5 days only"
    return (is_sentence or Role.VERB in roles) and len(parts) > 1 and any(map(_narrows, parts))


def _can_be_rescued(stretch: list[Phrase], is_sentence: bool) -> bool:
    """Whether words that the rules left over are a remark, and no piece of the direction gone astray."""
    terms = terms_of(stretch)
    if any(one.role in (Role.LIMIT, Role.SCALE) for one in stretch) or any(
        one.role is Role.PROBLEM and one.value[0] in (Cause.CONFLICT, Cause.IMPLAUSIBLE) for one in stretch
    ):
        return False
    if len(terms) < 2 or terms[0].kind in _JOINS_ON or (not is_sentence and terms[0].kind in _CONTINUES):
        return False
    if terms[0].kind == "if" and not has(terms, "ADVICE", "CARE", "stop", "hold", "not", *GIVES):
        return False
    names_one_dose = any(
        term.kind in ("ORDINAL", "ADJ", "DAYPART", "next") and after.kind == "dose"
        for term, after in pairwise(terms)
    )
    gives_a_time = has(terms, "DAYPART", "AMPM") and has(terms, "take", "apply")
    if gives_a_time and not (names_one_dose or has(terms, "if", "not", "may")):
        return False  # "Patient takes it at night"
    return names_one_dose or is_history(terms) or has(terms, *_SUBJECTS, "PURPOSE", "may")
