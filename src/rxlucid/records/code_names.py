"""Readable names for ICD-9 and ICD-10 codes."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from rxlucid.records.codes import Code

ICD_TITLES = Path(__file__).parent / "data" / "icd_titles.parquet"


def icd_titles(codes: Sequence[Code]) -> list[str | None]:
    """Each code's official title, or that of the nearest broader code which has one."""
    wanted = {broader.value.upper() for code in codes if code.is_icd for broader in code.lineage()}
    if not wanted:
        return [None] * len(codes)
    rows = pl.scan_parquet(ICD_TITLES).filter(pl.col("code").is_in(wanted)).collect().iter_rows()
    titles = {Code(source, system, code.lower()): title for source, system, code, title in rows}
    return [next((titles[one] for one in code.lineage() if one in titles), None) for code in codes]
