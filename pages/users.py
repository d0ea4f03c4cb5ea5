"""One user's list, and the reasons behind it."""

import streamlit as st

from pages.parts import users_views
from pages.widgets import address
from pages.widgets.display import heading, views
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.precision import ask_cut
from pages.widgets.results import require_result
from pages.widgets.selection import current
from recunc_core import api
from recunc_core.present.numbers import exactly
from recunc_core.present.words import DECISION_CHANCE_NOTE

selection = current()
heading("Users", "What is one user recommended, and how far can each item be trusted?")
result = require_result(selection)


def jump(kind: str) -> None:
    address.change(user=result.pick_user(kind), place=None)


typical = result.pick_user("typical")
with st.container(horizontal=True, vertical_alignment="bottom"):
    typed = address.text("User id", "user", placeholder=typical, width=180)
    for kind in api.USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))
    with st.popover("Threshold", icon=":material/rule:"):
        cut = ask_cut(result)

user = result.index.user_index(typed or typical)
rows = result.list_of(user)
st.text(f"User {result.index.user_ids[user]} {result.presenter.user_sentence(result.run, user)}")
if cut.precision:
    precision = exactly(cut.precision)
    if (shown := result.shown_to(user, cut)) is None:
        st.caption(f"No threshold meets a precision of {precision}, so none is applied.")
    else:
        rows["shown"] = shown
        st.caption(f"For a precision of {precision}, the list is cut to {sum(shown)}.")
        if result.run.lists.decision is not None:
            st.caption(DECISION_CHANCE_NOTE)
if len(rows):
    recommendation_table(rows, result.record, selection.ap, "list")
    badge_legend(result.record, selection.ap)

views(
    "user_view",
    {
        "History": lambda: users_views.history(result, user),
        "Why": lambda: users_views.reasons(result, user, rows),
        "Two methods": lambda: users_views.side_by_side(selection, result, user),
        "All users": lambda: users_views.all_users(selection, result),
        "Segments": lambda: users_views.segments(selection, result),
    },
)
