"""Going through the phrases of one step, and checking that each belongs where it stands."""

from collections.abc import Callable

from rxlucid.directions.assembly import fill_dose, fill_prose, fill_timing
from rxlucid.directions.assembly.draft import (
    LINKS,
    NEED_COMMA,
    NEED_FULL_STOP,
    SCHEDULING,
    WORDED_LINKS,
    Draft,
    is_clause,
    is_part_of,
)
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.dosage import DAILY, Cause
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has, wording

_AFTER_OR = frozenset({Role.MOMENT, Role.NEED, Role.CONDITION, Role.REASON, Role.HOW, Role.VERB})
_AFTER_AND = _AFTER_OR | {
    Role.VERB,
    Role.NOTE,
    Role.LIMIT,
    Role.SUPPLY,
    Role.SCALE,
    Role.ENDING,
    Role.PROBLEM,
}
_CAN_QUALIFY = {Role.LIMIT: NEED_FULL_STOP | {Role.SOME_DAYS}, Role.SUPPLY: {Role.CONDITION, Role.SOME_DAYS}}
_PART_OF_CLAUSE = frozenset({Role.MOMENT, Role.WEEKDAYS, Role.DURATION, Role.SITE})
_SCOPING = frozenset(
    {Role.SOME_DAYS, Role.WEEKDAYS, Role.MOMENT, Role.DURATION, Role.FREQUENCY, Role.DOSING_DAYS}
)
_MANNER = frozenset({Role.HOW, Role.DEVICE, Role.VERB, Role.SITE})
_DETAILS = _MANNER | {Role.MOMENT}
_COUNTS_DAYS = frozenset({Role.FREQUENCY, Role.WEEKDAYS, Role.DOSING_DAYS, Role.NEED})
_CAN_NAME_A_DRUG = frozenset({Role.MOMENT, Role.REASON, Role.CONDITION})
_THINGS = frozenset({Role.WHAT, Role.UNIT})
_LEAVES_NO_MARK = frozenset({Role.COURTESY, Role.HEDGE, Role.THEN})
_REACHES_ON = frozenset({Role.NOTE, Role.LIMIT, Role.SUPPLY, Role.WEEKDAYS})


def fill(reading: Reading, phrases: list[Phrase], joint: Role | None) -> Draft:
    draft = Draft(reading, phrases, joint)
    count, given = len(phrases), draft.given
    last_role = None
    while draft.position < count:
        phrase = phrases[draft.position]
        draft.position += 1
        role = phrase.role
        if role in LINKS:
            _join(draft, phrase)
            continue
        # Most phrases follow another plainly, with nothing around them that could change their reach.
        in_context = draft.link or draft.opener or draft.in_tail or draft.closed or draft.aside
        if last_role and (
            in_context
            or role in _MANNER
            or last_role in _REACHES_ON
            or (last_role in _CAN_NAME_A_DRUG and _ends_in_a_drug(draft.last))
        ):
            if not _fill_in_context(draft, phrase):
                continue
        else:
            _HANDLERS[role](draft, phrase)
        given.setdefault(role, phrase)
        if role not in _LEAVES_NO_MARK:
            draft.last, draft.link, last_role = phrase, None, role
    if draft.link in WORDED_LINKS or draft.hedge:
        reading.flag(Cause.INCOMPLETE, "leads to nothing", phrases[-1])
    return draft


def _fill_in_context(draft: Draft, phrase: Phrase) -> bool:
    """Returns False where the phrase has become part of the clause before it."""
    role = phrase.role
    is_set_apart = draft.link or role is Role.VERB
    _check_link(draft, phrase)
    if draft.opener or is_set_apart:
        _check_scope(draft, phrase)
    if draft.in_tail and _continues_clause(draft, phrase):
        return False
    if role in SCHEDULING and _times_another_medicine(draft):
        draft.extend_note(f" {wording(phrase.terms)}".rstrip())
        return False
    if (
        role in _COUNTS_DAYS
        and _follows_another_medicine(draft)
        and (role is Role.NEED or phrase.value != (draft.step.frequency or DAILY))
    ):
        draft.reading.flag(Cause.AMBIGUOUS, "can be about this medicine, or the other", draft.last, phrase)
    if draft.closed and role in SCHEDULING:
        _check_late(draft, phrase)
    names_thing = draft.aside and not draft.link and draft.last and draft.last.role in _THINGS
    if names_thing and role in NEED_COMMA:  # "1 puff twice a day (blue inhaler as needed)"
        draft.reading.flag(Cause.AMBIGUOUS, "can be the same medicine, or another", draft.last, phrase)
    was_timed = is_set_apart and draft.is_timed
    _HANDLERS[role](draft, phrase)
    if is_set_apart:
        is_manner = role in _MANNER | _THINGS or (role is Role.MOMENT and phrase.value.nature == "food")
        draft.aside = bool(was_timed) and is_manner
    return True


