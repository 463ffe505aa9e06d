"""A step's amount, route and verb, and whether they agree."""

from rxlucid.core.routes import Route, route_table
from rxlucid.core.units import convert, unit_table
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.dosage import DAILY, ONE, Amount, Cause, Frequency, Range, Step, tidy
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.lexicon import Verb, count_table, verb_table
from rxlucid.directions.render import amount_text

MOST_WITHOUT_UNIT = 12  # A larger bare number is more likely a quantity or a strength.
_AT_ONE_TIME = ("same time", "at once", "together")
_FED = frozenset({Route.ORAL, Route.ENTERAL})


def is_swallowed(unit: str | None) -> bool:
    """Whether the unit is a tablet, a capsule or the like."""
    count = count_table().get(unit)
    return count is not None and count.verb == "take" and bool(count.routes)


def is_counted(unit: str | None) -> bool:
    return unit is None or (unit in unit_table() and unit_table()[unit].kind == "count")


def amount_in(step: Step, unit: str | None, largest: bool = True) -> float | None:
    """One dose of the step, in the unit of a ceiling or a quantity."""
    if unit == "dose":
        return 1
    if step.dose is None:
        return None
    size = step.dose.max if largest else step.dose.min
    if (same := convert(size, step.dose.unit, unit)) is not None:
        return same
    if is_swallowed(unit) and (step.dose.unit is None or is_swallowed(step.dose.unit)):
        return size
    other = step.equivalent
    if other is None or (other.basis is None and step.dose.max != 1 and is_counted(step.dose.unit)):
        return None
    amount = other.amount.max if largest else other.amount.min
    return convert(amount * size if other.basis == "each" else amount, other.amount.unit, unit)


def settle_unit(draft: Draft) -> None:
    """Join a unit that was named apart from its number, and word the thing that is given."""
    step = draft.step
    if draft.form:
        term, dose = draft.form.value, step.dose
        if dose is None:
            draft.set("what", f"the {term.text}", draft.form)
        elif dose.unit is None:
            step.dose = Amount(dose.min, dose.max, term.value)
        elif not is_counted(dose.unit):
            draft.set("what", f"as {term.text}", draft.form)
        elif dose.unit != term.value:
            draft.reading.flag(Cause.CONFLICT, "name two forms", draft.given.get(Role.DOSE), draft.form)
    thing = draft.given.get(Role.WHAT)
    if (
        thing
        and step.dose
        and (not thing.terms or (is_swallowed(step.dose.unit) and has(thing.terms, "FORM")))
    ):
        draft.reading.flag(Cause.CONFLICT, "name two forms", draft.given.get(Role.DOSE), thing)
    if (
        step.what
        and step.dose
        and step.what != "the contents of"
        and not step.what.startswith(("of ", "as ", "("))
    ):
        if step.what.startswith("the ") and step.dose.unit:
            step.what = f"of {step.what}"
        elif step.dose.unit == "application" and step.dose.max == 1:
            step.dose = None  # "1 application, a thin layer"
        else:
            draft.reading.flag(
                Cause.CONFLICT, "are two amounts", draft.given.get(Role.DOSE), draft.given.get(Role.WHAT)
            )
    elif step.what and not step.dose and step.what.startswith("of "):
        draft.reading.flag(Cause.INCOMPLETE, "follows no amount", draft.given.get(Role.WHAT))


def settle_od(draft: Draft, eye_drops: bool) -> None:
    """`od` is once a day, or the right eye."""
    step, phrase = draft.step, draft.given[Role.OD]
    unit = step.dose.unit if step.dose else None
    timed = step.frequency is not None or bool(step.slots)
    if (
        draft.reading.locale == "us"
        and (unit == "drop" or eye_drops)
        and step.route in (None, Route.OPHTHALMIC)
    ):
        if timed and step.site is None:
            step.site, step.route = "in the right eye", Route.OPHTHALMIC
            return
    elif draft.reading.locale == "uk" or is_swallowed(unit) or step.route is Route.ORAL:
        once = Frequency(ONE, ONE, "day")
        if step.frequency in (None, DAILY, once):
            step.frequency = once
            draft.given.setdefault(Role.FREQUENCY, phrase)
        else:
            draft.reading.flag(
                Cause.CONFLICT, "disagree on how often", phrase, draft.given.get(Role.FREQUENCY)
            )
        return
    draft.reading.flag(Cause.AMBIGUOUS, "can mean once a day, or the right eye", phrase)


