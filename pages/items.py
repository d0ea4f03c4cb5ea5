"""For one item, who is likeliest to take it; and which items we are most and least sure about."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import figures, heading, section, table
from pages.widgets.lists import badge_column
from pages.widgets.results import require_result
from pages.widgets.searching import find_item, item_label
from pages.widgets.selection import current
from recunc_core.present.numbers import amount

COLUMNS = {
    "title": "Item",
    "item": "Id",
    "lists": "Lists",
    "expected": "Expected hits",
    "chance": "Mean chance",
    "said": "Expected before",
    "happened": "Actual",
}
AUDIENCE = {
    "user": "User",
    "badge": "Uncertainty",
    "chance": "Chance",
    "rank": "Place",
    "reason": "Why",
}
ORDERS = {"expected": "Most expected", "surest": "Most sure", "unsure": "Least sure"}
FEWEST_LISTS = 5

selection = current()
heading("Items", "Who is likeliest to take one item, and which items are we surest about?")
result = require_result(selection)
items = result.items().dropna(axis=1, how="all")

find_item(result, "Find an item", "Open", lambda item: address.change(item=item, search=None))
first = result.item_index(items["item"][0])
item = address.parsed("item", "item", lambda texts: result.item_index(texts[-1]), first)
section("Who should be offered it?")
st.text(item_label(result, item))
item_id = result.index.item_ids[item]
if len(rows := result.audience(item_id)):
    own = items[items["item"] == item_id].iloc[0]
    shown = {"Lists that have it": f"{len(rows):,}"}
    if "expected" in own:
        shown["Expected hits"] = amount(own["expected"])
        shown["Expected before"] = amount(own["said"])
    figures(shown | {"Actual hits": f"{own['happened']:,}"})
    badged = rows.assign(badge=rows["badge"].map(lambda badge: [badge]))
    columns = {"Uncertainty": badge_column(result.record, selection.ap)}
    table(
        badged.filter(list(AUDIENCE)).rename(columns=AUDIENCE),
        "audience",
        columns=columns,
        whole=rows,
    )
else:
    st.info("This item is in nobody's list.")
st.caption(
    "Only users whose list has the item are shown, since chances are tested on listed items alone. "
    "Others may take it too. " + result.presenter.chance_note * ("expected" in items)
)

section("Which items are we most and least sure about?")
order = address.segments("Order", "item_sort", ORDERS)
if order != "expected":
    st.caption(f"By mean uncertainty, among items in {FEWEST_LISTS} lists or more.")
    items = items[items["lists"] >= FEWEST_LISTS].sort_values(
        "uncertainty", ascending=order == "surest"
    )
table(items.filter(list(COLUMNS)).rename(columns=COLUMNS), "items", whole=items)
