"""What one spelled diagnosis, procedure or lab test becomes in a cohort."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

from rxlucid.records.codes import Source, parse_code
from rxlucid.records.readers.pipeline.ledger import Reason
from rxlucid.records.readers.pipeline.terms import spellings

LONGEST_TEXT = 300  # Within what a patient file allows.
_TAG = re.compile(r"[a-z][a-z0-9_-]{1,40}:\S")
_NO_CODE = re.compile(r"-\d+(\.0+)?|\W*")  # Surveys mark a missing answer with a negative number.
_LOST_ZEROS = re.compile(r"[1-9]\d?\.(0?[1-9]|[1-9]\d)")
_DAGGER_OR_ASTERISK = re.compile(r"([A-Za-z]\d\d\.\d+) ?[†*+!]")
_LOINC = re.compile(r"\d{1,6}-\d")
_SNOMED_TAG = re.compile(r" \((disorder|finding|procedure|substance|organism|situation|product)\)$")


class Meaning(NamedTuple):
    """The codes that an entry stands for, each with its name where the source gives one."""

    codes: tuple[tuple[str, str | None], ...] = ()
    drop: Reason | None = None
    mapped: bool = True


NOTHING = Meaning(drop=Reason.NO_CODE)


def tidy(text: str | None, longest: int | None = LONGEST_TEXT) -> str | None:
    """Text with plain letters and single spaces, or None where it says nothing."""
    if text is None:
        return None
    plain = " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split())[:longest].strip()
    return None if _NO_CODE.fullmatch(plain) else plain


def display_name(text: str | None, longest: int | None = LONGEST_TEXT) -> str | None:
    return _SNOMED_TAG.sub("", name) if (name := tidy(text, longest)) else None


def system_named(label: str | None) -> str | None:
    """The project's tag for a FHIR system, an OMOP vocabulary or a column's hint, if it has one."""
    return _system_tag((label or "").strip().lower()[:LONGEST_TEXT])


@lru_cache(maxsize=1024)
def _system_tag(plain: str) -> str | None:
    patterns = spellings("code system").items()
    return next((tag for tag, ways in patterns if any(re.search(way, plain) for way in ways)), None)


def local_system(label: str) -> str:
    """A short tag for a system that only one site knows: the end of its address."""
    last = re.split(r"[/:]", label.strip().strip("/"))[-1]
    return re.sub(r"[^a-z0-9.]+", "-", last.lower()).strip("-")[-40:] or "local"


def clinical_code(
    source: Source, system: str | None, value: str | None, name: str | None = None, usual_icd: str = "icd10"
) -> Meaning:
    """A diagnosis or procedure with its system. Without one, only the shape of an ICD code can tell it."""
    name = display_name(name)
    value = tidy(value)
    if value is None:
        system, value = None, name
    if value is None:
        return NOTHING
    # No ICD code has four digits before its dot, so 4019.0 went through a float.
    value = re.sub(r"^(\d{4,})\.0+$", r"\1", value)
    if source is Source.DIAGNOSIS and system in (None, "icd9") and _LOST_ZEROS.fullmatch(value):
        value = "0" * (3 - value.index(".")) + value  # 38.9 was 038.9, sepsis; 389 is deafness.
    if (marked := _DAGGER_OR_ASTERISK.fullmatch(value)) and system in (None, "icd10"):
        value = marked[1]
    code = parse_code(value, source, usual_icd)
    if system is None or (code.system and _TAG.match(value.lower())):
        system, value = code.system, code.value
    if system.startswith("icd") and system[3:] in ("9", "10"):
        return Meaning(((f"{system}:{value.replace('.', '').upper()}", None),))
    return Meaning(((f"{system}:{value.upper()}" if system else value, None if name == value else name),))


def lab_test(system: str | None, value: str | None, name: str | None) -> tuple[str, str | None] | None:
    """A test's code and name."""
    name = display_name(name)
    if (value := tidy(value)) is None:
        return (name.lower(), name) if name else None
    if _TAG.match(value.lower()):
        system, _, value = value.lower().partition(":")
    if system is None and _LOINC.fullmatch(value):
        system = "loinc"
    return (f"{system}:{value}" if system else value.lower()), name


def lab_code(system: str | None, value: str | None, name: str | None, result: str) -> Meaning:
    """`loinc:2345-7:high`, named "Glucose, high"."""
    test = lab_test(system, value, name)
    return Meaning(((f"{test[0]}:{result}", test[1] and f"{test[1]}, {result}"),)) if test else NOTHING
