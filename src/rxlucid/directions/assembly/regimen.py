"""From phrases to a Dosage: how the steps relate, and what each takes from the one before."""

from itertools import pairwise

from rxlucid.core.units import convert
from rxlucid.directions.assembly import dose as doses
from rxlucid.directions.assembly.ceilings import settle_limits, settle_scale
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.assembly.fill import fill
from rxlucid.directions.assembly.medicine import Medicine, check_against, check_named, fill_from
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.assembly.segments import cut
from rxlucid.directions.assembly.succession import after_as_condition, put_in_order
from rxlucid.directions.assembly.timetable import gather_moments, settle_timing
from rxlucid.directions.dosage import DAILY, ONE, WEEK, Amount, Cause, Equivalent, Step
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.grammar.timing import OTHER_DAYS
from rxlucid.directions.lexicon import number_text, verb_table

MOST_STEPS = 40
_WHOLE_DIRECTION = frozenset({Role.LIMIT, Role.SCALE, Role.SUPPLY, Role.ENDING, Role.WEIGHT})
_OF_AN_EXCEPTION = frozenset({Role.VERB, Role.DOSE, Role.ROUTE, Role.WEEKDAYS, Role.COMMA, Role.FULL_STOP})
_WORDED = (Role.AND, Role.ALSO)


def assemble(reading: Reading, medicine: Medicine | None) -> None:
    """Fill `reading.dosage`, and flag all that stands in the way."""
    dosage = reading.dosage
    segments = cut(reading)
    if len(segments) > MOST_STEPS:
        reading.flag(Cause.TOO_LONG, f"has more than {MOST_STEPS} steps", reading.phrases[0])
        return
    drafts = [fill(reading, phrases, joint) for joint, phrases in segments]
    for draft in drafts:
        if draft.moments:
            gather_moments(draft)
        if draft.form or draft.step.what:
            doses.settle_unit(draft)
    if len(drafts) > 1:
        drafts = _without_restatements(drafts)
        _except_named_days(drafts)
        _share_out(drafts)
    dosage.steps = [draft.step for draft in drafts]

    whole = [phrase for phrase in reading.phrases if phrase.role in _WHOLE_DIRECTION]
    if whole:
        _read_whole(reading, whole)
    before = None
    for draft in drafts:
        _settle(draft, before, medicine)
        before = before if draft.step.is_pause else draft
    if len(drafts) > 1:
        drafts = _without_summary(drafts)
        put_in_order(drafts)
        dosage.steps = [draft.step for draft in (_without_strays(drafts) if reading.flags else drafts)]
    else:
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
            dosage.ending = phrase.value
            if dosage.steps[-1].duration is None and not (
                phrase.value == "stop" and (len(dosage.steps) > 1 or dosage.steps[-1].conditions)
            ):
                reading.flag(Cause.INCOMPLETE, "does not say when", phrase)


def _settle(draft: Draft, before: Draft | None, medicine: Medicine | None) -> None:
    step = draft.step
    if step.is_pause:
        settle_timing(draft)
        if draft.given.keys() - {Role.PAUSE, Role.DURATION, Role.NOTE, Role.REASON, *_WHOLE_DIRECTION}:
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
    elif step.dose and step.dose.min == 0 and step.dose.unit == "unit" and step.frequency == DAILY:
        doses.keep_as_daily_total(draft)  # "Up to 80 units a day" are not given at one time.
    if step.dose and step.dose.unit and "/" in step.dose.unit:
        doses.settle_weight(draft)
    settle_timing(draft)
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
        elif old.frequency or old.slots:
            step.frequency, step.weekdays, step.dosing_days = old.frequency, old.weekdays, old.dosing_days
            if old.slots and all(moment.nature != "now" for _, moment, _ in before.moments):
                step.when, step.slots = old.when, old.slots


def _except_named_days(drafts: list[Draft]) -> None:
    """In "1 daily, 2 on Sundays", the 2 take the place of the 1."""
    is_marked = sum(len(draft.phrases) for draft in drafts) < len(drafts[0].reading.phrases)
    if len(drafts) != 2:
        return
    usual, other = (draft.step for draft in drafts)
    counted = usual.dosing_days  # "1 daily 6 days a week and 2 on Sunday"
    is_the_rest = bool(
        counted and counted.unit == "week" and counted.times == ONE.scaled(len(WEEK) - len(other.weekdays))
    )
    is_exception = is_marked and not counted and drafts[1].joint in (Role.COMMA, Role.FULL_STOP)
    if (
        (is_exception or (is_the_rest and drafts[1].joint in (Role.COMMA, Role.AND)))
        and usual.dose
        and other.dose
        and usual.dose.max != other.dose.max
        and (usual.frequency.per_day == ONE if usual.frequency else len(usual.slots) == 1 or is_the_rest)
        and not (usual.weekdays or usual.duration or usual.as_needed or usual.conditions)
        and 0 < len(other.weekdays) < len(WEEK) // 2 + 1
        and other.weekdays != OTHER_DAYS
        and {one.role for one in drafts[1].phrases} <= _OF_AN_EXCEPTION
    ):
        usual.weekdays, usual.dosing_days = OTHER_DAYS, None
        drafts[0].given[Role.WEEKDAYS] = Phrase(Role.WEEKDAYS, OTHER_DAYS, ())


