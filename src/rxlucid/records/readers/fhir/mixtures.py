"""What a Medication lists among its ingredients, and leaves out of its name."""

from collections.abc import Iterator

from rxlucid.drugs.names import Drug, resolve
from rxlucid.records.readers.pipeline.drug_mapping import DrugEntry


def additives(entry: DrugEntry) -> list[DrugEntry]:
    """A bag that is named "saline" may list potassium, or something that we cannot read."""
    if not entry.parts:
        return []
    named = _ingredients(_readings(entry))
    further, unread, unlisted = [], [], set(named)
    for part in _parts_within(entry):
        readings = _readings(part)
        held = _ingredients(readings)
        unlisted -= held
        if not held <= named:
            further.append(part)
        elif readings and not (held or part.parts or any(one.complete for one in readings)):
            unread.append(part)
    # A tablet of one drug that lists one ingredient, by a bare code, holds nothing else.
    return [part._replace(route=entry.route) for part in further + unread * (len(unread) > len(unlisted))]


def _parts_within(entry: DrugEntry) -> Iterator[DrugEntry]:
    for part in entry.parts:
        yield part
        yield from _parts_within(part)


def _readings(entry: DrugEntry) -> list[Drug]:
    return [resolve(text) for text in (*entry.names, *entry.codes) if text]


def _ingredients(readings: list[Drug]) -> set[str]:
    return {name for drug in readings for name in drug.ingredients}
