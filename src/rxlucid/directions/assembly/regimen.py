"""From phrases to a Dosage: how the steps relate, and what each takes from the one before."""

from itertools import pairwise

from rxlucid.core.routes import Route
from rxlucid.core.units import convert
from rxlucid.directions.assembly import dose as doses
from rxlucid.directions.assembly.additions import keep_earlier_doses, mark_additions
from rxlucid.directions.assembly.ceilings import settle_limits, settle_scale
from rxlucid.directions.assembly.draft import Draft, is_frequent
from rxlucid.directions.assembly.fill import fill
from rxlucid.directions.assembly.medicine import (
    Medicine,
    check_against,
    check_named,
    fill_from,
    heading_medicine,
)
from rxlucid.directions.assembly.occasions import gather_moments
from rxlucid.directions.assembly.overlaps import (
    except_named_days,
    without_restatements,
    without_strays,
    without_summary,
)
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.assembly.segments import check_one_schedule, cut, is_if
from rxlucid.directions.assembly.succession import after_as_condition, put_in_order
from rxlucid.directions.assembly.timetable import settle_timing, share_last_timing
from rxlucid.directions.dosage import WEEK, Amount, Cause, Equivalent, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.grammar.timing import OTHER_DAYS
from rxlucid.directions.lexicon import number_text, verb_table

MOST_STEPS = 40
_WHOLE_DIRECTION = frozenset({Role.LIMIT, Role.SCALE, Role.SUPPLY, Role.ENDING, Role.WEIGHT})
_IN_A_PAUSE = _WHOLE_DIRECTION | {Role.PAUSE, Role.DURATION, Role.NOTE, Role.REASON}
_SAYS_OF_WHAT = frozenset({Role.CYCLE, Role.MOMENT, Role.CONDITION, Role.TRAILING})
_WORDED = (Role.AND, Role.ALSO)


def draft_steps(reading: Reading) -> list[Draft]:
    """Each step as its own phrases give it; none where there are no phrases, or too many steps."""
    segments = cut(reading) if reading.phrases else []
    if len(segments) > MOST_STEPS:
        reading.flag(Cause.TOO_LONG, f"has more than {MOST_STEPS} steps", reading.phrases[0])
        return []
    return [fill(reading, phrases, joint) for joint, phrases in segments]


def assemble(reading: Reading, drafts: list[Draft], medicine: Medicine | None) -> None:
    """Fill `reading.dosage`, and flag all that stands in the way."""
    if not drafts:
        return
    dosage = reading.dosage
    if medicine is None and dosage.preface:
        medicine = heading_medicine(reading)
    for draft in drafts:
        if draft.moments:
            gather_moments(draft)
            if Role.CONDITION in draft.given:
                check_one_schedule(reading, draft.phrases)
        if draft.form or draft.step.what:
            doses.settle_unit(draft)
    if len(drafts) > 1:
        mark_additions(drafts)
        drafts = without_restatements(drafts)
        except_named_days(drafts)
        _share_out(drafts)
        share_last_timing(drafts)
        _return_reasons(drafts)
    dosage.steps = [draft.step for draft in drafts]

    whole = [phrase for phrase in reading.phrases if phrase.role in _WHOLE_DIRECTION]
    if whole:
        _read_whole(reading, whole)
    if len(drafts) > 1:
        before = None
        for draft in drafts:
            _settle(draft, before, medicine)
            before = before if draft.step.is_pause else draft
        drafts = without_summary(drafts)
        put_in_order(drafts)
        dosage.steps = [draft.step for draft in (without_strays(drafts) if reading.flags else drafts)]
        if not reading.flags:
            keep_earlier_doses(drafts, dosage.steps)
    else:
        _settle(drafts[0], None, medicine)
        _check_alone(drafts[0])
    if whole or dosage.limits:
        settle_limits(reading, drafts)
        settle_scale(reading, drafts)
    if medicine:
        check_against(medicine, reading, drafts)
    if dosage.preface or [step for step in dosage.steps if step.looks or step.what]:
        named = [
            one for one in reading.phrases if one.role in (Role.DOSE, Role.WHAT) and has(one.terms, "DRUG")
        ]
        named += [one for one in reading.phrases[:1] if one.role is Role.NOTE and has(one.terms[:1], "DRUG")]
        check_named(named, medicine, reading, drafts)
    if dosage.open_ended:
        _add_titration(reading, drafts)
        _add_doses_as_needed(dosage.steps)


