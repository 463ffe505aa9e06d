"""Generated inputs, which stay in the work folder for the next run."""

import tempfile
import threading
from pathlib import Path

from benchmarks.timing import RXLUCID, apart, run

_one_at_a_time = threading.Lock()


def cached(path, write, *arguments):
    """If nothing is at `path`, `write(path, *arguments)` makes it, whole or not at all."""
    with _one_at_a_time:
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as folder:
                apart(write, Path(folder, path.name), *arguments)
                Path(folder, path.name).rename(path)
    return path


def write_input(path, kind, count, seed):
    from benchmarks.generators import GENERATORS

    GENERATORS[kind](Path(path), count, seed)


def input_path(options, kind, count):
    """Each size has a seed of its own, so that no cache is filled by a smaller input."""
    seed = options.seed + count
    return cached(options.work / f"{count}-{seed}-{kind}", write_input, kind, count, seed)


def trained_model(options):
    """A model of other patients than those that it is asked about. It is trained anew in each run."""
    model = options.scratch / "model"
    if not model.exists():
        run(
            RXLUCID,
            "train",
            input_path(options, "patients.jsonl", 300 if options.quick else 12_000),
            "-o",
            model,
        )
    return model
