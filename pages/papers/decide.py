"""Which recommendations to show, and what that costs."""

from dataclasses import replace

import streamlit as st

from pages.common import address
from pages.common.display import (
    caption,
    chart,
    charts_in_a_row,
    download,
    heading,
    link,
    panes,
    section,
    warnings,
)
from pages.common.messages import end_page, say
from pages.common.results import ask_cut, job_control, require_result
from pages.common.selection import current
from recunc_core.evaluation.reranking import APPETITES
from recunc_core.exporting.lists import (
    ExportOptions,
    has_final,
    obstacle_to_refit,
    split_rows,
    tested_guarantee,
)
from recunc_core.jobs.work import RunWork
from recunc_core.present.charts import appetite_effects, precision_against_coverage
from recunc_core.present.numbers import percent
from recunc_core.present.wording import (
    DECISION_CHANCE_NOTE,
    GUARANTEE_ASSUMPTION,
    appetite_word,
    guarantee_sentence,
    not_a_forecast,
)
from recunc_core.uncertainty.guarantees import Cut

selection = current()
heading("Decide", "How well can a threshold pick out the hidden items, and what does it cost?")
if selection.split.rolling:
    st.info("With a horizon, that is decided on the Campaign page.")
    link("campaign", "Choose what to send")
    end_page()
result = require_result(selection)
spec, cut, verdict = result.spec, ask_cut(result), st.container()

section(
    "Safe or adventurous?",
    f"Re-ranks each user's best {spec.depth} items by relevance and uncertainty. The threshold "
    "above and the downloads below are for the lists as this ranks them.",
)
appetite = 0.0
if spec.estimator_type.level == "user":
    st.info(say("This estimator gives all of a user's items one value, so it cannot re-rank them."))
else:
    labels = {appetite: appetite_word(appetite) for appetite in APPETITES}
    appetite = address.select(
        "Appetite for uncertainty", "appetite", labels, default=0.0, look="slider"
    )
    charts_in_a_row(appetite_effects(result.record, appetite, selection.ap))

guarantee = tested_guarantee(result.dataset, result.run, result.index, appetite)
counts = guarantee.counts(cut.abstain)
threshold = counts.threshold(cut.precision) if cut.precision else None
with verdict:
    if cut.precision is None:
        st.info(
            f"Showing everything, {percent(counts.curve()['precision'].iloc[-1])} of "
            "recommendations were hits. Type the precision that you want, for a threshold that "
            "meets it 9 times in 10.",
            icon=":material/info:",
        )
    elif threshold:
        st.success(
            say(guarantee_sentence(guarantee.judged, cut, threshold)),
            icon=":material/verified:",
        )
        if result.run.calibration:
            caption(DECISION_CHANCE_NOTE)
        if not appetite:
            link("users", "See it applied to a user")
    else:
        warnings([counts.refusal(cut.precision)])
    chart(precision_against_coverage(counts, cut.precision, threshold))
    caption(GUARANTEE_ASSUMPTION)

options = ExportOptions(
    cut=cut if threshold else Cut(), appetite=appetite, with_liking=result.with_liking
)
ranking = f" Ranking: {appetite_word(appetite)}." * bool(appetite)
section("Export lists", f"With {'the threshold above' if threshold else 'no threshold'}.{ranking}")
left, right = panes(2, 300, border=True)
with left:
    st.markdown("**To inspect**")
    caption("The lists judged here. Their hits are items that the user already has.")
    download(
        "Download evaluated lists",
        "evaluated-lists",
        lambda: split_rows(result.dataset, result.run, result.index, options),
    )
with right:
    st.markdown("**To deploy**")
    if obstacle := obstacle_to_refit(spec):
        caption(obstacle)
        end_page()
    note = not_a_forecast(spec.split)
    caption(f"Refitted on everything, and without each user's whole history. {note}")
    if has_final(result.dataset, spec):
        final = replace(options, final=True)
        download(
            "Download lists to deploy",
            "lists-to-deploy",
            lambda: split_rows(result.dataset, result.run, result.index, final),
        )
    else:
        job_control(RunWork(spec=spec, then="final"), "Refit on everything")
    link("forecast", "Forecast instead")
