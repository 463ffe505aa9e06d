"""What the safety check adds to `recommend`, file to JSON.

    python benchmarks/safety_overhead.py MODEL PATIENTS

The product has no switch for the check, so the other side of the comparison replaces it with a stand-in.
"""

import argparse
import os
import resource
import subprocess
import sys
import time

import numpy as np


class NoReview:
    def __init__(self, judge, charts, patients, visits, lists):
        self.kept, self.count = np.ones(len(lists.rows), dtype=bool), len(patients)

    def causes(self):
        return []

    def alerts(self):
        return [[] for _ in range(self.count)]

    unchecked = alerts


def run_once(side, model, patients):
    from rxlucid.api import recommender  # noqa: F401 (imported before the clock starts)
    from rxlucid.cli.app import app
    from rxlucid.recommend import answers

    if side == "without":
        answers.Review, answers.Charts, answers.Judge = NoReview, lambda *_: None, lambda *_: None
    started = time.process_time()
    app(["recommend", model, patients, "--json"], standalone_mode=False)
    print(time.process_time() - started, file=sys.stderr)


def timed(side, options):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run(
        [sys.executable, __file__, options.model, options.patients, "--side", side],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        env=os.environ | {"OMP_NUM_THREADS": "1", "POLARS_MAX_THREADS": "1"},
        check=True,
    )
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before, float(done.stderr.split()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("patients")
    parser.add_argument("--side", choices=["with", "without"], help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.side:
        run_once(options.side, options.model, options.patients)
        return
    checked, bare = np.min([[timed(side, options) for side in ("with", "without")] for _ in range(5)], axis=0)
    for label, one, other in zip(("whole command", "after the imports"), checked, bare, strict=True):
        print(f"{label}: {one:.2f} CPU s with the check, {other:.2f} without: {one / other - 1:+.0%}")


if __name__ == "__main__":
    main()
