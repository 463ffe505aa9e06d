"""Cutting a direction's phrases into one run for each step."""

from itertools import dropwhile, takewhile
from typing import NamedTuple

from rxlucid.directions.assembly.draft import LINKS
from rxlucid.directions.assembly.reading import Reading
from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar import Phrase, Role
from rxlucid.directions.grammar.shared import has

_OPENS_STEP = frozenset({Role.THEN, Role.CHANGE, Role.PAUSE})
_MAY_CUT = _OPENS_STEP | {Role.AND, Role.ALSO}
_COUNTS_STEPS = _MAY_CUT | {Role.DOSE, Role.DURATION}
_BEFORE_DOSE = frozenset({Role.VERB, Role.MAY, Role.COURTESY})
_CAN_LEAD = frozenset({Role.MOMENT, Role.WEEKDAYS, Role.DURATION})
_QUALIFIES = frozenset({Role.CONDITION, Role.NEED, Role.REASON})
_OWN_SENTENCE = frozenset({Role.NOTE, Role.LIMIT, Role.SUPPLY, Role.SCALE})
_HOW_OFTEN = frozenset({Role.FREQUENCY, Role.OD, Role.MOMENT, Role.WEEKDAYS, Role.DOSING_DAYS})
_TIMING = frozenset({Role.FREQUENCY, Role.OD, Role.MOMENT, Role.DURATION, Role.WEEKDAYS, Role.NEED})


class Segment(NamedTuple):
    joint: Role | None  # What joins it to the one before; COMMA where nothing does.
    phrases: list[Phrase]


def cut(reading: Reading) -> list[Segment]:
    roles = [phrase.role for phrase in reading.phrases if phrase.role in _COUNTS_STEPS]
    if len(set(roles)) == len(roles) and _MAY_CUT.isdisjoint(roles):
        return [Segment(None, reading.phrases)]
    segments = [Segment(None, [])]
    current = segments[0].phrases
    dosed = False
    for place, phrase in enumerate(reading.phrases):
        role = phrase.role
        if role in _OPENS_STEP:
            if _is_begun(current) or (segments[-1].joint and current and current[0].role is Role.PAUSE):
                moved = _lead_in(reading, current, phrase)
                if _trim_links(current) is Role.OR:
                    reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", *current[-1:], phrase)
                segments.append(Segment(Role.THEN, moved))
                current, dosed = segments[-1].phrases, False
            if role is Role.THEN and not has(phrase.terms, "continue"):
                continue
        elif role is Role.DOSE:
            if dosed or (current and current[0].role is Role.PAUSE):
                segments.append(_split_off(reading, current, segments[0].phrases, phrase))
                current = segments[-1].phrases
            dosed = True
        elif (
            role in (Role.FREQUENCY, Role.OD)
            and current
            and current[-1].role is Role.AND
            and any(one.role in _TIMING for one in current)
        ):
            segments.append(
                Segment(_trim_links(current), [])
            )  # "before exercise and every 4 hours as needed"
            current = segments[-1].phrases
        elif role is Role.SITE and _starts_next_site(current, reading.phrases[place + 1 : place + 2]):
            verbs = [current.pop()] if current[-1].role is Role.VERB else []
            segments.append(Segment(_trim_links(current), verbs))
            current = segments[-1].phrases
        elif (
            role in _HOW_OFTEN
            and len(current) > 1
            and _starts_next_length(current, reading.phrases[place : place + 6])
        ):
            segments.append(Segment(_trim_links(current), []))
            current, dosed = segments[-1].phrases, False
        current.append(phrase)
    return _rejoin_second_verbs(segments) if len(segments) > 1 else segments


def check_one_schedule(reading: Reading, phrases: list[Phrase]) -> None:
    """As one step, "1 at night, if drowsy take every other night" would lose the usual schedule."""
    timed = next(
        (place for place, one in enumerate(phrases) if one.role is Role.MOMENT and one.value.slot), None
    )
    later = [] if timed is None else phrases[timed + 1 :]
    later = list(dropwhile(lambda one: one.role not in LINKS and not is_if(one), later))
    condition = next((one for one in later if one.role is Role.CONDITION and is_if(one)), None)
    often = next((one for one in later if one.role in (Role.FREQUENCY, Role.WEEKDAYS)), None)
    if condition and often:
        reading.flag(Cause.AMBIGUOUS, "can be the only schedule, or a second one", condition, often)


def _lead_in(reading: Reading, phrases: list[Phrase], opener: Phrase) -> list[Phrase]:
    """Take off the end of a step the words that open the next one's clause: "..., if no better, take 2"."""
    end = len(phrases)
    while end and phrases[end - 1].role is Role.COMMA:
        end -= 1
    start = end
    while start and phrases[start - 1].role in _QUALIFIES:
        start -= 1
    before = next((place for place in range(start, end) if is_if(phrases[place])), start)
    if start == end or not any(one.role in _TIMING for one in phrases[:before]):
        return []
    is_unmarked = end == len(phrases) and not has(opener.terms[:1], "then", "and")
    links = {one.role for one in takewhile(lambda one: one.role in LINKS, reversed(phrases[:start]))}
    if links and (
        is_if(phrases[start]) or Role.FULL_STOP in links or (is_unmarked and opener.role is Role.CHANGE)
    ):
        if opener.role is Role.DOSE and links == {Role.COMMA} and not is_unmarked:
            return []  # "1 in the morning, if needed, 2 at night"
    elif is_unmarked and opener.role is Role.CHANGE and is_if(phrases[before]):
        start = before
        if phrases[start - 1].role is not Role.DURATION:
            reading.flag(Cause.AMBIGUOUS, "can belong to the dose before it, or to the next", phrases[start])
    else:
        follows_length = phrases[before - 1].role is Role.DURATION and phrases[before].role is Role.CONDITION
        if (
            follows_length
            and is_if(phrases[before])
            and end == len(phrases)
            and has(opener.terms[:1], "then")
        ):
            reading.flag(Cause.AMBIGUOUS, "can belong to the dose before it, or to the next", phrases[before])
        return []
    moved = phrases[start:end]
    del phrases[start:]
    return moved


