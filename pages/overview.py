"""How good are the lists, and can their uncertainty be trusted?"""

import streamlit as st

from pages.widgets.display import chart, charts_in_a_row, heading, link, table
from pages.widgets.loading import data_of
from pages.widgets.results import offer_missing_methods, require_run
from pages.widgets.selection import current
from recunc_core.present import comparisons, tables, words
from recunc_core.present.datasets import shape_charts
from recunc_core.present.report import html_report

selection = current()
heading("Overview", "How good are the lists, and can their uncertainty be trusted?")


def show_the_data() -> None:
    """Something to read while waiting; and the browser loads its chart library meanwhile."""
    charts_in_a_row(shape_charts(data_of(selection.dataset)))


run, ap = require_run(selection, meanwhile=show_the_data), selection.ap
record, summary = run.record, run.record.summary
findings = summary.by_ap[ap]

trusted = findings.trusted
(st.info if trusted else st.warning)(
    f"{words.accuracy_sentence(record, ap)}\n\n{words.trust_sentence(record, ap)}",
    icon=":material/verified:" if trusted else ":material/warning:",
)
scored = f"{summary.scored_users:,} of {selection.dataset.users:,} users could be scored."
figures = [
    (
        "Hits per ten" if round(summary.list_length) == 10 else "Hits per list",
        f"{summary.hits_per_list:.2f}",
        words.HIT_NOTE,
    ),
    (
        "Lift over popular",
        f"{words.number(summary.lift, '.1f')} ×",
        "Hits, against those of the most popular items.",
    ),
    ("Users scored", f"{summary.scored_users / selection.dataset.users:.0%}", scored),
    (
        f"MAP@{selection.k}",
        f"{findings.map[-1]:.3f}",
        "Mean average precision rewards hits near the top of a list.",
    ),
]
with st.container(horizontal=True):
    for label, value, help_text in figures:
        st.metric(label, value, help=help_text, border=True)
st.caption(f"{words.HIT_NOTE} Accuracy here is {words.map_label(ap, selection.k)}.")
if caveat := words.scored_caveat(record, selection.dataset.users):
    st.caption(caveat)
if record.notes:
    st.text(f"Counted on the way: {words.unused_rows(record.notes)}.")

charts_in_a_row([comparisons.badge_hit_rates(record, ap), comparisons.ten_bins([record], ap, 300)])

records = selection.records() or [record]
with st.container(horizontal=True, vertical_alignment="center"):
    link("users", "See a user's list")
    link("decide", "Choose what to show")
    link("data", "Use your own data")
    st.download_button(
        "Download report",
        lambda: html_report(run, selection.dataset, records, ap),
        "recunc-report.html",
        "text/html",
        icon=":material/description:",
        on_click="ignore",
    )

chart(comparisons.trust_ranking(records, ap))
table(tables.leaderboard(records, ap), "leaderboard", digits=2)
offer_missing_methods(selection)
