"""Real codes that fill out a hospital record and cause no drug: a few common ones, then many rare ones."""

import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import polars as pl

from rxlucid.core.knowledge import read_rows
from rxlucid.records.code_names import ICD_TITLES
from rxlucid.records.codes import Code, Source, parse_code
from rxlucid.records.simulation.people import OLDEST, YOUNGEST, Flags, Indices
from rxlucid.records.simulation.shapes import shape_named
from rxlucid.records.simulation.tables import DATA, age_range, load_tables

ZIPF_OFFSET = 25  # Flattens the head, so that the first codes of the tail stay rarer than the main ones.
USUAL_TITLE_LENGTH = 40


@dataclass(frozen=True)
class LongTail:
    """Codes, the commonest first, and whom each suits."""

    codes: list[str]
    suits_sex: Flags  # [female, code]
    youngest: Indices
    oldest: Indices

    def draw(self, female: Flags, age: Indices, rng: np.random.Generator) -> Indices:
        """One code for each person, which suits their sex and age."""
        weights = 1 / (np.arange(len(self.codes)) + ZIPF_OFFSET)
        drawn = np.empty(len(age), dtype=np.int64)
        waiting = np.arange(len(age))
        while len(waiting):
            code = drawn[waiting] = rng.choice(len(weights), len(waiting), p=weights / weights.sum())
            suits_age = (self.youngest[code] <= age[waiting]) & (age[waiting] <= self.oldest[code])
            waiting = waiting[~(suits_age & self.suits_sex[female[waiting].astype(np.int64), code])]
        return drawn


@cache
def load_long_tail(shape_name: str, source: Source) -> LongTail:
    """As many codes as bring the shape's vocabulary to its size; the same ones whatever the seed."""
    shape = shape_named(shape_name)
    core = [code for code, one in load_tables(shape_name).conditions.items() if one.source is source]
    common = [row["code"] for row in read_rows(DATA / "long_tail_common.tsv") if row["source"] == source]
    core, common = (
        [parse_code(shape.tagged(code), source).value.upper() for code in codes] for codes in (core, common)
    )
    titles = pl.read_parquet(ICD_TITLES).filter(source=source.value, system=shape.system)
    code = pl.col("code")
    is_common, is_heading = code.is_in(common), code.is_in(titles["code"].str.head(-1).implode())
    # A near twin of a core code would look like a cause, yet bring no drug.
    is_twin = code.str.head(3).is_in({one[:3] for one in core})
    candidates = _with_suitability(titles, source).filter(
        is_common | (pl.col("weight").is_not_null() & ~is_twin & ~is_heading), pl.col("sex") != "nobody"
    )
    # A checksum stands in for a random draw, so one changed row does not reshuffle the others.
    luck = pl.Series([zlib.crc32(one.encode()) + 1 for one in candidates["code"]]) / 2**32
    # Long titles mark the finely specified codes, which are seldom used.
    plainness = (USUAL_TITLE_LENGTH / pl.col("title").str.len_chars()).clip(upper_bound=1) ** 2
    wait = -pl.lit(luck).log() / (pl.col("weight").fill_null(1) * plainness)
    chosen = candidates.sort(~is_common, wait, code).head(shape.tails[source].codes - len(core))
    return LongTail(
        codes=[_dotted(Code(source, shape.system, one.lower())) for one in chosen["code"]],
        suits_sex=np.array([(chosen["sex"] != other).to_numpy() for other in ("female", "male")]),
        youngest=chosen["youngest"].fill_null(YOUNGEST).to_numpy(),
        oldest=chosen["oldest"].fill_null(OLDEST).to_numpy(),
    )


def _with_suitability(titles: pl.DataFrame, source: Source) -> pl.DataFrame:
    """Add the weight and ages of each code's chapter, if it is listed, and the sex that the code needs."""
    chapters = []
    for row in read_rows(DATA / "long_tail.tsv"):
        if row["source"] == source:
            category = pl.col("code").str.head(len(row["first"]))
            youngest, oldest = age_range(row["ages"])
            chapters.append(
                titles.filter(category.is_between(pl.lit(row["first"]), pl.lit(row["last"]))).select(
                    "code",
                    sex=pl.lit(row["sex"]),
                    weight=float(row["weight"]),
                    youngest=youngest,
                    oldest=oldest,
                )
            )
    sex = pl.col("sex")
    titles = titles.join(pl.concat(chapters), "code", "left", maintain_order="left").with_columns(
        sex.fill_null("")
    )
    for row in read_rows(DATA / "long_tail_words.tsv"):
        named = pl.col("title").str.to_lowercase().str.contains(row["pattern"])
        suits = pl.when(sex.is_in(["", row["suits"]])).then(pl.lit(row["suits"])).otherwise(pl.lit("nobody"))
        titles = titles.with_columns(sex=pl.when(named).then(suits).otherwise(sex))
    return titles


def _dotted(code: Code) -> str:
    category, detail = code.value[: code.category_length], code.value[code.category_length :]
    return f"{category}.{detail}".rstrip(".").upper()
