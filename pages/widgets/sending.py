"""The last step of a mailing: seeing its file, taking it away, and marking it as sent."""

import streamlit as st

from pages.widgets import address
from pages.widgets.access import paths_allowed
from pages.widgets.display import caption, download, warnings
from pages.widgets.problems import explaining_errors
from pages.widgets.uploads import ask_database
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.present import mailings, words

SHOWN_ROWS = 50


def offer_file(mailing: api.Mailing) -> None:
    """Offer the file in a dialog, so that nothing can be half typed behind its buttons."""
    asked = {"on_click": address.change, "kwargs": {"preview": True, "new_campaign": None}}
    st.button("Preview and send", type="primary", icon=":material/mail:", **asked)  # type: ignore[arg-type]
    if address.value("preview"):
        _preview(mailing)


def _close() -> None:
    address.change(preview=None, new_campaign=None)


@st.dialog("The file to send", width="large", on_dismiss=_close)
def _preview(mailing: api.Mailing) -> None:
    st.markdown(say(" ".join(mailings.mailing_sentences(mailing)[:2])))
    st.dataframe(mailing.file.head(SHOWN_ROWS), hide_index=True, height=250)
    recorded = mailing.track_record.mailings
    is_sent = any(sent.id == mailing.id and not sent.is_replaced for sent in recorded)
    if is_sent:
        st.success(f"This is in the track record as {mailing.id}.", icon=":material/check:")
    warnings(mailings.sending_warnings(mailing))
    with explaining_errors(), st.container(horizontal=True, vertical_alignment="center"):
        download("Download lists to send", "forecast", lambda: mailing.file)
        if not is_sent and st.button("Mark as sent", type="primary", icon=":material/check:"):
            api.send_mailing(mailing, api.Destination())
            st.rerun()
        download("Who will buy", "who-will-buy", lambda: mailing.per_user, type="tertiary")
    if paths_allowed():
        _write_to_database(mailing)
    caption(f"Nothing is stored until it is marked as sent. {words.FORECAST_ASSUMPTION}")


def _write_to_database(mailing: api.Mailing) -> None:
    with st.expander("Write to a database", icon=":material/database:"), explaining_errors():
        with st.form("database", border=False):
            url, table = ask_database("Database URL"), st.text_input("Table", "recunc_lists")
            is_asked = st.form_submit_button("Write the lists", help="This marks them as sent.")
        if is_asked and not api.database_url(url):
            raise RecuncError("Give a database's URL, such as sqlite:///shop.db.")
        if is_asked:
            api.send_mailing(mailing, api.Destination.of(url, table))
            st.rerun()