def _add_doses_as_needed(steps: list[Step]) -> None:
    """ "Twice a day and as needed" is a regular step, and one as needed beside it."""
    for place, step in reversed(list(enumerate(steps))):
        if step.need_link == "and":
            step.as_needed = False
            extra = Step(step.sequence, step.dose, days=step.days, route=step.route, as_needed=True)
            steps.insert(place + 1, extra)


def _add_titration(reading: Reading, drafts: list[Draft]) -> None:
    """After "increase by 2 units every 3 days" comes a step whose dose is not fixed."""
    steps = reading.dosage.steps
    for draft in reversed(drafts):
        notes = [one.value for one in draft.phrases if one.role is Role.NOTE and one.value.titrates]
        if not notes:
            continue
        old = draft.step
        place = sum(step.sequence <= old.sequence for step in steps)
        for step in steps[place:]:
            step.sequence += 1
        steps.insert(place, Step(old.sequence + 1, route=old.route, lead=notes[0].titrates))


def _read_whole(reading: Reading, phrases: list[Phrase]) -> None:
    dosage = reading.dosage
    for phrase in phrases:
        if phrase.role is Role.SUPPLY:
            dosage.supply = tuple(dict.fromkeys((*dosage.supply, *phrase.value.split("; "))))
        elif phrase.role is Role.WEIGHT:
            if reading.weight not in (None, phrase.value):
                reading.flag(Cause.CONFLICT, "is not the weight that was given", phrase)
            reading.weight = phrase.value
            if not any(step.dose and "/" in (step.dose.unit or "") for step in dosage.steps):
                dosage.supply += (f"weight {number_text(phrase.value)} kg",)
        elif phrase.role is Role.ENDING:
            later = reading.phrases[reading.phrases.index(phrase) + 1 :]
            if any(one.role in (Role.DOSE, Role.THEN, Role.CHANGE, Role.PAUSE) for one in later):
                reading.flag(Cause.CONFLICT, "comes before another step", phrase)
            # "2 weeks on, 1 off" implies a repeat, but not where a remark says when to repeat.
            if not phrase.terms and any(one.role is Role.NOTE and has(one.terms, "repeat") for one in later):
                continue
            dosage.ending = phrase.value
            if dosage.steps[-1].duration is None and not (
                phrase.value == "stop" and (len(dosage.steps) > 1 or dosage.steps[-1].conditions)
            ):
                reading.flag(Cause.INCOMPLETE, "does not say when", phrase)


def _settle(draft: Draft, before: Draft | None, medicine: Medicine | None) -> None:
    step = draft.step
    if step.is_pause:
        settle_timing(draft)
        if step.conditions or draft.given.keys() - _IN_A_PAUSE:
            draft.reading.flag(Cause.AMBIGUOUS, "can belong to the pause, or to the doses", *draft.phrases)
        return
    if (before and draft.joint is Role.THEN) or (
        before and before.step.duration and draft.joint not in _WORDED
    ):
        _carry_over(before, draft)
    elif before and Role.DOSE not in draft.given:
        _keep_dose(before.step, step)
    if before and Role.OD in before.given and step.route is None and step.site is None:
        step.route, step.site = before.step.route, before.step.site
    if medicine:
        fill_from(medicine, draft)
    if Role.OD in draft.given:
        doses.settle_od(draft, bool(medicine and medicine.is_eye_drops))
    if Role.DIVIDED in draft.given:
        doses.settle_divided(draft)
    elif step.dose and (step.conditions or step.when or not step.dose.min) and doses.is_spread_out(draft):
        doses.keep_as_daily_total(draft)
    if step.dose and step.dose.unit and "/" in step.dose.unit:
        doses.settle_weight(draft)
    settle_timing(draft)
    if step.daily_total:
        step.per_day = None  # "With meals" does not say with how many.
    if step.dose:
        doses.check_amount(draft)
    doses.settle_route_and_verb(draft, medicine.verb if medicine else None)


def _keep_dose(old: Step, step: Step) -> None:
    step.dose, step.equivalent, step.looks, step.either = old.dose, old.equivalent, old.looks, old.either
    step.what = step.what or old.what


