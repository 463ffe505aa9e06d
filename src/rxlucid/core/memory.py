"""Memory in bulk work: the cycle collector, and the peak."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def collect_rarely() -> None:
    """For a command whose tables and caches hold no garbage. Searching them for it takes a tenth of a run."""
    gc.set_threshold(500_000)


@contextmanager
def collector_paused() -> Iterator[None]:
    """For a block that makes many small objects and no cycles.

    With PyTorch loaded, the full collections that such a block sets off take as long as the work itself.
    """
    was_on = gc.isenabled()
    if was_on:
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class PeakMemory:
    """The most memory that the process has held since this was made. Only Linux can tell."""

    def __init__(self) -> None:
        try:
            Path("/proc/self/clear_refs").write_text("5")
            self._status: Path | None = Path("/proc/self/status")
        except OSError:
            self._status = None

    def megabytes(self) -> int | None:
        found = self._status and re.search(r"VmHWM:\s*(\d+) kB", self._status.read_text())
        return int(found[1]) // 1024 if found else None
