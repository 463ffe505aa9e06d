"""Clinical codes: what kind of fact one is, its system, and its place in the ICD hierarchy."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import StrEnum
from functools import cache
from pathlib import Path
from typing import NamedTuple

from rxlucid.core.knowledge import read_rows


class Source(StrEnum):
    """Where a piece of evidence comes from. The first four are the lists in a visit."""

    DIAGNOSIS = "diagnosis"
    PROCEDURE = "procedure"
    LAB = "lab"
    MEDICATION = "medication"
    DEMOGRAPHICS = "demographics"
    COOCCURRENCE = "cooccurrence"
    INTERACTION = "interaction"


VISIT_LISTS = {
    Source.DIAGNOSIS: "diagnoses",
    Source.PROCEDURE: "procedures",
    Source.LAB: "labs",
    Source.MEDICATION: "medications",
}

_TAGGED = re.compile(r"(icd-?9|icd-?10|snomed|atc|rxnorm|ndc|loinc|cpt|omop)(?:-?(?:cm|pcs|ct))? ?: ?(.+)")
_ICD_SHAPES = {
    Source.DIAGNOSIS: {
        "icd9": re.compile(r"(\d{3}|v\d\d)\.?\d{0,2}|e[089]\d\d\.?\d?"),
        "icd10": re.compile(r"(?!e9)[a-z]\d[\da-z]\.?[\da-z]{0,4}"),
    },
    Source.PROCEDURE: {
        "icd9": re.compile(r"\d\d\.?\d{0,2}"),
        "icd10": re.compile(r"(?!\d{7})[\dbcdfghx][\da-hj-np-z]{6}"),
    },
}
_ATC_SHAPE = re.compile(r"[a-v]\d\d([a-z]([a-z](\d\d)?)?)?")

_ALLERGY_CATEGORIES = {("icd10", "z88"), ("icd9", "v14")}  # Their fourth characters mean the same.
_MAY_BE_AN_ALLERGY = re.compile("z88|v14", re.IGNORECASE)


class Code(NamedTuple):
    """A code without the things that do not matter: letter case, spacing and the ICD dot."""

    source: Source
    system: str  # Empty where the spelling does not tell.
    value: str

    @property
    def is_icd(self) -> bool:
        return self.system in ("icd9", "icd10")

    @property
    def category_length(self) -> int:
        if self.system == "icd10":
            return 3
        if self.source is Source.PROCEDURE:
            return 2
        return 4 if self.value.startswith("e") else 3

    @property
    def category(self) -> "Code":
        """E11 for E11.65; a code outside ICD is its own category."""
        return self._replace(value=self.value[: self.category_length]) if self.is_icd else self

    def lineage(self) -> Iterator["Code"]:
        """The code itself, then each broader ICD code up to its category."""
        for length in range(len(self.value), len(self.category.value) - 1, -1):
            yield self._replace(value=self.value[:length])

    def stand_ins(self) -> Iterator["Code"]:
        """Its lineage, short of a code that takes in its opposite: E87 is high and low potassium."""
        for code in self.lineage():
            yield code
            if code in _opposed_codes():
                return


@cache
def _opposed_codes() -> frozenset[Code]:
    rows = read_rows(Path(__file__).with_name("data") / "opposed_codes.tsv")
    return frozenset(parse_code(f"{row['system']}:{row['code']}", Source.DIAGNOSIS) for row in rows)


def allergy_status(diagnosis: str, usual_icd: str) -> str | None:
    """The checker's spelling of a diagnosis that records a drug allergy."""
    if not _MAY_BE_AN_ALLERGY.search(diagnosis):
        return None
    code = parse_code(diagnosis, Source.DIAGNOSIS, usual_icd)
    is_allergy = (code.system, code.category.value) in _ALLERGY_CATEGORIES
    return f"Z88.{code.value[3:]}".rstrip(".") if is_allergy else None


def parse_code(text: str, source: Source, usual_icd: str = "icd10") -> Code:
    """Read a bare or tagged code. A bare one that fits both ICD versions (V58, E849) is `usual_icd`."""
    value = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    if tagged := _TAGGED.fullmatch(value):
        system, value = tagged[1].replace("-", ""), tagged[2]
    elif source is Source.MEDICATION:
        system = "atc" if _ATC_SHAPE.fullmatch(value) else ""
    else:
        fitting = [name for name, shape in _ICD_SHAPES.get(source, {}).items() if shape.fullmatch(value)]
        system = usual_icd if len(fitting) > 1 else "".join(fitting)
    return Code(source, system, value.replace(".", "") if system.startswith("icd") else value)


def usual_icd_version(diagnoses: Iterable[str]) -> str:
    """The ICD version of most of the diagnoses that show theirs."""
    systems = [parse_code(text, Source.DIAGNOSIS, usual_icd="").system for text in diagnoses]
    return "icd9" if systems.count("icd9") > systems.count("icd10") else "icd10"
