"""What the verb, the dose, the site and the manner do to a step."""

from itertools import takewhile

from rxlucid.core.routes import Route, route_table
from rxlucid.directions.assembly.draft import NEED_COMMA, WORDED_LINKS, Draft, is_clause
from rxlucid.directions.assembly.fill_prose import on_clause, on_reason
from rxlucid.directions.dosage import (
    Cause,
    Equivalent,
    Step,
)
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has, wording
from rxlucid.directions.lexicon import count_table, verb_table
from rxlucid.directions.render import total_text

_BEFORE_A_QUANTITY = frozenset(
    {Role.FREQUENCY, Role.OD, Role.NEED, Role.CONDITION, Role.REASON, Role.SUPPLY, Role.HOW}
)
_HOW_OFTEN = frozenset({Role.FREQUENCY, Role.NEED, Role.CONDITION, Role.REASON})
_AFTER_A_SENTENCE = frozenset({Role.FULL_STOP, Role.COMMA, Role.NOTE, Role.LIMIT, Role.SUPPLY})
_SAYS_NO_THING = frozenset({Role.FULL_STOP, Role.COMMA, Role.ROUTE, Role.DURATION, Role.SUPPLY})
_WORD_FOR_WORD = frozenset({Role.HOW, Role.SITE, Role.MOMENT, Role.CONDITION, Role.DEVICE, Role.REASON})


def on_verb(draft: Draft, phrase: Phrase) -> None:
    step, verb, is_timed = draft.step, phrase.value, draft.is_timed
    if draft.link is Role.OR:
        _other_use(draft, phrase)
        return
    is_late = is_timed and _is_another_act(draft, phrase)
    is_whole = is_late or (is_timed and (step.verb or step.route or step.reason))
    if is_whole and _second_instruction(draft, phrase):
        return
    if draft.link and is_timed and verb.startswith("rinse") and _is_inhaled(step):
        draft.add_note(verb)  # It is the mouth that is rinsed, and not the dose.
        return
    joined = draft.link is Role.AND and draft.last is not None and draft.last.role is not Role.NOTE
    if step.verb and verb != step.verb and joined and not is_timed:
        step.how += (f"and {verb}",)
    elif joined and is_timed and (verb != step.verb or draft.peek() is None):
        draft.reading.flag(Cause.AMBIGUOUS, "can be a second instruction", phrase)
    elif is_late and not _is_only_way(step, verb):
        _late_verb(draft, phrase)
    elif step.verb is None or (verb_table()[step.verb].general and not verb_table()[verb].general):
        step.verb = verb
    elif verb != step.verb and not verb_table()[verb].general:
        draft.clash(phrase)


def _is_another_act(draft: Draft, phrase: Phrase) -> bool:
    """Whether a verb after the dose is neither passive ("to be chewed") nor the dose's verb said again."""
    step, verb, written = draft.step, phrase.value, phrase.terms[-1].text
    count = count_table().get(step.dose.unit) if step.dose else None
    is_passive = written.startswith(("to be ", "be ", "for ")) or written.endswith(("ed", "drunk", "worn"))
    is_restated = verb in (step.verb, count and count.verb, step.route and route_table()[step.route].verb)
    is_dosed = bool(step.dose or step.what or step.site)
    return is_dosed and not (
        is_passive or is_restated or verb_table()[verb].general or _is_its_route(draft, verb)
    )


def _is_its_route(draft: Draft, verb: str) -> bool:
    """Whether it is a route's own verb, after a dose that has no way yet: "10 units at night, inject"."""
    step, following = draft.step, draft.peek()
    count = count_table().get(step.dose.unit) if step.dose else None
    is_open = not (step.verb or step.route) and (count is None or count.verb == "take")
    has_object = following is not None and following.role not in _WORD_FOR_WORD | _SAYS_NO_THING
    return is_open and not has_object and any(verb == route.verb for route in route_table().values())


def _is_only_way(step: Step, verb: str) -> bool:
    """Whether the verb can only be about the dose: "5 mL 4 times a day, swish and swallow"."""
    return verb.startswith("swish") and step.dose is not None and step.dose.unit == "mL"


def _late_verb(draft: Draft, phrase: Phrase) -> None:
    """It stays after the dose as a sentence of its own, unless more of the direction follows it."""
    step, following = draft.step, draft.peek()
    count = count_table().get(step.dose.unit) if step.dose else None
    routes, of_dose = (
        verb_table()[phrase.value].routes,
        {step.route} if step.route else count and count.routes,
    )
    if routes and of_dose and routes.isdisjoint(of_dose):
        draft.reading.flag(Cause.CONFLICT, "disagree on the route", draft.given.get(Role.DOSE), phrase)
    elif following and following.role not in _AFTER_A_SENTENCE:
        draft.reading.flag(Cause.AMBIGUOUS, "can be a second instruction", phrase)
    else:
        draft.add_note(phrase.value)


def _is_inhaled(step: Step) -> bool:
    return step.verb == "inhale" or (step.dose is not None and step.dose.unit in ("puff", "inhalation"))


