"""Charts of what abstaining and re-ranking buy and cost."""

from collections.abc import Mapping

import plotly.graph_objects as go

from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.style import BLUE, GREY, ORANGE, Chart, framed
from recunc_core.present.words import map_label
from recunc_core.selection.learn_then_test import Threshold, ThresholdCounts
from recunc_core.store.runs import RunRecord


def precision_against_coverage(
    counts: ThresholdCounts, wanted: float | None = None, threshold: Threshold | None = None
) -> Chart:
    curve = counts.curve()
    figure = framed("Recommendations shown (coverage)", "Shown that were hits (precision)", 360, 1)
    hover = "showing %{x:.0%}: %{y:.1%} hits<extra></extra>"
    figure.add_scatter(
        x=curve["coverage"],
        y=curve["precision"],
        mode="lines",
        line={"color": BLUE, "width": 3},
        name="Everybody who was scored",
        hovertemplate=hover,
    )
    if wanted:
        line = {"color": GREY, "dash": "dot"}
        figure.add_scatter(x=[0, 1], y=[wanted] * 2, mode="lines", line=line, name="Wanted")
    if threshold:
        figure.add_scatter(
            x=[threshold.coverage],
            y=[threshold.precision],
            mode="markers",
            marker={"color": ORANGE, "size": 14, "symbol": "diamond"},
            name="The threshold, tested afresh",
            hovertemplate=hover,
        )
    figure.update_layout(xaxis_tickformat=".0%", yaxis_tickformat=".0%", yaxis_rangemode="tozero")
    return Chart(
        "How much does precision gain when the uncertain are left out?",
        figure,
        "At the right edge everything is shown. Moving left withholds the most uncertain first.",
    )


def _by_appetite(values: Mapping[float, float], chosen: float, axis: str, form: str) -> go.Figure:
    """One measure at each position of the slider."""
    figure = framed("Appetite for uncertainty", axis, 240)
    figure.add_scatter(
        x=list(values),
        y=list(values.values()),
        mode="lines+markers",
        line_color=BLUE,
        marker={
            "color": [ORANGE if appetite == chosen else BLUE for appetite in values],
            "size": [15 if appetite == chosen else 6 for appetite in values],
            "opacity": 1,
        },
        hovertemplate=f"%{{y:{form}}}<extra></extra>",
    )
    figure.update_xaxes(tickvals=[-1, 0, 1], ticktext=["Safe", "", "Adventurous"], tickangle=0)
    figure.update_xaxes(ticklabeloverflow="allow")
    figure.update_layout(yaxis_tickformat=form, margin_r=40)
    return figure


def appetite_effects(record: RunRecord, chosen: float, variant: APVariant) -> list[Chart]:
    tradeoffs = record.tradeoffs
    measures = [
        (
            "How accurate?",
            map_label(variant, record.spec.k),
            ".3f",
            [t.map[variant] for t in tradeoffs],
        ),
        ("How novel?", "Bits; higher is less popular", ".2f", [t.novelty for t in tradeoffs]),
        ("How varied?", "Catalogue coverage", ".1%", [t.coverage for t in tradeoffs]),
    ]
    charts = []
    for question, axis, form, values in measures:
        by_appetite = dict(zip((t.appetite for t in tradeoffs), values, strict=True))
        now, usual = by_appetite[chosen], by_appetite[0]
        reading = f"{now:{form}} at this position, against {usual:{form}} as ranked."
        charts.append(Chart(question, _by_appetite(by_appetite, chosen, axis, form), reading))
    return charts
