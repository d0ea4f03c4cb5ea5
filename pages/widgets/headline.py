"""A run's verdict and key figures, and its report."""

import streamlit as st

from pages.widgets.display import figures
from pages.widgets.selection import Selection
from recunc_core.present import verdicts, words
from recunc_core.present.report import html_report, key_figures
from recunc_core.store.runs import Run


def headline(selection: Selection, run: Run) -> None:
    is_sound = verdicts.is_sound(run.record, selection.ap)
    (st.info if is_sound else st.warning)(
        "\n\n".join(verdicts.headline(run.record, selection.ap)),
        icon=":material/verified:" if is_sound else ":material/warning:",
    )
    figures(key_figures(run.record, selection.ap))
    note = words.hit_note(run.spec.split)
    st.caption(
        note if run.past else f"{note} Accuracy is {words.map_label(selection.ap, run.spec.k)}."
    )
    if run.record.notes:
        st.text(f"Counted on the way: {words.unused_rows(run.record.notes)}.")


def report_button(selection: Selection, run: Run) -> None:
    st.download_button(
        "Download report",
        lambda: html_report(
            run, selection.dataset, selection.records() or [run.record], selection.ap
        ),
        "recunc-report.html",
        "text/html",
        icon=":material/description:",
        on_click="ignore",
    )
