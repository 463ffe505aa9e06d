"""`rxlucid import mimic4` on the open demo multiplied to the full release's size, beside Polars just reading.

Every table with patients is copied with new ids until there are 17 million prescription rows, which brings
101 million lab rows. Polars streams the same gzip files as text and keeps nothing. Each side runs in a fresh
process, and the import includes writing the cohort.
"""

import math
import shutil
from pathlib import Path

from benchmarks.inputs import cached
from benchmarks.targets import Figure, Part, Target, ratio
from benchmarks.timing import RXLUCID, apart, run

TABLES = ("patients", "admissions", "diagnoses_icd", "procedures_icd", "prescriptions", "labevents")


def multiply(folder, demo, rows):
    import polars as pl

    def file(name):
        return next(Path(demo).rglob(f"{name}.csv.gz"))

    copies = math.ceil(rows / len(pl.read_csv(file("prescriptions"), infer_schema=False)))
    Path(folder).mkdir()
    for name in TABLES:
        ids = pl.col("^(subject_id|hadm_id)$").cast(pl.Int64)
        original = pl.read_csv(file(name), infer_schema=False).with_columns(ids).lazy()
        parts = [original.with_columns(ids + copy * 10**8) for copy in range(copies)]
        pl.concat(parts).sink_csv(Path(folder, f"{name}.csv.gz"), compression="gzip", compression_level=3)
    shutil.copy(file("d_labitems"), folder)


def large_folder(options):
    rows = 50_000 if options.quick else 17_000_000
    return cached(options.work / f"mimic4-{rows}", multiply, options.mimic, rows)


def just_read(folder):
    import polars as pl

    for name in TABLES:
        for _ in pl.scan_csv(Path(folder, f"{name}.csv.gz"), infer_schema=False).collect_batches():
            pass


def measure(options):
    folder, cohort = large_folder(options), options.scratch / "mimic4.jsonl"
    reading = apart(just_read, folder).cost
    cost, summary = run(RXLUCID, "import", "mimic4", folder, "-o", cohort, "--json", answers=True)
    rows = (
        f"{summary['tables']['prescriptions']['rows_in']:,} prescriptions among {summary['rows_in']:,} rows"
    )
    return {
        "time": ratio(cost.wall, reading.wall, "s", f"{cost.cpu / reading.cpu:.2f} by CPU time"),
        "memory": Figure(cost.peak_mb * 2**20 / 1e9, rows),
    }


PART = Part(
    "mimic",
    measure,
    {
        "time": Target("`import mimic4` at full size, over Polars just reading (wall)", "at most", 3),
        "memory": Target("Its peak GB", "under", 4),
    },
    needs=("mimic",),
    alone=True,
)
