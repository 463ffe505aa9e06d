"""OMOP vocabularies, as Athena releases them or as a database exports them."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from rxlucid.core.errors import InputError
from rxlucid.core.files import file_kind
from rxlucid.core.tables import open_table
from rxlucid.drugs.lexicon import name_key
from rxlucid.drugs.readers.hierarchy import ingredients_by_concept
from rxlucid.drugs.readers.release import release_files, stem
from rxlucid.drugs.site_codes import Concept

COLUMNS = {
    "CONCEPT": (
        "concept_id",
        "concept_name",
        "domain_id",
        "vocabulary_id",
        "concept_class_id",
        "concept_code",
    ),
    "CONCEPT_ANCESTOR": ("descendant_concept_id", "ancestor_concept_id"),
    "CONCEPT_RELATIONSHIP": ("concept_id_1", "concept_id_2", "relationship_id", "invalid_reason"),
    "DRUG_STRENGTH": ("drug_concept_id", "ingredient_concept_id"),
}
SYSTEMS = {"rxnorm": "rxnorm", "ndc": "ndc", "snomed": "snomed", "dm+d": "snomed"}
STANDARD_VOCABULARIES = ("rxnorm", "rxnorm extension")
NOT_DRUGS = ("dose form", "dose form group", "supplier")


def read(path: Path) -> Iterator[tuple[str, Concept]]:
    with release_files(path, lambda one: stem(one) in COLUMNS) as files:
        if "CONCEPT" not in files:
            raise InputError(
                "holds no CONCEPT table", file=path, fix="Give the folder or zip file with CONCEPT.csv."
            )
        drugs = _scan(files["CONCEPT"]).filter(
            pl.col("domain_id") == "drug", ~pl.col("concept_class_id").is_in(NOT_DRUGS)
        )
        concepts = drugs.drop("domain_id").drop_nulls(["concept_id", "concept_name"]).collect()
        standard = concepts.filter(pl.col("vocabulary_id").is_in(STANDARD_VOCABULARIES))
        ingredients = standard.filter(pl.col("concept_class_id") == "ingredient")
        names = dict(ingredients.select("concept_id", "concept_name").iter_rows())
        mapped = _related(files, "maps to", standard)
        links = [
            *_ingredient_links(files, ingredients),
            *_related(files, "brand name of", ingredients),
            *mapped,
        ]
    return _entries(concepts, ingredients_by_concept(names, links), mapped)


def _scan(path: Path) -> pl.LazyFrame:
    """The wanted columns as text: ids without the `.0` of pandas, and OMOP's own terms in lower case."""
    rows = _parquet(path) if file_kind(path) == ".parquet" else _delimited(path)
    return rows.with_columns(
        pl.col("^.*concept_id(_[12])?$").str.strip_suffix(".0"),
        pl.col(
            "^(domain_id|vocabulary_id|concept_class_id|relationship_id|invalid_reason)$"
        ).str.to_lowercase(),
    )


def _parquet(path: Path) -> pl.LazyFrame:
    return (
        pl.scan_parquet(path, glob=False)
        .rename(str.lower)
        .select(pl.col(COLUMNS[stem(path)]).cast(pl.String))
    )


def _delimited(path: Path) -> pl.LazyFrame:
    wanted = COLUMNS[stem(path)]
    with open_table(path, expect=wanted) as table:
        places = [table.require(name, fix="Use the table as OMOP defines it.") for name in wanted]
    rows = pl.scan_csv(
        path,
        separator=table.separator or ",",
        # Athena's files have tabs and no quoting, and its names hold lone quotation marks.
        quote_char=None if table.separator == "\t" else '"',
        skip_lines=table.header_line - 1,
        infer_schema=False,
        glob=False,
    )
    return rows.select(
        pl.nth(place).str.strip_chars(' "').alias(name) for name, place in zip(wanted, places, strict=True)
    )


def _ingredient_links(files: dict[str, Path], ingredients: pl.DataFrame) -> list[tuple[str, str]]:
    """Pairs of a drug and one of its ingredients. DRUG_STRENGTH has them in a tenth of the rows."""
    for table in ("DRUG_STRENGTH", "CONCEPT_ANCESTOR"):
        if table in files:
            rows = _scan(files[table]).filter(pl.nth(1).is_in(ingredients["concept_id"].implode()))
            if links := rows.drop_nulls().collect(engine="streaming").rows():
                return links
    return []


def _related(files: dict[str, Path], relationship: str, targets: pl.DataFrame) -> list[tuple[str, str]]:
    if "CONCEPT_RELATIONSHIP" not in files:
        return []
    rows = _scan(files["CONCEPT_RELATIONSHIP"]).filter(
        pl.col("relationship_id") == relationship,
        ~pl.col("invalid_reason").fill_null("").is_in(["d", "u"]),
        pl.col("concept_id_1") != pl.col("concept_id_2"),
        pl.col("concept_id_2").is_in(targets["concept_id"].implode()),
    )
    return rows.select("concept_id_1", "concept_id_2").collect(engine="streaming").rows()


def _entries(
    concepts: pl.DataFrame, made_of: dict[str, list[str]], mapped: list[tuple[str, str]]
) -> Iterator[tuple[str, Concept]]:
    """One at a time, since a full download has millions."""
    targets: dict[str, str | None] = {}
    for source, target in mapped:
        targets[source] = None if source in targets else target  # One of several would be only a part.
    for identifier, name, vocabulary, concept_class, code in concepts.iter_rows():
        key = f"omop:{identifier}"
        if vocabulary == "atc" and code:
            yield key, Concept(atc=[code])
        elif standard := targets.get(identifier):
            yield key, Concept(see=f"omop:{standard}")
        elif identifier in made_of:
            yield key, Concept(name=name, ingredients=made_of[identifier])
        else:
            yield key, Concept(name=name)
        if vocabulary in SYSTEMS and code:
            yield f"{SYSTEMS[vocabulary]}:{code}", Concept(see=key)
        is_name = vocabulary in STANDARD_VOCABULARIES and concept_class in ("ingredient", "brand name")
        if is_name and identifier in made_of:
            yield f"name:{name_key(name)}", Concept(see=key)
