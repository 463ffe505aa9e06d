"""The real command in a real process, with a fault at a known step."""

import multiprocessing
import os
import resource
import signal
import sys
import time
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from subprocess import PIPE, Popen
from tempfile import TemporaryDirectory

COMMAND = str(Path(sys.executable).with_name("rxlucid"))
PATIENCE = 60  # Seconds. Only a hang takes this long, however loaded the machine.
STEPS = ("open", "os.chmod", "os.rename", "shutil.rmtree")

# Forks of one process that has imported PyTorch spare each run some seconds.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["rxlucid.cli.app", "rxlucid.api.recommender", "altair", "filelock", __name__])


@dataclass
class Fault:
    signal: int | None = None  # Sent just before the file operation numbered `step`, among those in `steps`.
    step: int = 0
    steps: tuple[str, ...] = STEPS
    largest_file: int | None = None  # Bytes: a longer write fails as on a full disk.
    memory_mb: int | None = None  # That the command may take, beyond what its libraries hold at rest.
    seconds: int | None = None  # Of processor time, which other work on the machine does not use up.
    lowered: tuple[str, str, int] | None = None  # A module, a limit of gigabytes in it, and a smaller value.


@dataclass
class Ending:
    status: int
    output: str
    errors: str


def run(folder, command, fault=None):
    with TemporaryDirectory() as logs:
        received, sent = FORKS.Pipe(duplex=False)
        process = FORKS.Process(
            target=_in_the_fork, args=(str(folder), command.split(), fault or Fault(), logs, sent)
        )
        process.start()
        sent.close()
        try:
            errors = b""
            while received.poll(PATIENCE) and (block := os.read(received.fileno(), 65536)):
                errors += block
            process.join(1 if not received.poll() else PATIENCE)
            assert process.exitcode is not None, f"{command} hangs"
        finally:
            process.kill()
            received.close()
        return Ending(process.exitcode, Path(logs, "output").read_text(), errors.decode())


def cap(process_id, fault):
    if fault.memory_mb:
        held = int(Path(f"/proc/{process_id}/statm").read_text().split()[5]) * resource.getpagesize()
        resource.prlimit(process_id, resource.RLIMIT_DATA, (held + fault.memory_mb * 2**20,) * 2)
    if fault.seconds:
        resource.prlimit(process_id, resource.RLIMIT_CPU, (fault.seconds,) * 2)


def _in_the_fork(folder, arguments, fault, logs, errors):
    from rxlucid.cli.app import main

    os.chdir(folder)
    os.environ.update(RXLUCID_KNOWLEDGE=folder, POLARS_MAX_THREADS="2")
    os.dup2(os.open(Path(logs, "output"), os.O_WRONLY | os.O_CREAT), 1)
    os.dup2(errors.fileno(), 2)
    sys.argv, sys.dont_write_bytecode = ["rxlucid", *arguments], True
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job begins with it ignored.
    if fault.largest_file is not None:
        resource.setrlimit(resource.RLIMIT_FSIZE, (fault.largest_file,) * 2)
    cap(os.getpid(), fault)
    if fault.lowered:
        setattr(import_module(fault.lowered[0]), *fault.lowered[1:])
    done = -1

    def before(event, details):
        nonlocal done
        if event in fault.steps and ".part" in str(details[0]):
            done += 1
            if done == fault.step:
                signal.raise_signal(fault.signal)

    if fault.signal:
        sys.addaudithook(before)
    main()


@contextmanager
def started(folder, command, **options):
    """The installed program, from its start-up to the interpreter's own exit."""
    options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE} | options
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # An ignored one would be inherited.
    try:
        process = Popen([COMMAND, *command.split()], cwd=folder, env=environment, **options)
    finally:
        signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def hidden(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob(".*"))


def contents(folder):
    """Every file that a user sees."""
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    shown = (path for path in files if not any(part.startswith(".") for part in path.parts))
    return {str(path): (folder / path).read_bytes() for path in shown}
