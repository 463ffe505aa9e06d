"""Checking lists of drugs for interactions, allergies and duplicates."""

import sys
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, open_text
from rxlucid.core.memory import collector_paused
from rxlucid.drugs import store
from rxlucid.drugs.alerts import CheckResult
from rxlucid.drugs.screen import Screen, refuse_too_many

_LINE_SHAPE = 'Write a JSON array of names, such as ["warfarin", "aspirin"], on each line.'
_LINE_KEYS = {"medications", "allergies"}
_LISTS_AT_ONCE = 250


def check(
    drugs: str | Iterable[str],
    allergies: str | Iterable[str] | None = None,
    *,
    min_severity: str | None = None,
    overrides: PathLike | None = None,
) -> CheckResult:
    """Screen one patient's drugs: names, brands, order strings or codes, in a list or a column of a frame.

    `allergies` is None where they are not known, and empty where there are none.
    """
    known = None if allergies is None else _names(allergies, "allergies")
    return screen(min_severity, overrides).check(_names(drugs, "drugs"), known)


def check_file(
    path: PathLike,
    allergies: str | Iterable[str] | None = None,
    *,
    min_severity: str | None = None,
    overrides: PathLike | None = None,
) -> Iterator[CheckResult]:
    """Screen a file with, on each line, a JSON array of names or `{"medications", "allergies"}`.

    `allergies` are added to those of every line. The whole file is read before the first result.
    """
    of_all = None if allergies is None else _names(allergies, "allergies")
    lists = []
    with open_text(path) as lines, collector_paused():
        for number, line in enumerate(lines, start=1):
            try:
                lists += [_read_line(line, of_all)] if line.strip() else []
            except InputError as error:
                raise InputError(error.cause, file=path, line=number, fix=error.fix) from None
    if not lists:
        raise InputError("is empty", file=path, fix=_LINE_SHAPE)
    current = screen(min_severity, overrides)

    @collector_paused()
    def checked(start: int) -> list[CheckResult]:
        return [current.check(drugs, known) for drugs, known in lists[start : start + _LISTS_AT_ONCE]]

    return chain.from_iterable(map(checked, range(0, len(lists), _LISTS_AT_ONCE)))


def screen(min_severity: str | None = None, overrides: PathLike | None = None) -> Screen:
    """A screen with the tables that are added now. Calls share it, and its caches, until those change."""
    if overrides is not None:
        return Screen(min_severity=min_severity, overrides=overrides)
    return _shared_screen(min_severity, store.fingerprint())


@lru_cache(maxsize=8)
def _shared_screen(min_severity: str | None, _added: object) -> Screen:
    return Screen(min_severity=min_severity)


def _read_line(line: str, of_all: list[str] | None) -> tuple[list[str], list[str] | None]:
    try:
        value = orjson.loads(line)
    except orjson.JSONDecodeError as error:
        raise InputError(f"is not JSON ({error.msg})", fix=_LINE_SHAPE) from None
    record = value if isinstance(value, dict) else {"medications": value}
    # A misspelt "allergies" must not pass for a patient who has none.
    if stray := sorted(record.keys() - _LINE_KEYS):
        raise InputError(f"has the key {stray[0]!r}", fix='Use only "medications" and "allergies".')
    if not isinstance(record.get("medications"), list):
        raise InputError("holds no list of drugs", fix=_LINE_SHAPE)
    own = record.get("allergies")
    known = of_all if own is None else _names(own, "allergies") + (of_all or [])
    # A file repeats its names, and is held whole.
    return list(map(sys.intern, _names(record["medications"], "drugs"))), known


def _names(given: Any, what: str) -> list[str]:
    if isinstance(given, str):
        return [given]
    if isinstance(given, dict | bytes) or hasattr(given, "__fspath__") or hasattr(given, "columns"):
        raise InputError(
            f"the {what} are a {type(given).__name__}", fix="Give a list, or one column, of names."
        )
    names = list(given) if hasattr(given, "__iter__") else [given]
    for name in names:
        if not isinstance(name, str):
            raise InputError(
                f"{name!r} among the {what} is not text", fix="Give each name or code as a string."
            )
    refuse_too_many(what, names)
    return names
