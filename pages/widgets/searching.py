"""Finding an item by what people type."""

from collections.abc import Callable, Collection

import streamlit as st

from pages.widgets import address
from recunc_core import api


def item_label(result: api.Explorer, item: int) -> str:
    name, item_id = result.index.item_names[item], result.index.item_ids[item]
    return str(name if name == item_id else f"{name} · {item_id}")


def find_item(
    result: api.Explorer,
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
    if not (matches := result.search(typed, taken)):
        st.caption("No item has those words.")
    with st.container(gap="xsmall"):
        for item in matches:
            with st.container(horizontal=True, vertical_alignment="center"):
                st.button(
                    action, f"match-{item}", on_click=on_pick, args=(result.index.item_ids[item],)
                )
                st.text(item_label(result, item), width="stretch")
