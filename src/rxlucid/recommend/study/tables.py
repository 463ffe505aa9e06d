"""The study's tables, from its runs. Every figure is a mean over seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from rxlucid.recommend.metrics import calibration_error, intervals, summarise
from rxlucid.recommend.models import WITHOUT
from rxlucid.recommend.study.runs import Run
from rxlucid.recommend.study.scoring import DRUG_GROUPS

ACCURACY = ("pr_auc", "f1", "jaccard")
TRADE_OFF = ("ddi_rate", "dscore_pr_auc", "dscore_f1", "dscore_jaccard")
LONG_HISTORY_PATIENTS = 100
AGE_BOUNDS = (18, 45, 65)


@dataclass(frozen=True)
class Results:
    runs: Sequence[Run]
    visits: pl.DataFrame  # Those of all runs, with `model` and `seed`.
    has_interactions: bool

    @classmethod
    def of(cls, runs: Sequence[Run]) -> "Results":
        parts = (
            run.visits.with_columns(model=pl.lit(run.model), seed=run.record.training.seed) for run in runs
        )
        return cls(runs, pl.concat(parts), runs[0].record.evaluation.ddi_rate is not None)

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(run.model for run in self.runs))

    @property
    def reference(self) -> str:
        """The model that the others are set against."""
        return "lucid" if "lucid" in self.models else self.models[0]

    def tables(self) -> dict[str, pl.DataFrame]:
        systems = self.visits.remove(pl.col("model").str.contains(WITHOUT))
        systems = self.visits if systems.is_empty() else systems
        tuned, is_later = systems.filter(decoding="tuned"), pl.col("position") > 0
        ablated = {name.partition(WITHOUT)[0] for name in self.models if WITHOUT in name}
        families = self.visits.filter(pl.col("model").str.split(WITHOUT).list.first().is_in(ablated))
        main = [*ACCURACY, *TRADE_OFF, "medications_per_visit"]
        sexes = pl.col("sex").replace_strict({1: "female", -1: "male"}, default="other or unknown")
        visit = pl.when(is_later).then(pl.lit("later")).otherwise(pl.lit("first"))
        tables = {
            "accuracy": self._with_spread(systems, [*main, "prescribed_ddi_rate", "prescribed_per_visit"]),
            "differences": self._differences(),
            "few_visits": self._figures(systems.filter(pl.col("history_length") < 3), ["decoding"], main),
            "missed_and_extra": self._figures(systems, ["decoding"], ["missed", "extra"]),
            "ablations": self._with_spread(families, [*ACCURACY, *TRADE_OFF]),
            "by_visit_number": self._by_visit_number(tuned),
            "first_and_later": self._figures(tuned.with_columns(visit=visit), ["visit"], ACCURACY),
            "new_and_continued": _drug_groups(tuned.filter(is_later), DRUG_GROUPS[:2]),
            "rare_drugs": _drug_groups(tuned, DRUG_GROUPS[2:]),
            "by_sex": self._figures(tuned.with_columns(sexes), ["sex"], ACCURACY),
            "by_age": self._figures(tuned.with_columns(age=_age_group()), ["age"], ACCURACY),
            **self._calibration(),
            "cost": self._cost(),
        }
        return {name: table for name, table in tables.items() if not table.is_empty()}

    def figures_of(self, visits: pl.DataFrame) -> dict[str, Any]:
        figures = summarise(visits.drop(pl.selectors.string()), self.has_interactions).model_dump()
        return figures | {"visits": figures["visits"] // max(visits["seed"].n_unique(), 1)}

    def _figures(self, visits: pl.DataFrame, by: list[str], names: Sequence[str]) -> pl.DataFrame:
        rows = []
        for labels, group in visits.sort(by, maintain_order=True).group_by(*by, "model", maintain_order=True):
            figures = self.figures_of(group)
            rows.append(
                dict(zip([*by, "model"], labels, strict=True)) | {n: figures[n] for n in ("visits", *names)}
            )
        return pl.DataFrame(rows, infer_schema_length=None)

    def _with_spread(self, visits: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
        if visits.is_empty():
            return pl.DataFrame()
        by_seed = visits.group_by("decoding", "model", "seed").agg(pl.col("jaccard").mean())
        spread = by_seed.group_by("decoding", "model").agg(jaccard_sd=pl.col("jaccard").std().round(6))
        table = self._figures(visits, ["decoding"], names).join(
            spread, ["decoding", "model"], maintain_order="left"
        )
        return table.select("decoding", "model", "visits", *ACCURACY, "jaccard_sd", *names[len(ACCURACY) :])

    def _differences(self) -> pl.DataFrame:
        """The reference less each other model on the same visits, with intervals over patients."""
        keys = ["decoding", "patient", "position"]
        means = self.visits.group_by("model", *keys).agg(pl.col(ACCURACY).mean()).sort(keys)
        rows = []
        for decoding in ("tuned", "published"):
            own = means.filter(decoding=decoding, model=self.reference)
            for model in (name for name in self.models if name != self.reference):
                gaps = own.select(ACCURACY) - means.filter(decoding=decoding, model=model).select(ACCURACY)
                bounds = intervals(gaps.with_columns(own["patient"]), has_interactions=False, seed=0)
                row: dict[str, Any] = {"decoding": decoding, "model": model}
                for name in ACCURACY:
                    low, high = bounds[name]
                    row |= {
                        name: round(gaps[name].to_numpy().mean(), 6),
                        f"{name}_low": low,
                        f"{name}_high": high,
                    }
                rows.append(row)
        return pl.DataFrame(rows)

    def _by_visit_number(self, visits: pl.DataFrame) -> pl.DataFrame:
        """The paper's Figure 3: the same patients at every point, so that it shows what history adds."""
        lengths = visits.unique("patient")["history_length"].sort(descending=True)
        longest = lengths[min(LONG_HISTORY_PATIENTS, len(lengths)) - 1]
        chosen = visits.filter(pl.col("history_length") >= longest, pl.col("position") < longest)
        numbered = chosen.with_columns(visit_number=pl.col("position") + 1)
        return self._figures(numbered, ["visit_number"], [*ACCURACY, "ddi_rate"])

    def _calibration(self) -> dict[str, pl.DataFrame]:
        errors, curve = [], []
        for model in (name for name in self.models if WITHOUT not in name):
            records = [run.record for run in self.runs if run.model == model]
            sums = {
                name: np.sum([one.calibration[name] for one in records], 0) for name in ("published", "tuned")
            }
            errors.append(
                {"model": model} | {f"error_{name}": calibration_error(sums[name]) for name in sums}
            )
            curve += [
                {
                    "model": model,
                    "stated": stated / cases,
                    "observed": seen / cases,
                    "cases": round(cases / len(records)),
                }
                for cases, stated, seen in sums["published"]
                if cases
            ]
        return {"calibration": pl.DataFrame(errors), "calibration_curve": pl.DataFrame(curve)}

    def _cost(self) -> pl.DataFrame:
        rows = [
            {
                "model": run.model,
                "parameters": run.record.parameters,
                **run.record.training.model_dump(
                    include={"epochs", "best_epoch", "train_seconds", "train_visits_per_s"}
                ),
                "predict_visits_per_s": run.record.evaluation.predict_visits_per_s,
                "peak_mb": run.record.peak_mb,
            }
            for run in self.runs
        ]
        means = pl.DataFrame(rows).group_by("model", maintain_order=True).mean()
        return means.with_columns(
            pl.exclude("model", "train_seconds").cast(pl.Float64).round().cast(pl.Int64)
        )

    def summaries(self, tables: dict[str, pl.DataFrame]) -> list[dict[str, Any]]:
        """For each model, what `evaluate` gives, and its figures under the study's two decodings."""
        summaries = []
        for model in self.models:
            evaluations = [
                run.record.evaluation.model_dump(exclude={"intervals"})
                for run in self.runs
                if run.model == model
            ]
            summary = {"model": model, "seeds": len(evaluations), **_mean(evaluations)}
            for decoding in ("published", "tuned"):
                summary[decoding] = self.figures_of(self.visits.filter(model=model, decoding=decoding))
            if model != self.reference:
                gap = tables["differences"].filter(model=model, decoding="tuned").drop("model", "decoding")
                summary["lead_of_reference"] = {"reference": self.reference, **gap.row(0, named=True)}
            summaries.append(summary)
        return summaries