def _other_use(draft: Draft, phrase: Phrase) -> None:
    """ "... or use as a soap substitute"."""
    following, rest = draft.peek(), draft.phrases[draft.position + 1 :]
    if (
        following
        and following.role in (Role.HOW, Role.SITE)
        and all(one.role in (Role.FULL_STOP, Role.NOTE, Role.SUPPLY) for one in rest)
    ):
        draft.add_condition(f"or {phrase.value} {wording(following.terms)}")
        draft.position += 1
    else:
        draft.reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", draft.last, phrase)


def _second_instruction(draft: Draft, phrase: Phrase) -> bool:
    """Carry "... and use before exercise" over as a sentence of its own, if it holds no schedule."""
    end = draft.position
    while end < len(draft.phrases) and draft.phrases[end].role in _WORD_FOR_WORD:
        end += 1
    rest = draft.phrases[draft.position : end]
    natures = {one.value.nature for one in rest if one.role is Role.MOMENT}
    if not rest or (end < len(draft.phrases) and draft.phrases[end].role in NEED_COMMA):
        return False
    same_verb = phrase.value == draft.step.verb or (verb_table()[phrase.value].general and not draft.link)
    says_when = (
        "event" in natures
        or any(one.role in (Role.CONDITION, Role.REASON) for one in rest[1:])
        or draft.link is Role.AND
    )
    if natures - {"event", "food", "manner"} or (same_verb and not says_when and not is_clause(rest[0])):
        return False
    also = "also " if draft.link in WORDED_LINKS else ""
    draft.add_note(f"{also}{phrase.value} {wording(term for one in rest for term in one.terms)}")
    goes_with_dose = has(rest[0].terms[:1], "with") or any(term.value == "use" for term in rest[0].terms)
    draft.reading.dosage.open_ended |= "event" in natures and not goes_with_dose
    draft.position = end
    return True


def on_may(draft: Draft, phrase: Phrase) -> None:
    following = draft.peek()
    if following is None or following.role is not Role.VERB or Role.DOSE in draft.given or draft.is_timed:
        if following and following.role is Role.VERB and draft.is_timed:
            draft.position += 1
            if _may_instruction(draft, following):
                return
        draft.reading.flag(Cause.UNPLACED_WORDS, "does not say what is allowed", phrase)
    draft.step.lead = "may"


def _may_instruction(draft: Draft, verb: Phrase) -> bool:
    rest = draft.phrases[draft.position : draft.position + 1]
    if not rest or rest[0].role not in (Role.HOW, Role.MOMENT) or getattr(rest[0].value, "slot", None):
        return False
    draft.position += 1
    draft.add_note(f"may {verb.value} {wording(rest[0].terms)}")
    return draft.peek() is None or draft.phrases[draft.position].role in (Role.FULL_STOP, Role.NOTE)


def on_dose(draft: Draft, phrase: Phrase) -> None:
    step, dose = draft.step, phrase.value
    step.dose, step.equivalent, step.looks, step.either = dose[:4]
    if dose.strength:
        draft.set("what", dose.strength, phrase)
    if (
        draft.joint is None
        and draft.last
        and draft.last.role not in (Role.VERB, Role.NOTE)
        and draft.last.value != "at first"
        and not (draft.last.role is Role.HOW and not draft.is_timed and _precedes_frequency(draft))
        and not draft.given.keys().isdisjoint(_BEFORE_A_QUANTITY)
    ):
        unit = dose.amount.unit
        if unit not in ("mg", "mcg", "unit") and not (
            unit and unit not in ("g", "mL") and dose.amount.max <= 4 and count_table().get(unit)
        ):
            draft.reading.flag(Cause.AMBIGUOUS, "can be the dose, or the quantity to supply", phrase)


def _precedes_frequency(draft: Draft) -> bool:
    following = draft.peek()
    return following is not None and following.role is Role.FREQUENCY


def _names_another_thing(draft: Draft, phrase: Phrase) -> bool:
    """In "1 tablet daily. Use the inhaler as needed", the second sentence is not about the tablet."""
    is_other = draft.aside and draft.last is not None and draft.last.role is Role.VERB
    if is_other:
        draft.reading.flag(Cause.AMBIGUOUS, "can be the same medicine, or another", draft.last, phrase)
    return is_other


def on_what(draft: Draft, phrase: Phrase) -> None:
    last = draft.last
    if has(phrase.terms[:1], "of") and last and last.role not in (Role.DOSE, Role.UNIT, Role.WHAT):
        draft.reading.flag(Cause.UNPLACED_WORDS, "follows no amount", phrase)
    elif has(phrase.terms, "SOME") or not _names_another_thing(draft, phrase):
        draft.set("what", phrase.value, phrase)


