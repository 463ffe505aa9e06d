"""The files that several paths, folders and patterns name."""

import glob
import os
import warnings
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, file_kind, open_bytes, require_other_file

Files = PathLike | Iterable[PathLike]

# Hidden and unfinished files, Spark's markers such as _SUCCESS, and Excel's locks.
_NOT_DATA = (".", "_", "~$")


def list_files(files: Files, kinds: Collection[str], output: PathLike | None = None) -> list[str]:
    """In the order given; a pattern's or a folder's by name. A folder gives its files of these kinds.

    Each is known to open, and none is `output`, so that a long run does not fail at its last file for that.
    """
    given = [str(files)] if isinstance(files, str | os.PathLike) else list(map(str, files))
    paths = [path for one in given for match in _matches(one) for path in _files_at(match, kinds)]
    if not paths:
        raise InputError("no file was given")
    if paths.count("-") > 1:
        raise InputError("is given twice", file="-", fix="It can be read only once.")
    for path in paths:
        if path != "-" and (Path(path).is_file() or not Path(path).exists()):  # A pipe opens only once.
            with open_bytes(path):
                # Standard output, too, can be sent to a file in the folder that is being read.
                require_other_file("/dev/stdout" if str(output) == "-" else output, path)
    return paths


def _matches(name: str) -> list[str]:
    if os.path.lexists(name) or glob.escape(name) == name:
        return [name]
    found = sorted(glob.glob(name, recursive=True))  # noqa: PTH207 (a Path takes no absolute pattern)
    if "**" in name:  # It has gone through the folders already.
        found = [path for path in found if not Path(path).is_dir()]
    if not found:
        raise InputError("matches no file", file=name, fix="Check the pattern.")
    return found


def _files_at(path: str, kinds: Collection[str]) -> list[str]:
    if path in ("-", "") or not Path(path).is_dir():
        return [path]
    everything = sorted(_below(path))
    found = [one for one in everything if file_kind(one) in kinds]
    if not found:
        raise InputError(f"holds no {', '.join(kinds)} file", file=path, fix="Check the folder.")
    if others := [one for one in everything if file_kind(one) not in kinds]:
        count = f"{len(others):,} of its files" if len(others) > 1 else "a file"
        warnings.warn(f"{path}: left out {count} of another kind, such as {others[0]}", stacklevel=2)
    return found


def _below(folder: str) -> Iterator[str]:
    try:
        entries = [entry for entry in Path(folder).iterdir() if not entry.name.startswith(_NOT_DATA)]
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", file=folder, fix="Check the path.") from None
    for entry in entries:
        yield from _below(str(entry)) if entry.is_dir() else [str(entry)]
