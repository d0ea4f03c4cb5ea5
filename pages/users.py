"""One user's list, and the reasons behind it."""

import streamlit as st

from pages.widgets import user_views
from pages.widgets.display import heading, views
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.loading import data_of
from pages.widgets.precision import ask_precision
from pages.widgets.results import require_run
from pages.widgets.selection import current
from recunc_core.present.words import DECISION_CHANCE_NOTE, user_sentence
from recunc_core.serving.explanations import USER_KINDS, pick_user
from recunc_core.uncertainty.promise import withholding_values

selection = current()
heading("Users", "What is one user recommended, and how far can each item be trusted?")
run, data = require_run(selection), data_of(selection.dataset)


def jump(kind: str) -> None:
    st.session_state["user"] = data.user_ids[pick_user(run, kind)]


if st.session_state.setdefault("users of", selection.dataset.name) != selection.dataset.name:
    st.session_state.update({"users of": selection.dataset.name, "user": ""})
typical = data.user_ids[pick_user(run, "typical")]
with st.container(horizontal=True, vertical_alignment="bottom"):
    typed = st.text_input(
        "User id", key="user", bind="query-params", placeholder=typical, width=180
    )
    for kind in USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))
    with st.popover("Threshold", icon=":material/rule:"):
        wanted = ask_precision(run)

user = data.user_index(typed or typical)
rows = run.listing.list_of(data, user)
st.text(f"User {data.user_ids[user]} {user_sentence(run, user)}")
if wanted.promise:
    values = withholding_values(run.listing.deciding[[user]], wanted.withhold)[0, : len(rows)]
    rows["shown"] = values <= wanted.promise.threshold
    st.caption(
        f"For a precision of {wanted.precision:.0%}, the list is cut to {rows['shown'].sum()}."
    )
    if run.calibration:
        st.caption(DECISION_CHANCE_NOTE)
elif wanted.precision:
    st.caption(f"No threshold meets a precision of {wanted.precision:.0%}, so none is applied.")
if len(rows):
    recommendation_table(rows, run.record, selection.ap, "list")
    badge_legend(run.record, selection.ap)

views(
    "user_view",
    {
        "History": lambda: user_views.history(selection, run, user),
        "Why": lambda: user_views.reasons(selection, run, user, rows),
        "Two methods": lambda: user_views.side_by_side(selection, run, user),
        "All users": lambda: user_views.all_users(selection, run),
        "Segments": lambda: user_views.segments(selection, run),
    },
)
