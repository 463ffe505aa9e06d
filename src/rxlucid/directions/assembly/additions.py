"""Steps that say "add": the doses before them go on."""

import re
from dataclasses import replace
from itertools import pairwise

from rxlucid.directions.assembly.draft import Draft
from rxlucid.directions.dosage import Cause, Step
from rxlucid.directions.grammar import Role

_TOO = re.compile(r"(as well|too)\b")


def mark_additions(drafts: list[Draft]) -> None:
    """In "1 at night for a week, then add 1 in the morning", "add" is not how the dose is taken."""
    is_mixed_in = drafts[0].step.verb in ("add", "mix", "dissolve")
    for before, draft in pairwise(drafts):
        step = draft.step
        says_add = step.verb == "add" and not (is_mixed_in and step.how)
        if says_add and is_mixed_in:
            draft.reading.flag(Cause.AMBIGUOUS, "can be mixed in, or a further dose", draft.given[Role.VERB])
        elif says_add:
            step.verb = None
            follows = draft.joint is Role.THEN or before.step.duration or before.after
            draft.joint = Role.THEN if follows else Role.ALSO
        opens_with_also = bool(draft.phrases) and draft.phrases[0].role is Role.ALSO
        ends_with_too = any(map(_TOO.match, step.conditions))
        draft.adds = draft.joint is Role.THEN and (says_add or opens_with_also or ends_with_too)


def keep_earlier_doses(drafts: list[Draft], steps: list[Step]) -> None:
    """Put the doses that go on beside each added one, where every one has a time of day of its own."""
    for draft in drafts:
        if not draft.adds:
            continue
        new = draft.step
        earlier = [step for step in steps if step.sequence == new.sequence - 1]
        added = [step for step in steps if step.sequence == new.sequence]
        times = [slot.replace("bedtime", "night") for step in earlier + added for slot in step.slots]
        if not (earlier and draft.moments and all(map(_is_plain, earlier + added))) or (
            len(set(times)) < len(times) or "any" in times
        ):
            draft.reading.flag(Cause.AMBIGUOUS, "does not say how the earlier doses go on", *draft.phrases)
            return
        place = next(place for place, step in enumerate(steps) if step is added[0])
        steps[place:place] = [
            replace(step, sequence=new.sequence, duration=new.duration, days=new.days, reason=None, notes=())
            for step in earlier
        ]


def _is_plain(step: Step) -> bool:
    """Whether it is a dose on every day, at each of its times."""
    is_daily = step.per_day is not None and step.per_day.min == step.per_day.max == len(step.slots)
    return bool(step.dose and is_daily) and not (step.as_needed or step.lead or step.conditions or step.only)
