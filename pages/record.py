"""Every forecast that was exported, and what came of it."""

import streamlit as st

from pages.widgets.display import chart, figures, heading, link, section, table
from pages.widgets.selection import current
from pages.widgets.uploads import ask_file
from recunc_core import api
from recunc_core.present import checks
from recunc_core.present.forecasts import sent_chart
from recunc_core.present.numbers import period

CHARTED = 26

selection = current()
heading("Track record", "What did each exported forecast expect, and what happened?")
everything = api.list_sent(selection.store)
own = [sent for sent in everything if sent.dataset == selection.dataset.name] or everything
scored = [(sent, found) for sent in own if (found := sent.outcome) and not found.partial]

if not everything:
    st.info("No forecast has been exported yet. Each one that you download or export appears here.")
    link("forecast", "Make a forecast")
else:
    st.text(f"On {', '.join(dict.fromkeys(sent.dataset for sent in own))}")
    if scored:
        latest, found = scored[-1]
        sentences = [f"{period(latest.start, latest.end)}: {checks.outcome_sentence(found)}"]
        show = st.error if found.alarm else st.warning if found.kept is False else st.info
        show("\n\n".join(sentences + checks.remarks_on(found)), icon=":material/fact_check:")
    figures(checks.record_figures(own))
    chart(sent_chart(own[-CHARTED:]))
    section("Every forecast", f"On all datasets, the latest first. {checks.ALARM_RATE}")
    table(checks.readable_record(everything), "track-record", whole=checks.record_table(everything))
    link("data", "Import a newer log, to score the open ones", data_view="Import")

section("Check a sent file", "It is scored against the dataset that the sidebar has.")
if source := ask_file("Sent file", "sent", "An exported forecast, with or without some rows."):
    st.info(api.check(source, selection.dataset)["summary"])
