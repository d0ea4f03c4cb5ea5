"""Who will buy and what the lists will bring in, as sentences and tables."""

import numpy as np
import pandas as pd

from recunc_core.calibration.buyers import LAPSING, QUIET, STATUSES
from recunc_core.evaluation.forecast import Count, Forecast, Revenue
from recunc_core.present.numbers import amount, counted, percent, period, roughly
from recunc_core.present.outlook import most_likely
from recunc_core.store.runs import Run

CURRENCY = "in the currency of the data's prices"
STATUS_NOTE = (
    "New: one purchase, lately. Due: their usual gap ends before the window does. Lapsing: away "
    f"for over {LAPSING} usual gaps, and quiet: over {QUIET}. A gap counts as at least one horizon."
)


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
    rows = [
        {
            "Status": status.capitalize(),
            "Users now": now.shown,
            "Expected buyers": now.predicted,
            "Expected, before": past.predicted / past.shown if past.shown else np.nan,
            "Bought, before": (past.observed or 0) / past.shown if past.shown else np.nan,
        }
        for status, past in forecast.buyers.items()
        if (now := forecast.current.buyers[status]).shown or past.shown
    ]
    return pd.DataFrame(rows)


def revenue_sentence(forecast: Forecast) -> str:
    sentences = []
    if forecast.upcoming and (coming := forecast.upcoming.revenue):
        sentences.append(
            f"The listed items should bring in about {amount(coming.predicted)}, "
            f"{most_likely(forecast, revenue_range(coming))}, {CURRENCY}."
        )
    if past := [window.revenue for window in forecast.windows if window.revenue]:
        predicted, observed = np.sum(
            [(each.predicted, each.observed or 0) for each in past], axis=0
        )
        sentences.append(
            f"In the windows tried, {amount(predicted)} was expected and they brought "
            f"{amount(observed)}; the range held in "
            f"{sum(each.held for each in past)} of {len(past)}."
        )
    return " ".join(sentences)


def revenue_range(revenue: Revenue) -> str:
    return " to ".join(map(amount, revenue.bounds))


def revenue_table(forecast: Forecast) -> pd.DataFrame:
    rows = [
        (period(w.start, w.end), r.predicted, *r.bounds, r.observed, r.held)
        for w in forecast.windows
        if (r := w.revenue)
    ]
    return pd.DataFrame(
        rows, columns=["Window", "Expected revenue", "From", "To", "Actual revenue", "In range"]
    )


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
        figures["Expected revenue"] = amount(
            np.nansum(run.lists.chances[user] * run.lists.spend[user])
        )
    return figures


def chance_in_two(run: Run, user: int, place: int) -> str | None:
    """A hit needs a visit, and then a choice."""
    if run.buyers is None or run.lists.chances is None:
        return None
    chance, comes = run.lists.chances[user, place], run.buyers.chance[user]
    return (
        f"{percent(chance)} = {percent(comes)} that they come × {percent(chance / comes)} that "
        "they take it if they do."
    )
