"""How often the shipped translator's own text is accepted, on a file with one direction a line.

    python benchmarks/translator_real.py DIRECTIONS.txt [--show]

--show prints each direction with the network's unchecked text and the final label, for grading.
"""

import argparse
from pathlib import Path

from rxlucid.api import translator
from rxlucid.directions.translate.evaluation import Trial


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directions", type=Path)
    parser.add_argument("--show", action="store_true")
    options = parser.parse_args()
    lines = options.directions.read_text(encoding="utf-8").splitlines()
    trial = Trial(translator.load(), [translator.Pair(line, "") for line in lines])
    outcomes = [result.engine if result.ok else "review" for result in trial.results]
    if options.show:
        rows = zip(lines, trial.outputs, outcomes, trial.results, strict=True)
        for number, (line, output, outcome, result) in enumerate(rows, start=1):
            label = result.text or result.suggestion or ""
            print(number, outcome, line, output, "same" if label == output else label, sep="\t")
    names = {"model": "the translator's label", "rules": "backed off to the grammar", "review": "review"}
    for outcome, name in names.items():
        print(
            f"{name}: {outcomes.count(outcome)} of {len(lines)} ({outcomes.count(outcome) / len(lines):.1%})"
        )


if __name__ == "__main__":
    main()
