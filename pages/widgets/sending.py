"""The last step of a mailing: seeing its file, taking it away, and marking it as sent."""

from collections.abc import Callable
from typing import TypeAlias

import streamlit as st

from pages.widgets import address
from pages.widgets.access import paths_allowed
from pages.widgets.display import caption, download
from pages.widgets.problems import explaining_errors
from pages.widgets.uploads import ask_database
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.present import mailings, words
from recunc_core.present.numbers import counted

Send: TypeAlias = Callable[[str | None, str | None], object]
"""Records the mailing, after writing it to any database's URL and table."""

SHOWN_ROWS = 50


def offer_file(result: api.Explorer, mailing: api.Mailing, send: Send) -> None:
    """The file is offered in a dialog, so that nothing can be half typed behind its buttons."""
    asked = {"on_click": address.change, "kwargs": {"preview": True}}
    st.button("Preview and send", type="primary", icon=":material/mail:", **asked)  # type: ignore[arg-type]
    if address.value("preview"):
        _preview(result, mailing, send)


@st.dialog("The file to send", width="large", on_dismiss=lambda: address.change(preview=None))
def _preview(result: api.Explorer, mailing: api.Mailing, send: Send) -> None:
    st.markdown(say(" ".join(mailings.mailing_sentences(mailing)[:2])))
    st.dataframe(mailing.file.head(SHOWN_ROWS), hide_index=True, height=250)
    records = api.list_sent(result.dataset.store)
    is_sent = any(sent.id == mailing.id and not sent.is_replaced for sent in records)
    if is_sent:
        st.success(f"This is in the track record as {mailing.id}.", icon=":material/check:")
    with explaining_errors(), st.container(horizontal=True, vertical_alignment="center"):
        download("Download lists to send", "forecast", lambda: mailing.file)
        if not is_sent and st.button("Mark as sent", type="primary", icon=":material/check:"):
            send(None, None)
            st.rerun()
        download("Who will buy", "who-will-buy", lambda: mailing.per_user, type="tertiary")
    if paths_allowed():
        _write_to_database(mailing, send)
    caption(f"Only what is marked as sent enters the track record. {words.FORECAST_ASSUMPTION}")


def _write_to_database(mailing: api.Mailing, send: Send) -> None:
    with st.expander("Write to a database", icon=":material/database:"), explaining_errors():
        with st.form("database", border=False):
            url, table = ask_database("Database URL"), st.text_input("Table", "recunc_lists")
            is_asked = st.form_submit_button("Write the lists", help="This marks them as sent.")
        if is_asked and not api.database_url(url):
            raise RecuncError("Give a database's URL, such as sqlite:///shop.db.")
        if is_asked:
            send(url, table)
            st.success(f"Wrote {counted(len(mailing.file), 'row')}.")
