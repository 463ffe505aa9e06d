"""What an answer depends on besides its input, which every worker must have as the client does."""

import hashlib
from dataclasses import dataclass
from functools import cache, lru_cache
from io import BufferedReader
from pathlib import Path
from typing import cast

import rxlucid
from rxlucid.core.files import open_bytes
from rxlucid.drugs import store

INSTALL_THE_SAME = "Install this machine's rxlucid on every worker, and restart them."
_CODE_AND_DATA = (".py", ".tsv", ".json", ".safetensors")


@dataclass(frozen=True)
class Installation:
    version: str
    package: str  # A digest of the code and built-in tables: two commits can have one version number.
    tables: dict[str, str]  # A digest of each table that the site added.

    @classmethod
    def here(cls) -> "Installation":
        return cls(rxlucid.__version__, _package_digest(), _table_digests(store.fingerprint()))

    def difference(self, client: "Installation") -> tuple[str, str] | None:
        """How a worker with this installation differs from the client, and the fix."""
        if self.version != client.version:
            return f"has rxlucid {self.version}, not {client.version}", INSTALL_THE_SAME
        if self.package != client.package:
            return f"has another build of rxlucid {self.version}", INSTALL_THE_SAME
        fix = f"Give it a copy of this machine's knowledge folder, and name that in {store.FOLDER_VARIABLE}."
        for name in sorted(self.tables.keys() | client.tables.keys()):
            if name not in self.tables:
                return f"lacks the added table {name!r}", fix
            if name not in client.tables:
                return f"has an added table {name!r} that this machine lacks", fix
            if self.tables[name] != client.tables[name]:
                return f"has another copy of the added table {name!r}", fix
        return None


def _digest(path: Path) -> str:
    with open_bytes(path, longest_line=None) as stream:
        return hashlib.file_digest(cast(BufferedReader, stream), "sha256").hexdigest()


@cache
def _package_digest() -> str:
    root = Path(rxlucid.__file__).parent
    files = (path for path in root.rglob("*") if path.suffix in _CODE_AND_DATA)
    listing = sorted((path.relative_to(root).as_posix(), _digest(path)) for path in files)
    return hashlib.sha256(repr(listing).encode()).hexdigest()


@lru_cache(maxsize=1)
def _table_digests(fingerprint: tuple[tuple[str, int, int], ...]) -> dict[str, str]:
    return {Path(path).stem: _digest(Path(path)) for path, *_ in fingerprint}
