"""`lucid` beside PyHealth on the same files, on one thread: MEPS, and a simulated `icu` cohort.

Each side runs in processes of its own, in turns, and the best of the rounds counts. MICRON is PyHealth's
fastest model and RETAIN its most accurate.
"""

import gc
import os
import time
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import rxlucid
from benchmarks.inputs import cached
from benchmarks.targets import Figure, Part, Target, ratio
from benchmarks.timing import apart, in_turns, run, timed
from rxlucid.core.memory import PeakMemory

RACE_EPOCHS = 50  # What RETAIN needs for its best Jaccard on MEPS.
COHORTS = {"meps": "MEPS", "icu": "`icu`"}
TRAINING, SCORING = "train_visits_per_cpu_s", "predict_visits_per_cpu_s"


def split_files(folder):
    return [Path(folder, f"{name}.jsonl.gz") for name in ("train", "valid", "test")]


def simulate_icu(folder, patients, seed):
    from rxlucid.records.splits import split_four_one_one

    cohort = rxlucid.simulate(patients, shape="icu", seed=seed)
    Path(folder).mkdir()
    for label, file in enumerate(split_files(folder)):
        rxlucid.write_cohort(cohort.filter(split_four_one_one(cohort) == label), file)


def cohort_files(options, cohort):
    if cohort == "meps" and not options.quick:
        return split_files(options.meps)
    patients = 300 if options.quick else None
    name = f"icu-{patients or 'full'}-{options.seed}"
    return split_files(cached(options.work / name, simulate_icu, patients, options.seed))


def joined(files, path):
    """All the patients in one gzip file."""
    path.write_bytes(b"".join(file.read_bytes() for file in files))
    return path


def answering_seconds(model, patients):
    """The CPU time of `rxlucid recommend --json`, after its imports."""
    from rxlucid.api import recommender  # noqa: F401
    from rxlucid.cli.app import app

    with Path(os.devnull).open("w") as nowhere, redirect_stdout(nowhere):
        cost, status = timed(lambda: app(["recommend", model, patients, "--json"], standalone_mode=False))
    if status:
        raise SystemExit(status)
    gc.freeze()  # So that the process ends as the command does.
    return cost.cpu


def _trained(files, output=None, **settings):
    time.perf_counter = time.process_time  # So that the product's own training rate is by CPU time too.
    return rxlucid.train(files[0], output, valid=files[1], threads=1, **settings)


def lucid_rates(files, everyone, model):
    memory = PeakMemory()
    from rxlucid.recommend.coded import encode

    trained = _trained(files, model)
    visits = rxlucid.evaluate(trained, files[2]).visits
    coded = encode(rxlucid.read_cohort(files[2]), trained.model.vocabulary)
    scoring = timed(lambda: sum(1 for _ in trained.model.probabilities(coded, coded.scored_visits))).cost.cpu
    peak_mb = memory.megabytes()  # The peer, too, trains and scores.
    answering, cohort = answering_seconds(model, everyone), rxlucid.read_cohort(everyone)
    return {
        TRAINING: trained.card.training.train_visits_per_s,
        SCORING: visits / scoring,
        "peak_mb": peak_mb,
        "visits_read": len(cohort.visits) / answering,
        "answers": len(cohort) / answering,
    }


def training_rate(files, name):
    return _trained(files, model=name, epochs=2).card.training.train_visits_per_s


def lucid_finish(files):
    trained = _trained(files)
    seconds = time.process_time()
    return seconds, rxlucid.evaluate(trained, files[2]).jaccard, len(rxlucid.read_cohort(files[0]).visits)


def peer(options, files, model, layout, epochs):
    settings = ("--model", model, "--layout", layout, "--epochs", epochs, "--threads", 1)
    return run(options.pyhealth, options.pyhealth_script, *files, *settings, threads=1, answers=True).result


def measure_rates(cohort, options):
    files = cohort_files(options, cohort)
    everyone = joined(files, options.scratch / f"rates-{cohort}.jsonl.gz")
    ours, micron, retain = in_turns(
        1 if options.quick else 3,
        lambda: apart(lucid_rates, files, everyone, options.scratch / f"rates-{cohort}", threads=1).result,
        lambda: peer(options, files, "micron", "adapted", 2),
        lambda: peer(options, files, "retain", "documented", 1),
    )

    def best(runs, key):
        return (min if key == "peak_mb" else max)(one[key] for one in runs)

    figures = {key: ratio(best(ours, key), best(micron, key), "a second") for key in (TRAINING, SCORING)}
    figures["peak_mb"] = ratio(best(ours, "peak_mb"), best(micron, "peak_mb"), "MB")
    # RETAIN scores every visit of the file, while `recommend` reads them all and answers for the last.
    answered = f"{best(ours, 'answers') / best(retain, SCORING):.2f} counting only the visits that it answers"
    figures["visits_read"] = ratio(best(ours, "visits_read"), best(retain, SCORING), "a second", answered)
    if cohort == "meps":
        for name, runs in (("retain", retain), ("gamenet", [peer(options, files, "gamenet", "adapted", 1)])):
            rate = apart(training_rate, files, name, threads=1).result
            figures[name] = ratio(rate, best(runs, TRAINING), "visits a second")
    return figures


def measure_race(cohort, options):
    """Our time is the whole process, and RETAIN's is its epochs alone, without validation."""
    files, epochs = cohort_files(options, cohort), 1 if options.quick else RACE_EPOCHS
    seconds, jaccard, visits = apart(lucid_finish, files, threads=1).result
    retain = peer(options, files, "retain", "documented", epochs)
    theirs = retain["at_tuned"]["jaccard"]
    return {
        "time": ratio(seconds, visits * epochs / retain[TRAINING], "s"),
        "lead": Figure(jaccard - theirs, f"{jaccard:.3f} against {theirs:.3f}"),
    }


def _needs(cohort):
    return ("pyhealth", "pyhealth_script", *(["meps"] if cohort == "meps" else []))


def rates_part(cohort):
    on, bare = COHORTS[cohort], "over RETAIN's bare scoring"
    targets = {
        TRAINING: Target(f"{on}: training visits a second, over MICRON's", "at least", 2),
        SCORING: Target(f"{on}: scored visits a second, over MICRON's", "at least", 2),
        "peak_mb": Target(f"{on}: peak memory, over MICRON's", "at most", 0.6),
        "visits_read": Target(f"{on}: `recommend --json`, the file's visits, {bare}", "at least", 1),
    }
    for name in ("retain", "gamenet") if cohort == "meps" else ():
        targets[name] = Target(f"{on}: training our `{name}`, over PyHealth's rate", "at least", 2)
    return Part(f"recommend-{cohort}", partial(measure_rates, cohort), targets, _needs(cohort))


def race_part(cohort):
    on = COHORTS[cohort]
    targets = {
        "time": Target(f"{on}: time to train, over RETAIN's {RACE_EPOCHS} epochs", "at most", 0.1),
        "lead": Target(f"{on}: lead in test Jaccard then", "over", 0),
    }
    return Part(f"race-{cohort}", partial(measure_race, cohort), targets, _needs(cohort))
