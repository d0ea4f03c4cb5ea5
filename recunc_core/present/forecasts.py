"""Charts and tables of a forecast and its record, for someone who has never heard of MAP."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from recunc_core.arrays import Array
from recunc_core.evaluation.forecast import Track, WindowRecord, ratio_over_windows
from recunc_core.models.registry import MODELS
from recunc_core.present.numbers import day, percent, period, with_interval
from recunc_core.present.style import BLUE, GREY, ORANGE, RED, Chart, framed, method_name
from recunc_core.store.runs import Run, RunRecord
from recunc_core.store.sent import Sent
from recunc_core.uncertainty.cuts import Cuts

POINTS = 200
RANGE_COLOUR = "rgba(42, 134, 199, 0.28)"


class Said(NamedTuple):
    start: int
    said: float
    low: int
    high: int
    happened: int | None


def window_chart(track: Track) -> Chart:
    windows = [*track.windows, *filter(None, [track.upcoming])]
    return _said_against_happened([Said(w.start, w.said, *w.bounds, w.happened) for w in windows])


def sent_chart(records: Sequence[Sent]) -> Chart:
    def happened(sent: Sent) -> int | None:
        return sent.settlement.happened if sent.settlement and not sent.settlement.partial else None

    rows = [Said(s.start, s.said, *s.margin.bounds(s.said, s.shown), happened(s)) for s in records]
    return _said_against_happened(rows, "Did the forecasts that were sent come true?")


def _said_against_happened(
    rows: list[Said], question: str = "How often was it right before?"
) -> Chart:
    table, places = pd.DataFrame(rows).astype({"happened": float}), list(range(len(rows)))
    outside = (table["happened"] < table["low"]) | (table["happened"] > table["high"])
    figure = framed("The window that starts on", "Hits", 340, legend_rows=1)
    figure.add_bar(
        x=places,
        y=table["high"] - table["low"],
        base=table["low"],
        customdata=table[["low", "high"]],
        marker_color=RANGE_COLOUR,
        width=0.5,
        name="90% range",
        hovertemplate="%{customdata[0]:,} to %{customdata[1]:,}",
    )
    line = {"symbol": "line-ew", "size": 18, "line": {"width": 3, "color": BLUE}}
    figure.add_scatter(x=places, y=table["said"], mode="markers", marker=line, name="Said")
    for name, shown, colour, symbol in (
        ("Happened", ~outside, ORANGE, "circle"),
        ("Happened, outside the range", outside, RED, "x"),
    ):
        if (happened := table["happened"].where(shown)).notna().any():
            marker = {"color": colour, "size": 11, "symbol": symbol}
            figure.add_scatter(x=places, y=happened, mode="markers", marker=marker, name=name)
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
        "ten. A range without a dot is still to come.",
    )


def forecast_tables(record: RunRecord) -> dict[str, pd.DataFrame]:
    if not record.track:
        return {}
    return {
        "Window by window": window_table(record.track),
        "Against simple rules": rival_table(record),
        "Repeats and new items": repeat_table(record.track),
    }


def window_table(track: Track) -> pd.DataFrame:
    rows = [
        (period(w.start, w.end), w.recipients, w.shown, w.said, *w.bounds, w.happened, w.held)
        for w in track.windows
    ]
    columns = ["Window", "Recipients", "Shown", "Said", "Low", "High", "Happened", "In range"]
    return pd.DataFrame(rows, columns=columns)


def rival_table(record: RunRecord) -> pd.DataFrame:
    """The intervals resample whole windows."""
    assert record.track is not None
    own, shown = record.track.happened, record.track.shown.sum()
    rows = [(method_name(record, estimator=False), own.sum(), own.sum() / shown, "")]
    for name, hits in record.track.rivals.items():
        if name != record.spec.model:
            ratio = with_interval(ratio_over_windows(own, hits))
            rows.append((MODELS[name].label, hits.sum(), hits.sum() / shown, ratio))
    return pd.DataFrame(rows, columns=["Lists", "Hits", "Precision", "Ours ÷ theirs (95%)"])


def repeat_table(track: Track) -> pd.DataFrame:
    rows = [
        (label, part.shown, part.said, part.happened, (part.happened or 0) / part.shown)
        for label, part in zip(("Had before", "New to the user"), track.parts.values(), strict=True)
        if part.shown
    ]
    return pd.DataFrame(rows, columns=["Items", "Shown", "Said", "Happened", "Precision"])


def depth_chart(run: Run) -> Chart:
    said, happened, shown = np.zeros((3, run.spec.k))
    for listing, _ in run.past:
        assert listing.chances is not None
        assert listing.hits is not None
        said += np.nansum(listing.chances, axis=0)
        happened += listing.hits.sum(axis=0)
        shown += listing.listed.sum(axis=0)
    figure = _said_and_happened("Place in the list", said, happened, shown)
    figure.update_xaxes(dtick=1 if run.spec.k <= 20 else 10)
    return Chart(
        "How far down the list is it worth sending?",
        figure,
        "The share of recommendations at each place that were hits, in the windows tried.",
    )


def customer_chart(run: Run) -> Chart:
    said, happened, shown = np.zeros((3, 10))
    for listing, _ in run.past:
        assert listing.chances is not None
        assert listing.hits is not None
        users = np.flatnonzero(listing.listed[:, 0])
        expected = np.nansum(listing.chances[users], axis=1)
        tenths = np.argsort(np.argsort(-expected, kind="stable")) * 10 // len(users)
        said += np.bincount(tenths, expected, 10)
        happened += np.bincount(tenths, listing.hits[users].sum(axis=1), 10)
        shown += np.bincount(tenths, listing.listed[users].sum(axis=1), 10)
    figure = _said_and_happened("Tenths of the users, likeliest first", said, happened, shown)
    figure.update_xaxes(dtick=1)
    best = percent(happened[:2].sum() / max(happened.sum(), 1))
    return Chart(
        "To which users is it worth sending?",
        figure,
        f"The likeliest fifth of the users had {best} of all hits.",
    )


def _said_and_happened(axis: str, said: Array, happened: Array, shown: Array) -> go.Figure:
    places, shown = np.arange(1, len(shown) + 1), np.where(shown, shown, np.nan)
    figure = framed(axis, "Share that were hits", 280, legend_rows=1)
    figure.add_bar(x=places, y=happened / shown, name="Happened", marker_color=ORANGE)
    figure.add_scatter(x=places, y=said / shown, name="Said", mode="lines+markers", line_color=BLUE)
    figure.update_layout(yaxis_tickformat=".1~%", yaxis_hoverformat=".2%", hovermode="x unified")
    return figure


def _some_cuts(cuts: Cuts, chosen: int | None) -> Array:
    count = len(cuts.shown)
    spaced = np.append(np.geomspace(1, count, POINTS), np.linspace(1, count, POINTS)) - 1
    return np.unique(np.append(spaced.round().astype(int), chosen or 0))


def promise_chart(cuts: Cuts, chosen: int | None) -> Chart:
    some = _some_cuts(cuts, chosen)
    figure = framed(
        "Recommendations sent, likeliest first", "Share that are hits", 320, legend_rows=1
    )
    for name, values, line in (
        ("Expected", cuts.said / cuts.shown, {"color": BLUE, "width": 3}),
        ("Can be promised", cuts.assured.clip(0), {"color": GREY, "dash": "dot"}),
    ):
        figure.add_scatter(x=cuts.shown[some], y=values[some], mode="lines", line=line, name=name)
    if chosen is not None:
        _mark(figure, cuts.shown[chosen], cuts.assured[chosen])
    figure.update_layout(yaxis_tickformat=".0%", yaxis_hoverformat=".1%", yaxis_rangemode="tozero")
    return Chart(
        "What precision can be promised?",
        figure,
        "Sending less raises the share of hits. The dotted line allows for a poor window.",
    )


def profit_chart(cuts: Cuts, profits: Array, chosen: int | None) -> Chart:
    some = _some_cuts(cuts, chosen)
    figure = framed("Recommendations sent, likeliest first", "Expected value less cost", 320)
    line = {"color": BLUE, "width": 3}
    figure.add_scatter(
        x=cuts.shown[some], y=profits[some], mode="lines", line=line, name="Expected"
    )
    if chosen is not None:
        _mark(figure, cuts.shown[chosen], profits[chosen])
    figure.update_layout(yaxis_hoverformat=",.0f")
    return Chart(
        "Which cut pays best?",
        figure,
        "Past the peak, a message costs more than it is expected to bring.",
    )


def _mark(figure: go.Figure, x: float, y: float) -> None:
    marker = {"color": ORANGE, "size": 14, "symbol": "diamond"}
    figure.add_scatter(x=[x], y=[y], mode="markers", marker=marker, name="This cut")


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