def on_unit(draft: Draft, phrase: Phrase) -> None:
    if _names_another_thing(draft, phrase):
        return
    step, unit = draft.step, phrase.value.value
    if unit in ("spray", "application") and (draft.last is None or draft.last.role is Role.NOTE):
        step.verb = step.verb or ("spray" if unit == "spray" else "apply")
        draft.given[Role.VERB] = phrase
    elif unit in ("inhalation", "injection") and step.dose and step.dose.unit not in (None, unit):
        draft.set_route(Phrase(Role.ROUTE, Route.INHALED if unit == "inhalation" else Route.INJECTION, ()))
    elif draft.link is None and step.site and draft.last is draft.place and _names_skin(draft, phrase):
        step.site += f" {phrase.value.text}"
    elif draft.link is None and draft.last and _can_take_in(draft, draft.last):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be what is given, or part of the words before", draft.last, phrase
        )
    elif draft.form and draft.form.value.value != unit:
        draft.clash(phrase)
    else:
        draft.form = phrase


def _names_skin(draft: Draft, unit: Phrase) -> bool:
    """As in "to eczema patches"."""
    dose = draft.step.dose
    return unit.value.text == "patches" and not (dose and dose.unit in (None, "patch"))


def _can_take_in(draft: Draft, last: Phrase) -> bool:
    """Whether a form can belong to the words before it: "for pain, patient prefers caplets"."""
    is_prose = last.role in (Role.REASON, Role.CONDITION, Role.NOTE) and draft.is_timed
    return is_prose or (
        has(last.terms[-1:], "NOUN", "ADJ", "DRUG", "CONDITION", "BODY") and not draft.step.dose
    )


def on_site(draft: Draft, phrase: Phrase) -> None:
    step, site = draft.step, phrase.value
    is_local = (
        step.verb == "apply" or (site.route and step.dose and step.dose.unit) or step.route is Route.TOPICAL
    )
    if site.as_reason and not is_local:
        on_reason(draft, Phrase(Role.REASON, site.as_reason, ()))
        return
    last = draft.last
    is_limited = last and last.role is Role.DURATION and last.value.duration.min == 0 and draft.link is None
    if is_limited and has(phrase.terms[:1], "on") and not site.route:
        on_clause(draft, Phrase(Role.CONDITION, site.text, phrase.terms))  # "max 7 days on the face"
        return
    if step.site and draft.link is None and draft.last and draft.last.role is Role.SITE:
        step.site += f" {site.text}"
    else:
        draft.set("site", site.text, phrase)
    draft.place = phrase
    if site.route:
        draft.set("route", site.route, phrase)


def on_device(draft: Draft, phrase: Phrase) -> None:
    text, route = phrase.value
    if draft.is_timed and is_clause(draft.peek()):
        draft.add_condition(text)
    elif text not in draft.step.how:
        draft.step.how += (text,)
    if route:
        draft.set_route(Phrase(Role.ROUTE, route, phrase.terms))


def on_how(draft: Draft, phrase: Phrase) -> None:
    text = phrase.value if phrase.value.startswith("and ") else draft.linked(phrase.value)
    if has(phrase.terms, "CARE") and draft.is_timed:
        if _replaces_later(draft, phrase):
            return
        draft.reading.flag(Cause.AMBIGUOUS, "is a second instruction with a schedule of its own", phrase)
    draft.add_manner(text)


def _replaces_later(draft: Draft, phrase: Phrase) -> bool:
    """Apply 1 patch before travel, replace every 3 days as needed."""
    rest = list(takewhile(lambda one: one.role in _HOW_OFTEN, draft.phrases[draft.position :]))
    is_once = not (draft.step.frequency or draft.step.weekdays or Role.OD in draft.given)
    if not (rest and is_once and all(one.nature == "event" for _, one, _ in draft.moments)):
        return False
    terms = [term for one in (phrase, *rest) for term in one.terms]
    draft.add_note(wording(terms[1:] if terms[0].kind == "and" else terms))
    draft.position += len(rest)
    draft.reading.dosage.open_ended = True
    following = draft.peek()
    return following is None or following.role is Role.FULL_STOP


def _on_each_side(draft: Draft, phrase: Phrase) -> None:
    half, step = phrase.value.amount, draft.step
    is_half = step.dose and half.unit in (None, step.dose.unit) and half.scaled(2).max == step.dose.max
    if not is_half or (draft.place and has(draft.place.terms, "each", "SIDE")):
        draft.reading.flag(Cause.CONFLICT, "is not half of the dose", draft.given.get(Role.DOSE), phrase)
    draft.add_condition(f"({wording(phrase.terms).strip('(), ')})")


def on_total(draft: Draft, phrase: Phrase) -> None:
    step, (amount, scope) = draft.step, phrase.value
    if scope == "side":
        _on_each_side(draft, phrase)
    elif step.dose and not draft.is_timed and scope in (None, "total") and amount.unit != step.dose.unit:
        draft.set("equivalent", Equivalent(amount, scope), phrase)
    elif draft.total and draft.total.value != phrase.value:
        draft.clash(phrase)
    else:
        draft.total = phrase
        draft.add_condition(f"({total_text(amount, scope)})")
