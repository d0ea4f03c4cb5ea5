"""The controls that change a stored log: adding orders, undoing that, and forgetting a user."""

from pathlib import Path
from typing import Any

import streamlit as st

from pages.common.display import link, showing_progress
from pages.common.messages import explaining_errors, say
from pages.common.selection import choose
from pages.common.uploads import ask_file
from recunc_core import api
from recunc_core.progress import Progress
from recunc_core.shop.orders.extending import can_undo, extension_sentence
from recunc_core.shop.orders.forgetting import forget, forgetting_sentence
from recunc_core.shop_api import undo
from recunc_core.storage.datasets import Dataset


def add_orders(dataset: Dataset) -> None:
    """Ask for a file of newer orders."""
    help_text = "The whole log, or only its new days. An order in both counts once."
    with explaining_errors():
        source = ask_file("Newer orders", f"orders-{dataset.name}", help_text)
        if source and st.button("Add its events", type="primary", icon=":material/upload:"):
            extend(dataset, source)
            st.rerun()
    link("data", "More ways to import, and undo", dataset=dataset.name, data_view="Import")


def extend(dataset: Dataset, source: Path | str, **options: Any) -> Dataset:
    """Add events to a log. What that added and scored appears once the page is drawn again."""
    with showing_progress() as progress:
        return api.load(source, extends=dataset, progress=progress, **options)


def offer_undo(dataset: Dataset) -> None:
    """Say what the latest export added, if any did, and offer to undo it."""
    if not (dataset.log and dataset.log.extension):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.text(f"The latest export: {extension_sentence(dataset.log.extension)}")
        if can_undo(dataset) and st.button("Undo", icon=":material/undo:"):
            undo(dataset)
            st.rerun()


def offer_forgetting(dataset: Dataset) -> None:
    with st.popover(say("Forget a user"), icon=":material/person_remove:"):
        st.write(
            "Erases them from this dataset, its copies and its track record, and keeps them out of "
            "later imports. Its runs and outside lists are deleted. This cannot be undone."
        )
        with st.form("forget", clear_on_submit=True, border=False):
            user = st.text_input(say("User to forget"), placeholder="Their id or e-mail address")
            is_asked = st.form_submit_button("Forget for good", type="primary")
        if is_asked and user.strip():
            with explaining_errors(), showing_progress() as progress:
                progress(Progress(forgetting_sentence(forget(user, dataset)), is_warning=True))
                st.cache_resource.clear()  # the server's memory still has them
                choose(user=None)
