"""A forecast's figures: as JSON values, as tables, and as a chart of expected against actual."""

from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.data.times import DAY, iso
from recunc_core.errors import RecuncError
from recunc_core.present.numbers import period
from recunc_core.present.style import BLUE, ORANGE, RED, Chart, framed
from recunc_core.shop.forecast.buyers import STATUSES
from recunc_core.shop.forecast.record import Forecast, Revenue, WindowRecord
from recunc_core.storage.runs import Run

HITS = ["said", "low", "high", "happened"]
REVENUE = ["revenue.expected", "revenue.low", "revenue.high", "revenue.actual"]
RANGE_COLOUR = "rgba(42, 134, 199, 0.28)"


def forecast_figures(forecast: Forecast) -> dict[str, Any]:
    """Return the JSON values of a forecast and its record."""
    skill = dict.fromkeys(["skill", "error", "last_time_error"])
    if forecast.errors:
        ours, repeated = forecast.errors
        skill = {"skill": 1 - ours / repeated, "error": ours, "last_time_error": repeated}
    shown = max(forecast.past.shown, 1)
    upcoming = forecast.upcoming
    buyers = {
        status: {
            "users": upcoming and upcoming.buyers[status].shown,
            "expected": upcoming and upcoming.buyers[status].predicted,
            "record": past.model_dump(by_alias=True),
        }
        for status, past in forecast.buyers.items()
    }
    return {
        "windows": list(map(_window_figures, forecast.windows)),
        "unrestricted": list(map(_window_figures, forecast.unrestricted)),
        "forecast": upcoming and _window_figures(upcoming, forecast.gives_range),
        **skill,
        "buyers": buyers,
        "baselines": {name: float(h.sum() / shown) for name, h in forecast.baselines.items()},
        **{name: part.model_dump(by_alias=True) for name, part in forecast.parts.items()},
    }


def revenue_figures(revenue: Revenue, gives_range: bool) -> dict[str, float | None]:
    low, high = revenue.bounds if gives_range else (None, None)
    return {"expected": revenue.predicted, "low": low, "high": high, "actual": revenue.observed}


def forecast_tables(forecast: Forecast) -> dict[str, pd.DataFrame]:
    """Return the tables that have any rows, by title."""
    tables = {
        "Window by window": _window_table(forecast.windows),
        "Repeats and new items": _parts_table(forecast),
        "Who will buy": _status_table(forecast),
        "Revenue, window by window": _revenue_table(forecast.windows),
        "The record, with every item": _window_table(forecast.unrestricted),
    }
    return {title: table for title, table in tables.items() if len(table)}


def buyers_table(run: Run, index: IdIndex) -> pd.DataFrame:
    """Return a row for each user who has a list, under their row number. Gaps are in days."""
    if run.buyers is None:
        raise RecuncError("This run does not say who will buy. Run it again with a horizon.")
    rows = np.flatnonzero(run.lists.listed[:, 0])
    chance, last, usual_gap, status = (values[rows] for values in run.buyers)
    columns = {
        "user": index.user_ids[rows],
        "chance": chance,
        "last": last.astype("datetime64[us]").astype("datetime64[D]"),
        "usual_gap": usual_gap.astype(float).round(1),
        "status": pd.Index(STATUSES)[status],
    }
    return pd.DataFrame(columns, index=rows)


def forecast_charts(forecast: Forecast, question: str) -> list[Chart]:
    """Draw the windows' hits under the question, and any revenue. A sample's are scaled up."""
    figures = forecast_figures(forecast)
    windows = pd.json_normalize(list(filter(None, [*figures["windows"], figures["forecast"]])))
    scaled = windows.filter(HITS + REVENUE).astype(float).div(windows["share"], axis=0)
    scaled = scaled.set_index(windows["start"])
    charts = [prediction_chart(question, "Hits", scaled[HITS])]
    if forecast.current.revenue:
        revenue = scaled[REVENUE].dropna(how="all")
        charts.append(prediction_chart("What will the listed items bring in?", "Revenue", revenue))
    return charts


