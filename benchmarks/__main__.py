"""Check every speed target, and time every feature through every interface. It needs Linux.

    python -m benchmarks --only startup,features
    python -m benchmarks --meps FOLDER --mimic FOLDER --pyhealth PYTHON --pyhealth-script FILE \\
        --openmed PYTHON --transformers PYTHON

It prints Markdown, and saves it in the work folder as it goes. The exit status is 1 if a target is missed or
a part fails. A target whose peer or data was not given is "not run".
"""

import argparse
import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks import (
    directions_speed,
    import_speed,
    matrix,
    recommend_speed,
    safety_overhead,
    serve_load,
    startup_speed,
    translator_speed,
)
from benchmarks.features import FEATURES
from benchmarks.results import Results
from benchmarks.timing import ROOT

CORES = len(os.sched_getaffinity(0))
COHORTS = recommend_speed.COHORTS
# The longest come first, so that both cores finish together.
PARTS = (
    *map(recommend_speed.race_part, COHORTS),
    translator_speed.LEARNING,
    *map(recommend_speed.rates_part, COHORTS),
    *map(safety_overhead.part, COHORTS),
    translator_speed.TRANSLATING,
    directions_speed.PART,
    startup_speed.PART,
    import_speed.PART,
    serve_load.PART,
)
SOURCES = {
    "meps": ("FOLDER", "MEPS, as train, valid and test .jsonl.gz"),
    "mimic": ("FOLDER", "the open MIMIC-IV demo"),
    "pyhealth": ("PYTHON", "a Python that has PyHealth 2.1.0"),
    "pyhealth_script": ("FILE", "the script that trains one PyHealth model and prints its rates"),
    "openmed": ("PYTHON", "a Python that has openmed 3.1.0"),
    "transformers": ("PYTHON", "a Python that has transformers and PyTorch"),
}


def flag(name):
    return f"--{name.replace('_', '-')}"


def existing(text):
    if not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text} does not exist")
    return Path(text).absolute()  # Not resolved: a virtual environment's Python is a link out of it.


def parse(arguments):
    """The options, with the `parts` and `features` that they choose."""
    parser = argparse.ArgumentParser(
        "python -m benchmarks", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    for name, (metavar, what) in SOURCES.items():
        parser.add_argument(flag(name), type=existing, metavar=metavar, help=what)
    parser.add_argument(
        "--only",
        metavar="A,B",
        default="targets,features",
        help="targets, features, baselines, or the start of the name of a feature or of one of these parts: "
        + ", ".join(part.name for part in PARTS),
    )
    parser.add_argument("--quick", action="store_true", help="tiny inputs, to try the benchmark itself")
    parser.add_argument("--seed", type=int, default=4100, help="for the generated inputs")
    parser.add_argument("--work", type=Path, default=ROOT / "benchmark-output", help="for inputs and results")
    options = parser.parse_args(arguments)
    options.work, wanted = (
        options.work.absolute(),
        tuple(filter(None, map(str.strip, options.only.split(",")))),
    )
    names = ["targets", "features", "baselines", *(one.name for one in (*PARTS, *FEATURES))]
    for word in wanted or [options.only]:
        if not word or not any(name.startswith(word) for name in names):
            parser.error(f"--only: nothing is called {word!r}")

    def chosen(*names):
        return any(name.startswith(wanted) for name in names)

    options.parts = [part for part in PARTS if chosen("targets", part.name)]
    options.features = [feature for feature in FEATURES if chosen("features", feature.name)]
    options.baselines = chosen("features", "baselines")
    return options


def attempt(results, name, work):
    """A failure is kept with the results, and the run goes on."""
    started = time.perf_counter()
    try:
        work()
    except Exception:
        results.failures[name] = traceback.format_exc(limit=-1).strip()
    results.seconds[name] = round(time.perf_counter() - started)
    results.save()
    print(
        f"{name}: {results.failures.get(name) or f'{results.seconds[name]} s'}", file=sys.stderr, flush=True
    )


def measure(options, results):
    def measure_part(part):
        if lacking := [flag(name) for name in part.needs if not getattr(options, name)]:
            results.not_run[part.name] = " ".join(lacking)
        else:
            attempt(results, part.name, lambda: results.figures.update({part.name: part.measure(options)}))

    def measure_feature(feature):
        results.rows.extend(matrix.rows(feature, options))

    for part in options.parts:
        if part.alone:
            measure_part(part)
    if options.baselines:
        attempt(results, "baselines", lambda: results.floors.update(matrix.floors(options)))
    for feature in options.features:
        attempt(results, feature.name, partial(measure_feature, feature))
    with ThreadPoolExecutor(min(2, CORES)) as cores:
        list(cores.map(measure_part, [part for part in options.parts if not part.alone]))


def main(arguments=None):
    options = parse(arguments)
    options.work.mkdir(parents=True, exist_ok=True)
    heading = f"A {'quick trial' if options.quick else 'run'} with seed {options.seed}, on {CORES} cores."
    results = Results(
        options.work / time.strftime("results-%Y%m%d-%H%M%S.md"), heading, options.parts, options.quick
    )
    print(f"Saving to {results.path}", file=sys.stderr)
    with tempfile.TemporaryDirectory(dir=options.work) as scratch:
        options.scratch = Path(scratch)
        os.environ["RXLUCID_KNOWLEDGE"] = f"{scratch}/knowledge"  # Never the tables that the developer added.
        measure(options, results)
    results.save()
    print(results.markdown(), end="")
    return 0 if results.is_good else 1


if __name__ == "__main__":
    sys.exit(main())
