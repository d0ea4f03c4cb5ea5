"""One user's list, and the reasons behind it."""

import streamlit as st

from pages.widgets import address, user_views
from pages.widgets.display import heading, views
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.loading import names_of
from pages.widgets.precision import ask_precision
from pages.widgets.results import require_run
from pages.widgets.selection import current
from recunc_core.present.numbers import exactly
from recunc_core.present.words import DECISION_CHANCE_NOTE, user_sentence
from recunc_core.serving.explanations import USER_KINDS, pick_user
from recunc_core.serving.forecasts import Mailing, promised_pairs, user_list

selection = current()
heading("Users", "What is one user recommended, and how far can each item be trusted?")
run, names = require_run(selection), names_of(selection.dataset, selection.split)


def jump(kind: str) -> None:
    address.change(user=names.user_ids[pick_user(run, kind)], place=None)


typical = names.user_ids[pick_user(run, "typical")]
with st.container(horizontal=True, vertical_alignment="bottom"):
    typed = address.text("User id", "user", placeholder=typical, width=180)
    for kind in USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))
    with st.popover("Threshold", icon=":material/rule:"):
        wanted = ask_precision(run)

user = names.user_index(typed or typical)
rows = user_list(run, names, user)
st.text(f"User {names.user_ids[user]} {user_sentence(run, user)}")
if wanted.precision:
    precision = exactly(wanted.precision)
    if (shown := promised_pairs(run, Mailing(wanted.precision, wanted.withhold))) is None:
        st.caption(f"No threshold meets a precision of {precision}, so none is applied.")
    else:
        rows["shown"] = shown[user, : len(rows)]
        st.caption(f"For a precision of {precision}, the list is cut to {rows['shown'].sum()}.")
        if run.listing.decision is not None:
            st.caption(DECISION_CHANCE_NOTE)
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
