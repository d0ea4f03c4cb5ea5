"""The Data page's controls that change a stored dataset: undo, forget and delete."""

import streamlit as st

from pages.widgets.display import showing_progress
from pages.widgets.problems import explaining_errors
from pages.widgets.selection import OF_A_DATASET, choose
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present.words import extension_sentence, forgetting_sentence


def latest_extension(dataset: api.Dataset) -> None:
    if not (dataset.log and dataset.log.extension):
        return
    with st.container(border=True, horizontal=True, vertical_alignment="center"):
        st.text(f"The latest export: {extension_sentence(dataset.log.extension)}")
        if api.can_undo(dataset) and st.button("Undo", icon=":material/undo:"):
            api.undo(dataset)
            st.rerun()


def erasing(dataset: api.Dataset) -> None:
    with st.container(horizontal=True):
        with st.popover(say("Forget a user"), icon=":material/person_remove:"):
            _forget(dataset)
        with st.popover("Delete this dataset", icon=":material/delete:"):
            st.write(
                "Its runs, studies and outside lists go too. The track record and your file stay."
            )
            if st.button("Delete for good", type="primary"):
                api.delete_dataset(dataset.entry)
                choose(**dict.fromkeys([*OF_A_DATASET, "dataset"]))


def _forget(dataset: api.Dataset) -> None:
    st.write(
        "Erases them from this dataset, its copies and its track record, and keeps them out of "
        "later imports. Its runs and outside lists are deleted. This cannot be undone."
    )
    with st.form("forget", clear_on_submit=True, border=False):
        user = st.text_input(say("User to forget"), placeholder="Their id or e-mail address")
        is_asked = st.form_submit_button("Forget for good", type="primary")
    if is_asked and user.strip():
        with explaining_errors(), showing_progress() as tell:
            tell(api.Progress(forgetting_sentence(api.forget(user, dataset)), is_warning=True))
            st.cache_resource.clear()  # the server's memory still has them
            choose(user=None)