def _join(draft: Draft, phrase: Phrase) -> None:
    if phrase.role is Role.OR and (draft.link in WORDED_LINKS or draft.last is None):
        draft.reading.flag(Cause.AMBIGUOUS, "offers a choice that is not clear", phrase)
    if phrase.role is Role.ALSO and len(phrase.terms) > 1 and Role.DOSE not in draft.given:
        draft.reading.flag(Cause.INCOMPLETE, "is extra to a dose that is not given", phrase)
    if draft.link is None or (draft.link not in WORDED_LINKS and phrase.role is not Role.COMMA):
        draft.link = phrase.role


def _check_link(draft: Draft, phrase: Phrase) -> None:
    last, link, role = draft.last, draft.link, phrase.role
    if last is None or not (link or last.role in _REACHES_ON or draft.in_tail):
        return
    if Role.PROBLEM in (role, last.role):
        return
    if (
        last.role is Role.WEEKDAYS
        and role is Role.SUPPLY
        and link is None
        and has(last.terms[:1], "WEEKDAY")
        and draft.moments
    ):
        draft.reading.flag(Cause.AMBIGUOUS, "can be when it is taken, or when it is supplied", last, phrase)
    elif role is Role.ENDING and has(last.terms[:1], "if") and last.role is Role.CONDITION:
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the dose, or only about what follows", last, phrase)
    elif link is Role.COMMA and draft.is_timed and _has_its_own_outcome(phrase, draft.peek()):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can say when to take the dose, or begin another instruction", phrase
        )
    elif last is draft.opener and link is None and _may_be_days_of_a_detail(draft, last, phrase):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be the only days, or only those of what follows", last, phrase
        )
    elif role is Role.LIMIT and link is None and is_clause(last) and _follows_mark(draft):
        draft.reading.flag(Cause.AMBIGUOUS, "can be about the dose, or only about the ceiling", last, phrase)
    elif link is Role.OR and (role not in _AFTER_OR or last.role is Role.NOTE):
        draft.reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", last, phrase)
    elif link in (Role.AND, Role.ALSO) and role not in _AFTER_AND and last.role is not Role.NOTE:
        if role not in (Role.MAY, Role.HEDGE, Role.COURTESY) and last.role is not Role.VERB:
            draft.reading.flag(Cause.AMBIGUOUS, 'are joined by "and", but not to a dose', last, phrase)
    elif last.role is Role.SUPPLY and link is not Role.FULL_STOP and _can_be_of_supply(draft, phrase):
        draft.reading.flag(Cause.AMBIGUOUS, "can belong together, or each to the dose", last, phrase)
    elif last.role in (Role.LIMIT, Role.SUPPLY) and link is not Role.FULL_STOP:
        if (
            role in _CAN_QUALIFY[last.role]
            and link is not Role.COMMA
            and not has(phrase.terms, "DIRECTED", "intervals")
        ) or (last.role is Role.SUPPLY and role in SCHEDULING and (draft.is_timed or link is None)):
            draft.reading.flag(Cause.AMBIGUOUS, "can belong together, or each to the dose", last, phrase)
    elif last.role is Role.NOTE and not last.value.closed and link is not Role.FULL_STOP:
        is_plain_length = role is Role.DURATION and phrase.value.said == "for"
        stands_apart = link is Role.COMMA and (is_plain_length or not draft.is_timed)
        if role in (NEED_FULL_STOP if stands_apart else NEED_COMMA):
            draft.reading.flag(Cause.AMBIGUOUS, "can belong to the remark, or to the dose", last, phrase)


