"""FHIR's data types, read leniently: codings, references, times and quantities."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

from rxlucid.core.errors import InputError
from rxlucid.records.codes import allergy_status
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry, drug_code, read_route
from rxlucid.records.readers.pipeline.meanings import local_system, system_named
from rxlucid.records.readers.pipeline.terms import meaning_of

Json = Mapping[str, Any]

# ICD first: it has a hierarchy and titles, through which a model makes use of a code that it never saw.
_PREFERRED = ("icd10", "icd9", "loinc", "snomed", "cpt", "hcpcs")
_DRUG_SYSTEMS = ("rxnorm", "ndc", "atc", "snomed")
_PLACEHOLDERS = ("v3-nullflavor", "data-absent-reason")
FOREVER = datetime(2999, 1, 1)
NO_VERSION = (0.0, 0)
AND = "\n"  # Between the codes of a condition that takes several.
_NESTED = (dict, list)
_YEAR_OR_MONTH = re.compile(r"\d{4}(-\d\d)?")


class Coding(NamedTuple):
    system: str | None
    code: str | None
    name: str | None


def listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _text(value: Any) -> str | None:
    if isinstance(value, _NESTED):
        raise TypeError("text was expected")
    return None if value is None else str(value).strip() or None


@lru_cache(maxsize=1024)
def _system(address: str) -> str:
    return system_named(address) or local_system(address)


def codings(concepts: Any) -> list[Coding]:
    """Those of one or more CodeableConcepts, or of a bare Coding."""
    found = (
        Coding(
            _system(one["system"]) if one.get("system") else None,
            _text(one.get("code")),
            _text(one.get("display")),
        )
        for concept in listed(concepts)
        for one in listed(concept.get("coding", concept))
    )
    return [coding for coding in found if (coding.code or coding.name) and coding.system not in _PLACEHOLDERS]


def best_coding(concept: Json | None) -> Coding:
    text = _text((concept or {}).get("text"))
    coded = [coding for coding in codings(concept) if coding.code] or codings(concept)
    best = min(
        coded, key=lambda one: (*_PREFERRED, one.system).index(one.system), default=Coding(None, None, None)
    )
    if best.system in ("icd9", "icd10") and best.code and len(coded) > 1:
        # ICD codes diabetic kidney disease as E11.22 with N18.3.
        best = best._replace(
            code=AND.join(one.code for one in coded if one.system == best.system and one.code)
        )
    return best._replace(name=best.name or text)


def words(element: Any) -> list[str]:
    """The codes and texts of a status or category, whether it is a string or a CodeableConcept."""
    found: list[str | None] = []
    for one in listed(element):
        found += (
            [one] if isinstance(one, str) else [*(coding.code for coding in codings(one)), one.get("text")]
        )
    return [word.strip().lower() for word in found if word]


def drug_entry(concept: Json | None, identifiers: Any = None) -> DrugEntry:
    """A drug's names and codes. A coding or identifier of a system that ends in "name" holds a name."""
    found = codings(concept)
    labels = codings([{"system": one.get("system"), "code": one.get("value")} for one in listed(identifiers)])
    named = [one.code for one in (*found, *labels) if one.system and one.system.endswith("name")]
    standard = sorted(
        (one for one in found if one.system in _DRUG_SYSTEMS),
        key=lambda one: _DRUG_SYSTEMS.index(one.system or ""),
    )
    local = [one for one in found if one.system not in _DRUG_SYSTEMS and one.code not in named]
    names = [
        *(one.name for one in standard),
        _text((concept or {}).get("text")),
        *named,
        *(one.name for one in local),
    ]
    # A local code is a name only where nothing else is, and only if it reads as one.
    names = list(filter(None, names)) or [
        one.code for one in local if re.search(r"[a-z]{3}|^\D+$", one.code or "")
    ]
    codes = [drug_code(one.system or "local", one.code) for one in (*standard, *local)]
    return DrugEntry(tuple(dict.fromkeys(names)), tuple(filter(None, codes)))