def settle_divided(draft: Draft) -> None:
    """500 mg a day in 2 divided doses is 250 mg twice a day."""
    step, phrase = draft.step, draft.given[Role.DIVIDED]
    stated, frequency = phrase.value, step.frequency
    counts = {stated.min, stated.max} if stated else set()
    if frequency and frequency != DAILY and not stated and frequency.period_days <= 1:
        counts |= {frequency.per_day.min, frequency.per_day.max}
    elif step.slots:
        counts.add(len(step.slots))
    daily = frequency == DAILY or (not stated and Role.FREQUENCY in draft.given and _says_daily(draft))
    if _may_be_divided_in_place(draft, phrase):
        draft.reading.flag(Cause.AMBIGUOUS, "can be doses at several times, or parts of one dose", phrase)
        return
    later = draft.phrases[draft.phrases.index(phrase) + 1 :]
    is_order = phrase.terms[0].kind == "divided" and phrase.terms[0].text != "divided"
    if later and (has(later[0].terms[:1], "if") or (is_order and later[0].role is Role.NEED)):
        draft.reading.flag(Cause.AMBIGUOUS, "can say when to take it, or when to divide it", phrase, later[0])
        return
    parts = counts.pop() if len(counts) == 1 else 0
    if not stated and frequency == DAILY and keep_as_daily_total(draft, " in divided doses"):
        return
    if not (step.dose and daily and parts > 1 and parts == int(parts)):
        draft.reading.flag(
            Cause.INCOMPLETE, "does not fix the amount of each dose", draft.given.get(Role.DOSE), phrase
        )
        return
    each = step.dose.scaled(1 / parts)
    if round(each.max, 2) != each.max or round(each.min, 2) != each.min:
        draft.reading.flag(Cause.IMPLAUSIBLE, "does not divide evenly", draft.given.get(Role.DOSE), phrase)
    if step.equivalent and step.equivalent.basis != "each":
        draft.reading.flag(Cause.AMBIGUOUS, "gives two amounts to divide", draft.given.get(Role.DOSE), phrase)
    step.dose = each
    if frequency == DAILY:
        step.frequency = Frequency(Range(parts, parts), ONE, "day")


def _may_be_divided_in_place(draft: Draft, phrase: Phrase) -> bool:
    """ "60 units daily split into 2 injections" and "1 tablet daily split in 2" can be given at one time."""
    step, place = draft.step, draft.phrases.index(phrase)
    if any(term.text.endswith(_AT_ONE_TIME) for one in draft.phrases for term in one.terms):
        return True
    if len(step.slots) > 1 or step.frequency not in (None, DAILY):
        return False
    if has(phrase.terms, "dose"):
        return any(one.role is Role.SITE for one in draft.phrases[place + 1 :])
    following = draft.phrases[place + 1].terms[:1] if place + 1 < len(draft.phrases) else ()
    is_fed = not draft.place and step.route in (None, *_FED) and step.verb in (None, "take", "give")
    is_measured = step.dose is not None and not is_counted(step.dose.unit) and step.dose.unit != "unit"
    return not (is_fed and (is_measured or not phrase.value)) or has(
        following, "COUNT", "NOUN", "ADJ", "BODY"
    )


def is_spread_out(draft: Draft) -> bool:
    """ "Up to 80 units a day" and "2 tablets a day, 12 hours apart" are not given at one time."""
    dose = draft.step.dose
    if dose is None or dose.max == 1 or draft.step.frequency != DAILY:
        return False
    is_spaced = any(one.role is Role.CONDITION and has(one.terms, "intervals") for one in draft.phrases)
    return is_spaced or (dose.min == 0 and dose.unit == "unit") or _is_shared_out(draft, dose)


def _is_shared_out(draft: Draft, dose: Amount) -> bool:
    """As in "6 tablets a day with meals" and "4 a day throughout the day". Two can be one dose."""
    if len(draft.moments) != 1 or dose.max <= 2 or not is_counted(dose.unit):
        return False
    _, moment, phrase = draft.moments[0]
    is_by_day = any(term.value == "waking" for term in phrase.terms)
    return is_by_day or (moment.nature == "meals" and not moment.is_each_meal)


