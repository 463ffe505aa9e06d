"""Whether two Dosages mean the same, and where they do not."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

from rxlucid.core.routes import Route
from rxlucid.core.units import convert
from rxlucid.directions.dosage import DAYS_IN, ONE, Amount, Dosage, Frequency, Range, Step
from rxlucid.directions.lexicon import verb_table
from rxlucid.directions.render import amount_text, duration_text, frequency_text, limit_text

Field = tuple[str, object, str | None]  # Its name, what is compared, and how it is shown.

_ARTICLES = re.compile(r"\b(the|your|a|an)\b|[^\w/.]")


@dataclass(frozen=True)
class Difference:
    field: str
    step: int | None  # Counted from 1; None for what belongs to the whole direction.
    source: str | None
    typed: str | None


def _plain(texts: Iterable[str | None]) -> list[str]:
    """Wording without what does not change its meaning: order, articles, plurals and letter case."""
    return sorted([_plain_text(text) for text in texts if text])


@lru_cache(maxsize=4096)
def _plain_text(text: str) -> str:
    return " ".join([word.removesuffix("s") for word in _ARTICLES.sub(" ", text.lower()).split()])


def _amount(amount: Amount | None) -> object:
    if amount is None:
        return None
    for base in ("mg", "mL"):
        if convert(1, amount.unit, base):
            return convert(amount.min, amount.unit, base), convert(amount.max, amount.unit, base), base
    return amount


def _spacing(frequency: Frequency | None) -> object:
    """Every 8 hours is not 3 times a day, and every 3 days is not twice in 6; daily is once a day."""
    if frequency is None or (
        frequency.period_days == 1 and (frequency.unit == "day" or frequency.times is None)
    ):
        return None
    return frequency.period.scaled(DAYS_IN[frequency.unit])


def _loose_rate(step: Step) -> Range | None:
    """A count that differs from the doses a day, as in "3 times a week after meals"."""
    rate = step.frequency.per_day if step.frequency else None
    return None if rate in (step.per_day, ONE) else rate


def same_act(one: Step, other: Step) -> bool:
    """With no route stated, the verb alone tells a patient whether to swallow, inject or rub in."""
    return one.route is not None or one.verb == other.verb or {one.verb, other.verb} <= {"take", "give"}


def _verb(step: Step) -> str | None:
    """A verb counts where it says more than the route does: chew, dissolve, swish and spit."""
    verb = verb_table().get(step.verb or "")
    return (
        None
        if verb is None
        or verb.general
        or verb.route
        or step.verb in ("apply", "insert", "inject", "spray", "swallow")
        or (step.verb == "dissolve" and step.route is Route.SUBLINGUAL)
        else step.verb
    )


def _how_often(step: Step) -> str | None:
    if step.frequency:
        return frequency_text(step.frequency)
    return f"{step.per_day.max:g} a day" if step.per_day else None


def _fields(step: Step) -> Iterator[Field]:
    dose, other, length = step.dose, step.equivalent, step.duration
    yield "sequence", step.sequence, str(step.sequence)
    yield "dose", (_amount(dose), step.either), amount_text(dose, step.either) if dose else None
    if other:
        basis = (
            other.basis if dose and dose.max != 1 else None
        )  # Of one tablet, "each" and "total" are alike.
        yield "strength", (_amount(other.amount), basis), f"{amount_text(other.amount)} {basis or ''}".strip()
    else:
        yield "strength", None, None
    rhythm = (step.per_day, _loose_rate(step), _spacing(step.frequency), _spacing(step.dosing_days))
    yield "frequency", rhythm, _how_often(step)
    yield "weekdays", step.weekdays, ", ".join(step.weekdays)
    doses = length if length and length.unit == "dose" else None  # At 2 a day, 1 dose and 2 both last a day.
    yield "duration", (step.days, doses, length and length.first), duration_text(length) if length else None
    yield "route", step.route, step.route
    site = (step.site or "").replace("both", "each")
    yield (
        "site",
        _plain([site.partition(" ")[2] if site.startswith(("to ", "on ", "in ")) else site]),
        step.site,
    )
    yield (
        "as_needed",
        (step.as_needed, step.need_link, (step.lead and step.lead.startswith("may")) or False),
        f"{step.need_link} as needed" if step.need_link else "as needed" if step.as_needed else step.lead,
    )
    yield "reason", _plain([step.reason]), step.reason
    details = (_verb(step), step.looks, step.what, *step.how, *step.when, *step.conditions)
    yield "instructions", _plain(details), ", ".join(filter(None, details))
    only = [part for part in step.only if part != "as_needed"]
    yield "only", only, ", ".join(only)


def _in_words(step: Step) -> list[str]:
    tail = (*step.conditions, step.reason) if step.reason_last else (step.reason, *step.conditions)
    parts = (_verb(step), step.looks, step.what, *step.how, *step.when, *tail)
    return _plain([" ".join(filter(None, parts))])


def _whole(dosage: Dosage) -> Iterator[Field]:
    limits = {
        (_amount(Amount(limit.value, limit.value, limit.unit)), limit.days, limit.scope)
        for limit in dosage.limits
    }
    yield "ceiling", limits, "; ".join(map(limit_text, dosage.limits))
    rows = [
        f"{row.reading}: {amount_text(row.dose) if row.dose else ''} {row.action or ''}".strip()
        for row in dosage.scale
    ]
    yield "scale", _plain(rows), "; ".join(rows)
    yield "ending", dosage.ending, dosage.ending
    notes = [*dosage.preface, *dosage.afterword, *(note for step in dosage.steps for note in step.notes)]
    yield "notes", _plain(notes), "; ".join(notes)


def _in_order(dosage: Dosage) -> list[Step]:
    """Steps side by side can be written in any order."""
    return sorted(dosage.steps, key=lambda step: (step.sequence, step.weekdays, step.slots, step.as_needed))


def _unlike(ours: Iterator[Field], theirs: Iterator[Field], place: int | None) -> list[Difference]:
    return [
        Difference(name, place, shown or None, shown_typed or None)
        for (name, meaning, shown), (_, typed_meaning, shown_typed) in zip(ours, theirs, strict=True)
        if meaning != typed_meaning
    ]


def differences(source: Dosage, typed: Dosage) -> list[Difference]:
    """Every difference that a patient could act on. Notes to the pharmacy are left out."""
    if source == typed:
        return []
    found, verbs = [], []
    if len(source.steps) != len(typed.steps):
        found.append(Difference("steps", None, str(len(source.steps)), str(len(typed.steps))))
    for place, (one, other) in enumerate(zip(_in_order(source), _in_order(typed), strict=False), start=1):
        unlike = _unlike(_fields(one), _fields(other), place)
        if unlike and _in_words(one) == _in_words(other):  # Where one phrase ends changes nothing.
            unlike = [each for each in unlike if each.field not in ("reason", "instructions")]
        found += unlike
        is_vague = one.verb == "use" or {one.verb, other.verb} in ({"take", "use"}, {"give", "use"})
        if one.verb and other.verb and not (is_vague or same_act(one, other)):
            verbs.append(Difference("verb", place, one.verb, other.verb))
    return found + _unlike(_whole(source), _whole(typed), None) + verbs
