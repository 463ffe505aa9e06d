"""What reasons, conditions and remarks do to a step."""

from rxlucid.directions.assembly.draft import LINKS, SCHEDULING, WORDED_LINKS, Draft, is_clause
from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has, wording

_BEFORE_LOOSE_REMARK = SCHEDULING | {
    Role.OD,
    Role.NEED,
    Role.NOTE,
    Role.REASON,
    Role.HOW,
    Role.DEVICE,
    Role.CONDITION,
}
_BEFORE_A_NOUN = (
    "NOUN",
    "CONDITION",
    "DRUG",
    "ADJ",
    "BODY",
    "MOUTH",
    "EYE",
    "EAR",
    "GLUCOSE",
    "SCALE",
    "FORM",
)
_OBJECTS = (*_BEFORE_A_NOUN, "the", "a", "NUMBER", "COUNT", "DEVICE", "weight", "reading")
_SENTENCE_ENDS = frozenset({Role.FULL_STOP, Role.LIMIT, Role.SUPPLY, Role.SCALE})
_RESTRICTED_BY_ONLY = {
    Role.DOSE: "dose",
    Role.ROUTE: "route",
    Role.SITE: "site",
    Role.FREQUENCY: "frequency",
    Role.OD: "frequency",
    Role.DOSING_DAYS: "frequency",
    Role.WEEKDAYS: "weekdays",
    Role.NEED: "as_needed",
    Role.REASON: "reason",
    Role.DURATION: "duration",
}


def _is_bare(reason: Phrase) -> bool:
    """Whether it names a condition, and only its place says that the dose is for it."""
    return bool(reason.terms) and reason.value.startswith("for ") and reason.terms[0].kind != "for"


def _stays_a_remark(draft: Draft, phrase: Phrase) -> bool:
    """In "rinse your mouth to avoid thrush" and "1 daily. Renal impairment", the dose is not for that."""
    if not (phrase.terms and draft.last and draft.is_timed):
        return False
    follows_remark = draft.last.role is Role.NOTE
    if follows_remark and draft.link is None:
        return draft.extend_note(f" {wording(phrase.terms)}")
    mark = draft.phrases[draft.position - 2].terms
    if _is_bare(phrase) and (follows_remark or (mark and mark[0].text == ".")):
        draft.add_note(wording(phrase.terms))
        return True
    return False


def _follows_length_and_event(draft: Draft) -> bool:
    """As in "for 4 weeks after surgery"."""
    if not draft.in_tail or draft.step.as_needed:
        return False
    before = draft.phrases[max(draft.position - 3, 0) : draft.position - 1]
    return [one.role for one in before] == [Role.DURATION, Role.MOMENT]


def on_reason(draft: Draft, phrase: Phrase) -> None:
    step, text = draft.step, phrase.value
    if step.reason and (text == step.reason or step.reason.startswith(f"{text} ")):
        return
    if draft.last and draft.last.value == "at first" and draft.link is None and _is_bare(phrase):
        draft.extend_last(wording(phrase.terms))  # "at first tingle"
        return
    if (draft.link or Role.NOTE in draft.given) and _stays_a_remark(draft, phrase):
        return
    if step.reason and draft.last and draft.last.role is Role.REASON and not draft.in_tail:
        is_listed = draft.link is Role.COMMA and _is_bare(phrase)
        step.reason += f", {text.removeprefix('for ')}" if is_listed else f" {draft.linked(text)}"
    elif step.reason and draft.last and draft.last.role is Role.NEED and not draft.in_tail:
        draft.reading.flag(  # "1 daily for asthma, as needed for wheeze"
            Cause.AMBIGUOUS, "can be a regular dose, and another as needed", draft.last, phrase
        )
    elif not step.reason and _follows_length_and_event(draft):
        step.reason, step.reason_last = text, True
    elif step.reason or draft.in_tail or (draft.link in WORDED_LINKS and draft.last):
        draft.add_condition(draft.linked(text))
    else:
        step.reason, step.reason_last = text, bool(step.conditions and not step.as_needed)


