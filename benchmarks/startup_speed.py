"""How long a newcomer waits: one check and one direction beside `import torch`, and the demo."""

from functools import partial
from statistics import median

from benchmarks.targets import Figure, Part, Target, ratio
from benchmarks.timing import IMPORT_TORCH, RXLUCID, in_turns, run

DRUGS = [
    "Coumadin 5 mg",
    "amiodarone",
    "Lasix 40 mg PO",
    "lisinopril",
    "metformin",
    "simvastatin",
    "oxyCODONE-APAP 5/325",
    "sertraline",
    "omeprazole",
    "timolol eye drops",
]
COMMANDS = (
    IMPORT_TORCH,
    (RXLUCID, "check", *DRUGS, "--allergy", "PCN"),
    (RXLUCID, "sig", "1-2 tabs po q4-6h prn pain, max 8/day"),
)


def measure(options):
    outcomes = in_turns(1 if options.quick else 5, *(partial(run, *command) for command in COMMANDS))
    torch, check, sig = (median(done.cost.wall for done in side) for side in outcomes)
    return {
        "check": ratio(check, torch, "s"),
        "sig": ratio(sig, torch, "s"),
        "demo": Figure(run(RXLUCID, "demo", "-o", options.scratch / "first-demo").cost.wall),
    }


PART = Part(
    "startup",
    measure,
    {
        "check": Target("`check` on ten drugs, over `import torch` (wall)", "at most", 1 / 3),
        "sig": Target("`sig` on one direction, over `import torch` (wall)", "at most", 1 / 3),
        "demo": Target("Seconds for `demo` (wall)", "under", 60),
    },
    alone=True,
)
