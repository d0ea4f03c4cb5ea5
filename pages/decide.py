"""Which recommendations to show, and what that costs."""

import streamlit as st

from pages.widgets import address
from pages.widgets.deploying import export_buttons
from pages.widgets.display import chart, charts_in_a_row, heading, link, section
from pages.widgets.precision import ask_precision
from pages.widgets.results import require_run
from pages.widgets.selection import current
from recunc_core.evaluation.reranking import APPETITES, SPARE_PLACES
from recunc_core.present import decisions, words
from recunc_core.present.numbers import percent

selection = current()
heading("Decide", "How well can a threshold pick out the hidden items, and what does it cost?")
if selection.split.rolling:
    st.info("With a horizon, that is decided on the Forecast page.")
    link("forecast", "Choose what to send")
    st.stop()
run, ap = require_run(selection), selection.ap

wanted = ask_precision(run)
counts = run.counts[wanted.withhold]
if wanted.precision is None:
    st.info(
        f"Showing everything, {percent(run.record.summary.precision)} of recommendations were "
        "hits. Type the precision that you want, for a threshold that meets it 9 times in 10.",
        icon=":material/info:",
    )
elif wanted.promise:
    st.success(
        words.promise_sentence(run, wanted.precision, wanted.withhold, wanted.promise),
        icon=":material/verified:",
    )
    if run.calibration:
        st.caption(words.DECISION_CHANCE_NOTE)
    link("users", "See it applied to a user")
else:
    st.warning(counts.refusal(wanted.precision), icon=":material/warning:")
chart(decisions.precision_against_coverage(counts, wanted.precision, wanted.promise))
st.caption(
    "A third of the users fix the thresholds, a third test them, and a third show the result. "
    + words.PROMISE_ASSUMPTION
)

section(
    "Safe or adventurous?",
    f"Re-ranks each user's best {selection.k + SPARE_PLACES} items by relevance and uncertainty.",
)
appetite = 0.0
if run.spec.estimator_type.level == "user":
    st.info("This estimator gives all of a user's items one value, so it cannot re-rank them.")
else:
    labels = {appetite: words.appetite_word(appetite) for appetite in APPETITES}
    appetite = address.select(
        "Appetite for uncertainty", "appetite", labels, default=0.0, look="slider"
    )
    charts_in_a_row(decisions.appetite_effects(run.record, appetite, ap))

export_buttons(selection, run, wanted, appetite)
