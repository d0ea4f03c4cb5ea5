"""Finding an item by what people type."""

from collections.abc import Callable, Collection

import streamlit as st

from pages.widgets import address
from pages.widgets.loading import names_of, search_texts
from pages.widgets.selection import Selection
from recunc_core.arrays import Array
from recunc_core.data.ids import IdIndex
from recunc_core.serving.search import search_items


def item_label(names: IdIndex, item: int) -> str:
    name, item_id = names.item_names[item], names.item_ids[item]
    return str(name if name == item_id else f"{name} · {item_id}")


def find_item(
    selection: Selection,
    label: str,
    action: str,
    weights: Array,
    on_pick: Callable[[str], None],
    taken: Collection[int] = (),
) -> None:
    """A search box, and a button for each match. `on_pick` gets the item's id."""
    names = names_of(selection.dataset, selection.split)
    typed = address.text(
        label, "search", placeholder="Any words of its title, or its id", icon=":material/search:"
    )
    if not typed:
        return
    matches = search_items(search_texts(selection.dataset, selection.split), weights, typed, taken)
    if not matches:
        st.caption("No item has those words.")
    with st.container(gap="xsmall"):
        for item in matches:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(action, f"match-{item}", on_click=on_pick, args=(names.item_ids[item],))
                st.text(item_label(names, item), width="stretch")
