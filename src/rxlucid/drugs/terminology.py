"""Adding a site's terminologies: RxNorm, an NDC to ATC map, or OMOP vocabularies.

Each reader gives (key, concept) entries for the store; site_codes.py says what they hold and looks them up.
"""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from rxlucid.core.errors import InputError
from rxlucid.core.files import PathLike
from rxlucid.drugs import store
from rxlucid.drugs.site_codes import KINDS, Concept

_DATE_IN_NAME = re.compile(r"(?<!\d)(?:\d{4}[-_]\d\d[-_]\d\d|\d{8})(?!\d)")
_COUNTED = {"rxnorm": "rxcuis", "ndc": "ndcs", "omop": "concepts", "snomed": "snomed_codes", "name": "names"}


def read_terminology(kind: str, path: PathLike) -> dict[str, Concept]:
    """The entries of a terminology of one of `KINDS`, from its file, folder or zip file."""
    from rxlucid.drugs.readers import ndc_atc, omop, rxnorm

    readers: dict[str, Callable[[Path], dict[str, Concept]]] = {
        "rxnorm": rxnorm.read,
        "ndc-atc": ndc_atc.read,
        "omop": omop.read,
    }
    if kind not in readers:
        raise InputError(f"{kind!r} is not a kind of terminology", fix=f"Choose one of {', '.join(KINDS)}.")
    if not Path(path).exists():
        raise InputError("does not exist", file=path, fix="Check the path.")
    entries = readers[kind](Path(path))
    if not entries:
        raise InputError(
            "holds no drug codes", file=path, fix=f"Check that it is a table of the kind {kind}."
        )
    return entries


def add_terminology(
    kind: str, path: PathLike, name: str | None = None, version: str | None = None
) -> store.AddedTable:
    """Read a terminology and keep it, in place of any of that name, so that `resolve` knows its codes."""
    store.path_of(name or kind)  # A bad name is refused before minutes of reading.
    entries = read_terminology(kind, path)
    counts = Counter(_COUNTED[key.partition(":")[0]] for key in entries)
    dated = _DATE_IN_NAME.search(Path(path).resolve().name)
    version = version or (dated[0].replace("_", "-") if dated else "undated")
    return store.save(kind, name or kind, version, sorted(entries.items()), dict(counts))
