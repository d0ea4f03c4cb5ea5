"""How closely does confidence track accuracy?"""

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, section, table, warnings
from pages.common.results import compared_runs, offer_missing_methods, pick_record
from pages.common.selection import current
from recunc_core.present import tables, verdicts
from recunc_core.present.charts import grouped_scatter
from recunc_core.present.wording import map_label

selection = current()
heading(
    "Correlations", "How closely does confidence track accuracy? Positive always means it works."
)
records, ap = compared_runs(selection), selection.ap

section(
    "User by user",
    f"Confidence against each user's {map_label(ap, selection.k)}, with 95% intervals. "
    "Users with more hidden items have more to hit; the partial correlation takes that advantage "
    "away.",
)
table(tables.user_correlations(records, ap), "user-correlations", ap=ap)

for kind in ("pearson", "spearman"):
    section(f"Between groups of users: {kind.capitalize()}")
    table(tables.grouped_correlations(records, ap, kind), kind, digits=2, ap=ap)
caption(
    "Users are sorted by confidence and averaged in groups, as Bernardis et al. do. Averaging "
    "removes noise, so these tend to be far higher than the per-user figures."
)

with st.container(horizontal=True):
    record = pick_record("The groups behind", "shown_run", records, selection.choice)
    measure = address.segments("Measure", "measure", tables.MEASURES, default="map")
chart(grouped_scatter(record, ap, measure))
warnings([verdicts.ties_warning(record)])
offer_missing_methods(selection)
