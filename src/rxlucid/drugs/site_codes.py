"""Looking up RxNorm, NDC, OMOP and SNOMED codes, and names, in the terminologies that a site has added."""

import re
from functools import lru_cache
from typing import TypedDict

from rxlucid.drugs import store
from rxlucid.drugs.lexicon import name_key
from rxlucid.drugs.store import Fingerprint

KINDS = ("rxnorm", "omop", "ndc-atc")  # Where several know a code, the earlier has the say.
_NDC_PARTS = re.compile(r"(\d{4,6})[- ](\d{3,4})(?:[- ](\d{1,2}))?", re.ASCII)
_LONGEST_CHAIN = 4  # An OMOP id may lead to an NDC, and that to an RxCUI.


class Concept(TypedDict, total=False):
    """What is stored under `rxnorm:ID`, `ndc:11-DIGITS`, `omop:ID`, `snomed:ID` or `name:KEY`."""

    name: str
    ingredients: list[str]  # As the terminology spells them.
    atc: list[str]
    see: str  # The key of a concept that says more.


def padded_ndc(code: str) -> str | None:
    """The 11 digits of a hyphenated NDC, or the 9 of a product without its package."""
    parts = _NDC_PARTS.fullmatch(code.replace("*", "0"))  # The FDA's old listings pad with stars.
    if parts is None or int(parts[1]) > 99999:
        return None
    return f"{int(parts[1]):05}{parts[2]:0>4}" + (f"{parts[3]:0>2}" if parts[3] else "")


def find_code(system: str, code: str, added: Fingerprint) -> Concept | None:
    """All that the added tables say of a code. `added` is `store.fingerprint()`."""
    if system == "ndc":
        return _find_ndc(code, added)
    return _merged(f"{system}:{code.lstrip('0')}", added)


def find_name(name: str, added: Fingerprint) -> Concept | None:
    return _merged(f"name:{name_key(name)}", added)


@lru_cache(maxsize=1)
def _tables(added: Fingerprint) -> list[store.AddedTable]:
    return sorted(store.tables(*KINDS), key=lambda table: KINDS.index(table.kind)) if added else []


def _merged(key: str, added: Fingerprint) -> Concept | None:
    merged = Concept()
    for _ in range(_LONGEST_CHAIN):
        here = Concept()
        for table in reversed(_tables(added)):
            here |= table.get(key, {})
        following = here.pop("see", None)
        if "ingredients" in merged:
            here["ingredients"] = sorted({*merged["ingredients"], *here.get("ingredients", ())})
        merged |= here  # The standard concept has the tidier name.
        if following is None:
            break
        key = following
    return merged or None


def _find_ndc(code: str, added: Fingerprint) -> Concept | None:
    """An NDC's concept, where all the ways to read its digits that the tables know give one drug."""
    if not code.isdigit():
        readings = [padded] if (padded := padded_ndc(code)) else []
    elif len(code) == 10:  # Without hyphens, any of its three parts may be the short one.
        readings = [f"{code[:place]}0{code[place:]}" for place in (0, 5, 9)]
    else:  # A spreadsheet drops the leading zeros.
        readings = [code.zfill(11)] if int(code) and len(code) <= 11 else []
    keys = [f"ndc:{one}" for one in readings if _merged(f"ndc:{one}", added)]
    if len(code) == 9 and code.isdigit():  # It may also be a product without its package.
        keys += _packages(code, added)
    elif not keys and len(readings) == 1:
        keys = _packages(readings[0][:9], added)
    found = [concept for key in keys if (concept := _merged(key, added))]
    return found[0] if found and all(_same_drug(found[0], other) for other in found) else None


def _packages(product: str, added: Fingerprint) -> list[str]:
    return sorted({key for table in _tables(added) for key in table.load(f"ndc:{product}")})


def _same_drug(one: Concept, other: Concept) -> bool:
    return one == other or ("ingredients" in one and one["ingredients"] == other.get("ingredients"))
