"""Sentences and tables on a forecast's outlook, its buyers and its revenue."""

from typing import Any

import numpy as np
import pandas as pd

from recunc_core.data.ids import IdIndex
from recunc_core.data.times import ranges_of
from recunc_core.errors import RecuncError
from recunc_core.present.numbers import amount, counted, percent, period, roughly, series
from recunc_core.shop.forecast.buyers import LAPSING, QUIET, STATUSES
from recunc_core.shop.forecast.record import Count, Forecast, Outlook, Revenue
from recunc_core.storage.runs import Run

NOTICEABLE = 0.03
MOST_PERIODS = 3
CURRENCY = "in the currency of the data's prices"
STATUS_NOTE = (
    "New: one purchase, lately. Due: their usual gap ends before the window does. Lapsing: away "
    f"for over {LAPSING} usual gaps, and quiet: over {QUIET}. A gap counts as at least one horizon."
)
PUBLIC_KEYS = {"predicted": "said", "observed": "happened", "controls": "held_out"}


def outlook_sentences(outlook: Outlook) -> list[str]:
    """Say how busy the window should be, and why."""
    factors = {
        "the weekdays and hours that it covers": outlook.weekdays,
        "how this time went last year": outlook.last_year,
        "the recent trend": outlook.trend,
        "closed days": outlook.open_share,
    }
    causes = [
        f"{cause} ({_change(factor)})"
        for cause, factor in sorted(factors.items(), key=lambda each: -abs(each[1] - 1))
        if abs(factor - 1) >= NOTICEABLE
    ]
    if not causes:
        return ["It should be about as busy as the last weeks."]
    change = outlook.visits / outlook.usual - 1
    how = "about as busy as"
    if abs(change) >= NOTICEABLE:
        how = f"{percent(round(abs(change), 2))} {'busier' if change > 0 else 'quieter'} than"
    sentences = [f"It should be {how} the last weeks, because of {series(causes)}."]
    if 1 - outlook.open_share >= NOTICEABLE:
        sentences.append(_closure(outlook))
    return sentences


def skill_sentence(forecast: Forecast) -> str:
    if not forecast.errors:
        return "There are too few windows to compare it with expecting the same as last time."
    ours, repeated = forecast.errors
    errors = (
        f"A window's total was off by {percent(ours)} on average. Expecting the same as last "
        f"time would have been off by {percent(repeated)}"
    )
    return f"{errors}." if ours < repeated else f"{errors}, so ours has shown no skill here."


def most_likely(forecast: Forecast, ends: str) -> str:
    """Return the clause that gives the coming window's range, or says that there is none."""
    return f"and most likely {ends}" if forecast.gives_range else "though no range can be given"


def buyers_sentence(forecast: Forecast) -> str:
    past = Count.total(forecast.buyers.values())
    record = (
        f"In the windows tried, {amount(past.predicted)} buyers were expected and there were "
        f"{past.observed:,}."
    )
    if not forecast.upcoming:
        return record
    coming = Count.total(forecast.upcoming.buyers.values())
    return (
        f"About {amount(coming.predicted)} of the {counted(coming.shown, 'recipient')} should buy "
        f"something, listed or not. {record}"
    )


def status_table(forecast: Forecast) -> pd.DataFrame:
    rows = []
    for status, past in forecast.buyers.items():
        now = forecast.current.buyers[status]
        if now.shown or past.shown:
            rates = np.array([past.predicted, past.observed]) / (past.shown or np.nan)
            rows.append((status.capitalize(), now.shown, now.predicted, *rates))
    columns = ["Status", "Users now", "Expected buyers", "Expected, before", "Bought, before"]
    return pd.DataFrame(rows, columns=columns)


def revenue_sentence(forecast: Forecast) -> str:
    sentences = []
    if coming := forecast.upcoming and forecast.upcoming.revenue:
        sentences.append(f"The listed items {should_bring_in(coming, forecast)}.")
    if past := [window.revenue for window in forecast.windows if window.revenue]:
        predicted = sum(each.predicted for each in past)
        observed = sum(each.observed or 0 for each in past)
        held = sum(each.held for each in past)
        sentences.append(
            f"In the windows tried, {amount(predicted)} was expected and they brought "
            f"{amount(observed)}; the range held in {held} of {len(past)}."
        )
    return " ".join(sentences)


def should_bring_in(revenue: Revenue, forecast: Forecast) -> str:
    likely = most_likely(forecast, revenue_range(revenue))
    return f"should bring in about {amount(revenue.predicted)}, {likely}, {CURRENCY}"


def revenue_range(revenue: Revenue) -> str:
    return " to ".join(map(amount, revenue.bounds))


def revenue_table(forecast: Forecast) -> pd.DataFrame:
    rows = []
    for window in forecast.windows:
        if revenue := window.revenue:
            dates = period(window.start, window.end)
            rows.append((dates, revenue.predicted, *revenue.bounds, revenue.observed, revenue.held))
    columns = ["Window", "Expected revenue", "From", "To", "Actual revenue", "In range"]
    return pd.DataFrame(rows, columns=columns)


def user_figures(run: Run, user: int) -> dict[str, str]:
    if run.buyers is None or np.isnan(run.buyers.chance[user]):
        return {}
    gap = run.buyers.usual_gap[user]
    figures = {
        "Chance of buying": percent(run.buyers.chance[user]),
        "Status": STATUSES[run.buyers.status[user]].capitalize(),
        "Usual gap": "Not known" if np.isnan(gap) else roughly(gap),
    }
    if run.lists.spend is not None and run.lists.chances is not None:
        expected = run.lists.chances[user] * run.lists.spend[user]
        figures["Expected revenue"] = amount(np.nansum(expected))
    return figures


def chance_in_two(run: Run, user: int, place: int) -> str | None:
    """Split a chance into that of a visit, and that of taking the item on it."""
    if run.buyers is None or run.lists.chances is None:
        return None
    chance = run.lists.chances[user, place]
    comes = run.buyers.chance[user]
    return (
        f"{percent(chance)} = {percent(comes)} that they come × {percent(chance / comes)} that "
        "they take it if they do."
    )


def buyers_table(run: Run, index: IdIndex) -> pd.DataFrame:
    """Return a row for each user who has a list, under their row number. Gaps are in days."""
    if run.buyers is None:
        raise RecuncError(
            "This run does not say who will buy: it is no forecast, or an earlier recunc made it. "
            "Clear the cache, and run it again with a horizon."
        )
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


def revenue_figures(revenue: Revenue) -> dict[str, float | None]:
    low, high = revenue.bounds
    return {"expected": revenue.predicted, "low": low, "high": high, "actual": revenue.observed}


def public_keys(figures: dict[str, Any]) -> dict[str, Any]:
    """Rename fields to the keys that JSON and files have for them."""
    return {
        PUBLIC_KEYS.get(key, key): public_keys(value) if isinstance(value, dict) else value
        for key, value in figures.items()
    }


def _closure(outlook: Outlook) -> str:
    periods = [period(*days) for days in ranges_of(outlook.closed)]
    when = series(periods) if len(periods) <= MOST_PERIODS else f"{len(outlook.closed)} days"
    if outlook.is_named:
        return f"You named {when} as closed."
    return (
        f"The shop was closed at this time last year, and is taken to be again: {when}. If that is "
        'wrong, name the closed days yourself, or give "none" for them.'
    )


def _change(factor: float) -> str:
    return f"+{factor - 1:.0%}" if factor > 1 else f"−{min(1 - factor, 0.99):.0%}"
