"""The time of `rxlucid check` on ten drugs against that of `python -c "import torch"`, side by side.

python benchmarks/check_startup.py [DDINTER_FOLDER]
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

RUNS = 5
RXLUCID = str(Path(sys.executable).with_name("rxlucid"))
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
CHECK = [RXLUCID, "check", *DRUGS, "--allergy", "PCN"]


def timed(command: list[str], knowledge: str) -> tuple[float, float]:
    """Wall and CPU seconds."""
    started, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"RXLUCID_KNOWLEDGE": knowledge}
    )
    return time.perf_counter() - started, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def main() -> None:
    with tempfile.TemporaryDirectory() as bare, tempfile.TemporaryDirectory() as added:
        cases = {"import torch": ([sys.executable, "-c", "import torch"], bare), "check": (CHECK, bare)}
        if sys.argv[1:]:
            timed([RXLUCID, "knowledge", "add", "ddinter", sys.argv[1]], added)
            cases["check with DDInter"] = (CHECK, added)
        rounds = [{name: timed(*case) for name, case in cases.items()} for _ in range(RUNS)]
    times = {name: [median(one[name][kind] for one in rounds) for kind in (0, 1)] for name in cases}
    torch_wall, torch_cpu = times["import torch"]
    for name, (wall, cpu) in times.items():
        print(f"{name:<20}{wall:.3f} s ({wall / torch_wall:.2f}x), CPU {cpu:.3f} s ({cpu / torch_cpu:.2f}x)")


if __name__ == "__main__":
    main()
