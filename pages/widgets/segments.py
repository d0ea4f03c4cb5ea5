"""A visitor's table of user attributes, which lasts as long as their visit."""

import pandas as pd
import streamlit as st

from pages.widgets.display import caption, chart, table
from pages.widgets.uploads import ask_file
from recunc_core import api
from recunc_core.present.segments import segment_chart, segment_table


def _key(dataset: api.Dataset) -> str:
    return f"attributes of {dataset.name}"


def given_attributes(dataset: api.Dataset) -> pd.DataFrame | None:
    attributes: pd.DataFrame | None = st.session_state.get(_key(dataset))
    return attributes


def segments(result: api.Explorer) -> None:
    key = _key(result.dataset)
    # A file box that leaves the screen is emptied, so what it held is kept beside it.
    box = f"{key} {st.session_state.get('attribute boxes', 0)}"
    if source := ask_file("User attributes", box, "A user column, and any others: country, age."):
        st.session_state[key] = api.read_user_attributes(source)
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
    found = result.segments(attributes[name])
    chart(segment_chart(found))
    table(segment_table(found), "segments", digits=2)
