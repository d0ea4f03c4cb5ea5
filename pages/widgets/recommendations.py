"""One list, large enough for a projector and whole on a phone."""

from html import escape
from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.display import download
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present.numbers import percent


def recommendation_list(
    rows: pd.DataFrame, record: api.RunRecord | None, ap: api.APVariant, name: str, chosen: str = ""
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
