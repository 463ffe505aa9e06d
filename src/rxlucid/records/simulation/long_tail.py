"""Rare real codes that fill out a hospital record and cause no drug."""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl
from numpy.typing import NDArray

from rxlucid.core.knowledge import read_rows
from rxlucid.records.code_names import ICD_TITLES
from rxlucid.records.codes import Code, Source, parse_code
from rxlucid.records.simulation.people import Flags, Indices
from rxlucid.records.simulation.shapes import shape_named
from rxlucid.records.simulation.tables import DATA, load_tables

ZIPF_OFFSET = 40  # Flattens the head, so that no code of the tail is as common as a core one.


@dataclass(frozen=True)
class LongTail:
    codes: list[str]  # Dotted, the commonest first.
    chances: NDArray[np.float64]  # [female, code]

    def draw(self, female: Flags, rng: np.random.Generator) -> Indices:
        """One code for each flag, which suits that sex."""
        drawn = np.empty(len(female), dtype=np.int64)
        for is_female, chances in enumerate(self.chances):
            these = female == is_female
            drawn[these] = rng.choice(len(chances), int(these.sum()), p=chances)
        return drawn


@cache
def load_long_tail(shape_name: str, source: Source) -> LongTail:
    """As many codes as bring the shape's vocabulary to its size; the same ones whatever the seed."""
    shape = shape_named(shape_name)
    core = [
        parse_code(shape.tagged(code), source)
        for code, condition in load_tables(shape_name).conditions.items()
        if condition.source is source
    ]
    candidates = _candidates(source, shape.system, core)
    # A checksum stands in for a random draw, so one changed row does not reshuffle the others.
    luck = np.array([zlib.crc32(code.encode()) + 1 for code in candidates["code"]]) / 2**32
    chosen = (
        candidates.with_columns(wait=-pl.Series(np.log(luck)) / pl.col("weight"))
        .sort("wait", "code")
        .head(shape.tails[source].codes - len(core))
    )
    suits = np.array([(chosen["sex"] != other).to_numpy() for other in ("female", "male")])
    weights = suits / (np.arange(len(chosen)) + ZIPF_OFFSET)
    codes = [_dotted(Code(source, shape.system, code.lower())) for code in chosen["code"]]
    return LongTail(codes, weights / weights.sum(axis=1, keepdims=True))


def _candidates(source: Source, system: str, core: list[Code]) -> pl.DataFrame:
    """Billable codes for adults in the listed chapters, with the sex that each needs and its weight."""
    titles = pl.read_parquet(ICD_TITLES).filter(source=source.value, system=system)
    code, title = pl.col("code"), pl.col("title").str.to_lowercase()
    chapters = [
        titles.filter(
            code.str.head(len(row["first"])).is_between(pl.lit(row["first"]), pl.lit(row["last"]))
        ).with_columns(sex=pl.lit(row["sex"]), weight=pl.lit(float(row["weight"])))
        for row in read_rows(DATA / "long_tail.tsv")
        if row["source"] == source
    ]
    sex = pl.col("sex")
    for row in read_rows(DATA / "long_tail_words.tsv"):
        clashes = ~sex.is_in(["", row["suits"]])
        named = pl.when(clashes).then(pl.lit("nobody")).otherwise(pl.lit(row["suits"]))
        sex = pl.when(title.str.contains(row["pattern"])).then(named).otherwise(sex)
    # A near twin of a core code would look like a cause, yet bring no drug.
    twins = {one.value[:3].upper() for one in core}
    headings = titles["code"].str.head(-1).implode()
    return (
        pl.concat(chapters)
        .with_columns(sex=sex)
        .filter(pl.col("sex") != "nobody", ~code.str.head(3).is_in(twins), ~code.is_in(headings))
    )


def _dotted(code: Code) -> str:
    category, detail = code.value[: code.category_length], code.value[code.category_length :]
    return f"{category}.{detail}".rstrip(".").upper()
