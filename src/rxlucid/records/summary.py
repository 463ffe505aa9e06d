"""What a cohort holds: the figures of the paper's Table 2, the commonest codes, and what was dropped."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from rxlucid.drugs.atc import class_name
from rxlucid.records.code_names import icd_titles
from rxlucid.records.codes import VISIT_LISTS, Source, parse_code, usual_icd_version
from rxlucid.records.cohort import Cohort
from rxlucid.records.readers.pipeline.ledger import ImportSummary, saved_summary
from rxlucid.records.readers.pipeline.pairs import counted_pairs

_MOST_BARS = 24


@dataclass(frozen=True)
class CommonCode:
    code: str
    name: str | None
    visits: int


@dataclass(frozen=True)
class Bar:
    label: str
    count: int


@dataclass(frozen=True)
class ListFigures:
    """Of one of a visit's lists. The mean is over all visits, those with none too."""

    distinct: int
    mean_per_visit: float
    max_per_visit: int
    visits_with_any: int
    commonest: list[CommonCode]
    per_visit: list[Bar]


@dataclass(frozen=True)
class Description:
    patients: int
    visits: int
    mean_visits_per_patient: float
    max_visits_per_patient: int
    first_date: str | None
    last_date: str | None
    sexes: dict[str, int]
    allergies_known: int  # Patients with a list, even an empty one.
    active_medications_known: int
    simulated: bool
    lists: dict[str, ListFigures]
    visits_per_patient: list[Bar]
    ages: list[Bar]
    imported: ImportSummary | None

    def table_two(self) -> list[tuple[str, str]]:
        """The paper's rows in its order, and those for labs where there are any."""
        lists = {key: figures for key, figures in self.lists.items() if figures.distinct or key != "labs"}
        return [
            ("Patients", f"{self.patients:,}"),
            ("Visits", f"{self.visits:,}"),
            *((f"Distinct {key}", f"{figures.distinct:,}") for key, figures in lists.items()),
            ("Mean visits a patient", f"{self.mean_visits_per_patient:.2f}"),
            *((f"Mean {key} a visit", f"{figures.mean_per_visit:.2f}") for key, figures in lists.items()),
            *((f"Most {key} in a visit", f"{figures.max_per_visit:,}") for key, figures in lists.items()),
        ]

    def to_dict(self) -> dict[str, Any]:
        fields = asdict(replace(self, imported=None))
        lists: dict[str, Any] = fields.pop("lists")
        return fields | lists | {"imported": self.imported and self.imported.to_dict()}


def describe_cohort(cohort: Cohort, top: int, imported: ImportSummary | None = None) -> Description:
    visit_counts = np.diff(cohort.visit_offsets)
    dates = cohort.visits["date"].drop_nulls().dt.date()
    decades = np.bincount((cohort.visits["age"].drop_nulls() // 10).cast(pl.Int64).to_numpy())
    return Description(
        patients=len(cohort),
        visits=len(cohort.visits),
        mean_visits_per_patient=len(cohort.visits) / max(1, len(cohort)),
        max_visits_per_patient=int(visit_counts.max(initial=0)),
        first_date=str(dates.min()) if len(dates) else None,
        last_date=str(dates.max()) if len(dates) else None,
        sexes=dict(
            sorted(cohort.patients["sex"].cast(pl.String).fill_null("unknown").value_counts().iter_rows())
        ),
        allergies_known=cohort.patients["allergies"].count(),
        active_medications_known=cohort.patients["active_medications"].count(),
        simulated=cohort.is_simulated,
        lists={
            key: _figures(cohort, cohort.events.filter(source=source.value), source, top)
            for source, key in VISIT_LISTS.items()
        },
        visits_per_patient=_histogram(visit_counts),
        ages=[Bar(f"{10 * decade}–{10 * decade + 9}", int(count)) for decade, count in enumerate(decades)],
        imported=imported or saved_summary(cohort),
    )


def _figures(cohort: Cohort, events: pl.DataFrame, source: Source, top: int) -> ListFigures:
    spellings = _by_frequency(events)["code"].to_list()
    usual_icd = usual_icd_version(spellings) if source is Source.DIAGNOSIS else "icd10"
    code_of = {text: parse_code(text, source, usual_icd) for text in spellings}
    usual_spelling = {code: text for text, code in reversed(code_of.items())}
    if len(usual_spelling) < len(spellings):
        respelled = {text: usual_spelling[code] for text, code in code_of.items()}
        events = events.with_columns(pl.col("code").replace_strict(respelled, return_dtype=pl.Categorical))
    pairs = counted_pairs(events.select("visit", pl.col("code").to_physical()), "visit", "code")
    events = pairs.with_columns(pl.col("code").cat.to(events["code"].dtype))
    sizes = np.bincount(events["visit"].to_numpy(), minlength=len(cohort.visits))
    counts = _by_frequency(events)
    codes = [code_of[text] for text in counts["code"][:top]]
    commonest = []
    for (text, visits), code, title in zip(counts[:top].iter_rows(), codes, icd_titles(codes), strict=True):
        name = class_name(code.value.upper()) if code.system == "atc" else title
        commonest.append(CommonCode(text, cohort.code_names.get(text, name), visits))
    return ListFigures(
        distinct=len(counts),
        mean_per_visit=len(events) / max(1, len(sizes)),
        max_per_visit=int(sizes.max(initial=0)),
        visits_with_any=int(np.count_nonzero(sizes)),
        commonest=commonest,
        per_visit=_histogram(sizes),
    )


def _by_frequency(events: pl.DataFrame) -> pl.DataFrame:
    return (
        events.group_by("code").len().cast({"code": pl.String}).sort("len", "code", descending=[True, False])
    )


def _histogram(values: np.ndarray[Any, Any]) -> list[Bar]:
    """Bars of equal width. A long tail goes in the last, so that one outlier does not flatten the rest."""
    if not len(values):
        return []
    least, most = int(values.min()), int(values.max())
    reach = most if most - least < _MOST_BARS else int(np.quantile(values, 0.95, method="lower"))
    width = (reach - least) // _MOST_BARS + 1
    last = (reach - least) // width + 1
    bars = []
    for place, count in enumerate(np.bincount(np.minimum((values - least) // width, last))):
        start = least + place * width
        label = f"{start}+" if place == last else f"{start}" if width == 1 else f"{start}–{start + width - 1}"
        bars.append(Bar(label, int(count)))
    return bars
