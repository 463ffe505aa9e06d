"""`lucid` beside PyHealth, on the same files and threads.

    python benchmarks/recommend_speed.py PEER_PYTHON PEER_SCRIPT FOLDER [--baselines] [--race]

FOLDER holds train, valid and test .jsonl.gz; "icu" simulates them. Each side runs in processes of its own,
in turns, and the best of the rounds counts. Times are CPU seconds.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SPLITS = ("train", "valid", "test")


def cpu_seconds(work):
    started = time.process_time()
    work()
    return time.process_time() - started


def measure_lucid(files, model_folder):
    import rxlucid
    from rxlucid.cli.commands.recommend import recommend
    from rxlucid.recommend.coded import encode

    time.perf_counter = time.process_time  # So that the product's own training rate is by CPU time too.
    trained = rxlucid.train(files[0], model_folder, valid=files[1])
    whole_run = time.process_time()
    figures = rxlucid.evaluate(trained, files[2])
    cohort = rxlucid.read_cohort(files[2])
    coded = encode(cohort, trained.model.vocabulary)
    scoring = cpu_seconds(lambda: all(trained.model.probabilities(coded, coded.scored_visits)))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024  # The peer, too, trains and scores.

    everyone = Path(model_folder) / "everyone.jsonl.gz"
    everyone.write_bytes(b"".join(Path(file).read_bytes() for file in files))
    cohort = rxlucid.read_cohort(everyone)
    with Path(os.devnull).open("w") as sys.stdout:
        answering = cpu_seconds(
            lambda: run_command(recommend, model=model_folder, patients=everyone, json=True)
        )
    sys.stdout = sys.__stdout__
    return {
        "train": trained.card.training.train_visits_per_s,
        "score": figures.visits / scoring,
        "answers": len(cohort) / answering,
        "visits_read": len(cohort.visits) / answering,
        "peak_mb": peak_mb,
        "whole_run": whole_run,
        "jaccard": figures.jaccard,
    }


def measure_baseline(files, name):
    import rxlucid

    time.perf_counter = time.process_time
    trained = rxlucid.train(files[0], valid=files[1], model=name, epochs=2)
    return {"train": trained.card.training.train_visits_per_s}


def run_command(command, **options):
    import typer

    try:
        command(**options)
    except typer.Exit as done:
        assert done.exit_code == 0


def last_json(command, threads):
    limits = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), str(threads))
    done = subprocess.run(list(map(str, command)), capture_output=True, env=os.environ | limits, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])


def simulated_icu(folder):
    import rxlucid
    from rxlucid.records.splits import split_four_one_one

    cohort = rxlucid.simulate(shape="icu")
    for label, name in enumerate(SPLITS):
        rxlucid.write_cohort(cohort.filter(split_four_one_one(cohort) == label), folder / f"{name}.jsonl.gz")
    return folder


def compare(options, scratch):
    folder = simulated_icu(scratch) if options.folder == "icu" else Path(options.folder)
    files = [folder / f"{name}.jsonl.gz" for name in SPLITS]

    def peer(model, layout, epochs):
        settings = ["--model", model, "--layout", layout, "--epochs", epochs, "--threads", options.threads]
        return last_json([options.peer_python, options.peer_script, *files, *settings], options.threads)

    ours, micron, retain = [], [], []
    for number in range(options.rounds):
        ours.append(
            last_json([sys.executable, __file__, "lucid", *files, scratch / str(number)], options.threads)
        )
        micron.append(peer("micron", "adapted", 2))
        retain.append(peer("retain", "documented", 1))

    def row(label, our_key, runs, their_key, best=max):
        mine, theirs = best(run[our_key] for run in ours), best(run[their_key] for run in runs)
        print(f"| {label} | {mine:,.0f} | {theirs:,.0f} | {mine / theirs:.2f} |")

    print("| | lucid | PyHealth | ratio |\n|---|---:|---:|---:|")
    row("training visits a second, MICRON", "train", micron, "train_visits_per_cpu_s")
    row("training visits a second, RETAIN", "train", retain, "train_visits_per_cpu_s")
    row("scored visits a second, MICRON", "score", micron, "predict_visits_per_cpu_s")
    row("peak MB, MICRON", "peak_mb", micron, "peak_mb", best=min)
    row("patients answered a second, RETAIN's bare scoring", "answers", retain, "predict_visits_per_cpu_s")
    row("visits in those records a second, the same", "visits_read", retain, "predict_visits_per_cpu_s")
    if options.baselines:
        for name, theirs in (("retain", retain), ("gamenet", [peer("gamenet", "adapted", 1)])):
            ours_too = last_json([sys.executable, __file__, "baseline", *files, name], options.threads)[
                "train"
            ]
            rate = max(run["train_visits_per_cpu_s"] for run in theirs)
            print(f"| training, {name} on both sides | {ours_too:,} | {rate:,} | {ours_too / rate:.2f} |")
    if options.race:
        best = peer("retain", "documented", options.race)
        visits = visit_count(files[0])
        seconds = visits * options.race / best["train_visits_per_cpu_s"]
        mine = min(run["whole_run"] for run in ours)
        print(f"| seconds to finish, RETAIN | {mine:.1f} | {seconds:.0f} | {mine / seconds:.3f} |")
        print(f"| test Jaccard then | {ours[0]['jaccard']:.3f} | {best['at_tuned']['jaccard']:.3f} | |")


def visit_count(file):
    import rxlucid

    return len(rxlucid.read_cohort(file).visits)


def main():
    if measure := {"lucid": measure_lucid, "baseline": measure_baseline}.get("".join(sys.argv[1:2])):
        print(json.dumps(measure(sys.argv[2:5], sys.argv[5])))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("peer_python", "peer_script", "folder"):
        parser.add_argument(name)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--baselines", action="store_true", help="also time our retain and gamenet")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--race", type=int, nargs="?", const=50, metavar="EPOCHS", help="also train RETAIN in full"
    )
    with tempfile.TemporaryDirectory() as scratch:
        compare(parser.parse_args(), Path(scratch))


if __name__ == "__main__":
    main()
