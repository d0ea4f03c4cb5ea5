"""Finding an item by what people type."""

from collections.abc import Callable, Collection

import streamlit as st

from pages.widgets import address
from pages.widgets.display import caption
from recunc_core import api

MOST_MATCHES = 6


def find_item(
    search: api.ItemSearch,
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