def _share_out(drafts: list[Draft]) -> None:
    """Verb, unit, route and site are said once, and hold for the steps that do not give their own."""
    drafts = [draft for draft in drafts if not draft.step.is_pause]
    steps = [draft.step for draft in drafts]
    routes = {step.route for step in steps} - {None}
    units = {step.dose.unit for step in steps if step.dose} - {None}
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
        if before and not _has_own_way(before.step, step):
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


def _without_restatements(drafts: list[Draft]) -> list[Draft]:
    """ "1 tab bid. Take 1 tablet by mouth twice a day" is one step."""
    kept = drafts[:1]
    for draft in drafts[1:]:
        before = kept[-1]
        if not _restates(before, draft):
            kept.append(draft)
            continue
        richer = (
            draft if draft.step.equivalent or not (before.step.dose and before.step.dose.unit) else before
        )
        spare = (before if richer is draft else draft).given[Role.DOSE]
        own = [phrase for phrase in before.phrases if richer is before or phrase is not spare]
        new = [phrase for phrase in draft.phrases if richer is draft or phrase is not spare]
        merged = fill(draft.reading, [*own, Phrase(Role.FULL_STOP, None, ()), *new], before.joint)
        gather_moments(merged)
        doses.settle_unit(merged)
        kept[-1] = merged
    return kept


def _restates(before: Draft, draft: Draft) -> bool:
    old, new = before.step, draft.step
    if (
        draft.joint not in (Role.COMMA, Role.FULL_STOP)
        or not (old.dose and new.dose)
        or old.is_pause
        or new.lead
    ):
        return False
    if (old.dose.min, old.dose.max) != (new.dose.min, new.dose.max) or (old.duration and new.duration):
        return False
    if len({old.dose.unit, new.dose.unit} - {None}) > 1 or (
        old.equivalent and new.equivalent not in (None, old.equivalent)
    ):
        return False
    if not (before.is_timed or old.duration or old.as_needed or old.conditions):
        return bool(old.dose.unit and new.dose.unit)
    if not (old.frequency and new.frequency and old.frequency.per_day == new.frequency.per_day):
        return False
    return (
        old.as_needed == new.as_needed
        and old.weekdays == new.weekdays
        and (old.when == new.when or not (old.when or new.when))
    )


def _without_summary(drafts: list[Draft]) -> list[Draft]:
    """ "2 a day, 1 in the morning and 1 at night" is two steps, if they add up."""
    summary, parts = drafts[0].step, [draft.step for draft in drafts[1:]]
    if (
        len(parts) < 2
        or drafts[1].joint not in (Role.COMMA, Role.FULL_STOP)
        or not all(step.slots and step.dose for step in parts)
    ):
        return drafts
    bare = Step(
        **{name: getattr(summary, name) for name in ("dose", "per_day", "route", "verb", "site", "frequency")}
    )
    if summary != bare or not (summary.dose and summary.per_day) or summary.dose.min != summary.dose.max:
        return drafts
    in_parts = sum(
        step.dose.max * len(step.slots) for step in parts if step.dose and step.dose.unit == summary.dose.unit
    )
    times = sum(len(step.slots) for step in parts)
    if in_parts != summary.dose.max * summary.per_day.max or (
        summary.frequency != DAILY and times != summary.per_day.max
    ):
        return drafts
    drafts[1].joint = None
    return drafts[1:]


def _without_strays(drafts: list[Draft]) -> list[Draft]:
    """In "1 tds 21", the 21 stops the direction, but it is no step that was understood."""
    kept = [
        draft
        for draft in drafts
        if draft.joint not in (None, Role.COMMA, Role.FULL_STOP)
        or not draft.given.keys() <= {Role.DOSE, Role.PROBLEM, Role.SUPPLY, Role.NOTE, Role.LIMIT}
    ]
    if not any(draft.step.dose for draft in kept):
        return drafts
    sequences = sorted({draft.step.sequence for draft in kept})
    for draft in kept:
        draft.step.sequence = sequences.index(draft.step.sequence) + 1
    return kept


def _check_alone(draft: Draft) -> None:
    step, reading = draft.step, draft.reading
    if draft.after:
        after_as_condition(draft)
    if Role.THEN in draft.given and not step.dose and not draft.is_timed:
        reading.flag(Cause.INCOMPLETE, "does not say with what", draft.given[Role.THEN])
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