def keep_as_daily_total(draft: Draft, manner: str = "") -> bool:
    """With no number of doses, only the day's amount is fixed."""
    step, dose = draft.step, draft.step.dose
    is_plain = not (
        step.equivalent or step.what or step.slots or step.weekdays or step.dosing_days or draft.total
    )
    stands_alone = len(draft.reading.dosage.steps) == 1 and Role.LIMIT not in draft.given
    if not (dose and is_plain and stands_alone) or "/" in (dose.unit or ""):
        return False
    check_amount(draft)
    settle_route_and_verb(draft, None)
    step.what = f"{amount_text(dose, step.either, step.looks)} a day{manner}"
    step.daily_total, step.dose, step.frequency, step.either, step.looks = dose, None, None, False, None
    return True


def _says_daily(draft: Draft) -> bool:
    return any(phrase.role is Role.FREQUENCY and phrase.value == DAILY for phrase in draft.phrases)


def settle_weight(draft: Draft) -> None:
    step = draft.step
    assert step.dose and step.dose.unit
    unit, per = step.dose.unit.split("/")
    if draft.reading.weight is None or per != "kg":
        size = "weight" if per == "kg" else "body surface"
        draft.reading.flag(
            Cause.NEEDS_WEIGHT, f"depends on a {size} that is not given", draft.given.get(Role.DOSE)
        )
        return
    weight = draft.reading.weight
    step.dose = Amount(tidy(round(step.dose.min * weight, 4)), tidy(round(step.dose.max * weight, 4)), unit)


def check_amount(draft: Draft) -> None:
    step, phrase, flag = draft.step, draft.given.get(Role.DOSE), draft.reading.flag
    dose = step.dose
    assert dose
    count = count_table().get(dose.unit)
    if dose.max > (count.most if count else MOST_WITHOUT_UNIT if dose.unit is None else dose.max):
        flag(Cause.IMPLAUSIBLE, "is too much for one dose; it may be a quantity or a strength", phrase)
    elif (
        dose.max == 12
        and (dose.unit is None or (count and count.routes))
        and dose.unit != "drop"
        and (step.as_needed or (step.per_day and step.per_day.max > 1))
    ):
        flag(Cause.IMPLAUSIBLE, "may be 1-2 or 1/2 that lost its mark", phrase)
    if (dose.min % 1 or dose.max % 1) and (count or dose.unit is None):
        if count and not count.divisible:
            flag(Cause.IMPLAUSIBLE, f"is part of a {dose.unit}, which cannot be divided", phrase)
        elif (dose.unit is None or is_swallowed(dose.unit)) and round(dose.max * 24, 6) % 1:
            flag(Cause.IMPLAUSIBLE, "is a part that cannot be cut; it may be a strength", phrase)
        elif phrase and phrase.value.slashed and draft.reading.locale == "uk" and _reads_as_one_or_two(draft):
            flag(Cause.AMBIGUOUS, "can mean a half, or 1 to 2", phrase)
    if draft.total:
        _check_total(draft)


def _reads_as_one_or_two(draft: Draft) -> bool:
    step = draft.step
    assert step.dose
    return step.dose.unit is not None or step.as_needed or bool(step.per_day and step.per_day.max > 2)


def _check_total(draft: Draft) -> None:
    """A total in the dose's own unit has to be that of one dose, one day or the whole course."""
    step = draft.step
    assert draft.total and step.dose
    amount, scope = draft.total.value
    stated, each = amount.max, amount_in(step, amount.unit)
    if each is None and step.equivalent and step.equivalent.basis is None:  # Of each tablet, or of them all.
        sizes = [
            convert(step.equivalent.amount.max * count, step.equivalent.amount.unit, amount.unit)
            for count in (1, step.dose.max)
        ]
        each = min(
            (size for size in sizes if size),
            key=lambda size: abs(size * (step.per_day or ONE).max - stated),
            default=None,
        )
    if each is None or Role.COMPANION in draft.given or len(draft.reading.dosage.steps) > 1:
        return
    if draft.place and draft.place.value.route and has(draft.place.terms, "each") and scope == "total":
        each *= 2 if stated == 2 * each else 1  # "1 spray in each nostril (2 sprays total)"
    daily = each * step.per_day.max if step.per_day else None
    if scope in ("day", "week"):
        fits = [daily and daily * (7 if scope == "week" else 1)]
    else:
        fits = [each, daily, daily * step.days.max if daily and step.days else None]
    if not any(one and abs(one - stated) < 1e-6 for one in fits):
        draft.reading.flag(Cause.CONFLICT, "is not what the doses add up to", draft.total)


