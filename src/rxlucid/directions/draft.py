"""Gathering the phrases of one step into its fields."""

from collections.abc import Callable
from typing import Any

from rxlucid.core.routes import Route
from rxlucid.directions.dosage import (
    DAILY,
    DAYS_IN,
    ONE,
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
from rxlucid.directions.grammar.shared import has, wording
from rxlucid.directions.lexicon import count_table, verb_table
from rxlucid.directions.reading import Reading
from rxlucid.directions.render import total_text

LINKS = frozenset({Role.AND, Role.ALSO, Role.OR, Role.COMMA, Role.FULL_STOP})
_WORDED_LINKS = {Role.AND: "and", Role.ALSO: "and", Role.OR: "or"}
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
_SCHEDULING = frozenset({Role.FREQUENCY, Role.WEEKDAYS, Role.MOMENT, Role.DURATION, Role.DOSING_DAYS})
_CAN_QUALIFY = {Role.LIMIT: _NEED_FULL_STOP | {Role.SOME_DAYS}, Role.SUPPLY: {Role.CONDITION, Role.SOME_DAYS}}
_BEFORE_LOOSE_REMARK = _SCHEDULING | {
    Role.OD,
    Role.NEED,
    Role.NOTE,
    Role.REASON,
    Role.HOW,
    Role.DEVICE,
    Role.CONDITION,
}
_PART_OF_CLAUSE = frozenset({Role.MOMENT, Role.WEEKDAYS, Role.DURATION, Role.SITE})
_MANNER = frozenset({Role.HOW, Role.DEVICE, Role.MOMENT, Role.SITE})
_SCOPING = frozenset(
    {Role.SOME_DAYS, Role.WEEKDAYS, Role.MOMENT, Role.DURATION, Role.FREQUENCY, Role.DOSING_DAYS}
)
_BEFORE_A_QUANTITY = frozenset(
    {Role.FREQUENCY, Role.OD, Role.NEED, Role.CONDITION, Role.REASON, Role.SUPPLY, Role.HOW}
)
_WORD_FOR_WORD = frozenset({Role.HOW, Role.SITE, Role.MOMENT, Role.CONDITION, Role.DEVICE, Role.REASON})
_RESTRICTED_BY_ONLY = {
    Role.DOSE: "dose",
    Role.ROUTE: "route",
    Role.SITE: "site",
    Role.FREQUENCY: "frequency",
    Role.OD: "frequency",
    Role.DOSING_DAYS: "frequency",
    Role.WEEKDAYS: "weekdays",
    Role.NEED: "as_needed",
    Role.REASON: "reason",
    Role.DURATION: "duration",
}


class Draft:
    """A step being put together, with the phrase that gave each part."""

    link: Role | None = None  # What joins the next phrase to the last.
    last: Phrase | None = None
    position = 0
    in_tail = False  # A clause has begun, and what follows it has to stay behind it.
    after: Phrase | None = None  # "after 2 weeks"
    single: Phrase | None = None  # "as a single dose"
    start: Duration | None = None  # "from day 8"
    total: Phrase | None = None
    hedge = ""
    closed = False  # It has had its schedule and then its length.
    aside = False  # A mark has set what is being read apart from the schedule.
    opener: Phrase | None = None  # A time or condition that begins a later sentence.
    opener_link: Role | None = None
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
            if self.link or (self.last and self.last.role is Role.NOTE):
                self._check_link(phrase)
            if self.opener or self.link or role is Role.VERB:
                self._check_scope(phrase)
            if self.in_tail and self._continues_clause(phrase):
                continue
            if self.closed and role in _SCHEDULING:
                self._check_late(phrase)
            was_timed = (self.link or role is Role.VERB) and self.is_timed
            _HANDLERS[role](self, phrase)
            self.given.setdefault(role, phrase)
            if self.link or role is Role.VERB:
                self.aside = bool(was_timed) and (
                    role in (Role.HOW, Role.DEVICE, Role.VERB, Role.SITE)
                    or (role is Role.MOMENT and phrase.value.nature == "food")
                )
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

    @property
    def goes_on(self) -> bool:
        """Whether the step says that it comes after the others and has no end."""
        return self.start is not None or "from then on" in self.step.conditions

    def peek(self) -> Phrase | None:
        return self.phrases[self.position] if self.position < len(self.phrases) else None

    def _join(self, phrase: Phrase) -> None:
        if phrase.role is Role.OR and (self.link in _WORDED_LINKS or self.last is None):
            self.reading.flag(Cause.AMBIGUOUS, "offers a choice that is not clear", phrase)
        if phrase.role is Role.ALSO and len(phrase.terms) > 1 and Role.DOSE not in self.given:
            self.reading.flag(Cause.INCOMPLETE, "is extra to a dose that is not given", phrase)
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
        elif last.role in (Role.LIMIT, Role.SUPPLY) and link is not Role.FULL_STOP:
            if (
                (role in _CAN_QUALIFY[last.role]
                and link is not Role.COMMA)
                or (last.role is Role.SUPPLY and role in _SCHEDULING and self.is_timed)
            ):
                self.reading.flag(Cause.AMBIGUOUS, "can belong together, or each to the dose", last, phrase)
        elif last.role is Role.NOTE and not last.value.closed and link is not Role.FULL_STOP:
            if role in (_NEED_FULL_STOP if link is Role.COMMA else _NEED_COMMA):
                self.reading.flag(Cause.AMBIGUOUS, "can belong to the remark, or to the dose", last, phrase)

    def _check_scope(self, phrase: Phrase) -> None:
        """In "1 daily. On Sundays check your weight", the Sundays are not the dose's."""
        role, link, last = phrase.role, self.link, self.last
        if link is Role.FULL_STOP or (link and self.opener_link is not Role.FULL_STOP):
            self.opener = None
        if role in (Role.VERB, Role.NOTE, Role.LIMIT):
            scopes = (
                role is Role.VERB
                and link is None
                and last is not None
                and (last.role in (Role.SOME_DAYS, Role.WEEKDAYS) or _is_clause(last))
            )
            if self.opener or (scopes and self.step.verb and self.step.frequency):
                self.reading.flag(
                    Cause.AMBIGUOUS,
                    "can be about the dose, or only about what follows",
                    self.opener or last,
                    phrase,
                )
            self.opener = None
        elif link in (Role.FULL_STOP, Role.COMMA) and role in _SCOPING and self.is_timed and not self.opener:
            if role is not Role.MOMENT or phrase.value.nature not in ("food", "manner"):
                self.opener, self.opener_link = phrase, link

    def _continues_clause(self, phrase: Phrase) -> bool:
        """In "if pain persists on day 3" and "if wheezy at night", the time belongs to the clause."""
        last = self.last
        if self.link or last is None or last.role is not Role.CONDITION or not last.terms:
            return False
        opener = last.terms[0].kind
        if opener not in ("if", "until", "starting", "start") or phrase.role not in _PART_OF_CLAUSE:
            return False
        if phrase.role is Role.DURATION and opener != "if" and not phrase.value.duration.first:
            return False
        *others, clause = self.step.conditions
        self.step.conditions = (*others, f"{clause} {wording(phrase.terms)}".rstrip())
        if phrase.role is not Role.SITE and not self.is_timed and opener != "if":
            self.reading.flag(Cause.AMBIGUOUS, "can belong to the clause, or to the dose", last, phrase)
        return True

    def _check_late(self, phrase: Phrase) -> None:
        """A schedule after "... for 4 weeks" may be a next step that has lost its "then"."""
        role, value = phrase.role, phrase.value
        if role is Role.FREQUENCY:
            is_new = (
                value.period_days > 1
                and value != self.step.frequency
                and not (self.step.duration and _is_part_of(self.step.duration, value))
            )
        elif role is Role.MOMENT:
            is_new = (
                bool(value.slot)
                and self.last is not None
                and self.last.role is not Role.MOMENT
                and any(one.slot for _, one, _ in self.moments)
            )
        elif role is Role.DURATION:
            is_new = (
                value.said == "for"
                and value.duration.unit != "dose"
                and self.last is not None
                and self.last.role in _SCHEDULING - {Role.DURATION}
            )
        else:
            is_new = True
        if is_new:
            self.reading.flag(
                Cause.AMBIGUOUS, "can be one step, or two in turn", self.given.get(Role.DURATION), phrase
            )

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
        elif not self.given.keys().isdisjoint((Role.LIMIT, Role.SCALE, Role.ENDING)):
            dosage.afterword += (text,)
        elif text not in self.step.notes:
            self.step.notes += (text,)

    def on_verb(self, phrase: Phrase) -> None:
        step, verb = self.step, phrase.value
        if self.link is Role.OR:
            self._other_use(phrase)
            return
        if (step.verb or step.route) and self.is_timed and self._second_instruction(phrase):
            return
        joined = self.link is Role.AND and self.last is not None and self.last.role is not Role.NOTE
        if step.verb and verb != step.verb and joined and not self.is_timed:
            step.how += (f"and {verb}",)
        elif joined and self.is_timed and (verb != step.verb or self.peek() is None):
            self.reading.flag(Cause.AMBIGUOUS, "can be a second instruction", phrase)
        elif step.verb is None or (verb_table()[step.verb].general and not verb_table()[verb].general):
            step.verb = verb
        elif verb != step.verb and not verb_table()[verb].general:
            self.clash(phrase)

    def _other_use(self, phrase: Phrase) -> None:
        """ "... or use as a soap substitute"."""
        following, rest = self.peek(), self.phrases[self.position + 1 :]
        if (
            following
            and following.role is Role.HOW
            and all(one.role in (Role.FULL_STOP, Role.NOTE, Role.SUPPLY) for one in rest)
        ):
            self.add_condition(f"or {phrase.value} {following.value}")
            self.position += 1
        else:
            self.reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", self.last, phrase)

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
        says_when = (
            "event" in natures
            or any(one.role in (Role.CONDITION, Role.REASON) for one in rest[1:])
            or self.link is Role.AND
        )
        if natures - {"event", "food", "manner"} or (same_verb and not says_when and not _is_clause(rest[0])):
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
        if (
            self.joint is None
            and self.last
            and self.last.role not in (Role.VERB, Role.NOTE)
            and self.last.value != "at first"
            and not self.given.keys().isdisjoint(_BEFORE_A_QUANTITY)
        ):
            unit = dose.amount.unit
            if unit not in ("mg", "mcg", "unit") and not (
                unit and unit not in ("g", "mL") and dose.amount.max <= 4 and count_table().get(unit)
            ):
                self.reading.flag(Cause.AMBIGUOUS, "can be the dose, or the quantity to supply", phrase)

    def on_unit(self, phrase: Phrase) -> None:
        step, unit = self.step, phrase.value.value
        if unit in ("spray", "application") and (self.last is None or self.last.role is Role.NOTE):
            step.verb = step.verb or ("spray" if unit == "spray" else "apply")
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
        if site.as_reason and not is_local:
            self.on_reason(Phrase(Role.REASON, site.as_reason, ()))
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
        if self.is_timed and _is_clause(self.peek()):
            self.add_condition(text)
        elif text not in self.step.how:
            self.step.how += (text,)
        if route:
            self.on_route(Phrase(Role.ROUTE, route, phrase.terms))

    def on_how(self, phrase: Phrase) -> None:
        text = phrase.value if phrase.value.startswith("and ") else self.linked(phrase.value)
        if has(phrase.terms, "CARE") and self.is_timed:
            self.reading.flag(Cause.AMBIGUOUS, "is a second instruction with a schedule of its own", phrase)
        if (
            self.is_timed
            or self.in_tail
            or (self.link in _WORDED_LINKS and not (self.last and self.last.role is Role.HOW))
        ):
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
            trails = (
                len(phrase.terms) == 1
                and new.period_days > 1
                and not step.weekdays
                and any(one.slot for _, one, _ in self.moments)
            )
            if trails and (self.reading.locale == "uk" or self.link is Role.FULL_STOP):
                self.reading.flag(
                    Cause.AMBIGUOUS, "can be how often it is taken, or how often it is dispensed", phrase
                )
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
        if moment.may_hide_dose and step.dose is None:
            self.reading.flag(Cause.AMBIGUOUS, "can be a time, or a dose and a time", phrase)
        follows_reason = last is not None and last.role is Role.REASON and self.link is None
        is_late = self.in_tail or step.as_needed or step.reason or step.duration
        following = self.peek()
        alone = following is None or following.role not in (Role.AND, Role.MOMENT, Role.COMMA, Role.OR)
        if (
            (moment.nature == "event" and is_late)
            or (moment.nature == "food" and is_late and _is_clause(following))
            or (moment.nature in ("meals", "manner") and ((follows_reason and alone) or self.in_tail))
            or (moment.slot and follows_reason and step.frequency and alone and not self.moments)
        ):
            self.reading.dosage.open_ended |= self.link in _WORDED_LINKS
            self.add_condition(self.linked(moment.text))
            self.in_tail = True
            return
        if (
            self.link in _WORDED_LINKS
            and last
            and (
                last.role in (Role.NEED, Role.REASON, Role.CONDITION, Role.DURATION, Role.DOSE)
                or (last.role is Role.MOMENT and self.in_tail)
            )
        ):
            self.reading.flag(Cause.AMBIGUOUS, "can be another dose, or the same one", last, phrase)
        self.moments.append((self.link, moment, phrase))

    def on_duration(self, phrase: Phrase) -> None:
        step, (duration, said), following = self.step, phrase.value, self.peek()
        if said == "after":
            self.after = phrase
        elif said == "once" and following and following.role is Role.MOMENT and following.value.slot:
            self.hedge = "once "
        elif said == "from":
            self.start = duration
            self.add_condition(f"from {duration.unit} {duration.first} onward")
        elif said == "single":
            self.single = phrase
        elif step.duration and step.duration != duration and _days(step.duration) == _days(duration) != 0:
            step.duration = step.duration if step.duration.first else duration  # "x7 days (1 week)"
        else:
            if has(phrase.terms, "total") and self.joint is not None:
                self.reading.flag(Cause.AMBIGUOUS, "can be the length of this step, or of all", phrase)
            if said == "count" and not _counts_doses(step, duration.max):
                self.reading.flag(Cause.AMBIGUOUS, "can be doses, days or a quantity", phrase)
            if said == "bare" and not (self.is_timed or (phrase.terms[1].text.endswith("s") and step.dose)):
                self.reading.flag(Cause.AMBIGUOUS, "can be a length of time, or so many a day", phrase)
            self.set("duration", duration, phrase)
            self.closed = self.is_timed

    def on_need(self, phrase: Phrase) -> None:
        if (
            self.aside
            and self.link is None
            and self.last
            and self.last.role in _MANNER
            and not self.step.as_needed
        ):
            self.reading.flag(
                Cause.AMBIGUOUS, "can be about the dose, or about how it is taken", self.last, phrase
            )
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
        if opener == "thereafter" and self.step.duration:
            self.reading.flag(
                Cause.CONFLICT, "gives a step both an end and none", self.given.get(Role.DURATION), phrase
            )
        self.ends |= opener == "until" or phrase.value == "at first"
        self.reading.dosage.open_ended |= self.link is Role.OR and opener != "until"
        if opener == "STANDING" and self.link is None and self.last and self.last.role is Role.DURATION:
            self.step.conditions = (phrase.value, *self.step.conditions)  # "for 2 weeks at a time"
            return
        self.add_condition(self.linked(phrase.value))
        self.in_tail |= opener in ("if", "until", "starting", "start") or self.link in _WORDED_LINKS

    def on_own_condition(self, phrase: Phrase) -> None:
        if self.is_timed or self.step.as_needed or self.step.conditions or self.step.duration:
            self.reading.flag(
                Cause.AMBIGUOUS, "can say when to take the dose, or when to follow the advice", phrase
            )
        self.on_clause(phrase)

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
        if (
            ahead
            and ahead[0].role is Role.MOMENT
            and self.link is None
            and self.last
            and self.last.role in (Role.DURATION, Role.MOMENT, Role.SITE)
        ):
            forward = False
        target = ahead[0] if forward else self.last
        if target and not phrase.value and self._restrict_wording(target, bool(forward)):
            return
        part = phrase.value or (target and _RESTRICTED_BY_ONLY.get(target.role))
        if not part:
            self.reading.flag(Cause.UNPLACED_WORDS, "does not say what it restricts", phrase)
        elif part not in self.step.only:
            self.step.only = tuple(sorted((*self.step.only, part)))

    def _restrict_wording(self, target: Phrase, forward: bool) -> bool:
        """Where a phrase is carried over in words, "only" goes with those words."""
        step = self.step
        if target.role not in (Role.MOMENT, Role.CONDITION, Role.SOME_DAYS, Role.HOW):
            return False
        if forward:
            self.hedge = "only "
        elif self.moments and self.moments[-1][2] is target:
            place = next(
                (place for place, (_, one, _) in enumerate(self.moments) if one.slot and target.value.slot),
                -1,
            )
            link, moment, source = self.moments[place]
            self.moments[place] = (link, moment._replace(text=f"only {moment.text}", bare=None), source)
        elif step.conditions:
            step.conditions = (*step.conditions[:-1], f"{step.conditions[-1]} only")
        else:
            return False
        return True

    def on_total(self, phrase: Phrase) -> None:
        step, (amount, scope) = self.step, phrase.value
        if step.dose and not self.is_timed and scope in (None, "total") and amount.unit != step.dose.unit:
            self.set("equivalent", Equivalent(amount, scope), phrase)
        elif self.total and self.total.value != phrase.value:
            self.clash(phrase)
        else:
            self.total = phrase
            self.add_condition(f"({total_text(amount, scope)})")

    def on_clause(self, phrase: Phrase) -> None:
        self.add_condition(self.linked(phrase.value))
        self.in_tail = True

    def on_note(self, phrase: Phrase) -> None:
        note = phrase.value
        if self.link is None and self.last and len(phrase.terms) == 1 and not (note.closed or note.loose):
            self.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
        if note.lasts and self.link in (None, Role.AND) and self.last and not self.step.duration:
            self.reading.flag(
                Cause.AMBIGUOUS, "can say how long the doses last, or how long the advice does", phrase
            )
        if (
            note.forbids_days
            and not self.step.as_needed
            and (
                self.step.frequency
                or self.step.weekdays
                or any(one.slot for _, one, _ in self.moments)
                or not self.step.dose
            )
        ):
            self.reading.flag(Cause.CONFLICT, "forbids a schedule, and so changes the dose's own", phrase)
        if note.timed and not self.is_timed:
            self.reading.flag(Cause.AMBIGUOUS, "holds a time or condition that may be the dose's own", phrase)
        if note.loose and self.link in _WORDED_LINKS and self.last:
            if self.last.role is Role.HOW:  # "as a soap substitute and moisturiser"
                self.on_how(Phrase(Role.HOW, note.text, ()))
                return
            self.reading.flag(Cause.UNPLACED_WORDS, "is joined to nothing of its kind", phrase)
        is_heading = self.last is None and (following := self.peek()) is not None and following.role in LINKS
        if (
            note.loose
            and not self.link
            and not is_heading
            and not (self.last and self.last.role in _BEFORE_LOOSE_REMARK and phrase.terms[0].kind != "WORD")
        ):
            self.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)
        self.reading.dosage.open_ended |= note.varies
        self.add_note(note.text)

    def on_supply(self, phrase: Phrase) -> None:
        if not (self.is_timed or self.step.as_needed or self.step.conditions) and has(
            phrase.terms, "PERIODLY", "WEEKDAY", "every"
        ):
            self.reading.flag(
                Cause.AMBIGUOUS, "can be how often it is taken, or how often it is dispensed", phrase
            )

    def on_trailing(self, phrase: Phrase) -> None:
        step, last = self.step, self.last.role if self.last and self.link in (None, Role.COMMA) else None
        if last is Role.NOTE and step.notes and not self.reading.dosage.afterword:
            step.notes = (*step.notes[:-1], f"{step.notes[-1]} {phrase.value}")
        elif last is Role.REASON and step.reason and not step.conditions:
            step.reason += f" {phrase.value}"
        elif (
            (last in _BEFORE_LOOSE_REMARK - {Role.NOTE} or self.link is Role.AND)
            and (self.is_timed or step.as_needed or step.conditions)
            and not step.notes
        ):
            self.add_condition(self.linked(phrase.value))
        else:
            self.reading.flag(Cause.UNPLACED_WORDS, "known, but with no clear place in the direction", phrase)

    def on_pause(self, phrase: Phrase) -> None:
        self.step.dose, self.step.duration = Amount(0, 0, None), phrase.value

    def on_problem(self, phrase: Phrase) -> None:
        self.reading.flag(*phrase.value, phrase)

    def on_once_only(self, phrase: Phrase) -> None:
        if phrase.role in self.given and self.given[phrase.role].value != phrase.value:
            self.clash(phrase)


