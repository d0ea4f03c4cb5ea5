"""What a forecast adds to the Users page."""

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import chart, section, table
from pages.common.messages import say
from recunc_core.result import Result
from recunc_core.shop.forecast.buyers import STATUSES
from recunc_core.shop.forecast.charts import timeline_chart
from recunc_core.shop.forecast.guarantees import shown_to
from recunc_core.shop.forecast.sentences import STATUS_NOTE, chance_in_two
from recunc_core.uncertainty.guarantees import Cut

COLUMNS = {
    "user": "User",
    "status": "Status",
    "chance": "Chance of buying",
    "last": "Last bought",
    "usual_gap": "Usual gap, days",
    "expected_hits": "Expected hits",
    "expected_revenue": "Expected revenue",
}
ORDERS = {
    "Likeliest to buy": (["chance"], [False]),
    "Most revenue expected": (["expected_revenue"], [False]),
    "Longest away": (["last"], [True]),
}
"""By label: the columns to sort by, and whether each ascends."""
NOTE = STATUS_NOTE


def guaranteed_items(result: Result, user: int, cut: Cut) -> list[bool] | None:
    """Return which of a user's items meet the cut, or None if that cannot be guaranteed.

    It serves any run. A forecast's guarantee must also have held in its past windows.
    """
    return shown_to(result.run, result.index, user, cut)


def draw_chance_in_two(result: Result, user: int, place: int) -> None:
    """Split a forecast's chance into that of a visit, and that of taking the item on it."""
    if sentence := chance_in_two(result.run, user, place):
        st.write(say(sentence))


def draw_timeline(result: Result, events: pd.DataFrame) -> None:
    """Draw a user's events in a forecast's log, as a chart and as a table."""
    assert result.record.forecast is not None
    chart(timeline_chart(events, result.record.forecast.current))
    section("What did this user do, and when?")
    shown = events.drop(columns="item").rename(columns={"title": "item"})
    shown["time"] = shown["time"].dt.strftime("%Y-%m-%d %H:%M")
    wide = {"Item": st.column_config.TextColumn(width=360)}
    table(shown.rename(columns=str.capitalize), "history", digits=1, columns=wide, whole=events)


def filter_by_status(users: pd.DataFrame) -> pd.DataFrame:
    """Ask for a status, and return the users who have it."""
    labels = {"": "Any"} | {name: name.capitalize() for name in STATUSES}
    status = address.select("Status", "status", labels, clears=["page"], width=180)
    return users[users["status"] == status] if status else users
