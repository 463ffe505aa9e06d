"""A Dosage as the text of a label. What is written here can be read back to the same Dosage."""

import re
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise

from rxlucid.core.routes import Route, route_table
from rxlucid.core.units import unit_table
from rxlucid.directions.dosage import (
    AT_MOST,
    DAILY,
    ONE,
    SINGLE_DOSE,
    WEEK,
    Amount,
    Dosage,
    Duration,
    Frequency,
    Limit,
    Range,
    Step,
)
from rxlucid.directions.lexicon import number_text

_PERIODLY = {"day": "daily", "week": "weekly", "month": "monthly", "year": "yearly"}
_SPELLED = (
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
)
_DAYPART = re.compile(r"(in the|at) (?=morning|afternoon|evening|night)")
_TOUCHING = re.compile(r" (?<=[0-9] )[0-9]")
# "Dissolve 1 tablet and give through the G-tube": the route is not where the dose is prepared.
_PREPARING = frozenset({"add", "crush", "dilute", "dissolve", "mix", "stir"})
_GIVEN_ONCE_PREPARED = frozenset(
    {Route.ORAL, Route.ENTERAL, Route.INHALED, Route.INTRAMUSCULAR, Route.INTRAVENOUS, Route.SUBCUTANEOUS}
)
_SAID_BY_SITE = frozenset({Route.OPHTHALMIC, Route.OTIC, Route.NASAL, Route.ENTERAL})


def _numbers(low: float, high: float, link: str = "to") -> str:
    if low == high:
        return number_text(high)
    return f"{number_text(low)} {link} {number_text(high)}" if low else f"up to {number_text(high)}"


def _spelled(low: float, high: float) -> str | None:
    if low % 0.5 or high % 0.5 or high >= len(_SPELLED):
        return None
    words = [
        "half" if one == 0.5 else _SPELLED[int(one)] + (" and a half" if one % 1 else "")
        for one in sorted({low, high} - {0})
    ]
    return " to ".join(words) if low else f"up to {words[0]}"


def _unit_text(unit: str, count: float) -> str:
    name, _, per = unit.partition("/")
    word = unit_table()[name].plural if count > 1 else name
    return f"{word} per {'square meter' if per == 'm2' else per}" if per else word


@lru_cache(maxsize=4096)
def amount_text(amount: Amount, either: bool = False, looks: str | None = None) -> str:
    numbers = _numbers(amount.min, amount.max, "or" if either else "to")
    return " ".join(filter(None, (numbers, looks, amount.unit and _unit_text(amount.unit, amount.max))))


def total_text(amount: Amount, scope: str | None) -> str:
    suffix = {"total": " total", "day": " total a day", "week": " total a week", None: ""}[scope]
    return amount_text(amount) + suffix


def _span(low: float, high: float, unit: str) -> str:
    return f"{_numbers(low, high)} {unit}{'' if high == 1 else 's'}"


@lru_cache(maxsize=4096)
def frequency_text(frequency: Frequency, after_number: bool = False) -> str:
    """After a bare number the count is spelled out, so that two numbers never touch."""
    times, period, unit = frequency.times, frequency.period, frequency.unit
    if period == Range(2, 2) and unit == "day":
        every = "every other day"
    else:
        every = f"every {unit}" if period == ONE else f"every {_span(period.min, period.max, unit)}"
    if times is None:
        return "daily" if frequency == DAILY else every
    if times == Range(0, 1) and (period != ONE or unit == "hour"):
        return f"up to {every}"
    count = (
        "once"
        if times == ONE
        else "up to once"
        if times.max == 1
        else f"{_numbers(times.min, times.max)} times"
    )
    if (
        after_number
        and times.max > 1
        and times.min == times.max
        and (spelled := _spelled(times.min, times.max))
    ):
        count = "twice" if spelled == "two" else f"{spelled} times"
    return f"{count} {f'a {unit}' if period == ONE and unit in _PERIODLY else every}"


@lru_cache(maxsize=4096)
def duration_text(duration: Duration) -> str:
    if duration == SINGLE_DOSE:
        return "for 1 dose"
    if duration.first is None:
        return f"for {_span(duration.min, duration.max, duration.unit)}"
    word = "on" if duration.unit == "day" else "in"
    if duration.max == 1:
        return f"{word} {duration.unit} {duration.first}"
    return f"{word} {duration.unit}s {_numbers(duration.first, duration.first + duration.max - 1)}"


def _listed(items: tuple[str, ...]) -> str:
    return items[0] if len(items) == 1 else f"{', '.join(items[:-1])} and {items[-1]}"