def _is_clause(phrase: Phrase | None) -> bool:
    return phrase is not None and phrase.role is Role.CONDITION and has(phrase.terms[:1], "if", "until")


def _days(duration: Duration) -> float:
    return duration.max * DAYS_IN.get(duration.unit, 0)


def _counts_doses(step: Step, count: float) -> bool:
    """Whether "x 4" can only count doses: after "weekly" or "every 5 minutes", but not "twice a day"."""
    frequency = step.frequency
    if frequency is None or (frequency.times or ONE) != ONE:
        return False
    if (
        frequency.period_days == 1
    ):  # Doses, days and quantity are then the same, but "daily x 3" may be 3 times.
        return count > 6 and step.dose is not None and step.dose.min == step.dose.max == 1
    return count <= 12 if frequency.period_days > 1 else frequency.unit == "minute" and count <= 6


def _is_part_of(duration: Duration, period: Frequency) -> bool:
    return duration != SINGLE_DOSE and 0 < _days(duration) < period.period_days and period.period_days > 1


def _field(name: str) -> Callable[[Draft, Phrase], None]:
    return lambda draft, phrase: draft.set(name, phrase.value, phrase)


def _read_later(draft: Draft, phrase: Phrase) -> None:
    """Phrases that belong to the whole direction are read in `regimen`."""


_HANDLERS: dict[Role, Callable[[Draft, Phrase], None]] = {
    Role.CHANGE: _field("lead"),
    Role.COMPANION: Draft.on_clause,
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
    Role.OWN_CONDITION: Draft.on_own_condition,
    Role.PAUSE: Draft.on_pause,
    Role.PROBLEM: Draft.on_problem,
    Role.REASON: Draft.on_reason,
    Role.ROUTE: Draft.on_route,
    Role.SCALE: _read_later,
    Role.SITE: Draft.on_site,
    Role.SOME_DAYS: Draft.on_clause,
    Role.SUPPLY: Draft.on_supply,
    Role.TOTAL: Draft.on_total,
    Role.TRAILING: Draft.on_trailing,
    Role.UNIT: Draft.on_unit,
    Role.VERB: Draft.on_verb,
    Role.WEEKDAYS: _field("weekdays"),
    Role.WEIGHT: Draft.on_once_only,
    Role.WHAT: _field("what"),
}
