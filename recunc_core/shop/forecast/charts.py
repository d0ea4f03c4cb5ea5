"""Charts of a forecast and its record, for someone who has never heard of MAP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recunc_core.arrays import Array
from recunc_core.present.numbers import day, percent
from recunc_core.present.style import BLUE, GREY, ORANGE, RED, Chart, framed
from recunc_core.shop.forecast.intervals import ThresholdCurve
from recunc_core.shop.forecast.record import Forecast, WindowRecord
from recunc_core.shop.mailing.storage import Sent
from recunc_core.storage.runs import Run

POINTS = 200
MOST_CHARTED = 26
RANGE_COLOUR = "rgba(42, 134, 199, 0.28)"


class Prediction(NamedTuple):
    start: int
    predicted: float
    low: float
    high: float
    observed: float | None
    share: float = 1
    """Of the recipients, where the figures are a sample's."""


def window_chart(forecast: Forecast, *, is_what_if: bool) -> Chart:
    windows = [*forecast.windows, *filter(None, [forecast.upcoming])]
    rows = [Prediction(w.start, w.predicted, *w.bounds, w.observed, w.share) for w in windows]
    what_if = "What if today's stock had applied before?"
    return _expected_against_actual(
        _as_given(rows, forecast), what_if if is_what_if else "How often was it right before?"
    )


def revenue_chart(forecast: Forecast) -> Chart:
    rows = [
        Prediction(window.start, revenue.predicted, *revenue.bounds, revenue.observed, window.share)
        for window in [*forecast.windows, *filter(None, [forecast.upcoming])]
        if (revenue := window.revenue)
    ]
    question = "What will the listed items bring in?"
    return _expected_against_actual(_as_given(rows, forecast), question, "Revenue")


def _as_given(rows: list[Prediction], forecast: Forecast) -> list[Prediction]:
    """Without the coming window's range, if none can be given."""
    if forecast.gives_range:
        return rows
    return [row._replace(low=np.nan, high=np.nan) if row.observed is None else row for row in rows]


def sent_chart(records: Sequence[Sent]) -> Chart:
    def observed(sent: Sent) -> int | None:
        return sent.outcome.observed if sent.outcome and not sent.outcome.partial else None

    rows = [
        Prediction(s.start, s.predicted, *s.interval.bounds(s.predicted, s.shown), observed(s))
        for s in records[-MOST_CHARTED:]
    ]
    return _expected_against_actual(rows, "Did the forecasts that were sent come true?")


def _expected_against_actual(rows: list[Prediction], question: str, unit: str = "Hits") -> Chart:
    table, places = pd.DataFrame(rows).astype({"observed": float}), list(range(len(rows)))
    counts = ["predicted", "low", "high", "observed"]
    table[counts] = table[counts].div(table["share"], axis=0)
    scaled = " A sample's figures are scaled up to everybody." * bool(table["share"].min() < 1)
    outside = (table["observed"] < table["low"]) | (table["observed"] > table["high"])
    figure = framed("The window that starts on", unit, 340, legend_rows=1)
    figure.add_bar(
        x=places,
        y=table["high"] - table["low"],
        base=table["low"],
        customdata=table[["low", "high"]],
        marker_color=RANGE_COLOUR,
        width=0.5,
        name="90% range",
        hovertemplate="%{customdata[0]:,.0f} to %{customdata[1]:,.0f}",
    )
    line = {"symbol": "line-ew", "size": 18, "line": {"width": 3, "color": BLUE}}
    figure.add_scatter(x=places, y=table["predicted"], mode="markers", marker=line, name="Expected")
    for name, shown, colour, symbol in (
        ("Actual", ~outside, ORANGE, "circle"),
        ("Actual, outside the range", outside, RED, "x"),
    ):
        if (observed := table["observed"].where(shown)).notna().any():
            marker = {"color": colour, "size": 11, "symbol": symbol}
            figure.add_scatter(x=places, y=observed, mode="markers", marker=marker, name=name)
    labels = [
        day(start).replace(f" {pd.Timestamp(start, unit='us').year}", "")
        for start in table["start"]
    ]
    figure.update_xaxes(tickvals=places, ticktext=labels)
    figure.update_layout(yaxis_rangemode="tozero", yaxis_hoverformat=",.0f", hovermode="x unified")
    return Chart(
        question,
        figure,
        "Each range was set before its window began, and should hold its dot about nine times in "
        "ten. A range without a dot is still to come." + scaled,
    )


