"""The Data page's forms: one's own interactions, and public datasets."""

from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from pages.common.display import caption, showing_progress, table
from pages.common.messages import CONTROLS, on_page, problem, say
from pages.common.selection import OF_A_DATASET, choose, current
from pages.common.uploads import ask_database, ask_file, paths_allowed
from pages.shop.orders import extend
from recunc_core import api
from recunc_core.data.reading.catalogue import BUNDLED, CATALOGUE
from recunc_core.data.reading.databases import database_url
from recunc_core.data.reading.options import NO_COLUMN, ReadOptions, known_zones
from recunc_core.data.reading.sources import Preview, preview
from recunc_core.errors import RecuncError, option, readable_validation
from recunc_core.storage.datasets import Dataset, list_datasets
from recunc_core.storage.entries import Store

GUESS = "Guess"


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
