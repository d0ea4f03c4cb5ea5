"""Bring data in, and see what was read."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.admin.importing import own_interactions, public_datasets
from pages.common.display import (
    chart,
    download,
    figures,
    heading,
    link,
    section,
    showing_progress,
    table,
    views,
    warnings,
)
from pages.common.messages import on_page, problem
from pages.common.selection import OF_A_DATASET, Selection, address_of, choose, current, data_of
from pages.common.uploads import ask_file
from pages.shop.orders import offer_forgetting, offer_undo
from recunc_core.data.reading.catalogue import CATALOGUE
from recunc_core.data.splits import parts_as_frames
from recunc_core.jobs.queue import submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.outside import with_own_files
from recunc_core.pipeline.planning import plan_run
from recunc_core.present.charts import contents_sentence, profile_lengths
from recunc_core.present.numbers import percent
from recunc_core.present.verdicts import dropped_warning
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.inventory import delete_dataset
from recunc_core.storage.outside import open_split


def this_dataset(dataset: Dataset) -> None:
    data = data_of(dataset)
    st.text(on_page(contents_sentence(dataset, has_titles=data.titles is not None)))
    warnings([dropped_warning(dataset)])
    for doubt in dataset.log.warnings if dataset.log else ():
        problem(doubt, "Check this", is_error=False)
    offer_undo(dataset)
    sizes = {
        name.capitalize(): f"{getattr(dataset, name):,}"
        for name in ("users", "items", "interactions")
    }
    figures(sizes | {"Density": percent(dataset.interactions / dataset.users / dataset.items)})
    with st.container(horizontal=True):
        link("overview", "Train a model on it")
        if dataset.has_times:
            link("forecast", "Forecast with it")
    chart(profile_lengths(data))
    _what_was_read(dataset)
    if source := CATALOGUE.get(dataset.catalogue or ""):
        st.caption(f"{source.label}: {source.credit}. {source.terms}")
    with st.container(horizontal=True):
        offer_forgetting(dataset)
        _offer_deleting(dataset)


def _what_was_read(dataset: Dataset) -> None:
    counts = [("Dropped or merged", *each) for each in dataset.dropped.items()]
    counts += [("Kept", *each) for each in (dataset.log.decisions if dataset.log else {}).items()]
    counts += [("Kind of event", *each) for each in dataset.kinds.items()]
    section("What became of the rows?", None if counts else "Every row was used as it is.")
    if counts:
        table(pd.DataFrame(counts, columns=["Outcome", "Reason", "Rows"]), "dropped")
    roles = [(name, role or "not used") for name, role in dataset.columns.items()]
    roles += [(name.replace("_", " "), f"{least:g}") for name, least in dataset.filters]
    if roles:
        section("How was it read?")
        table(pd.DataFrame(roles, columns=["Column or filter", "Taken as"]), "columns")


def _offer_deleting(dataset: Dataset) -> None:
    with st.popover("Delete this dataset", icon=":material/delete:"):
        st.write("Its runs, studies and outside lists go too. The track record and your file stay.")
        if st.button("Delete for good", type="primary"):
            delete_dataset(dataset.entry)
            choose(**dict.fromkeys([*OF_A_DATASET, "dataset"]))


def outside_recommender(selection: Selection) -> None:
    """Import another recommender's lists, and queue their evaluation."""
    dataset = selection.dataset
    split = selection.split
    if split.rolling:
        section(
            "Bring the lists that you sent",
            "Columns: date, user and item; optionally score or rank. Each date starts a window. "
            "Lists with no date are the next ones to send, and join those imported before.",
        )
    else:
        _offer_split(selection)
        section(
            "2. Bring its lists back",
            "A row for each user and item, or for each user; optionally with scores or ranks. "
            "Thirty items a user or more leave room for those that the user already has.",
        )
    lists = ask_file("Lists", "outside-lists", "The recommender's output.")
    heldout = None
    if not split.rolling:
        help_text = "Judge the lists against these, with the dataset as the training data."
        heldout = ask_file("Your own held-out pairs (optional)", "heldout", help_text)
    with st.container(horizontal=True):
        columns = st.text_input("List columns", placeholder="Guess; or score=est, item=3")
        is_lower = st.selectbox("Lower is better", [True, False], None, placeholder="Guess")
    if st.button("Import and evaluate", type="primary", disabled=lists is None) and lists:
        with showing_progress() as progress:
            dataset, split, key = with_own_files(
                dataset, split, lists, heldout, progress, None, None, columns, is_lower
            )
        spec = plan_run(dataset, split, "external", "calibrated", {"lists": key}, k=selection.k)
        submit(dataset.store, RunWork(spec=spec))
        opened = address_of(dataset, spec) | {"data_view": None}
        choose("forecast" if split.rolling else "overview", **opened)


def _offer_split(selection: Selection) -> None:
    section(
        "1. Train it on our split",
        "These are the parts for the sidebar's dataset, protocol and seed. Keep the test part away "
        "from your recommender. Skip this step if you held data out yourself. For a history of "
        "dated lists, choose a horizon in the sidebar first.",
    )

    def rows(part: str) -> pd.DataFrame:
        return parts_as_frames(open_split(selection.dataset, selection.split))[part]

    with st.container(horizontal=True):
        for part in ("train", "validation", "test"):
            download(f"{part}.csv", part, partial(rows, part))


selection = current()
heading("Data", "Bring your own interactions or recommender, and see what was read.")
views(
    "data_view",
    {
        "This dataset": lambda: this_dataset(selection.dataset),
        "Import": own_interactions,
        "Public datasets": public_datasets,
        "Your recommender": lambda: outside_recommender(selection),
    },
)
