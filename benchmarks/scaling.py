"""How time and memory grow with patients, codes and visits, and what ranks and devices change.

    python -m benchmarks.scaling WORK [--only PART ...] [--shape icu] [--cohort TRAIN VALID] [--device D]

Every figure is a whole command on one thread. Inputs are simulated or generated, and kept in the folder WORK.
"""

import argparse
import json
import sys
from pathlib import Path

from benchmarks import directions_speed
from benchmarks.timing import RXLUCID, apart, run

SIZES = (10_000, 100_000, 1_000_000)
SEED = 1201


def write_directions(path, count):
    Path(path).write_text("\n".join(directions_speed.generate(count, SEED)) + "\n")


def write_random_patients(path, count, diagnoses, drugs, visits, first_patients_visits):
    """Twelve diagnoses a visit from a long-tailed list, of which six each bring a drug."""
    import numpy as np

    random = np.random.default_rng(SEED)
    codes = [
        f"{chr(65 + number % 20)}{number // 20 % 100:02}.{number // 2000}" for number in range(diagnoses)
    ]
    weights = np.cumsum(1 / np.arange(50, diagnoses + 50))

    def visit():
        found = np.searchsorted(weights, random.random(12) * weights[-1]).tolist()
        return {
            "diagnoses": [codes[n] for n in found],
            "medications": [f"drug {n % drugs}" for n in found[:6]],
        }

    with Path(path).open("w") as file:
        for number in range(count):
            record = [visit() for _ in range(visits if number else first_patients_visits)]
            print(json.dumps({"patient_id": number, "visits": record}), file=file)


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def header(*names):
    print()
    row(*names)
    row("---", *["---:"] * (len(names) - 1))


def train(cohort, model, *more, start=(RXLUCID,)):
    return run(*start, "train", cohort, "-o", model, "--json", *more, threads=1, answers=True)


def growth(options):
    header(f"Command, `{options.shape}`", "Size", "CPU s", "Growth", "Peak MB", "Growth")
    before, work = {}, options.work

    def report(name, size, cost):
        last = before.get(name)
        times = [f"{cost.cpu / last.cpu:.1f}", f"{cost.peak_mb / last.peak_mb:.2f}"] if last else ["", ""]
        row(name, f"{size:,}", f"{cost.cpu:.2f}", times[0], f"{cost.peak_mb:,.0f}", times[1])
        before[name] = cost

    cohorts = {size: work / f"{options.shape}-{size}.jsonl" for size in SIZES}
    for size, cohort in cohorts.items():
        if not cohort.exists():
            run(
                RXLUCID,
                "simulate",
                "-o",
                cohort,
                "--patients",
                size,
                "--shape",
                options.shape,
                "--seed",
                SEED,
            )
        one, more = (train(cohort, work / f"model-{size}", "--epochs", epochs) for epochs in (1, 4))
        first = one.result["train_seconds"]
        later = (more.result["train_seconds"] - first) / (more.result["epochs"] - 1)
        report("`train --epochs 1`", size, one.cost)
        report("Its counting and epoch (wall)", size, one.cost._replace(cpu=first))
        report("A later epoch (wall)", size, more.cost._replace(cpu=later))
    for size, cohort in cohorts.items():
        done = run(RXLUCID, "recommend", work / f"model-{SIZES[0]}", cohort, "--json", threads=1)
        report("`recommend --json`", size, done.cost)
    for size in SIZES:
        if not (directions := work / f"directions-{size}.txt").exists():
            apart(write_directions, directions, size)
        report("`sig --file`", size, run(RXLUCID, "sig", "--file", directions, "--json", threads=1).cost)


def shapes(options):
    header("`train --epochs 3`", "Visits", "Visits a second", "CPU s", "Peak MB", "`recommend` MB")
    shaped = {
        "2,000 diagnoses, 300 drugs": (20_000, 2_000, 300, 3, 3),
        "20,000 diagnoses, 300 drugs": (20_000, 20_000, 300, 3, 3),
        "20,000 diagnoses, 3,000 drugs": (20_000, 20_000, 3_000, 3, 3),
        "The first, and one patient of 500 visits": (20_000, 2_000, 300, 3, 500),
        "The first, with 500 visits each": (120, 2_000, 300, 500, 500),
    }
    trials = [(name, sizes, ("--epochs", 3)) for name, sizes in shaped.items()]
    widest = shaped["20,000 diagnoses, 3,000 drugs"]
    trials.append(
        ("The third, with `--model premier --epochs 1`", widest, ("--model", "premier", "--epochs", 1))
    )
    for name, sizes, flags in trials:
        cohort, model = options.work / "shaped.jsonl", options.work / "shaped"
        apart(write_random_patients, cohort, *sizes)
        cost, summary = train(cohort, model, *flags)
        answering = run(RXLUCID, "recommend", model, cohort, "--json", threads=1).cost
        counts = (
            summary["train_visits"],
            summary["train_visits_per_s"],
            cost.cpu,
            cost.peak_mb,
            answering.peak_mb,
        )
        row(name, *(f"{count:,.0f}" for count in counts))


def ways(options):
    """The same training in two ranks, on another device, and with each kind of acceleration."""
    if options.cohort:
        cohort, data = options.cohort[0], ["--valid", options.cohort[1]]
    else:
        cohort, data = options.work / "ways.jsonl", []
        run(RXLUCID, "simulate", "-o", cohort, "--patients", 30_000, "--seed", SEED)
    torchrun = (sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1")
    alone, two = (RXLUCID,), (*torchrun, "--nproc-per-node", 2, "-m", "rxlucid")
    trials = {"One process": (alone, []), "Two ranks": (two, [])}
    for flag in ["", "--mixed-precision", "--compile"][options.device == "cpu" :]:
        flags = f"--device {options.device} {flag}".split()
        trials[f"`{' '.join(flags)}`"] = (alone, flags)
    header("Training", "Epochs", "Seconds in epochs (wall)", "Visits a second", "Validation Jaccard")
    for name, (start, flags) in trials.items():
        summary = train(cohort, options.work / "ways", *data, *flags, start=start).result
        speed, jaccard = summary["train_visits_per_s"], summary["valid"]["jaccard"]
        row(name, summary["epochs"], f"{summary['train_seconds']:.1f}", f"{speed:,}", f"{jaccard:.4f}")


PARTS = {part.__name__: part for part in (growth, shapes, ways)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--shape", default="outpatient", help="of the simulated patients in `growth`")
    parser.add_argument("--cohort", nargs=2, type=lambda text: Path(text).resolve(), help="for `ways`")
    parser.add_argument("--device", default="cpu", help="for `ways`")
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    for name in options.only:
        PARTS[name](options)


if __name__ == "__main__":
    from benchmarks.scaling import main as by_its_own_name  # So that `apart` can find these functions.

    by_its_own_name()
