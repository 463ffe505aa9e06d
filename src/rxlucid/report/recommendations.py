"""The page of recommendations: each patient's timeline, drugs, reasons and alerts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from rxlucid.core.files import PathLike, require_other_file
from rxlucid.drugs.alerts import NOT_SCREENED, milder_left_out
from rxlucid.recommend.bundle import TrainedModel
from rxlucid.recommend.results import Recommendation
from rxlucid.recommend.vocabulary import Vocabulary, readable_names
from rxlucid.records.codes import VISIT_LISTS, Source, parse_code
from rxlucid.records.cohort import Cohort
from rxlucid.report.page import write_page


@dataclass(frozen=True)
class Fact:
    source: Source
    code: str
    name: str
    is_top_reason: bool


@dataclass(frozen=True)
class Case:
    record: dict[str, Any]
    timeline: list[list[Fact]]
    answer: Recommendation
    sources: dict[str, float]  # The mean of the drugs' shares, as in the paper's Figure 4.


def cases(cohort: Cohort, answers: Iterable[Recommendation], vocabulary: Vocabulary) -> Iterator[Case]:
    spellings = cohort.events.select("source", pl.col("code").cast(pl.String)).unique().rows()
    codes = [parse_code(text, Source(source), vocabulary.usual_icd) for source, text in spellings]
    names = dict(
        zip(spellings, readable_names(codes, [text for _, text in spellings], cohort.code_names), strict=True)
    )
    for record, answer in zip(cohort.to_frame().iter_rows(named=True), answers, strict=True):
        on_top = {(top.visit, top.code) for one in answer.medications for top in one.reasons[:1]}
        timeline = [
            [
                Fact(source, text, names[source, text], _is_among(on_top, number, source, text, vocabulary))
                for source, key in VISIT_LISTS.items()
                for text in visit[key]
            ]
            for number, visit in enumerate(record["visits"])
        ]
        shares = [one.sources for one in answer.medications]
        sources = {
            name: sum(one[name] for one in shares) / len(shares) for name in (shares[0] if shares else ())
        }
        yield Case(record, timeline, answer, sources)


def _is_among(reasons: set[Any], visit: int, source: Source, text: str, vocabulary: Vocabulary) -> bool:
    return any((visit, vocabulary.terms[number].code) in reasons for number in vocabulary.match(source, text))


def write_recommendations(
    path: PathLike,
    cohort: Cohort,
    answers: Iterable[Recommendation],
    model: TrainedModel,
    min_severity: str = "minor",
) -> None:
    require_other_file(path, cohort.origin)
    found = cases(cohort, answers, model.vocabulary)
    write_page(
        path,
        "recommendations.html",
        cases=found,
        count=len(cohort),
        card=model.card,
        not_screened=milder_left_out(min_severity) + NOT_SCREENED,
    )
