"""Every mailing that was sent, and what came of it."""

import streamlit as st

from pages.common.display import chart, heading, link, section, table, warnings
from pages.common.messages import end_page, say
from pages.common.selection import current
from recunc_core.shop.forecast.figures import HITS, prediction_chart
from recunc_core.shop.mailing.results import mailing_figures, readable_record, record_table
from recunc_core.shop.mailing.storage import read_track_record
from recunc_core.storage.inventory import delete_entry

MOST_CHARTED = 26

selection = current()
heading("Track record", "What did each mailing expect, and what happened?")
track_record = read_track_record(selection.store)
warnings(track_record.warnings)
if not track_record.mailings:
    link("campaign", "Send the first mailing")
    end_page()
if scored := [sent for sent in track_record.mailings if sent.is_scored and not sent.is_replaced]:
    latest = mailing_figures(scored[-1])
    show = st.error if latest["alarm"] else st.info
    show(say(latest["summary"]), icon=":material/fact_check:")
rows = record_table(track_record)
counting = rows[~rows["replaced"] & (rows["verdict"] != "damaged")].set_index("from")
counting["happened"] = counting["happened"].mask(counting["verdict"] == "partial")
question = "Did the forecasts that were sent come true?"
chart(prediction_chart(question, "Hits", counting[HITS].tail(MOST_CHARTED)))
section("Every mailing", "The latest first.")
table(readable_record(rows)[::-1], "track-record", whole=rows)
with st.popover("Remove one that never went out", icon=":material/delete:"):
    chosen = st.selectbox("Forecast", rows["forecast"][::-1], None)
    if st.button("Remove it for good", disabled=not chosen):
        delete_entry(selection.store, str(chosen))
        st.rerun()
