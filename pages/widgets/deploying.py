"""Taking lists away under the papers' protocols."""

import pandas as pd
import streamlit as st

from pages.widgets.display import download, link, panes, section
from pages.widgets.jobs import job_control
from pages.widgets.loading import data_of
from pages.widgets.precision import PrecisionChoice
from pages.widgets.problems import on_page
from pages.widgets.selection import Selection
from recunc_core.jobs.requests import RunRequest
from recunc_core.present.words import appetite_word, not_a_forecast
from recunc_core.serving.final import can_refit, export_table, has_final, load_final
from recunc_core.store.runs import Run


def export_buttons(
    selection: Selection, run: Run, wanted: PrecisionChoice, appetite: float
) -> None:
    dataset, precision = selection.dataset, wanted.precision if wanted.promise else None
    data = data_of(dataset)
    section("Export lists", "With the threshold above." if precision else "With no threshold.")

    def rows(*, final: bool = False) -> pd.DataFrame:
        refitted = load_final(dataset, run, appetite) if final else None
        return export_table(run, data, refitted, precision, wanted.withhold)

    left, right = panes(2, 300, border=True)
    with left:
        st.markdown("**To inspect**")
        st.caption("The lists judged here. Their hits are items that the user already has.")
        download("Download evaluated lists", "evaluated-lists", rows)
    with right:
        st.markdown("**To deploy**")
        if not can_refit(run.spec):
            st.caption("Outside lists cannot be refitted here. Retrain your own recommender.")
            return
        note = on_page(not_a_forecast(run.spec.split))
        st.caption(f"Refitted on everything, and without each user's whole history. {note}")
        if appetite:
            st.caption(f"Re-ranked as the slider has it: {appetite_word(appetite)}.")
        if has_final(dataset, run.spec, deep=bool(appetite)):
            download("Download lists to deploy", "lists-to-deploy", lambda: rows(final=True))
        else:
            job_control(RunRequest(spec=run.spec, then="final"), "Refit on everything")
        link("forecast", "Forecast instead")
