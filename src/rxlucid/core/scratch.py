"""The hidden folder in which an output is made, and the step that puts it in its place."""

import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

_SET_ASIDE = "old"
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


@contextmanager
def scratch_folder(target: Path) -> Iterator[Path]:
    """An empty private folder beside `target`. A killed run's is found again by its name, and cleared."""
    with ExitStack() as held:
        folder = target.with_name(f".{target.name}.{_free_number(target, held)}.part")
        _clear(folder, target)
        held.callback(_clear, folder, target)
        folder.mkdir(mode=0o700)
        yield folder


def _free_number(target: Path, held: ExitStack) -> str:
    """The lowest that no living writer holds. The system ends a lock with its process, however that ends."""
    from filelock import FileLock, Timeout

    numbers = map(str, count())
    while True:
        path = target.with_name(f".{target.name}.{(number := next(numbers))}.lock")
        try:
            held.enter_context(FileLock(path, blocking=False, thread_local=False))
        except Timeout:
            continue
        except OSError:  # Some network disks have no locks.
            number = os.urandom(8).hex()
        held.callback(_forget, path)
        return number


def _forget(lock: Path) -> None:
    with suppress(OSError):
        lock.unlink()


def _clear(folder: Path, target: Path) -> None:
    if (folder / _SET_ASIDE).exists() and not target.exists():
        (folder / _SET_ASIDE).rename(target)
    shutil.rmtree(folder, ignore_errors=True)


def put_in_place(fresh: Path, target: Path) -> None:
    """Move a file or folder out of its scratch folder, where the earlier output may then lie."""
    if target.exists():
        shutil.copymode(target, fresh)
    if not (fresh.is_dir() and target.is_dir()):
        fresh.replace(target)
    elif not _exchanged(fresh, target):
        # A folder cannot be renamed over a full one. If the second step is not reached, `_clear` undoes this.
        target.rename(fresh.with_name(_SET_ASIDE))
        fresh.rename(target)


def _exchanged(one: Path, other: Path) -> bool:
    """Swap two folders in one step, which only Linux can, and Python does not offer."""
    import ctypes

    swap = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    return swap is not None and not swap(_AT_FDCWD, bytes(one), _AT_FDCWD, bytes(other), _RENAME_EXCHANGE)
