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

LOOK_BEHIND = 2  # No pattern looks further back than this many terms.
SHORT = 16

_PIECE = re.compile(r"<\w+>|[A-Za-z_]+|\(\?<?[!=]|\{\d+,\d+\}\+?|\S")
R = TypeVar("R", bound=Reader)
_macros: dict[str, list[str]] = {}
RULES: list["Rule"] = []
FALLBACKS: list["Rule"] = []


def _pieces(pattern: str) -> list[str]:
    return [
        one for piece in _PIECE.findall(pattern) for one in (_macros[piece] if piece[0] == "<" else [piece])
    ]


def define(name: str, pattern: str) -> None:
    """Name a pattern, for use in others as `<name>`."""
    _macros[f"<{name}>"] = ["(", *_pieces(pattern), ")"]


def _is_kind(piece: str) -> bool:
    return piece[0].isalpha()


def _first_kinds(pieces: list[str], position: int = 0) -> tuple[set[str], bool, int]:
    """The kinds that a group of alternatives can begin with, whether it can be empty, and where it ends."""
    first: set[str] = set()
    can_be_empty, still_open = False, True
    while position < len(pieces) and pieces[position] != ")":
        piece = pieces[position]
        position += 1
        if piece == "|":
            can_be_empty, still_open = can_be_empty or still_open, True
            continue
        kinds, optional = ({piece}, False) if _is_kind(piece) else (set(), True)
        if piece[0] == "(":
            kinds, optional, position = _first_kinds(pieces, position)
            if piece != "(":  # A look ahead or behind takes no term.
                kinds, optional = set(), True
        if position < len(pieces) and pieces[position][0] in "?{":
            optional = optional or pieces[position].startswith(("?", "{0"))
            position += 1
        if still_open:
            first |= kinds
            still_open = optional
    return first, can_be_empty or still_open, position + 1


class Rule:
    def __init__(
        self, pattern: str, read: Reader, dosed: bool | None, locale: str | None, doses: bool
    ) -> None:
        self.pieces, self.read = _pieces(pattern), read
        self.dosed, self.locale, self.doses = dosed, locale, doses

    @cached_property
    def first_codes(self) -> set[str]:
        return set(map(code_of, _first_kinds(self.pieces)[0]))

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
    return re.sub(r"\(\?[:>]((?:[^\x00-\xff]\|)+[^\x00-\xff])\)", _as_set, "".join(parts))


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
def _candidates(code: str, dosed: bool, locale: str) -> list[Rule]:
    return [
        one
        for one in RULES
        if code in one.first_codes and one.dosed in (None, dosed) and one.locale in (None, locale)
    ]


Plan = list[tuple[Rule | None, int, int]]
_MARKS = "".join(map(code_of, ("period", "comma", "dash", "open", "close")))
_NEW_STEP = code_of("then") + code_of("CHANGE")


def _best_match(codes: str, start: int, dosed: bool, locale: str) -> tuple[Rule | None, int]:
    """The rule that takes most terms from `start`, and how many; with no rule, one term is left over."""
    best, end = None, start
    for candidate in _candidates(codes[start], dosed, locale):
        match = candidate.match(codes, start)
        if match and match.end() > end:
            best, end = candidate, match.end()
    return best, max(end - start, 1)


_remembered_match = lru_cache(maxsize=100_000)(
    _best_match
)  # Directions end alike more often than they begin.


@lru_cache(maxsize=50_000)
def _plan(codes: str, locale: str) -> Plan:
    """Which rule takes which terms. It depends on their kinds alone, so many directions share one."""
    plan: Plan = []
    position, dosed = 0, False
    while position < len(codes):
        behind = min(position, LOOK_BEHIND)
        rest = codes[position - behind :]
        best, length = (_remembered_match if len(rest) < SHORT else _best_match)(rest, behind, dosed, locale)
        end = position + length
        if best and best.doses:
            dosed = True
        elif best and codes[position] in _NEW_STEP:
            dosed = False
        plan.append((best, position, end))
        position = end
    return _with_fallbacks(plan, codes) if any(matched is None for matched, _, _ in plan) else plan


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


@lru_cache(maxsize=100_000)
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


def parse(terms: Terms, codes: str, locale: str) -> list[Phrase]:
    phrases: list[Phrase] = []
    for matched, start, end in _plan(codes, locale):
        phrases += _phrases(matched, terms[start:end])
    return phrases
