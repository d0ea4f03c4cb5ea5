"""Bring data in, and see what was read."""

import pandas as pd
import streamlit as st

from pages.widgets import importing
from pages.widgets.display import as_control, charts_in_a_row, heading, link, section, table, views
from pages.widgets.loading import data_of
from pages.widgets.selection import current
from recunc_core.errors import worded
from recunc_core.present.datasets import shape_charts
from recunc_core.reading.catalogue import CATALOGUE

selection = current()
heading("Data", "Bring your own interactions or recommender, and see what was read.")


def this_dataset() -> None:
    dataset, data = selection.dataset, data_of(selection.dataset)
    holds = {
        "ratings": dataset.has_ratings,
        "times": dataset.has_times,
        "titles": data.titles is not None,
    }
    ratings, times, titles = (name if present else f"no {name}" for name, present in holds.items())
    fault = worded(dataset.time_fault or "", as_control)
    st.text(f"{dataset.name} has {ratings}, {times} and {titles}. {fault}")
    with st.container(horizontal=True):
        for name in ("users", "items", "interactions"):
            st.metric(name.capitalize(), f"{getattr(dataset, name):,}", border=True)
        density = 100 * dataset.interactions / dataset.users / dataset.items
        st.metric(
            "Density", f"{density:.2g}%", help="The share of all pairs that occur.", border=True
        )
    link("overview", "Train a model on it")
    charts_in_a_row(shape_charts(data))
    section(
        "What was dropped or merged?", None if dataset.dropped else "Nothing: every row was used."
    )
    if dataset.dropped:
        table(pd.DataFrame(dataset.dropped.items(), columns=["Reason", "Rows"]), "dropped")
    if source := CATALOGUE.get(dataset.catalogue or ""):
        st.caption(f"{source.label}: {source.credit}. {source.terms}")


views(
    "data_view",
    {
        importing.THIS_DATASET: this_dataset,
        "Import": importing.own_interactions,
        "Public datasets": importing.public_datasets,
        "Your recommender": lambda: importing.outside_recommender(selection),
    },
)
