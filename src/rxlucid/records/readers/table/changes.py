"""Drugs that a cell of orders names only to say that they are stopped, held or replaced."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain

from rxlucid.drugs import catalog
from rxlucid.drugs.lexicon import Role, name_key, terms
from rxlucid.drugs.names import resolve
from rxlucid.records.readers.pipeline.meanings import LONGEST_TEXT
from rxlucid.records.readers.pipeline.terms import spellings

STOPPED, PERHAPS_STOPPED = " (stopped)", " (stopped?)"

_STOPS = ("stop", "stopped", "stop before a name")
_BOUND = re.compile(r"[<>≤≥]=? ?\d")
_ARROW = re.compile(r"[-=]+>|[→⇒]")
_LENGTH = re.compile(r"\d ?(d|days?|w|wks?|weeks?|doses?|/7|/52)\b", re.IGNORECASE)
_STRENGTH = re.compile(r"\b\d[\d./]* ?(mg|mcg|g|units?)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"\. ")


@cache
def _words(*meanings: str, then: str = "") -> re.Pattern[str]:
    """Any spelling of these meanings, as whole words."""
    known = spellings("change") | spellings("change context") | spellings("change joint")
    ways = sorted((way for meaning in meanings for way in known[meaning]), key=len, reverse=True)
    either = "|".join(re.escape(way).replace("'", "['’]") for way in ways)
    return re.compile(rf"(?<!\w)(?:{either})(?!\w){then}", re.IGNORECASE)


def tells_of_a_change(text: str) -> bool:
    return bool(_words(*_STOPS, "switch", "instead of").search(text) or _ARROW.search(text))


def with_changes_marked(pieces: list[list[str]]) -> list[str]:
    """A cell's entries, given by semicolon and then by comma, with a mark on those that are not orders."""
    entries: list[str] = []
    heading = ""  # The mark that "Stopped:" gives to later pieces, up to the next heading.
    for parts in pieces:
        carried = heading
        for clause in chain.from_iterable(map(_clauses, _with_lone_words_joined(parts))):
            label, colon, rest = map(str.strip, clause.partition(":"))
            if colon and not _names_a_drug(label) and not rest[:1].isdigit():
                is_stop = _words("stop", "stopped").fullmatch(_words("filler").sub("", label).strip())
                carried = STOPPED if is_stop and (not rest or _mark(f"stopped {rest}") == STOPPED) else ""
                heading = PERHAPS_STOPPED if carried and rest else carried
                if rest or not (carried or _words("start").search(label)):
                    entries += _marked(clause, carried)
            elif _words("stop", "stopped").fullmatch(clause.strip(" .()")):
                _doubt_last(entries)
            elif (switch := _words("switch", then=" to ").match(clause)) and len(_marked(clause)) == 1:
                _doubt_last(entries)
                entries.append(clause[switch.end() :])
                carried = heading = ""
            else:
                if _words("start").search(clause):
                    carried = heading = ""
                entries += _marked(clause, carried)
                if _words(*_STOPS).match(clause) and entries[-1].endswith(STOPPED):
                    carried = carried or PERHAPS_STOPPED  # "Stop warfarin, aspirin" may stop both.
    return entries


def _is_marked(entry: str) -> bool:
    return entry.endswith((STOPPED, PERHAPS_STOPPED))


def _doubt_last(entries: list[str]) -> None:
    if entries and not _is_marked(entries[-1]):
        entries[-1] += PERHAPS_STOPPED


def _names_a_drug(text: str) -> bool:
    drug = resolve(text)
    return bool(drug.ingredients or drug.members)


def _is_one_product(text: str) -> bool:
    """Not `aspirin while on apixaban`, where a stop is of only one of them."""
    drug = resolve(text)
    is_one = len(drug.ingredients) <= 1 or drug.ingredients in catalog.combinations()
    return is_one and not any(map(_names_a_drug, drug.leftover))


def _with_lone_words_joined(parts: list[str]) -> list[str]:
    """`warfarin, d/c` is one entry, and `metoprolol, hold if dizzy` stays two."""
    joined = parts[:1]
    for part in parts[1:]:
        word = _words("stop", "stopped").match(part)
        is_lone = word and not _is_a_direction("", part[word.end() :], bool(_words("stopped").match(part)))
        if is_lone and ":" not in part and not _names_a_drug(part):
            joined[-1] += f", {part}"
        else:
            joined.append(part)
    return joined


