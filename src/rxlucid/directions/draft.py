"""Gathering the phrases of one step into its fields."""

from collections.abc import Callable
from typing import Any

from rxlucid.core.routes import Route
from rxlucid.directions.dosage import (
    DAILY,
    DAYS_IN,
    SINGLE_DOSE,
    Amount,
    Cause,
    Duration,
    Equivalent,
    Frequency,
    Limit,
    Step,
)
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.moments import Moment
from rxlucid.directions.grammar.shared import wording
from rxlucid.directions.lexicon import verb_table
from rxlucid.directions.reading import Reading
from rxlucid.directions.render import total_text

LINKS = frozenset({Role.AND, Role.ALSO, Role.OR, Role.COMMA, Role.FULL_STOP})
_WORDED_LINKS = {Role.AND: "and", Role.ALSO: "and", Role.OR: "or"}
_AFTER_OR = frozenset({Role.MOMENT, Role.NEED, Role.CONDITION, Role.REASON, Role.HOW})
_AFTER_AND = _AFTER_OR | {
    Role.VERB,
    Role.NOTE,
    Role.LIMIT,
    Role.SUPPLY,
    Role.SCALE,
    Role.ENDING,
    Role.PROBLEM,
}
# After a remark whose end is not marked, these could be part of it.
_NEED_FULL_STOP = frozenset({Role.MOMENT, Role.WEEKDAYS, Role.SITE, Role.ROUTE, Role.CONDITION, Role.HOW})
_NEED_COMMA = _NEED_FULL_STOP | {
    Role.DOSE,
    Role.FREQUENCY,
    Role.OD,
    Role.DURATION,
    Role.NEED,
    Role.DOSING_DAYS,
}
_WORD_FOR_WORD = frozenset({Role.HOW, Role.SITE, Role.MOMENT, Role.CONDITION, Role.DEVICE, Role.REASON})
_RESTRICTED_BY_ONLY = {
    Role.DOSE: "dose",
    Role.ROUTE: "route",
    Role.SITE: "site",
    Role.FREQUENCY: "frequency",
    Role.OD: "frequency",
    Role.DOSING_DAYS: "frequency",
    Role.WEEKDAYS: "weekdays",
    Role.MOMENT: "when",
    Role.NEED: "as_needed",
    Role.REASON: "reason",
    Role.DURATION: "duration",
    Role.CONDITION: "conditions",
}


