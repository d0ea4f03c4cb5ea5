"""Adding a newer export to a stored log, where its forecasts are followed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from pages.widgets.display import link, showing_progress
from pages.widgets.problems import explaining_errors
from pages.widgets.uploads import ask_file
from recunc_core import api


def add_orders(dataset: api.Dataset, then: Callable[[api.Dataset], object] = id) -> None:
    help_text = "The whole log, or only its new days. An order in both counts once."
    with explaining_errors():
        source = ask_file("Newer orders", f"orders-{dataset.name}", help_text)
        if source and st.button("Add its events", type="primary", icon=":material/upload:"):
            then(extend(dataset, source))
            st.rerun()
    link("data", "More ways to import, and undo", dataset=dataset.name, data_view="Import")


def extend(dataset: api.Dataset, source: Path | str, **options: Any) -> api.Dataset:
    """What it added and scored is told once the page is drawn again."""
    with showing_progress() as progress:
        return api.load(source, extends=dataset, progress=progress, **options)
