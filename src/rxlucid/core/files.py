"""Reading users' files, and writing outputs whole or not at all."""

import errno
import gzip
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TextIO, cast

from rxlucid.core.errors import InputError
from rxlucid.core.scratch import put_in_place, scratch_folder
from rxlucid.core.streams import (
    BLOCK,
    FREE_GZIP_BYTES,
    LARGEST_DOCUMENT,
    LONGEST_LINE,
    MOST_GZIP_GROWTH,
    LimitedReader,
    WatchedWriter,
)

PathLike = str | os.PathLike[str]
Waiting = dict[Path, Path]  # For each output's resolved path, where it lies until it is put in place.

_STANDARD_OUTPUT = ("-", "/dev/stdout")
_BINARY = (".parquet", ".safetensors")
_group: ContextVar[tuple[ExitStack, Waiting] | None] = ContextVar("group", default=None)


def file_kind(path: PathLike) -> str:
    """The lower-case extension, looking through `.gz`: `A.CSV.gz` gives `.csv`."""
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def is_gzip(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


@contextmanager
def open_bytes(path: PathLike, longest_line: int | None = LONGEST_LINE) -> Iterator[BinaryIO]:
    """Open a file, a `.gz` file or `-` (standard input) for reading, within the limits on its size."""
    kind = file_kind(path)
    with ExitStack() as files:
        try:
            source = sys.stdin.buffer if str(path) == "-" else files.enter_context(Path(path).open("rb"))
        except OSError as error:
            raise InputError(f"cannot be read ({error.strerror})", file=path, fix="Check the path.") from None
        if kind in _BINARY and not is_gzip(path):
            yield source  # As it is, so that a library can seek in it.
            return
        is_document = kind == ".json"
        limited = LimitedReader(
            cast(io.BufferedIOBase, source),
            path,
            is_gzip=is_gzip(path),
            longest_line=None if is_document or kind in _BINARY else longest_line,
            largest=LARGEST_DOCUMENT if is_document else None,
        )
        if is_document:
            limited.limit_size(Path(path).stat().st_size)
        try:
            yield io.BufferedReader(limited, BLOCK)
        except UnicodeDecodeError:
            raise InputError(
                "is not UTF-8 text", file=path, fix="Save it as UTF-8; in Excel, as CSV UTF-8."
            ) from None


@contextmanager
def open_text(
    path: PathLike, newline: str | None = None, longest_line: int | None = LONGEST_LINE
) -> Iterator[TextIO]:
    """Open UTF-8 text as `open_bytes` does."""
    with open_bytes(path, longest_line) as stream:
        yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline=newline)


def check_start(path: PathLike, longest_line: int) -> None:
    """For a file that a library reads by itself: try the limits on as much as it takes to break one."""
    with open_bytes(path, longest_line) as stream:
        limited, size = cast(LimitedReader, cast(io.BufferedReader, stream).raw), 0
        while size <= longest_line or 0 < limited.packed_size <= FREE_GZIP_BYTES // MOST_GZIP_GROWTH + BLOCK:
            if not (block := stream.read(BLOCK)):
                return
            size += len(block)


def require_other_file(output: PathLike | None, source: PathLike | None, role: str = "the input") -> None:
    """Refuse an output that would replace what is being read, or another output."""
    if not output or not source or str(output) == "-":
        return
    one, other = Path(output).resolve(), Path(source).resolve()
    # Where letter case does not count, two spellings are one file.
    if one == other or (one.is_file() and other.is_file() and one.samefile(other)):
        raise InputError(f"is also {role}", file=output, fix="Write to another file.")


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def not_written(path: PathLike, error: OSError) -> InputError:
    return InputError(
        f"cannot be written ({error.strerror or error})",
        file="standard output" if str(path) == "-" else path,
        fix="Make room, or write elsewhere." if is_disk_full(error) else None,
    )


@contextmanager
def _writing(path: PathLike) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # The reader has gone, which is no fault.
        raise
    except OSError as error:
        raise not_written(path, error) from None


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path to fill with a file or folder; it becomes `path` only if the block ends well.

    Whatever else is put beside the scratch path is cleared away.
    """
    target, group = Path(path).resolve(), _group.get()
    with _writing(path), ExitStack() as own:
        target.parent.mkdir(parents=True, exist_ok=True)
        fresh = (group[0] if group else own).enter_context(scratch_folder(target)) / "new"
        yield fresh
        if group:
            group[1][target] = fresh
        else:
            put_in_place(fresh, target)


@contextmanager
def together() -> Iterator[Waiting]:
    """The outputs that are written in this block take their places at its end, in order, or none does."""
    waiting: Waiting = {}
    with ExitStack() as scratch_folders:
        token = _group.set((scratch_folders, waiting))
        try:
            yield waiting
        finally:
            _group.reset(token)
        for target, fresh in waiting.items():
            with _writing(target):
                put_in_place(fresh, target)


def is_stream(path: PathLike) -> bool:
    """Standard output, a device such as /dev/null or a pipe: written as it comes, and never replaced."""
    return str(path) in _STANDARD_OUTPUT or Path(path).is_char_device() or Path(path).is_fifo()


@contextmanager
def write_bytes(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file whole or not at all; `.gz` is compressed and `-` is standard output."""
    with _writing(path):
        if str(path) in _STANDARD_OUTPUT:
            with _watched(sys.stdout.buffer) as stream:
                yield stream
            sys.stdout.buffer.flush()
        elif is_stream(path):
            with Path(path).open("wb") as device, _watched(device) as stream:
                yield stream
        elif Path(path).is_dir():
            raise InputError("cannot be written: it is a folder", file=path, fix="Name a file.")
        else:
            with replacing(path) as scratch, new_file(scratch, packed=is_gzip(path)) as stream:
                yield stream


@contextmanager
def new_file(path: Path, *, packed: bool = False) -> Iterator[BinaryIO]:
    """A file in a scratch place, which is on the disk when the block ends. A failed write is an OSError."""
    with path.open("xb") as file:
        packing = gzip.GzipFile("", "wb", 6, file, mtime=0) if packed else nullcontext(file)
        with packing as destination, _watched(destination) as stream:
            yield stream
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _watched(destination: BinaryIO | io.BufferedIOBase) -> Iterator[BinaryIO]:
    stream = WatchedWriter(cast(io.BufferedIOBase, destination))
    try:
        yield cast(BinaryIO, stream)
    finally:
        if stream.failure:
            raise stream.failure
