"""How many real drug names resolve, and how far our ATC codes agree with the WHO index.

python benchmarks/drug_names.py [--data FOLDER] [--misses]
"""

import argparse
import csv
import re
import time
from collections import Counter, defaultdict
from pathlib import Path

import polars as pl

from rxlucid.core.routes import Route, find_route
from rxlucid.drugs import catalog
from rxlucid.drugs.drug import Drug, DrugKind
from rxlucid.drugs.identify import identify
from rxlucid.drugs.lexicon import name_key
from rxlucid.drugs.order_text import VACCINES

MISSING_IN_MEPS = ("-9", "-15")
Counts = Counter[tuple[str, Route | None]]


def text_table(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False).rename(str.lower)


def meps_fills(data: Path) -> Counts:
    names = text_table(data / "meps/fills.csv.gz")["rxdrgnam"]
    return Counter(
        {(name, None): rows for name, rows in names.value_counts().rows() if name not in MISSING_IN_MEPS}
    )


def mimic_rows(path: Path) -> Counts:
    orders = text_table(path).filter(pl.col("drug_type") == "MAIN").select("drug", "route").fill_null("")
    return Counter((name, find_route(route)) for name, route in orders.iter_rows())


def outcome(drug: Drug) -> str:
    """`drug` only where every word was understood; all that is partly understood counts as missed."""
    return drug.kind.value if drug.complete else "missed"


def resolved_share(counts: Counts) -> tuple[float, Counter[str]]:
    outcomes: Counter[str] = Counter()
    for (name, route), rows in counts.items():
        outcomes[outcome(identify(name, route))] += rows
    return outcomes["drug"] / (outcomes["drug"] + outcomes["missed"]), outcomes


def who_names(data: Path) -> dict[str, str]:
    with next((data / "knowledge/who-atc").glob("WHO ATC-DDD 2*.csv")).open(encoding="utf-8") as file:
        return {row["atc_code"]: row["atc_name"] for row in csv.DictReader(file)}


def compare_code(entry: catalog.Entry, code: str, who: dict[str, str]) -> str:
    """`class` for a code above level 5, `same` where WHO's name is the drug's, else what is wrong."""
    if code not in who:
        return "not in the index"
    if len(code) < catalog.CODE_LENGTHS[-1]:
        return "class"
    # WHO names a vaccine by its disease alone.
    theirs = set(identify(who[code] + (" vaccine" if code.startswith(VACCINES) else "")).ingredients)
    if theirs == set(entry.ingredients):
        return "same"
    # WHO files many combinations under one member: "timolol, combinations", "losartan and diuretics".
    is_collective = theirs or re.search(r"combination|\band\b", who[code])
    if is_collective and len(entry.ingredients) > 1 and theirs < set(entry.ingredients):
        return "collective"
    return "named otherwise"


def atc_agreement(data: Path) -> dict[str, list[str]]:
    who = who_names(data)
    verdicts = defaultdict(list)
    for entry in (*catalog.ingredients().values(), *catalog.products()):
        for code in entry.codes:
            line = f"{code.atc} {' / '.join(entry.ingredients)}: {who.get(code.atc)}"
            verdicts[compare_code(entry, code.atc, who)].append(line)
    return verdicts


def agreeing_share(verdicts: dict[str, list[str]]) -> float:
    """Among the codes of level 5, which WHO names, and any code that it lacks."""
    agreeing = len(verdicts["same"]) + len(verdicts["collective"])
    return agreeing / (agreeing + len(verdicts["named otherwise"]) + len(verdicts["not in the index"]))


def rxnorm_agreement(data: Path) -> dict[str, list[str]]:
    """Whether each branded product, by its brand alone, resolves to what its full name lists."""
    concepts = text_table(data / "knowledge/rxnorm-prescribable/concepts.csv.gz")
    by_brand: dict[str, list[Drug]] = defaultdict(list)
    for name in concepts.filter(pl.col("tty") == "SBD")["name"]:
        by_brand[name_key(name.rpartition("[")[2])].append(identify(name))
    verdicts = defaultdict(list)
    for brand in concepts.filter(pl.col("tty") == "BN")["name"]:
        ours, products = identify(brand), [one for one in by_brand[name_key(brand)] if one.complete]
        if products and ours.kind is DrugKind.DRUG and ours.complete:
            same = any(one.ingredients == ours.ingredients for one in products)
            verdicts["same" if same else "different"].append(
                f"{brand}: {ours.name}; RxNorm {products[0].name}"
            )
    return verdicts


def report_names(title: str, counts: Counts, misses: int) -> None:
    share, outcomes = resolved_share(counts)
    print(f"{title}: {share:.2%} of the rows that name a drug resolve; {dict(outcomes.most_common())}")
    missed = [(key, rows) for key, rows in counts.most_common() if not identify(*key).complete]
    for (name, route), rows in missed[:misses]:
        print(f"    {rows:6} {name!r} {identify(name, route).leftover}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared/data")
    parser.add_argument("--misses", type=int, default=0, metavar="N", help="list up to N misses of each sort")
    options = parser.parse_args()
    data, misses = options.data, options.misses

    started = time.process_time()
    identify("warfarin 5 mg tablet")
    print(f"Loading the tables: {1000 * (time.process_time() - started):.0f} ms of CPU")
    print(f"{len(catalog.ingredients())} ingredients, {len(catalog.combinations())} combinations")

    concepts = text_table(data / "knowledge/rxnorm-prescribable/concepts.csv.gz")
    products = concepts.filter(pl.col("tty").is_in(["SCD", "SBD"]))["name"].to_list()
    started = time.process_time()
    for name in products:
        identify(name)
    print(f"Names not seen before: {len(products) / (time.process_time() - started):.0f} a second of CPU")

    report_names("MEPS fills", meps_fills(data), misses)
    report_names("MIMIC-III MAIN", mimic_rows(data / "ehr/mimic-iii-demo/PRESCRIPTIONS.csv.gz"), misses)
    report_names("MIMIC-IV MAIN", mimic_rows(data / "ehr/mimic-iv-demo/hosp/prescriptions.csv.gz"), misses)
    report_names("RxNorm products", Counter((name, None) for name in products), misses)

    verdicts = atc_agreement(data)
    sizes = {verdict: len(lines) for verdict, lines in verdicts.items()}
    print(f"ATC codes: {agreeing_share(verdicts):.2%} agree with the WHO index; {sizes}")
    for line in (verdicts["not in the index"] + verdicts["named otherwise"])[:misses]:
        print(f"    {line}")

    brands = rxnorm_agreement(data)
    print(f"Brands: {len(brands['same'])} agree with RxNorm, {len(brands['different'])} differ")
    for line in brands["different"][:misses]:
        print(f"    {line}")


if __name__ == "__main__":
    main()
