"""Clinical codes: what kind of fact one is, its system, and its place in the ICD hierarchy."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple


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
