"""House styles for generated pairs: each is a list of rewrites of the plain label, applied in order."""

import re
from functools import cache, partial

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.directions.lexicon import DATA as GRAMMAR_DATA
from rxlucid.directions.translate import DATA

PLAIN = "plain"


@cache
def _rewrites() -> dict[str, list[tuple[re.Pattern[str], str]]]:
    styles: dict[str, list[tuple[re.Pattern[str], str]]] = {PLAIN: []}
    for row in read_rows(DATA / "styles.tsv"):
        styles.setdefault(row["style"], []).append((re.compile(row["pattern"]), row["replacement"]))
    return styles


@cache
def _number_words() -> dict[str, str]:
    rows = read_rows(GRAMMAR_DATA / "terms.tsv")
    return {row["value"]: listed(row["spellings"])[0] for row in rows if row["kind"] == "NUMBER"}


def style_names() -> list[str]:
    return list(_rewrites())


def _replace(replacement: str, match: re.Match[str]) -> str:
    """Beside a regular expression's own \\1, {1} is that group's number in words and {upper} is capitals."""
    if replacement == "{upper}":
        return match[0].upper()
    return match.expand(re.sub(r"\{(\d)\}", lambda group: _number_words()[match[int(group[1])]], replacement))


def in_style(label: str, style: str) -> str:
    for pattern, replacement in _rewrites()[style]:
        label = pattern.sub(partial(_replace, replacement), label)
    return label
