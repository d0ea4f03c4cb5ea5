"""The Users page's views, below the list."""

import streamlit as st

from pages.common import address
from pages.common.display import badge_legend, caption, chart, link, panes, section, table
from pages.common.messages import say
from pages.common.results import pick_record
from pages.common.selection import OF_A_USER, Selection, result_of
from pages.shop import buyers
from pages.users.widgets import recommendation_list
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.present.numbers import counted
from recunc_core.present.style import method_name
from recunc_core.present.wording import standing
from recunc_core.result import Result
from recunc_core.users.charts import member_score_chart
from recunc_core.users.lists import user_list, why_uncertainty

PAGE_ROWS = 15
TIES_NOTE = "Among equally bad lists, those with the most items to find come first."
USER_COLUMNS = {
    "user": "User",
    "history": "History",
    "held_out": "Items to find",
    "certainty": "Surer than",
    "expected_hits": "Expected hits",
    "hits": "Hits",
    "gain": "Gain from asking",
}
ORDERS = {
    "Served worst": (["ap", "held_out"], [True, False]),
    "Served best": (["ap", "hits"], [False, False]),
    "Least certain": (["certainty"], [True]),
    "Most certain": (["certainty"], [False]),
    "Most to gain from asking": (["gain"], [False]),
    "Shortest history": (["history"], [True]),
    "Longest history": (["history"], [False]),
}


def history(result: Result, user: int) -> None:
    rows = result.history(result.index.user_ids[user])
    if result.record.forecast:
        buyers.draw_timeline(rows)
        return
    section("What does this user have?", "Only the training items were shown to the model.")
    wide = {"Item": st.column_config.TextColumn(width=360)}
    table(rows.rename(columns=str.capitalize), "history", digits=1, columns=wide)


def reasons(result: Result, user: int, item: str | None) -> None:
    """Draw what lies under the causes: every single feature, and each member's score."""
    if item is None:
        return
    rows = result.recommend(result.index.user_ids[user])
    if item not in rows["item"].tolist():
        caption("This is shown for the items of the model's own list.")
        return
    place = rows["item"].tolist().index(item)
    st.text(rows["title"][place])
    if "reason" in rows:
        section("Why was it recommended?")
        st.write(f"{rows['reason'][place].capitalize()}.")
    section("What else is known about it?", "Its features, against all other recommendations'.")
    features = why_uncertainty(result.run, user, place)
    features["standing"] = features["standing"].map(standing)
    table(features.rename(columns=str.capitalize), "features", digits=None)
    if (member_scores := result.run.lists.member_scores) is not None:
        chart(member_score_chart(member_scores[user, : len(rows)]))


def side_by_side(selection: Selection, result: Result, user: int) -> None:
    others = [record for record in selection.records() if record.spec != result.spec]
    if not others:
        st.info("There is no other run on this split yet. Train a second method to compare.")
        link("accuracy", "Queue more methods")
        return
    different = [record for record in others if record.spec.lists_id != result.spec.lists_id]
    first = (different or others)[0].spec
    both = result, result_of(result.dataset, pick_record("Compare with", "compare", others, first))
    lists = [user_list(each.run, each.index, each.run.lists.of_user(user)) for each in both]
    caption(f"The two lists share {lists[0]['item'].isin(lists[1]['item']).sum()} items.")
    for side, (column, shown) in enumerate(zip(panes(2, 340), both, strict=True)):
        with column:
            st.text(method_name(shown.record))
            is_shared = lists[side]["item"].isin(lists[1 - side]["item"])
            rows = lists[side].assign(cause=is_shared.map({True: "in both", False: "only here"}))
            recommendation_list(rows, shown.record, selection.ap, f"list-{side + 1}")
            badge_legend(shown.record, selection.ap)


def all_users(selection: Selection, result: Result) -> None:
    """Sorted and paged here, so that the browser never holds every user."""
    users = result.users(selection.ap)
    with st.container(horizontal=True):
        known = buyers.ORDERS | ORDERS
        orders = {name: (by, rising) for name, (by, rising) in known.items() if by[0] in users}
        labels = {name: name for name in orders}
        order = address.select("Sort all users", "sort", labels, clears=["page"], width=240)
        by, ascending = orders[order]
        if "status" in users:
            users = buyers.filter_by_status(users)
        pages = max(-(-len(users) // PAGE_ROWS), 1)
        page = address.number("Page", "page", 1, pages, 1, width=160)
    users = users.sort_values(by, ascending=ascending, kind="stable")
    rows = users.iloc[(page - 1) * PAGE_ROWS : page * PAGE_ROWS].astype({"hits": "Int64"})
    if order in buyers.ORDERS:
        columns, note = buyers.COLUMNS, buyers.NOTE
        rows = rows.assign(last=rows["last"].dt.strftime("%Y-%m-%d"))
    elif result.presenter.speaks_of_map:
        columns, note = USER_COLUMNS | {"ap": "AP"}, f"{AP_LABELS[selection.ap]}. {TIES_NOTE}"
    else:
        columns = USER_COLUMNS
        note = (
            f"Hits are summed over the windows tried; expected hits are for the next. {TIES_NOTE}"
        )
    if "gain" in users:
        note += " The gain is in hits, from doubling the history of users like this one."
    caption(f"{counted(len(users), 'user')}, all of whom are in the download. {note}")
    shown = rows.filter(list(columns)).rename(columns=columns)
    table(shown, "users", whole=users, ap=selection.ap)
    if chosen := st.selectbox(say("Open a user of this page"), rows["user"], None, width=240):
        # Their history opens in this table's place, and their list above it.
        opened = dict.fromkeys([*OF_A_USER, "user_view"]) | {"user": chosen}
        st.button("Open", on_click=address.change, kwargs=opened)
