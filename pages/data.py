"""Bring data in, and see what was read."""

import pandas as pd
import streamlit as st

from pages.parts import data_import, data_outside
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
from pages.widgets.selection import OF_A_DATASET, choose, current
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
    with st.popover("Delete this dataset", icon=":material/delete:"):
        st.write("Its runs, studies and outside lists go too. The track record and your file stay.")
        if st.button("Delete for good", type="primary"):
            api.delete_dataset(dataset.entry)
            choose(**dict.fromkeys([*OF_A_DATASET, "dataset"]))


views(
    "data_view",
    {
        "This dataset": this_dataset,
        "Import": data_import.own_interactions,
        "Public datasets": data_import.public_datasets,
        "Your recommender": lambda: data_outside.outside_recommender(selection),
    },
)
