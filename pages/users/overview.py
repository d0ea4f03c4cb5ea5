"""How good are the lists, and can their uncertainty be trusted?"""

import streamlit as st

from pages.common import address
from pages.common.display import chart, charts_in_a_row, heading, link, section, table
from pages.common.messages import say
from pages.common.results import headline, offer_missing_methods, report_button, require_result
from pages.common.selection import current, data_of
from pages.common.tour import step_link
from recunc_core.present import tables, verdicts
from recunc_core.present.charts import long_tail, profile_lengths, trust_ranking

selection = current()
heading("Overview", "How good are the lists, and can their uncertainty be trusted?")
if not address.value("tour"):
    with st.container(key="tour-offer"):
        step_link(selection, 1, "New here? Take the tour, in six steps on this data", "tour")


def show_the_data() -> None:
    """Something to read while waiting; and the browser loads its chart library meanwhile."""
    charts_in_a_row([draw(data_of(selection.dataset)) for draw in (long_tail, profile_lengths)])


result, ap = require_result(selection, meanwhile=show_the_data), selection.ap
record = result.record
headline(result, ap)
trust = verdicts.trust_sentence(record, ap)
if result.presenter.is_sound(ap) and trust not in result.presenter.headline(ap):
    st.write(say(trust))
charts_in_a_row(result.presenter.first_charts(ap))

with st.container(horizontal=True, vertical_alignment="center"):
    link("users", "See a user's list")
    link(result.presenter.page, "Choose what to show")
    link("data", "Use your own data", data_view="Import")
    report_button(result, ap)

records = selection.records() or [record]
leaderboard = tables.leaderboard(records, ap)
if result.presenter.speaks_of_map:
    chart(trust_ranking(records, ap))
    table(leaderboard, "leaderboard", digits=2, ap=ap)
else:
    section("Which method deserves trust on this data?", "The Correlations page has the measures.")
    plain = leaderboard.drop(columns=tables.CORRELATIONS)
    table(plain, "leaderboard", digits=2, whole=leaderboard, ap=ap)
offer_missing_methods(selection)
