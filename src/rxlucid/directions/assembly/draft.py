"""A step while it is put together."""

from dataclasses import dataclass, field
from typing import Any

from rxlucid.core.routes import Route
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.dosage import (
    DAYS_IN,
    SINGLE_DOSE,
    Cause,
    Duration,
    Frequency,
    Step,
)
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.moments import Moment
from rxlucid.directions.grammar.shared import has
from rxlucid.directions.lexicon import verb_table

LINKS = frozenset({Role.AND, Role.ALSO, Role.OR, Role.COMMA, Role.FULL_STOP})
WORDED_LINKS = {Role.AND: "and", Role.ALSO: "and", Role.OR: "or"}
SCHEDULING = frozenset({Role.FREQUENCY, Role.WEEKDAYS, Role.MOMENT, Role.DURATION, Role.DOSING_DAYS})
# After a remark whose end is not marked, these could be part of it.
NEED_FULL_STOP = frozenset({Role.MOMENT, Role.WEEKDAYS, Role.SITE, Role.ROUTE, Role.CONDITION, Role.HOW})
NEED_COMMA = NEED_FULL_STOP | SCHEDULING | {Role.DOSE, Role.OD, Role.NEED}
_CARRIED = frozenset({Role.REASON, Role.CONDITION, Role.HOW, Role.MOMENT, Role.COMPANION, Role.SOME_DAYS})