def on_condition(draft: Draft, phrase: Phrase) -> None:
    opener = phrase.terms[0].kind if phrase.terms else ""
    if opener == "if" and draft.link is Role.FULL_STOP and draft.is_timed:
        draft.reading.flag(Cause.INCOMPLETE, "is a condition with nothing to do", phrase)
    is_set_off = draft.link is Role.COMMA and draft.closed and not draft.step.lead
    if opener in ("if", "starting") and is_set_off and draft.joint is not None:
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the last step, or about all", phrase)
    if opener == "if" and not (draft.step.dose or draft.step.verb or draft.is_timed):
        draft.opens_with_if = phrase
    draft.ends |= opener == "until" or phrase.value == "at first"
    draft.reading.dosage.open_ended |= (draft.link is Role.OR and opener != "until") or has(
        phrase.terms, "sliding", "plus"
    )
    draft.reading.dosage.open_ended |= draft.link is Role.AND and opener == "if" and not draft.in_tail
    draft.reading.dosage.open_ended |= phrase.value.startswith("or ")
    if opener == "STANDING" and draft.link is None and draft.last and draft.last.role is Role.DURATION:
        draft.finish_length(phrase.value)  # "for 2 weeks at a time"
        return
    if opener in ("for", "x") and draft.link is None and not (draft.step.reason or draft.step.as_needed):
        draft.add_manner(phrase.value)  # "for 30 seconds twice a day after brushing"
        return
    draft.add_condition(draft.linked(phrase.value))
    draft.in_tail |= opener in ("if", "until", "starting", "start") or draft.link in WORDED_LINKS


def on_own_condition(draft: Draft, phrase: Phrase) -> None:
    if draft.is_timed or draft.step.as_needed or draft.step.conditions or draft.step.duration:
        draft.reading.flag(
            Cause.AMBIGUOUS, "can say when to take the dose, or when to follow the advice", phrase
        )
    on_clause(draft, phrase)


def on_clause(draft: Draft, phrase: Phrase) -> None:
    draft.add_condition(draft.linked(phrase.value))
    draft.in_tail = True


def on_only(draft: Draft, phrase: Phrase) -> None:
    ahead = [one for one in draft.phrases[draft.position : draft.position + 2] if one.role is not Role.VERB]
    forward = ahead and (
        draft.link or draft.last is None or ahead[0].role in (Role.NEED, Role.MOMENT, Role.WEEKDAYS)
    )
    if (
        ahead
        and ahead[0].role is Role.MOMENT
        and draft.link is None
        and draft.last
        and draft.last.role in (Role.DURATION, Role.MOMENT, Role.SITE)
    ):
        forward = False
    target = ahead[0] if forward else draft.last
    if target and not phrase.value and _restrict_wording(draft, target, bool(forward)):
        return
    part = phrase.value or (target and _RESTRICTED_BY_ONLY.get(target.role))
    if not part:
        draft.reading.flag(Cause.UNPLACED_WORDS, "does not say what it restricts", phrase)
    elif part not in draft.step.only:
        draft.step.only = tuple(sorted((*draft.step.only, part)))


def _restrict_wording(draft: Draft, target: Phrase, forward: bool) -> bool:
    """Where a phrase is carried over in words, "only" goes with those words."""
    step = draft.step
    if target.role not in (Role.MOMENT, Role.CONDITION, Role.SOME_DAYS, Role.HOW):
        return False
    if forward:
        draft.hedge = "only "
    elif draft.moments and draft.moments[-1][2] is target:
        place = next(
            (place for place, (_, one, _) in enumerate(draft.moments) if one.slot and target.value.slot),
            -1,
        )
        link, moment, source = draft.moments[place]
        draft.moments[place] = (link, moment._replace(text=f"only {moment.text}", bare=None), source)
    elif step.conditions:
        draft.extend_condition("only")
    else:
        return False
    return True


def _extends_prose(draft: Draft, last: Phrase, phrase: Phrase) -> bool:
    """Where the source has no full stop, one is added only before words that plainly start afresh.

    Else "for pain not relieved by rest" and "if dizzy sit down, call us" would each be cut in two.
    """
    step, note, dosage = draft.step, phrase.value, draft.reading.dosage
    lacks_subject = has(phrase.terms[:1], "no", "is", "but", "may") and not has(phrase.terms, "repeat")
    is_fragment = draft.link is None and (lacks_subject or note.loose)
    if last.role is Role.NOTE:
        in_reach = has(last.terms, "if")
        if (
            not ((in_reach and not note.loose) or (is_fragment and not last.value.closed))
            or note.forbids_days
        ):
            return False
        link = "," if draft.link is Role.COMMA else " and" if has(phrase.terms[:1], "and") else ""
        text = f"{link} {draft.linked(note.text)}"
        if not draft.extend_note(text):
            return False
    elif draft.link is None and has(last.terms[:1], "if") and note.varies and step.conditions:
        draft.extend_condition(note.text)
    elif last.role is Role.NEED and is_fragment and not (step.reason or note.timed):
        if note.loose and has(phrase.terms, "COMPARE", "CONDITION", "BODY", "EYE", "EAR", "NOSE"):
            step.reason = f"for {note.text}"
        else:
            draft.add_condition(note.text)
    elif (
        not is_fragment
        or note.timed
        or last.role not in (Role.REASON, Role.CONDITION, Role.HOW)
        or not draft.extend_last(note.text)
    ):
        return False
    dosage.open_ended |= note.varies
    return True