def is_if(phrase: Phrase) -> bool:
    if phrase.role is Role.NEED:
        return bool(phrase.value == "if")
    return phrase.role is Role.CONDITION and has(phrase.terms[:1], "if")


def _starts_next_site(current: list[Phrase], ahead: list[Phrase]) -> bool:
    """To the face in the morning and to the back at night."""
    if not any(one.role in _HOW_OFTEN for one in ahead):
        return False
    roles = [one.role for one in current]
    return (
        (roles[-1:] == [Role.AND] or roles[-2:] == [Role.ALSO, Role.VERB])
        and Role.SITE in roles
        and not _HOW_OFTEN.isdisjoint(roles[roles.index(Role.SITE) :])
    )


def _starts_next_length(current: list[Phrase], ahead: list[Phrase]) -> bool:
    """ "4 times a day for 1 week, twice a day for 1 week" is a taper, with no "then" and no new dose."""
    last = current[-2] if current[-1].role in LINKS else current[-1]
    if last.role is not Role.DURATION or not any(one.role in _HOW_OFTEN for one in current):
        return False
    following = next(
        (one.role for one in ahead if one.role not in _HOW_OFTEN and one.role is not Role.AND), None
    )
    return following is Role.DURATION


def _is_begun(phrases: list[Phrase]) -> bool:
    return any(
        one.role not in LINKS and one.role not in (Role.NOTE, Role.COURTESY, Role.THEN) for one in phrases
    )


def _trim_links(phrases: list[Phrase]) -> Role:
    """Take the joining words off the end, and say which of them counts most."""
    links = set()
    while phrases and phrases[-1].role in LINKS:
        links.add(phrases.pop().role)
    return next((one for one in (Role.OR, Role.ALSO, Role.AND, Role.FULL_STOP) if one in links), Role.COMMA)


def _leading_roles(phrases: list[Phrase]) -> set[Role]:
    """What stands before the first dose, as in "Monday 2 tablets, Tuesday 1 tablet"."""
    roles: set[Role] = set()
    for phrase in phrases:
        if phrase.role is Role.DOSE:
            break
        roles.add(phrase.role)
    return roles & _CAN_LEAD


def _split_off(reading: Reading, phrases: list[Phrase], opening: list[Phrase], dose: Phrase) -> Segment:
    """Move to a new segment the phrases before a second dose that belong with it."""
    leading = _leading_roles(opening)
    start = len(phrases)
    is_extra = phrases[-1].role is Role.ALSO and phrases[-2].role is Role.VERB  # "take an extra tablet"
    if is_extra:
        start -= 1
        del phrases[-1]
    while phrases[start - 1].role in _BEFORE_DOSE or (
        phrases[start - 1].role is Role.ALSO and phrases[start - 2].role is Role.MAY
    ):
        start -= 1
    for place in range(start - 1, 0, -1):
        phrase = phrases[place]
        if phrase.role in leading and (
            phrase.role is not Role.MOMENT or phrase.value.slot or phrase.value.nature == "now"
        ):
            start = place
        elif phrase.role not in LINKS or not leading or phrase.role is Role.FULL_STOP:
            break
    for place in range(start - 1, 0, -1):  # A sentence that has begun goes with its dose.
        role = phrases[place].role
        if role in _OWN_SENTENCE or role in (Role.DOSE, Role.PAUSE):
            break
        if role is Role.FULL_STOP:
            if (
                any(one.role in _TIMING for one in phrases[:place])
                and phrases[start - 1].role is not Role.AND
                and any(one.role not in LINKS for one in phrases[place:start])
            ):
                start = place + 1
            break
    moved = phrases[start:]
    del phrases[start:]
    moved = _lead_in(reading, phrases, dose) + moved
    joint = _trim_links(phrases)
    joint = Role.ALSO if is_extra and joint is not Role.OR else joint
    last = phrases[-1]
    opens_with_if = last.role is Role.CONDITION and last.terms and last.terms[0].kind == "if"
    holds_verb = last.role is Role.HOW and last.value.startswith("then ")  # "..., then swallow 1 daily"
    if joint is Role.COMMA and (
        opens_with_if or holds_verb or (last.role is Role.NOTE and not last.value.closed)
    ):
        reading.flag(Cause.AMBIGUOUS, "can belong to the dose before it, or to the next", last, dose)
    if joint is Role.OR:
        reading.flag(Cause.AMBIGUOUS, "offers a choice of two directions", last, dose)
    return Segment(joint, moved)


def _rejoin_second_verbs(segments: list[Segment]) -> list[Segment]:
    """ "Dissolve 1 in water, then drink twice a day" is one step."""
    joined = segments[:1]
    for segment in segments[1:]:
        before, roles = joined[-1].phrases, [phrase.role for phrase in segment.phrases]
        if (
            roles[:1] == [Role.VERB]
            and Role.DOSE not in roles
            and not any(one.role in _TIMING for one in before)
        ):
            before += [Phrase(Role.AND, None, ()), *segment.phrases]
        else:
            joined.append(segment)
    return joined
