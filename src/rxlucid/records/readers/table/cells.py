"""Cells that hold several codes, or a code with its name."""

import re

from rxlucid.drugs.names import DrugKind, resolve
from rxlucid.records.codes import Source, parse_code
from rxlucid.records.readers.pipeline.terms import meaning_of
from rxlucid.records.readers.table.changes import tells_of_a_change, with_changes_marked

# Neither inside brackets, nor between digits as in 1,000 mg.
_OUTSIDE_BRACKETS = r"(?![^()]*\))"
_SEPARATOR = re.compile(rf"[;|\r\n]{_OUTSIDE_BRACKETS}")
_COMMA = re.compile(rf"(?:(?<!\d),|,(?!\d)){_OUTSIDE_BRACKETS}")
_WRITTEN_LIST = re.compile(r"[\[{](.*)[\]}]", re.DOTALL)
_QUOTED = re.compile(r"'([^']*)'|\"([^\"]*)\"")
_CODE_AND_NAME = (
    re.compile(r"(?P<code>\w+(\.\w+)?)(?: ?[:–] | - | \()(?P<name>.*[^\W\d]{3}.*?)\)?"),
    re.compile(r"(?P<code>\w+\.\w+) (?P<name>.*[^\W\d]{3}.*)"),
    re.compile(r"(?P<name>.+) [(\[](?P<code>[\w.]+)[)\]]"),
)
_TEST_AND_FLAG = re.compile(r"(?P<test>.+?)[\s:=(-]+(?P<flag>[^\s:=()]+)\)?")


def split_cell(text: str, kind: str, *, is_plural: bool, commas: bool, split_on: str | None) -> list[str]:
    """The entries of a cell. A comma divides codes and drugs, but words only under a plural heading."""
    if written := _WRITTEN_LIST.fullmatch(text):  # As Python, JSON or PostgreSQL write a list.
        quoted = ["".join(found) for found in _QUOTED.findall(written[1])]
        is_all_quoted = quoted and not _QUOTED.sub("", written[1]).strip(", \n")
        pieces = _filled(quoted if is_all_quoted else written[1].split(","))
    else:
        pieces = _filled(text.split(split_on) if split_on else _SEPARATOR.split(text))
    if written or split_on or not commas:
        parts = [[piece] for piece in pieces]
    elif kind in ("diagnosis", "procedure"):
        parts = [_split_codes(piece, Source(kind), is_plural and len(pieces) == 1) for piece in pieces]
    elif kind == "lab":
        parts = [_filled(_COMMA.split(piece)) if is_plural else [piece] for piece in pieces]
    else:
        parts = [_split_drugs(piece) for piece in pieces]
    if kind == "drug" and tells_of_a_change(text):
        return with_changes_marked(parts)
    return [part for some in parts for part in some]


def _filled(parts: list[str]) -> list[str]:
    return [part.strip() for part in parts if part.strip()]


def _split_codes(text: str, source: Source, is_plural: bool) -> list[str]:
    def is_code(word: str) -> bool:
        return bool(parse_code(word, source).system) or (word.isdigit() and len(word) > 3)

    if all(map(is_code, words := _filled(re.split(r"(?<![:\s])[\s,/+]+", text)))):
        return words
    parts = _filled(_COMMA.split(text))
    coded = [code_and_name(part, source)[1] is not None or is_code(part) for part in parts]
    return (
        parts if all(coded) or sum(coded) > 1 or (is_plural and not coded[0]) or is_code(parts[0]) else [text]
    )


def _split_drugs(text: str) -> list[str]:
    """ "insulin, regular" is one drug, and "metformin, lisinopril" two."""
    parts = _filled(_COMMA.split(text))
    if len(parts) < 2:
        return _filled(text.split(",")) if re.fullmatch(r"\w*\d\w{3,}(,\w{4,})+", text) else parts
    drugs = parts[:1]
    for part in parts[1:]:
        if _continues(drugs[-1], part):
            drugs[-1] += f", {part}"
        else:
            drugs.append(part)
    return drugs


def _continues(start: str, rest: str) -> bool:
    first, second, joined = resolve(start), resolve(rest), resolve(f"{start}, {rest}")
    if not (second.ingredients or second.members):  # A strength, a form or a variety.
        return joined.complete and joined.kind in (first.kind, DrugKind.DRUG)
    are_drugs = first.kind is second.kind is joined.kind is DrugKind.DRUG
    return are_drugs and joined.complete and len(joined.ingredients) == 1 and first.route == second.route


def code_and_name(text: str, source: Source) -> tuple[str, str | None]:
    """The two parts of `E11.9 - Diabetes` or `Hypertension (I10)`; other text stays whole."""
    for shape in _CODE_AND_NAME:
        if (match := shape.fullmatch(text)) and parse_code(match["code"], source).is_icd:
            return match["code"], match["name"]
    return text, None


def lab_and_flag(text: str) -> tuple[str, str | None]:
    """The two parts of `HbA1c high` or `loinc:2345-7:high`. One letter is no flag: think of hepatitis A."""
    match = _TEST_AND_FLAG.fullmatch(text)
    flag = (
        match
        and (len(match["flag"]) > 1 or not match["flag"].isalpha())
        and meaning_of("lab flag", match["flag"])
    )
    return (match["test"], flag) if match and flag else (text, None)
