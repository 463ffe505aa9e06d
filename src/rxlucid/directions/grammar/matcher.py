"""Matching rules against terms, from left to right, the longest match first.

A pattern names kinds of term, with the operators of a regular expression. Of two matches as long, the
earlier rule wins. Every repeat is bounded, so the time taken is linear in the length of the direction.
"""

import re
from collections.abc import Callable
from enum import StrEnum
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

from rxlucid.directions.dosage import Cause
from rxlucid.directions.grammar.openings import Part, State, outline, state_of
from rxlucid.directions.lexicon import Terms, code_of


class Role(StrEnum):
    """What a phrase does in a direction."""

    ALSO = "also"
    AND = "and"
    CHANGE = "change"
    COMMA = "comma"
    COMPANION = "companion"
    CONDITION = "condition"
    COURTESY = "courtesy"
    CYCLE = "cycle"
    DEVICE = "device"
    DIVIDED = "divided"
    DOSE = "dose"
    DOSING_DAYS = "dosing_days"
    DURATION = "duration"
    ENDING = "ending"
    FREQUENCY = "frequency"
    FULL_STOP = "full_stop"
    HEDGE = "hedge"
    HOW = "how"
    LIMIT = "limit"
    MAY = "may"
    MOMENT = "moment"
    NEED = "as_needed"
    NOTE = "note"
    OD = "od"
    ONLY = "only"
    OR = "or"
    OWN_CONDITION = "own_condition"  # "if ..., call": the dose's only where it has no schedule.
    PAUSE = "pause"
    PROBLEM = "problem"
    REASON = "reason"
    ROUTE = "route"
    SCALE = "scale"
    SITE = "site"
    SOME_DAYS = "some_days"
    SUPPLY = "supply"
    THEN = "then"
    TOTAL = "total"
    TRAILING = "trailing"
    UNIT = "unit"
    VERB = "verb"
    WEEKDAYS = "weekdays"
    WEIGHT = "weight"
    WHAT = "what"


class Phrase:
    """Terms that mean one thing together. Where terms mean several things, the first phrase holds them."""

    __slots__ = ("role", "terms", "value")

    def __init__(self, role: Role, value: Any, terms: Terms) -> None:
        self.role, self.value, self.terms = role, value, terms

    def __repr__(self) -> str:
        return f"{self.role}{list(self.terms)}"


class DoubtError(Exception):
    """Raised by a rule whose words match, but cannot be read safely."""

    def __init__(self, message: str, cause: Cause = Cause.AMBIGUOUS) -> None:
        self.cause, self.message = cause, message


Meaning = tuple[Role, Any]
Reader = Callable[[Terms], Meaning | list[Meaning]]


_PIECE = re.compile(r"<\w+>|[A-Za-z_]+|\(\?<?[!=]|\{\d+,\d+\}\+?|\S")
R = TypeVar("R", bound=Reader)
_macros: dict[str, list[str]] = {}
_outlines: dict[str, Part] = {}
RULES: list["Rule"] = []
FALLBACKS: list["Rule"] = []


def _pieces(pattern: str) -> list[str]:
    return [
        one for piece in _PIECE.findall(pattern) for one in (_macros[piece] if piece[0] == "<" else [piece])
    ]


def _outline(pattern: str) -> Part:
    return outline(iter(_PIECE.findall(pattern)), _outlines)


def define(name: str, pattern: str) -> None:
    """Name a pattern, for use in others as `<name>`."""
    _macros[f"<{name}>"] = ["(", *_pieces(pattern), ")"]
    _outlines[f"<{name}>"] = _outline(pattern)


def _is_kind(piece: str) -> bool:
    return piece[0].isalpha()


class Rule:
    def __init__(
        self, pattern: str, read: Reader, dosed: bool | None, locale: str | None, doses: bool
    ) -> None:
        self.pieces, self.outline, self.read = _pieces(pattern), _outline(pattern), read
        self.dosed, self.locale, self.doses = dosed, locale, doses

    @cached_property
    def match(self) -> Callable[[str, int], re.Match[str] | None]:
        """Compiled on first use: one direction needs few of the rules."""
        return re.compile(_regex(self.pieces)).match


def _regex(pieces: list[str]) -> str:
    """Each turn of a repeated group is atomic, so that words which fit in two ways cost no backtracking."""
    parts: list[str] = []
    opened: list[int] = []
    for piece, following in zip(pieces, [*pieces[1:], ""], strict=True):
        if piece[0] == "(":
            opened.append(len(parts))
        elif piece == ")" and parts[start := opened.pop()] == "(?:" and following.startswith("{"):
            parts[start] = "(?>"
        parts.append(code_of(piece) if _is_kind(piece) else "(?:" if piece == "(" else piece)
    return re.sub(r"\(\?[:>]((?:[^|()$^.]\|)+[^|()$^.])\)", _as_set, "".join(parts))


