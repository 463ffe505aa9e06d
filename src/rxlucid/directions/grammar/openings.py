"""Which rules can match, by the kinds of the next few terms, so that most rules need not be tried.

All the patterns are followed at once, a term at a time. Look-arounds, anchors and the bounds of repeats are
left out, so a rule can be offered in vain, but none that matches is missed. The automaton is built only
along the ways that directions take.
"""

from collections.abc import Iterator, Mapping
from functools import cache

from rxlucid.directions.lexicon import code_of

Outline = tuple["Part", ...]  # A pattern, or what is left of one.


class Part:
    """A term of one kind, or a choice of branches."""

    __slots__ = ("again", "branches", "can_be_empty", "first")

    def __init__(self, branches: list[Outline], repeat: str = "", code: str = "") -> None:
        self.branches = branches
        self.first = set(code)  # The kinds that it can begin with.
        self.can_be_empty = repeat.startswith(("?", "{0"))
        for branch in branches:
            for part in branch:
                self.first |= part.first
                if not part.can_be_empty:
                    break
            else:
                self.can_be_empty = True
        self.again: Outline = ()  # What can follow one turn of a repeat.
        if repeat.startswith("{"):
            self.again = (self if self.can_be_empty else Part(branches, "{0"),)


@cache
def _one_of(kind: str) -> Part:
    return Part([], code=code_of(kind))


def outline(pieces: Iterator[str], named: Mapping[str, Part]) -> Part:
    """Read a pattern, as far as the bracket that closes it."""
    branches: list[list[Part]] = [[]]
    for piece in pieces:
        branch = branches[-1]
        if piece[0].isalpha():
            branch.append(_one_of(piece))
        elif piece == "|":
            branches.append([])
        elif piece == ")":
            break
        elif piece[0] == "(":
            group = outline(pieces, named)
            branch += [group] if piece == "(" else []
        elif piece[0] == "<":
            branch.append(named[piece])
        elif piece[0] in "?{" and branch:  # In a look-around, it can repeat a dot.
            branch[-1] = Part([(branch[-1],)], piece)
    return Part(list(map(tuple, branches)))


@cache
def _after(part: Part, code: str) -> set[Outline]:
    """What can be left of a part once it has taken a term that it can begin with."""
    rests: set[Outline] = set() if part.branches else {()}
    for branch in part.branches:
        for place, inner in enumerate(branch, start=1):
            if code in inner.first:
                rests.update(rest + inner.again + branch[place:] for rest in _after(inner, code))
            if not inner.can_be_empty:
                break
    return rests


@cache
def _whole(parts: Outline) -> Part:
    return Part([parts])


class State(dict[str, "State"]):
    """What is left of each pattern that is still open or has ended, and the state that each term leads to."""

    __slots__ = ("ended", "numbers", "ways")

    def __init__(self, ways: frozenset[tuple[int, Part]]) -> None:
        self.ways = ways
        self.ended = [(number, _whole(())) for number, left in ways if left.can_be_empty]
        self.numbers = sorted({number for number, _ in ways})

    def __missing__(self, code: str) -> "State":
        ways = [
            (number, _whole(rest))
            for number, left in self.ways
            if code in left.first
            for rest in _after(left, code)
        ]
        self[code] = state = state_of(frozenset(ways + self.ended))
        return state


state_of = cache(State)