@dataclass(slots=True, eq=False)
class Draft:
    """A step being put together, with the phrase that gave each part."""

    reading: Reading
    phrases: list[Phrase]
    joint: Role | None  # What joins it to the step before.
    step: Step = field(default_factory=Step)
    given: dict[Role, Phrase] = field(default_factory=dict)
    moments: list[tuple[Role | None, Moment, Phrase]] = field(default_factory=list)
    link: Role | None = None  # What joins the next phrase to the last.
    last: Phrase | None = None
    position: int = 0
    in_tail: bool = False  # A clause has begun, and what follows it has to stay behind it.
    after: Phrase | None = None  # "after 2 weeks"
    single: Phrase | None = None  # "as a single dose"
    start: Duration | None = None  # "from day 8"
    total: Phrase | None = None
    hedge: str = ""
    closed: bool = False  # It has had its schedule and then its length.
    aside: bool = False  # A mark has set what is being read apart from the schedule.
    opener: Phrase | None = None  # A time or condition that begins a later sentence.
    opens_with_if: Phrase | None = None  # A condition before the dose, which holds for its whole sentence.
    opener_link: Role | None = None
    once_a_day: bool = False  # "for pain at night" names a time, which stays with its reason.
    is_once: bool = False  # Its time of day is that of one occasion, and not of every day.
    ends: bool = False  # Something says when the step is over.
    adds: bool = False  # "Then add": it comes on top of the doses before it.
    form: Phrase | None = None  # A unit named apart from the dose: "tabs 1 bd".
    place: Phrase | None = None

    @property
    def is_timed(self) -> bool:
        step = self.step
        return bool(
            step.frequency or self.moments or step.weekdays or step.dosing_days or Role.OD in self.given
        )

    @property
    def goes_on(self) -> bool:
        """Whether the step says that it comes after the others and has no end."""
        return self.start is not None or "from then on" in self.step.conditions

    @property
    def is_extra(self) -> bool:
        """Whether the source says that it is on top of the step before."""
        return self.joint is Role.ALSO or any(one.role is Role.ALSO for one in self.phrases)

    def peek(self) -> Phrase | None:
        return self.phrases[self.position] if self.position < len(self.phrases) else None

    def set(self, name: str, value: Any, phrase: Phrase) -> None:
        """Fill a field; saying it twice is harmless, and saying two things is a conflict."""
        old = getattr(self.step, name)
        if old and old != value:
            self.clash(phrase)
        else:
            setattr(self.step, name, value)

    def clash(self, phrase: Phrase) -> None:
        self.reading.flag(Cause.CONFLICT, "disagree", self.given.get(phrase.role), phrase)

    def linked(self, text: str) -> str:
        word = WORDED_LINKS.get(self.link) if self.link and self.last else None
        text, self.hedge = self.hedge + text, ""
        return f"{word} {text}" if word else text

    def add_condition(self, text: str) -> None:
        step = self.step
        if text not in step.conditions:
            step.conditions += (text,)
            step.reason_last &= step.duration is not None  # Else the reason would pass these words too.

    def finish_length(self, text: str) -> None:
        """Add words that nothing may part from the length: "for 10 days of each month"."""
        self.step.conditions = (text, *self.step.conditions)
        self.step.reason_last = bool(self.step.reason) and not self.step.as_needed

    def add_manner(self, text: str) -> None:
        """It stays on the side of the schedule where the source has it."""
        if self.is_timed or self.in_tail:
            self.add_condition(text)
        elif text not in self.step.how:
            self.step.how += (text,)

    def add_note(self, text: str) -> None:
        dosage = self.reading.dosage
        if self.joint is None and self.given.keys() <= {Role.NOTE, Role.COURTESY, Role.SUPPLY}:
            dosage.preface = tuple(dict.fromkeys((*dosage.preface, text)))  # A restated step is filled twice.
        elif not self.given.keys().isdisjoint((Role.LIMIT, Role.SCALE, Role.ENDING)):
            dosage.afterword += (text,)
        elif text not in self.step.notes:
            self.step.notes += (text,)

    def extend_note(self, text: str) -> bool:
        """Add words to the last remark; False where there is none."""
        dosage = self.reading.dosage
        for holder, name in ((dosage, "afterword"), (self.step, "notes"), (dosage, "preface")):
            if notes := getattr(holder, name):
                setattr(holder, name, (*notes[:-1], notes[-1] + text))
                return True
        return False

    def extend_condition(self, text: str) -> None:
        *others, last = self.step.conditions
        self.step.conditions = (*others, f"{last} {text}")

    def extend_last(self, text: str) -> bool:
        """Add words where those of the last phrase went; False where they are not carried over."""
        step, last = self.step, self.last
        before = self.phrases[self.position - 2].terms  # A remark may have taken in more than `last`.
        ending = before[-1].text if before and self.link is None else "\n"
        notes = self.reading.dosage.afterword or step.notes
        if last is None:
            return False
        reason_ending = last.value.partition(" ")[2] if last.role is Role.REASON else ending
        if notes and notes[-1].endswith(ending):
            self.extend_note(f" {text}")
        elif self.moments and self.moments[-1][2] is last:
            link, moment, _ = self.moments[-1]
            self.moments[-1] = (link, moment._replace(text=f"{moment.text} {text}", bare=None), last)
        elif last.role in (Role.REASON, Role.NOTE) and step.reason and step.reason.endswith(reason_ending):
            step.reason += f" {text}"
        elif step.conditions and (last.role in _CARRIED or step.conditions[-1].endswith(ending)):
            self.extend_condition(text)
        else:
            return False
        return True

    def set_route(self, phrase: Phrase) -> None:
        step, route = self.step, phrase.value
        if step.route is None:
            step.route = route
            return
        routes = {step.route, route}
        if routes == {Route.ORAL, Route.INHALED}:
            step.route, step.site = Route.INHALED, "by mouth"
        elif routes in ({Route.ORAL, Route.SUBLINGUAL}, {Route.TOPICAL, Route.TRANSDERMAL}):
            step.route = Route.SUBLINGUAL if Route.ORAL in routes else Route.TRANSDERMAL
        elif Route.INJECTION in routes and step.route and routes <= verb_table()["inject"].routes:
            step.route = route if step.route is Route.INJECTION else step.route
        else:
            self.set("route", route, phrase)


def is_clause(phrase: Phrase | None) -> bool:
    return phrase is not None and phrase.role is Role.CONDITION and has(phrase.terms[:1], "if", "until")


def is_frequent(step: Step) -> bool:
    """Whether it has several doses a day."""
    return len(step.slots) > 1 or (step.frequency is not None and step.frequency.per_day.max > 1)


def days_in(duration: Duration) -> float:
    return duration.max * DAYS_IN.get(duration.unit, 0)


def is_part_of(duration: Duration, period: Frequency) -> bool:
    return duration != SINGLE_DOSE and 0 < days_in(duration) < period.period_days and period.period_days > 1