def _weekdays_text(days: tuple[str, ...], can_except: bool) -> str:
    if can_except:
        return f"except on {next(day for day in WEEK if day not in days)}"
    if days in (WEEK[:5], WEEK[:6]):
        return f"from Monday to {days[-1]}"
    return f"on {_listed(days)}"


def _place(step: Step) -> str:
    route, site = step.route, step.site
    if (
        route is None
        or (route in _SAID_BY_SITE and site)
        or (route is Route.INHALED and step.verb in ("inhale", "nebulize"))
    ):
        return site or ""
    wording = route_table()[route].wording
    if site is None:
        return "on the skin" if route is Route.TOPICAL and step.verb == "place" else wording
    return f"{site}, on the skin," if route is Route.TOPICAL else f"{wording}, {site},"


def _dose_text(step: Step) -> str:
    if step.dose is None:
        return step.what or ""
    text = amount_text(step.dose, step.either, step.looks)
    if step.lead and not step.dose.min and any(one.startswith(AT_MOST) for one in step.conditions):
        text = text.removeprefix("up to ")
    if step.equivalent:
        basis = step.equivalent.basis
        text += f" ({amount_text(step.equivalent.amount)}{f' {basis}' if basis else ''})"
    if step.what:
        return f"{step.what} {text}" if step.what == "the contents of" else f"{text} {step.what}"
    return text


def _clause(step: Step, with_place: bool = True, with_length: bool = True) -> str:
    """Everything after the verb."""
    if step.dose is None and step.lead not in (None, "may"):  # "Increase to every night"
        step, with_place = replace(step, what=None), False
    parts = {"dose": _dose_text(step)}
    how = " ".join(step.how)
    place = _place(step) if with_place else ""
    prepared = step.verb in _PREPARING and step.route in _GIVEN_ONCE_PREPARED
    parts |= {"how": how, "route": place} if prepared else {"route": place, "how": how}
    bare = step.dose is not None and step.dose.unit is None and not (how or place or step.equivalent)
    frequency, when = step.frequency, _listed(step.when) if step.when else ""
    all_but_one = len(step.weekdays) == len(WEEK) - 1
    if all_but_one and frequency is None:
        frequency = DAILY
    all_but_one &= with_length  # Another step follows, and "except on Sunday and 2 ..." would misread.
    # "Daily in the morning if possible" is not "every morning if possible".
    is_hedged = step.conditions and step.conditions[0].startswith("if ") and not (step.lead or step.duration)
    if len(step.slots) == 1 and frequency == DAILY and not is_hedged and (part := _DAYPART.match(when)):
        frequency, when = None, f"every {when[part.end() :]}"
    if len(step.slots) > 1 and frequency == DAILY:
        frequency, when = None, f"{when} every day"
    if frequency:
        parts["frequency"] = frequency_text(frequency, bare)
    if step.dosing_days:
        days = step.dosing_days
        parts["days"] = (
            f"on {_span(days.times.min, days.times.max, 'day')} a {days.unit}"
            if days.times
            else frequency_text(days)
        )
    if when and (all_but_one or when.startswith("every ")):
        parts["when"] = when
    if step.weekdays:
        parts["weekdays"] = _weekdays_text(step.weekdays, all_but_one)
    if when:
        parts["when"] = when
    is_needed = step.as_needed or step.need_link
    if is_needed:
        parts["as_needed"] = f"{step.need_link} as needed" if step.need_link else "as needed"
        parts["reason"] = step.reason or ""
    if step.duration and with_length:
        alone = step.duration == SINGLE_DOSE and not (step.frequency or step.slots or step.weekdays)
        parts["duration"] = "as a single dose" if alone else duration_text(step.duration)
    if step.reason and not (is_needed or step.reason_last):
        parts["reason"] = step.reason
    if step.conditions:
        parts["conditions"] = " ".join(step.conditions)
        if step.reason and step.reason_last:
            parts["reason"] = step.reason
    for name in step.only:
        _restrict(parts, name)
    text = " ".join(filter(None, parts.values()))
    if _TOUCHING.search(text):
        text = _with_numerals_apart(list(filter(None, parts.values())), step)
    return text.rstrip(",")


def _with_numerals_apart(texts: list[str], step: Step) -> str:
    """ "Take 1 30 minutes before" can be read as 130, so the count is spelled out or a comma parts them."""
    for place, (text, following) in enumerate(pairwise(texts)):
        if text[-1].isdigit() and following[0].isdigit():
            is_count = place == 0 and step.dose and text == amount_text(step.dose)
            spelled = step.dose and is_count and _spelled(step.dose.min, step.dose.max)
            texts[place] = spelled or f"{text},"
    return " ".join(texts)


def _restrict(parts: dict[str, str], name: str) -> None:
    name = (
        "route" if name == "site" else name if name in parts else "when"
    )  # "Daily" went into "every night".
    if parts.get(name):
        parts[name] = (
            f"only {parts[name]}" if name in ("as_needed", "weekdays") else f"{parts[name].rstrip(',')} only,"
        )


