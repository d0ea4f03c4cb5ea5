"""Bring data in, and see what was read."""

from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from pages.common.display import (
    caption,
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
from pages.common.messages import CONTROLS, on_page, problem, say
from pages.common.selection import OF_A_DATASET, Selection, address_of, choose, current, data_of
from pages.common.uploads import ask_database, ask_file, paths_allowed
from pages.shop.orders import extend, offer_forgetting, offer_undo
from recunc_core import api
from recunc_core.data.reading.catalogue import BUNDLED, CATALOGUE
from recunc_core.data.reading.databases import database_url
from recunc_core.data.reading.options import NO_COLUMN, ReadOptions, known_zones
from recunc_core.data.reading.sources import Preview, preview
from recunc_core.data.splits import parts_as_frames
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.jobs.queue import submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.outside import with_own_files
from recunc_core.pipeline.planning import plan_run
from recunc_core.present.charts import contents_sentence, profile_lengths
from recunc_core.present.numbers import percent
from recunc_core.present.verdicts import dropped_warning
from recunc_core.storage.datasets import Dataset, list_datasets
from recunc_core.storage.entries import Store
from recunc_core.storage.inventory import delete_dataset
from recunc_core.storage.outside import open_split

GUESS = "Guess"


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


def own_interactions() -> None:
    """Preview a source, and import it as a new dataset or add it to a stored log."""
    source, place = _ask_source()
    if source is None:
        caption(
            "A shop's export of orders, a click log or ratings all work. Only user and item are "
            "needed."
        )
        return
    options = place | _ask_format()
    rows, choices = st.columns([3, 2])
    with choices:
        guessed = _settled(source, options)
    rows.dataframe(guessed.rows, hide_index=True)
    changed = _ask_columns(guessed, str(hash((str(source), *options.items()))))  # hides a password
    options |= changed
    remaining = _preview(source, options).problem
    if remaining and changed:
        problem(remaining, "Choose the columns")
    options |= _ask_rules()
    log = _ask_log()
    if log is None:
        _import_new(source, options)
    elif st.button("Add its events", type="primary", icon=":material/upload:"):
        dataset = extend(log, source, **options)
        if log.name == current().dataset.name:  # whose stock and recipients still apply
            choose(data_view=None)
        _show(dataset)


def _settled(source: Path | str, options: dict[str, Any]) -> Preview:
    """Ask about each doubt that has several readings, and add the answers to the options."""
    shown = _preview(source, options)
    if not shown.problem:
        st.badge("The whole table can be read", color="green", icon=":material/check:")
        return shown
    problem(shown.problem, "Check this", is_error=False)
    offered = RecuncError(shown.problem).options
    readings = [
        each for each in offered if each.value is not None and options.get(each.name) in (None, "")
    ]
    if len(readings) < 2:
        return shown
    chosen = st.selectbox(
        "Which reading is right?", readings, None, lambda each: on_page(option(*each)).strip("“”")
    )
    if chosen is None:
        return shown
    options[chosen.name] = chosen.value
    return _settled(source, options)


def _preview(source: Path | str, options: dict[str, Any]) -> Preview:
    return _kept_preview(source, options, source.stat().st_mtime if isinstance(source, Path) else 0)


@st.cache_data(max_entries=10, ttl="5m", show_spinner="Reading the whole file")
def _kept_preview(source: Path | str, options: dict[str, Any], changed_at: float) -> Preview:
    with readable_validation(options=True):
        return preview(source, ReadOptions(**options))


def _ask_log() -> Dataset | None:
    """Return the stored log to add to, or None for a new dataset."""
    logs = {
        dataset.name: dataset
        for dataset in list_datasets(Store.default())
        if dataset.has_times and dataset.log and not dataset.catalogue
    }
    if not logs:
        return None
    help_text = "For next week's file, whole or only its new days. Days in both count once."
    name = st.selectbox("Add to", logs, None, placeholder="A new dataset", help=help_text)
    return logs[name] if name else None


def _import_new(source: Path | str, options: dict[str, Any]) -> None:
    with st.container(horizontal=True):
        name = st.text_input("Name", placeholder="From the file's name")
        options["min_rating"] = st.number_input("Minimum rating", value=None, step=0.5)
        for least in ("min_user_interactions", "min_item_interactions"):
            options[least] = st.number_input(say(CONTROLS[least]), 1, value=None)
    options["items"] = ask_file("Item titles (optional)", "titles", "Item id, then title.")
    if st.button("Import", type="primary", icon=":material/upload:"):
        with showing_progress() as progress:
            dataset = api.load(source, name=name or None, progress=progress, **options)
        _show(dataset)


def _ask_source() -> tuple[Path | str | None, dict[str, Any]]:
    """Return a file or a database's URL, and where in a database the rows are."""
    source: Path | str | None = ask_file(
        "Interactions",
        "interactions",
        "A row for each user and item: CSV or other delimited text, Excel, Parquet, JSON Lines or "
        "SQLite; or a public dataset's archive.",
    )
    if source is None:
        source = ask_database("Or a database URL")
    if not database_url(source):
        return source, {}
    place = {"table": st.text_input("Table").strip() or None}
    if paths_allowed():
        place["query"] = st.text_input("Query", placeholder="Or a SELECT").strip() or None
    return source, place


def _ask_format() -> dict[str, Any]:
    layouts = {entry.label: name for name, entry in CATALOGUE.items() if name not in BUNDLED}
    hint = "Guess; or ; or :: or tab or space"
    with st.expander("If the preview looks wrong"), st.container(horizontal=True):
        return {
            "separator": st.text_input("Separator", placeholder=hint),
            "item_separator": st.text_input(
                "Item separator", placeholder="Guess; or space or none"
            ),
            "header": _guess_or("First row", {"Column names": True, "Data": False}),
            "day_first": _guess_or("Dates", {"Day first": True, "Month first": False}),
            "layout": _guess_or("Layout", layouts),
        }


def _ask_rules() -> dict[str, Any]:
    zone = st.selectbox(
        "Timezone",
        known_zones().values(),
        None,
        placeholder="UTC, or that of the dataset added to",
        help="Days and forecasts start at this zone's midnight.",
    )
    with st.expander("Overrule what is dropped"):
        caption("Cancelled orders, guests, postage and far-off dates are dropped and counted.")
        hints = {"keep": "Such as pending, SHIPPING or dates", "drop": "A status, user or item"}
        rules: dict[str, Any] = {
            name: st.multiselect(name.capitalize(), [], placeholder=hint, accept_new_options=True)
            for name, hint in hints.items()
        }
        rules["keep_case"] = st.checkbox("Tell e-mail addresses apart by letter case") or None
    return rules | {"timezone": zone}


def _guess_or(label: str, choices: dict[str, Any]) -> Any:
    return choices.get(st.selectbox(label, [GUESS, *choices]))


def _ask_columns(guessed: Preview, source: str) -> dict[str, str | int]:
    """Return only the roles that the visitor changed, so the reader's other rules still apply."""
    stated: dict[str, str | int] = {}
    columns = list(guessed.rows)
    with st.container(horizontal=True):
        for role, guess in guessed.roles.items():
            chosen = st.selectbox(
                say(f"{role.capitalize()} column"),
                columns,
                index=None if guess is None else columns.index(guess),
                placeholder="Choose" if role in ("user", "item") else "None",
                width=165,
                key=f"{role}-{source}-{columns}",
            )
            if chosen != guess:
                stated[f"{role}_column"] = columns.index(chosen) + 1 if chosen else NO_COLUMN
    return stated


def public_datasets() -> None:
    stored = {dataset.catalogue for dataset in list_datasets(Store.default())} | set(BUNDLED)
    rows = []
    for name, entry in CATALOGUE.items():
        to_get = "Download" if entry.downloads else "You supply it"
        sizes = dict(zip(("Users", "Items", "Interactions"), entry.size, strict=True))
        status = "Stored" if name in stored else to_get
        rows.append({"Dataset": entry.label, **sizes, "Status": status})
    table(pd.DataFrame(rows), "catalogue")
    name = st.selectbox("Public dataset", list(CATALOGUE), 1, lambda n: CATALOGUE[n].label)
    entry = CATALOGUE[name]
    st.caption(f"{entry.credit}. {entry.terms} {entry.address}")
    if name not in stored and not entry.downloads:
        st.info("Get its files from the address above, then bring them in under Import.")
    elif st.button("Open" if name in stored else "Download", type="primary"):
        with showing_progress() as progress:
            dataset = api.load(name, progress=progress)
        _show(dataset)


def _show(dataset: Dataset) -> None:
    choose(**dict.fromkeys(OF_A_DATASET), dataset=dataset.name, data_view=None)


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
                dataset,
                split,
                progress,
                lists=lists,
                heldout=heldout,
                list_columns=columns,
                lower_is_better=is_lower,
            )
        spec = plan_run(dataset, split, "external", "calibrated", {"lists": key}, k=selection.k)
        submit(dataset.store, RunWork(spec=spec, dataset_name=dataset.name))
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
