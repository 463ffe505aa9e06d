"""Numbers in every spelling, and the runs of them that make one: 1 1/2, 2 (two), 1 to 2."""

import re
from collections.abc import Callable
from functools import lru_cache

from rxlucid.directions.dosage import tidy
from rxlucid.directions.lexicon import Number, Term, Terms, code_of, number_text

_UK_SPANS = {7: "day", 52: "week", 12: "month"}
_FRACTIONS = {(1, 2), (1, 3), (2, 3), (1, 4), (3, 4), (1, 8)}
_MOST_DIGITS = 12


def figure_term(word: str) -> Term:
    """The term for a word that has digits in it."""
    if not word.isascii() or len(word) > _MOST_DIGITS:
        return Term("CODE", None, word)
    if re.fullmatch(r"[1-9]\d{0,2}\.\d\d0|\?.*", word):
        return Term("AMBIGUOUS", "a decimal point, or another mark", word)
    if re.fullmatch(r"(0|[1-9]\d*|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?", word):
        value = tidy(float(word.replace(",", "")))
        return Term("NUMBER", Number(value, value), number_text(value) if value < 1 or "." in word else word)
    if re.fullmatch(r"\d+,\d+", word):
        return Term("AMBIGUOUS", "a decimal comma, or two numbers", word)
    if re.fullmatch(r"(0?[1-9]|1[0-2])/20[2-9]\d", word):
        return Term("DATE", None, word)
    if match := re.fullmatch(r"([1-9]\d*)/([1-9]\d*)", word):
        top, bottom = int(match[1]), int(match[2])
        if bottom in _UK_SPANS:
            return Term("UK_SPAN", (top, _UK_SPANS[bottom]), word)
        if (top, bottom) in _FRACTIONS:
            return Term("NUMBER", Number(top / bottom, top / bottom, "fraction", (top, bottom)), word)
        return Term("SLASHED", Number(top, bottom), word)
    if match := re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)|(0\d)([0-5]\d)", word):
        hour, minute = match[1] or match[3], match[2] or match[4]
        return Term("CLOCK", (int(hour), int(minute), hour[0] == "0"), f"{hour}:{minute}")
    if match := re.fullmatch(r"(\d+)(st|nd|rd|th)", word):
        return Term("ORDINAL", int(match[1]), word)
    if word == "000":
        return Term("MULTIPLE", 1000, word)
    return Term("DATE" if word.count("/") == 2 else "CODE", None, word.upper())


def _merged(terms: list[Term], low: float, high: float, style: str) -> Term:
    low, high = tidy(low), tidy(high)
    link = " or " if style == "either" else " to "
    text = number_text(low) if low == high else number_text(low) + link + number_text(high)
    return Term("NUMBER", Number(low, high, style), text, sum(term.width for term in terms))


def _compound(left: Number, between: str, right: Number) -> tuple[float, float, str] | None:
    """Twenty five, one hundred and fifty, two point five, 1 1/2."""
    if left.min != left.max or left.max != int(left.max) or right.min != right.max:
        return None
    worded = left.style == right.style == "word"
    if right.max < 1 and left.max >= 1 and left.style != "mixed":
        written = right.style == "fraction" and between in ("", "hyphen")
        if written or (between in ("and", "plus") and right.style in ("word", "fraction")):
            return left.max + right.max, left.max + right.max, "mixed"
    elif worded and between == "point" and right.max < 10:
        return left.max + right.max / 10, left.max + right.max / 10, "word"
    elif worded and right.max >= 1:
        tens = left.max % 10 == 0 and left.max >= 20 and right.max < 10 and between in ("", "hyphen")
        if tens or (left.max % 100 == 0 and 100 <= left.max > right.max and between in ("", "and")):
            return left.max + right.max, left.max + right.max, "word"
    return None


def _restated(left: Number, between: str, right: Number) -> tuple[float, float, str] | None:
    if (left.min, left.max) != (right.min, right.max):
        return None
    if between == "open":
        return left.min, left.max, "digits"
    in_words = (left.style == "word") != (right.style == "word")
    if not between and (in_words or left.min != left.max or left.style == "mixed"):
        return left.min, left.max, "twin"
    return None


