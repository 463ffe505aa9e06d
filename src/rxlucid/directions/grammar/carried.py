"""What can be carried over word for word: nothing that holds an amount or a schedule of the dose."""

from rxlucid.directions.grammar.matcher import Phrase, Role
from rxlucid.directions.grammar.shared import Note, direction_of_change, has, wording
from rxlucid.directions.lexicon import Number, Term, Terms

MAKES_STEP = frozenset({Role.DOSE, Role.THEN, Role.CHANGE, Role.PAUSE})
COUNTED = frozenset({Role.FREQUENCY, Role.OD, Role.DOSING_DAYS, Role.WEEKDAYS, Role.NEED})
# Shorthand that only a rule can put into words, and words that always need a person.
NEVER_CARRIED = (
    *("UNKNOWN", "AMBIGUOUS", "RISK", "SIDED", "INITIAL", "SPOON", "UK_SPAN", "MULTIPLE", "REDUNDANT"),
    *("od", "qd", "cc", "ud", "x", "max", "mdd", "hash", "equals", "no_route", "point", "mane"),
)
_SCHEDULE = ("FREQUENCY", "PERIODLY", "hourly", "every", "times", "alternate", "WEEKDAY", "otherdays")
GIVES = ("take", "apply", "VERB", "dose", "COUNT", "continue", "ROUTE")
_VARIES = ("CHANGE", "reduce", "double", "extra", "more", "repeat", "except", "upto", "pause", "then")
_NOT_AN_AMOUNT = ("PERIOD", "MEASURE", "WEIGHT", "AMPM", "oclock", "VESSEL", "SUPPLY", "REFILL", "MONTH")
_SETS_OFF = ("comma", "dash", "colon", "open", "or", "and", "if", "PERIOD", "d")


def is_dose_for_a_case(stretch: list[Phrase]) -> bool:
    """ "In an attack take up to 10 puffs" is neither a step beside the first, nor one after it."""
    roles = [phrase.role for phrase in stretch]
    return (
        roles[0] in (Role.CONDITION, Role.REASON)
        and has(stretch[0].terms[:1], "if", "in", "for")
        and roles.count(Role.DOSE) == 1
        and {Role.ALSO, Role.THEN, Role.CHANGE, Role.PAUSE, *COUNTED}.isdisjoint(roles)
        and (Role.VERB in roles or has(stretch[roles.index(Role.DOSE)].terms, "upto"))
    )


def terms_of(phrases: list[Phrase]) -> Terms:
    return tuple(term for phrase in phrases for term in phrase.terms)


def is_history(terms: Terms) -> bool:
    """Reduced from 40 mg; stop the metoprolol 25 mg."""
    if has(terms, "to", "now", "then", "and", "but", "comma", "take", "start", "if"):
        return False
    was_changed = any(
        after.kind == "from"
        and term.kind in ("CHANGE", "REMARK")
        and (term.text.endswith("ed") or term.kind == "REMARK" or before.kind == "a")
        for before, term, after in zip((*terms[:1], *terms), terms, terms[1:], strict=False)
    )
    return was_changed or (has(terms[:1], "stop", "replaces") and has(terms[1:3], "DRUG"))


def _has_amount(terms: Terms) -> bool:
    for place, term in enumerate(terms):
        if term.kind not in ("NUMBER", "SLASHED", "CODE"):
            continue
        before, after = terms[max(place - 1, 0) : place], terms[place + 1 : place + 2]
        counts_up = has(before, "COMPARE") or (has(before, "REL") and has(after, "dose", "COUNT"))
        is_number_of = has(before, "SCALE", "MONTH", "PERIOD", "GLUCOSE") and not has(after, "UNIT", "COUNT")
        is_date = (
            term.kind == "SLASHED"
            and has(before, "on", "until", "REMARK", "WORD", "NOUN")
            and not has(after, "UNIT", "COUNT")
        )
        if not (counts_up or is_number_of or is_date or has(after, *_NOT_AN_AMOUNT)):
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
    is_about_another = has(terms[:1], "ADVICE", "PURPOSE", "NOUN") and not has(terms, *GIVES, "to", "is")
    is_about_another &= not any(term.value == "gives" for term in terms)  # "Patient reports taking it daily"
    is_allowed = has(terms, "ADVICE", "CARE", "may")
    return (has(terms, *_SCHEDULE, "ONCE") and not is_about_another) or (has(terms, "PRN") and not is_allowed)


def as_remark(stretch: list[Phrase], following: list[Phrase], is_read: bool, locale: str) -> Phrase | None:
    """One remark, unless it holds an amount or a schedule that would stand against the dose's own."""
    terms = terms_of(stretch)
    depth = sum((term.kind == "open") - (term.kind == "close") for term in terms)
    if depth == 1 and following and has(following[0].terms, "close"):
        terms, depth = terms + following[0].terms, 0
    source, terms = terms, with_spans_spelled(terms) if locale == "uk" else terms
    if _has_stray_period(terms):
        return None
    if depth or has(terms, *NEVER_CARRIED) or (has(terms, "divided") and not has(terms, "not", "may")):
        return None
    varies = any(one.role is Role.NOTE and one.value.varies for one in stretch)
    if not is_history(terms):
        is_optional = (
            has(terms[:2], "may", "if")
            or is_dose_for_a_case(stretch)
            or (has(terms, "if") and has(terms[:1], *GIVES))
        )
        # The rule that read a phrase has already judged the numbers in it.
        unjudged = (
            terms_of([one for one in stretch if one.role in {Role.MAY, *MAKES_STEP, *COUNTED}])
            if is_read
            else terms
        )
        has_amount = _has_amount(with_spans_spelled(unjudged))
        if _has_schedule(unjudged) or (has_amount and not is_optional):
            return None
        changes_days = has(terms, "hold", "stop", "continue", "take", "apply") and any(
            term.kind == "PERIOD" and term.value not in ("second", "minute", "hour") for term in terms
        )
        varies |= has(terms[:1], "may", "if") and any(one.role is Role.DOSE for one in stretch)
        varies |= has_amount or changes_days or (not is_read and has(terms, *_VARIES))
    note = Note(wording(terms), closed=True, varies=varies, titrates=direction_of_change(terms))
    return Phrase(Role.NOTE, note, source)


def with_spans_spelled(terms: Terms) -> Terms:
    """ "Review in 2/52" is in 2 weeks, but "due 3/12" can be a date."""
    spelled: list[Term] = []
    for before, term in zip((*terms[:1], *terms), terms, strict=False):
        if term.kind == "UK_SPAN" and (term.value[1] == "week" or before.kind in ("in", "for")):
            count, unit = term.value
            spelled += [
                Term("NUMBER", Number(count, count), str(count)),
                Term("PERIOD", unit, unit + "s" * (count > 1)),
            ]
        else:
            spelled.append(term)
    return tuple(spelled)