def _has_its_own_outcome(clause: Phrase, following: Phrase | None) -> bool:
    """As in "1 daily, if rash stop", "..., if constipated senna" and "..., if nauseous with food"."""
    if clause.role is not Role.CONDITION or not has(clause.terms[:1], "if"):
        return False
    offers_remedy = has(clause.terms[-1:], "DRUG", "DRINK") and has(clause.terms[-2:-1], "CONDITION", "ADJ")
    offers_way = following is not None and following.role in (Role.HOW, Role.DEVICE, Role.MOMENT)
    return offers_remedy or offers_way or has(clause.terms, "stop", "start")


def _may_be_days_of_a_detail(draft: Draft, days: Phrase, phrase: Phrase) -> bool:
    """As in "1 daily, on Sundays with food"."""
    frequency = draft.step.frequency
    is_daily = frequency is not None and frequency.period_days <= 1
    return is_daily and days.role is Role.WEEKDAYS and len(days.value) <= 2 and phrase.role in _DETAILS


def _can_be_of_supply(draft: Draft, phrase: Phrase) -> bool:
    """In "dispense weekly, until reviewed" and "2 inhalers, for school", neither is about the dose."""
    if phrase.role is Role.REASON:
        return not has(phrase.terms, "CONDITION", "PURPOSE", "BODY", "GLUCOSE")
    return phrase.role in (Role.CONDITION, Role.SOME_DAYS) and draft.is_timed


def _check_scope(draft: Draft, phrase: Phrase) -> None:
    """In "1 daily. On Sundays check your weight", the Sundays are not the dose's."""
    role, link, last = phrase.role, draft.link, draft.last
    if link is Role.FULL_STOP or (link and draft.opener_link is not Role.FULL_STOP):
        draft.opener = None
    if role in (Role.VERB, Role.NOTE, Role.LIMIT):
        scopes = (
            role is Role.VERB
            and link is None
            and last is not None
            and (last.role in (Role.SOME_DAYS, Role.WEEKDAYS) or is_clause(last))
        )
        if draft.opener or (scopes and draft.step.verb and draft.step.frequency):
            draft.reading.flag(
                Cause.AMBIGUOUS,
                "can be about the dose, or only about what follows",
                draft.opener or last,
                phrase,
            )
        draft.opener = None
    elif link in (Role.FULL_STOP, Role.COMMA) and role in _SCOPING and draft.is_timed and not draft.opener:
        is_manner = role is Role.MOMENT and phrase.value.nature in ("food", "manner")
        draft.opener, draft.opener_link = None if is_manner else phrase, link


def _follows_mark(draft: Draft) -> bool:
    """Whether a mark stands before the phrase that was read last."""
    return draft.position > 2 and draft.phrases[draft.position - 3].role in (Role.COMMA, Role.FULL_STOP)


def _continues_clause(draft: Draft, phrase: Phrase) -> bool:
    """In "if pain persists on day 3" and "if wheezy at night", the time belongs to the clause."""
    last = draft.last
    if draft.link or last is None or last.role is not Role.CONDITION or not last.terms:
        return False
    opener = last.terms[0].kind
    is_of_a_drug = phrase.role is Role.FREQUENCY and draft.step.frequency and has(last.terms[-1:], "DRUG")
    if opener not in ("if", "until", "starting", "start") or not (
        phrase.role in _PART_OF_CLAUSE or is_of_a_drug
    ):
        return False
    if phrase.role is Role.DURATION and opener != "if" and not phrase.value.duration.first:
        return False
    *others, clause = draft.step.conditions
    draft.step.conditions = (*others, f"{clause} {wording(phrase.terms)}".rstrip())
    if phrase.role is not Role.SITE and not draft.is_timed and opener != "if":
        draft.reading.flag(Cause.AMBIGUOUS, "can belong to the clause, or to the dose", last, phrase)
    return True


def _times_another_medicine(draft: Draft) -> bool:
    """In "1 daily, replaces simvastatin 40 mg at night", the night is the simvastatin's."""
    last = draft.last
    return bool(
        last
        and last.role is Role.NOTE
        and has(last.terms, "DRUG", "UNIT")
        and draft.is_timed
        and not draft.link
    )


