"""The true reasons for each simulated drug, to hold a model's reasons against."""

from collections import defaultdict

import orjson

from rxlucid.records.simulation.shapes import shape_named
from rxlucid.records.simulation.tables import load_tables


def planted_causes(shape: str = "outpatient") -> dict[str, frozenset[str]]:
    """For each drug, the diagnoses and procedures that call for it, spelled as in the cohort."""
    found = shape_named(shape)
    causes: defaultdict[str, set[str]] = defaultdict(set)
    for therapy in load_tables(found.name).therapies.values():
        for drug in therapy.drugs:
            causes[drug].update(map(found.tagged, therapy.indications))
    return {drug: frozenset(causes[drug]) for drug in sorted(causes)}


def planted_earlier_drugs(shape: str = "outpatient") -> dict[str, frozenset[str]]:
    """For each drug, those whose earlier prescription causes it.

    They are the drug itself and those that it is switched from, if it treats something that lasts,
    and those that it is a step up from. A drug for acute conditions alone has none.
    """
    tables = load_tables(shape_named(shape).name)
    earlier: dict[str, set[str]] = {drug: set() for drug in tables.drugs}
    for therapy in tables.therapies.values():
        lasts = any(tables.conditions[code].persists for code in therapy.indications)
        sources = [*therapy.after, therapy.name] if lasts else therapy.after
        for drug in therapy.drugs:
            earlier[drug].update(*(tables.therapies[name].drugs for name in sources))
    return {drug: frozenset(drugs) for drug, drugs in earlier.items()}


def causes_json(shape: str) -> bytes:
    """Both kinds of cause, as one JSON object with a key for each drug."""
    earlier = planted_earlier_drugs(shape)
    causes = {
        drug: {"codes": sorted(codes), "earlier_drugs": sorted(earlier[drug])}
        for drug, codes in planted_causes(shape).items()
    }
    return orjson.dumps(causes, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
