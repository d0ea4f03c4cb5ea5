"""A run's verdict and key figures, and its report."""

import streamlit as st

from pages.widgets.display import figures
from pages.widgets.downloads import file_button
from recunc_core import api
from recunc_core.present import words


def headline(result: api.Explorer, ap: api.APVariant) -> None:
    presenter, is_sound = result.presenter, result.presenter.is_sound(ap)
    (st.info if is_sound else st.warning)(
        "\n\n".join(presenter.headline(ap)),
        icon=":material/verified:" if is_sound else ":material/warning:",
    )
    figures(shown := presenter.key_figures(ap))
    variant = f" Accuracy is {words.map_label(ap, result.spec.k)}."
    st.caption(presenter.hit_note() + variant * any("MAP" in label for label in shown))
    if result.record.notes:
        st.text(f"Counted on the way: {words.unused_rows(result.record.notes)}.")


def report_button(result: api.Explorer, ap: api.APVariant) -> None:
    file_button("Download report", "recunc-report.html", lambda: result.report(ap).encode())
