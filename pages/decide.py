"""Which recommendations to show, and what that costs."""

import streamlit as st

from pages.widgets.deploying import export_buttons
from pages.widgets.display import chart, charts_in_a_row, heading, link, section
from pages.widgets.precision import ask_precision
from pages.widgets.results import require_run
from pages.widgets.selection import current
from recunc_core.evaluation.reranking import APPETITES
from recunc_core.present import decisions, words

selection = current()
heading("Decide", "Which recommendations should be shown, and what does that cost?")
run, ap = require_run(selection), selection.ap

wish = ask_precision(run)
tally = run.tally(wish.withhold)
if wish.precision is None:
    st.info(
        f"Showing everything, {run.record.summary.precision:.0%} of recommendations are hits. Type "
        "the precision that you want, to get a threshold that meets it with 90% confidence.",
        icon=":material/info:",
    )
elif wish.promise:
    st.success(
        words.promise_sentence(run.spec, wish.precision, wish.withhold, wish.promise),
        icon=":material/verified:",
    )
    if run.spec.method.gives_chances:
        st.caption(words.DECISION_CHANCE_NOTE)
    link("users", "See it applied to a user")
else:
    st.warning(tally.refusal(wish.precision), icon=":material/warning:")
chart(decisions.precision_against_coverage(tally, wish.precision, wish.promise))
st.caption(
    "A third of the users fix the thresholds, a third test them, and a third show the result. "
    + words.PROMISE_ASSUMPTION
)
if caveat := words.scored_caveat(run.record, selection.dataset.users):
    st.warning(caveat, icon=":material/warning:")

export_buttons(selection, run, wish)

section("Safe or adventurous?", "Re-ranks each user's best 30 items by relevance and uncertainty.")
if run.spec.method.level == "user":
    st.info("This estimator gives all of a user's items one value, so it cannot re-rank them.")
else:
    appetite = st.select_slider("Appetite for uncertainty", APPETITES, 0.0, words.appetite_word)
    charts_in_a_row(decisions.appetite_effects(run.record.tradeoffs, appetite, ap))
