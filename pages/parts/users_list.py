"""The heart of the Users page: one list, and the causes of its chances."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import caption, chart, link, panes, section
from pages.widgets.jobs import job_control
from pages.widgets.lists import badge_legend
from pages.widgets.recommendations import recommendation_list
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present import buyers, causes, people, words
from recunc_core.present.numbers import exactly

ORDERS = {"model": "The model's order", "chance": "By chance"}
MOST_BUTTONS = 10
QUICK_DATA = 2_000_000
"""With more interactions, the first questions would hold the page up."""


def list_and_causes(result: api.Explorer, user: int, cut: api.Cut, ap: api.APVariant) -> int:
    """Returns the place of the chosen item in the model's order."""
    rows = result.list_of(user)
    explained = result.explanation(user) if "chance" in rows else None
    if explained is not None:
        st.info(say(explained.attrs["summary"]), icon=":material/lightbulb:")
        rows["cause"] = rows["item"].map(causes.item_causes(explained)).fillna("")
    shown = result.shown_to(user, cut) if cut.precision else None
    rows = rows.assign(shown=shown) if shown else rows

    left, right = panes(2, 380)
    with left:
        section("What is recommended?")
        if (
            explained is not None
            and address.segments("Order", "order", ORDERS, label_visibility="collapsed") == "chance"
        ):
            rows = api.ordered_by_chance(rows)
        list_place = st.container()
    with right:
        section("Why this chance?" if explained is not None else "Choose a recommendation")
        ranks = dict(zip(rows.index + 1, rows["rank"].astype(str), strict=True))
        choose = address.segments if len(ranks) <= MOST_BUTTONS else address.select
        place = choose("Recommendation", "place", ranks, label_visibility="collapsed") - 1
        st.text(rows["title"][place])
        if parts := buyers.chance_in_two(result.run, user, place):
            st.write(say(parts))
        if explained is None:
            caption("This estimator gives no chances. The calibrated one does, with their causes.")
            link("users", "Show chances and causes", estimator="calibrated")
        else:
            chart(
                people.cause_chart(explained[explained["item"] == rows["item"][place]]),
                titled=False,
            )
        chart(people.user_among_all(result.run, user))
    with list_place:
        recommendation_list(rows, result.record, ap, "list", rows["item"][place])
        if cut.precision and shown is None:
            caption(
                f"No threshold meets a precision of {exactly(cut.precision)}, so none is applied."
            )
        elif cut.precision and shown:
            note = words.DECISION_CHANCE_NOTE * (result.run.lists.decision is not None)
            caption(f"For a precision of {exactly(cut.precision)}, {sum(shown)} are shown. {note}")
        badge_legend(result.record, ap)
        variant = ap if result.presenter.speaks_of_map else None
        caption(words.order_sentence(result.run.within_lists, variant, result.spec.k))
        if (current := result.spec.with_current_features()) != result.spec:
            note = "An earlier recunc made these chances. Today's have more to go on."
            job_control(api.RunRequest(spec=current), "Train again", note)
    with right:  # last, since the first questions on a dataset take a moment
        questions_worth_asking(result, user)
    return int(place)


def questions_worth_asking(result: api.Explorer, user: int) -> None:
    if result.dataset.interactions > QUICK_DATA and not st.button("Find questions to ask them"):
        return
    questions = result.questions_for(user)
    if len(questions):
        section(
            "What should we ask this user?",
            "Whether they have had these items. The answers would best tell their likeliest items "
            "apart.",
        )
        st.text("\n".join(f"{n}. {title}" for n, title in enumerate(questions["title"], 1)))
