"""Adding a site's terminologies: RxNorm, an NDC to ATC map, or OMOP vocabularies.

Each reader gives (key, concept) entries for the store; site_codes.py says what they hold and looks them up.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.drugs import store
from rxlucid.drugs.site_codes import KINDS, Concept

_DATE_IN_NAME = re.compile(r"(?<!\d)(?:\d{4}[-_]\d\d[-_]\d\d|\d{8})(?!\d)")
_COUNTED = {"rxnorm": "rxcuis", "ndc": "ndcs", "omop": "concepts", "snomed": "snomed_codes", "name": "names"}


def read_terminology(kind: str, path: PathLike) -> Iterable[tuple[str, Concept]]:
    """The entries of a terminology of one of `KINDS`, from its file, folder or zip file."""
    from rxlucid.drugs.readers import ndc_atc, omop, rxnorm

    if kind not in KINDS:
        raise InputError(f"{kind!r} is not a kind of terminology", fix=f"Choose one of {', '.join(KINDS)}.")
    if not Path(path).exists():
        raise InputError("does not exist", file=path, fix="Check the path.")
    if kind == "omop":
        return omop.read(Path(path))
    read = rxnorm.read if kind == "rxnorm" else ndc_atc.read
    return read(Path(path)).items()


def add_terminology(
    kind: str, path: PathLike, name: str | None = None, version: str | None = None
) -> store.AddedTable:
    """Read a terminology and keep it, in place of any of that name, so that `resolve` knows its codes."""
    store.path_of(name or kind)  # A bad name is refused before minutes of reading.
    entries = read_terminology(kind, path)
    counts: Counter[str] = Counter()  # The store writes its details after the last entry.

    def counted() -> Iterator[tuple[str, Concept]]:
        for key, concept in entries:
            counts[_COUNTED[key.partition(":")[0]]] += 1
            yield key, concept
        if not counts:
            fix = f"Check that it is a table of the kind {kind}."
            raise InputError("holds no drug codes", file=path, fix=fix)

    dated = _DATE_IN_NAME.search(Path(path).resolve().name)
    version = version or (dated[0].replace("_", "-") if dated else "undated")
    return store.save(kind, name or kind, version, counted(), counts)