def _as_set(choice: re.Match[str]) -> str:
    return f"[{choice[1].replace('|', '')}]"


def rule(
    pattern: str, *, dosed: bool | None = None, locale: str | None = None, doses: bool = False
) -> Callable[[R], R]:
    """Add a rule. `dosed` limits it to before or after a step's dose; `doses` says that it gives one."""

    def register(read: R) -> R:
        RULES.append(Rule(pattern, read, dosed, locale, doses))
        return read

    return register


def fallback(pattern: str) -> Callable[[R], R]:
    """Add a rule that is tried only around a term that no other rule takes."""

    def register(read: R) -> R:
        FALLBACKS.append(Rule(pattern, read, None, None, False))
        return read

    return register


def plain(pattern: str, role: Role, value: Any = None, **options: Any) -> None:
    """Add a rule whose meaning does not depend on its words."""
    rule(pattern, **options)(lambda _: (role, value))


@cache
def first_state(dosed: bool, locale: str) -> State:
    return state_of(
        frozenset(
            (number, one.outline)
            for number, one in enumerate(RULES)
            if one.dosed in (None, dosed) and one.locale in (None, locale)
        )
    )


Plan = list[tuple[Rule | None, int, int]]
_MARKS = "".join(map(code_of, ("period", "comma", "dash", "open", "close")))
_BREAK = re.compile(f"[{_MARKS}{''.join(map(code_of, ('colon', 'ADVICE', 'not', 'stop', 'hold')))}]..")
_NEW_STEP = code_of("then") + code_of("CHANGE")


@lru_cache(maxsize=16_000)
def _plan(codes: str, locale: str) -> tuple[Plan, bool]:
    """Which rule takes which terms. It depends on their kinds alone, so many directions share one."""
    plan: Plan = []
    position, dosed, is_whole = 0, False, True
    starts, padded = (
        (first_state(False, locale), first_state(True, locale)),
        codes + "  ",
    )  # A space is no kind's code.
    while position < len(codes):
        best, end = None, position
        for number in starts[dosed][padded[position]][padded[position + 1]][padded[position + 2]].numbers:
            match = RULES[number].match(codes, position)
            if match and match.end() > end:
                best, end = RULES[number], match.end()
        if best is None:
            end, is_whole = end + 1, False
        elif best.doses:
            dosed = True
        elif codes[position] in _NEW_STEP:
            dosed = False
        plan.append((best, position, end))
        position = end
    return plan if is_whole else _with_fallbacks(plan, codes), not _BREAK.search(codes)


def _with_fallbacks(plan: Plan, codes: str) -> Plan:
    """Where a term is left over, try the fallbacks on its whole sentence, and then from that term on."""
    ends = {end: place + 1 for place, (_, _, end) in enumerate(plan)}
    done: Plan = []
    place = sentence = 0
    while place < len(plan):
        matched, start, _ = plan[place]
        if codes[start] in _MARKS:
            sentence = len(done) + 1
        elif matched is None:
            reach = done[sentence][1] if sentence < len(done) else start
            tries = ((one, at, one.match(codes, at)) for at in (reach, start) for one in FALLBACKS)
            found = next(
                (
                    (one, at, match.end())
                    for one, at, match in tries
                    if match and match.end() > start and match.end() in ends
                ),
                None,
            )
            if found:
                done[len(done) if found[1] == start else sentence :] = [found]
                place = ends[found[2]]
                continue
        done.append(plan[place])
        place += 1
    return done


@lru_cache(maxsize=20_000)
def _phrases(matched: Rule | None, terms: Terms) -> list[Phrase]:
    try:
        if matched is None:
            raise _stray(terms)
        meaning = matched.read(terms)
    except DoubtError as doubt:
        return [Phrase(Role.PROBLEM, (doubt.cause, doubt.message), terms)]
    first, *others = meaning if isinstance(meaning, list) else [meaning]
    return [Phrase(*first, terms), *(Phrase(*other, ()) for other in others)]


def _stray(terms: Terms) -> DoubtError:
    if terms[0].kind == "UNKNOWN":
        return DoubtError("not a known word", Cause.UNKNOWN_WORDS)
    if terms[0].kind == "AMBIGUOUS":
        return DoubtError(f"can mean {terms[0].value}")
    return DoubtError("known, but with no clear place in the direction", Cause.UNPLACED_WORDS)


def match_rules(terms: Terms, codes: str, locale: str) -> tuple[list[Phrase], bool]:
    """The phrases, and whether they are plainly one sentence with no remark after it."""
    phrases: list[Phrase] = []
    plan, is_plain = _plan(codes, locale)
    for matched, start, end in plan:
        phrases += _phrases(matched, terms[start:end])
    return phrases, is_plain
