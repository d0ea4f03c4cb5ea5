"""What will these lists bring in the next period, and how often was that right before?"""

import streamlit as st

from pages.parts.forecast_horizons import offer_horizons
from pages.parts.forecast_sending import send_once
from pages.widgets.display import caption, chart, charts_in_a_row, heading, link, section, table
from pages.widgets.ending import end_page
from pages.widgets.headline import headline, report_button
from pages.widgets.results import require_result
from pages.widgets.selection import current
from pages.widgets.wording import say
from recunc_core.present import buyers, forecasts

selection = current()
heading("Forecast", "What will these lists bring next, and how often was that right before?")
if not selection.split.rolling:
    offer_horizons(selection)
    end_page()
result = require_result(selection)
tables = result.presenter.tables()

headline(result, selection.ap)
under_headline = st.container()
chart(result.presenter.first_charts(selection.ap)[0])
charts_in_a_row([forecasts.depth_chart(result.run), forecasts.customer_chart(result.run)])
if result.record.forecast and result.record.forecast.upcoming:
    send_once(result, under_headline)
else:
    st.info("All these lists have their outcome. Import the next ones to put chances on them.")
    link("data", "Import lists", data_view="Your recommender")

if (forecast := result.record.forecast) and forecast.buyers:
    section("Who will buy?")
    st.write(say(buyers.buyers_sentence(forecast)))
    table(tables["Who will buy"], "statuses")
    caption(buyers.STATUS_NOTE)
    link("users", "List them by status", user_view="All users", sort="Likeliest to buy")
if forecast and forecast.current.revenue:
    chart(forecasts.revenue_chart(forecast))
    st.write(say(buyers.revenue_sentence(forecast)))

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
