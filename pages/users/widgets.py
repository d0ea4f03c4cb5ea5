"""What the pages about users share: one list, and the search for an item."""

from collections.abc import Callable
from html import escape
from typing import Any, NamedTuple

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, download
from pages.common.messages import say
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.numbers import percent
from recunc_core.storage.runs import RunRecord
from recunc_core.users.search import ItemSearch

MOST_MATCHES = 6


class Action(NamedTuple):
    """The button beside an item that was found. Without `on_pick`, it is disabled."""

    label: str
    on_pick: Callable[[str], None] | None = None


def recommendation_list(
    rows: pd.DataFrame, record: RunRecord | None, ap: APVariant, name: str, chosen: str = ""
) -> None:
    """Draw a list. `name` names its CSV file, and `chosen` is the id of an item to mark."""
    is_grey = bool(record and record.summary.distrust(ap))
    # Chances of a few per cent would all be empty bars on a scale up to 1.
    full = 1 if "chance" not in rows or rows["chance"].max() > 0.25 else 0.25
    items = (_item(row, is_grey, full, row["item"] == chosen) for row in rows.to_dict("records"))
    st.html(f'<div class="list"><ol>{"".join(items)}</ol></div>')
    download("Download CSV", name, lambda: rows, key=f"download-{name}", type="tertiary")


def _item(row: dict[Any, Any], is_grey: bool, full: float, is_chosen: bool) -> str:
    is_likely = "chance" in row and row["badge"] == "Low"
    marks = {
        "✓ Hit": row.get("hit") is True,
        "Had before": row.get("repeat") is True,
        "Left out": row.get("shown") is False,
        "Likely to take, unlikely to like": is_likely and row.get("liking", 1) < 0.5,
        "Entered": row.get("entered") is True,
        "Left": row.get("left") is True,
    }
    tags = "".join(
        f'<span class="tag">{say(text)}</span>' for text, applies in marks.items() if applies
    )
    cause = escape(say(row.get("cause") or row.get("reason") or ""))
    chance = ""
    if pd.notna(value := row.get("chance", float("nan"))):
        bar = f'<span class="bar"><i style="width: {100 * value / full:.0f}%"></i></span>'
        chance = f'<span class="chance">{bar}<b>{percent(value)}</b> chance</span>'
    if "liking" in row:
        chance += f'<span class="liking"><b>{percent(row["liking"])}</b> liking</span>'
    states = {
        "chosen": is_chosen,
        "entered": marks["Entered"],
        "left-out": marks["Left out"] or marks["Left"],
    }
    classes = " ".join(state for state, applies in states.items() if applies)
    return (
        f'<li class="{classes}"><span class="rank">{row["rank"]}</span>'
        f'<span class="what"><span class="title">{escape(row["title"])}</span>{tags}'
        f"<small>{cause}</small></span>"
        f'<span class="trust"><span class="badge {"grey" if is_grey else row["badge"]}">'
        f"{row['badge']} uncertainty</span>{chance}</span></li>"
    )


def find_item(search: ItemSearch, label: str, action_for: Callable[[str], Action]) -> None:
    """Draw a search box, and for each match the button that `action_for` gives for its id."""
    typed = address.text(
        label, "search", placeholder="Any words of its title, or its id", icon=":material/search:"
    )
    if not typed:
        return
    if not len(matches := search.find(typed)):
        caption("No item has those words.")
    with st.container(gap="xsmall"):
        for item in matches[:MOST_MATCHES]:
            item_id = search.index.item_ids[item]
            action = action_for(item_id)
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(
                    action.label,
                    f"match-{item}",
                    on_click=action.on_pick,
                    args=(item_id,),
                    disabled=action.on_pick is None,
                )
                st.text(search.label(item), width="stretch")
    if len(matches) > MOST_MATCHES:
        caption(f"And {len(matches) - MOST_MATCHES:,} more. Add a word to narrow them down.")
