"""What a lower interaction rate costs in Jaccard, on MEPS.

python benchmarks/interaction_trade_off.py MEPS_FOLDER [CHART.svg]
"""

import sys
from pathlib import Path

import altair as alt
import polars as pl

import rxlucid
from rxlucid.recommend.coded import encode
from rxlucid.recommend.tuning import Validation
from rxlucid.report.charts import as_svg


def chart(points, prescribed_rate):
    x = alt.X("rate:Q", title="Share of pairs with a major interaction", axis=alt.Axis(format="%"))
    y = alt.Y("jaccard:Q", title="Jaccard", scale=alt.Scale(zero=False))
    curve = alt.Chart(points, width=460, height=240).encode(x=x, y=y)
    names = curve.transform_filter("datum.name").mark_text(dy=14, align="left").encode(text="name:N")
    real = alt.Chart(pl.DataFrame({"rate": [prescribed_rate]})).encode(x=x)
    label = real.mark_text(text="as prescribed", align="right", dx=-5, y=230, color="#c2415a")
    return as_svg(
        curve.mark_line(point=True) + names + real.mark_rule(color="#c2415a", strokeDash=[4, 4]) + label
    )


def main(folder, output=None):
    train, valid, test = (
        rxlucid.read_cohort(Path(folder) / f"{name}.jsonl.gz") for name in ("train", "valid", "test")
    )
    recommender = rxlucid.train(train, valid=valid)
    model, default = recommender.model, rxlucid.evaluate(recommender, test)
    validation = Validation(model.network, encode(valid, model.vocabulary), model.interactions)
    rows = [{"limit": None, "name": "default", "rate": default.ddi_rate, "jaccard": default.jaccard}]
    for limit in (1, *(round(default.prescribed_ddi_rate * share, 4) for share in (0.7, 0.5, 0.3, 0.15, 0))):
        _, model.card.decoding = validation.rule(max_ddi_rate=limit)
        result = rxlucid.evaluate(recommender, test)
        name = "no limit" if limit == 1 else ""
        rows.append({"limit": float(limit), "name": name, "rate": result.ddi_rate, "jaccard": result.jaccard})
        if limit == 1:
            print(f"without the limit or the safety step: {result.before_safety_step}")
    print(f"as prescribed: {default.prescribed_ddi_rate}", *rows, sep="\n")
    if output:
        Path(output).write_text(chart(pl.DataFrame(rows), default.prescribed_ddi_rate))


if __name__ == "__main__":
    main(*sys.argv[1:])
