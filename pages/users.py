"""One user: their list, how far to trust each item, and why."""

import streamlit as st

from pages.parts import users_list, users_views
from pages.widgets import address
from pages.widgets.display import figures, heading, views
from pages.widgets.precision import ask_cut
from pages.widgets.results import require_result
from pages.widgets.segments import segments
from pages.widgets.selection import current
from pages.widgets.wording import say
from recunc_core import api

selection = current()
heading("Users", "What is one user recommended, how far can each item be trusted, and why?")
result = require_result(selection)


def jump(kind: str) -> None:
    address.change(user=result.pick_user(kind), place=None)


if not address.value("user"):  # so that another method shows the same user
    address.complete(user=result.pick_user("typical"))
with st.container(horizontal=True, vertical_alignment="bottom"):
    typed = address.text("User id", "user", width=180)
    for kind in api.USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))
    with st.popover("Threshold", icon=":material/rule:"):
        cut = ask_cut(result)

user = result.index.user_index(typed)
st.text(result.portrait(user))
figures(result.presenter.user_figures(result.run, user))
place = None
if result.run.lists.listed[user, 0]:
    place = users_list.list_and_causes(result, user, cut, selection.ap)
else:
    st.info(say(result.presenter.why_no_list(result.run, user)))

views(
    "user_view",
    {
        "History": lambda: users_views.history(result, user),
        "Why": lambda: users_views.reasons(result, user, place),
        "Two methods": lambda: users_views.side_by_side(selection, result, user),
        "All users": lambda: users_views.all_users(selection, result),
        "Segments": lambda: segments(result),
    },
)
