"""Which recommendations to show, and what that costs."""

import streamlit as st

from pages.widgets.deploying import export_buttons
from pages.widgets.display import chart, charts_in_a_row, heading, link, section
from pages.widgets.precision import ask_precision
from pages.widgets.results import require_run
from pages.widgets.selection import current
from recunc_core.evaluation.reranking import APPETITES, SPARE_PLACES
from recunc_core.present import decisions, words

selection = current()
heading("Decide", "Which recommendations should be shown, and what does that cost?")
run, ap = require_run(selection), selection.ap

wanted = ask_precision(run)
counts = run.counts[wanted.withhold]
if wanted.precision is None:
    st.info(
        f"Showing everything, {run.record.summary.precision:.0%} of recommendations are hits. Type "
        "the precision that you want, to get a threshold that meets it with 90% confidence.",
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
if caveat := words.scored_caveat(run.record, selection.dataset.users):
    st.warning(caveat, icon=":material/warning:")

export_buttons(selection, run, wanted)

section(
    "Safe or adventurous?",
    f"Re-ranks each user's best {selection.k + SPARE_PLACES} items by relevance and uncertainty.",
)
if run.spec.estimator_type.level == "user":
    st.info("This estimator gives all of a user's items one value, so it cannot re-rank them.")
else:
    appetite = st.select_slider("Appetite for uncertainty", APPETITES, 0.0, words.appetite_word)
    charts_in_a_row(decisions.appetite_effects(run.record, appetite, ap))
