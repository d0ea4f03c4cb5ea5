"""How good are the lists, and can their uncertainty be trusted?"""

import streamlit as st

from pages.common import tour
from pages.common.display import charts_in_a_row, heading, link, section, table
from pages.common.results import headline, offer_runs, report_button, require_result
from pages.common.selection import current
from recunc_core.jobs.plans import missing_methods, missing_tests
from recunc_core.present import tables

selection = current()
heading("Overview", "How good are the lists, and can their uncertainty be trusted?")
if not tour.step():
    with st.container(key="tour-offer"):
        tour.step_link(1, "New here? Take the tour, in six questions", "tour")

result = require_result(selection)
ap = selection.ap
headline(result, ap)
charts_in_a_row(result.presenter.first_charts(ap))
with st.container(horizontal=True, vertical_alignment="center"):
    report_button(result, ap)
    offer_runs(missing_tests(result.dataset, result.record), "Put it to the other tests")
    link("users", "See a user's list")
    link("data", "Use your own data", data_view="Import")

section("Which method deserves trust on this data?", "The Compare page has the evidence.")
leaderboard = tables.leaderboard(selection.records() or [result.record], ap)
plain = leaderboard.drop(columns=tables.CORRELATIONS)
table(plain, "leaderboard", digits=2, whole=leaderboard, ap=ap)
offer_runs(missing_methods(result.dataset, selection.spec), "Queue more methods")
