"""The words that exports use for sexes, statuses, lab flags, tables and columns."""

import unicodedata
from functools import cache, lru_cache
from pathlib import Path

import polars as pl

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.core.tables import column_key
from rxlucid.records.readers.pipeline.ledger import REASON_TYPE, Reason

DATA = Path(__file__).parents[2] / "data"
_LONGEST_TERM = 200  # A server must not remember megabytes of a request.


@cache
def spellings(topic: str) -> dict[str, list[str]]:
    """Each meaning's spellings, the most telling first."""
    rows = read_rows(DATA / "import_terms.tsv")
    return {row["meaning"]: listed(row["spellings"]) for row in rows if row["topic"] == topic}


def _key(text: str) -> str:
    return column_key(unicodedata.normalize("NFKC", text)) or text.strip()


@cache
def _meanings(topic: str) -> dict[str, str]:
    return {_key(spelling): meaning for meaning, words in spellings(topic).items() for spelling in words}


def meaning_of(topic: str, text: str | None) -> str | None:
    """What a word means, whatever its case, spaces and punctuation."""
    return _meaning_of(topic, text) if text and len(text) <= _LONGEST_TERM else None


@lru_cache(maxsize=2**14)
def _meaning_of(topic: str, text: str) -> str | None:
    return _meanings(topic).get(_key(text))


def meanings_of(topic: str, texts: pl.Series) -> pl.Series:
    found = {text: meaning_of(topic, text) for text in texts.drop_nulls().unique()}
    return texts.replace_strict(found, default=None, return_dtype=pl.Enum(list(spellings(topic))))


def reason_of(status: str | None) -> Reason | None:
    """Why a row with this status is not a fact, if it is not."""
    meaning = meaning_of("not a fact", status)
    return Reason(meaning) if meaning else None


def reasons_of(statuses: pl.Series) -> pl.Series:
    return meanings_of("not a fact", statuses).cast(pl.String).cast(REASON_TYPE).alias("drop")


def missing_markers() -> list[str]:
    return spellings("cell")["missing"]
