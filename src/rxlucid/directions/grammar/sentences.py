"""Keeping a later sentence whole, where taking it apart could join its pieces to the wrong thing.

The rules see a few terms at a time, and a step has one place for each kind of phrase. So in "1 daily. Take
in the evening if drowsy", the evening and the condition would both go to the dose. Such a sentence, and one
that the rules read only in part, becomes one remark in its own order and words.
"""

from collections.abc import Iterator
from itertools import pairwise

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.matcher import Phrase, Role
from rxlucid.directions.grammar.shared import Note, direction_of_change, has, wording
from rxlucid.directions.lexicon import Number, Term, Terms

LONGEST_REMARK = 40  # Phrases. It keeps the time linear.
_MARKS = frozenset({Role.COMMA, Role.FULL_STOP})
_SAYS_WHEN = frozenset({Role.FREQUENCY, Role.OD, Role.MOMENT, Role.WEEKDAYS, Role.NEED, Role.DOSING_DAYS})
_MAKES_STEP = frozenset({Role.DOSE, Role.THEN, Role.CHANGE, Role.PAUSE})
_STANDS_ALONE = frozenset({Role.LIMIT, Role.SUPPLY, Role.SCALE, Role.ENDING})
_WHOLE = frozenset({Role.NOTE, Role.LIMIT, Role.SUPPLY})
_SETS_APART = _MARKS | {Role.NOTE, Role.PROBLEM}
_COUNTED = frozenset({Role.FREQUENCY, Role.OD, Role.DOSING_DAYS, Role.WEEKDAYS, Role.NEED})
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

# Shorthand that only a rule can put into words, and words that always need a person.
_NEVER_CARRIED = (
    *("UNKNOWN", "AMBIGUOUS", "RISK", "SIDED", "INITIAL", "SPOON", "UK_SPAN", "MULTIPLE", "REDUNDANT"),
    *("od", "qd", "cc", "ud", "x", "max", "mdd", "hash", "equals", "no_route", "point"),
)
_SUBJECTS = ("ADVICE", "CARE", "NOUN", "CONDITION", "DRUG", "SUPPLY", "REMARK", "GLUCOSE", "SCALE", "REFILL")
_SCHEDULE = ("FREQUENCY", "PERIODLY", "hourly", "every", "times", "alternate", "WEEKDAY", "otherdays")
_GIVES = ("take", "apply", "VERB", "dose", "COUNT", "continue", "ROUTE")
_VARIES = ("CHANGE", "reduce", "double", "extra", "more", "repeat", "except", "upto", "pause", "then")
_NOT_AN_AMOUNT = ("PERIOD", "MEASURE", "WEIGHT", "AMPM", "oclock", "VESSEL", "SUPPLY", "REFILL", "MONTH")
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
_SETS_OFF = ("comma", "dash", "colon", "open", "or", "and", "if", "PERIOD", "d")
_JOINS_ON = ("or", "and", "plus", "then", "only", "except", "NUMBER", "slash", "upto", "alternate")
_CONTINUES = ("for", "with", "in", "on", "at", "to", "REL", "until", "from", "of", "per", "as", "but")


def ends_plainly(phrases: list[Phrase]) -> bool:
    """Whether all that is set apart is one remark, ceiling or note to the pharmacy at the end."""
    return (
        len(phrases) > 2
        and phrases[-1].role in _WHOLE
        and _SETS_APART.isdisjoint([one.role for one in phrases[:-2]])
        and phrases[-2].role in _MARKS
    )


def keep_sentences(phrases: list[Phrase], locale: str) -> list[Phrase]:
    """The phrases, with each stretch that has to stay whole made one remark."""
    kept: list[Phrase] = []
    steps, begun = 0, None  # `begun` is where the first phrase that says when stands.
    for sentence in _sentences(phrases):
        is_later = begun is not None
        if not is_later:
            begun = next((place for place, one in enumerate(sentence) if _says_when(one)), None)
        if begun is not None:
            sentence = _regrouped(sentence, 0 if is_later else begun + 1, steps, locale)
        steps += _count_steps(sentence)
        kept += sentence
    return kept


def _sentences(phrases: list[Phrase]) -> Iterator[list[Phrase]]:
    start = 0
    for end, phrase in enumerate(phrases, start=1):
        if phrase.role is Role.FULL_STOP or end == len(phrases):
            yield phrases[start:end]
            start = end


def _says_when(phrase: Phrase) -> bool:
    return phrase.role in _SAYS_WHEN or phrase.role is Role.DURATION or has(phrase.terms[:1], "DIRECTED")


def _count_steps(phrases: list[Phrase]) -> int:
    roles = [phrase.role for phrase in phrases]
    return max(roles.count(Role.DOSE), 2 * (Role.THEN in roles or Role.CHANGE in roles))


