"""Which recommendations to show, and what that gains."""

from dataclasses import replace
from functools import partial

import streamlit as st

from pages.common import address, tour
from pages.common.display import caption, chart, download, figures, heading, link, panes, section
from pages.common.messages import end_page, say
from pages.common.results import job_control, require_result
from pages.common.selection import current
from recunc_core.exporting import lists
from recunc_core.jobs.work import RunWork
from recunc_core.present import wording
from recunc_core.present.charts import precision_against_coverage
from recunc_core.present.numbers import percent
from recunc_core.report import story
from recunc_core.uncertainty.guarantees import ABSTAIN, Cut

selection = current()
heading("Decide", "What is gained by showing only the surer recommendations?")
if selection.split.rolling:
    link("campaign", "With a horizon, that is decided on the Campaign page")
    end_page()
result = require_result(selection)
spec = result.spec

with st.container(horizontal=True, gap="medium"):
    start = round(100 * story.wanted_precision(result.run), 6) if tour.step() else None
    look = {"step": 1.0, "format": "%g", "placeholder": "Share of hits", "width": 200}
    wanted = address.number("Wanted precision (%)", "precision", 0.1, 99.0, start, **look)
    sides = {side: f"Uncertain {side}" for side in ABSTAIN}
    cut = Cut(wanted and round(wanted / 100, 6), address.segments("Leave out", "withhold", sides))
    tradeoffs = {each.appetite: each for each in result.record.tradeoffs}
    appetite = 0.0
    if spec.estimator_type.level != "user":  # which gives a whole list one value
        appetite = address.select(
            "Appetite for uncertainty",
            "appetite",
            {each: wording.appetite_word(each) for each in tradeoffs},
            f"Re-ranks each user's best {spec.depth} items by relevance and uncertainty.",
            default=0.0,
            look="slider",
            width=240,
        )

guarantee = lists.tested_guarantee(result.dataset, result.run, result.index, appetite)
counts = guarantee.counts(cut.abstain)
threshold = counts.threshold(cut.precision) if cut.precision else None
tour.answer(story.GAIN, say(story.gain(counts, cut)), is_good=bool(threshold or not cut.precision))
if threshold:
    st.write(say(wording.guarantee_sentence(guarantee.judged, cut, threshold)))
chart(precision_against_coverage(counts, cut.precision, threshold))
caption(wording.GUARANTEE_ASSUMPTION)
if appetite:
    section("What does this appetite change?", "Each is for whole lists; in brackets, as ranked.")
    now = tradeoffs[appetite]
    usual = tradeoffs[0]
    accuracy = f"{now.map[selection.ap]:.3f} ({usual.map[selection.ap]:.3f})"
    figures(
        {
            wording.map_label(selection.ap, spec.k): accuracy,
            "Novelty, in bits": f"{now.novelty:.2f} ({usual.novelty:.2f})",
            "Catalogue coverage": f"{percent(now.coverage)} ({percent(usual.coverage)})",
        }
    )

options = lists.ExportOptions(
    cut=cut if threshold else Cut(), appetite=appetite, with_liking=result.with_liking
)
rows = partial(lists.split_rows, result.dataset, result.run, result.index)
section("Export lists", f"Ranked as above, with {'that' if threshold else 'no'} threshold.")
to_inspect, to_deploy = panes(2, 300, border=True)
with to_inspect:
    download("Download evaluated lists", "evaluated-lists", partial(rows, options))
    caption("The lists judged here. Their hits are items that the user already has.")
with to_deploy:
    if obstacle := lists.obstacle_to_refit(spec):
        caption(obstacle)
        end_page()
    if lists.has_final(result.dataset, spec):
        final = replace(options, final=True)
        download("Download lists to deploy", "lists-to-deploy", partial(rows, final))
    else:
        job_control(RunWork(spec=spec, then="final"), "Refit on everything")
    note = wording.not_a_forecast(spec.split)
    caption(f"Refitted on everything, and without each user's whole history. {note}")