def allergy_codes(concept: Json | None) -> list[str]:
    """Its ICD codes that record a drug allergy, such as Z88.0, as the safety check spells them."""
    coded = (one for one in codings(concept) if one.code and one.system in ("icd9", "icd10", None))
    return list(filter(None, (allergy_status(one.code or "", one.system or "icd10") for one in coded)))


def routes_of(resource: Json) -> list[Json]:
    dosages = listed(resource.get("dosageInstruction") or resource.get("dosage"))
    return [dosage["route"] for dosage in dosages if isinstance(dosage, dict) and dosage.get("route")]


def known_route(concepts: list[Json]) -> str | None:
    """Of several routes, one that reaches the whole body, since it raises the most alerts."""
    found = []
    for concept in concepts:
        spellings = [_text(concept.get("text"))]
        for coding in codings(concept):
            spellings += [coding.name, f"snomed:{coding.code}" if coding.system == "snomed" else coding.code]
        found += [(one, route) for one in spellings if (route := read_route(one))][:1]
    return max(found, key=lambda one: one[1].systemic)[0] if found else None


def reference_key(reference: Json | None, kind: str) -> str | None:
    """One spelling for a relative, absolute, versioned, conditional or logical reference."""
    if not reference:
        return None
    if (text := _text(reference.get("reference"))) is None:
        return next(identifier_keys(kind, reference.get("identifier")), None)
    if "?" in text:
        return unquote(text)
    if text.count("/") == 1 or text.startswith(("urn:", "#")):
        return text
    path = text.partition("/_history/")[0].split("/")[-2:]
    return "/".join(path) if len(path) == 2 else f"{kind}/{text}"


def identifier_keys(kind: str, identifiers: Any) -> Iterator[str]:
    for one in listed(identifiers):
        if value := one.get("value"):
            yield (
                f"{kind}?identifier={one['system']}|{value}"
                if one.get("system")
                else f"{kind}?identifier={value}"
            )


def time_of(resource: Json, *paths: str) -> datetime | None:
    """The first of these elements, such as `period.start`, that is present."""
    for path in paths:
        outer, _, inner = path.partition(".")
        text = resource.get(outer)
        if text and inner:
            text = text.get(inner)
        if text:
            return _time(str(text).strip(), path)
    return None


def _time(text: str, path: str) -> datetime | None:
    try:
        whole = f"{text}-01-01"[:10] if len(text) < 8 and _YEAR_OR_MONTH.fullmatch(text) else text
        time = datetime.fromisoformat(whole.replace(":60", ":59"))  # FHIR allows leap seconds.
    except ValueError:
        raise InputError(f"{path} is {text[:60]!r}, not a FHIR date", fix="Write it as YYYY-MM-DD.") from None
    # Programs write the first day of all for "none", and the last for "not yet".
    return None if time.year == 1 else FOREVER if time.year >= FOREVER.year else time


def version_of(resource: Json) -> tuple[float, int]:
    """Larger for a later version of a resource."""
    meta = resource.get("meta")
    if not meta or (not (updated := meta.get("lastUpdated")) and "versionId" not in meta):
        return NO_VERSION
    try:
        time = datetime.fromisoformat(str(updated))
        seconds = time.replace(tzinfo=time.tzinfo or UTC).timestamp()
    except ValueError:
        seconds = 0.0
    number = str(meta.get("versionId"))[:18]
    return seconds, int(number) if number.isdecimal() else 0


def amount(quantity: Json | None) -> float | None:
    try:
        value = float((quantity or {})["value"])
    except (KeyError, TypeError, ValueError):
        return None
    return value if value - value == 0 else None  # Neither NaN nor infinite.


def unit_of(quantity: Json | None) -> str | None:
    return _text(quantity.get("code") or quantity.get("unit")) if quantity else None


def comparator_of(quantity: Json | None) -> str | None:
    return str(quantity["comparator"]) if quantity and "comparator" in quantity else None


def lab_flag(interpretation: Any) -> str | None:
    return next(filter(None, (meaning_of("lab flag", word) for word in words(interpretation))), None)