def _regrouped(sentence: list[Phrase], earliest: int, steps: int, locale: str) -> list[Phrase]:
    """Try the whole of a later sentence, and then what follows each mark in it."""
    end = len(sentence)
    last = end - (sentence[-1].role is Role.FULL_STOP)
    while end and (
        sentence[end - 1].role in _MARKS
        or (sentence[end - 1].role in _STANDS_ALONE and end > 1 and sentence[end - 2].role in _MARKS)
    ):
        end -= 1
    unread = next((place for place in range(end) if sentence[place].role is Role.PROBLEM), None)
    earliest = max(earliest, end - LONGEST_REMARK)
    for start in range(earliest, end if unread is None else unread + 1):
        opens = start == 0 or sentence[start - 1].role in _MARKS
        phrase = sentence[start]
        if opens and (supply := _as_supply(sentence[start:last])):
            return [*sentence[:start], supply, *sentence[last:]]
        if phrase.role in _MARKS or not phrase.terms or not (opens or _opens_remark(phrase)):
            continue
        stretch = sentence[start:end]
        if unread is None:
            wanted = _would_be_misjoined(stretch, start == 0, steps + _count_steps(sentence[:start]))
        else:
            wanted = _can_be_rescued(stretch, start == 0)
        if wanted and (remark := _as_remark(stretch, sentence[end : end + 1], unread is None, locale)):
            after = end + (remark.terms[-1] is not _last_term(stretch))
            return [*sentence[:start], remark, *sentence[after:]]
        if phrase.role is Role.NOTE and has(phrase.terms, "if", "not", "no"):
            break  # What follows may be within its reach, so it cannot be cut off.
    return sentence


def _as_supply(stretch: list[Phrase]) -> Phrase | None:
    """In "dispense 2 twin packs, 1 for school", no number is a dose."""
    if len(stretch) < 2 or not has(stretch[0].terms[:1], "QUANTITY", "hash"):
        return None
    terms = _terms(stretch)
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
    return phrase.role in (Role.SOME_DAYS, Role.SITE) or _is_moment(phrase, "event")


def _is_moment(phrase: Phrase, *natures: str) -> bool:
    return phrase.role is Role.MOMENT and phrase.value.nature in natures


def _is_dose_for_a_case(stretch: list[Phrase]) -> bool:
    """ "In an attack take up to 10 puffs" is neither a step beside the first, nor one after it."""
    roles = [phrase.role for phrase in stretch]
    return (
        roles[0] in (Role.CONDITION, Role.REASON)
        and has(stretch[0].terms[:1], "if", "in", "for")
        and roles.count(Role.DOSE) == 1
        and {Role.ALSO, Role.THEN, Role.CHANGE, Role.PAUSE, *_COUNTED}.isdisjoint(roles)
        and (Role.VERB in roles or has(stretch[roles.index(Role.DOSE)].terms, "upto"))
    )


def _would_be_misjoined(stretch: list[Phrase], is_sentence: bool, steps: int) -> bool:
    roles, opener = {phrase.role for phrase in stretch}, stretch[0]
    if not roles.isdisjoint(_STANDS_ALONE):
        return False
    if opener.role is Role.MAY and Role.DOSE in roles and steps:
        # "May take 2 if needed" does not say whether they are extra, or instead.
        return roles.isdisjoint({Role.ALSO, Role.THEN, Role.CHANGE}) and not any(
            one.role is Role.MOMENT and one.value.slot for one in stretch
        )
    if opener.role is Role.MAY and roles.isdisjoint({Role.VERB, *_MAKES_STEP}):
        return len(stretch) > 1  # "may turn stools black"
    if steps and _is_dose_for_a_case(stretch):
        return True
    parts = [one for one in stretch if one.role in _DESCRIBES]
    if not roles.isdisjoint(_MAKES_STEP | _COUNTED):
        return False
    if has(opener.terms[:1], "if") and opener.role is Role.CONDITION and Role.NOTE in roles:
        return True  # "..., if no relief may repeat"
    if opener.role is Role.HOW and has(opener.terms[:1], "VERB") and not opener.terms[0].text.endswith("ed"):
        return True  # "..., dissolve in water before taking"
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
            or (is_sentence and not roles <= _MARKS | {Role.NOTE, Role.COURTESY})
        )
    if (
        steps > 1 and parts and Role.DURATION not in roles
    ):  # It is about every step, and would go to the last.
        is_manner = all(one.role is Role.HOW or _is_moment(one, "food", "meals") for one in parts)
        return is_sentence or is_manner or opener.role is Role.VERB
    return (is_sentence or Role.VERB in roles) and len(parts) > 1 and any(map(_narrows, parts))


def _can_be_rescued(stretch: list[Phrase], is_sentence: bool) -> bool:
    """Whether words that the rules left over are a remark, and no piece of the direction gone astray."""
    terms = _terms(stretch)
    if any(one.role in (Role.LIMIT, Role.SCALE) for one in stretch) or any(
        one.role is Role.PROBLEM and one.value[0] in (Cause.CONFLICT, Cause.IMPLAUSIBLE) for one in stretch
    ):
        return False
    if len(terms) < 2 or terms[0].kind in _JOINS_ON or (not is_sentence and terms[0].kind in _CONTINUES):
        return False
    if terms[0].kind == "if" and not has(terms, "ADVICE", "CARE", "stop", "hold", "not", *_GIVES):
        return False
    names_one_dose = any(
        term.kind in ("ORDINAL", "ADJ", "DAYPART", "next") and after.kind == "dose"
        for term, after in pairwise(terms)
    )
    gives_a_time = has(terms, "DAYPART", "AMPM") and has(terms, "take", "apply")
    if gives_a_time and not (names_one_dose or has(terms, "if", "not", "may")):
        return False  # "Patient takes it at night"
    return names_one_dose or _is_history(terms) or has(terms, *_SUBJECTS, "PURPOSE", "may")