class Draft:
    """A step being put together, with the phrase that gave each part."""

    link: Role | None = None  # What joins the next phrase to the last.
    last: Phrase | None = None
    position = 0
    in_tail = False  # A clause has begun, and what follows it has to stay behind it.
    after: Phrase | None = None  # "after 2 weeks"
    single: Phrase | None = None  # "as a single dose"
    total: Phrase | None = None
    hedge = ""
    ends = False  # Something says when the step is over.
    form: Phrase | None = None  # A unit named apart from the dose: "tabs 1 bd".
    place: Phrase | None = None

    def __init__(self, reading: Reading, phrases: list[Phrase], joint: Role | None) -> None:
        self.reading, self.phrases, self.joint = reading, phrases, joint
        self.step = Step()
        self.given: dict[Role, Phrase] = {}
        self.moments: list[tuple[Role | None, Moment, Phrase]] = []
        while self.position < len(phrases):
            phrase = phrases[self.position]
            self.position += 1
            role = phrase.role
            if role in LINKS:
                self._join(phrase)
                continue
            if self.link or self.last and self.last.role is Role.NOTE:
                self._check_link(phrase)
            _HANDLERS[role](self, phrase)
            self.given.setdefault(role, phrase)
            if role is not Role.COURTESY and role is not Role.HEDGE:
                self.last, self.link = phrase, None
        if self.link in _WORDED_LINKS or self.hedge:
            reading.flag(Cause.INCOMPLETE, "leads to nothing", phrases[-1])

    @property
    def is_timed(self) -> bool:
        step = self.step
        return bool(
            step.frequency or self.moments or step.weekdays or step.dosing_days or Role.OD in self.given
        )

    def peek(self) -> Phrase | None:
        return self.phrases[self.position] if self.position < len(self.phrases) else None

    def _join(self, phrase: Phrase) -> None:
        if phrase.role is Role.OR and (self.link in _WORDED_LINKS or self.last is None):
            self.reading.flag(Cause.AMBIGUOUS, "offers a choice that is not clear", phrase)
        if self.link is None or (self.link not in _WORDED_LINKS and phrase.role is not Role.COMMA):
            self.link = phrase.role

    def _check_link(self, phrase: Phrase) -> None:
        last, link, role = self.last, self.link, phrase.role
        if last is None or Role.PROBLEM in (role, last.role):
            return
        if link is Role.OR and (role not in _AFTER_OR or last.role is Role.NOTE):
            self.reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", last, phrase)
        elif link in (Role.AND, Role.ALSO) and role not in _AFTER_AND and last.role is not Role.NOTE:
            if role not in (Role.MAY, Role.HEDGE, Role.COURTESY) and last.role is not Role.VERB:
                self.reading.flag(Cause.AMBIGUOUS, 'are joined by "and", but not to a dose', last, phrase)
        elif last.role is Role.NOTE and not last.value.closed and link is not Role.FULL_STOP:
            if role in (_NEED_FULL_STOP if link is Role.COMMA else _NEED_COMMA):
                self.reading.flag(Cause.AMBIGUOUS, "can belong to the remark, or to the dose", last, phrase)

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
        word = _WORDED_LINKS.get(self.link) if self.link and self.last else None
        text, self.hedge = self.hedge + text, ""
        return f"{word} {text}" if word else text

    def add_condition(self, text: str) -> None:
        if text not in self.step.conditions:
            self.step.conditions += (text,)

    def add_note(self, text: str) -> None:
        dosage = self.reading.dosage
        if self.joint is None and self.given.keys() <= {Role.NOTE, Role.COURTESY, Role.SUPPLY}:
            dosage.preface += (text,)
        elif text not in self.step.notes:
            self.step.notes += (text,)

    def on_verb(self, phrase: Phrase) -> None:
        step, verb = self.step, phrase.value
        if step.verb and self.is_timed and self._second_instruction(phrase):
            return
        joined = self.link is Role.AND and self.last is not None and self.last.role is not Role.NOTE
        if step.verb and verb != step.verb and joined and not self.is_timed:
            step.how += (f"and {verb}",)
        elif joined and self.is_timed and (verb != step.verb or self.peek() is None):
            self.reading.flag(Cause.AMBIGUOUS, "can be a second instruction", phrase)
        elif step.verb is None or verb_table()[step.verb].general and not verb_table()[verb].general:
            step.verb = verb
        elif verb != step.verb and not verb_table()[verb].general:
            self.clash(phrase)

    def _second_instruction(self, phrase: Phrase) -> bool:
        """Carry "... and use before exercise" over as a sentence of its own, if it holds no schedule."""
        end = self.position
        while end < len(self.phrases) and self.phrases[end].role in _WORD_FOR_WORD:
            end += 1
        rest = self.phrases[self.position : end]
        natures = {one.value.nature for one in rest if one.role is Role.MOMENT}
        if not rest or (end < len(self.phrases) and self.phrases[end].role in _NEED_COMMA):
            return False
        same_verb = phrase.value == self.step.verb or (verb_table()[phrase.value].general and not self.link)
        if natures - {"event", "food", "manner"} or (
            same_verb and "event" not in natures and self.link is not Role.AND
        ):
            return False
        also = "also " if self.link in _WORDED_LINKS else ""
        self.add_note(f"{also}{phrase.value} {wording(term for one in rest for term in one.terms)}")
        self.reading.dosage.open_ended |= "event" in natures
        self.position = end
        return True

    def on_may(self, phrase: Phrase) -> None:
        following = self.peek()
        if following is None or following.role is not Role.VERB or Role.DOSE in self.given or self.is_timed:
            if following and following.role is Role.VERB and self.is_timed:
                self.position += 1
                if self._may_instruction(following):
                    return
            self.reading.flag(Cause.UNPLACED_WORDS, "does not say what is allowed", phrase)
        self.step.lead = "may"

    def _may_instruction(self, verb: Phrase) -> bool:
        rest = self.phrases[self.position : self.position + 1]
        if not rest or rest[0].role not in (Role.HOW, Role.MOMENT) or getattr(rest[0].value, "slot", None):
            return False
        self.position += 1
        self.add_note(f"may {verb.value} {wording(rest[0].terms)}")
        return self.peek() is None or self.phrases[self.position].role in (Role.FULL_STOP, Role.NOTE)

    def on_dose(self, phrase: Phrase) -> None:
        step, dose = self.step, phrase.value
        step.dose, step.equivalent, step.looks, step.either = dose[:4]

    def on_unit(self, phrase: Phrase) -> None:
        step, unit = self.step, phrase.value.value
        if unit == "spray" and (self.last is None or self.last.role is Role.NOTE):
            step.verb = step.verb or "spray"
            self.given[Role.VERB] = phrase
        elif unit in ("inhalation", "injection") and step.dose and step.dose.unit not in (None, unit):
            self.on_route(Phrase(Role.ROUTE, Route.INHALED if unit == "inhalation" else Route.INJECTION, ()))
        elif self.form and self.form.value.value != unit:
            self.clash(phrase)
        else:
            self.form = phrase

    def on_route(self, phrase: Phrase) -> None:
        step, route = self.step, phrase.value
        routes = {step.route, route}
        if routes == {Route.ORAL, Route.INHALED}:
            step.route, step.site = Route.INHALED, "by mouth"
        elif routes in ({Route.ORAL, Route.SUBLINGUAL}, {Route.TOPICAL, Route.TRANSDERMAL}):
            step.route = Route.SUBLINGUAL if Route.ORAL in routes else Route.TRANSDERMAL
        elif Route.INJECTION in routes and step.route and routes <= verb_table()["inject"].routes:
            step.route = route if step.route is Route.INJECTION else step.route
        else:
            self.set("route", route, phrase)

    def on_site(self, phrase: Phrase) -> None:
        step, site = self.step, phrase.value
        is_local = (
            step.verb == "apply"
            or (site.route and step.dose and step.dose.unit)
            or step.route is Route.TOPICAL
        )
        if site.bare and not is_local:
            self.on_reason(Phrase(Role.REASON, f"for {site.bare}", ()))
            return
        if step.site and self.link is None and self.last and self.last.role is Role.SITE:
            step.site += f" {site.text}"
        else:
            self.set("site", site.text, phrase)
        self.place = phrase
        if site.route:
            self.set("route", site.route, phrase)

    def on_device(self, phrase: Phrase) -> None:
        text, route = phrase.value
        if text not in self.step.how:
            self.step.how += (text,)
        if route:
            self.on_route(Phrase(Role.ROUTE, route, phrase.terms))

    def on_how(self, phrase: Phrase) -> None:
        text = self.linked(phrase.value)
        if self.link in _WORDED_LINKS and not (self.last and self.last.role is Role.HOW):
            self.add_condition(text)
        elif text not in self.step.how:
            self.step.how += (text,)

    def on_frequency(self, phrase: Phrase) -> None:
        step, new, old = self.step, phrase.value, self.step.frequency
        duration = step.duration if self.last and self.last.role is Role.DURATION else None
        if duration and new.times is None and self.is_timed and _is_part_of(duration, new):
            self.add_condition(wording(phrase.terms))  # "for 5 days each month"
            self.reading.dosage.open_ended = True
        elif old is None or old == new:
            step.frequency = new
        elif new.times and new.times.min == 0 and not (old.times and old.times.min == 0):
            self._limit_doses(new)
        elif old.times and old.times.min == 0 and new.times is None and new != DAILY:
            step.frequency = new
            self._limit_doses(old)
        elif old.per_day == new.per_day:  # The one that says more stays.
            step.frequency = new if new.unit == "hour" or old == DAILY else old
        elif new == DAILY and old.period_days <= 1:
            pass
        elif old.times and old.period_days == 1 and new.times is None and new.period_days == 2:
            step.dosing_days = new
        else:
            self.clash(phrase)

    def _limit_doses(self, ceiling: Frequency) -> None:
        assert ceiling.times
        limit = Limit(ceiling.times.max, "dose", ceiling.period_days)
        if limit not in self.reading.dosage.limits:
            self.reading.dosage.limits += (limit,)

    def on_moment(self, phrase: Phrase) -> None:
        step, moment, last = self.step, phrase.value, self.last
        if self.hedge:
            moment, self.hedge = moment._replace(text=self.hedge + moment.text, bare=None), ""
        follows_reason = last is not None and last.role is Role.REASON and self.link is None
        is_late = self.in_tail or step.as_needed or step.reason or step.duration
        following = self.peek()
        alone = following is None or following.role not in (Role.AND, Role.MOMENT, Role.COMMA, Role.OR)
        if (
            (moment.nature == "event" and is_late)
            or (moment.nature in ("meals", "manner") and (follows_reason or self.in_tail))
            or (moment.slot and follows_reason and step.frequency and alone and not self.moments)
        ):
            self.reading.dosage.open_ended |= self.link in _WORDED_LINKS
            self.add_condition(self.linked(moment.text))
            self.in_tail = True
            return
        if (
            self.link in _WORDED_LINKS
            and last
            and last.role in (Role.NEED, Role.REASON, Role.CONDITION, Role.DURATION)
        ):
            self.reading.flag(Cause.AMBIGUOUS, "can be another dose, or the same one", last, phrase)
        self.moments.append((self.link, moment, phrase))

    def on_duration(self, phrase: Phrase) -> None:
        step, (duration, said), following = self.step, phrase.value, self.peek()
        if said == "after":
            self.after = phrase
        elif said == "once" and following and following.role is Role.MOMENT and following.value.slot:
            self.hedge = "once "
        elif said == "single":
            self.single = phrase
        elif step.duration and step.duration != duration and _days(step.duration) == _days(duration) != 0:
            step.duration = step.duration if step.duration.first else duration  # "x7 days (1 week)"
        else:
            if said == "bare" and not (self.is_timed or phrase.terms[1].text.endswith("s") and step.dose):
                self.reading.flag(Cause.AMBIGUOUS, "can be a length of time, or so many a day", phrase)
            self.set("duration", duration, phrase)

    def on_need(self, phrase: Phrase) -> None:
        if self.link in _WORDED_LINKS and self.last and self.is_timed:
            self.step.need_link = _WORDED_LINKS[self.link]
            self.reading.dosage.open_ended = True
        elif self.link in _WORDED_LINKS and self.last and self.last.role is Role.CONDITION:
            self.add_condition(self.linked("as needed"))
            return
        self.step.as_needed = True

    def on_reason(self, phrase: Phrase) -> None:
        step, text = self.step, phrase.value
        if step.reason and (text == step.reason or step.reason.startswith(f"{text} ")):
            return
        if step.reason and self.last and self.last.role is Role.REASON and not self.in_tail:
            step.reason += f" {self.linked(text)}"
        elif step.reason or self.in_tail or self.link is Role.OR:
            self.add_condition(self.linked(text))
        else:
            step.reason = text

    def on_condition(self, phrase: Phrase) -> None:
        opener = phrase.terms[0].kind if phrase.terms else ""
        if opener == "if" and self.link is Role.FULL_STOP and self.is_timed:
            self.reading.flag(Cause.INCOMPLETE, "is a condition with nothing to do", phrase)
        self.ends |= opener == "until" or phrase.value == "at first"
        self.reading.dosage.open_ended |= self.link is Role.OR and opener != "until"
        if opener == "STANDING" and self.link is None and self.last and self.last.role is Role.DURATION:
            self.step.conditions = (phrase.value, *self.step.conditions)  # "for 2 weeks at a time"
            return
        self.add_condition(self.linked(phrase.value))
        self.in_tail |= opener in ("if", "until", "starting", "start") or self.link in _WORDED_LINKS

    def on_cycle(self, phrase: Phrase) -> None:
        if not (self.last and self.last.role is Role.DURATION):
            self.reading.flag(Cause.UNPLACED_WORDS, "follows no length of time", phrase)
        self.step.conditions = (phrase.value, *self.step.conditions)
        self.reading.dosage.open_ended = True

    def on_hedge(self, phrase: Phrase) -> None:
        following = self.peek()
        if following and following.role is Role.MOMENT:
            self.hedge = f"{phrase.value} "
        else:
            self.reading.flag(Cause.UNPLACED_WORDS, "qualifies no time of day", phrase)

    def on_only(self, phrase: Phrase) -> None:
        ahead = [one for one in self.phrases[self.position : self.position + 2] if one.role is not Role.VERB]
        forward = ahead and (
            self.link or self.last is None or ahead[0].role in (Role.NEED, Role.MOMENT, Role.WEEKDAYS)
        )
        target = ahead[0] if forward else self.last
        part = phrase.value or (target and _RESTRICTED_BY_ONLY.get(target.role))
        if not part:
            self.reading.flag(Cause.UNPLACED_WORDS, "does not say what it restricts", phrase)
        elif part not in self.step.only:
            self.step.only = tuple(sorted((*self.step.only, part)))

    def on_total(self, phrase: Phrase) -> None:
        step, (amount, scope) = self.step, phrase.value
        if step.dose and not self.is_timed and scope in (None, "total") and amount.unit != step.dose.unit:
            self.set("equivalent", Equivalent(amount, scope), phrase)
        elif self.total and self.total.value != phrase.value:
            self.clash(phrase)
        else:
            self.total = phrase
            self.add_condition(f"({total_text(amount, scope)})")

    def on_companion(self, phrase: Phrase) -> None:
        self.add_condition(phrase.value)
        self.in_tail = True

    def on_note(self, phrase: Phrase) -> None:
        note = phrase.value
        if note.timed and not self.is_timed:
            self.reading.flag(Cause.AMBIGUOUS, "holds a time or condition that may be the dose's own", phrase)
        if note.loose and not (self.is_timed or self.step.as_needed or self.step.conditions or self.link):
            self.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
        self.reading.dosage.open_ended |= note.varies
        self.add_note(note.text)

    def on_pause(self, phrase: Phrase) -> None:
        self.step.dose, self.step.duration = Amount(0, 0, None), phrase.value

    def on_problem(self, phrase: Phrase) -> None:
        self.reading.flag(*phrase.value, phrase)

    def on_once_only(self, phrase: Phrase) -> None:
        if phrase.role in self.given and self.given[phrase.role].value != phrase.value:
            self.clash(phrase)


