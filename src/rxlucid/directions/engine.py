"""From a direction to its result: the one path that every caller takes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import Any, NamedTuple

from rxlucid.core.knowledge import read_rows
from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.assembly.medicine import read_medicine
from rxlucid.directions.assembly.reading import Flag, Reading
from rxlucid.directions.assembly.regimen import assemble, draft_steps
from rxlucid.directions.dosage import Amount, Cause, Ceiling, Dosage, Limit, Problem, ScaleRow, Step
from rxlucid.directions.grammar import Phrase, Role, parse
from rxlucid.directions.grammar.leftovers import keep_leftovers
from rxlucid.directions.lexicon import DATA
from rxlucid.directions.render import render
from rxlucid.directions.scanner import scan, word_places
from rxlucid.directions.supply import daily_dose, days_supply

LONGEST_DIRECTION = 2000
LONGEST_LABEL = 1000  # NCPDP SCRIPT 2017071.
MOST_PROBLEMS = 10
_OF_PLACE = frozenset({Cause.UNPLACED_WORDS, Cause.AMBIGUOUS})
_CAN_SUGGEST = frozenset(
    {Cause.UNKNOWN_WORDS, Cause.UNPLACED_WORDS, Cause.NEEDS_WEIGHT, Cause.LABEL_TOO_LONG}
)


@dataclass
class Result:
    """`ok` promises that `text` means what `source` means. Else `text` is None, and `problems` say why."""

    source: str
    status: str = "review"
    engine: str = "rules"
    text: str | None = None
    steps: list[Step] = field(default_factory=list)
    max_per_day: Ceiling | None = None
    suggestion: str | None = None
    problems: tuple[Problem, ...] = ()
    drug_checked: bool = False
    daily_dose: Amount | None = None
    days_supply: int | None = None
    limits: tuple[Limit, ...] = ()
    scale: tuple[ScaleRow, ...] = ()
    ending: str | None = None
    preface: tuple[str, ...] = ()
    afterword: tuple[str, ...] = ()
    supply: tuple[str, ...] = ()
    open_ended: bool = False
    schedule: Any = None
    verification: Any = None

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def dosage(self) -> Dosage:
        return Dosage(
            self.steps,
            self.limits,
            self.scale,
            self.ending,
            self.preface,
            self.afterword,
            self.supply,
            self.open_ended,
        )


class Direction(NamedTuple):
    text: str
    locale: str = "us"
    drug: str | None = None
    quantity: Amount | None = None
    weight: float | None = None  # In kg.


class Span(NamedTuple):
    """A stretch of the source, what it does there, and how it was read."""

    start: int
    end: int
    role: Role
    read_as: str


def stopped(source: str, cause: Cause, message: str, words: str = "") -> Result:
    return Result(source, problems=(Problem(cause, words, message),))


def read_direction(
    text: str,
    locale: str = "us",
    drug: str | None = None,
    quantity: Amount | None = None,
    weight: float | None = None,
) -> Result:
    return read_directions([Direction(text, locale, drug, quantity, weight)])[0]


def read_directions(directions: Sequence[Direction]) -> list[Result]:
    """Each stage takes them all before the next begins, so that its code stays in the processor's caches."""
    readings = _read(directions)
    return list(map(_result, directions, readings, list(map(_label, readings))))


def _read(directions: Sequence[Direction]) -> list[Reading]:
    readings = list(map(_parsed, directions))
    return list(map(_assembled, directions, readings, list(map(draft_steps, readings))))


def _parsed(direction: Direction) -> Reading:
    """It has no phrases where the text is empty, or too long."""
    text, locale = direction.text, direction.locale
    terms, codes = scan(text if len(text) <= LONGEST_DIRECTION else "", locale)
    return Reading(locale, parse(terms, codes, locale), direction.weight)


def _assembled(direction: Direction, reading: Reading, drafts: list[Draft]) -> Reading:
    """Where words only found no place, a second reading keeps them as they were written."""
    medicine = read_medicine(direction.drug) if direction.drug else None
    assemble(reading, drafts, medicine)
    if not reading.flags or not all(flag.phrases and flag.cause in _OF_PLACE for flag in reading.flags):
        return reading
    doubted = {one for flag in reading.flags for one in flag.phrases}
    if kept := keep_leftovers(reading.phrases, doubted, reading.locale):
        second = Reading(reading.locale, kept, direction.weight)
        assemble(second, draft_steps(second), medicine)
        if not second.flags:
            return second
    return reading


def _label(reading: Reading) -> str | None:
    """None where the direction is stopped."""
    if reading.flags or not reading.phrases:
        return None
    label = render(reading.dosage)
    _check_label(label, reading)
    return None if reading.flags else label


