"""The tables that a site has added, kept in the user's data folder.

Each table is one SQLite file that maps text keys to JSON values, so that a command which needs
ten keys of a large table reads only those.
"""

import os
import re
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from datetime import date
from functools import cache
from pathlib import Path
from typing import Any

import orjson

from rxlucid.core.errors import InputError
from rxlucid.core.files import replacing

FOLDER_VARIABLE = "RXLUCID_KNOWLEDGE"
FORMAT_VERSION = 1
SUFFIX = ".sqlite"
RECENT_SECONDS = 1.0
_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")

Fingerprint = tuple[tuple[str, int, int], ...]
_last_looks: dict[str | None, tuple[float, Fingerprint]] = {}  # By the value of FOLDER_VARIABLE.


class AddedTable(Mapping[str, Any]):
    """A stored table, read like a dictionary. `details` holds its counts, for `knowledge list`."""

    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.stem
        self._lock = threading.Lock()  # A server's threads share the connection.
        try:
            # A file is only ever replaced whole, so an open one never changes and needs no locking.
            address = f"{path.resolve().as_uri()}?mode=ro&immutable=1"
            self._connection = sqlite3.connect(address, uri=True, check_same_thread=False)
        except sqlite3.Error as error:
            raise self._unusable(f"cannot be opened ({error})") from None
        about = {key: orjson.loads(value) for key, value in self._query("SELECT key, value FROM about")}
        if about.get("format") != FORMAT_VERSION:
            raise self._unusable(f"has format {about.get('format')}, not {FORMAT_VERSION}")
        self.kind: str = about["kind"]
        self.version: str = about["version"]
        self.added: str = about["added"]
        self.details: dict[str, Any] = about["details"]

    def __getitem__(self, key: str) -> Any:
        for (value,) in self._query("SELECT value FROM entries WHERE key = ?", key):
            return orjson.loads(value)
        raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (key for (key,) in self._query("SELECT key FROM entries"))

    def __len__(self) -> int:
        return int(self._query("SELECT count(*) FROM entries")[0][0])

    def load(self, prefix: str = "") -> dict[str, Any]:
        """Every entry whose key starts with `prefix`, in one read."""
        rows = self._query(
            "SELECT key, value FROM entries WHERE key >= ? AND key < ?", prefix, prefix + "\U0010ffff"
        )
        return {key: orjson.loads(value) for key, value in rows}

    def _query(self, statement: str, *values: str) -> list[Any]:
        try:
            with self._lock:
                return self._connection.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(f"is damaged ({error})") from None

    def _unusable(self, cause: str) -> InputError:
        fix = f"Add it again, or run `rxlucid knowledge remove {self.name}`."
        return InputError(f"this added table {cause}", file=self.path, fix=fix)


def folder() -> Path:
    """Where added tables live. It is made by the first `save`."""
    return _folder(os.environ.get(FOLDER_VARIABLE))


@cache  # Working it out takes as long as screening a list, and is asked for with each.
def _folder(chosen: str | None) -> Path:
    if chosen:
        return Path(chosen).expanduser()
    import platformdirs

    return platformdirs.user_data_path("rxlucid", appauthor=False) / "knowledge"


def tables(*kinds: str) -> list[AddedTable]:
    """The added tables of these kinds (or of all kinds), by name."""
    found = [AddedTable(path) for path in _paths()]
    return [table for table in found if not kinds or table.kind in kinds]


def fingerprint() -> Fingerprint:
    """A value that changes whenever a table is added, replaced or removed: a key for caches."""
    try:
        with os.scandir(folder()) as entries:
            files = [entry for entry in entries if entry.name.endswith(SUFFIX)]
    except FileNotFoundError:
        files = []
    except OSError as error:  # Passing over a site's tables in silence would drop their alerts.
        fix = f"Make it a readable folder, or set {FOLDER_VARIABLE} to another."
        raise InputError(f"cannot be read ({error.strerror})", file=folder(), fix=fix) from None
    found = tuple(sorted(filter(None, map(_mark, files))))
    _last_looks[os.environ.get(FOLDER_VARIABLE)] = time.monotonic(), found
    return found


def recent_fingerprint() -> Fingerprint:
    """For work that is done once a name: only another process's change in the last second can be missed."""
    when, found = _last_looks.get(os.environ.get(FOLDER_VARIABLE), (None, ()))
    return found if when is not None and time.monotonic() - when < RECENT_SECONDS else fingerprint()


def save(
    kind: str,
    name: str,
    version: str,
    entries: Iterable[tuple[str, Any]],
    details: Mapping[str, Any] | None = None,
) -> AddedTable:
    """Store (key, JSON value) entries whole, in place of any table of that name. A key's last value wins."""
    path = path_of(name)
    with replacing(path) as scratch:
        try:
            with closing(sqlite3.connect(scratch)) as connection:
                connection.execute("PRAGMA journal_mode = OFF")
                _fill(connection, "entries", entries)
                about = {
                    "format": FORMAT_VERSION,
                    "kind": kind,
                    "version": version,
                    "added": date.today().isoformat(),
                    "details": dict(details or {}),
                }
                _fill(connection, "about", about.items())
                connection.commit()
        except sqlite3.Error as error:
            raise InputError(f"cannot be written ({error})", file=path) from None
    _last_looks.clear()
    return AddedTable(path)


def remove(name: str) -> None:
    path = path_of(name)
    if not path.is_file():
        present = ", ".join(one.stem for one in _paths()) or "none"
        raise InputError(f"no table named {name!r} has been added", fix=f"Added tables: {present}.")
    try:
        path.unlink()
    except OSError as error:
        raise InputError(f"cannot be removed ({error.strerror})", file=path) from None
    _last_looks.clear()


def path_of(name: str) -> Path:
    """The file of the table with this name, in any letter case."""
    if not _NAME.fullmatch(name.lower()):
        fix = "Use up to 64 letters, digits, dots and hyphens, starting with a letter or digit."
        raise InputError(f"{name!r} cannot be a table's name", fix=fix)
    return folder() / f"{name.lower()}{SUFFIX}"


def _paths() -> list[Path]:
    return [Path(path) for path, _, _ in fingerprint()]


def _mark(file: os.DirEntry[str]) -> tuple[str, int, int] | None:
    try:
        status = file.stat()
    except OSError:  # It has just been removed, or is a broken link, which `AddedTable` reports.
        return (file.path, 0, 0) if file.is_symlink() else None
    return file.path, status.st_ino, status.st_mtime_ns


def _fill(connection: sqlite3.Connection, table: str, entries: Iterable[tuple[str, Any]]) -> None:
    connection.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID")
    encoded = ((key, orjson.dumps(value)) for key, value in entries)
    connection.executemany(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", encoded)
