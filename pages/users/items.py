"""For one item, who is likeliest to take it; and which items we are most and least sure about."""

import streamlit as st

from pages.common import address
from pages.common.display import badge_column, caption, figures, heading, section, table
from pages.common.results import require_result
from pages.common.selection import current
from pages.users.widgets import Action, find_item
from recunc_core.present.numbers import amount, counted
from recunc_core.users.audiences import audience_note
from recunc_core.users.search import item_index

COLUMNS = {
    "title": "Item",
    "item": "Id",
    "lists": "Lists",
    "expected": "Expected hits",
    "chance": "Mean chance",
    "said": "Expected before",
    "happened": "Actual",
    "taken": "Taken",
}
AUDIENCE = {
    "user": "User",
    "chance": "Chance",
    "badge": "Uncertainty",
    "basis": "Rests on",
    "rank": "Place",
    "reason": "Why",
}
ORDERS = {
    "expected": "Most expected",
    "surest": "Most sure",
    "unsure": "Least sure",
    "never": "Never recommended",
}
FEWEST_LISTS = 5

selection = current()
heading("Items", "Who is likeliest to take one item, and which items are we surest about?")
result = require_result(selection)
items = result.items().dropna(axis=1, how="all")
if not result.record.forecast:  # there is no earlier window to have expected anything of
    items = items.drop(columns="said", errors="ignore")

existing, new = st.columns(2)
with existing:
    opening = Action("Open", lambda item: address.change(item=item, search=None, new_item=None))
    find_item(result.search, "Find an item", lambda _: opening)
with new:
    title = address.text("Or a new item", "new_item", placeholder="Its title and category")
first = item_index(result.index, items["item"][0])
item = address.parsed("item", "item", lambda texts: item_index(result.index, texts[-1]), first)
item_id = "" if title else result.index.item_ids[item]

section("Who should be offered it?")
st.text(title or result.search.label(item))
for own in items[items["item"] == item_id].to_dict("records"):
    shown = {"Lists that have it": f"{own['lists']:,}"}
    shown |= {COLUMNS[name]: amount(own[name]) for name in ("expected", "said") if name in own}
    figures(shown | {"Actual hits": f"{own['happened']:,}", "Times taken": f"{own['taken']:,}"})
count = address.number("Users to show", "audience", 1, 100_000, 20, width=180)
rows = result.audience(item_id, count, title=title or None)
badged = rows.dropna(axis=1, how="all").filter(list(AUDIENCE))
if "badge" in badged:
    badged["badge"] = badged["badge"].map(lambda badge: [badge], "ignore")
columns = {"Uncertainty": badge_column(result.record, selection.ap)}
table(badged.rename(columns=AUDIENCE), "audience", columns=columns, whole=rows)
caption(audience_note(rows, result.presenter.chance_note))

section("Which items are we most and least sure about?")
order = address.segments("Order", "item_sort", ORDERS)
if order == "never":
    items = items[items["lists"] == 0]
    caption(f"In no list: {counted(len(items), 'item')}, those that scored users took most first.")
elif order != "expected":
    caption(f"By mean uncertainty, among items in {FEWEST_LISTS} lists or more.")
    items = items[items["lists"] >= FEWEST_LISTS].sort_values(
        "uncertainty", ascending=order == "surest"
    )
table(items.filter(list(COLUMNS)).rename(columns=COLUMNS), "items", whole=items)