def _clauses(text: str) -> Iterator[str]:
    """`stop warfarin and start apixaban` is two, and `stop warfarin and aspirin` is one."""
    verb, start = _words(*_STOPS, "start", "switch"), 0
    cuts = [joint.span() for joint in (*_words("and").finditer(text), *_SENTENCE_END.finditer(text))]
    if stop := _words(*_STOPS).search(text):
        cuts += [(word.start(), word.start()) for word in _words("start").finditer(text, stop.end())]
    for end, onward in sorted(cuts) if len(text) <= LONGEST_TEXT else ():
        left, right = text[start:end].strip(), text[onward:].strip()
        is_apart = (
            verb.match(right)
            or text[end] == "."
            or (verb.search(left) and verb.search(right))
            or _words("stopped", then=r"\W*$").search(left)
        )
        if is_apart and _names_a_drug(left) and _names_a_drug(right):
            yield left
            start = onward
    yield text[start:].strip()


def _marked(text: str, carried: str = "") -> list[str]:
    """One entry, or the old and the new drug of `warfarin -> apixaban` and of its spellings in words."""
    if len(text) > LONGEST_TEXT:
        return [text + (PERHAPS_STOPPED if tells_of_a_change(text) else carried)]
    joints = [(one, False) for one in _ARROW.finditer(text)]
    joints += [(one, True) for one in _words("instead of").finditer(text)]
    switch = None if _words("no stop").search(text) else _words("switch").search(text)
    for meaning in ("to", "from") if switch else ():
        # Only the first counts: "change metformin to 1000 mg with sitagliptin" replaces nothing.
        joint = switch and _words(meaning).search(text, switch.end())
        if joint and _starts_with_a_drug(text[joint.end() :]):
            joints.append((joint, meaning == "from"))
    for joint, is_new_first in joints:
        left, right = (
            _words("switch", then=r"(?: (?:from|to)\b)?").sub("", side).strip(" ,:()")
            for side in (text[: joint.start()], text[joint.end() :])
        )
        if _names_a_drug(left) and _names_a_drug(right):
            # "Fentanyl patch, change every 72 hours, with morphine" replaces nothing.
            is_astray = (
                switch
                and text[switch.end() : joint.start()].strip()
                and _names_a_drug(text[: switch.start()])
            )
            old, new = (right, left) if is_new_first else (left, right)
            if is_astray or _is_unsure(text) or not _is_one_product(old):
                return [text + PERHAPS_STOPPED]
            return [old + STOPPED, *_marked(new)]
    return [text + ((_mark(text) if _names_a_drug(text) else "") or carried)]


def _is_unsure(text: str) -> bool:
    return "?" in text or bool(_words("unsure").search(text))


def _mark(text: str) -> str:
    """A drug is dropped only where the stop word is plainly about it, and is no direction of an order."""
    text = _words("no stop").sub("", text)
    word = _words("stop", "stopped").search(text) or _words("stop before a name").match(text)
    if word is None:
        return ""
    before, after = text[: word.start()], text[word.end() :]
    if _words("not yet", "leads to", then="[ -]*$").search(before):
        return ""
    is_past = bool(_words("stopped").fullmatch(word[0]))
    if not _names_a_drug(before):
        is_for_later = not is_past and (_words("later").search(text) or _BOUND.search(after))
        is_plain_list = _starts_with_a_drug(after) and all(map(_is_one_product, _words("and").split(after)))
        is_sure = is_plain_list and not (is_for_later or before.strip(" (*-•"))
    elif _is_a_direction(before, after, is_past):
        return ""
    else:
        is_set_apart = is_past and before.rstrip().endswith(("(", "[", ",", ":", "-"))
        is_sure = (
            (is_set_apart or _is_bare_name(before)) and _is_one_product(before) and not _names_a_drug(after)
        )
    return STOPPED if is_sure and not (_is_unsure(text) or _words("start").search(text)) else PERHAPS_STOPPED


def _is_a_direction(before: str, after: str, is_past: bool) -> bool:
    """As after the name in `hold if dizzy`, `until bleeding stopped` and `x5d, stop`."""
    if _words("not yet").search(before) or _BOUND.search(after):
        return True
    if is_past:
        return bool(_words("not yet").match(after.strip()))
    goes_on = re.search(r"\w", after) and not _words("because").search(after)
    return bool(goes_on or _LENGTH.search(before))


def _is_bare_name(text: str) -> bool:
    """With at most its strength."""
    term = terms().get(name_key(_STRENGTH.sub("", text)))
    return term is not None and term.role in (Role.DRUG, Role.CLASS)


def _starts_with_a_drug(text: str) -> bool:
    words = _words("filler").sub("", text).strip(" :-").split()
    return any(_is_bare_name(" ".join(words[:count])) for count in (1, 2, 3)) or _names_a_drug(
        "".join(words[:1])
    )
