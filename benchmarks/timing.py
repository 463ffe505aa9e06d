"""Clocks and child processes. It needs Linux.

A child's peak memory starts from its parent's, so the process that starts the others stays small: its modules
import Polars, NumPy and PyTorch only inside functions that run `apart`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
RXLUCID = Path(sys.executable).with_name("rxlucid")
IMPORT_TORCH = (sys.executable, "-c", "import torch")
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS")


class Cost(NamedTuple):
    wall: float
    cpu: float
    peak_mb: float | None = None


class Done(NamedTuple):
    cost: Cost
    result: Any


def timed(work):
    """What a call costs in this process."""
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    return Done(Cost(time.perf_counter() - wall, time.process_time() - cpu), result)


def run(*command, threads=None, answers=False):
    """What a process costs. If it `answers`, the result is the JSON on the last line that it prints."""
    limits = dict.fromkeys(THREAD_LIMITS, str(threads)) if threads else {}
    words = [str(word) for word in command]
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            words,
            stdout=output if answers else subprocess.DEVNULL,
            stderr=errors,
            env=os.environ | limits,
            cwd=ROOT,
        )
        _, status, usage = os.wait4(process.pid, 0)
        cost = Cost(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            said = errors.read().decode(errors="replace")[-2000:]
            raise ChildProcessError(f"{' '.join(words)} ended with {process.returncode}:\n{said}")
        return Done(cost, json.loads(output.readlines()[-1]) if answers else None)


def apart(function, *arguments, threads=None, python=sys.executable):
    """Call a module's function in a fresh process. Arguments and result travel as JSON, and paths as text."""
    name = f"{function.__module__}:{function.__name__}"
    return run(
        python, "-m", __name__, name, json.dumps(arguments, default=str), threads=threads, answers=True
    )


def in_turns(rounds, *works):
    """Each work's outcomes. Taking turns spreads a busy spell over every side of a comparison."""
    return list(zip(*([work() for work in works] for _ in range(rounds)), strict=True))


if __name__ == "__main__":
    print(json.dumps(resolve_name(sys.argv[1])(*json.loads(sys.argv[2]))))
