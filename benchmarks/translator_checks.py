"""Both checks on generated translations with one planted fault each, and on the correct ones.

    python benchmarks/translator_checks.py [--pairs N] [--seed N] [--show]

Faults are edits of the label's text, made without the grammar's help. Each pair gets one kind of fault,
whichever has been planted least of those that its label allows, and one of the house styles.
"""

import argparse
import re
from collections import Counter
from random import Random

from rxlucid.directions.engine import read_direction
from rxlucid.directions.translate.checks import changed_components, invented_numbers
from rxlucid.directions.translate.corpus import generate
from rxlucid.directions.translate.styles import in_style, style_names

NUMBER = r"(?<![\w.,:/])\d+(?:[.,]\d+)*(?![\w:/])"
OTHER_UNIT = {
    "tablet": "capsule",
    "capsule": "tablet",
    "mg": "mcg",
    "mcg": "mg",
    "g": "mg",
    "mL": "mg",
    "unit": "mL",
    "puff": "drop",
    "drop": "mL",
    "spray": "drop",
    "hour": "day",
    "day": "week",
    "week": "day",
    "minute": "hour",
}


def edited(pattern, replacement):
    """A fault that rewrites one match, drawn at random; None where the label has none."""

    def plant(label, random):
        matches = list(re.finditer(pattern, label))
        if not matches:
            return None
        match = random.choice(matches)
        new = replacement(match, random) if callable(replacement) else match.expand(replacement)
        return label[: match.start()] + new + label[match.end() :]

    return plant


def other_number(match, random):
    value = float(match[0].replace(",", ""))
    choices = {value * 10, value * 2, value / 2, value + 1, 1, 2, 3} - {value}
    return f"{random.choice(sorted(choices)):.10g}"


def other_unit(match, _):
    unit = OTHER_UNIT[match[1]]
    return unit + ("" if unit in ("mg", "mcg", "mL") else match[2])


def without_route(label, _):
    """Every mention goes, since a later step takes its route from an earlier one."""
    text, mentions = re.subn(r" (?:by mouth|under the skin|under the tongue|into the rectum)", "", label)
    return text if mentions else None


FAULTS = {
    "number changed": edited(NUMBER, other_number),
    "dose and frequency swapped": edited(
        r"^(\w+ )(\d+)( [^\d.]+ )(?!\2 )(\d+)(?= times| hours)(?<!to \d)", r"\1\4\3\2"
    ),
    "unit changed": edited(rf"(?<=\d )({'|'.join(OTHER_UNIT)})(s?)\b", other_unit),
    "step dropped": edited(r" (?:Then|Also) (?:[^.]|\.\d)+\.", ""),
    "ceiling dropped": edited(r" Do not (?:take|use) more than \d(?:[^.]|\.\d)+\.", ""),
    '"not" dropped': edited(r"(?<=[Dd]o) not\b", ""),
    '"as needed" dropped': edited(r" as needed", ""),
    '"as needed" added': edited(
        r"^(?!.*(?:need|may|if |when|unless))(.*?(?:times a day|once a day|daily|every \d+ hours))(?=[ .])",
        r"\1 as needed",
    ),
    "unit dropped": edited(r"(?<=\d) (?:tablet|capsule|puff|mL)s?(?= by | in| every| daily)", ""),
    "route dropped": without_route,
}


def measure(pairs, seed, show=False):
    """For each kind of text: how many there were, and how many each check flagged."""
    random, counts = Random(seed), {name: Counter() for name in ("correct", *FAULTS)}
    unreadable = 0
    for pair in generate(pairs, seed=seed):
        source = read_direction(pair.source, drug=pair.drug)
        if not source.ok:  # The pipeline gives these no label, so flagging them would prove nothing.
            unreadable += 1
            continue
        planted = {name: text for name, plant in FAULTS.items() if (text := plant(pair.target, random))}
        texts = {"correct": pair.target}
        if planted:
            rarest = min(planted, key=lambda name: counts[name]["texts"])
            texts[rarest] = planted[rarest]
        style = random.choice(style_names())
        for name, text in texts.items():
            label = in_style(text, style)
            flagged = bool(changed_components(source, read_direction(label)))
            counts[name].update(texts=1, numbers=bool(invented_numbers(source, label)), components=flagged)
            if show and flagged == (name == "correct"):
                print(f"{name}: {pair.source} [{pair.drug}] -> {label}")
    return counts, unreadable


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--pairs", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--show", action="store_true", help="print what the component check gets wrong")
    options = parser.parse_args()
    counts, unreadable = measure(options.pairs, options.seed, options.show)
    correct = counts.pop("correct")
    rows = counts | {"all faults": sum(counts.values(), Counter()), "correct translations": correct}
    print("| Translation | Count | Flagged by numbers | Flagged by components |\n| --- | --- | --- | --- |")
    for name, count in rows.items():
        shares = (f"{count[one]:,} ({count[one] / count['texts']:.1%})" for one in ("numbers", "components"))
        print(f"| {name} | {count['texts']:,} | {' | '.join(shares)} |")
    print(f"\nLeft out, since the grammar stops the source: {unreadable:,} of {options.pairs:,}.")


if __name__ == "__main__":
    main()
