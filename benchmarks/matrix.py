"""Each feature through each interface, on one item, a usual input and ten times that.

- A command is a fresh process, with its start-up.
- Python is a call in a process that has made one small call before, on another input.
- HTTP is one client on loopback. CPU time and memory are the server's, whose model is loaded.
- The baseline is just reading the same input, after the imports: tables by Polars, and JSON by orjson.

`compare` resets the process's peak memory for each model, so its peak is from the last one on.
"""

import http.client
import os
import sys
import tempfile
from collections import deque
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import directions_speed
from benchmarks.features import FEATURES, Job
from benchmarks.inputs import input_path, trained_model
from benchmarks.serve_load import serving
from benchmarks.timing import IMPORT_TORCH, RXLUCID, Cost, apart, run, timed
from rxlucid.core.memory import PeakMemory


def just_read(path):
    import orjson
    import polars as pl

    for file in [path] if path.is_file() else path.rglob("*"):
        if file.suffix == ".csv":
            pl.read_csv(file, infer_schema=False)
        elif file.suffix == ".parquet":
            pl.read_parquet(file)
        elif file.suffix in (".jsonl", ".ndjson"):
            with file.open("rb") as lines:
                deque(map(orjson.loads, lines), maxlen=0)


def reading_costs(paths):
    return [min(timed(partial(just_read, Path(path))).cost for _ in range(2)) for path in paths]


def python_costs(name, jobs):
    (feature,) = (one for one in FEATURES if one.name == name)
    costs = []
    for count, seed, *paths in jobs:
        memory = PeakMemory()
        cost = timed(partial(feature.python, Job(count, seed, *map(Path, paths)))).cost
        costs.append(cost._replace(peak_mb=memory.megabytes()))
    return costs


def _ask(connection, route, body=None):
    connection.request("GET" if body is None else "POST", route, body)
    response = connection.getresponse()
    answer = response.read(2000)
    while response.read(2**20):
        pass
    if response.status != 200:
        raise ConnectionError(f"{route} answered {response.status}: {answer.decode(errors='replace')}")


def http_costs(name, model, files):
    (feature,) = (one for one in FEATURES if one.name == name)
    costs = []
    with serving(model) as server:
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        for file in files:
            route, bodies = feature.route, Path(file).read_bytes().splitlines()
            if route.startswith("/v1") and len(bodies) > 1:
                starts = range(0, len(bodies), feature.batch)
                bodies = [b"[%b]" % b",".join(bodies[start : start + feature.batch]) for start in starts]
                route += "/batch"
            server.forget_peak()
            cpu = server.cpu_seconds()
            wall = timed(
                lambda route=route, bodies=bodies: [_ask(connection, route, one) for one in bodies]
            ).cost.wall
            costs.append(Cost(wall, server.cpu_seconds() - cpu, server.megabytes("VmHWM")))
    return costs


def server_floors(model):
    with ExitStack() as stack:
        starting, server = timed(lambda: stack.enter_context(serving(model)))
        connection = http.client.HTTPConnection("127.0.0.1", server.port, timeout=120)
        first = timed(lambda: _ask(connection, "/health")).cost
        cpu, megabytes = server.cpu_seconds(), server.megabytes("VmHWM")
        walls = [timed(lambda: _ask(connection, "/health")).cost.wall for _ in range(2000)]
        return {
            "`rxlucid serve`, until it answers": Cost(starting.wall + first.wall, cpu, megabytes),
            "`GET /health`": Cost(median(walls), (server.cpu_seconds() - cpu) / len(walls), megabytes),
        }


def floors(options):
    """What an interface costs before it does any work, and the peer that has a command to compare."""
    commands = {
        "`python -c pass`": (sys.executable, "-c", "pass"),
        "`rxlucid --version`": (RXLUCID, "--version"),
        "`import polars`": (sys.executable, "-c", "import polars"),
        "`import torch`": IMPORT_TORCH,
    }
    (sig,) = (one for one in FEATURES if one.name == "sig")
    for count in sig.sizes(options.quick) if options.openmed else ():
        file = input_path(options, "directions.txt", count)
        commands[f"openmed on {count:,} of `sig`'s directions"] = (
            options.openmed,
            "-c",
            directions_speed.PEER,
            file,
        )
    costs = {name: run(*command).cost for name, command in commands.items()}
    return costs | {
        name: Cost(*cost) for name, cost in apart(server_floors, trained_model(options)).result.items()
    }


def _counts(feature, options):
    """The sizes, after that of the call that warms up."""
    return [feature.least + 1, *feature.sizes(options.quick)]


def inputs_of(feature, options):
    counts = _counts(feature, options)
    return [input_path(options, feature.input, count) if feature.input else "" for count in counts]


def rows(feature, options):
    """A row for each size, with a Cost for each interface that the feature has."""
    counts, files = _counts(feature, options), inputs_of(feature, options)
    model, columns = trained_model(options), {}
    with tempfile.TemporaryDirectory(dir=options.scratch) as folder:
        os.environ["RXLUCID_KNOWLEDGE"] = f"{folder}/knowledge"  # So what `knowledge add` adds goes with it.

        def jobs(interface):
            return [
                Job(count, options.seed + count, file, f"{folder}/{interface}-{count}", model)
                for count, file in zip(counts, files, strict=True)
            ]

        if feature.command:
            words = feature.command.split()
            commands = [[word.format(**job._asdict()) for word in words] for job in jobs("command")[1:]]
            columns["command"] = [run(RXLUCID, *command).cost for command in commands]
        if feature.python:
            columns["python"] = apart(python_costs, feature.name, jobs("python")).result[1:]
        if feature.route:
            columns["http"] = apart(http_costs, feature.name, model, files).result[1:]
        if feature.input:
            columns["reading"] = apart(reading_costs, files[1:]).result
    return [
        {"feature": feature.name, "count": count, "unit": feature.unit}
        | {interface: Cost(*costs[place]) for interface, costs in columns.items()}
        for place, count in enumerate(counts[1:])
    ]
