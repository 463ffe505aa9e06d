"""Load on `rxlucid serve`, on loopback: /v1/recommend against /health, with latency and memory.

    python benchmarks/serve_load.py [--seconds 60] [--clients 32] [--model MODEL]

It starts its own server with one worker. Each client keeps one connection and sends its next request when
the last is answered. The patients are simulated with another seed than the model's. Memory and CPU time are
read from /proc, so it needs Linux. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import time
from array import array
from dataclasses import dataclass, field
from itertools import cycle
from pathlib import Path

import numpy as np
import orjson
import uvloop

from rxlucid import simulate

LEAST_SHARE, MOST_TAIL, MOST_GROWTH = 0.25, 5, 0.02


@dataclass
class Run:
    seconds: array = field(default_factory=lambda: array("d"))
    errors: int = 0
    megabytes: list[float] = field(default_factory=list)
    wall: float = 0
    cpu: float = 0

    @property
    def rate(self) -> float:
        return len(self.seconds) / self.wall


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


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid):
    return int(re.search(r"VmRSS:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def load(port, pid, requests, clients, seconds):
    loop, run, endless = asyncio.get_running_loop(), Run(), cycle(requests)
    start, cpu_before = time.perf_counter(), cpu_seconds(pid)
    ends = [loop.create_future() for _ in range(clients)]
    for end in ends:
        client = Client(endless, run, start + seconds, end)
        await loop.create_connection(lambda client=client: client, "127.0.0.1", port)
    while not all(end.done() for end in ends):
        if time.perf_counter() > start + seconds + 30:
            sys.exit("The server stopped answering.")
        run.megabytes.append(resident_megabytes(pid))
        await asyncio.wait(ends, timeout=seconds / 60)
    run.wall, run.cpu = time.perf_counter() - start, cpu_seconds(pid) - cpu_before
    return run


def recommend_requests(count):
    """Each with the start of its own answer, so that one sent to the wrong caller counts as an error."""
    for patient in simulate(count, seed=7).to_frame().to_dicts():
        patient["visits"][-1]["medications"] = []
        body = orjson.dumps(patient)
        head = b"POST /v1/recommend HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
        yield head + body, b'{"patient_id":%b' % orjson.dumps(patient["patient_id"])


def report(runs):
    print(f"{'':16}{'requests/s':>11}{'median ms':>11}{'p99 ms':>9}{'server CPU µs':>15}{'errors':>8}")
    for name, run in runs.items():
        median, tail = 1000 * np.percentile(run.seconds, [50, 99])
        cpu = 1e6 * run.cpu / len(run.seconds)
        print(f"{name:16}{run.rate:11,.0f}{median:11.2f}{tail:9.2f}{cpu:15,.0f}{run.errors:8}")
    health, recommend = runs["/health"], runs["/v1/recommend"]
    share = recommend.rate / health.rate
    tail = np.percentile(recommend.seconds, 99) / np.median(recommend.seconds)
    early, *_, late = map(np.median, np.array_split(recommend.megabytes, 4))
    verdicts = {
        f"{share:.2f} of the rate of /health (at least {LEAST_SHARE})": share >= LEAST_SHARE,
        f"p99 is {tail:.1f}x the median (at most {MOST_TAIL})": tail <= MOST_TAIL,
        f"{early:.1f} MB in the first quarter, {late:.1f} MB in the last (within {MOST_GROWTH:.0%})": (
            late <= early * (1 + MOST_GROWTH)
        ),
        "no errors": not any(run.errors for run in runs.values()),
    }
    for text, is_met in verdicts.items():
        print("met   " if is_met else "MISSED", text)
    return all(verdicts.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--patients", type=int, default=5000)
    parser.add_argument("--model")
    options = parser.parse_args()
    patients = list(recommend_requests(options.patients))
    health = [(b"GET /health HTTP/1.1\r\nHost: localhost\r\n\r\n", b'{"status":"ok"')]
    command = [Path(sys.executable).with_name("rxlucid"), "serve", "--port", "0"]
    command += ["--model", options.model] if options.model else []
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            lines = []
            while not (found := re.match(r"Serving on .*:(\d+)", lines[-1] if lines else "")):
                lines.append(server.stderr.readline() or sys.exit("".join(lines)))

            def measure(requests, clients, seconds):
                return uvloop.run(load(int(found[1]), server.pid, requests, clients, seconds))

            measure(health, 1, 0.1)  # It is answered once the server is ready.
            measure(
                patients, options.clients, min(options.seconds, 5)
            )  # Fills the caches of names and pairs.
            runs = {
                "/health": measure(health, options.clients, min(options.seconds, 15)),
                "/v1/recommend": measure(patients, options.clients, options.seconds),
                "  one client": measure(patients, 1, min(options.seconds, 3)),
            }
        finally:
            server.terminate()
    sys.exit(not report(runs))


if __name__ == "__main__":
    main()
