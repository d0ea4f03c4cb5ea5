"""Taking lists away."""

import streamlit as st

from pages.widgets.display import panes, section
from pages.widgets.jobs import job_control
from pages.widgets.loading import data_of
from pages.widgets.precision import PrecisionChoice
from pages.widgets.selection import Selection
from recunc_core.jobs.requests import RunRequest
from recunc_core.present.words import EXTRAPOLATED
from recunc_core.serving.files import csv_bytes
from recunc_core.serving.final import can_refit, export_table, has_final, load_final
from recunc_core.store.runs import Run


def export_buttons(selection: Selection, run: Run, wanted: PrecisionChoice) -> None:
    data, precision = data_of(selection.dataset), wanted.precision if wanted.promise else None
    section("Export lists", "With the threshold above." if precision else "With no threshold.")

    def download(label: str, name: str, *, final: bool) -> None:
        def content() -> bytes:
            refitted = load_final(selection.dataset, run) if final else None
            return csv_bytes(export_table(run, data, refitted, precision, wanted.withhold))

        st.download_button(
            label, content, name, "text/csv", icon=":material/download:", on_click="ignore"
        )

    left, right = panes(2, 300, border=True)
    with left:
        st.markdown("**To inspect**")
        st.caption("The lists judged here. Their hits are items that the user already has.")
        download("Download evaluated lists", "evaluated-lists.csv", final=False)
    with right:
        st.markdown("**To deploy**")
        if not can_refit(run.spec):
            st.caption("Outside lists cannot be refitted here. Retrain your own recommender.")
            return
        st.caption(f"Refitted on everything, and without each user's whole history. {EXTRAPOLATED}")
        if has_final(selection.dataset, run.spec):
            download("Download lists to deploy", "lists-to-deploy.csv", final=True)
        else:
            job_control(RunRequest(spec=run.spec, then="final"), "Refit on everything")
