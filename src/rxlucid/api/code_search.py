"""Finding a diagnosis, procedure or drug from a few typed letters."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal

import polars as pl

from rxlucid.core.knowledge import listed, read_rows
from rxlucid.drugs import catalog
from rxlucid.drugs.allergy_text import substance_names
from rxlucid.drugs.properties import drug_classes
from rxlucid.recommend.vocabulary import Vocabulary
from rxlucid.records.code_names import ICD_TITLES
from rxlucid.records.codes import Code, Source

Kind = Literal["diagnosis", "procedure", "lab", "medication", "allergy"]
MOST_MATCHES = 12


@dataclass(frozen=True)
class Match:
    code: str  # As a record should spell it.
    name: str
    in_model: bool


class CodeSearch:
    """Every word typed must begin a word of the name or the code. What the model knows comes first."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._table = cache(self._entries)

    def find(self, kind: Kind, typed: str) -> list[Match]:
        words = re.findall(r"[a-z0-9]+", typed.lower().replace(".", ""))[:8]
        if not words:
            return []
        table, text = self._table(kind), pl.col("words")
        for word in words:
            table = table.filter(text.str.contains(f" {word}", literal=True))
        is_exact = text.str.starts_with(f" {' '.join(words)} ")
        best = table.bottom_k(MOST_MATCHES, by=[~pl.col("in_model"), ~is_exact, "order"])
        ranked = best.sort(~pl.col("in_model"), ~is_exact, "order")
        return [Match(*row) for row in ranked.select("code", "name", "in_model").iter_rows()]

    def _entries(self, kind: Kind) -> pl.DataFrame:
        if kind in ("diagnosis", "procedure"):
            table = self._icd_entries(Source(kind))
        elif kind == "lab":
            table = self._own_entries(Source.LAB)
        else:
            table = self._drug_entries(with_classes=kind == "allergy")
        # A brand is found by its own name alone, so that "warf" gives warfarin once.
        name = pl.lit("") if kind in ("medication", "allergy") else pl.col("name")
        spelled = pl.format(" {} {} ", pl.col("code").str.replace(r"^\w+:", ""), name)
        words = spelled.str.to_lowercase().str.replace_all(r"\.", "").str.replace_all(r"[^a-z0-9]+", " ")
        by_length = table.sort(spelled.str.len_chars(), "code")
        return by_length.with_columns(words=words).with_row_index("order")

    def _own_entries(self, source: Source) -> pl.DataFrame:
        """The model's codes that no table of ours holds."""
        terms = zip(self._vocabulary.terms, self._vocabulary.codes, strict=True)
        return _frame([(term.code, term.name, True) for term, code in terms if _is_own(code, source)])

    def _icd_entries(self, source: Source) -> pl.DataFrame:
        usual = self._vocabulary.usual_icd
        known = [code for code in self._vocabulary.codes if code.source is source and code.is_icd]
        headings = {code.category for code in known if code.category != code}
        known = [code for code in known if code not in headings]  # E03.9 is wanted before E03.
        systems = {usual, *(code.system for code in known)}
        titles = pl.scan_parquet(ICD_TITLES).filter(pl.col("system").is_in(systems), source=source.value)
        shape = r"^(E[089]\d\d|...)(.+)$" if usual == "icd9" else r"^(...)(.+)$"
        bare = pl.col("code").str.replace(shape, "$1.$2") if source is Source.DIAGNOSIS else pl.col("code")
        tagged = pl.format("{}:{}", "system", "code")
        entries = titles.select(
            code=pl.when(system=usual).then(bare).otherwise(tagged),
            name="title",
            in_model=tagged.is_in([f"{code.system}:{code.value.upper()}" for code in known]),
        )
        return pl.concat([entries.collect(), self._own_entries(source)])

    def _drug_entries(self, with_classes: bool) -> pl.DataFrame:
        drugs = set(self._vocabulary.drugs)
        rows = []
        for entry in (*catalog.ingredients().values(), *catalog.combinations().values()):
            name = " / ".join(entry.ingredients)
            for spelling in (name, *listed(entry.brands), *listed(entry.other_names)):
                rows.append((spelling.partition("@")[0], name, name in drugs))
        if with_classes:
            classes = read_rows(catalog.DRUG_DATA / "class_words.tsv")
            rows += [(row["class"], "a class of drugs", True) for row in classes]
            for group in drug_classes().values():
                rows += [(spelling, group.label, True) for spelling in group.other_names]
            rows += [(name, "not a drug", False) for name in substance_names()]
        return _frame(rows).unique("code", keep="first", maintain_order=True)


def _is_own(code: Code, source: Source) -> bool:
    return code.source is source and not code.is_icd


def _frame(rows: list[tuple[str, str, bool]]) -> pl.DataFrame:
    return pl.DataFrame(rows, {"code": pl.String, "name": pl.String, "in_model": pl.Boolean}, orient="row")