def settle_route_and_verb(draft: Draft, form_verb: str | None) -> None:
    """Check that verb, unit, site and route can go together, then choose the verb that says most."""
    step = draft.step
    verb = verb_table()[step.verb] if step.verb else None
    if verb and verb.route and step.route in (None, Route.ORAL):
        draft.set_route(Phrase(Role.ROUTE, verb.route, ()))
    _check_route(draft, verb)
    if draft.place:
        _check_site(draft, draft.place)
    if verb is None or step.verb in ("take", "use"):
        if step.dose and not (step.dose.unit or step.route or form_verb) and _counts_things(draft):
            form_verb = "use"
        step.verb = _best_verb(step, form_verb)
        if step.verb == "inhale" and step.route in (None, Route.ORAL):
            draft.set_route(Phrase(Role.ROUTE, Route.INHALED, ()))


def _counts_things(draft: Draft) -> bool:
    """Whether a bare count can be of lancets or strips: "1 each", "1 daily to test blood sugar"."""
    dose, how = draft.given.get(Role.DOSE), draft.given.get(Role.HOW)
    return bool((dose and has(dose.terms, "each")) or (how and not has(how.terms, "DRINK")))


def _check_route(draft: Draft, verb: Verb | None) -> None:
    step, given = draft.step, draft.given
    unit = step.dose.unit if step.dose else None
    count = count_table().get(unit)
    of_unit = count.routes if count else None
    of_verb = verb.routes if verb and not verb.general else None
    if step.route:
        if (of_unit and step.route not in of_unit) or (of_verb and step.route not in of_verb):
            phrases = map(given.get, (Role.VERB, Role.DOSE, Role.ROUTE, Role.SITE))
            draft.reading.flag(Cause.CONFLICT, "disagree on the route", *phrases)
    elif of_unit and of_verb and (not of_unit & of_verb or (step.verb == "apply" and is_swallowed(unit))):
        draft.reading.flag(
            Cause.CONFLICT, f"a {unit} is not given that way", given.get(Role.VERB), given.get(Role.DOSE)
        )


def _check_site(draft: Draft, phrase: Phrase) -> None:
    step, site = draft.step, phrase.value
    unit = step.dose.unit if step.dose else None
    if site.needs_drops and unit != "drop" and step.verb not in ("apply", "place"):
        draft.reading.flag(Cause.AMBIGUOUS, "names an eye or ear, but no drops", phrase)
    elif not (site.route or site.mouth) and (step.route is Route.ORAL or is_swallowed(unit)):
        other = draft.given.get(Role.ROUTE) or draft.given.get(Role.DOSE)
        draft.reading.flag(Cause.CONFLICT, "disagree on the route", other, phrase)


def _best_verb(step: Step, form_verb: str | None) -> str:
    """The route's verb, else the unit's, else the source's. "Use" claims no route."""
    unit = step.dose.unit if step.dose else None
    count, is_sprayed = count_table().get(unit), unit in ("spray", "puff")
    is_fed = step.route in _FED
    by_route = (
        route_table()[step.route].verb
        if step.route and (not is_sprayed or step.route is Route.INHALED)
        else None
    )
    if by_route and not is_fed:
        return by_route
    if count and not verb_table()[count.verb].general:
        return count.verb
    if (
        step.how
        and not (step.verb or form_verb or by_route)
        and any(text.startswith("using ") for text in step.how)
    ):
        return "use"
    is_bare_count = step.dose is not None and unit is None and not (step.site or step.route or step.how)
    return step.verb or form_verb or by_route or (count.verb if count else "take" if is_bare_count else "use")
