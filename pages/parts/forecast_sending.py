"""The Forecast page's second half: a mailing that is sent once, or that starts a campaign."""

from functools import partial

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets import address
from pages.widgets.display import PAGES_FOLDER, link, section
from pages.widgets.id_files import ask_id_lists
from pages.widgets.mailing import choose_mailing
from pages.widgets.problems import explaining_errors, problem
from pages.widgets.selection import choose
from pages.widgets.sending import offer_file
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.present.mailings import mailing_sentences

WITHOUT = {
    "only_items": "Offer every item instead",
    "only_users": "Send to everybody instead",
    "exclude_items": "Exclude nothing instead",
}


def send_once(result: api.Explorer, under_headline: DeltaGenerator) -> None:
    section("What should be sent?")
    store = result.dataset.store
    spec = api.MailingSpec()
    for keyword, remedy in WITHOUT.items():
        try:
            if key := address.value(keyword):
                spec = spec.with_changes(**{keyword: api.stored_id_list(store, key)})
        except RecuncError as error:  # going on without the list would mail everybody
            problem(error.message)
            st.button(say(remedy), on_click=address.change, kwargs={keyword: None})
            return
    with explaining_errors():
        if not ask_id_lists(result.dataset, spec, partial(_use, result.dataset)):
            return
        mailing = choose_mailing(result, spec)
        if mailing is None:
            return
        if mailing.costs or mailing.totals.rows != mailing.pool.window.shown:
            sentences = " ".join(mailing_sentences(mailing)[:2])
            under_headline.info(say(f"The mailing that you chose below differs. {sentences}"))
        # A campaign is stored with its first mailing, so its name lasts only while that is shown.
        name = address.value("new_campaign")
        if name and api.stored_campaign(store, name):
            st.switch_page(
                PAGES_FOLDER / "campaign.py",
                query_params={"dataset": result.dataset.name, "campaign": name},
            )
        if name:
            mailing = result.mailing(mailing.spec.with_changes(campaign=name))
        with st.container(horizontal=True, vertical_alignment="center"):
            offer_file(mailing)
            _offer_campaign(store)
            link("record", "See the track record")


def _use(dataset: api.Dataset, keyword: str, id_list: api.IdList | None) -> None:
    side = "user" if keyword == "only_users" else "item"
    choose(**{keyword: id_list and api.store_ids(dataset, id_list.ids, side)})


def _offer_campaign(store: api.Store) -> None:
    with st.popover("Send this every week", icon=":material/event_repeat:"), explaining_errors():
        with st.form("new-campaign", border=False):
            name = st.text_input("Campaign", placeholder="Such as weekly").strip()
            is_asked = st.form_submit_button("Preview its first mailing", type="primary")
        if is_asked and api.stored_campaign(store, name):
            raise RecuncError(f"There is a campaign '{name}' already. Choose another name.")
        if is_asked:
            choose(new_campaign=name, preview=True)
