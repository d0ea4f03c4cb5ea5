"""One user: their list, how far to trust each item, and why."""

import streamlit as st

from pages.common import address
from pages.common.display import (
    chart,
    figures,
    heading,
    panes,
    section,
    views,
)
from pages.common.messages import explaining_errors, say
from pages.common.results import ask_cut, offer_model, require_result
from pages.common.selection import OF_A_USER, current, result_of
from pages.users.own_list import list_and_causes
from pages.users.views import all_users, history, reasons, side_by_side
from pages.users.what_if import what_if
from recunc_core.arrays import row_items
from recunc_core.result import Result
from recunc_core.users.charts import user_among_all
from recunc_core.users.lists import USER_KINDS, pick_user, portrait

QUESTIONS = 3
QUICK_DATA = 2_000_000
"""With more interactions, the first questions would hold the page up."""


def with_liked(result: Result, liked: float) -> Result:
    other = result_of(result.dataset, result.record, liked)
    return other if other.liking else result


def questions_worth_asking(result: Result, user: int) -> None:
    if result.dataset.interactions > QUICK_DATA and not st.button("Find questions to ask them"):
        return
    if questions := result.questions.several(row_items(result.split.known, user), QUESTIONS):
        section(
            "What should we ask this user?",
            "Whether they have had these items. The answers would best tell their likeliest items "
            "apart.",
        )
        titles = result.index.item_names[questions]
        st.text("\n".join(f"{n}. {title}" for n, title in enumerate(titles, 1)))


selection = current()
heading("Users", "What is one user recommended, how far can each item be trusted, and why?")
result = require_result(selection)


def jump(kind: str) -> None:
    address.change(user=pick_user(result.run, result.index, kind), **dict.fromkeys(OF_A_USER))


if not address.value("user"):  # so that another method shows the same user
    address.complete(user=pick_user(result.run, result.index, "typical"))
with st.container(horizontal=True, vertical_alignment="bottom"):
    typed = address.text("User id", "user", clears=OF_A_USER, width=180)
    for kind in USER_KINDS:
        st.button(kind.capitalize(), on_click=jump, args=(kind,))
    with st.popover("Threshold", icon=":material/rule:"):
        cut = ask_cut(result)
    if result.liking:
        low, usual, high = result.liking.model.scale.tolist()
        with st.popover("Liking", icon=":material/favorite:"):
            liked = address.number(
                "Lowest good rating", "liked", low, high, usual, step=0.5, format="%g"
            )
        if liked != usual:
            with explaining_errors():
                result = with_liked(result, liked)

user = result.index.user_index(typed)
st.text(
    portrait(
        result.index.user_ids[user], result.history(result.index.user_ids[user]), result.wording
    )
)
figures(result.presenter.user_figures(result.run, user))
item = None
if result.run.lists.listed[user, 0]:
    item = list_and_causes(result, user, cut, selection.ap)
    if folds_in := offer_model(result):
        with explaining_errors():
            what_if(result, user, item, selection.ap)
    left, right = panes(2, 380)
    with left:
        chart(user_among_all(result.run, user))
    if folds_in:
        with right:
            questions_worth_asking(result, user)
else:
    st.info(say(result.presenter.why_no_list(result.run, user)))

views(
    "user_view",
    {
        "History": lambda: history(result, user),
        "Why": lambda: reasons(result, user, item),
        "Two methods": lambda: side_by_side(selection, result, user),
        "All users": lambda: all_users(selection, result),
    },
)
