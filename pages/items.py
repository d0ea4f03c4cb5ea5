"""For one item, who is likeliest to take it; and which items we are most and least sure about."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import figures, heading, section, table
from pages.widgets.lists import badge_column
from pages.widgets.loading import names_of
from pages.widgets.results import require_run
from pages.widgets.searching import find_item, item_label
from pages.widgets.selection import current
from recunc_core.present.numbers import amount
from recunc_core.present.words import chance_note
from recunc_core.serving.audiences import audience, item_index, item_table

COLUMNS = {
    "title": "Item",
    "item": "Id",
    "lists": "Lists",
    "expected": "Expected hits",
    "chance": "Mean chance",
    "said": "Said before",
    "happened": "Happened",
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
run, names = require_run(selection), names_of(selection.dataset, selection.split)
items = item_table(run, names).dropna(axis=1, how="all")

find_item(
    selection,
    "Find an item",
    "Open",
    run.item_support,
    lambda item: address.change(item=item, search=None),
)
item = address.parsed("item", "item", lambda texts: item_index(names, texts[-1]), items.index[0])
section("Who should be offered it?")
st.text(item_label(names, item))
if item in items.index:
    own, rows = items.loc[item], audience(run, names, item)
    shown = {"Lists that have it": f"{len(rows):,}"}
    if "expected" in own:
        shown["Expected hits"] = amount(own["expected"])
        shown["Said before"] = amount(own["said"])
    figures(shown | {"Happened before" if run.past else "Hits": f"{own['happened']:,}"})
    badged = rows.assign(badge=rows["badge"].map(lambda badge: [badge]))
    columns = {"Uncertainty": badge_column(run.record, selection.ap)}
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
    "Others may take it too. " + chance_note(run.spec.split) * ("expected" in items)
)

section("Which items are we most and least sure about?")
order = address.segments("Order", "item_sort", ORDERS)
if order != "expected":
    st.caption(f"By mean uncertainty, among items in {FEWEST_LISTS} lists or more.")
    items = items[items["lists"] >= FEWEST_LISTS].sort_values(
        "uncertainty", ascending=order == "surest"
    )
table(items.filter(list(COLUMNS)).rename(columns=COLUMNS), "items", whole=items)
