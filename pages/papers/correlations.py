"""How closely does confidence track accuracy?"""

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, section, warnings
from pages.common.results import compared_runs, offer_missing_methods, offer_runs, pick_record
from pages.common.selection import current
from pages.papers.common import paper_table
from recunc_core.jobs.queue import missing_footings
from recunc_core.present import tables, verdicts
from recunc_core.present.charts import grouped_scatter
from recunc_core.present.wording import map_label
from recunc_core.specs import footings
from recunc_core.storage.runs import list_records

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
paper_table(tables.user_correlations(records, ap), "user-correlations", ap=ap)

if not selection.split.rolling:
    section(
        "On an equal footing",
        "A random holdout gives heavy users more items to hit, which flatters whatever follows "
        "profile length. Leave five out hides as many from everybody. These are per-user Spearman "
        "correlations, and what stays positive under both knows more than activity.",
    )
    stored = [
        record
        for record in list_records(selection.store)
        if record.spec.k == selection.k and record.spec.split in footings(selection.split)
    ]
    paper_table(tables.footing_table(records, stored, ap), "equal-footing", ap=ap)
    offer_runs(selection, missing_footings(selection.dataset, records), "missing run")
    caption("Run your own models and estimators under both protocols in Python to see them here.")

for kind in ("pearson", "spearman"):
    section(f"Between groups of users: {kind.capitalize()}")
    paper_table(tables.grouped_correlations(records, ap, kind), kind, digits=2, ap=ap)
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
