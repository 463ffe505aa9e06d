"""`rxlucid import mimic4` on the open demo multiplied to the full release's size, beside Polars just reading.

    python benchmarks/import_speed.py mimic-iv-clinical-database-demo-2.2 --keep /tmp/mimic-large

Every table with patients is copied with new ids until there are 17 million prescription rows, which brings
101 million lab rows. Polars streams the same gzip files as text and keeps nothing. Each side runs in a fresh
process, and the import includes writing the cohort.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

TABLES = ("patients", "admissions", "diagnoses_icd", "procedures_icd", "prescriptions", "labevents")
READ = """
import sys, polars as pl
for path in sys.argv[1:]:
    for batch in pl.scan_csv(path, infer_schema=False).collect_batches():
        pass
"""


def multiply(demo: Path, rows: int, folder: Path) -> None:
    def table(name: str) -> pl.DataFrame:
        return pl.read_csv(next(demo.rglob(f"{name}.csv*")), infer_schema=False)

    copies = math.ceil(rows / len(table("prescriptions")))
    folder.mkdir(parents=True, exist_ok=True)
    for name in TABLES:
        ids = pl.col("^(subject_id|hadm_id)$").cast(pl.Int64)
        original = table(name).with_columns(ids).lazy()
        parts = [original.with_columns(ids + copy * 10**8) for copy in range(copies)]
        pl.concat(parts).sink_csv(folder / f"{name}.csv.gz", compression="gzip", compression_level=3)
    shutil.copyfile(next(demo.rglob("d_labitems.csv.gz")), folder / "d_labitems.csv.gz")


def measure(command: list[str | Path], output: Path) -> dict[str, float]:
    started = time.perf_counter()
    with output.open("wb") as stream:
        process = subprocess.Popen(command, stdout=stream)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command[0]} failed")
    return {
        "wall_s": round(time.perf_counter() - started, 1),
        "cpu_s": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": round(usage.ru_maxrss * 1024 / 1e9, 2),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("demo", type=Path, help="the MIMIC-IV demo's folder")
    parser.add_argument("--rows", type=int, default=17_000_000, help="prescription rows")
    parser.add_argument("--keep", type=Path, help="a folder in which the large files stay for the next run")
    parser.add_argument("--no-labs", action="store_true", help="leave labevents out of both sides")
    parser.add_argument("--multiply-only", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.multiply_only:
        multiply(arguments.demo, arguments.rows, arguments.keep)
        return
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        folder = (arguments.keep or scratch) / str(arguments.rows)
        if not (folder / "d_labitems.csv.gz").exists():
            # In its own process, since a child's peak memory starts from its parent's.
            size = ["--rows", str(arguments.rows), "--keep", folder]
            subprocess.run([sys.executable, __file__, arguments.demo, *size, "--multiply-only"], check=True)
        files = [folder / f"{table}.csv.gz" for table in (TABLES[:-1] if arguments.no_labs else TABLES)]
        reading = measure([sys.executable, "-c", READ, *files], scratch / "nothing")
        command = [Path(sys.executable).with_name("rxlucid"), "import", "mimic4", folder, "--json"]
        command += ["-o", scratch / "cohort.jsonl", "--no-labs" if arguments.no_labs else "--labs"]
        importing = measure(command, scratch / "summary.json")
        summary = json.loads((scratch / "summary.json").read_text())
    result = {
        "prescription_rows": summary["tables"]["prescriptions"]["rows_in"],
        "rows_in": summary["rows_in"],
        "patients": summary["patients"],
        "polars": reading,
        "rxlucid": importing,
        "ratio": {key: round(importing[key] / reading[key], 2) for key in ("wall_s", "cpu_s")},
    }
    print(json.dumps(result))


if __name__ == "__main__":
    main()
