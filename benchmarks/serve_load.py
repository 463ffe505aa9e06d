"""Load on `rxlucid serve`, on loopback: /v1/recommend against /health, with latency and memory.

The server has one worker. Each client keeps one connection and sends its next request when the last is
answered. The patients are simulated with another seed than the model's.
"""

import asyncio
import json
import os
import re
import subprocess
import time
from array import array
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from benchmarks.inputs import input_path, trained_model
from benchmarks.targets import Figure, Part, Target, ratio
from benchmarks.timing import RXLUCID, apart

CLIENTS = 32
HEALTH = [(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", b'{"status":"ok"')]


@dataclass
class Server:
    port: int
    pid: int

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def megabytes(self, kind="VmRSS"):
        return int(re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[1]) / 1024

    def forget_peak(self):
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")


@contextmanager
def serving(model):
    command = [RXLUCID, "serve", "--port", "0", "--model", model]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while not (found := re.search(r"Serving on .*:(\d+)", log)):
                log += (line := process.stderr.readline())
                if not line:
                    raise ChildProcessError(log)
            yield Server(int(found[1]), process.pid)
        finally:
            process.terminate()


@dataclass
class Run:
    seconds: array = field(default_factory=lambda: array("d"))
    errors: int = 0
    megabytes: list[float] = field(default_factory=list)
    rate: float = 0


class Client(asyncio.Protocol):
    """As light as a client can be, so that the server is what is measured."""

    def __init__(self, requests, run, deadline, done):
        self.requests, self.run, self.deadline, self.done, self.received = requests, run, deadline, done, b""

    def connection_made(self, transport):
        self.transport = transport
        self.send()

    def send(self):
        request, self.expected = next(self.requests)
        self.start = time.perf_counter()
        self.transport.write(request)

    def data_received(self, data):
        self.received += data
        head, gap, body = self.received.partition(b"\r\n\r\n")
        if not gap or len(body) < int(re.search(rb"content-length: (\d+)", head)[1]):
            return
        now, self.received = time.perf_counter(), b""
        self.run.seconds.append(now - self.start)
        self.run.errors += not (head.startswith(b"HTTP/1.1 200") and body.startswith(self.expected))
        self.send() if now < self.deadline else self.transport.close()

    def connection_lost(self, _):
        self.run.errors += time.perf_counter() < self.deadline
        self.done.set_result(None)


async def load(server, requests, clients, seconds):
    loop, run, endless, start = asyncio.get_running_loop(), Run(), cycle(requests), time.perf_counter()
    ends = [loop.create_future() for _ in range(clients)]
    for end in ends:
        client = Client(endless, run, start + seconds, end)
        await loop.create_connection(lambda client=client: client, "127.0.0.1", server.port)
    while not all(end.done() for end in ends):
        if time.perf_counter() > start + seconds + 30:
            raise TimeoutError("The server stopped answering.")
        run.megabytes.append(server.megabytes())
        await asyncio.wait(ends, timeout=seconds / 60)
    run.rate = len(run.seconds) / (time.perf_counter() - start)
    return run


def recommend_requests(patients):
    """Each with the start of its own answer, so that one sent to the wrong caller counts as an error."""
    for body in Path(patients).read_bytes().splitlines():
        head = b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
        yield head + body, b'{"patient_id":"%b"' % json.loads(body)["patient_id"].encode()


def under_load(model, patients, seconds):
    import uvloop

    requests = list(recommend_requests(patients))
    with serving(model) as server:
        uvloop.run(load(server, HEALTH, 1, 0.1))  # It is answered once the server is ready.
        uvloop.run(load(server, requests, CLIENTS, min(seconds, 5)))  # Fills the caches of names and pairs.
        health = uvloop.run(load(server, HEALTH, CLIENTS, min(seconds, 10)))
        recommend = uvloop.run(load(server, requests, CLIENTS, seconds))
    quarter = len(recommend.megabytes) // 4
    tail = quantiles(recommend.seconds, n=100)[-1]
    return {
        "rate": ratio(recommend.rate, health.rate, "a second"),
        "tail": ratio(1000 * tail, 1000 * median(recommend.seconds), "ms"),
        "growth": ratio(median(recommend.megabytes[-quarter:]), median(recommend.megabytes[:quarter]), "MB"),
        "errors": Figure(recommend.errors + health.errors, f"{len(recommend.seconds):,} recommendations"),
    }


def measure(options):
    patients = input_path(options, "today.jsonl", 200 if options.quick else 5000)
    figures = apart(under_load, trained_model(options), patients, 1 if options.quick else 60).result
    return {key: Figure(*figure) for key, figure in figures.items()}


PART = Part(
    "serve",
    measure,
    {
        "rate": Target("`/v1/recommend`, 32 clients for 60 s: over the rate of `/health`", "at least", 0.25),
        "tail": Target("Its p99 over its median", "at most", 5),
        "growth": Target("Its memory in the last quarter over the first", "at most", 1.02),
        "errors": Target("Its errors", "at most", 0),
    },
    alone=True,
)