def _days(duration: Duration) -> float:
    return duration.max * DAYS_IN.get(duration.unit, 0)


def _is_part_of(duration: Duration, period: Frequency) -> bool:
    return duration != SINGLE_DOSE and 0 < _days(duration) < period.period_days and period.period_days > 1


def _field(name: str) -> Callable[[Draft, Phrase], None]:
    return lambda draft, phrase: draft.set(name, phrase.value, phrase)


def _read_later(draft: Draft, phrase: Phrase) -> None:
    """Phrases that belong to the whole direction are read in `regimen`."""


_HANDLERS: dict[Role, Callable[[Draft, Phrase], None]] = {
    Role.CHANGE: _field("lead"),
    Role.COMPANION: Draft.on_companion,
    Role.CONDITION: Draft.on_condition,
    Role.COURTESY: _read_later,
    Role.CYCLE: Draft.on_cycle,
    Role.DEVICE: Draft.on_device,
    Role.DIVIDED: Draft.on_once_only,
    Role.DOSE: Draft.on_dose,
    Role.DOSING_DAYS: _field("dosing_days"),
    Role.DURATION: Draft.on_duration,
    Role.ENDING: _read_later,
    Role.FREQUENCY: Draft.on_frequency,
    Role.HEDGE: Draft.on_hedge,
    Role.HOW: Draft.on_how,
    Role.LIMIT: _read_later,
    Role.MAY: Draft.on_may,
    Role.MOMENT: Draft.on_moment,
    Role.NEED: Draft.on_need,
    Role.NOTE: Draft.on_note,
    Role.OD: Draft.on_once_only,
    Role.ONLY: Draft.on_only,
    Role.PAUSE: Draft.on_pause,
    Role.PROBLEM: Draft.on_problem,
    Role.REASON: Draft.on_reason,
    Role.ROUTE: Draft.on_route,
    Role.SCALE: _read_later,
    Role.SITE: Draft.on_site,
    Role.SUPPLY: _read_later,
    Role.TOTAL: Draft.on_total,
    Role.UNIT: Draft.on_unit,
    Role.VERB: Draft.on_verb,
    Role.WEEKDAYS: _field("weekdays"),
    Role.WEIGHT: Draft.on_once_only,
    Role.WHAT: _field("what"),
}
