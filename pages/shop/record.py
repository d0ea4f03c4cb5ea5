"""Every forecast that was exported, and what came of it."""

import streamlit as st

from pages.common.display import chart, figures, heading, link, section, table, warnings
from pages.common.messages import say, speak
from pages.common.selection import current
from pages.common.uploads import ask_file
from pages.shop.orders import add_orders
from recunc_core.present.numbers import period
from recunc_core.present.wording import ANY_HORIZON, wording_for
from recunc_core.shop.mailing.results import (
    ALARM_RATE,
    lift_sentence,
    outcome_sentences,
    readable_record,
    record_figures,
    record_table,
    sent_chart,
)
from recunc_core.shop.mailing.storage import read_track_record
from recunc_core.shop_api import check
from recunc_core.storage.datasets import list_datasets
from recunc_core.storage.inventory import delete_entry

selection = current()
speak(wording_for(selection.dataset, horizon=ANY_HORIZON))
heading("Track record", "What did each exported forecast expect, and what happened?")
track_record = read_track_record(selection.store)
warnings(track_record.warnings)
everything = track_record.mailings
counting = [sent for sent in everything if not sent.is_replaced]
own = [sent for sent in counting if sent.dataset == selection.dataset.name] or counting
scored = [(sent.window, sent.outcome) for sent in own if sent.outcome and sent.is_scored]

if not (everything or track_record.damaged):
    st.info("No forecast has been sent yet. Each one that you export or mark as sent appears here.")
    link("forecast", "Make a forecast")
elif everything:
    st.text(f"On {', '.join(dict.fromkeys(sent.dataset for sent in own))}")
    if scored:
        window, found = scored[-1]
        sentences = [*outcome_sentences(window, found), lift_sentence(found.lift)]
        show = st.warning if found.kept is False else st.info
        if found.alarm:
            show = st.error
        show(say("\n\n".join(sentences)), icon=":material/fact_check:")
    figures(record_figures(own))
    chart(sent_chart(own))
    section("Every forecast", f"On all datasets, the latest first. {ALARM_RATE}")
    table(readable_record(everything), "track-record", whole=record_table(everything))
    with st.popover("Remove one that never went out", icon=":material/delete:"):
        labels = {sent.id: f"{sent.id}: {period(*sent.window)}" for sent in everything[::-1]}
        chosen = st.selectbox("Forecast", labels, None, labels.__getitem__)
        if st.button("Remove it for good", disabled=not chosen):
            delete_entry(selection.store, str(chosen))
            st.rerun()
    stored = {dataset.name: dataset for dataset in list_datasets(selection.store)}
    if dataset := stored.get(own[-1].dataset):
        section("Score the open ones")
        st.text(f"They are added to the dataset “{dataset.name}”.")
        add_orders(dataset)

section("Check a sent file", "It is scored against the dataset that the sidebar has.")
if source := ask_file("Sent file", "sent", "An exported forecast, with or without some rows."):
    st.info(say(check(source, selection.dataset)["summary"]))
