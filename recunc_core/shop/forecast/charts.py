"""Charts of a forecast and its record, for someone who has never heard of MAP."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recunc_core.arrays import Array
from recunc_core.present.numbers import day, percent
from recunc_core.present.style import BLUE, GREY, ORANGE, RED, Chart, framed
from recunc_core.shop.forecast.intervals import ThresholdCurve
from recunc_core.shop.forecast.record import Forecast, WindowRecord
from recunc_core.storage.runs import Run

POINTS = 200
LIKELIEST_FIRST = "Recommendations sent, likeliest first"
SOLID = {"color": BLUE, "width": 3}
RANGE_COLOUR = "rgba(42, 134, 199, 0.28)"


class Prediction(NamedTuple):
    """A window's expected figure, its range, and the actual figure once that is known."""

    start: int
    predicted: float
    low: float | None
    high: float | None
    observed: float | None
    share: float = 1
    """Of the recipients, where the figures are a sample's."""


def window_chart(forecast: Forecast, *, is_what_if: bool) -> Chart:
    rows = [
        Prediction(w.start, w.predicted, *w.bounds, w.observed, w.share)
        for w in forecast.all_windows
    ]
    question = "How often was it right before?"
    if is_what_if:
        question = "What if today's stock had applied before?"
    return prediction_chart(rows, question, gives_range=forecast.gives_range)


def revenue_chart(forecast: Forecast) -> Chart:
    rows = [
        Prediction(w.start, w.revenue.predicted, *w.revenue.bounds, w.revenue.observed, w.share)
        for w in forecast.all_windows
        if w.revenue
    ]
    question = "What will the listed items bring in?"
    return prediction_chart(rows, question, "Revenue", gives_range=forecast.gives_range)


def prediction_chart(
    rows: list[Prediction], question: str, unit: str = "Hits", *, gives_range: bool = True
) -> Chart:
    """Draw expected against actual. Without `gives_range`, a coming window shows no range."""
    table = pd.DataFrame(rows).astype(float)
    counts = ["predicted", "low", "high", "observed"]
    table[counts] = table[counts].div(table["share"], axis=0)
    if not gives_range:
        table.loc[table["observed"].isna(), ["low", "high"]] = np.nan
    figure = framed("The window that starts on", unit, 340, legend_rows=1)
    add_ranges(figure, table, "90% range", decimals=0)
    dash = {"symbol": "line-ew", "size": 18, "line": {"width": 3, "color": BLUE}}
    _add_markers(figure, table["predicted"], "Expected", dash)
    outside = (table["observed"] < table["low"]) | (table["observed"] > table["high"])
    _add_markers(figure, table["observed"].mask(outside), "Actual", {"color": ORANGE, "size": 11})
    cross = {"color": RED, "size": 11, "symbol": "x"}
    _add_markers(figure, table["observed"].where(outside), "Actual, outside the range", cross)
    labels = [re.sub(r" \d{4}", "", day(row.start)) for row in rows]
    figure.update_xaxes(tickvals=table.index, ticktext=labels)
    figure.update_layout(yaxis_rangemode="tozero")
    reading = (
        "Each range was set before its window began, and should hold its dot about nine times in "
        "ten. A range without a dot is still to come."
    )
    if (table["low"].isna() & table["observed"].notna()).any():
        reading += " A dot without a range is of a forecast that gave none."
    if table["share"].min() < 1:
        reading += " A sample's figures are scaled up to everybody."
    return Chart(question, figure, reading)


def add_ranges(figure: go.Figure, table: pd.DataFrame, name: str, decimals: int) -> None:
    """Draw a bar from each row's `low` to its `high`, above the row's index."""
    digits = f",.{decimals}f"
    figure.add_bar(
        x=table.index,
        y=table["high"] - table["low"],
        base=table["low"],
        customdata=table[["low", "high"]],
        marker_color=RANGE_COLOUR,
        width=0.5,
        name=name,
        hovertemplate=f"%{{customdata[0]:{digits}}} to %{{customdata[1]:{digits}}}",
    )
    figure.update_layout(yaxis_hoverformat=digits, hovermode="x unified")


def depth_chart(run: Run) -> Chart:
    predicted, observed, shown = np.zeros((3, run.spec.k))
    for lists in run.judged:
        assert lists.chances is not None
        predicted += np.nansum(lists.chances, axis=0)
        observed += lists.outcomes[0].sum(axis=0)
        shown += lists.listed.sum(axis=0)
    figure = _rates_chart("Place in the list", predicted, observed, shown)
    figure.update_xaxes(dtick=1 if run.spec.k <= 20 else 10)
    reading = "The share of recommendations at each place that were hits, in the windows tried."
    return Chart("How far down the list is it worth sending?", figure, reading)


