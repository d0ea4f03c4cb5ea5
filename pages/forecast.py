"""What will these lists bring in the next period, and how often was that right before?"""

import streamlit as st

from pages.widgets.display import chart, charts_in_a_row, heading, link, section, table
from pages.widgets.headline import headline, report_button
from pages.widgets.horizons import offer_horizons
from pages.widgets.results import require_run
from pages.widgets.selection import current
from pages.widgets.sending import choose_mailing
from recunc_core.present import forecasts

selection = current()
heading("Forecast", "What will these lists bring next, and how often was that right before?")
if not selection.split.rolling:
    offer_horizons(selection)
    st.stop()
run = require_run(selection)
track = run.record.track
assert track is not None

headline(selection, run)
chart(forecasts.window_chart(track))
charts_in_a_row([forecasts.depth_chart(run), forecasts.customer_chart(run)])
if track.upcoming:
    choose_mailing(selection, run, track.upcoming)
else:
    st.info("All these lists have their outcome. Import the next ones to put chances on them.")
    link("data", "Import lists", data_view="Your recommender")

section(
    "Is it better than a simple rule?", "On the same users and windows, with equally long lists."
)
table(forecasts.rival_table(run.record), "rivals")
if selection.split.rolling.repeats:
    section("Does it only sell what they would buy anyway?")
    table(forecasts.repeat_table(track), "repeats")
with st.expander("Window by window"):
    table(forecasts.window_table(track), "windows")
report_button(selection, run)
