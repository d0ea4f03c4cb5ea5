"""What will these lists bring in the next period, and how often was that right before?"""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.common import address
from pages.common.display import (
    caption,
    chart,
    charts_in_a_row,
    heading,
    link,
    page_path,
    section,
    table,
)
from pages.common.messages import end_page, explaining_errors, problem, say
from pages.common.results import headline, report_button, require_result
from pages.common.selection import (
    OF_A_DATASET,
    Selection,
    choose,
    current,
)
from pages.shop.horizon import horizon_offers, require_horizon
from pages.shop.mailing import ask_id_lists, choose_mailing, offer_file
from recunc_core.data.times import Rolling, duration_of
from recunc_core.errors import RecuncError
from recunc_core.present.numbers import span
from recunc_core.result import Result
from recunc_core.shop.forecast.charts import customer_chart, depth_chart, revenue_chart
from recunc_core.shop.forecast.sentences import STATUS_NOTE, buyers_sentence, revenue_sentence
from recunc_core.shop.forecast.storage import store_ids, stored_id_list
from recunc_core.shop.mailing.id_lists import side_of
from recunc_core.shop.mailing.plan import mailing_sentences
from recunc_core.shop.mailing.sending import plan_mailing
from recunc_core.shop.mailing.spec import IdList, MailingSpec
from recunc_core.shop.mailing.storage import stored_campaign
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.entries import Store

SHOP = dict.fromkeys(OF_A_DATASET) | {"dataset": "shop", "horizon": "7d", "repeats": True}
WITHOUT = {
    "only_items": "Offer every item instead",
    "only_users": "Send to everybody instead",
    "exclude_items": "Exclude nothing instead",
}


def offer_horizons(selection: Selection) -> None:
    """Offer the horizons that the dataset can be forecast for, or say why there are none."""
    dataset, target = selection.dataset, selection.split.target
    anew = {"protocol": None, "model": None, "estimator": None}
    st.write(
        say(
            "A forecast says how many of the recommendations will be taken within a set time. It "
            "is first tried on this data's own past, so you see how often it was right."
        )
    )
    if horizons := horizon_offers(dataset, target):
        st.text(f"How far ahead, on {dataset.name}?")
        with st.container(horizontal=True):
            for horizon in horizons:
                label = span(duration_of(horizon, "horizon"))
                st.button(label, on_click=address.change, kwargs=anew | {"horizon": horizon})
    else:
        try:
            require_horizon(dataset, target, Rolling(horizon=duration_of("7d", "horizon")))
        except RecuncError as error:
            problem(error.message, "This data cannot be forecast", is_error=False)
    if dataset.catalogue != "shop":
        label = "Try it on the built-in shop"
        st.button(label, on_click=address.change, kwargs=SHOP | anew, type="primary")


def send_once(result: Result, under_headline: DeltaGenerator) -> None:
    """Ask for a single mailing's options, and offer its file or a campaign of it."""
    section("What should be sent?")
    store = result.dataset.store
    spec = MailingSpec()
    for keyword, remedy in WITHOUT.items():
        try:
            if key := address.value(keyword):
                spec = spec.with_changes(**{keyword: stored_id_list(store, key)})
        except RecuncError as error:  # going on without the list would mail everybody
            problem(error.message)
            st.button(say(remedy), on_click=address.change, kwargs={keyword: None})
            return
    with explaining_errors():
        if not ask_id_lists(result.dataset, spec, partial(_use, result.dataset)):
            return
        mailing = choose_mailing(result, spec)
        if mailing is None:
            return
        if mailing.costs or mailing.totals.rows != mailing.pool.window.shown:
            sentences = " ".join(mailing_sentences(mailing)[:2])
            under_headline.info(say(f"The mailing that you chose below differs. {sentences}"))
        # A campaign is stored with its first mailing, so its name lasts only while that is shown.
        name = address.value("new_campaign")
        if name and stored_campaign(store, name):
            query = {"dataset": result.dataset.name, "campaign": name}
            st.switch_page(page_path("campaign"), query_params=query)
        if name:
            mailing = plan_mailing(result.mailing_pool, mailing.spec.with_changes(campaign=name))
        with st.container(horizontal=True, vertical_alignment="center"):
            offer_file(mailing)
            _offer_campaign(store)
            link("record", "See the track record")


def _use(dataset: Dataset, keyword: str, id_list: IdList | None) -> None:
    choose(**{keyword: id_list and store_ids(dataset, id_list.ids, side_of(keyword))})


def _offer_campaign(store: Store) -> None:
    with st.popover("Send this every week", icon=":material/event_repeat:"), explaining_errors():
        with st.form("new-campaign", border=False):
            name = st.text_input("Campaign", placeholder="Such as weekly").strip()
            is_asked = st.form_submit_button("Preview its first mailing", type="primary")
        if is_asked and stored_campaign(store, name):
            raise RecuncError(f"There is a campaign '{name}' already. Choose another name.")
        if is_asked:
            choose(new_campaign=name, preview=True)


selection = current()
heading("Forecast", "What will these lists bring next, and how often was that right before?")
if not selection.split.rolling:
    offer_horizons(selection)
    end_page()
result = require_result(selection)
forecast = result.record.forecast
assert forecast is not None
tables = result.presenter.tables()

headline(result, selection.ap)
under_headline = st.container()
chart(result.presenter.first_charts(selection.ap)[0])
charts_in_a_row([depth_chart(result.run), customer_chart(result.run)])
if forecast.upcoming:
    send_once(result, under_headline)
else:
    st.info("All these lists have their outcome. Import the next ones to put chances on them.")
    link("data", "Import lists", data_view="Your recommender")

if forecast.buyers:
    section("Who will buy?")
    st.write(say(buyers_sentence(forecast)))
    table(tables["Who will buy"], "statuses")
    caption(STATUS_NOTE)
    link("users", "List them by status", user_view="All users", sort="Likeliest to buy")
if forecast.current.revenue:
    chart(revenue_chart(forecast))
    st.write(say(revenue_sentence(forecast)))

section(
    "Is it better than a simple rule?", "On the same users and windows, with equally long lists."
)
table(tables["Against simple rules"], "baselines")
if selection.split.rolling.repeats:
    section("Does it only sell what they would buy anyway?")
    table(tables["Repeats and new items"], "repeats")
for title, name in (
    ("Window by window", "windows"),
    ("Revenue, window by window", "revenue"),
    ("The record, with every item", "record"),
):
    if title in tables:
        with st.expander(say(title)):
            table(tables[title], name)
report_button(result, selection.ap)