def _runs_on(draft: Draft, phrase: Phrase) -> bool:
    """A full stop would change "until INR check on Monday" and "stay upright for an hour and do not eat"."""
    step, last, note = draft.step, draft.last, phrase.value
    if last and draft.link is not Role.FULL_STOP and _extends_prose(draft, last, phrase):
        return True
    if last and draft.link is None and _can_end_a_noun(draft, phrase) and draft.extend_last(note.text):
        draft.reading.dosage.open_ended |= note.varies
        return True
    if last is None or note.closed or note.varies or note.forbids_days or not draft.is_timed:
        return False
    if draft.link is None and is_clause(last) and has(phrase.terms[:1], "ADVICE", "CARE") and step.conditions:
        draft.extend_condition(note.text)
        return True
    is_joined = last.role is Role.NOTE and has(phrase.terms[:1], "and")
    return is_joined and draft.link is None and draft.extend_note(f" and {note.text}")


def _can_end_a_noun(draft: Draft, phrase: Phrase) -> bool:
    """Whether a remark's first word can be a noun, as in "diaper change" and "blood pressure check"."""
    last, others = draft.phrases[draft.position - 2], phrase.terms[1:2]
    return (
        any(opener.kind == "CARE" or opener.value == "noun" for opener in phrase.terms[:1])
        and has(last.terms[-1:], *_BEFORE_A_NOUN)
        and (not has(others, *_OBJECTS) or has(last.terms[-1:], "ADJ"))
    )


def _goes_on_listing(draft: Draft, phrase: Phrase) -> bool:
    """In "before breakfast, coffee or other medicines", the comma ends nothing."""
    step, last, text = draft.step, draft.last, f", {phrase.value.text}"
    ahead = draft.phrases[draft.position : draft.position + 2]
    lists = has(phrase.terms, "and", "or") or (
        len(ahead) == 2 and has(ahead[0].terms, "comma") and has(ahead[1].terms, "and", "or")
    )
    is_item = phrase.value.loose and not has(phrase.terms, "ADVICE", "CARE", "is")
    if not (last and lists and is_item and has(draft.phrases[draft.position - 2].terms, "comma")):
        return False
    if draft.moments and draft.moments[-1][2] is last:
        link, moment, _ = draft.moments[-1]
        if moment.nature in ("daypart", "clock", "manner", "now"):
            return False
        draft.moments[-1] = (link, moment._replace(text=moment.text + text, bare=None), phrase)
    elif last.role is Role.NOTE and draft.extend_note(text):
        pass
    elif last.role is Role.REASON and step.reason and not step.conditions:
        step.reason += text
    elif last.role in (Role.REASON, Role.CONDITION, Role.HOW, Role.MOMENT) and step.conditions:
        step.conditions = (*step.conditions[:-1], step.conditions[-1] + text)
    else:
        return False
    return True


def _is_conditional(draft: Draft, phrase: Phrase) -> bool:
    """In "if wheezy take 4 puffs and see your doctor", the condition holds for the remark too."""
    step, note, opener = draft.step, phrase.value, draft.opens_with_if
    if (
        step.notes
        or note.varies
        or note.closed
        or note.loose
        or note.timed
        or note.lasts
        or note.forbids_days
    ):
        return False
    has_clause = any(map(is_clause, draft.phrases[: draft.position]))
    is_occasional = step.weekdays or (
        draft.moments and not step.frequency and not any(one.slot for _, one, _ in draft.moments)
    )
    is_joined = (
        has(phrase.terms[:1], "and") and draft.link is None and draft.given.keys().isdisjoint(_SENTENCE_ENDS)
    )
    if opener and not is_joined:
        since = draft.phrases[draft.phrases.index(opener) : draft.position]
        is_joined = not any(one.role in _SENTENCE_ENDS for one in since)
    if not (is_joined and (has_clause or step.as_needed or is_occasional)):
        return False
    draft.add_condition(f"{'' if has(phrase.terms[:1], 'then', 'but') else 'and '}{note.text}")
    draft.in_tail = True
    return True


def _allows_more(remark: Phrase) -> bool:
    """As in "may take an extra tablet", which has no number."""
    terms = remark.terms
    names_container = any(term.value in ("bottle", "tube", "pen") for term in terms)
    return not (has(terms, "not", "no") or names_container) and any(
        term.kind in ("extra", "more", "double") and has(terms[place + 1 : place + 3], "COUNT", "dose")
        for place, term in enumerate(terms)
    )


