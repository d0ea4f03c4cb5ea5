"""One user: their list, how far to trust each item, and why."""

import streamlit as st

from pages.common import address, tour
from pages.common.display import heading, views
from pages.common.results import require_result
from pages.common.selection import OF_A_USER, current
from pages.users.views import all_users, history, own_list, side_by_side
from pages.users.what_if import what_if
from recunc_core.users.lists import USER_KINDS, pick_user, portrait


def jump(kind: str) -> None:
    address.change(user=pick_user(result.run, result.index, kind), **dict.fromkeys(OF_A_USER))


selection = current()
heading("Users", "What is one user recommended, how far can each item be trusted, and why?")
result = require_result(selection)
if not address.value("user"):  # so that another method shows the same user
    first = "least certain" if tour.step() else "typical"
    address.complete(user=pick_user(result.run, result.index, first))
with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
    typed = address.text("User id", "user", clears=OF_A_USER, icon=":material/person:", width=200)
    for kind in USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))

user = result.index.user_ids[result.index.user_index(typed)]
st.text(portrait(user, result.history(user), result.wording))
views(
    "user_view",
    {
        "List": lambda: own_list(result, user),
        "What if": lambda: what_if(result, user),
        "History": lambda: history(result, user),
        "Two methods": lambda: side_by_side(result, user),
        "All users": lambda: all_users(result),
    },
)
