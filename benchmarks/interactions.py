"""How far the built-in rules agree with the ONC lists and DDInter.

    python benchmarks/interactions.py ../shared/data/knowledge [--disagreements]

A third of the drugs, chosen by a hash of the name, is set aside. A pair with such a drug counts only
under "set aside", and `--disagreements` never names it.
"""

import argparse
import csv
import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from itertools import combinations
from pathlib import Path

from rxlucid.core.files import open_text
from rxlucid.drugs import store
from rxlucid.drugs.alerts import Severity, Status
from rxlucid.drugs.names import resolve
from rxlucid.drugs.screen import Screen

Pair = tuple[str, str]
MODERATE, MAJOR, CONTRAINDICATED = (Severity(name).rank for name in ("moderate", "major", "contraindicated"))


class Grader:
    def __init__(self, pairs: Iterable[Pair], show: bool) -> None:
        self.screen, self.show = Screen(), show
        names = sorted({name for pair in pairs for name in pair})
        subjects = {name: self.screen.identify(name) for name in names}
        self.ranks = self.screen.severity_matrix(names).tolist()
        self.position = {name: index for index, name in enumerate(names)}
        self.known = {name for name, one in subjects.items() if one.status is not Status.UNKNOWN}
        self.aside = {name for name, one in subjects.items() if is_set_aside(one.drug.name)}

    def rank(self, pair: Pair) -> int:
        return self.ranks[self.position[pair[0]]][self.position[pair[1]]] if self.knows(pair) else 0

    def knows(self, pair: Pair) -> bool:
        return self.known.issuperset(pair)

    def report(self, title: str, pairs: list[Pair], counts: Callable[[int], bool], wanted: bool) -> None:
        open_pairs = [pair for pair in pairs if self.aside.isdisjoint(pair)]
        set_aside = [pair for pair in pairs if not self.aside.isdisjoint(pair)]
        shares = [
            f"{sum(counts(self.rank(pair)) for pair in part) / len(part):6.1%} of {len(part):<9,}"
            for part in (pairs, open_pairs, set_aside)
        ]
        print(f"{title:<66}{''.join(shares)}")
        if self.show:
            self._print_causes([pair for pair in open_pairs if counts(self.rank(pair)) != wanted], wanted)

    def _print_causes(self, pairs: list[Pair], are_misses: bool) -> None:
        if not are_misses:
            alerts = (self.screen.interaction(*map(self.screen.identify, pair)) for pair in pairs)
            print("   ", Counter(alert.rule for alert in alerts if alert).most_common(25))
            return
        pairs = [pair for pair in pairs if self.knows(pair)]
        for _ in range(40):
            for name, count in Counter(name for pair in pairs for name in pair).most_common(1):
                partners = [other for pair in pairs if name in pair for other in pair if other != name]
                print(f"    {name} ({count}): {', '.join(partners[:: max(1, count // 8)])}")
                pairs = [pair for pair in pairs if name not in pair]


def is_set_aside(name: str) -> bool:
    return int(hashlib.sha256(name.lower().encode()).hexdigest(), 16) % 3 == 0


def ordered(one: str, other: str) -> Pair:
    return (one, other) if one < other else (other, one)


def read_onc(path: Path) -> list[Pair]:
    with open_text(path) as text:
        rows = [row for row in csv.reader(text, delimiter="$") if len(row) > 2]
    return sorted({ordered(row[0].strip(), row[2].strip()) for row in rows if row[0] != row[2]})


def read_onc_rules(path: Path) -> dict[str, list[Pair]]:
    """Each rule of the sheet is a block of rows, with a list of drugs on either side."""
    sides: dict[str, tuple[set[str], set[str]]] = {}
    block: tuple[set[str], set[str]] = (set(), set())
    with open_text(path, newline="") as text:
        for row in list(csv.reader(text))[1:]:
            if row[0].strip():
                block = sides.setdefault(row[0], (set(), set()))
            for side, cell in zip(block, (row[2], row[4]), strict=True):
                side.update(filter(None, [cell.strip()]))
    return {
        rule: [ordered(a, b) for a in one for b in other if a != b] for rule, (one, other) in sides.items()
    }


def read_ddinter(folder: Path) -> tuple[dict[Pair, str], tuple[str, ...]]:
    """The level of each pair, and the ATC groups whose drugs' pairs the files hold."""
    levels, groups = {}, []
    for path in sorted(folder.glob("ddinter_downloads_code_*")):
        groups.append(path.name.removeprefix("ddinter_downloads_code_")[0])
        with open_text(path, newline="") as text:
            levels |= {ordered(row["Drug_A"], row["Drug_B"]): row["Level"] for row in csv.DictReader(text)}
    return levels, tuple(groups)


def main(folder: Path, show: bool) -> None:
    high = read_onc(folder / "onc-high-priority" / "ONC_High_Priority_Mapped.csv")
    low = read_onc(folder / "onc-non-interruptive" / "ONC_Non_Interuptive_Mapped.csv")
    blocks = read_onc_rules(folder / "onc-high-priority" / "revised-table-2.csv")
    levels, groups = read_ddinter(folder / "ddinter")
    grader = Grader([*high, *low, *levels, *(pair for block in blocks.values() for pair in block)], show)
    majors = [pair for pair, level in levels.items() if level == "Major"]
    drugs = sorted({name for pair in levels for name in pair})
    known = [name for name in drugs if name in grader.known]
    covered = {name for name in known if any(code.startswith(groups) for code in resolve(name).atc)}
    unlisted = [
        pair for pair in combinations(known, 2) if pair not in levels and not covered.isdisjoint(pair)
    ]

    print(f"{'':<66}{'all pairs':<19}{'open drugs':<19}set aside")
    grader.report("ONC high priority: major or worse", high, lambda rank: rank >= MAJOR, True)
    grader.report("ONC non-interruptive: contraindicated", low, lambda rank: rank == CONTRAINDICATED, False)
    title = "DDInter Major, {}: moderate or worse"
    of_known = list(filter(grader.knows, majors))
    grader.report(title.format("known drugs"), of_known, lambda rank: rank >= MODERATE, True)
    grader.report("Not in DDInter: major or worse", unlisted, lambda rank: rank >= MAJOR, False)
    grader.report("Not in DDInter: moderate or worse", unlisted, lambda rank: rank >= MODERATE, False)
    grader.show = False
    grader.report(title.format("unknown drugs as misses"), majors, lambda rank: rank >= MODERATE, True)
    grader.report("DDInter Major, known drugs: major or worse", of_known, lambda rank: rank >= MAJOR, True)
    print(f"DDInter drugs that we know: {len(known):,} of {len(drugs):,}")
    print("Pairs of known drugs at major or worse in each ONC rule (rule 21, QT, lists no drugs):")
    for rule, block in blocks.items():
        if pairs := list(filter(grader.knows, block)):
            print(f"  {rule}: {sum(grader.rank(pair) >= MAJOR for pair in pairs)}/{len(pairs)}", end="")
    print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--disagreements", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as nothing_added:
        os.environ[store.FOLDER_VARIABLE] = nothing_added
        main(arguments.folder, arguments.disagreements)