def _range(left: Number, between: str, right: Number) -> tuple[float, float, str] | None:
    if left.min != left.max or right.min != right.max or left.max >= right.max:
        return None
    if between == "or" or (between == "slash" and left.style == right.style == "word"):
        return left.max, right.max, "either" if right.max - left.max > 1 else "range"
    if between == "dash":  # "1 - 30 minutes before food" is a dose and a time.
        return (left.max, right.max, "dashed") if right.max <= 4 * left.max or not left.max else None
    return (left.max, right.max, "range") if between in ("to", "hyphen") else None


_Join = Callable[[Number, str, Number], tuple[float, float, str] | None]


def _join_pairs(terms: list[Term], join: _Join) -> list[Term]:
    done: list[Term] = []
    skip = False
    for place, term in enumerate(terms):
        if skip:
            skip = False
            continue
        done.append(term)
        reach = 2 if len(done) > 1 and done[-2].kind == "NUMBER" else 3
        if term.kind != "NUMBER" or len(done) < reach or done[-reach].kind != "NUMBER":
            continue
        between = done[-2].kind if reach == 3 else ""
        closing = terms[place + 1 : place + 2] if between == "open" else []
        if between == "open" and not (closing and closing[0].kind == "close"):
            continue
        if joined := join(done[-reach].value, between, term.value):
            done[-reach:] = [_merged(done[-reach:] + closing, *joined)]
            skip = bool(closing)
    return done


@lru_cache(maxsize=20_000)
def _join_run(run: Terms, can_restate: bool) -> list[Term]:
    terms: list[Term] = []
    for term in run:
        last = terms[-1].value if terms and terms[-1].kind == "NUMBER" else None
        if term.kind == "MULTIPLE" and last and last.max < 1000:
            product = last.max * term.value
            terms[-1] = _merged([terms[-1], term], product, product, last.style)
        else:
            terms.append(term)
    for join in (_compound, _restated, _range, _restated) if can_restate else (_compound, _range):
        terms = _join_pairs(terms, join)
    return terms


def _any_of(*kinds: str) -> str:
    return "[" + "".join(map(code_of, kinds)) + "]"


_LINK = _any_of("to", "or", "and", "plus", "hyphen", "dash", "slash", "open", "point")
_NUMBER = code_of("NUMBER")
_RUN = re.compile(f"{_NUMBER}(?:(?:{_LINK}?{_NUMBER}|{code_of('MULTIPLE')}){code_of('close')}?){{1,12}}")


def _is_dose_and_more(terms: list[Term], start: int, end: int) -> bool:
    """In "take two 2 times a day", "one 1 hour before" and "two 2 mg tablets", neither number is an echo."""
    if end == len(terms) or terms[end - 1].kind == "close":
        return False
    if (
        start > 0 and terms[start - 1].kind == "PERIOD" and terms[start - 1].text == terms[start - 1].value
    ):  # "day 1 one"
        return start == 1 or terms[start - 2].kind not in ("a", "per", "every", "each", "slash", "NUMBER")
    if terms[end].kind == "UNIT":
        return (
            terms[start].value.style == "word" and terms[end - 1].value.style == "digits"
            if terms[end - 1].kind == "NUMBER"
            else False
        )
    opens_step = start == 0 or terms[start - 1].kind in ("take", "VERB", "then", "and")
    return opens_step and terms[end].kind in ("PERIOD", "hourly", "times", "x")


def join_numbers(terms: list[Term], codes: str) -> list[Term]:
    """The terms with each run of numbers made one where it can be; the same list if there is no run."""
    if not _RUN.search(codes):
        return terms
    joined: list[Term] = []
    position = 0
    for run in _RUN.finditer(codes):
        joined += terms[position : run.start()]
        joined += _join_run(tuple(terms[run.start() : run.end()]), not _is_dose_and_more(terms, *run.span()))
        position = run.end()
    return joined + terms[position:]