def _result(direction: Direction, reading: Reading, label: str | None) -> Result:
    text, dosage = direction.text, reading.dosage
    if len(text) > LONGEST_DIRECTION:
        return stopped(text, Cause.TOO_LONG, f"The direction is over {LONGEST_DIRECTION:,} characters long.")
    if not reading.phrases:
        return stopped(text, Cause.EMPTY, "There is no direction.")
    result = Result(text, "review" if label is None else "ok", "rules", label, dosage.steps)
    result.scale, result.ending, result.supply = dosage.scale, dosage.ending, dosage.supply
    result.preface, result.afterword, result.open_ended = dosage.preface, dosage.afterword, dosage.open_ended
    medicine = read_medicine(direction.drug) if direction.drug else None
    if medicine:
        result.drug_checked = medicine.known
    if dosage.limits:
        result.limits, result.max_per_day = dosage.limits, dosage.max_per_day
    if label is None:
        return _for_review(result, reading)
    result.daily_dose = daily_dose(dosage, medicine)
    if direction.quantity:
        result.days_supply = days_supply(dosage, direction.quantity, medicine)
    return result


@cache
def _contradictions() -> list[tuple[str, str, str]]:
    """A pattern is searched for only in a label that has its cue, which is far quicker to find."""
    return [(row["cue"], row["pattern"], row["message"]) for row in read_rows(DATA / "contradictions.tsv")]


def _check_label(label: str, reading: Reading) -> None:
    """What is carried over in words can only be compared as words."""
    if len(label) > LONGEST_LABEL:
        reading.flag(Cause.LABEL_TOO_LONG, f"gives a label of over {LONGEST_LABEL:,} characters")
        return
    step = reading.dosage.steps[0]
    if step.notes or step.conditions or (step.when and len(step.when) > len(step.slots)):
        for cue, pattern, message in _contradictions():
            if cue in label and re.search(pattern, label):
                reading.flag(Cause.CONFLICT, message)


def _for_review(result: Result, reading: Reading) -> Result:
    places = _places(result.source, reading.locale, reading.phrases)
    # An unknown word upsets what stands around it; only the word itself is worth reporting.
    unknown = [flag for flag in reading.flags if flag.cause is Cause.UNKNOWN_WORDS]
    flags = [
        flag
        for flag in reading.flags
        if not unknown or flag.cause not in (Cause.UNPLACED_WORDS, Cause.INCOMPLETE)
    ]
    problems = dict.fromkeys(
        _problem(flag, result.source, reading.phrases, places) for flag in flags[:MOST_PROBLEMS]
    )
    result.problems = tuple(problems)
    if all(flag.cause in _CAN_SUGGEST for flag in reading.flags) and any(
        step.dose or step.per_day for step in result.steps
    ):
        unread = [
            result.source[start:end]
            for phrase, (start, end) in zip(reading.phrases, places, strict=True)
            if phrase.role is Role.PROBLEM
        ]
        result.suggestion = render(reading.dosage) + (f" [Not read: {' '.join(unread)}]" if unread else "")
    return result


def _problem(flag: Flag, source: str, phrases: list[Phrase], places: list[tuple[int, int]]) -> Problem:
    stretches: list[list[int]] = []
    named = set(flag.phrases)
    for phrase, (start, end) in zip(phrases, places, strict=True):
        if phrase in named:
            if stretches and not source[stretches[-1][1] : start].strip():
                stretches[-1][1] = end
            else:
                stretches.append([start, end])
    words = " ... ".join(dict.fromkeys(source[start:end] for start, end in stretches)) or source.strip()
    return Problem(flag.cause, words, f'"{words}": {flag.message}.')


def _places(text: str, locale: str, phrases: list[Phrase]) -> list[tuple[int, int]]:
    """Where each phrase stands. Phrases that come from one piece of shorthand share its place."""
    words, position = word_places(text, locale), 0
    places: list[tuple[int, int]] = []
    for phrase in phrases:
        width = sum([term.width for term in phrase.terms])
        shares = not phrase.terms or not phrase.terms[0].width
        start = places[-1][0] if not phrase.terms else words[position - 1 if shares else position][0]
        position += width
        places.append((start, words[position - 1][1]))
    return places


def spans(text: str, locale: str = "us") -> list[Span]:
    """The source cut into its phrases, for a page that colours them by role."""
    if len(text) > LONGEST_DIRECTION:
        return [Span(0, len(text), Role.PROBLEM, "")]
    phrases = _read([Direction(text, locale)])[0].phrases
    return [
        Span(start, end, phrase.role, " ".join(term.text for term in phrase.terms))
        for phrase, (start, end) in zip(phrases, _places(text, locale, phrases), strict=True)
        if phrase.terms
    ]
