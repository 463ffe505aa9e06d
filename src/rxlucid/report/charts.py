"""The study's charts, as SVG."""

import altair as alt
import polars as pl
import vl_convert

from rxlucid.recommend.models import MODELS, WITHOUT

_NAMES = {"pr_auc": "PR-AUC", "f1": "F1", "jaccard": "Jaccard", "ddi_rate": "Interaction rate"}
_PALETTE = ("#111827", "#1f6fb2", "#2e8b57", "#d9730d", "#8e5bb5", "#c2415a", "#3fb0b8", "#a08020", "#8a94a3")


def as_svg(chart: alt.TopLevelMixin) -> str:
    styled = chart.configure_view(stroke=None).configure_axis(gridColor="#eceff3", titleFontWeight="normal")
    return vl_convert.vegalite_to_svg(styled.to_dict(), allowed_base_urls=[])


def _colour(table: pl.DataFrame) -> alt.Color:
    """A model keeps its colour from chart to chart."""
    models = table["model"].unique(maintain_order=True).to_list()
    colours = [_PALETTE[list(MODELS).index(name.partition(WITHOUT)[0]) % len(_PALETTE)] for name in models]
    return alt.Color("model:N", scale=alt.Scale(domain=models, range=colours), title=None)


def accuracy(table: pl.DataFrame) -> str:
    order = table.filter(decoding="tuned").sort("jaccard", descending=True)["model"].to_list()
    shades = alt.Scale(domain=["tuned", "published"], range=["#1f6fb2", "#b9cde0"])
    bars = alt.Chart(table.select("model", "decoding", "jaccard"), width=460, height=30 * len(order)).encode(
        x=alt.X("jaccard:Q", title="Jaccard"),
        y=alt.Y("model:N", sort=order, title=None),
        yOffset=alt.YOffset("decoding:N", sort=["tuned", "published"]),
    )
    labels = bars.mark_text(align="left", dx=3, fontSize=10).encode(text=alt.Text("jaccard:Q", format=".3f"))
    return as_svg(bars.mark_bar().encode(color=alt.Color("decoding:N", scale=shades, title=None)) + labels)


def by_visit_number(table: pl.DataFrame) -> str:
    lines = alt.Chart(table, width=250, height=230).mark_line(point=True)
    lines = lines.encode(
        x=alt.X("visit_number:O", title="Visit", axis=alt.Axis(labelAngle=0)), color=_colour(table)
    )
    shown = [name for name in ("pr_auc", "jaccard", "ddi_rate") if table[name].count()]
    return as_svg(alt.hconcat(*(lines.encode(y=alt.Y(f"{name}:Q", title=_NAMES[name])) for name in shown)))


def calibration_curve(table: pl.DataFrame) -> str:
    unit = alt.Scale(domain=[0, 1])
    axes = {
        "x": alt.X("stated:Q", scale=unit, title="Stated probability"),
        "y": alt.Y("observed:Q", scale=unit, title="Share prescribed"),
    }
    ideal = pl.DataFrame({"stated": [0, 1], "observed": [0, 1]})
    diagonal = alt.Chart(ideal).mark_line(color="#c5ccd6", strokeDash=[4, 4]).encode(**axes)
    curves = (
        alt.Chart(table, width=300, height=300).mark_line(point=True).encode(color=_colour(table), **axes)
    )
    return as_svg(diagonal + curves)
