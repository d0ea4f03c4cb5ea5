"""The Users page's views."""

import pandas as pd
import streamlit as st

from pages.common import address, tour
from pages.common.display import caption, chart, figures, link, panes, table
from pages.common.messages import say
from pages.common.results import pick_record
from pages.common.selection import current, result_of
from pages.shop import buyers
from pages.users.widgets import ask_place, badge_legend, open_user, recommendation_list
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.exporting.lists import Order
from recunc_core.present.numbers import counted
from recunc_core.present.style import method_name
from recunc_core.present.wording import standing
from recunc_core.report import story
from recunc_core.result import Result
from recunc_core.users.charts import cause_chart
from recunc_core.users.lists import why_uncertainty

ORDERS = {"model": "The model's order", "chance": "By chance", "liking": "By chance × liking"}
USER_COLUMNS = {
    "user": "User",
    "history": "History",
    "held_out": "Items to find",
    "certainty": "Surer than",
    "expected_hits": "Expected hits",
    "hits": "Hits",
    "gain": "Gain from asking",
}
SORTS = {
    "Served worst": (["ap", "held_out"], [True, False]),
    "Served best": (["ap", "hits"], [False, False]),
    "Least certain": (["certainty"], [True]),
    "Most to gain from asking": (["gain"], [False]),
}
"""By label: the columns to sort by, and whether each ascends."""
MOST_USERS = 200
MOST_HISTORY = 20_000


def own_list(result: Result, user: str) -> None:
    """Draw a user's list, beside the causes of the chosen recommendation's chance."""
    figures(result.presenter.user_figures(result.run, result.index.user_index(user)))
    has_chances = result.run.calibration is not None
    causes = result.explain(user) if has_chances else None
    if causes is not None:
        tour.answer(story.WHY, say(causes.attrs["summary"]))
    left, right = panes(2, 380)
    can_order = {"chance": has_chances, "liking": result.liking and result.record.has_pool}
    orders = {name: label for name, label in ORDERS.items() if can_order.get(name, True)}
    order: Order = "model"
    if has_chances:
        with left:
            order = address.segments("Order", "order", orders, lenient=True)
    rows = result.titled(result.recommend(user, order))
    with right:
        chosen = ask_place(rows, "Why this chance?" if has_chances else "What is known about it?")
        if causes is None:
            _draw_features(result, user, chosen["rank"] - 1)
        else:
            rows["cause"] = rows["item"].map(causes.attrs["main_cause"]).fillna("")
            _draw_causes(result, user, causes[causes["item"] == chosen["item"]])
    with left:
        recommendation_list(rows, result.record, "list", chosen["item"])
        badge_legend(result.record)
    if result.liking:
        liking = story.liking(rows, result.liking.liked, result.wording)
        tour.answer(story.LIKING, f"{liking} {result.liking_record}")
    elif tour.step():
        tour.answer(story.LIKING, say(story.NO_LIKING))


def _draw_causes(result: Result, user: str, causes: pd.DataFrame) -> None:
    if causes.empty:
        caption("It comes from below the model's own list, where no causes are kept.")
        return
    buyers.draw_chance_in_two(result, result.index.user_index(user), causes["rank"].iloc[0] - 1)
    chart(cause_chart(causes), titled=False)


def _draw_features(result: Result, user: str, place: int) -> None:
    features = why_uncertainty(result.run, result.index.user_index(user), place)
    features["standing"] = features["standing"].map(standing)
    table(features.rename(columns=str.capitalize), "features", digits=None)
    link("users", "The calibrated estimator gives chances, with their causes", estimator=None)


def history(result: Result, user: str) -> None:
    rows = result.history(user)
    if result.record.forecast:
        buyers.draw_timeline(rows)
        return
    caption("Only the training items were shown to the model. The hidden ones come first.")
    rows = rows.sort_values("part", key=lambda parts: parts != "Hidden", kind="stable")
    rows = rows.drop(columns="item").rename(columns={"title": "item"})
    table(rows.rename(columns=str.capitalize), "history", digits=1, most_rows=MOST_HISTORY)


def side_by_side(result: Result, user: str) -> None:
    others = [record for record in current().records() if record.spec != result.spec]
    if not others:
        link("compare", "There is no other run on this split yet. Queue more methods")
        return
    different = [record for record in others if record.spec.lists_id != result.spec.lists_id]
    record = pick_record("Compare with", "compare", others, (different or others)[0].spec)
    results = result, result_of(result.dataset, record)
    lists = [each.titled(each.recommend(user)) for each in results]
    shared = set(lists[0]["item"]) & set(lists[1]["item"])
    caption(f"The two lists share {counted(len(shared), 'item')}.")
    for side, pane in enumerate(panes(2, 340)):
        with pane:
            st.text(method_name(results[side].record))
            marks = lists[side]["item"].isin(shared).map({True: "in both", False: "only here"})
            rows = lists[side].assign(cause=marks)
            recommendation_list(rows, results[side].record, f"list-{side + 1}", beside=lists)
            badge_legend(results[side].record)


def all_users(result: Result) -> None:
    """Draw the first users in some order. The browser never holds all of them."""
    ap = current().ap
    users = result.users(ap)
    sorts = {name: how for name, how in (buyers.ORDERS | SORTS).items() if how[0][0] in users}
    controls = st.container(horizontal=True, vertical_alignment="bottom")
    with controls:
        labels = {name: name for name in sorts}
        sort = address.select("Sort all users", "sort", labels, lenient=True, width=240)
        if "status" in users:
            users = buyers.filter_by_status(users)
    by, ascending = sorts[sort]
    users = users.sort_values(by, ascending=ascending, kind="stable").astype({"hits": "Int64"})
    with controls:
        open_user(users["user"][:MOST_USERS])
    columns = USER_COLUMNS | {"ap": "AP"}
    note = f"{AP_LABELS[ap]}. The gain is in hits, from doubling the history of users like them."
    if result.record.forecast:
        columns = USER_COLUMNS
        note = "Hits are summed over the windows tried; expected hits are for the next."
    rows = users
    if sort in buyers.ORDERS:
        columns = buyers.COLUMNS
        note = buyers.NOTE
        rows = users.assign(last=users["last"].dt.strftime("%Y-%m-%d"))
    shown = rows.filter(list(columns)).rename(columns=columns)
    table(shown, "users", whole=users, ap=ap, most_rows=MOST_USERS)
    caption(f"{counted(len(users), 'user')}. {note}")
