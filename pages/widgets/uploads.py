"""Files that a visitor uploads or names."""

from pathlib import Path

import streamlit as st

from pages.widgets.access import paths_allowed
from pages.widgets.wording import say
from recunc_core import api


def ask_database(label: str) -> str | None:
    """Whoever may not name the server's files may not make it connect anywhere either."""
    if not paths_allowed():
        return None
    example = "postgresql://user:password@host/database"
    return st.text_input(label, type="password", placeholder=example).strip() or None


def ask_file(label: str, key: str, help_text: str, *, or_path: bool = True) -> Path | None:
    """An upload is written to a folder that goes when it is replaced, or when the visit ends."""
    label, help_text = say(label), say(help_text)
    upload = st.file_uploader(label, key=key, help=help_text, max_upload_size=api.MAX_UPLOAD_MB)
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
        if typed and not api.existing_path(Path(typed)):
            raise api.no_such_source(Path(typed))
        return api.existing_path(Path(typed)) if typed else None
    file_id, folder = st.session_state.get(f"{key}-folder", (None, None))
    is_new = file_id != upload.file_id
    if is_new:
        folder = api.scratch_folder()
    path = Path(folder.name) / Path(upload.name).name
    if is_new:
        with api.Store.default().writing():
            path.write_bytes(upload.getbuffer())
        st.session_state[f"{key}-folder"] = upload.file_id, folder
    return path
