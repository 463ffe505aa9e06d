"""A real Dask scheduler and workers, each a process of its own on the loopback interface."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from distributed import Client

ON_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")
ROOT = Path(__file__).resolve().parents[3]


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


class Processes:
    def __init__(self, folder):
        self.folder, self.workers = folder, []
        announced = folder / "scheduler.json"
        self.scheduler = self._start("scheduler", "--port", "0", "--scheduler-file", announced)
        until(lambda: announced.exists() and announced.read_text().rstrip().endswith("}"))
        self.address = json.loads(announced.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def _start(self, program, *arguments, **environment):
        # They run in another folder, where the client's relative paths lead nowhere.
        path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(ROOT)]))
        usual = {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "dask", program, *ON_LOOPBACK, *map(str, arguments)],
                cwd=self.folder,
                env=os.environ | usual | environment,
                stdout=log,
                stderr=log,
            )

    def add_workers(self, count=1, **environment):
        alive = [one for one in self.workers if one.poll() is None]
        options = ("--no-nanny", "--nthreads", "1", "--memory-limit", "0", "--local-directory", self.folder)
        self.workers += [self._start("worker", self.address, *options, **environment) for _ in range(count)]
        until(lambda: len(self.client.nthreads()) == len(alive) + count)
        return self.workers[-1]

    def keep(self, count):
        """Have this many workers, whatever earlier tests have killed."""
        self.add_workers(max(count - sum(one.poll() is None for one in self.workers), 0))
        return self

    def kill(self, worker):
        worker.send_signal(signal.SIGKILL)
        worker.wait()

    def kill_a_busy_worker(self):
        """One that is at a task, which is then lost."""
        pids = self.client.run(os.getpid)

        def busy():
            return [
                pids[address] for address, keys in self.client.processing().items() if "rxlucid-" in str(keys)
            ]

        pid = until(busy)[-1]
        self.kill(next(one for one in self.workers if one.pid == pid))

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        self.client.close()
        for process in (*self.workers, self.scheduler):
            self.kill(process)