def _warns_off_daily_doses(draft: Draft, remark: Phrase) -> bool:
    """As in "once a week, do not take daily"."""
    often = draft.step.frequency
    return (
        often is not None
        and often.period_days > 1
        and remark.value.text.endswith(("take daily", "use daily"))
    )


def on_note(draft: Draft, phrase: Phrase) -> None:
    note = phrase.value
    draft.reading.dosage.open_ended |= _allows_more(phrase)
    if _is_conditional(draft, phrase) or _runs_on(draft, phrase):
        return
    if note.loose and draft.link is Role.COMMA and _goes_on_listing(draft, phrase):
        return
    if draft.link is None and draft.last and len(phrase.terms) == 1 and not (note.closed or note.loose):
        draft.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
    if note.lasts and draft.link in (None, Role.AND) and draft.is_timed and not draft.step.duration:
        draft.reading.flag(
            Cause.AMBIGUOUS, "can say how long the doses last, or how long the advice does", phrase
        )
    if (
        note.forbids_days
        and not (draft.step.as_needed or _warns_off_daily_doses(draft, phrase))
        and (
            draft.step.frequency
            or draft.step.weekdays
            or any(one.slot for _, one, _ in draft.moments)
            or not draft.step.dose
        )
    ):
        draft.reading.flag(Cause.CONFLICT, "forbids a schedule, and so changes the dose's own", phrase)
    if note.loose and not (draft.link or draft.step.dose) and draft.joint and has(phrase.terms, "DRUG"):
        draft.reading.flag(Cause.AMBIGUOUS, "can be the same medicine, or another", phrase)
    if note.timed and not draft.is_timed:
        draft.reading.flag(Cause.AMBIGUOUS, "holds a time or condition that may be the dose's own", phrase)
    if note.loose and draft.link in WORDED_LINKS and draft.last:
        if draft.last.role is Role.HOW:  # "as a soap substitute and moisturiser"
            draft.add_manner(draft.linked(note.text))
            return
        draft.reading.flag(Cause.UNPLACED_WORDS, "is joined to nothing of its kind", phrase)
    is_heading = (
        draft.last is None
        and (following := draft.peek()) is not None
        and (following.role in LINKS or (following.role is Role.VERB and has(phrase.terms[-1:], "NOUN")))
    )
    if (
        note.loose
        and not draft.link
        and not is_heading
        and not (
            draft.last
            and draft.last.role in _BEFORE_LOOSE_REMARK
            and not (phrase.terms[0].kind == "WORD" and draft.last.role in (Role.MOMENT, Role.CONDITION))
        )
    ):
        draft.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
    goes_on = has(phrase.terms[:1], "then") and has(
        phrase.terms, "COUNT", "dose"
    )  # "then go to a full tablet"
    draft.reading.dosage.open_ended |= note.varies or goes_on
    draft.add_note(note.text)


def on_supply(draft: Draft, phrase: Phrase) -> None:
    last = draft.last
    if last and last.role is Role.DOSE and draft.link is None and has(last.terms[-1:], "NUMBER"):
        draft.reading.flag(Cause.AMBIGUOUS, "can be the dose, or the quantity to supply", last, phrase)
    if not (draft.is_timed or draft.step.as_needed or draft.step.conditions) and has(
        phrase.terms, "PERIODLY", "WEEKDAY", "every"
    ):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be how often it is taken, or how often it is dispensed", phrase
        )


def on_trailing(draft: Draft, phrase: Phrase) -> None:
    step, last = draft.step, draft.last.role if draft.last and draft.link in (None, Role.COMMA) else None
    if last is Role.NOTE and step.notes and not draft.reading.dosage.afterword:
        step.notes = (*step.notes[:-1], f"{step.notes[-1]} {phrase.value}")
    elif last is Role.REASON and draft.extend_last(phrase.value):
        pass
    elif last is Role.NEED and not (step.reason or step.conditions) and phrase.value.startswith("for "):
        step.reason = phrase.value
    elif last is Role.DURATION and has(phrase.terms[:1], "of"):
        draft.reading.flag(Cause.UNPLACED_WORDS, "is no part of a length of time", phrase)
    elif last is Role.LIMIT and phrase.terms[0].text == "including":
        draft.add_note(phrase.value)
    elif (
        (last in _BEFORE_LOOSE_REMARK - {Role.NOTE} or draft.link is Role.AND)
        and (draft.is_timed or step.as_needed or step.conditions)
        and not step.notes
    ):
        is_joined = draft.link in WORDED_LINKS or has(phrase.terms[:1], "and", "or")
        draft.reading.dosage.open_ended |= is_joined and last is not Role.HOW  # "with meals and each snack"
        draft.add_condition(draft.linked(phrase.value))
    else:
        draft.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
