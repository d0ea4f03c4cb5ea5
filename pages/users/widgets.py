"""What the pages about users share: one list, and the search for an item."""

from collections.abc import Callable, Collection
from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, download
from pages.common.messages import say
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.numbers import percent
from recunc_core.storage.runs import RunRecord
from recunc_core.users.search import ItemSearch


def recommendation_list(
    rows: pd.DataFrame, record: RunRecord | None, ap: APVariant, name: str, chosen: str = ""
) -> None:
    """`name` names the CSV file, and `chosen` is the id of an item to mark."""
    is_grey = bool(record and record.summary.distrust(ap))
    # Chances of a few per cent would all be empty bars on a scale up to 1.
    full = 1 if "chance" not in rows or rows["chance"].max() > 0.25 else 0.25
    items = (_item(row, is_grey, full, row["item"] == chosen) for row in rows.to_dict("records"))
    header = "Uncertainty" + " and chance" * ("chance" in rows)
    st.html(f'<div class="list"><p>{header}</p><ol>{"".join(items)}</ol></div>')
    download("Download CSV", name, lambda: rows, key=f"download-{name}", type="tertiary")


def _item(row: dict[Any, Any], is_grey: bool, full: float, is_chosen: bool) -> str:
    marks = {
        "✓ Hit": row.get("hit") is True,
        "Had before": row.get("repeat") is True,
        "Left out": row.get("shown") is False,
    }
    tags = "".join(
        f'<span class="tag">{say(text)}</span>' for text, applies in marks.items() if applies
    )
    cause = escape(say(row.get("cause") or row.get("reason") or ""))
    chance = ""
    if pd.notna(value := row.get("chance", float("nan"))):
        bar = f'<span class="bar"><i style="width: {100 * value / full:.0f}%"></i></span>'
        chance = f'<span class="chance">{bar}<b>{percent(value)}</b></span>'
    states = ["chosen"] * is_chosen + ["left-out"] * marks["Left out"]
    return (
        f'<li class="{" ".join(states)}"><span class="rank">{row["rank"]}</span>'
        f'<span class="what"><span class="title">{escape(row["title"])}</span>{tags}'
        f"<small>{cause}</small></span>"
        f'<span class="trust"><span class="badge {"grey" if is_grey else row["badge"]}">'
        f"{row['badge']}</span>{chance}</span></li>"
    )


MOST_MATCHES = 6


def find_item(
    search: ItemSearch,
    label: str,
    action: str,
    on_pick: Callable[[str], None],
    taken: Collection[int] = (),
) -> None:
    """A search box, and a button for each match. `on_pick` gets the item's id."""
    typed = address.text(
        label, "search", placeholder="Any words of its title, or its id", icon=":material/search:"
    )
    if not typed:
        return
    if not len(matches := search.find(typed)):
        caption("No item has those words.")
    with st.container(gap="xsmall"):
        for item in matches[:MOST_MATCHES]:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(
                    "In the profile" if item in taken else action,
                    f"match-{item}",
                    on_click=on_pick,
                    args=(search.index.item_ids[item],),
                    disabled=item in taken,
                )
                st.text(search.label(item), width="stretch")
    if len(matches) > MOST_MATCHES:
        caption(f"And {len(matches) - MOST_MATCHES:,} more. Add a word to narrow them down.")
