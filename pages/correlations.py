"""How closely does confidence track accuracy?"""

import streamlit as st

from pages.widgets.display import chart, heading, section, table
from pages.widgets.results import compared_runs, offer_missing_methods
from pages.widgets.selection import current
from recunc_core.present import comparisons, tables, words
from recunc_core.present.style import named

selection = current()
heading(
    "Correlations", "How closely does confidence track accuracy? Positive always means it works."
)
records, ap = compared_runs(selection), selection.ap

section(
    "User by user",
    f"Confidence against each user's {words.map_label(ap, selection.k)}, with 95% intervals. "
    "Users with more hidden items have more to hit; the partial correlation takes that advantage "
    "away.",
)
table(tables.user_correlations(records, ap), "user-correlations")

for kind in ("pearson", "spearman"):
    section(f"Between groups of users: {kind.capitalize()}")
    table(tables.grouped_correlations(records, ap, kind), kind, digits=2)
st.caption(
    "Users are sorted by confidence and averaged in groups, as Bernardis et al. do. Averaging "
    "removes noise, so these tend to be far higher than the per-user figures."
)

runs = named(records)
with st.container(horizontal=True):
    names = sorted(runs, key=lambda name: runs[name].spec != selection.choice)
    record = runs[st.selectbox("The groups behind", names)]
    measure = st.segmented_control(
        "Measure",
        list(tables.MEASURES),
        default="map",
        required=True,
        format_func=tables.MEASURES.__getitem__,
    )
chart(comparisons.grouped_scatter(record, ap, measure or "map"))
if warning := words.ties_warning(record):
    st.warning(warning, icon=":material/warning:")
offer_missing_methods(selection)
