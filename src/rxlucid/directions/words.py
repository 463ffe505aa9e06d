"""Cutting text into words, with run-together words parted and safe typos mended."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from functools import cache, lru_cache
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.directions.lexicon import DATA, Node, lexicon, longest_match

SHORTEST_TYPO = 5  # qd, qid and qod are one letter apart, so short words are never mended.
SHORTEST_PROSE_TYPO = 6  # Ordinary words have more near neighbours than dosing words do.
SHORTEST_FREE_TYPO = 8
LONGEST_RUN = 40

PROSE = frozenset({"ADJ", "ADVICE", "BODY", "CARE", "CONDITION", "DRUG", "MOUTH", "NOUN", "PURPOSE", "WORD"})
_NEVER_MENDED = frozenset(
    {"NUMBER", "ONCE", "MULTIPLE", "ORDINAL", "DRUG", "FREQUENCY", "AMBIGUOUS", "MONTH"}
)
# Only next to one of these may a word of two or three letters be cut out of a longer one.
_ANCHORS = frozenset(
    {
        "FREQUENCY",
        "PRN",
        "UNIT",
        "COUNT",
        "PERIODLY",
        "PERIOD",
        "VERB",
        "take",
        "apply",
        "hourly",
        "period",
        "for",
        "qd",
    }
)
_SURELY_DOSING = frozenset({"FREQUENCY", "PRN", "PERIODLY", "ONCE", "hourly", "qd"})
_OPEN_DOSING = frozenset({"every", "at", "for", "NUMBER", "COUNT", "DAYPART", "PERIOD", "take", "not"})
_RARELY_RUN_ON = frozenset({"PERIOD", "UNIT", "SIDE", "SIDED", "WEEKDAY", "MONTH", "intervals", "each"})
_RANGED = frozenset({"FREQUENCY", "WEEKDAY", "MONTH", "DAYPART", "AMPM", "MEAL", "ONCE", "od", "qd"})

_WORD = re.compile(
    r"""
    (?P<initials>(?<![a-z])(?:[a-z]\.){1,4}[a-z](?![a-z])\.?)   # p.r.n.
    | [a-z]\d\d\.\d{1,4}(?![a-z\d])                               # a diagnosis code, E11.9
    | (?<=\()[a-ce-pr-wyz]\d\d(?=\))                               # a short one, (I10)
    | \d{1,4}/\d{1,2}/\d{2,4} | \d{1,2}:\d\d
    | (?P<per_24>\d{1,4}(?=/24(?!\d))) | (?<=/)24
    | \d+(?:st|nd|rd|th)(?![a-z]) | \d+/\d+(?![.\d]\d)
    | (?:\.\d+|\d+)(?:[.,]\d+)*
    | (?P<letters>(?:[^\W\d_²³¹¼-¾⅐-⅞][\u0300-\u036f]?)+(?:'[a-z]{1,2}(?![a-z]))?(?:\(e?s\)|/s(?![a-z]))?²?)
    | [<>]= | -+>? | °[fc](?![a-z]) | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_LOOKALIKES = str.maketrans("‐‑‒–—−⁄∕’‘`´“”", "------//''''\"\"")


class Word(NamedTuple):
    text: str
    start: int
    end: int
    typed: str | None = None  # The source's spelling, where it was mended.


def kind_of(word: str, root: Node) -> str | None:
    node = root.following.get(word)
    return node.terms[0].kind if node and node.terms else None


@lru_cache(maxsize=100_000)
def chunk_words(chunk: str, locale: str) -> tuple[Word, ...]:
    """The words of a piece of text that has no spaces in it, with their places in the piece."""
    root = lexicon(locale)
    text = chunk.translate(_LOOKALIKES)
    words: list[Word] = []
    for match in _WORD.finditer(text):
        word, (start, end) = match[0].lower(), match.span()
        if match["initials"]:
            word = word.replace(".", "")
        if match["initials"] or match["letters"]:
            words += _letters(word, start, end, locale)
        elif word[0] == "-" and word[-1] == "-" and (len(word) > 1 or start == 0 or end == len(text)):
            words.append(Word("--", start, end))
        elif word == "*" and text[start - 1 : start].isdigit() and text[end : end + 1].isdigit():
            words.append(Word("x", start, end))
        elif word[0] == "." and len(word) > 1 and start and text[start - 1].isalpha():
            words.append(Word(f"?{word}", start, end))  # "daily.5 mg": a full stop, or a decimal point.
        elif unicodedata.decomposition(word[0]).startswith("<fraction>"):
            words.append(Word(unicodedata.normalize("NFKC", word).replace("⁄", "/"), start, end))
        elif word == "\0" or unicodedata.category(word[0]) == "Cf":
            continue  # Padding and invisible marks.
        elif word not in "'\"" or (words and words[-1].text[-1].isdigit()):  # 2" may be inches.
            words.append(Word(word, start, end))
    return tuple(word for place, word in enumerate(words) if not _only_joins(words, place, root))


def _only_joins(words: list[Word], place: int, root: Node) -> bool:
    """Whether a mark only ties words ("7-day", "twice-daily") or ends a short one ("max.")."""
    mark = words[place].text
    if mark not in "-." or place == 0:
        return False
    before = kind_of(words[place - 1].text, root)
    if mark == ".":
        return (
            before is not None
            and len(root.following[words[place - 1].text].terms) == 1
            and before in ("max", "about", "every", "QUANTITY", "COMPARE", "atleast")
        )
    following = words[place + 1].text if place + 1 < len(words) else "0"
    after = kind_of(following, root)
    if following[-1].isdigit() or after == "NUMBER":
        return False
    return not (before in _RANGED and after in _RANGED) and following != "q"


def _is_misspelt_dosing(word: str, locale: str) -> bool:
    """Whether a word such as "vaginaly" is a route, though its ending would pass it as prose."""
    mended = _mended(word, locale) if len(word) > SHORTEST_PROSE_TYPO else None
    return mended is not None and kind_of(mended, lexicon(locale)) in ("ROUTE", "PERIODLY", "HOW")


def _letters(word: str, start: int, end: int, locale: str) -> list[Word]:
    root = lexicon(locale)
    if word not in root.following:
        word = re.sub(r"\(e?s\)|/s$|'", "", word)
    if (
        word in root.following
        or word in inner_words(locale)
        or word in rare_words()
        or (derived_kind(word, locale) and not _is_misspelt_dosing(word, locale))
    ):
        return [Word(word, start, end)]
    pieces = _parted(word, locale)
    mended = (
        _mended(word, locale)
        if pieces is None or not _is_anchored(pieces, root, ("FREQUENCY", "PRN"))
        else None
    )
    if pieces and mended and (sorted(mended) == sorted(word) or not _is_dosing(pieces, root)):
        pieces = None
    if pieces:
        words = []
        for piece in pieces:
            words.append(Word(piece, start, start + len(piece)))
            start += len(piece)
        return [*words[:-1], words[-1]._replace(end=end)]
    return [Word(mended, start, end, word) if mended else Word(word, start, end)]


@cache
def inner_words(locale: str) -> frozenset[str]:
    """Every word of the lexicon, with those that only occur inside a phrase."""
    words: set[str] = set()
    nodes = [lexicon(locale)]
    while nodes:
        following = nodes.pop().following
        words.update(following)
        nodes += following.values()
    return frozenset(words)


@cache
def _endings() -> list[dict[str, str]]:
    return read_rows(DATA / "endings.tsv")


@cache
def _drug_words() -> frozenset[str]:
    """The one-word names of ingredients, brands and salts."""
    from rxlucid.drugs import catalog

    entries = (*catalog.ingredients().values(), *catalog.products())
    names = [
        name for one in entries for name in (*one.ingredients, *listed(one.other_names), *listed(one.brands))
    ]
    names += [row["salt"] for row in read_rows(catalog.DRUG_DATA / "salts.tsv")]
    return frozenset(name.lower() for name in names if name.isalpha())


@cache
def rare_words() -> dict[str, str]:
    """Kinds of the words that few directions use. No typo is mended to one, and most runs never load them."""
    return {row["word"]: row["kind"] for row in read_rows(DATA / "rare_words.tsv")}


def derived_kind(word: str, locale: str) -> str | None:
    """The kind of a rare word, a drug's name, or a word that its ending explains: -itis, or a plural."""
    if word in rare_words():
        return rare_words()[word]
    if len(word) >= SHORTEST_PROSE_TYPO and word in _drug_words():
        return "DRUG"
    for row in _endings():
        stem = word.removesuffix(row["ending"])
        if stem == word or len(stem) < 3 or not stem.isascii():
            continue
        if row["stem"] == "any":
            if row["kind"] == "ADJ" and len(stem) < 5:
                continue
            return row["kind"] if not _hides_dosing(word, locale) else None
        known = kind_of(stem + row["stem"], lexicon(locale)) or rare_words().get(stem + row["stem"])
        if known in PROSE:
            return row["kind"] or known
    return None


def _hides_dosing(word: str, locale: str) -> bool:
    """Whether a word such as "qhsprninsomnia" holds a dosing word, and so must not pass as a disease."""
    root, stem = lexicon(locale), word[:LONGEST_RUN]
    if len(word) > LONGEST_RUN or any(
        kind_of(stem[:end], root) in _OPEN_DOSING for end in range(3, len(stem) - 3)
    ):
        return True
    pieces = (
        stem[start:end] for start in range(len(stem)) for end in range(start + (3 if start else 2), len(stem))
    )
    return any(kind_of(piece, root) in _SURELY_DOSING for piece in pieces)


def _parted(word: str, locale: str) -> list[str] | None:
    """The one way to cut a word into the fewest known words: "dailyx", "tdsprn", "takeone"."""
    if len(word) > LONGEST_RUN:
        return None
    root = lexicon(locale)
    ways: list[list[list[str]]] = [[[]], *([] for _ in word)]
    for end in range(1, len(word) + 1):
        for start in range(end):
            piece = word[start:end]
            if ways[start] and _can_be_piece(piece, root):
                ways[end] += [[*way, piece] for way in ways[start][:2]]
        fewest = min(map(len, ways[end]), default=0)
        ways[end] = [way for way in ways[end] if len(way) == fewest]
    if len(ways[-1]) != 1:
        return None
    pieces = ways[-1][0]
    for before, piece in zip(["", *pieces], pieces, strict=False):  # "capsle" is no capsule for SLE.
        if (
            len(piece) < 4
            and kind_of(piece, root) in PROSE
            and kind_of(before, root) not in ("PRN", "for", "SIDE", "each")
        ):
            return None
    scraps = [piece for piece in pieces[1:] if len(piece) < 3 and kind_of(piece, root) in _RARELY_RUN_ON]
    if scraps and not _is_anchored(pieces, root, _SURELY_DOSING) and pieces[0] not in ("q", "x"):
        return None  # "tough" is not "to ug h".
    anchored = _is_anchored(pieces, root, _ANCHORS) or longest_match(root, pieces, 0)[1] == len(pieces)
    if len(word) < 4 or not (anchored or all(len(piece) > 3 for piece in pieces) or _is_dosing(pieces, root)):
        return None
    return pieces


def _is_anchored(pieces: list[str], root: Node, kinds: Collection[str]) -> bool:
    return any(len(piece) > 1 and kind_of(piece, root) in kinds for piece in pieces)


def _can_be_piece(piece: str, root: Node) -> bool:
    kind = kind_of(piece, root)
    if len(piece) == 1:
        return piece in "xqh"
    if kind == "WEEKDAY" and len(piece) == 3:  # "tabletsat" has no Saturday in it.
        return False
    return kind is not None and (len(piece) > 2 or kind not in PROSE)


def _is_dosing(pieces: list[str], root: Node) -> bool:
    return (max(map(len, pieces)) > 3 or pieces[1:] == ["x"]) and not any(
        kind_of(piece, root) in PROSE for piece in pieces
    )


@cache
def _long_words(locale: str) -> dict[str, list[str]]:
    """By their first letter."""
    words = sorted(word for word in inner_words(locale) if len(word) >= SHORTEST_TYPO - 1)
    return {letter: list(group) for letter, group in groupby(words, itemgetter(0))}


def _meaning(word: str, root: Node) -> tuple[str, ...]:
    """The same for "tablet", "tablets" and "tablt"."""
    terms = root.following[word].terms if word in root.following else ()
    return tuple(term.text.removesuffix("s") for term in terms) or (word.removesuffix("s"),)


def _near(word: str, locale: str) -> list[str]:
    """The known words that begin as it does, and are one slip away."""
    from rapidfuzz import process
    from rapidfuzz.distance import OSA

    alike = _long_words(locale).get(word[0], [])
    return [
        match[0] for match in process.extract(word, alike, scorer=OSA.distance, score_cutoff=1, limit=None)
    ]


def can_be_name(word: str, locale: str) -> bool:
    """Whether an unknown word is unlike any shorthand, and any misspelt word of dosing."""
    if not word.isalpha() or len(word) < SHORTEST_TYPO - 1 or _hides_dosing(word, locale):
        return False
    return all(kind_of(one, lexicon(locale)) in PROSE for one in _near(word, locale))


def _mended(word: str, locale: str) -> str | None:
    """The only known word that is one slip away, unless it is a number or a drug."""
    if not SHORTEST_TYPO - 1 <= len(word) <= LONGEST_RUN:
        return None
    root, near = lexicon(locale), _near(word, locale)
    near = [one for one in near if sorted(one) == sorted(word)] or near
    near = [one for one in near if kind_of(one, root)] or near
    if len({_meaning(one, root) for one in near}) != 1:
        return None
    choice = max(near, key=lambda one: (one.endswith("s") == word.endswith("s"), len(one)))
    kind = kind_of(choice, root)
    shortest = SHORTEST_PROSE_TYPO if kind in PROSE or kind is None else SHORTEST_TYPO
    # Two letters in the wrong order, or one struck twice.
    plain_slip = sorted(word) == sorted(choice) or (
        len(word) > len(choice) and set(word) == set(choice) and bool(re.search(r"(.)\1", word))
    )
    if kind in PROSE and not plain_slip and not _is_misspelling_of(word, choice):
        return None
    if kind in _NEVER_MENDED or not (plain_slip or (len(word) >= SHORTEST_TYPO and len(choice) >= shortest)):
        return None
    return choice


def _is_misspelling_of(word: str, known: str) -> bool:
    """Another consonant in a short word mostly makes another real word: cooking and choking."""
    changed = (Counter(word) - Counter(known)) + (Counter(known) - Counter(word))
    is_doubled = len(word) != len(known) and set(word) == set(known)
    return len(known) >= SHORTEST_FREE_TYPO or is_doubled or changed.keys() <= set("aeiouy")