def _carry_over(before: Draft, draft: Draft) -> None:
    """A later step keeps the dose or the once-a-day timing that it does not give anew."""
    old, step = before.step, draft.step
    if not step.how and step.route == old.route:
        step.how = tuple(text for text in old.how if text.startswith("using "))
    if (
        step.weekdays
        and not (step.dose or step.frequency or draft.moments)
        and old.per_day
        and old.per_day.max > 1
    ):
        draft.reading.flag(Cause.AMBIGUOUS, "does not say how often on those days", *draft.phrases)
    if step.dose is None and Role.WHAT not in draft.given:
        if (
            Role.THEN in draft.given and "from then on" in step.conditions
        ):  # "then switch to daily maintenance"
            draft.reading.flag(Cause.INCOMPLETE, "does not say at what dose", *draft.phrases)
        # "Then as directed" leaves the dose to someone else.
        is_referred = any(has(one.terms[:1], "DIRECTED", "according", "per") for one in draft.phrases)
        if draft.is_timed or step.as_needed or not is_referred:
            _keep_dose(old, step)
        if not (draft.is_timed or step.as_needed or step.conditions):
            draft.reading.flag(Cause.INCOMPLETE, "gives no dose and no schedule", *draft.phrases)
        elif Role.THEN in draft.given and not draft.is_timed and any(map(is_if, draft.phrases)):
            draft.reading.flag(
                Cause.AMBIGUOUS, "does not say how often", *draft.phrases
            )  # "continue if needed"
    elif draft.joint is not Role.THEN and not (
        draft.is_timed or step.duration or step.as_needed or draft.start
    ):
        draft.reading.flag(
            Cause.AMBIGUOUS, "can be a dose, or a number that belongs to the step before", *draft.phrases
        )
    elif not (
        draft.is_timed
        or (step.as_needed and not step.lead)
        or draft.single
        or (step.duration and step.duration.unit == "dose")
    ):
        if (
            old.per_day
            and old.per_day.max > 1
            and not (step.duration and step.duration.first and step.duration.max == 1)
        ):
            if not (step.lead and step.is_optional):  # The label then leaves it unsaid, as the source does.
                draft.reading.flag(Cause.AMBIGUOUS, "does not say how often", *draft.phrases)
        elif old.frequency or old.slots or old.weekdays:
            step.frequency, step.weekdays, step.dosing_days = old.frequency, old.weekdays, old.dosing_days
            if old.slots and all(moment.nature != "now" for _, moment, _ in before.moments):
                step.when, step.slots = old.when, old.slots


def _share_out(drafts: list[Draft]) -> None:
    """Verb, unit, route and site are said once, and hold for the steps that do not give their own."""
    drafts = [draft for draft in drafts if not draft.step.is_pause]
    steps = [draft.step for draft in drafts]
    routes = {step.route for step in steps} - {None}
    units = dict.fromkeys(step.dose.unit for step in steps if step.dose and step.dose.unit)
    for before, draft in zip([None, *drafts], drafts, strict=False):
        step = draft.step
        if step.dose and step.dose.unit is None and units:
            unit = before.step.dose.unit if before and before.step.dose else next(iter(units))
            if len(units) > 1 or (before is None and step.equivalent is None and convert(1, unit, "mg")):
                draft.reading.flag(Cause.AMBIGUOUS, "has no clear unit", draft.given.get(Role.DOSE))
            elif (
                before
                and before.step.dose
                and not doses.is_counted(unit)
                and step.dose.max * 10 < before.step.dose.max
            ):
                draft.reading.flag(Cause.AMBIGUOUS, f"can be {unit}, or a count", draft.given.get(Role.DOSE))
            step.dose = Amount(step.dose.min, step.dose.max, unit)
        if before and _is_next_patch(before.step, step):
            step.equivalent = Equivalent(step.dose, None) if step.dose else None
            step.dose = before.step.dose
        if Role.OD in draft.given and routes == {Route.OPHTHALMIC} and is_frequent(step):
            step.route = Route.OPHTHALMIC  # In "OD tid, OS bid", it is the other eye.
        elif before and not _has_own_way(before.step, step):
            step.route, step.site = before.step.route, step.site or before.step.site
        elif (
            before is None
            and step.route is None
            and len(routes) == 1
            and len({one.verb for one in steps} - {None}) < 2
        ):
            donor = next(one for one in steps if one.route)
            step.route, step.site = donor.route, step.site or donor.site
        if before and step.verb is None and step.route == before.step.route:
            step.verb = before.step.verb
    if len({one.unit for step in steps if (one := step.dose)}) > 1:
        _check_units(drafts)
    named = {day for step in steps if step.weekdays != OTHER_DAYS for day in step.weekdays}
    for step in steps:
        if step.weekdays == OTHER_DAYS and 0 < len(named) < len(WEEK):
            step.weekdays = tuple(day for day in WEEK if day not in named)


