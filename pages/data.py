"""Bring data in, and see what was read."""

import pandas as pd
import streamlit as st

from pages.parts import data_changes, data_import, data_outside
from pages.widgets.display import (
    charts_in_a_row,
    figures,
    heading,
    link,
    section,
    table,
    views,
    warnings,
)
from pages.widgets.loading import data_of
from pages.widgets.problems import on_page, problem
from pages.widgets.selection import current
from recunc_core import api
from recunc_core.present.datasets import contents_sentence, reading_table, shape_charts
from recunc_core.present.numbers import percent
from recunc_core.present.verdicts import dropped_warning

selection = current()
heading("Data", "Bring your own interactions or recommender, and see what was read.")


def this_dataset() -> None:
    dataset, data = selection.dataset, data_of(selection.dataset)
    st.text(on_page(contents_sentence(dataset, has_titles=data.titles is not None)))
    warnings([dropped_warning(dataset)])
    for doubt in dataset.log.warnings if dataset.log else ():
        problem(doubt, "Check this", is_error=False)
    data_changes.latest_extension(dataset)
    sizes = {
        name.capitalize(): f"{getattr(dataset, name):,}"
        for name in ("users", "items", "interactions")
    }
    figures(sizes | {"Density": percent(dataset.interactions / dataset.users / dataset.items)})
    with st.container(horizontal=True):
        link("overview", "Train a model on it")
        if dataset.has_times:
            link("forecast", "Forecast with it")
    charts_in_a_row(shape_charts(data))
    section(
        "What was dropped or merged?", None if dataset.dropped else "Nothing: every row was used."
    )
    if dataset.dropped:
        table(pd.DataFrame(dataset.dropped.items(), columns=["Reason", "Rows"]), "dropped")
    if dataset.log and dataset.log.decisions:
        section("What was decided about the rest?", "Import again to overrule any of this.")
        table(pd.DataFrame(dataset.log.decisions.items(), columns=["Decision", "Rows"]), "decided")
    if len(roles := reading_table(dataset)):
        section("How was it read?")
        table(roles, "columns")
    if dataset.kinds:
        section(
            "Which kinds of event are there?", "All are history. The sidebar says which are hits."
        )
        table(pd.DataFrame(dataset.kinds.items(), columns=["Kind", "Events"]), "kinds")
    if source := api.CATALOGUE.get(dataset.catalogue or ""):
        st.caption(f"{source.label}: {source.credit}. {source.terms}")
    data_changes.erasing(dataset)


views(
    "data_view",
    {
        "This dataset": this_dataset,
        "Import": data_import.own_interactions,
        "Public datasets": data_import.public_datasets,
        "Your recommender": lambda: data_outside.outside_recommender(selection),
    },
)