def _terms(phrases: list[Phrase]) -> Terms:
    return tuple(term for phrase in phrases for term in phrase.terms)


def _is_history(terms: Terms) -> bool:
    """Reduced from 40 mg; stop the metoprolol 25 mg."""
    if has(terms, "to", "now", "then", "and", "but", "comma", "take", "start", "if"):
        return False
    was_changed = any(
        term.kind in ("CHANGE", "REMARK") and term.text.endswith("ed") and after.kind == "from"
        for term, after in pairwise(terms)
    )
    return was_changed or (has(terms[:1], "stop", "replaces") and has(terms[1:3], "DRUG"))


def _has_amount(terms: Terms) -> bool:
    for place, term in enumerate(terms):
        if term.kind not in ("NUMBER", "SLASHED", "CODE"):
            continue
        before, after = terms[max(place - 1, 0) : place], terms[place + 1 : place + 2]
        counts_up = has(before, "COMPARE") or (has(before, "REL") and has(after, "dose", "COUNT"))
        is_number_of = has(before, "SCALE", "MONTH", "PERIOD", "GLUCOSE") and not has(after, "UNIT", "COUNT")
        if not (counts_up or is_number_of or has(after, *_NOT_AN_AMOUNT)):
            return True
    return False


def _has_stray_period(terms: Terms) -> bool:
    """With no count before it, "hr" can be the heart rate and "min" a minimum."""
    return any(
        term.kind in ("PERIOD", "d")
        and term.text in ("hours", "minutes", "days")
        and before.kind in _SETS_OFF
        for before, term in zip((*terms[:1], *terms), terms, strict=False)
    )


def _has_schedule(terms: Terms) -> bool:
    """Whether it can be saying how often this medicine is given."""
    if has(terms, "COMPARE") and has(terms, "ADVICE") and not has(terms, "take", "apply"):
        return False  # "Call if needed more than every 4 hours"
    is_about_another = has(terms[:1], "ADVICE", "PURPOSE", "NOUN") and not has(terms, *_GIVES, "to", "is")
    is_allowed = has(terms, "ADVICE", "CARE", "may")
    return (has(terms, *_SCHEDULE, "ONCE") and not is_about_another) or (has(terms, "PRN") and not is_allowed)


def _as_remark(stretch: list[Phrase], following: list[Phrase], is_read: bool, locale: str) -> Phrase | None:
    """One remark, unless it holds an amount or a schedule that would stand against the dose's own."""
    terms = _terms(stretch)
    depth = sum((term.kind == "open") - (term.kind == "close") for term in terms)
    if depth == 1 and following and has(following[0].terms, "close"):
        terms, depth = terms + following[0].terms, 0
    source, terms = terms, _with_spans_spelled(terms) if locale == "uk" else terms
    if _has_stray_period(terms):
        return None
    if depth or has(terms, *_NEVER_CARRIED) or (has(terms, "divided") and not has(terms, "not", "may")):
        return None
    varies = any(one.role is Role.NOTE and one.value.varies for one in stretch)
    if not _is_history(terms):
        is_optional = (
            has(terms[:2], "may", "if")
            or _is_dose_for_a_case(stretch)
            or (has(terms, "if") and has(terms[:1], *_GIVES))
        )
        # The rule that read a phrase has already judged the numbers in it.
        unjudged = (
            _terms([one for one in stretch if one.role in {Role.MAY, *_MAKES_STEP, *_COUNTED}])
            if is_read
            else terms
        )
        has_amount = _has_amount(_with_spans_spelled(unjudged))
        if _has_schedule(unjudged) or (has_amount and not is_optional):
            return None
        changes_days = has(terms, "hold", "stop", "continue", "take", "apply") and any(
            term.kind == "PERIOD" and term.value not in ("second", "minute", "hour") for term in terms
        )
        varies |= has_amount or changes_days or (not is_read and has(terms, *_VARIES))
    note = Note(wording(terms), closed=True, varies=varies, titrates=direction_of_change(terms))
    return Phrase(Role.NOTE, note, source)


def _with_spans_spelled(terms: Terms) -> Terms:
    """ "Review in 2/52" is in 2 weeks, but "due 3/12" can be a date."""
    spelled: list[Term] = []
    for before, term in zip((*terms[:1], *terms), terms, strict=False):
        if term.kind == "UK_SPAN" and (term.value[1] == "week" or before.kind in ("in", "for")):
            count, unit = term.value
            spelled += [Term("NUMBER", Number(count, count), str(count)), Term("PERIOD", unit, f"{unit}s")]
        else:
            spelled.append(term)
    return tuple(spelled)
