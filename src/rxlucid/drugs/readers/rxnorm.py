"""RxNorm in NLM's Rich Release Format: the full release or the prescribable one."""

from pathlib import Path

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.drugs.lexicon import name_key
from rxlucid.drugs.readers.hierarchy import ingredients_by_concept
from rxlucid.drugs.readers.release import release_files, stem
from rxlucid.drugs.site_codes import Concept, padded_ndc

# The files have no header: these are the places of the fields that we use, and how many there are.
FIELDS = {
    "RXNCONSO": ({"rxcui": 0, "source": 11, "type": 12, "code": 13, "name": 14}, 18),
    "RXNREL": ({"part": 0, "whole": 4, "relation": 7, "source": 10}, 16),  # "RXCUI2 RELA RXCUI1".
    "RXNSAT": ({"rxcui": 0, "attribute": 8, "source": 9, "value": 10, "suppress": 11}, 13),
}
SYNONYM_TYPES = ("SY", "TMSY", "PSN", "ET")
DOSE_FORM_TYPES = ("DF", "DFG")
MADE_OF = ("consists_of", "contains", "form_of", "has_ingredient", "has_part", "tradename_of")


def read(path: Path) -> dict[str, Concept]:
    with release_files(path, lambda one: stem(one) in FIELDS) as files:
        if "RXNCONSO" not in files:
            fix = "Give the release's zip file, or the folder with RXNCONSO.RRF, RXNREL.RRF and RXNSAT.RRF."
            raise InputError("holds no RXNCONSO.RRF", file=path, fix=fix)
        atoms = _scan(files["RXNCONSO"]).filter(pl.col("source").is_in(["RXNORM", "ATC"])).collect()
        own = atoms.filter(
            pl.col("source") == "RXNORM", ~pl.col("type").is_in(SYNONYM_TYPES + DOSE_FORM_TYPES)
        )
        entries = _concepts(own, files.get("RXNREL"))
        coded = atoms.filter(pl.col("source") == "ATC", pl.col("code").str.len_chars() == 7)
        for rxcui, code in coded.select("rxcui", "code").unique().sort("code").iter_rows():
            if concept := entries.get(f"rxnorm:{rxcui}"):
                concept.setdefault("atc", []).append(code)
        if entries and "RXNSAT" in files:
            entries |= _ndcs(files["RXNSAT"])
    return entries


def _scan(path: Path) -> pl.LazyFrame:
    places, width = FIELDS[stem(path)]
    rows = pl.scan_csv(path, separator="|", has_header=False, quote_char=None, infer_schema=False, glob=False)
    found = len(rows.collect_schema())
    if found not in (width, width + 1):  # Each line ends with a bar.
        cause = f"has {found} fields a line, and {stem(path)}.RRF has {width}"
        raise InputError(cause, file=path, line=1, fix="Use the file as NLM released it.")
    return rows.select(pl.nth(place).alias(name) for name, place in places.items())


def _concepts(atoms: pl.DataFrame, relations: Path | None) -> dict[str, Concept]:
    rows = atoms.select("rxcui", "type", "name").drop_nulls().rows()
    brands = {rxcui for rxcui, kind, _ in rows if kind == "BN"}
    links = []
    if relations:
        wanted = _scan(relations).filter(pl.col("source") == "RXNORM", pl.col("relation").is_in(MADE_OF))
        pairs = wanted.select("whole", "part").drop_nulls().collect().iter_rows()
        # A product "has" its brand as an ingredient, but not all that is sold under that brand.
        links = [(whole, part) for whole, part in pairs if part not in brands]
    made_of = ingredients_by_concept({rxcui: name for rxcui, kind, name in rows if kind == "IN"}, links)
    entries: dict[str, Concept] = {}
    for rxcui, kind, name in rows:
        concept = entries[f"rxnorm:{rxcui}"] = Concept(name=name)
        if rxcui in made_of:
            concept["ingredients"] = made_of[rxcui]
            if kind in ("BN", "IN", "PIN"):
                entries[f"name:{name_key(name)}"] = Concept(see=f"rxnorm:{rxcui}")
    return entries


def _ndcs(path: Path) -> dict[str, Concept]:
    rows = _scan(path).filter(pl.col("attribute") == "NDC").drop_nulls(["rxcui", "value"])
    # Later rows win: current ones over suppressed ones, and RxNorm's own over a source's.
    ordered = rows.sort(pl.col("suppress") == "N", pl.col("source") == "RXNORM", maintain_order=True)
    entries = {}
    for rxcui, value in ordered.select("rxcui", "value").collect().iter_rows():
        ndc = value if value.isdigit() else padded_ndc(value)
        if ndc and len(ndc) == 11:
            entries[f"ndc:{ndc}"] = Concept(see=f"rxnorm:{rxcui}")
    return entries