def _mean(values: list[Any]) -> Any:
    if isinstance(values[0], dict):
        return {key: _mean([one[key] for one in values]) for key in values[0]}
    if None in values:
        return None
    if all(value == values[0] for value in values):
        return values[0]
    return round(sum(values) / len(values), 6 if isinstance(values[0], float) else None)


def _age_group() -> pl.Expr:
    age = pl.col("age")
    bands = (
        pl.when(age < high).then(pl.lit(f"{low}-{high - 1}")) for low, high in pairwise((0, *AGE_BOUNDS))
    )
    return pl.coalesce(
        *bands, pl.when(age.is_not_null()).then(pl.lit(f"{AGE_BOUNDS[-1]}+")), pl.lit("unknown")
    )


def _drug_groups(visits: pl.DataFrame, groups: Sequence[str]) -> pl.DataFrame:
    """Pooled over visits, since many visits have no drug of a group."""

    def of(group: str) -> pl.DataFrame:
        hits, listed, given = (pl.col(f"{group}_{count}").sum() for count in ("hits", "listed", "given"))
        return visits.group_by("model", maintain_order=True).agg(
            drugs=pl.lit(group),
            prescriptions=given // pl.col("seed").n_unique(),
            precision=hits / listed,
            recall=hits / given,
            f1=2 * hits / (listed + given),
        )

    return pl.concat(map(of, groups)).fill_nan(None).select("drugs", pl.exclude("drugs"))
