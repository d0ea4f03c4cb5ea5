"""What a forecast adds to the Users page."""

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import section, table
from pages.common.messages import say
from recunc_core.present.numbers import percent
from recunc_core.result import Result
from recunc_core.shop.forecast.buyers import LAPSING, QUIET, STATUSES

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
NOTE = (
    "New: one purchase, lately. Due: their usual gap ends before the window does. Lapsing: away "
    f"for over {LAPSING} usual gaps, and quiet: over {QUIET}. A gap counts as at least one horizon."
)


def draw_chance_in_two(result: Result, user: int, place: int) -> None:
    """Split a forecast's chance into that of a visit, and that of taking the item on it."""
    if result.run.buyers is not None:
        row = result.recommend(result.index.user_ids[user]).iloc[place]
        chance, comes, takes = map(percent, row[["chance", "comes", "takes"]])
        st.write(say(f"{chance} = {comes} that they come × {takes} that they take it if they do."))


def draw_timeline(events: pd.DataFrame) -> None:
    """Draw a user's events in a forecast's log."""
    section("What did this user do, and when?")
    shown = events.drop(columns="item").rename(columns={"title": "item"})
    shown["time"] = shown["time"].dt.strftime("%Y-%m-%d %H:%M")
    table(shown.rename(columns=str.capitalize), "history", digits=1, whole=events)


def filter_by_status(users: pd.DataFrame) -> pd.DataFrame:
    """Ask for a status, and return the users who have it."""
    labels = {"": "Any"} | {name: name.capitalize() for name in STATUSES}
    status = address.select("Status", "status", labels, width=180)
    return users[users["status"] == status] if status else users
