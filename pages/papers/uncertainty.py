"""Does accuracy fall as uncertainty rises?"""

import streamlit as st

from pages.common.display import caption, chart, heading, section, table, warnings
from pages.common.results import compared_runs, offer_missing_methods, pick_record
from pages.common.selection import current
from recunc_core.present import tables, verdicts
from recunc_core.present.charts import reliability_diagram, ten_bins
from recunc_core.present.presenter import presenter_of

selection = current()
heading(
    "Uncertainty", "Is the model wrong where it says it is unsure? All runs on this data and split."
)
records, ap = compared_runs(selection), selection.ap

chart(ten_bins(records, ap))
warnings([verdicts.ties_warning(record) for record in records])

section(
    "Can it tell single hits from misses?",
    "AUC is the chance that a hit is more confident than a miss: 0.5 is a coin toss, 1 is perfect. "
    "Much of it comes from telling users apart. Within a list, both come from the same user, and "
    "an estimator is of use there only if it beats the model's own order.",
)
table(tables.pair_table(records, ap), "pairs")

if calibrated := [record for record in records if record.summary.reliability]:
    record = pick_record("Calibrated run", "calibrated_run", calibrated, selection.choice)
    reliability = record.summary.reliability
    assert reliability is not None
    chart(reliability_diagram(reliability))
    with st.container(horizontal=True, vertical_alignment="center"):
        ece_help = "Expected calibration error: the mean gap between stated and observed."
        st.metric("ECE", f"{reliability.ece:.3f}", help=ece_help, border=True)
        st.metric("Brier score", f"{reliability.brier:.3f}", border=True)
        caption(
            "Lower is better for both. One chance for everything would have a Brier score of "
            f"{reliability.constant_brier:.3f}."
        )
    caption(presenter_of(record).chance_note)
offer_missing_methods(selection)
