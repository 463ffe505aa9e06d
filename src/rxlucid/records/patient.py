"""One patient's record, as users write it."""

import json
import re
from collections import Counter
from difflib import get_close_matches
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, Required

import orjson
from pydantic import ConfigDict, Field, StrictFloat, StrictInt, TypeAdapter, ValidationError, with_config
from pydantic_core import ErrorDetails, from_json
from typing_extensions import TypedDict

from rxlucid.core.errors import InputError
from rxlucid.core.tables import column_key
from rxlucid.drugs.alerts import MOST_DRUGS
from rxlucid.records.codes import VISIT_LISTS
from rxlucid.records.readers.pipeline.terms import meaning_of

MAX_VISITS = 10_000
MAX_LIST_LENGTH = 10_000
MAX_TEXT_LENGTH = 500

_CHECKED = ConfigDict(extra="forbid", str_strip_whitespace=True, str_max_length=MAX_TEXT_LENGTH)
# Each list stops at its first mistake, since a record of millions would take gigabytes.
Texts = Annotated[list[str], Field(max_length=MAX_LIST_LENGTH, fail_fast=True)] | None
Names = Annotated[list[str], Field(max_length=MOST_DRUGS, fail_fast=True)] | None


@with_config(_CHECKED)
class Visit(TypedDict, total=False):
    date: str | None
    age: StrictFloat | str | None
    diagnoses: Texts
    procedures: Texts
    labs: Texts
    medications: Texts


@with_config(_CHECKED)
class CodeName(TypedDict):
    code: str
    name: str


@with_config(_CHECKED)
class Patient(TypedDict, total=False):
    patient_id: Required[Annotated[str, Field(min_length=1)] | StrictInt]
    sex: str | None
    allergies: Names  # Left out means unknown; an empty list means none.
    active_medications: Names
    # For codes outside ICD and the drug table, such as SNOMED.
    code_names: Annotated[list[CodeName], Field(fail_fast=True)] | None
    visits: Required[Annotated[list[Visit], Field(max_length=MAX_VISITS, fail_fast=True)]]


_PATIENT = TypeAdapter(Patient)
_REMEMBERED_KEY_LENGTH = 5_000
_LIST_KEYS = {*VISIT_LISTS.values(), "visits", "codenames"}
# By the meanings that the headings of a table can have.
_FIELDS = {
    "active": "active_medications",
    "allergy": "allergies",
    "diagnosis": "diagnoses",
    "diagnosis_code": "diagnoses",
    "drug": "medications",
    "drug_code": "medications",
    "date": "date",
}
_SCREENED = ("active_medications", "allergies", "medications")
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")


class _Keys(NamedTuple):
    key_of: dict[str, str]  # By field.
    unused: dict[str, InputError | None]  # With the mistake that each is, should it hold anything.
    rivals: dict[str, str]  # Unused keys that are another name for a field that is given too.
    suspects: dict[str, str]  # Unused keys that, if they hold a list, may be a field that is missing.


def parse_patient(text: str | bytes, ignored_keys: set[str]) -> Patient:
    """Check one patient's JSON. Keys that mean nothing here are dropped and added to `ignored_keys`."""
    patient = _validated(text, ignored_keys)
    keys = len(patient) + sum(map(len, patient["visits"])) + 2 * len(patient.get("code_names") or ())
    if (text.count('":') if isinstance(text, str) else text.count(b'":')) > keys:
        json.loads(text, object_pairs_hook=_refuse_repeated_keys, parse_int=str)
    return patient


def _refuse_repeated_keys(pairs: list[tuple[str, Any]]) -> None:
    """A JSON parser keeps only the last, which would lose the first list of allergies."""
    for key, count in Counter(key for key, _ in pairs).items():
        if count > 1 and (key in Patient.__annotations__ or key in Visit.__annotations__):
            raise _given_twice(key)


def _validated(text: str | bytes, ignored_keys: set[str]) -> Patient:
    try:
        return _PATIENT.validate_json(text)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        if any(problem["input"] != problem["input"] for problem in problems):  # pandas' NaN, for no value.
            return _validated(json.dumps(json.loads(text, parse_constant=lambda _: None)), ignored_keys)
        if all(problem["type"] != "extra_forbidden" for problem in problems):
            raise _explained(problems[0]) from None
        record = _with_known_keys(from_json(text), Patient, ignored_keys)
        if isinstance(visits := record.get("visits"), list):
            record["visits"] = [_with_known_keys(visit, Visit, ignored_keys) for visit in visits]
        try:
            return _PATIENT.validate_python(record)
        except ValidationError as remaining:
            raise _explained(remaining.errors()[0]) from None


