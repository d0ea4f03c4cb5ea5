"""The Forecast page's second half: a mailing that is sent once, or kept as a campaign."""

from functools import partial
from typing import Any

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.widgets import address
from pages.widgets.display import link, section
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
    files = {}
    for name, remedy in WITHOUT.items():
        try:
            if key := address.value(name):
                files[name] = api.IdFile(api.stored_ids(result.dataset.store, key))
        except RecuncError as error:  # going on without the list would mail everybody
            problem(error.message)
            st.button(say(remedy), on_click=address.change, kwargs={name: None})
            return
    with explaining_errors():
        if chosen := choose_mailing(result, api.Campaign("", files=files), partial(_use, result)):
            mailing, keywords = chosen
            if mailing.costs or mailing.totals.rows != mailing.pool.window.shown:
                sentences = " ".join(mailing_sentences(mailing)[:2])
                under_headline.info(say(f"The mailing that you chose below differs. {sentences}"))
            with st.container(horizontal=True, vertical_alignment="center"):
                offer_file(result, mailing, partial(result.export, mailing.options))
                _offer_campaign(result, keywords | {n: each.ids for n, each in files.items()})
                link("record", "See the track record")


def _use(result: api.Explorer, name: str, ids: "pd.Index[str] | None") -> None:
    side = "user" if name == "only_users" else "item"
    choose(**{name: None if ids is None else api.store_ids(result.dataset, ids, side)})


def _offer_campaign(result: api.Explorer, keywords: dict[str, Any]) -> None:
    with st.popover("Send this every week", icon=":material/event_repeat:"), explaining_errors():
        with st.form("new-campaign", border=False):
            name = st.text_input("Campaign", placeholder="Such as weekly").strip()
            is_asked = st.form_submit_button("Start the campaign", type="primary")
        if is_asked and name in api.campaign_names(result.dataset.store):
            raise RecuncError(f"There is a campaign '{name}' already. Choose another name.")
        if is_asked:
            api.change_campaign(name, result.dataset, result.spec, **keywords)
            choose("campaign", campaign=name)
