"""How a command ends: its status and last message after bad input, a signal, a closed pipe or a full disk."""

import gc
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from rxlucid.cli.output import note
from rxlucid.core.errors import InputError
from rxlucid.core.terminal import printable

BAD_INPUT = 2
BY_SIGNAL = 128  # And the signal's number, as shells report it.
CLOSED_PIPE = BY_SIGNAL + 13
_STOPPING = [signal.Signals[name] for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def run_to_the_end(command: Callable[[], object]) -> NoReturn:
    received: list[int] = []

    def stop(number: int, _: object) -> NoReturn:
        # Unwinding clears scratch files away, which the default for SIGTERM would leave.
        received.append(number)
        raise KeyboardInterrupt

    for number in _STOPPING:
        if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup.
            signal.signal(number, stop)
    try:
        status = _status_of(command)
        if not (received and status):
            sys.stdout.flush()
    except BaseException as error:
        # A library may turn the interruption into an error of its own.
        status = BY_SIGNAL if received else _reported(error)
    if status and received:
        status = BY_SIGNAL + received[0]
    _leave(status)


def _status_of(command: Callable[[], object]) -> int:
    try:
        command()
    except SystemExit as ending:
        # Typer and Rich answer a closed pipe with 1, which here means findings.
        if isinstance(ending.__context__, BrokenPipeError):
            return CLOSED_PIPE
        if isinstance(ending.code, str):
            raise
        return ending.code or 0
    return 0


def _reported(error: BaseException) -> int:
    if isinstance(error, BrokenPipeError):
        return CLOSED_PIPE
    if isinstance(error, InputError):
        message = str(error)
    elif isinstance(error, MemoryError):
        message = "there is not enough memory for this. Give it less at a time."
    elif isinstance(error, OSError) and error.strerror:
        from rxlucid.core.files import is_disk_full, not_written

        # Files are written through `core.files`, which names them, so what is left was being printed.
        is_printing = is_disk_full(error) and not error.filename
        place = f"{error.filename}: " if error.filename else ""
        message = str(not_written("-", error)) if is_printing else f"{place}{error.strerror}"
    else:
        raise error
    with suppress(OSError):
        note(f"rxlucid: {printable(message)}")
    return BAD_INPUT


def _leave(status: int) -> NoReturn:
    """Python prints what is left as it exits: it would complain if it could not, and wait on a full pipe."""
    for stream in (sys.stdout, sys.stderr) if status else ():
        with suppress(OSError):
            if status < BY_SIGNAL or stream is sys.stderr:
                stream.flush()
                continue
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    gc.freeze()  # Or Python would search all that is loaded for garbage on its way out.
    sys.exit(status)