def prediction_chart(question: str, unit: str, table: pd.DataFrame) -> Chart:
    """Draw four columns above each window's start: expected, the range's two ends, and actual."""
    expected, low, high, actual = table.to_numpy(float, na_value=np.nan).T
    places = np.arange(len(table))
    figure = framed("The window that starts on", unit, 340, legend_rows=1)
    figure.add_bar(
        x=places,
        y=high - low,
        base=low,
        customdata=np.column_stack([low, high]),
        marker_color=RANGE_COLOUR,
        width=0.5,
        name="90% range",
        hovertemplate="%{customdata[0]:,.0f} to %{customdata[1]:,.0f}",
    )
    is_outside = (actual < low) | (actual > high)
    dash = {"symbol": "line-ew", "size": 18, "line": {"width": 3, "color": BLUE}}
    dot = {"color": np.where(is_outside, RED, ORANGE), "size": 11}
    dot["symbol"] = np.where(is_outside, "x", "circle")
    figure.add_scatter(x=places, y=expected, mode="markers", marker=dash, name="Expected")
    figure.add_scatter(x=places, y=actual, mode="markers", marker=dot, name="Actual")
    figure.update_xaxes(tickvals=places, ticktext=table.index)
    figure.update_layout(yaxis_rangemode="tozero", yaxis_hoverformat=",.0f", hovermode="x unified")
    reading = (
        "Each range was set before its window began, and should hold its dot about nine times in "
        "ten; a cross marks a miss. A window without either is still to come."
    )
    return Chart(question, figure, reading)


def _window_figures(window: WindowRecord, gives_range: bool = True) -> dict[str, Any]:
    low, high = window.bounds if gives_range else (None, None)
    counts = {"recipients", "shown", "predicted", "observed", "share"}
    figures: dict[str, Any] = {"start": iso(window.start), "end": iso(window.end)}
    figures |= window.model_dump(include=counts, by_alias=True) | {"low": low, "high": high}
    if window.outlook:
        factors = {"weekdays", "trend", "last_year", "open_share"}
        closed = [iso(date * DAY) for date in window.outlook.closed]
        figures["calendar"] = window.outlook.model_dump(include=factors) | {"closed": closed}
    if window.revenue:
        figures["revenue"] = revenue_figures(window.revenue, gives_range)
    return figures


def _window_table(windows: list[WindowRecord]) -> pd.DataFrame:
    rows = [
        (period(w.start, w.end), w.recipients, w.shown, w.predicted, *w.bounds, w.observed, w.held)
        for w in windows
    ]
    columns = ["Window", "Recipients", "Shown", "Said", "Low", "High", "Happened", "In range"]
    return pd.DataFrame(rows, columns=columns)


def _revenue_table(windows: list[WindowRecord]) -> pd.DataFrame:
    rows = []
    for window in windows:
        if revenue := window.revenue:
            dates = period(window.start, window.end)
            rows.append((dates, revenue.predicted, *revenue.bounds, revenue.observed, revenue.held))
    columns = ["Window", "Expected revenue", "From", "To", "Actual revenue", "In range"]
    return pd.DataFrame(rows, columns=columns)


def _parts_table(forecast: Forecast) -> pd.DataFrame:
    labels = {"repeats": "Had before", "new": "New to the user"}
    rows = [
        (labels[name], part.shown, part.predicted, part.observed, (part.observed or 0) / part.shown)
        for name, part in forecast.parts.items()
        if part.shown
    ]
    return pd.DataFrame(rows, columns=["Items", "Shown", "Said", "Happened", "Precision"])


def _status_table(forecast: Forecast) -> pd.DataFrame:
    rows = []
    for status, past in forecast.buyers.items():
        now = forecast.current.buyers[status]
        if now.shown or past.shown:
            rates = np.array([past.predicted, past.observed]) / (past.shown or np.nan)
            rows.append((status.capitalize(), now.shown, now.predicted, *rates))
    columns = ["Status", "Users now", "Expected buyers", "Expected, before", "Bought, before"]
    return pd.DataFrame(rows, columns=columns)