def _opening(step: Step, follows: bool, adds: bool) -> str:
    verb = step.verb or "use"
    if step.lead is None:
        return f"Then {verb}" if follows else f"Also {verb}" if adds else verb.capitalize()
    if step.lead == "may":
        return f"Then you may {verb}" if follows else f"You may also {verb}" if adds else f"You may {verb}"
    if step.lead.startswith("may"):
        return f"You {step.lead} to"
    return f"Then {step.lead} to" if follows else f"{step.lead.capitalize()} to"


def _reads_as_one(group: list[Step]) -> bool:
    """Whether steps side by side differ only in dose and time, so that one sentence can hold them."""
    first = group[0]
    return all(
        (step.when or step.weekdays)
        and (step.verb, step.route, step.site, step.duration, step.as_needed)
        == (first.verb, first.route, first.site, first.duration, first.as_needed)
        and not ((step.lead or step.apart) and step is not first)
        and not (step is not group[-1] and (step.notes or step.conditions or step.reason))
        for step in group
    )


def _sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def _group_sentences(group: list[Step], follows: bool) -> list[str]:
    first = group[0]
    if first.verb is None and not first.is_pause:
        return []
    if len(group) > 1:
        group = [step for step in group if not step.is_implied]
    if first.is_pause:
        assert first.duration
        reason = f" {first.reason}" if first.reason else ""
        return [f"Then stop {duration_text(first.duration)}{reason}.", *map(_sentence, first.notes)]
    if len(group) > 1 and _reads_as_one(group):
        clauses = tuple(_clause(step, step is first, step is group[-1]) for step in group)
        return [f"{_opening(first, follows, False)} {_listed(clauses)}.", *map(_sentence, group[-1].notes)]
    sentences = []
    for step in group:
        on_other_days = step.weekdays and first.weekdays and set(step.weekdays).isdisjoint(first.weekdays)
        opening = _opening(step, follows and step is first, step is not first and not on_other_days)
        sentences += [f"{opening} {_clause(step)}".rstrip() + ".", *map(_sentence, step.notes)]
    return sentences


@lru_cache(maxsize=4096)
def limit_text(limit: Limit) -> str:
    """ "8 tablets in 24 hours"."""
    amount = amount_text(Amount(limit.value, limit.value, limit.unit))
    if limit.days is None:
        return f"{amount} {limit.scope}" if limit.scope else amount
    if limit.days == 30:
        return f"{amount} in 1 month"
    for unit, size in (("day", 1), ("hour", 24), ("minute", 1440)):
        count = round(limit.days * size, 4)
        if count == int(count) and (unit, count) != ("day", 1):
            return f"{amount} in {_span(count, count, unit)}"
    return f"{amount} in {_span(limit.days, limit.days, 'day')}"


def ending_sentences(dosage: Dosage) -> list[str]:
    """What follows the steps: the sliding scale, the ending, the ceilings and the notes to the pharmacy."""
    steps, sentences = dosage.steps, []
    verb = steps[0].verb
    for row in dosage.scale:
        whose = "your" if row.reading.startswith("blood") else "the"
        actions = [f"{'add' if steps[0].dose else verb} {amount_text(row.dose)}"] if row.dose else []
        sentences.append(f"If {whose} {row.reading}, {' and '.join(filter(None, [*actions, row.action]))}.")
    if dosage.ending:
        sentences.append(f"Then {dosage.ending}.")
    by_mouth = steps[0].route is Route.ORAL or verb in ("take", "chew", "swallow")
    for limit in dosage.limits:
        sentences.append(f"Do not {'take' if by_mouth else 'use'} more than {limit_text(limit)}.")
    sentences += map(_sentence, dosage.afterword)
    if dosage.supply:
        sentences.append(f"Pharmacy note: {'; '.join(dosage.supply)}.")
    return sentences


def render(dosage: Dosage) -> str:
    steps = dosage.steps
    sentences = list(map(_sentence, dosage.preface))
    groups = dosage.sequences() if len(steps) > 1 else [steps]
    sentences += _group_sentences(groups[0], False)
    for before, group in pairwise(groups):
        # "Increase to 4 puffs when sick" may never happen, so it is no "then".
        last = before[-1]
        ended = last.days or any(text.startswith(("until ", "at first")) for text in last.conditions)
        sentences += _group_sentences(group, bool(ended) or group[0].lead not in ("increase", "decrease"))
    if dosage.limits or dosage.supply or dosage.ending or dosage.scale or dosage.afterword:
        sentences += ending_sentences(dosage)
    return " ".join(sentences)