def depth_chart(run: Run) -> Chart:
    predicted, observed, shown = np.zeros((3, run.spec.k))
    for lists in run.judged:
        assert lists.chances is not None
        predicted += np.nansum(lists.chances, axis=0)
        observed += lists.outcomes[0].sum(axis=0)
        shown += lists.listed.sum(axis=0)
    figure = _rates_chart("Place in the list", predicted, observed, shown)
    figure.update_xaxes(dtick=1 if run.spec.k <= 20 else 10)
    return Chart(
        "How far down the list is it worth sending?",
        figure,
        "The share of recommendations at each place that were hits, in the windows tried.",
    )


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
    return Chart(
        "To which users is it worth sending?",
        figure,
        f"The likeliest fifth of the users had {best} of all hits.",
    )


def _rates_chart(axis: str, predicted: Array, observed: Array, shown: Array) -> go.Figure:
    places, shown = np.arange(1, len(shown) + 1), np.where(shown, shown, np.nan)
    figure = framed(axis, "Share that were hits", 280, legend_rows=1)
    figure.add_bar(x=places, y=observed / shown, name="Actual", marker_color=ORANGE)
    figure.add_scatter(
        x=places, y=predicted / shown, name="Expected", mode="lines+markers", line_color=BLUE
    )
    figure.update_layout(yaxis_tickformat=".1~%", yaxis_hoverformat=".2%", hovermode="x unified")
    return figure


def _some_entries(curve: ThresholdCurve, chosen: int | None) -> Array:
    count = len(curve.shown)
    spaced = np.append(np.geomspace(1, count, POINTS), np.linspace(1, count, POINTS)) - 1
    return np.unique(np.append(spaced.round().astype(int), chosen or 0))


def guarantee_chart(curve: ThresholdCurve, chosen: int | None) -> Chart:
    some = _some_entries(curve, chosen)
    figure = framed(
        "Recommendations sent, likeliest first", "Share that are hits", 320, legend_rows=1
    )
    for name, values, line in (
        ("Expected", curve.predicted / curve.shown, {"color": BLUE, "width": 3}),
        ("Can be promised", curve.guaranteed.clip(0), {"color": GREY, "dash": "dot"}),
    ):
        figure.add_scatter(x=curve.shown[some], y=values[some], mode="lines", line=line, name=name)
    if chosen is not None:
        _mark(figure, curve.shown[chosen], curve.guaranteed[chosen])
    figure.update_layout(yaxis_tickformat=".0%", yaxis_hoverformat=".1%", yaxis_rangemode="tozero")
    return Chart(
        "What precision can be promised?",
        figure,
        "Sending less raises the share of hits. The dotted line allows for a poor window.",
    )


def profit_chart(curve: ThresholdCurve, profits: Array, chosen: int | None) -> Chart:
    some = _some_entries(curve, chosen)
    figure = framed("Recommendations sent, likeliest first", "Expected value less cost", 320)
    line = {"color": BLUE, "width": 3}
    figure.add_scatter(
        x=curve.shown[some], y=profits[some], mode="lines", line=line, name="Expected"
    )
    if chosen is not None:
        _mark(figure, curve.shown[chosen], profits[chosen])
    figure.update_layout(yaxis_hoverformat=",.0f")
    return Chart(
        "How much is it worth sending?",
        figure,
        "Past the peak, a message costs more than it is expected to bring.",
    )


def _mark(figure: go.Figure, x: float, y: float) -> None:
    marker = {"color": ORANGE, "size": 14, "symbol": "diamond"}
    figure.add_scatter(x=[x], y=[y], mode="markers", marker=marker, name="What is sent")


def timeline_chart(events: pd.DataFrame, window: WindowRecord) -> Chart:
    figure = framed("Day", "Events", 240)
    counts = events.groupby(events["time"].dt.floor("D")).size()
    figure.add_bar(
        x=counts.index,
        y=counts,
        marker={"color": BLUE, "line": {"color": BLUE, "width": 2}},
        width=86_400_000,
        name="Events",
    )
    start, end = (pd.Timestamp(time, unit="us") for time in (window.start, window.end))
    figure.add_vrect(start, end, fillcolor=ORANGE, opacity=0.3, line_width=0)
    return Chart("When was this user active?", figure, "The shaded band is the forecast's window.")