def _with_known_keys(record: Any, shape: type, ignored_keys: set[str]) -> Any:
    if not isinstance(record, dict):
        return record
    # The records of a file have the same few keys, so what they mean is worked out once.
    read = _read_keys if sum(map(len, record)) < _REMEMBERED_KEY_LENGTH else _read_keys.__wrapped__
    key_of, unused, rivals, suspects = read(shape, *record)
    for key, mistake in unused.items():
        if mistake and record[key] and isinstance(record[key], list | str):
            raise InputError(mistake.cause, fix=mistake.fix)
    for key, name in rivals.items():
        own, other = record[key_of[name]], record[key]
        if other != own and (not own or name == "allergies") and _holds_anything(other):
            raise InputError(f"{key!r} is not a known key", fix=f"Put what it holds in {name!r}.")
    for key, name in suspects.items():
        if record[key] and isinstance(record[key], list):
            raise _misnamed(key, name)
    ignored_keys.update(unused)
    return {name: record[key] for name, key in key_of.items()}


def _holds_anything(given: Any) -> bool:
    """Unlike `[]` and `"NKDA"`."""
    if isinstance(given, str) and given.strip():
        from rxlucid.drugs.allergy_text import read_allergy

        allergy = read_allergy(given[:MAX_TEXT_LENGTH])
        return bool(allergy.allergens or allergy.unchecked)
    return isinstance(given, list) and bool(given)


@lru_cache(maxsize=256)
def _read_keys(shape: type, *keys: str) -> _Keys:
    known = {column_key(name): name for name in shape.__annotations__}
    absent = known.keys() - map(column_key, keys)
    home = "in a visit" if shape is Patient else "beside 'visits'"
    key_of, unused, rivals, suspects = found = _Keys({}, {}, {}, {})
    for key in keys:
        plain, meant = column_key(key), _FIELDS.get(meaning_of("column", key) or "")
        if plain in known:
            if key_of.setdefault(known[plain], key) != key:
                raise _given_twice(known[plain])
        elif near := get_close_matches(plain, [name for name in absent if name[0] == plain[:1]], 1, 0.75):
            # Dropping "diagnosis" or "home_meds" would give an answer that looks sound and is not.
            raise _misnamed(key, known[near[0]])
        elif plain == "age":
            raise _misplaced(key, home)
        elif meant and meant in known.values():
            unused[key] = _misnamed(key, meant) if column_key(meant) in absent else None
            if meant in _SCREENED and column_key(meant) not in absent:
                rivals[key] = meant
        elif plain in _LIST_KEYS or meant in _SCREENED:
            unused[key] = _misplaced(key, home)
        else:
            unused[key] = None
            if (meant := _list_named_last(key, shape)) and column_key(meant) in absent:
                suspects[key] = meant
    return found


def _list_named_last(key: str, shape: type) -> str | None:
    """What a key such as `outpatient_meds` or `patientAllergies` would most likely be."""
    words = _WORD.findall(key[:MAX_TEXT_LENGTH])
    if not words or any(meaning_of("key", word) == "another list" for word in words):
        return None
    meant = _FIELDS.get(meaning_of("column", words[-1]) or "")
    if meant == "medications" and shape is Patient:
        return "active_medications"
    return meant if meant in _SCREENED else None


def _given_twice(key: str) -> InputError:
    return InputError(f"{key!r} is given twice", fix="Keep one.")


def _misnamed(key: str, meant: str) -> InputError:
    return InputError(f"{key!r} is not a known key", fix=f"Did you mean {meant!r}?")


def _misplaced(key: str, home: str) -> InputError:
    return InputError(f"{key!r} is in the wrong place", fix=f"It belongs {home}.")


def _explained(problem: ErrorDetails) -> InputError:
    if problem["type"] == "json_invalid":
        reason = problem["ctx"]["error"].replace("line 1 column", "column")
        return InputError(f"not valid JSON ({reason})", fix="Write one whole patient a line.")
    # A union's branches ("float", "str") show up in the location but are not keys.
    keys = {*Patient.__annotations__, *Visit.__annotations__, *CodeName.__annotations__}
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" * (step in keys) for step in problem["loc"])
    place = "".join(steps).lstrip(".") or "the patient"
    if problem["type"] == "missing":
        return InputError(f"{place} is missing", fix="Add it.")
    found = orjson.dumps(problem["input"], default=str).decode()[:60]
    is_number = problem["type"] == "string_type" and isinstance(problem["input"], int | float)
    fix = "Put it in quotes: a number loses its leading and trailing zeros." if is_number else None
    wanted = problem["msg"].partition(" ")[2].removesuffix(" after validation")
    return InputError(f"{place} is {found}, but {wanted}", fix=fix)
