"""What the pages about users share: one list, and the search for an item."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, download, link, warnings
from pages.common.messages import say
from pages.common.selection import current
from recunc_core.present.numbers import percent
from recunc_core.present.presenter import presenter_of
from recunc_core.present.verdicts import grey_badges_reason
from recunc_core.storage.runs import RunRecord
from recunc_core.users.search import ItemSearch

MOST_MATCHES = 6
MOST_BUTTONS = 10


def recommendation_list(
    rows: pd.DataFrame,
    record: RunRecord | None,
    name: str,
    chosen: str = "",
    beside: Iterable[pd.DataFrame] = (),
) -> None:
    """Draw a list. `name` names its CSV file, and `chosen` is the id of an item to mark.

    Its bars have the same scale as those of the lists `beside` it.
    """
    is_grey = bool(record and record.summary.distrust(current().ap))
    # Chances of a few per cent would all be empty bars on a scale up to 1.
    is_high = any("chance" in each and each["chance"].max() > 0.25 for each in (rows, *beside))
    full = 1 if is_high else 0.25
    items = (_item(row, is_grey, full, row["item"] == chosen) for row in rows.to_dict("records"))
    st.html(f'<div class="list"><ol>{"".join(items)}</ol></div>')
    download("Download CSV", name, lambda: rows, key=f"download-{name}", type="tertiary")


def _item(row: dict[Any, Any], is_grey: bool, full: float, is_chosen: bool) -> str:
    is_likely = "chance" in row and row["badge"] == "Low"
    marks = {
        "✓ Hit": row.get("hit") is True,
        "Had before": row.get("repeat") is True,
        "Likely to take, unlikely to like": is_likely and row.get("liking", 1) < 0.5,
        "Entered": row.get("entered"),
        "Left": row.get("left"),
    }
    tags = "".join(f'<span class="tag">{say(mark)}</span>' for mark in marks if marks[mark])
    cause = escape(say(row.get("cause") or row.get("reason") or ""))
    trust = badge(row["badge"], is_grey)
    if pd.notna(row.get("chance")):
        bar = f'<span class="bar"><i style="width: {100 * row["chance"] / full:.0f}%"></i></span>'
        trust += f'<span class="chance">{bar}<b>{percent(row["chance"])}</b> chance</span>'
    if "liking" in row:
        trust += f'<span class="liking"><b>{percent(row["liking"])}</b> liking</span>'
    states = {"chosen": is_chosen, "entered": marks["Entered"], "left-out": marks["Left"]}
    return (
        f'<li class="{" ".join(state for state in states if states[state])}">'
        f'<span class="rank">{row["rank"]}</span>'
        f'<span class="what"><span class="title">{escape(row["title"])}</span>{tags}'
        f'<small>{cause}</small></span><span class="trust">{trust}</span></li>'
    )


def badge(level: str, is_grey: bool = False) -> str:
    return f'<span class="badge {"grey" if is_grey else level}">{level} uncertainty</span>'


def badge_legend(record: RunRecord) -> None:
    """Draw each badge's hit rate, and say why the badges are grey if they are."""
    reason = grey_badges_reason(record.summary, current().ap)
    rates = [
        f"<span>{badge(level, bool(reason))} {percent(rate)} hits</span>"
        for level, rate in record.summary.badge_rates.items()
    ]
    st.html(f'<div class="legend">{"".join(rates)}</div>')
    warnings([reason])
    if record.spec.estimator_type.level == "user":
        caption("This estimator judges users, not items, so a whole list has one badge.")
    if record.summary.reliability:
        caption(presenter_of(record).chance_note)


def ask_place(rows: pd.DataFrame, label: str) -> dict[Any, Any]:
    """Ask for one place of a list, and return its row."""
    places = {rank: str(rank) for rank in rows["rank"].tolist()}
    ask = address.segments if len(places) <= MOST_BUTTONS else address.select
    place: int = ask(label, "place", places, lenient=True)
    chosen = rows.to_dict("records")[place - 1]
    st.container(key="chosen").text(chosen["title"])
    return chosen


def open_user(users: Iterable[str]) -> None:
    """Ask for one of these users, and link to their list."""
    if ids := {user: user for user in users}:
        user = address.select("One of them", "member", ids, lenient=True, width=200)
        link("users", "Open their list", user=user)


def find_item(
    search: ItemSearch, label: str, action_for: Callable[[str], str], act: Callable[[str], None]
) -> None:
    """Draw a search box. Each match gets a button named by `action_for`, which calls `act`."""
    hint = "Any words of its title, or its id"
    typed = address.text(label, "search", placeholder=hint, icon=":material/search:")
    if not typed:
        return
    matches = search.find(typed)
    for item in matches[:MOST_MATCHES]:
        item_id = search.index.item_ids[item]
        with st.container(horizontal=True, vertical_alignment="center", wrap=False):
            st.button(action_for(item_id), f"match-{item}", on_click=act, args=(item_id,))
            st.text(search.titles[item], width="stretch")
    if not len(matches):
        caption("No item has those words.")
    if len(matches) > MOST_MATCHES:
        caption(f"And {len(matches) - MOST_MATCHES:,} more. Add a word to narrow them down.")
