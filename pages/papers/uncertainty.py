"""Does accuracy fall as uncertainty rises?"""

import streamlit as st

from pages.common.display import caption, chart, heading, section, warnings
from pages.common.results import compared_runs, offer_missing_methods, pick_record
from pages.common.selection import current
from pages.papers.common import measures_of, paper_table
from recunc_core.present import tables, verdicts
from recunc_core.present.charts import reliability_diagram, risk_coverage, ten_bins
from recunc_core.present.presenter import presenter_of

selection = current()
heading(
    "Uncertainty", "Is the model wrong where it says it is unsure? All runs on this data and split."
)
records, ap = compared_runs(selection), selection.ap

chart(ten_bins(records, ap))
warnings([verdicts.ties_warning(record) for record in records])

measures = measures_of(selection, records)
chart(risk_coverage(records, measures))
paper_table(tables.measure_table(records, measures), "measures")
caption(
    "AURC is the area under a run's curve, so lower is better. URI is how much surer a list's hits "
    "are than the whole list, so positive means that it works. It is empty where a whole list has "
    "one uncertainty. Coverage is the share of the catalogue that is in somebody's list."
)

section(
    "Can it tell single hits from misses?",
    "AUC is the chance that a hit is more confident than a miss: 0.5 is a coin toss, 1 is perfect. "
    "Much of it comes from telling users apart. Within a list, both come from the same user, and "
    "an estimator is of use there only if it beats the model's own order.",
)
paper_table(tables.pair_table(records, ap), "pairs")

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
