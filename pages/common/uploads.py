"""What visitors upload or name, and what they may reach on the server."""

import os
from pathlib import Path
from secrets import token_hex

import pandas as pd
import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from pages.common import address
from pages.common.messages import explaining_errors, say
from pages.common.selection import choose
from recunc_core.data.reading.files import scratch_folder
from recunc_core.data.reading.options import MAX_UPLOAD_MB
from recunc_core.data.reading.side_files import read_attributes
from recunc_core.data.reading.sources import existing_path, no_such_source
from recunc_core.errors import RecuncError
from recunc_core.result import Result
from recunc_core.storage.entries import Store
from recunc_core.users.failures.segments import aligned

LOCAL_HOSTS = {"localhost", "127.0.0.1", "[::1]"}


def allowed_hosts() -> set[str]:
    """Return the local host names, and those that the owner added."""
    added = os.environ.get("RECUNC_HOSTS", "").replace(",", " ").split()
    return LOCAL_HOSTS | set(map(_as_in_url, [*added, *st.get_option("server.allowedHosts")]))


def paths_allowed() -> bool:
    """Return whether visitors may name the server's files and databases."""
    if choice := os.environ.get("RECUNC_PATHS"):
        return choice.lower() in ("on", "1", "true", "yes")
    address = st.get_option("server.address") or "0.0.0.0"
    return allowed_hosts() | {_as_in_url(address)} == LOCAL_HOSTS


def _as_in_url(host: str) -> str:
    is_ipv6 = host.count(":") > 1 and not host.startswith("[")
    return f"[{host}]" if is_ipv6 else host.lower()


def ask_database(label: str) -> str | None:
    """Ask for a database's URL, but only of visitors who may name the server's files."""
    if not paths_allowed():
        return None
    example = "postgresql://user:password@host/database"
    return st.text_input(label, type="password", placeholder=example).strip() or None


def ask_file(label: str, key: str, help_text: str) -> Path | None:
    """Ask for an upload or, where that is allowed, for a path on the server."""
    label = say(label)
    upload = st.file_uploader(label, key=key, help=say(help_text), max_upload_size=MAX_UPLOAD_MB)
    typed = ""
    if paths_allowed():
        typed = st.text_input(
            f"{label}: or a path on the server",
            key=f"{key}-path",
            placeholder="or a path on the server",
            label_visibility="collapsed",
            disabled=upload is not None,
        ).strip()
    if upload is not None:
        return _saved(upload, f"{key}-folder")
    if not typed:
        return None
    path = existing_path(Path(typed))
    if path is None:
        raise no_such_source(Path(typed))
    return path


def _saved(upload: UploadedFile, key: str) -> Path:
    """Write an upload once, to a folder that goes when it is replaced or the visit ends."""
    name = Path(upload.name).name
    file_id, folder = st.session_state.get(key, (None, None))
    if file_id != upload.file_id:
        folder = scratch_folder()
        with Store.default().writing():
            Path(folder.name, name).write_bytes(upload.getbuffer())
        st.session_state[key] = upload.file_id, folder
    return Path(folder.name, name)


@st.cache_resource(max_entries=20, show_spinner=False)
def _kept(key: str, _table: pd.DataFrame | None = None) -> pd.DataFrame:
    """Keep a table in the server's memory, or return the one that was kept under this key."""
    if _table is None:
        raise RecuncError("The server no longer has them. Upload them again.")
    return _table


def given_attributes() -> dict[str, pd.DataFrame]:
    """Return the tables about users and items that the address names, by key."""
    return dict(
        address.parsed("attributes", "attributes", lambda ks: {k: _kept(k) for k in ks}, {})
    )


def ask_attributes(result: Result) -> None:
    """Ask for a table about users or items. It replaces an earlier one of its kind."""
    given = given_attributes()
    help_text = "A user column, or an item column, and any others: country, age, brand."
    with explaining_errors():
        source = ask_file("Attributes of users, or of items", "attribute-file", help_text)
        if source and st.button("Use these attributes", type="primary"):
            table = read_attributes(source)
            aligned([table], result.index, str(table.index.name))  # refuses unknown ids
            key = token_hex(8)
            _kept(key, table)
            others = [each for each in given if given[each].index.name != table.index.name]
            choose(attributes=[*others, key])
    if given and st.button("Remove the attributes", icon=":material/close:"):
        choose(attributes=None)
