"""Reading TWOSIDES, as published with Decagon, with the map from its compounds to ATC codes."""

import csv
from collections import Counter, defaultdict
from heapq import nsmallest

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike, open_text
from rxlucid.core.tables import open_table
from rxlucid.drugs import atc, names
from rxlucid.drugs.alerts import Severity
from rxlucid.drugs.readers.pairs import PairList
from rxlucid.drugs.subjects import ATC_KEY, drug_keys

BENCHMARK_EFFECTS = 40
_COLUMNS = ("STITCH 1", "STITCH 2", "Side Effect Name")
_EFFECTS_NAMED = 3
_ADVICE = "This is a statistical signal in adverse-event reports, not a reviewed interaction."

Effects = dict[tuple[str, str], list[str]]  # Of each pair of compounds.


def read_twosides(
    path: PathLike, drug_atc: PathLike, *, top40: bool, atc_level: int | None, severity: Severity
) -> PairList:
    """With `top40`, keep the effects that GAMENet and SafeDrug call the top 40, which are the 40 rarest."""
    pairs = PairList()
    codes = _read_codes(drug_atc)
    effects = _read_effects(path)
    counts = Counter(effect for found in effects.values() for effect in found)
    # The 40th place is a tie, and the benchmark's choice is the one that comes first in the alphabet.
    kept = set(nsmallest(BENCHMARK_EFFECTS, counts, key=lambda name: (counts[name], name))) if top40 else None
    keys = {compound: _keys(found, atc_level) for compound, found in codes.items()}
    for (one, other), found in effects.items():
        found = found if kept is None else [effect for effect in found if effect in kept]
        if not found:
            continue
        if not (keys.get(one) and keys.get(other)):
            pairs.skipped["a compound has no ATC code"] += len(found)
            continue
        pairs.keys_of.update({one: keys[one], other: keys[other]})
        for key in keys[one]:
            # The benchmark leaves out a class with itself.
            partners = [partner for partner in keys[other] if partner != key]
            pairs.add([key], partners, severity.rank, _described(found, counts), _ADVICE)
    if not pairs.entries:
        fix = "Check that --drug-atc is the map of this table's compounds."
        raise InputError("holds no pair of compounds with ATC codes", file=path, fix=fix)
    return pairs


def _read_effects(path: PathLike) -> Effects:
    effects: Effects = defaultdict(list)
    spellings: dict[str, str] = {}  # One string for each effect, not one for each of 4.6 million rows.
    with open_table(path, _COLUMNS) as table:
        first, second, effect = (table.require(name, fix="Give bio-decagon-combo.csv.") for name in _COLUMNS)
        for _, cells in table.rows:
            one, other, name = cells[first], cells[second], cells[effect]
            effects[(one, other) if one < other else (other, one)].append(spellings.setdefault(name, name))
    return effects


def _read_codes(path: PathLike) -> dict[str, list[str]]:
    """A compound and then its ATC codes on each line, with no header."""
    with open_text(path, newline="") as text:
        rows = [[cell.strip() for cell in row] for row in csv.reader(text) if row]
    return {row[0]: [code for code in row[1:] if atc.CODE_SHAPE.fullmatch(code)] for row in rows}


def _keys(codes: list[str], atc_level: int | None) -> list[str]:
    if atc_level:
        return sorted({ATC_KEY + group for code in codes if (group := atc.at_level(code, atc_level))})
    # A compound's codes include its creams and eye drops, but the reports are mostly of its usual form.
    drugs = [names.resolve(ATC_KEY + code) for code in codes]
    known = {drug.ingredients[0] for drug in drugs if len(drug.ingredients) == 1}
    return sorted({key for name in known for key in drug_keys(names.resolve(name))}) or [
        ATC_KEY + code for code in codes if atc.at_level(code, 5)
    ]


def _described(effects: list[str], counts: Counter[str]) -> str:
    named = nsmallest(_EFFECTS_NAMED, set(effects), key=lambda name: (-counts[name], name))
    more = f" and {len(effects) - len(named)} more" if len(effects) > len(named) else ""
    return f"Reported more often with the pair than with either drug: {', '.join(named).lower()}{more}."
