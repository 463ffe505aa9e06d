"""The codes that a model knows, and how a patient's codes are matched to them."""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from rxlucid.core.ragged import Ints
from rxlucid.drugs.atc import class_name
from rxlucid.learning.ranks import own_share
from rxlucid.recommend.drug_matching import DrugMatcher
from rxlucid.records.code_names import icd_titles
from rxlucid.records.codes import Code, Source, parse_code, usual_icd_version
from rxlucid.records.cohort import Cohort

SEXES = ("female", "male")
AGE_BAND_YEARS, AGE_BANDS = 5, 19


class Term(BaseModel):
    model_config = ConfigDict(frozen=True)

    source: Source
    code: str  # As the training cohort most often spells it.
    name: str


class Vocabulary:
    """Terms by number. Drugs come first, so a drug's number is also its column of logits."""

    def __init__(self, terms: Sequence[Term], usual_icd: str) -> None:
        self.terms, self.usual_icd = list(terms), usual_icd
        self.codes = [parse_code(term.code, term.source, usual_icd) for term in terms]
        self.drug_count = sum(term.source is Source.MEDICATION for term in terms)
        self._numbers = {code: number for number, code in enumerate(self.codes)}
        self.match = lru_cache(maxsize=2**17)(self._match)

    @classmethod
    def of(cls, cohort: Cohort, sources: Collection[Source], *, with_categories: bool) -> "Vocabulary":
        """The codes of a training cohort, and optionally the ICD categories above them."""
        spellings = _spellings(cohort)
        usual_icd = usual_icd_version(text for source, text in spellings if source == Source.DIAGNOSIS)
        spelled: dict[Code, str] = {}
        for source, text in spellings:
            if source in sources:
                spelled.setdefault(parse_code(text, Source(source), usual_icd), text)
        if with_categories:
            for code, text in sorted(spelled.items()):
                tagged = (
                    ":" in text or parse_code(code.category.value, code.source, usual_icd) != code.category
                )
                spelled.setdefault(code.category, f"{code.system}:" * tagged + code.category.value.upper())
        codes = sorted(spelled, key=lambda code: (code.source is not Source.MEDICATION, code))
        texts = [spelled[code] for code in codes]
        names = readable_names(codes, texts, ChainMap(*own_share().gather_json(dict(cohort.code_names))))
        terms = [Term(source=c.source, code=t, name=n) for c, t, n in zip(codes, texts, names, strict=True)]
        return cls([*terms, *(_demographic_terms() if Source.DEMOGRAPHICS in sources else ())], usual_icd)

    def __len__(self) -> int:
        return len(self.terms)

    def forget_matches(self) -> None:
        """A site's terminology changes what a name stands for."""
        self.match.cache_clear()
        vars(self).pop("_drug_matcher", None)

    def has(self, source: Source) -> bool:
        return any(term.source is source for term in self.terms)

    @property
    def drugs(self) -> list[str]:
        return [term.code for term in self.terms[: self.drug_count]]

    @cached_property
    def drug_numbers(self) -> Mapping[str, int]:
        return {text: number for number, text in enumerate(self.drugs)}

    @cached_property
    def sources(self) -> Ints:
        """Each term's source, as a position in Source."""
        return np.array([list(Source).index(term.source) for term in self.terms], dtype=np.int64)

    @cached_property
    def categories(self) -> Ints:
        """The number of each term's ICD category, or its own where it has none."""
        return np.array([self._numbers.get(code.category, own) for own, code in enumerate(self.codes)])

    @cached_property
    def first_demographic(self) -> int:
        """The sexes and then the age bands close the vocabulary."""
        return sum(term.source is not Source.DEMOGRAPHICS for term in self.terms)

    def _match(self, source: Source, text: str) -> tuple[int, ...]:
        """The terms that a code stands for: itself, a broader ICD code, or a drug's ingredients or class."""
        code = parse_code(text, source, self.usual_icd)
        for broader in code.stand_ins():
            if broader in self._numbers:
                return (self._numbers[broader],)
        alike = [
            other for other in self._by_value[source].get(code.value, ()) if "" in (code.system, other.system)
        ]
        if len(alike) == 1:
            return (self._numbers[alike[0]],)
        return self._drug_matcher.match(text) if source is Source.MEDICATION else ()

    @cached_property
    def _by_value(self) -> dict[Source, dict[str, list[Code]]]:
        found: dict[Source, dict[str, list[Code]]] = defaultdict(dict)
        for code in self.codes:
            found[code.source].setdefault(code.value, []).append(code)
        return found

    @cached_property
    def _drug_matcher(self) -> DrugMatcher:
        return DrugMatcher(self.drugs)


def _spellings(cohort: Cohort) -> list[tuple[str, str]]:
    """Each source and text among the patients of every rank, the commonest first."""
    counts = pl.concat(part.events.group_by("source", "code").len() for part in cohort.parts())
    everyones: Counter[tuple[str, str]] = Counter()
    for rows in own_share().gather_json(counts.group_by("source", "code").sum().rows()):
        everyones.update({(source, text): count for source, text, count in rows})
    return sorted(everyones, key=lambda spelling: (-everyones[spelling], spelling[1]))


def readable_names(codes: Sequence[Code], texts: Sequence[str], own_names: Mapping[str, str]) -> list[str]:
    """An ICD title, an ATC class name or the cohort's own name for each code; else the code as written."""
    return [
        title or (code.system == "atc" and class_name(code.value.upper())) or own_names.get(text, text)
        for code, text, title in zip(codes, texts, icd_titles(codes), strict=True)
    ]


def _demographic_terms() -> Iterator[Term]:
    for sex in SEXES:
        yield Term(source=Source.DEMOGRAPHICS, code=f"sex:{sex}", name=sex.capitalize())
    for band in range(AGE_BANDS):
        low = band * AGE_BAND_YEARS
        span = f"{low}+" if band == AGE_BANDS - 1 else f"{low}-{low + AGE_BAND_YEARS - 1}"
        yield Term(source=Source.DEMOGRAPHICS, code=f"age:{span}", name=f"Age {span}")
