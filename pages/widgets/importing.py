"""The Data page's forms: one's own interactions, public datasets, an outside recommender."""

from typing import Any

import pandas as pd
import streamlit as st

from pages.widgets.display import problem, section, showing_progress, table
from pages.widgets.selection import Selection, choose, choose_run
from pages.widgets.uploads import ask_file
from recunc_core import api
from recunc_core.errors import readable_validation
from recunc_core.jobs.presets import OPENING
from recunc_core.jobs.queue import submit
from recunc_core.jobs.requests import RunRequest
from recunc_core.models.external import External
from recunc_core.reading.bundled import BUNDLED
from recunc_core.reading.catalogue import CATALOGUE
from recunc_core.reading.options import NO_COLUMN, ReadOptions
from recunc_core.reading.side_files import read_lists
from recunc_core.reading.sources import Preview, preview
from recunc_core.runs.planning import plan_run, plan_split
from recunc_core.serving.files import csv_bytes
from recunc_core.store.datasets import Dataset, list_datasets
from recunc_core.store.entries import Store
from recunc_core.store.lists import import_lists
from recunc_core.store.splits import import_heldout

GUESS = "Guess"
THIS_DATASET = "This dataset"


def own_interactions() -> None:
    source = ask_file(
        "Interactions",
        "interactions",
        "A row for each user and item: CSV or other delimited text, Excel, Parquet or JSON Lines; "
        "or a public dataset's archive.",
    )
    if source is None:
        st.caption(
            "A purchase log, a click log or ratings all work. Only user and item are needed."
        )
        return
    with st.expander("If the preview looks wrong"), st.container(horizontal=True):
        options: dict[str, Any] = {
            "separator": st.text_input(
                "Separator", placeholder="Guess; or ; or :: or tab or space"
            ),
            "header": _either("First row", {"Column names": True, "Data": False}),
            "day_first": _either("Dates", {"Day first": True, "Month first": False}),
            "layout": _either(
                "Layout", {e.label: n for n, e in CATALOGUE.items() if n not in BUNDLED}
            ),
        }
    with readable_validation(options=True):
        start = preview(source, ReadOptions(**options))
    st.dataframe(start.rows.head(6), hide_index=True)
    options |= _corrected_columns(start, str(source))
    if start.problem and not any(name.endswith("_column") for name in options):
        problem(start.problem, "Choose the columns")
    with st.container(horizontal=True):
        name = st.text_input("Name", placeholder="From the file's name")
        options["min_rating"] = st.number_input("Minimum rating", value=None, step=0.5)
        for side, things in (("user", "items a user"), ("item", "users an item")):
            options[f"min_{side}_interactions"] = st.number_input(
                f"Minimum {things}", 1, value=None
            )
    options["items"] = ask_file("Item titles (optional)", "titles", "Item id, then title.")
    if st.button("Import", type="primary", icon=":material/upload:"):
        with showing_progress() as progress:
            dataset = api.load(source, name=name or None, progress=progress, **options)
        _show(dataset)


def _either(label: str, choices: dict[str, Any]) -> Any:
    return choices.get(st.selectbox(label, [GUESS, *choices]))


def _corrected_columns(start: Preview, source: str) -> dict[str, str | int]:
    """Only what the visitor changed is stated, so the reader's other rules still apply."""
    stated: dict[str, str | int] = {}
    with st.container(horizontal=True):
        for role in ("user", "item", "rating", "time", "event", "quantity"):
            guess = getattr(start, role)
            chosen = st.selectbox(
                f"{role.capitalize()} column",
                start.columns,
                index=None if guess is None else start.columns.index(guess),
                placeholder="Choose" if role in ("user", "item") else "None",
                key=f"{role}-{source}-{start.columns}",
            )
            if chosen != guess:
                stated[f"{role}_column"] = start.columns.index(chosen) + 1 if chosen else NO_COLUMN
    return stated


def public_datasets() -> None:
    stored = {dataset.catalogue for dataset in list_datasets(Store.default())} | set(BUNDLED)
    rows = [
        {
            "Dataset": entry.label,
            "Users": entry.users,
            "Items": entry.items,
            "Interactions": entry.interactions,
            "Status": "Stored"
            if n in stored
            else "Download"
            if entry.downloadable
            else "You supply it",
        }
        for n, entry in CATALOGUE.items()
    ]
    counts = st.column_config.NumberColumn(format="localized")
    table(pd.DataFrame(rows), "catalogue", columns=dict.fromkeys(list(rows[0])[1:4], counts))
    name = st.selectbox("Public dataset", list(CATALOGUE), 1, lambda n: CATALOGUE[n].label)
    entry = CATALOGUE[name]
    st.caption(f"{entry.credit}. {entry.terms} {entry.address}")
    if name not in stored and not entry.downloadable:
        st.info("Get its files from the address above, then bring them in under Import.")
    elif st.button("Open" if name in stored else "Download", type="primary"):
        with showing_progress() as progress:
            dataset = api.load(name, progress=progress)
        _show(dataset)


def outside_recommender(selection: Selection) -> None:
    dataset, split = selection.dataset, selection.split
    section(
        "1. Train it on our split",
        "These are the parts for the sidebar's dataset, protocol and seed. Keep the test part away "
        "from your recommender. Skip this step if you held data out yourself.",
    )
    with st.container(horizontal=True):
        for part in ("train", "validation", "test"):

            def content(part: str = part) -> bytes:
                return csv_bytes(api.split(dataset, protocol=split.protocol, seed=split.seed)[part])

            name = f"{part}.csv"
            st.download_button(name, content, name, "text/csv", icon=":material/download:")
    section(
        "2. Bring its lists back",
        "Columns: user, item, and score or rank; optionally member or uncertainty. Thirty items a "
        "user or more leave room for those that the user already has.",
    )
    left, right = st.columns(2)
    with left:
        lists = ask_file("Lists", "outside-lists", "The recommender's output.")
    with right:
        heldout = ask_file(
            "Your own held-out pairs (optional)",
            "heldout",
            "Judge the lists against these, and take the selected dataset as the training data.",
        )
    if st.button("Import and evaluate", type="primary", disabled=lists is None) and lists:
        protocol = split.protocol
        with st.spinner("Reading the lists"):
            read = read_lists(lists)  # first, so that a bad file leaves nothing behind
            if heldout:
                dataset, protocol = import_heldout(heldout, dataset)
            params = {"lists": import_lists(read, dataset, lists.stem).key}
        parts = plan_split(dataset, protocol, split.seed)
        spec = plan_run(dataset, parts, External.name, OPENING[1], params, k=selection.k)
        submit(dataset.store, RunRequest(spec=spec))
        choose_run(dataset, spec, page="overview")


def _show(dataset: Dataset) -> None:
    choose(dataset=dataset.name, data_view=THIS_DATASET)
