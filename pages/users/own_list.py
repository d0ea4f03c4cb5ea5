"""One user's list, beside the causes of the chosen recommendation's chance."""

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import badge_legend, caption, chart, link, panes, section
from pages.common.messages import say
from pages.shop.buyers import draw_chance_in_two, guaranteed_items
from pages.users.widgets import recommendation_list
from recunc_core.evaluation.metrics import APVariant
from recunc_core.exporting.lists import Order
from recunc_core.present.numbers import exactly
from recunc_core.present.wording import DECISION_CHANCE_NOTE, liking_note, order_sentence
from recunc_core.result import Result
from recunc_core.uncertainty.guarantees import Cut
from recunc_core.users.charts import cause_chart

ORDERS = {"model": "The model's order", "chance": "By chance", "liking": "By chance × liking"}
MOST_BUTTONS = 10


def list_and_causes(result: Result, user: int, cut: Cut, ap: APVariant) -> str:
    """Draw the list and its causes. Return the id of the chosen item."""
    user_id = result.index.user_ids[user]
    has_chances = result.run.calibration is not None
    summary = st.container()
    left, right = panes(2, 380)
    with left:
        section("What is recommended?")
        order = _ask_order(result) if has_chances else "model"
    rows = result.recommend(user_id, order)
    # The link names a place in the model's list, so that another order keeps the chosen item.
    places = {item: place for place, item in enumerate(result.recommend(user_id)["item"])}
    rows.index = pd.Index([places.setdefault(item, len(places)) for item in rows["item"]])

    with right:
        section("Why this chance?" if has_chances else "Choose a recommendation")
        ranks = dict(zip(rows.index + 1, rows["rank"].astype(str), strict=True))
        choose = address.segments if len(ranks) <= MOST_BUTTONS else address.select
        place = choose("Recommendation", "place", ranks, label_visibility="collapsed") - 1
        item = str(rows["item"][place])
        st.text(rows["title"][place])
        if has_chances:
            draw_chance_in_two(result, user, place)
            causes = result.explain(user_id)
            rows["cause"] = rows["item"].map(causes.attrs["main_cause"]).fillna("")
            summary.info(say(causes.attrs["summary"]), icon=":material/lightbulb:")
            if len(own := causes[causes["item"] == item]):
                chart(cause_chart(own), titled=False)
            else:
                caption("It comes from below the model's own list, where no causes are kept.")
        else:
            caption("This estimator gives no chances. The calibrated one does, with their causes.")
            link("users", "Show chances and causes", estimator="calibrated")

    with left:
        cut_note = None
        if cut.precision:
            rows, cut_note = _with_cut(result, user, rows, cut, order)
        recommendation_list(rows, result.record, ap, "list", item)
        if cut_note:
            caption(cut_note)
        badge_legend(result.record, ap)
        if result.liking:
            caption(liking_note(result.liking.liked))
        variant = ap if result.presenter.speaks_of_map else None
        caption(order_sentence(result.run.within_lists, variant, result.spec.k))
    return item


def _ask_order(result: Result) -> Order:
    has_pool = result.liking and result.record.has_pool
    offered = {name: label for name, label in ORDERS.items() if has_pool or name != "liking"}
    order: Order = address.segments("Order", "order", offered, label_visibility="collapsed")
    return order


def _with_cut(
    result: Result, user: int, rows: pd.DataFrame, cut: Cut, order: Order
) -> tuple[pd.DataFrame, str]:
    """Mark the rows that meet a precision, and say what was done."""
    precision = exactly(cut.precision or 0)
    if order == "liking":
        return rows, "The threshold was tested on the model's own list, so none is applied here."
    shown = guaranteed_items(result, user, cut)
    if shown is None:
        return rows, f"No threshold meets a precision of {precision}, so none is applied."
    note = "" if result.run.lists.decision is None else DECISION_CHANCE_NOTE
    sentence = f"For a precision of {precision}, {sum(shown)} are shown. {note}"
    return rows.assign(shown=pd.Series(shown)), sentence