def _ends_in_a_drug(phrase: Phrase | None) -> bool:
    return phrase is not None and bool(phrase.terms) and phrase.terms[-1].kind == "DRUG"


def _follows_another_medicine(draft: Draft) -> bool:
    """As in "1 daily with 25 mcg on Mondays"."""
    last = draft.last
    has_count = draft.step.frequency or Role.OD in draft.given or any(one.slot for _, one, _ in draft.moments)
    return bool(
        last and has_count and not draft.link and (last.role is Role.COMPANION or _ends_in_a_drug(last))
    )


def _check_late(draft: Draft, phrase: Phrase) -> None:
    """A schedule after "... for 4 weeks" may be a next step that has lost its "then"."""
    role, value = phrase.role, phrase.value
    if role is Role.FREQUENCY:
        is_new = (
            value.period_days > 1
            and value != draft.step.frequency
            and not (draft.step.duration and is_part_of(draft.step.duration, value))
        )
    elif role is Role.MOMENT:
        is_new = (
            bool(value.slot)
            and draft.last is not None
            and draft.last.role is not Role.MOMENT
            and any(one.slot for _, one, _ in draft.moments)
        )
    elif role is Role.DURATION:
        is_new = (
            value.said == "for"
            and value.duration.unit != "dose"
            and draft.last is not None
            and draft.last.role in SCHEDULING - {Role.DURATION}
        )
    else:
        is_new = True
    if is_new:
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be one step, or two in turn", draft.given.get(Role.DURATION), phrase
        )


def on_problem(draft: Draft, phrase: Phrase) -> None:
    draft.reading.flag(*phrase.value, phrase)


def on_once_only(draft: Draft, phrase: Phrase) -> None:
    if phrase.role in draft.given and draft.given[phrase.role].value != phrase.value:
        draft.clash(phrase)


def _field(name: str) -> Callable[[Draft, Phrase], None]:
    return lambda draft, phrase: draft.set(name, phrase.value, phrase)


def _read_later(draft: Draft, phrase: Phrase) -> None:
    """Phrases that belong to the whole direction are read in `regimen`."""


_HANDLERS: dict[Role, Callable[[Draft, Phrase], None]] = {
    Role.CHANGE: _field("lead"),
    Role.COMPANION: fill_prose.on_clause,
    Role.CONDITION: fill_prose.on_condition,
    Role.COURTESY: _read_later,
    Role.CYCLE: fill_timing.on_cycle,
    Role.DEVICE: fill_dose.on_device,
    Role.DIVIDED: on_once_only,
    Role.DOSE: fill_dose.on_dose,
    Role.DOSING_DAYS: _field("dosing_days"),
    Role.DURATION: fill_timing.on_duration,
    Role.ENDING: _read_later,
    Role.FREQUENCY: fill_timing.on_frequency,
    Role.HEDGE: fill_timing.on_hedge,
    Role.HOW: fill_dose.on_how,
    Role.LIMIT: _read_later,
    Role.MAY: fill_dose.on_may,
    Role.MOMENT: fill_timing.on_moment,
    Role.NEED: fill_timing.on_need,
    Role.NOTE: fill_prose.on_note,
    Role.OD: on_once_only,
    Role.ONLY: fill_prose.on_only,
    Role.OWN_CONDITION: fill_prose.on_own_condition,
    Role.PAUSE: fill_timing.on_pause,
    Role.PROBLEM: on_problem,
    Role.REASON: fill_prose.on_reason,
    Role.ROUTE: Draft.set_route,
    Role.SCALE: _read_later,
    Role.SITE: fill_dose.on_site,
    Role.SOME_DAYS: fill_prose.on_clause,
    Role.SUPPLY: fill_prose.on_supply,
    Role.THEN: _read_later,
    Role.TOTAL: fill_dose.on_total,
    Role.TRAILING: fill_prose.on_trailing,
    Role.UNIT: fill_dose.on_unit,
    Role.VERB: fill_dose.on_verb,
    Role.WEEKDAYS: _field("weekdays"),
    Role.WEIGHT: on_once_only,
    Role.WHAT: fill_dose.on_what,
}
