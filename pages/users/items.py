"""For one item, who is likeliest to take it; and which items we are most and least sure about."""

import streamlit as st

from pages.common import address
from pages.common.display import caption, heading, panes, section, table
from pages.common.results import require_result
from pages.common.selection import current
from pages.users.widgets import find_item
from recunc_core.present.numbers import counted
from recunc_core.users.audiences import audience_note
from recunc_core.users.search import item_index

AUDIENCE = ["user", "chance", "basis", "rank", "reason"]
HEADINGS = {"Basis": "Rests on", "Rank": "Place", "Reason": "Why"}
COLUMNS = {"title": "Item", "lists": "Lists", "chance": "Mean chance"}
ONE_SPLIT = {"expected": "Expected hits", "happened": "Actual hits", "taken": "Taken"}
FORECAST = {"expected": "Next: expected", "said": "Past: expected", "happened": "Past: actual"}
"""The columns of a forecast name their period: the next window, or all those that were tried."""
ORDERS = {
    "expected": "Most expected",
    "surest": "Most sure",
    "unsure": "Least sure",
    "never": "Never recommended",
}
FEWEST_LISTS = 5


def open_item(item_id: str) -> None:
    address.change(item=item_id, search=None, new_item=None)


heading("Items", "Who is likeliest to take one item, and which items are we surest about?")
result = require_result(current())
items = result.titled(result.items().dropna(axis=1, how="all"))
columns = COLUMNS | (FORECAST if result.record.forecast else ONE_SPLIT)

existing, new = panes(2, 280)
with existing:
    find_item(result.search, "Find an item", lambda _: "Open", open_item)
with new:
    title = address.text("Or a new item", "new_item", placeholder="Its title and category")
first = item_index(result.index, items["item"][0])
item = address.parsed("item", "item", lambda texts: item_index(result.index, texts[-1]), first)
item_id = "" if title else result.index.item_ids[item]

section("Who should be offered it?")
st.container(key="chosen").text(title or result.search.titles[item])
count = address.number("Users to show", "audience", 1, 100_000, 10, width=180)
rows, passed_over = result.audience_lacking(item_id, count, title or None)
if not result.record.forecast:
    # A chance is that of having it hidden, and these users are known not to.
    rows = rows.assign(chance=None)
    caption(
        f"None of these has it. Left out: {counted(passed_over, 'user')} who ranked as high, and "
        "turned out to have it among their hidden items."
    )
shown = rows.dropna(axis=1, how="all").filter(AUDIENCE).rename(columns=str.capitalize)
table(shown.rename(columns=HEADINGS), "audience", whole=rows)
caption(audience_note(rows, result.presenter.chance_note))

section("Which items are we most and least sure about?")
order = address.segments("Order", "item_sort", ORDERS)
if order == "never":
    items = items[items["lists"] == 0]
    caption(f"In no list: {counted(len(items), 'item')}, those that scored users took most first.")
elif order != "expected":
    caption(f"By mean uncertainty, among items in {FEWEST_LISTS} lists or more.")
    items = items[items["lists"] >= FEWEST_LISTS]
    items = items.sort_values("uncertainty", ascending=order == "surest")
shown = items.filter(list(columns)).rename(columns=columns)
table(shown, "items", digits=1, whole=items, most_rows=200)
