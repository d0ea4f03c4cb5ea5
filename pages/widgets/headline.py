"""A run's verdict and key figures, and its report."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import caption, figures
from pages.widgets.downloads import file_button
from pages.widgets.problems import explaining_errors
from pages.widgets.segments import given_attributes
from pages.widgets.selection import current
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present import words
from recunc_core.present.style import named


def headline(result: api.Explorer, ap: api.APVariant) -> None:
    presenter, is_sound = result.presenter, result.presenter.is_sound(ap)
    (st.info if is_sound else st.warning)(
        say("\n\n".join(presenter.headline(ap))),
        icon=":material/verified:" if is_sound else ":material/warning:",
    )
    figures(presenter.key_figures(ap))
    variant = f" Accuracy is {words.map_label(ap, result.spec.k)}."
    caption(presenter.hit_note() + variant * presenter.speaks_of_map)
    if result.record.notes:
        st.text(say(f"Counted on the way: {words.unused_rows(result.record.notes)}."))


def report_button(result: api.Explorer, ap: api.APVariant) -> None:
    others = named([record for record in current().records() if record.spec != result.spec])
    labels = {record.spec.run_id: name for name, record in others.items()}
    address.keep_only("report_runs", labels)
    row = st.container(horizontal=True, width="content")
    with row.popover("Report options", icon=":material/tune:"):
        title = address.text("Title", "report_title", placeholder=result.presenter.question)
        runs = address.several("Compare with", "report_runs", labels, placeholder="No other run")
        users = address.several(
            "Users to explain",
            "report_users",
            {user: user for user in address.view().get("report_users", [])},
            placeholder="Type ids; or the surest, a typical and the least sure",
            accept_new_options=True,
        )
        caption("It has segments once you add a table of users under Users → Segments.")
    attributes = given_attributes(result.dataset)

    def make() -> bytes:
        return result.report(
            ap,
            title=title,
            against=[api.open_run(result.dataset, others[labels[run]].spec) for run in runs],
            users=users or None,
            segments=None if attributes is None else attributes.reset_index(),
        ).encode()

    with row, explaining_errors():
        for user in users:
            result.recommend(user)  # an unknown user is refused here, where the cause can be shown
        file_button("Download report", "recunc-report.html", make)
