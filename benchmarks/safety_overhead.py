"""What the safety check adds to `recommend`, file to JSON, on one thread.

The product has no switch for the check, so the other side of the comparison replaces it with a stand-in.
"""

from functools import partial

from benchmarks.recommend_speed import COHORTS, answering_seconds, cohort_files, joined
from benchmarks.targets import Part, Target, ratio
from benchmarks.timing import RXLUCID, apart, in_turns, run


class NoReview:
    made = 0

    def __init__(self, judge, charts, patients, visits, lists):
        import numpy as np

        NoReview.made += 1
        self.kept, self.count = np.ones(len(lists.rows), dtype=bool), len(patients)

    def causes(self):
        return []

    def alerts(self, written=None):
        return [[] for _ in range(self.count)]

    unchecked = alerts


def unchecked_seconds(model, patients):
    from rxlucid.recommend import answers

    answers.Review, answers.Charts, answers.Judge = NoReview, lambda *_: None, lambda *_: None
    seconds = answering_seconds(model, patients)
    if not NoReview.made:
        raise SystemExit("The stand-in did not replace the safety check.")
    return seconds


def measure(cohort, options):
    files, model = cohort_files(options, cohort), options.scratch / f"safety-{cohort}"
    everyone = joined(files, options.scratch / f"safety-{cohort}.jsonl.gz")
    run(RXLUCID, "train", files[0], "--valid", files[1], "-o", model, "--threads", 1, threads=1)
    works = [
        partial(apart, side, model, everyone, threads=1) for side in (answering_seconds, unchecked_seconds)
    ]
    sides = in_turns(1 if options.quick else 4, *works)
    whole = [min(done.cost.cpu for done in side) for side in sides]
    checked, bare = (min(done.result for done in side) for side in sides)
    return {"time": ratio(*whole, "s", f"{checked / bare:.2f} after the imports")}


def part(cohort):
    target = Target(
        f"{COHORTS[cohort]}: the `recommend` command, with the check over without", "at most", 1.25
    )
    needs = ("meps",) if cohort == "meps" else ()
    return Part(f"safety-{cohort}", partial(measure, cohort), {"time": target}, needs)
