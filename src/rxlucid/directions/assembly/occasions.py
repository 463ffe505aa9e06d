"""Which of a step's times of day are one occasion, and which are several."""

from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar import Role
from rxlucid.directions.grammar.moments import Moment

MEALS_A_DAY = 3  # As pharmacies count them.
_SAME_TIME = {frozenset(pair) for pair in (("night", "bedtime"),)}
_NEAR_TIME = {
    frozenset(pair) for pair in (("evening", "night"), ("evening", "bedtime"), ("noon", "afternoon"))
}
_MEALTIMES = ("morning", "noon", "afternoon", "evening")
_JOINED = (Role.AND, Role.ALSO)


def gather_moments(draft: Draft) -> None:
    """Sort the moments into occasions: "in the morning before breakfast" is one, "at noon and night" two."""
    step, occasions = draft.step, _Occasions(draft)
    for link, moment, phrase in draft.moments:
        if doubt := occasions.add(link, moment):
            draft.reading.flag(Cause.AMBIGUOUS, doubt, draft.moments[0][2], phrase)
    step.when, step.slots = tuple(occasions.texts), tuple(occasions.slots)


class _Occasions:
    def __init__(self, draft: Draft) -> None:
        self.draft = draft
        self.texts: list[str] = []
        self.slots: list[str] = []
        self.last: Moment | None = None  # The last that names an occasion.
        self.nature = ""  # Of the last moment.
        self.listed = False  # The occasions follow each other with no "and".

    def add(self, link: Role | None, moment: Moment) -> str | None:
        texts, last = self.texts, self.last
        if last and last.nature == "meals" and moment.slot and link not in (*_JOINED, Role.OR):
            frequency = self.draft.step.frequency
            if any(one.slot in _MEALTIMES for _, one, _ in self.draft.moments):
                last = None  # "With meals, morning and evening" names the meals.
            elif moment.slot != "bedtime" and not (frequency and frequency.per_day.max == MEALS_A_DAY + 1):
                return "can be one dose, or several"  # "after meals at night"
        names_occasion = (
            bool(moment.slot) or moment.nature == "meals" or (moment.nature == "event" and link in _JOINED)
        )
        text = (
            moment.bare
            if moment.bare and last and last.nature != "daypart" and link and moment.nature != "clock"
            else moment.text
        )
        if not texts:
            extra = (
                link in _JOINED
                and self.draft.step.frequency is not None
                and moment.nature not in ("food", "manner")
            )
            texts.append(f"and {text}" if extra else f"or {text}" if link is Role.OR else text)
            self.draft.reading.dosage.open_ended |= link is Role.OR or (extra and not moment.slot)
            if link is Role.OR and moment.slot:
                return "offers a choice of two schedules"
        elif link is Role.OR:
            texts[-1] += f" or {text}"
            if last and last.slot and moment.slot:
                self.slots[-1] = "any"
                return "can be one dose, or several" if self.listed else None  # "morning, noon or night"
            return "offers a choice of two schedules" if moment.slot and last else None
        elif link in _JOINED and last and last.text == texts[-1] and last.text.startswith("between "):
            texts[-1] += f" and {moment.bare or moment.text.removeprefix('at ')}"  # They bound one time.
            return None if last.slot and moment.slot else "can be one dose, or several"
        elif texts[-1] == text or texts[-1].endswith(f" {text}"):
            return "names one time twice" if link in _JOINED else None
        elif last is None and link in _JOINED and moment.slot:  # "before exercise and at night"
            texts.append(text)
        elif not names_occasion or last is None:
            is_listed = link is Role.COMMA and moment.nature == self.nature == "event"
            texts[-1] += f" and {text}" if link in _JOINED else f", {text}" if is_listed else f" {text}"
            self.draft.reading.dosage.open_ended |= link in _JOINED and moment.nature in ("event", "manner")
        elif (same := self._is_same_occasion(last, moment, link)) is None:
            return "can be one dose, or two"
        elif same:
            texts[-1] += f" {text}"
            return None
        else:
            texts.append(text)
            self.listed = link not in _JOINED
            self.draft.reading.dosage.open_ended |= moment.nature == "event"
        self.nature = moment.nature
        if names_occasion:
            self.last = moment
            self.slots += [moment.slot] if moment.slot else []
        return None

    def _is_same_occasion(self, last: Moment, moment: Moment, link: Role | None) -> bool | None:
        if not (last.slot and moment.slot):  # "morning and night with meals"
            return link not in _JOINED and moment.nature == "meals"
        pair = frozenset((last.slot, moment.slot))
        if last.nature == moment.nature == "clock":
            return False
        if len(pair) == 1 or pair in _SAME_TIME or "any" in pair:
            return None if link in _JOINED and "any" not in pair else link not in _JOINED
        if pair not in _NEAR_TIME:
            contradicts = link is None and len({one.slot for _, one, _ in self.draft.moments} - {None}) == 2
            return None if contradicts else False
        if link in _JOINED or self.listed:
            return False
        return (
            True
            if link is None and moment.bare is None and (last.nature, moment.text) != ("daypart", "at night")
            else None
        )
