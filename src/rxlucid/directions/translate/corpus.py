"""Generated pairs: a direction as a prescriber might send it, and its label in a house style.

A frame lists slots, some optional. The slots that were drawn, in their final order, are the pair's template.
The label is the grammar's reading of the direction before noise is added, rewritten in the style.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from random import Random
from string import ascii_lowercase

from rxlucid.core.errors import InputError
from rxlucid.core.knowledge import listed, read_rows
from rxlucid.directions.engine import read_direction
from rxlucid.directions.lexicon import lexicon
from rxlucid.directions.translate import DATA
from rxlucid.directions.translate.pairs import Pair, source_key, split_of
from rxlucid.directions.translate.styles import in_style, style_names
from rxlucid.directions.words import kind_of

MOST_PAIRS = 2_000_000
WITH_DRUG, REORDERED, RUN_TOGETHER, UNPUNCTUATED = 0.5, 0.15, 0.1, 0.3  # Shares of the pairs.
_COPIED_KINDS = ("BODY", "CONDITION", "DRUG", "NOUN")

# {slot} is a row of phrases.tsv, {@KIND} any spelling of that kind in the lexicon, #2-9 a whole number.
_BLANK = re.compile(r"\{(@?)(\w+)\}|#(\d+)-(\d+)")


@cache
def _phrases() -> dict[tuple[str, str], tuple[list[list[str]], list[int]]]:
    table: dict[tuple[str, str], tuple[list[list[str]], list[int]]] = {}
    for row in read_rows(DATA / "phrases.tsv"):
        wordings, weights = table.setdefault((row["slot"], row["product"]), ([], []))
        wordings.append(listed(row["wordings"]))
        weights.append(int(row["weight"]))
    return table


@cache
def _spellings_by_kind() -> dict[str, list[str]]:
    spellings = defaultdict(list)
    nodes = [("", lexicon("us"))]
    while nodes:
        spelling, node = nodes.pop()
        if len(node.terms) == 1:
            spellings[node.terms[0].kind].append(spelling.strip())
        nodes += [(f"{spelling} {word}", following) for word, following in node.following.items()]
    return {kind: sorted(found) for kind, found in spellings.items()}


def _fill(slot: str, product: str, random: Random) -> str:
    def blank(match: re.Match[str]) -> str:
        from_lexicon, name, low, high = match.groups()
        if name is None:
            return str(random.randint(int(low), int(high)))
        return random.choice(_spellings_by_kind()[name]) if from_lexicon else _fill(name, product, random)

    wordings, weights = _phrases().get((slot, product)) or _phrases()[slot, ""]
    return _BLANK.sub(blank, random.choice(random.choices(wordings, weights)[0]))


def _template(frame: str, random: Random) -> list[str]:
    parts = (part.partition("?") for part in frame.split())
    slots = [slot for slot, _, percent in parts if random.random() * 100 < int(percent or 100)]
    if len(slots) > 2 and slots.count("dose") < 2 and random.random() < REORDERED:
        moved = slots.pop(random.randrange(1, len(slots)))
        slots.insert(random.randrange(1, len(slots) + 1), moved)
    return slots


def _slip(word: str, random: Random) -> str:
    """A letter left out, doubled, swapped with the next, or mistyped."""
    at = random.randrange(1, len(word) - 1)
    one, following = word[at], word[at + 1]
    slips = (following, one + one + following, following + one, random.choice(ascii_lowercase) + following)
    return word[:at] + random.choice(slips) + word[at + 2 :]


def _misspelt(source: str, label: str, random: Random) -> tuple[str, str]:
    """Staff mend a dosing word, and copy a complaint or a name that they do not know."""
    words = re.findall(r"\b[a-z]{4,}\b", source)
    if not words:
        return source, label
    word = random.choice(words)
    typed, whole = _slip(word, random), rf"\b{word}\b"
    if kind_of(word, lexicon("us")) in _COPIED_KINDS and len(word) > 5:
        typed = _slip(_slip(typed, random), random)
        label = re.sub(whole, typed, label, count=1)
    elif len(typed) > 5 and random.random() < 0.4:
        typed = _slip(typed, random)
    return re.sub(whole, typed, source, count=1), label


def _as_sent(source: str, random: Random) -> str:
    if random.random() < RUN_TOGETHER:
        source = re.sub(r"(?<=\d) (?=[a-z]{2})", "", source)
    if random.random() < UNPUNCTUATED:
        source = re.sub(r"[,;](?= )", "", source)
    source += random.choice(("", "", "."))
    return random.choice((source, source, source.upper(), source[0].upper() + source[1:]))


def is_generated(pairs: Iterable[Pair]) -> bool:
    """A pharmacy's file may have a column named template too, but not one that holds our slots."""
    slots = {slot for slot, _ in _phrases()}
    return all(pair.template and slots.issuperset(pair.template.split()) for pair in pairs)


def generate(
    count: int, style: str = "plain", seed: int = 0, typos: float = 0.05, split: bool = True
) -> Iterator[Pair]:
    """Pairs with distinct sources. The same seed gives the same sources in every style."""
    if style not in style_names():
        raise InputError(f"the style {style!r} is not known", fix=f"Use {', '.join(style_names())}.")
    if not 1 <= count <= MOST_PAIRS or not 0 <= typos <= 1:
        raise InputError(f"a corpus has 1 to {MOST_PAIRS:,} pairs, and a share of typos from 0 to 1")
    return _pairs(count, style, Random(seed), typos, split)


def _pairs(count: int, style: str, random: Random, typos: float, split: bool) -> Iterator[Pair]:
    frames = read_rows(DATA / "frames.tsv")
    weights = [int(frame["weight"]) for frame in frames]
    seen: set[str] = set()
    while len(seen) < count:
        slots = _template(random.choices(frames, weights)[0]["slots"], random)
        product = _fill("product", "", random)
        clean = re.sub(r" (?=[,;.]( |$))", "", " ".join(_fill(slot, product, random) for slot in slots))
        drug = _fill("drug", product, random) if random.random() < WITH_DRUG else None
        label = read_direction(clean, drug=drug).text
        if label is None:
            continue
        if random.random() < typos:
            clean, label = _misspelt(clean, label, random)
        source, template = _as_sent(clean, random), " ".join(slots)
        if (key := source_key(source)) not in seen:
            seen.add(key)
            yield Pair(source, in_style(label, style), drug, split_of(template) if split else None, template)