def _return_reasons(drafts: list[Draft]) -> None:
    """In "25 days out of 28 for pain" the source names no pause, so the reason is the dose's."""
    for before, draft in pairwise(drafts):
        pause = draft.given.get(Role.PAUSE)
        if pause and not pause.terms and draft.step.reason and not before.step.reason:
            before.step.reason, draft.step.reason = draft.step.reason, None


def _has_own_way(old: Step, new: Step) -> bool:
    if new.route or new.verb in (None, old.verb):
        return bool(new.route)
    assert new.verb
    routes = verb_table()[new.verb].routes
    return old.verb is not None or bool(routes and old.route not in routes)


def _is_next_patch(old: Step, new: Step) -> bool:
    """In "21 mg patch for 6 weeks, then 14 mg", the second amount is a patch's strength too."""
    return bool(
        old.dose == Amount(1, 1, "patch")
        and old.equivalent
        and new.dose
        and new.dose.unit == old.equivalent.amount.unit
        and not new.equivalent
    )


def _check_units(drafts: list[Draft]) -> None:
    dosed = [draft for draft in drafts if draft.step.dose]
    for before, draft in pairwise(dosed):
        old, new = before.step.dose, draft.step.dose
        assert old and new
        is_restated = doses.amount_in(before.step, new.unit) or doses.amount_in(draft.step, old.unit)
        is_comparable = convert(1, old.unit, new.unit) or (
            is_restated and (before.step.equivalent or draft.step.equivalent)
        )
        if not is_comparable and not (
            doses.is_swallowed(old.unit) and doses.is_swallowed(new.unit) and "pill" in (old.unit, new.unit)
        ):
            draft.reading.flag(
                Cause.CONFLICT,
                "are in different units, and may be two medicines",
                before.given.get(Role.DOSE),
                draft.given.get(Role.DOSE),
            )


def _may_limit_a_detail(draft: Draft) -> bool:
    """In "1 daily, with food for the first week", the doses go on after that week."""
    step, length = draft.step, draft.given[Role.DURATION]
    following = draft.phrases[draft.phrases.index(length) + 1 :][:1]
    is_of_something = any(one.role in _SAYS_OF_WHAT and not has(one.terms[:1], "with") for one in following)
    has_detail = step.frequency and (step.when or step.how or step.conditions)
    return bool(has_detail) and has(length.terms, "ORDINAL") and not (is_of_something or step.notes)


def _check_alone(draft: Draft) -> None:
    step, reading = draft.step, draft.reading
    if draft.after:
        after_as_condition(draft)
    if Role.THEN in draft.given and not step.dose and not draft.is_timed:
        reading.flag(Cause.INCOMPLETE, "does not say with what", draft.given[Role.THEN])
    if step.duration and step.duration.first and _may_limit_a_detail(draft):
        reading.flag(
            Cause.AMBIGUOUS, "can be how long the doses last, or only the way", draft.given[Role.DURATION]
        )
    if step.weekdays == OTHER_DAYS:
        reading.flag(Cause.INCOMPLETE, "does not say which days", draft.given[Role.WEEKDAYS])
    if step.is_pause:
        reading.flag(Cause.INCOMPLETE, "is a pause with no doses around it")
    elif step.per_day is None and not reading.flags:
        says = (
            step.as_needed
            or step.conditions
            or step.when
            or step.how
            or step.site
            or (step.what and not draft.form)
            or (
                step.reason
                and not step.dose
                and draft.phrases[0].terms[0].kind in ("for", "VERB", "take", "apply")
            )
        )
        refers = [
            one
            for one in reading.phrases
            if one.role is Role.NOTE and not one.value.loose and has(one.terms, "NOUN", "SCALE", "DIRECTED")
        ]
        if (
            refers
            and step == Step(verb="use")
            and not has(refers[0].terms, "not", "no", "stop", "hold", "if")
        ):
            step.verb = None  # "See the leaflet" is all that there is to say.
        elif not (
            says
            or reading.dosage.scale
            or Role.SCALE in draft.given
            or (step.dose and (step.dose.unit or Role.VERB in draft.given))
        ):
            reading.flag(Cause.INCOMPLETE, "gives no dose and no schedule")