def customer_chart(run: Run) -> Chart:
    predicted, observed, shown = np.zeros((3, 10))
    for lists in run.judged:
        assert lists.chances is not None
        users = np.flatnonzero(lists.listed[:, 0])
        expected = np.nansum(lists.chances[users], axis=1)
        tenths = np.argsort(np.argsort(-expected, kind="stable")) * 10 // len(users)
        predicted += np.bincount(tenths, expected, 10)
        observed += np.bincount(tenths, lists.outcomes[0][users].sum(axis=1), 10)
        shown += np.bincount(tenths, lists.listed[users].sum(axis=1), 10)
    figure = _rates_chart("Tenths of the users, likeliest first", predicted, observed, shown)
    figure.update_xaxes(dtick=1)
    best = percent(observed[:2].sum() / max(observed.sum(), 1))
    reading = f"The likeliest fifth of the users had {best} of all hits."
    return Chart("To which users is it worth sending?", figure, reading)


def guarantee_chart(curve: ThresholdCurve, chosen: int | None) -> Chart:
    figure = framed(LIKELIEST_FIRST, "Share that are hits", 320, legend_rows=1)
    _add_curve(figure, curve, curve.predicted / curve.shown, "Expected", SOLID, None)
    dotted = {"color": GREY, "dash": "dot"}
    _add_curve(figure, curve, curve.guaranteed.clip(0), "Can be guaranteed", dotted, chosen)
    figure.update_layout(yaxis_tickformat=".0%", yaxis_hoverformat=".1%", yaxis_rangemode="tozero")
    reading = "Sending less raises the share of hits. The dotted line allows for a poor window."
    return Chart("What precision can be guaranteed?", figure, reading)


def profit_chart(curve: ThresholdCurve, profits: Array, chosen: int | None) -> Chart:
    figure = framed(LIKELIEST_FIRST, "Expected value less cost", 320)
    _add_curve(figure, curve, profits, "Expected", SOLID, chosen)
    figure.update_layout(yaxis_hoverformat=",.0f")
    reading = "Past the peak, a message costs more than it is expected to bring."
    return Chart("How much is it worth sending?", figure, reading)


def timeline_chart(events: pd.DataFrame, window: WindowRecord) -> Chart:
    figure = framed("Day", "Events", 240)
    counts = events.groupby(events["time"].dt.floor("D")).size()
    outlined = {"color": BLUE, "line": {"color": BLUE, "width": 2}}
    figure.add_bar(x=counts.index, y=counts, marker=outlined, width=86_400_000, name="Events")
    start, end = (pd.Timestamp(time, unit="us") for time in (window.start, window.end))
    figure.add_vrect(start, end, fillcolor=ORANGE, opacity=0.3, line_width=0)
    return Chart("When was this user active?", figure, "The shaded band is the forecast's window.")


def _add_markers(figure: go.Figure, values: "pd.Series[float]", name: str, marker: object) -> None:
    if values.notna().any():
        figure.add_scatter(x=values.index, y=values, mode="markers", marker=marker, name=name)


def _rates_chart(axis: str, predicted: Array, observed: Array, shown: Array) -> go.Figure:
    places = np.arange(1, len(shown) + 1)
    shown = np.where(shown, shown, np.nan)
    figure = framed(axis, "Share that were hits", 280, legend_rows=1)
    figure.add_bar(x=places, y=observed / shown, name="Actual", marker_color=ORANGE)
    figure.add_scatter(
        x=places, y=predicted / shown, name="Expected", mode="lines+markers", line_color=BLUE
    )
    figure.update_layout(yaxis_tickformat=".1~%", yaxis_hoverformat=".2%", hovermode="x unified")
    return figure


def _add_curve(
    figure: go.Figure,
    curve: ThresholdCurve,
    values: Array,
    name: str,
    line: object,
    chosen: int | None,
) -> None:
    """Draw a few hundred of the curve's values, and mark the chosen one."""
    count = len(values)
    spaced = np.append(np.geomspace(1, count, POINTS), np.linspace(1, count, POINTS)) - 1
    some = np.unique(np.append(spaced.round().astype(int), chosen or 0))
    figure.add_scatter(x=curve.shown[some], y=values[some], mode="lines", line=line, name=name)
    if chosen is not None:
        point = pd.Series([values[chosen]], [curve.shown[chosen]])
        diamond = {"color": ORANGE, "size": 14, "symbol": "diamond"}
        _add_markers(figure, point, "What is sent", diamond)
