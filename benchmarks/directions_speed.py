"""Directions a CPU second, file to JSON, beside openmed's parser.

The directions are generated, all distinct, and mix US and UK shorthand. Each side runs in fresh processes,
and the best round counts, less the time that it needs for a file of one line.
"""

import random
from functools import partial

from benchmarks.targets import Part, Target, ratio
from benchmarks.timing import RXLUCID, in_turns, run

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


def measure(options):
    count = 2000 if options.quick else 30_000
    directions = generate(count, options.seed)
    many, one = options.scratch / "directions.txt", options.scratch / "direction.txt"
    many.write_text("\n".join(directions))
    one.write_text(directions[0])
    sides = (RXLUCID, "sig", "--json", "--file"), (options.openmed, "-c", PEER)
    works = [partial(run, *side, file, threads=1) for side in sides for file in (many, one)]
    ours, our_start, theirs, their_start = (
        min(done.cost.cpu for done in side) for side in in_turns(1 if options.quick else 3, *works)
    )
    rates = count / (ours - our_start), count / (theirs - their_start)
    return {"rate": ratio(*rates, "a second", f"{theirs / ours:.2f} with start-up")}


PART = Part(
    "directions",
    measure,
    {"rate": Target("`sig --file` on 30,000 directions, over openmed's rate", "at least", 2)},
    needs=("openmed",),
)
