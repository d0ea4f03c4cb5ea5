"""What visitors upload or name, and what they may reach on the server."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from pages.common.display import caption, chart, link, showing_progress, table
from pages.common.messages import explaining_errors, say
from recunc_core import api
from recunc_core.data.reading.files import scratch_folder
from recunc_core.data.reading.options import MAX_UPLOAD_MB
from recunc_core.data.reading.side_files import read_user_attributes
from recunc_core.data.reading.sources import existing_path, no_such_source
from recunc_core.result import Result
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Store
from recunc_core.users.lists import user_segments
from recunc_core.users.segments import segment_chart, segment_table

LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}


def allowed_hosts() -> set[str]:
    """The local names, and those that the owner added."""
    added = os.environ.get("RECUNC_HOSTS", "").replace(",", " ").split()
    return LOCAL_HOSTS | set(map(_as_in_url, [*added, *st.get_option("server.allowedHosts")]))


def paths_allowed() -> bool:
    """Whether visitors may name the server's files and databases."""
    if choice := os.environ.get("RECUNC_PATHS"):
        return choice.lower() in ("on", "1", "true", "yes")
    address = st.get_option("server.address") or "0.0.0.0"
    return allowed_hosts() | {_as_in_url(address)} == LOCAL_HOSTS


def _as_in_url(host: str) -> str:
    is_ipv6 = host.count(":") > 1 and not host.startswith("[")
    return f"[{host}]" if is_ipv6 else host.lower()


def ask_database(label: str) -> str | None:
    """Whoever may not name the server's files may not make it connect anywhere either."""
    if not paths_allowed():
        return None
    example = "postgresql://user:password@host/database"
    return st.text_input(label, type="password", placeholder=example).strip() or None


def ask_file(label: str, key: str, help_text: str, *, or_path: bool = True) -> Path | None:
    """An upload is written to a folder that goes when it is replaced, or when the visit ends."""
    label, help_text = say(label), say(help_text)
    upload = st.file_uploader(label, key=key, help=help_text, max_upload_size=MAX_UPLOAD_MB)
    typed = ""
    if or_path and paths_allowed():
        typed = st.text_input(
            f"{label}: or a path on the server",
            key=f"{key}-path",
            placeholder="or a path on the server",
            label_visibility="collapsed",
            disabled=upload is not None,
        ).strip()
    if upload is None:
        if typed and not existing_path(Path(typed)):
            raise no_such_source(Path(typed))
        return existing_path(Path(typed)) if typed else None
    file_id, folder = st.session_state.get(f"{key}-folder", (None, None))
    is_new = file_id != upload.file_id
    if is_new:
        folder = scratch_folder()
    path = Path(folder.name) / Path(upload.name).name
    if is_new:
        with Store.default().writing():
            path.write_bytes(upload.getbuffer())
        st.session_state[f"{key}-folder"] = upload.file_id, folder
    return path


def add_orders(dataset: Dataset, then: Callable[[Dataset], object] = id) -> None:
    help_text = "The whole log, or only its new days. An order in both counts once."
    with explaining_errors():
        source = ask_file("Newer orders", f"orders-{dataset.name}", help_text)
        if source and st.button("Add its events", type="primary", icon=":material/upload:"):
            then(extend(dataset, source))
            st.rerun()
    link("data", "More ways to import, and undo", dataset=dataset.name, data_view="Import")


def extend(dataset: Dataset, source: Path | str, **options: Any) -> Dataset:
    """What it added and scored is told once the page is drawn again."""
    with showing_progress() as progress:
        return api.load(source, extends=dataset, progress=progress, **options)


def _key(dataset: Dataset) -> str:
    return f"attributes of {dataset.name}"


def given_attributes(dataset: Dataset) -> pd.DataFrame | None:
    attributes: pd.DataFrame | None = st.session_state.get(_key(dataset))
    return attributes


def segments(result: Result) -> None:
    key = _key(result.dataset)
    # A file box that leaves the screen is emptied, so what it held is kept beside it.
    box = f"{key} {st.session_state.get('attribute boxes', 0)}"
    if source := ask_file("User attributes", box, "A user column, and any others: country, age."):
        st.session_state[key] = read_user_attributes(source)
    if (attributes := given_attributes(result.dataset)) is None:
        caption(
            "Add a table about your users to see which kinds are served well, here and in the "
            "report. It is kept until you reload or close this tab, and is never stored."
        )
        return

    def remove() -> None:
        del st.session_state[key]
        st.session_state["attribute boxes"] = st.session_state.get("attribute boxes", 0) + 1

    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.selectbox("Attribute", list(attributes), key="attribute", persist_state="session")
        st.button("Remove the table", on_click=remove, icon=":material/close:")
    found = user_segments(result.run, result.index, attributes[name])
    chart(segment_chart(found))
    table(segment_table(found), "segments", digits=2)
