"""Widgets whose values live in the URL."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import streamlit as st
from streamlit.errors import StreamlitAPIException

from pages.widgets.display import problem
from recunc_core.present.style import unique_names

LINK_PROBLEMS = "link problems"


def keep_in_url(key: str, text: str) -> None:
    """Streamlit copies a value set in code to the URL only if its widget was drawn before.

    For a widget that was, it refuses this.
    """
    if key not in st.query_params:
        with suppress(StreamlitAPIException):
            st.query_params[key] = text


def linked_select(
    label: str, key: str, options: Mapping[Any, str], help_text: str | None = None
) -> Any:
    """The first option is the default. A link may give a label, or the command line's name."""
    labels = unique_names(options)
    names = list(labels)
    linked = st.query_params.get(key)
    if key in st.session_state:
        if st.session_state[key] in names[1:]:
            keep_in_url(key, labels[st.session_state[key]])
    elif linked and linked not in labels.values():
        if linked in labels:
            st.query_params[key] = labels[linked]
            st.rerun()
        st.session_state.setdefault(LINK_PROBLEMS, []).append(  # Streamlit would say nothing
            f"The link asks for the {label.lower()} '{linked}', which is not available here. "
            f"Showing {labels[names[0]]}; choose another in the sidebar."
        )
    return st.selectbox(
        label, names, format_func=labels.__getitem__, key=key, help=help_text, bind="query-params"
    )


def show_link_problems() -> None:
    for message in st.session_state.pop(LINK_PROBLEMS, []):
        problem(message, "Part of the link was not followed")
