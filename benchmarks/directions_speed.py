"""Directions a CPU second, file to JSON, beside openmed's parser; and the time to answer one.

    python -m venv /tmp/openmed && /tmp/openmed/bin/pip install openmed==3.1.0
    python benchmarks/directions_speed.py --peer-python /tmp/openmed/bin/python

The directions are generated, all distinct, and mix US and UK shorthand. `--file` times your own instead.
Each side runs in a fresh process; "steady" takes off the time that it needs for a file of one line.
"""

import argparse
import random
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PEER = """
import json, sys
from openmed.clinical.sig_parser import parse_sig
with open(sys.argv[1], encoding="utf-8") as lines:
    sys.stdout.writelines(json.dumps(parse_sig(line.rstrip())) + "\\n" for line in lines)
"""
COUNTS = "1|2|3|one|two|1-2|1 or 2|1/2|1.5|1 (one)|half a"
FORMS = "tab|tabs|tablet|tablets|tablet(s)|pill"
ROUTES = "po|by mouth|orally|oral|"
TIMES = (
    "daily|qd|bid|tid|qid|bd|tds|qhs|qam|at bedtime|every morning|at night|nocte|twice a day|3 times daily|"
    "four times a day|once daily|every other day|weekly|q4h|q6h|q8h|q12h|every 4-6 hours|every 8 hrs|"
    "in the morning and at night|before breakfast|2 (two) times a day|up to 3 times a day"
)
MEALS = "with food|after meals|with water|on an empty stomach|||||"
REASONS = (
    "pain|nausea|anxiety|sleep|blood pressure|cholesterol|muscle spasms|cough|fever|constipation|itching|"
    "heartburn|dizziness|headache|diabetes|infection|swelling|allergies|severe pain|indigestion"
)
REMARKS = "do not crush or chew|avoid alcohol|swallow whole|may cause drowsiness|as directed|dispense 30|xqz"


def generate(count: int, seed: int) -> list[str]:
    chance = random.Random(seed)

    def pick(choices: str, share: float = 1) -> str:
        return chance.choice(choices.split("|")) if chance.random() < share else ""

    def step() -> str:
        dose = chance.choice(
            [f"{pick(COUNTS)} {pick(FORMS)} {pick(ROUTES)}"] * 5
            + [
                f"{chance.randint(1, 200) * 5}{pick('mg| mg| mcg')} {pick(ROUTES)}",
                f"{chance.randint(2, 40) / 2:g} ml",
            ]
            + [f"{pick('1|2|1-2')} {pick('puffs|caps|drops in both eyes|sprays each nostril')}"]
        )
        return f"{dose} {pick(TIMES)}"

    def length() -> str:
        return f"{pick('for |x|x ')}{chance.randint(2, 30)} {pick('days|days|weeks')}"

    directions: dict[str, None] = {}
    while len(directions) < count:
        parts = [pick("take|Take", 0.6), step(), pick(MEALS)]
        if chance.random() < 0.06:
            parts += [length(), "then", step()]
        elif chance.random() < 0.25:
            parts.append(length())
        if chance.random() < 0.5:
            parts.append(f"{pick('prn|as needed for|for|when required for')} {pick(REASONS)}")
        text = " ".join(" ".join(parts).split())
        if ending := pick(f"max {chance.randint(6, 12)} per day", 0.05) or pick(REMARKS, 0.12):
            text += f"{pick(',|.| -')} {ending}"
        directions[text.upper() if chance.random() < 0.2 else text] = None
    return list(directions)


def cpu_seconds(command: list[str | Path]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def wall_seconds(command: list[str | Path]) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peer-python", help="a Python that has openmed 3.1.0")
    parser.add_argument("--file", type=Path, help="a .txt file of directions, one a line")
    parser.add_argument("--count", type=int, default=30_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--repeats", type=int, default=3, help="the best is kept")
    options = parser.parse_args()
    directions = (
        options.file.read_text().splitlines() if options.file else generate(options.count, options.seed)
    )
    rxlucid = Path(sys.executable).with_name("rxlucid")
    sides: dict[str, list[str | Path]] = {"rxlucid": [rxlucid, "sig", "--json", "--file"]}
    if options.peer_python:
        sides["openmed"] = [options.peer_python, "-c", PEER]

    rates = {}
    with tempfile.TemporaryDirectory() as folder:
        many, one = Path(folder, "many.txt"), Path(folder, "one.txt")
        many.write_text("\n".join(directions))
        one.write_text(directions[0])
        for name, command in sides.items():
            whole, start = (
                min(cpu_seconds([*command, path]) for _ in range(options.repeats)) for path in (many, one)
            )
            rates[name] = len(directions) / whole, len(directions) / (whole - start)
            print(f"{name}: {rates[name][0]:,.0f} a CPU second with start-up, {rates[name][1]:,.0f} steady")
    if "openmed" in rates:
        whole, steady = (
            ours / theirs for ours, theirs in zip(rates["rxlucid"], rates["openmed"], strict=True)
        )
        print(f"ratio: {whole:.2f}x with start-up, {steady:.2f}x steady")

    single = [rxlucid, "sig", "1-2 tabs po q4-6h prn pain, max 8/day"]
    ours, torch = (
        min(wall_seconds(command) for _ in range(options.repeats))
        for command in (single, [sys.executable, "-c", "import torch"])
    )
    print(f"one direction: {ours:.3f} s, {ours / torch:.2f} of the {torch:.3f} s that `import torch` takes")


if __name__ == "__main__":
    main()
