"""The Users page's views, below the list."""

import pandas as pd
import streamlit as st

from pages.widgets.display import chart, link, panes, percent, section, table
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.loading import data_of, run_of, split_of
from pages.widgets.results import offer_models
from pages.widgets.selection import Selection
from pages.widgets.uploads import ask_file
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.evaluation.segments import by_segment
from recunc_core.present import people
from recunc_core.present.style import method_name, named
from recunc_core.present.words import standing
from recunc_core.reading.side_files import read_user_attributes
from recunc_core.serving.explanations import history_of, why_item, why_uncertainty
from recunc_core.store.runs import Run

PAGE_ROWS = 15
USER_COLUMNS = {
    "user": "User",
    "history": "History",
    "held_out": "Hidden items",
    "certainty": "Surer than",
    "expected_hits": "Expected hits",
    "hits": "Hits",
    "ap": "AP",
}
ORDERS = {
    "Served worst": (["ap", "held_out"], [True, False]),
    "Served best": (["ap", "hits"], [False, False]),
    "Least certain": (["certainty"], [True]),
    "Most certain": (["certainty"], [False]),
    "Shortest history": (["history"], [True]),
    "Longest history": (["history"], [False]),
}


def history(selection: Selection, run: Run, user: int) -> None:
    left, right = panes(2)
    with left:
        section("What does this user have?", "Only the training items were shown to the model.")
        rows = history_of(run.spec, split_of(selection.dataset, selection.split), user)
        table(
            rows.rename(columns=str.capitalize),
            "history",
            digits=1,
            columns={"Item": st.column_config.TextColumn(width=240)},
        )
    if run.listing.items[user, 0] >= 0:
        with right:
            chart(people.user_among_all(run.user_uncertainty, user))


def reasons(selection: Selection, run: Run, user: int, rows: pd.DataFrame) -> None:
    if rows.empty:
        return
    titles = [f"{rank}. {title}" for rank, title in zip(rows["rank"], rows["title"], strict=True)]
    place = titles.index(st.selectbox("Recommendation", titles))
    left, right = panes(2)
    with left:
        _why_item(selection, run, user, int(run.listing.items[user, place]))
    with right:
        section("Why this uncertainty?", "This recommendation's signals, against all the others.")
        signals = why_uncertainty(run, user, place)
        signals["standing"] = signals["standing"].map(standing)
        columns = {
            "Value": st.column_config.NumberColumn(format="%.4g"),
            "Odds": st.column_config.NumberColumn(
                format="× %.2f",
                help="What the signal does to the odds of a hit, in a calibrator fitted on all "
                "users. Related signals share the credit.",
            ),
        }
        table(signals.rename(columns=str.capitalize), "signals", columns=columns)
    if run.opinions is not None:
        chart(people.member_opinions(run.opinions[user, : len(rows)]))


def _why_item(selection: Selection, run: Run, user: int, item: int) -> None:
    section("Why this item?")
    if run.spec.is_baseline:
        st.write("It is popular. This model ignores the user's history.")
        return
    if models := offer_models(selection):
        rows, exact = why_item(models[0], data_of(selection.dataset), user, item)
        st.caption(
            "The history items that add most to its score. These are exact parts of the score."
            if exact
            else "The history items nearest to it. This is a resemblance, not the model's own sum."
        )
        weight = "Adds to the score" if exact else "Similarity"
        table(rows.set_axis(["From the history", weight], axis=1), "reasons")


def side_by_side(selection: Selection, run: Run, user: int) -> None:
    others = named([r for r in selection.records() if r.spec != run.spec])
    if not others:
        st.info("There is no other run on this split yet. Train a second method to compare.")
        link("accuracy", "Queue more methods")
        return
    other = run_of(
        selection.store, others[st.selectbox("Compare with", list(others), len(others) - 1)]
    )
    lists = [shown.listing.list_of(data_of(selection.dataset), user) for shown in (run, other)]
    st.caption(f"The two lists share {lists[0]['item'].isin(lists[1]['item']).sum()} items.")
    for side, (column, shown) in enumerate(zip(panes(2), (run, other), strict=True)):
        with column:
            st.text(method_name(shown.record))
            recommendation_table(
                lists[side], shown.record, selection.ap, f"list-{side + 1}", brief=True
            )
            badge_legend(shown.record, selection.ap)


def all_users(selection: Selection, run: Run) -> None:
    """Sorted and paged here, so that the browser never holds every user."""
    users = run.users(data_of(selection.dataset), selection.ap)
    with st.container(horizontal=True):
        by, ascending = ORDERS[st.selectbox("Sort all users", list(ORDERS), width=240)]
        page = st.number_input("Page", 1, -(-len(users) // PAGE_ROWS), width=160)
    users = users.sort_values(by, ascending=ascending, kind="stable")
    rows = users.iloc[(page - 1) * PAGE_ROWS : page * PAGE_ROWS].filter(list(USER_COLUMNS))
    columns = {
        "Surer than": percent("Surer than", "The share of users whose lists are less certain."),
        "Expected hits": st.column_config.NumberColumn(format="%.1f"),
        "Hits": st.column_config.NumberColumn(format="%d"),
    }
    st.caption(
        f"{len(users):,} users; {AP_LABELS[selection.ap]}. Among equally bad lists, those with the "
        "most hidden items to find come first. The download has every user."
    )
    table(rows.rename(columns=USER_COLUMNS), "users", columns=columns, download=users)
    if chosen := st.selectbox("Open a user of this page", rows["user"], None, width=240):
        st.button("Open", on_click=st.session_state.update, kwargs={"user": chosen})


def segments(selection: Selection, run: Run) -> None:
    help_text = "A user column, and any others: country, age, plan."
    source = ask_file("User attributes", "attributes", help_text)
    if source is None:
        st.caption(
            "Add a table about your users to see which kinds are served well. It is not stored."
        )
        return
    attributes = read_user_attributes(source)
    attribute = attributes[st.selectbox("Attribute", list(attributes))]
    found = by_segment(run.users(data_of(selection.dataset), selection.ap), attribute)
    chart(people.segment_accuracy(found, selection.ap, selection.k))
    names = USER_COLUMNS | {
        "segment": "Segment",
        "users": "Users",
        "hits": f"Hits per {selection.k}",
    }
    rows = found.drop(columns="ap_margin").rename(columns=names)
    table(rows, "segments", columns={"Surer than": percent("Surer than", "Mean standing.")})
