"""The Data page's form for an outside recommender's lists."""

from functools import partial

import pandas as pd
import streamlit as st

from pages.widgets.display import download, panes, section, showing_progress
from pages.widgets.selection import Selection, address_of, choose
from pages.widgets.uploads import ask_file
from recunc_core import api


def outside_recommender(selection: Selection) -> None:
    dataset, split, heldout = selection.dataset, selection.split, None
    if split.rolling:
        section(
            "Bring the lists that you sent",
            "Columns: date, user and item; optionally score or rank. Each date starts a window. "
            "Lists with no date are the next ones to send, and join those imported before.",
        )
        lists = ask_file("Lists", "outside-lists", "The recommender's output.")
    else:
        _offer_split(selection)
        section(
            "2. Bring its lists back",
            "Columns: user and item; optionally score or rank, member or uncertainty. Thirty items "
            "a user or more leave room for those that the user already has.",
        )
        left, right = panes(2, 280)
        with left:
            lists = ask_file("Lists", "outside-lists", "The recommender's output.")
        with right:
            help_text = "Judge the lists against these, with the dataset as the training data."
            heldout = ask_file("Your own held-out pairs (optional)", "heldout", help_text)
    if st.button("Import and evaluate", type="primary", disabled=lists is None) and lists:
        with showing_progress() as tell:
            dataset, split, key = api.with_own_files(dataset, split, lists, heldout, tell)
        spec = api.plan_run(dataset, split, "external", "calibrated", {"lists": key}, k=selection.k)
        api.submit(dataset.store, api.RunRequest(spec=spec))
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
        return api.split_frames(selection.dataset, selection.split)[part]

    with st.container(horizontal=True):
        for part in ("train", "validation", "test"):
            download(f"{part}.csv", part, partial(rows, part))
