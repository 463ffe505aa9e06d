"""Streams that keep the limits on what is read, and that know when a write has failed."""

import gzip
import io
import os
import zlib
from collections.abc import Callable
from typing import Any

from rxlucid.core.errors import InputError

MB = 2**20
LONGEST_LINE = 64 * MB
LARGEST_DOCUMENT = 1024 * MB  # JSON that is parsed in one piece.
# Health records pack about tenfold, and gzip can reach a thousandfold.
MOST_GZIP_GROWTH, FREE_GZIP_BYTES = 200, 256 * MB
BLOCK = MB // 8


def size_text(size: int) -> str:
    return f"{size // (1024 * MB)} GB" if size >= 1024 * MB else f"{size // MB} MB"


class LimitedReader(io.RawIOBase):
    """A file's bytes, unpacked. Its faults are named here, where they cannot be taken for an output's."""

    def __init__(
        self,
        source: io.BufferedIOBase,
        path: str | os.PathLike[str],
        *,
        is_gzip: bool,
        longest_line: int | None,
        largest: int | None,
    ) -> None:
        self._path, self._longest_line, self._largest = path, longest_line, largest
        self._source = _Counted(source)
        self._read: Callable[[int], bytes] = (
            gzip.GzipFile(fileobj=self._source).read if is_gzip else source.read1
        )
        self._is_gzip = is_gzip
        self._size = self._line_length = 0

    @property
    def packed_size(self) -> int:
        return self._source.size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        block = self._block(min(len(buffer), BLOCK))
        buffer[: len(block)] = block
        return len(block)

    def readall(self) -> bytes:
        whole = io.BytesIO()
        whole.writelines(iter(lambda: self._block(BLOCK), b""))
        return whole.getvalue()

    def _block(self, size: int) -> bytes:
        try:
            block = self._read(size)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise self._refusal(f"is not a whole gzip file ({error})", "Copy it again.") from None
        except OSError as error:
            raise self._refusal(f"cannot be read ({error.strerror or error})", None) from None
        self._size += len(block)
        self.limit_size(self._size)
        if self._is_gzip and self._size > max(FREE_GZIP_BYTES, MOST_GZIP_GROWTH * self.packed_size):
            raise self._refusal(
                f"unpacks to over the limit of {MOST_GZIP_GROWTH} times its size",
                "If it really holds records, unpack it first.",
            )
        if self._longest_line:
            self._measure_line(block, self._longest_line)
        return block

    def limit_size(self, size: int) -> None:
        if self._largest and size > self._largest:
            raise self._refusal(
                f"is over the limit of {size_text(self._largest)} for JSON in one piece",
                "Write one record a line, in a .jsonl or .ndjson file.",
            )

    def _measure_line(self, block: bytes, longest: int) -> None:
        """A block is shorter than any limit, so only a line that spans blocks can pass it."""
        ends = [place for place in (block.find(b"\n"), block.find(b"\r")) if place >= 0]
        self._line_length += min(ends, default=len(block))
        if self._line_length > longest:
            raise self._refusal(
                f"has a line over the limit of {size_text(longest)}", "Write one record a line."
            )
        if ends:
            self._line_length = len(block) - 1 - max(block.rfind(b"\n"), block.rfind(b"\r"))

    def _refusal(self, cause: str, fix: str | None) -> InputError:
        return InputError(cause, file=self._path, fix=fix)


class _Counted(io.BufferedIOBase):
    def __init__(self, source: io.BufferedIOBase) -> None:
        self._source, self.size = source, 0

    def read(self, size: int | None = -1) -> bytes:
        block = self._source.read(size)
        self.size += len(block)
        return block


class WatchedWriter(io.BufferedIOBase):
    """Keeps the error of a failed write, which libraries report as an error of their own, or not at all."""

    def __init__(self, destination: io.BufferedIOBase) -> None:
        self._destination = destination
        self.failure: OSError | None = None

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        try:
            return self._destination.write(content)
        except OSError as error:
            self.failure = error
            raise
