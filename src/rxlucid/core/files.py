"""Reading users' files, and writing outputs whole or not at all."""

import gzip
import io
import os
import shutil
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from rxlucid.core.errors import InputError

PathLike = str | os.PathLike[str]


def file_kind(path: PathLike) -> str:
    """The lower-case extension, looking through `.gz`: `A.CSV.gz` gives `.csv`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def _is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


@contextmanager
def open_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file, a `.gz` file or `-` (standard input) for reading."""
    try:
        if str(path) == "-":
            opened = nullcontext(sys.stdin.buffer)
        else:
            opened = gzip.open(path) if _is_gzip(path) else Path(path).open("rb")  # type: ignore[assignment]  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", file=path, fix="Check the path.") from None
    try:
        with opened as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is not a whole gzip file ({error})", file=path, fix="Copy it again.") from None
    except UnicodeDecodeError:
        raise InputError("is not UTF-8 text", file=path, fix="Save it as UTF-8.") from None


@contextmanager
def open_text(path: PathLike, newline: str | None = None) -> Iterator[TextIO]:
    """Open UTF-8 text as `open_bytes` does."""
    with open_bytes(path) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline=newline)


def require_other_file(output: PathLike | None, source: PathLike | None) -> None:
    """Refuse an output that would replace what is being read."""
    if output and source and str(output) != "-" and Path(output).resolve() == Path(source).resolve():
        raise InputError("is also the input", file=output, fix="Write to another file.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or folder; it becomes `path` only if the block ends well."""
    target = Path(path).resolve()
    scratch = target.with_name(f".{target.name}.{os.getpid()}.part")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        if target.exists():
            shutil.copymode(target, scratch)
        if scratch.is_dir() and target.is_dir():
            # A folder cannot be renamed over a full one, so the old one steps aside first.
            scratch, fresh = target.rename(scratch.with_suffix(".old")), scratch
            fresh.rename(target)
        else:
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written ({error.strerror or error})", file=path) from None
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        elif scratch.exists():
            scratch.unlink()


@contextmanager
def write_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file whole or not at all; `.gz` is compressed and `-` is standard output."""
    if str(path) == "-":
        yield sys.stdout.buffer
        return
    if Path(path).is_char_device() or Path(path).is_fifo():  # /dev/null or a pipe must not be replaced.
        with Path(path).open("wb") as device:
            yield device
        return
    with replacing(path) as scratch, scratch.open("wb") as stream:
        if _is_gzip(path):
            with gzip.GzipFile("", "wb", 6, stream, mtime=0) as packed:
                yield cast(BinaryIO, packed)
        else:
            yield stream
        stream.flush()
        os.fsync(stream.fileno())
