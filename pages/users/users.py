"""One user: their list, how far to trust each item, and why."""

import streamlit as st

from pages.common import address
from pages.common.display import (
    badge_legend,
    caption,
    chart,
    figures,
    heading,
    link,
    panes,
    section,
    views,
)
from pages.common.messages import say
from pages.common.results import ask_cut, offer_model, require_result
from pages.common.selection import OF_A_USER, current
from pages.common.uploads import segments
from pages.shop.buyers import draw_chance_in_two, guaranteed_items
from pages.users.views import all_users, history, reasons, side_by_side
from pages.users.what_if import what_if
from pages.users.widgets import recommendation_list
from recunc_core.arrays import row_items
from recunc_core.evaluation.metrics import APVariant
from recunc_core.exporting.lists import ordered_by_chance
from recunc_core.present.numbers import exactly
from recunc_core.present.wording import DECISION_CHANCE_NOTE, order_sentence
from recunc_core.result import Result
from recunc_core.uncertainty.guarantees import Cut
from recunc_core.users import causes
from recunc_core.users.charts import cause_chart, user_among_all
from recunc_core.users.lists import USER_KINDS, pick_user, portrait

ORDERS = {"model": "The model's order", "chance": "By chance"}
MOST_BUTTONS = 10
QUESTIONS = 3
QUICK_DATA = 2_000_000
"""With more interactions, the first questions would hold the page up."""


def list_and_causes(result: Result, user: int, cut: Cut, ap: APVariant) -> int:
    """Draw the list and its causes. Return the chosen item's place in the model's order."""
    rows = result.recommend(result.index.user_ids[user])
    explained = result.explain(result.index.user_ids[user]) if "chance" in rows else None
    if explained is not None:
        st.info(say(explained.attrs["summary"]), icon=":material/lightbulb:")
        rows["cause"] = rows["item"].map(causes.item_causes(explained)).fillna("")
    shown = guaranteed_items(result, user, cut) if cut.precision else None
    rows = rows.assign(shown=shown) if shown else rows

    left, right = panes(2, 380)
    with left:
        section("What is recommended?")
        if (
            explained is not None
            and address.segments("Order", "order", ORDERS, label_visibility="collapsed") == "chance"
        ):
            rows = ordered_by_chance(rows)
        list_place = st.container()
    with right:
        section("Why this chance?" if explained is not None else "Choose a recommendation")
        ranks = dict(zip(rows.index + 1, rows["rank"].astype(str), strict=True))
        choose = address.segments if len(ranks) <= MOST_BUTTONS else address.select
        place = choose("Recommendation", "place", ranks, label_visibility="collapsed") - 1
        st.text(rows["title"][place])
        draw_chance_in_two(result, user, place)
        if explained is None:
            caption("This estimator gives no chances. The calibrated one does, with their causes.")
            link("users", "Show chances and causes", estimator="calibrated")
        else:
            chart(
                cause_chart(explained[explained["item"] == rows["item"][place]]),
                titled=False,
            )
    with list_place:
        recommendation_list(rows, result.record, ap, "list", rows["item"][place])
        if cut.precision and shown is None:
            caption(
                f"No threshold meets a precision of {exactly(cut.precision)}, so none is applied."
            )
        elif cut.precision and shown:
            note = DECISION_CHANCE_NOTE * (result.run.lists.decision is not None)
            caption(f"For a precision of {exactly(cut.precision)}, {sum(shown)} are shown. {note}")
        badge_legend(result.record, ap)
        variant = ap if result.presenter.speaks_of_map else None
        caption(order_sentence(result.run.within_lists, variant, result.spec.k))
    return int(place)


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

user = result.index.user_index(typed)
st.text(
    portrait(
        result.index.user_ids[user], result.history(result.index.user_ids[user]), result.wording
    )
)
figures(result.presenter.user_figures(result.run, user))
place = None
if result.run.lists.listed[user, 0]:
    place = list_and_causes(result, user, cut, selection.ap)
    if folds_in := offer_model(result):
        what_if(result, user, place, selection.ap)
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
        "Why": lambda: reasons(result, user, place),
        "Two methods": lambda: side_by_side(selection, result, user),
        "All users": lambda: all_users(selection, result),
        "Segments": lambda: segments(result),
    },
)
