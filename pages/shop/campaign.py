"""A recurring mailing's week: add the orders, see what the last one brought, send the next."""

from dataclasses import replace
from datetime import date
from typing import Any

import streamlit as st

from pages.common import address
from pages.common.display import caption, download, heading, link, panes, section, warnings
from pages.common.messages import CONTROLS, end_page, explaining_errors, on_page, say, speak
from pages.common.results import require_result
from pages.common.selection import OF_A_CAMPAIGN, Selection, current
from pages.common.uploads import ask_file
from pages.shop.orders import add_orders
from recunc_core.errors import option
from recunc_core.exporting.files import Destination
from recunc_core.present.numbers import series
from recunc_core.present.wording import ANY_HORIZON, wording_for
from recunc_core.progress import Progress
from recunc_core.shop.forecast.presenter import ASSUMPTION
from recunc_core.shop.forecast.storage import stored_ids
from recunc_core.shop.mailing.id_lists import date_of, read_id_list
from recunc_core.shop.mailing.plan import Mailing, mailing_sentences, mailing_warnings
from recunc_core.shop.mailing.results import campaign_figures
from recunc_core.shop.mailing.sending import (
    describe_mailing,
    forecast_of,
    method_of,
    plan_mailing,
    send_mailing,
)
from recunc_core.shop.mailing.spec import ID_LISTS, IdList, MailingSpec
from recunc_core.shop.mailing.storage import campaign_names, stored_campaign
from recunc_core.storage.datasets import Dataset, named_dataset

SHARES = {
    "holdout": ("Control group (%)", "These get nothing, so that a check can tell what mail adds."),
    "precision": ("Guaranteed precision (%)", "Nine mailings in ten reach it. 0 sends everything."),
}
COUNTS = {
    "max_users": "Those with the most to expect. 0 mails everybody.",
    "new_items": "In each list, of those that the user has never had.",
    "rest": "An item is not sent to a user again for this many mailings.",
}
MOST = 10**9
SHOWN_ROWS = 50


def ask_campaign(selection: Selection) -> MailingSpec:
    """Return the stored campaign that the visitor names, or a new one of the sidebar's forecast."""
    names, unreadable = campaign_names(selection.store)
    for key in unreadable:
        warnings([f"A campaign is damaged. Remove it with `recunc cache delete {key}`."])
    name = address.value("campaign") or next(iter(names), "weekly")
    names = sorted({*names, name})
    edits = [key for key in address.view() if key.startswith(OF_A_CAMPAIGN)]
    tie = address.linked("campaign", name, "", clears=edits)
    label = "Campaign: choose one, or type a new name"
    st.selectbox(label, names, names.index(name), accept_new_options=True, width=320, **tie)
    if stored := stored_campaign(selection.store, name):
        return stored
    caption("It is new, and takes the sidebar's forecast. It is stored with its first mailing.")
    rolling = selection.split.rolling
    if rolling is None:
        link("forecast", "Make a forecast")
        end_page()
    new = MailingSpec(campaign=name, dataset=selection.dataset.name)
    stock = IdList(stored_ids(selection.store, rolling.stock)) if rolling.stock else None
    return new.with_changes(method=method_of(selection.spec), only_items=stock)


def report(progress: Progress) -> None:
    st.text(on_page(progress.stage))


def ask_id_lists(dataset: Dataset, occasion: str) -> dict[str, IdList]:
    """Ask for today's stock, consent and exclusions, and return those that are given."""
    given = {}
    for pane, keyword in zip(panes(len(ID_LISTS), 260), ID_LISTS, strict=True):
        with pane:
            help_text = "A file with their ids. It replaces the campaign's own."
            if source := ask_file(CONTROLS[keyword], f"{keyword}-{occasion}", help_text):
                labels = [name.replace("_", " ").capitalize() for name in ID_LISTS[keyword]]
                how = [st.text_input(label, placeholder="Guess") or None for label in labels]
                found = read_id_list(keyword, source, dataset, report, *how)
                given[keyword] = replace(found, path=None)  # an upload is gone after the visit
    return given


def ask_options(stored: MailingSpec) -> dict[str, Any]:
    """Ask for the usual options, starting from the campaign's. The command line has the rest."""
    options: dict[str, Any] = {}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        for name, (label, help_text) in SHARES.items():
            usual = round(100.0 * (getattr(stored, name) or 0), 6)
            look = {"step": 1.0, "format": "%g", "help": help_text, "width": 170}
            percentage = address.number(label, OF_A_CAMPAIGN + name, 0.0, 99.0, usual, **look)
            options[name] = round(percentage / 100, 8) or None
        for name, help_text in COUNTS.items():
            usual = getattr(stored, name)
            options[name] = address.number(
                CONTROLS[name], OF_A_CAMPAIGN + name, 0, MOST, usual, help=help_text, width=170
            )
        options["wide"] = address.toggle("One row a user", f"{OF_A_CAMPAIGN}wide", stored.wide)
    if others := [option(*each) for each in stored.options.items() if each[0] not in options]:
        caption(f"It also keeps {series(others)}, which the command line can change.")
    return options


def require_confirmed(consent: IdList | None, occasion: str) -> None:
    """End the page until the visitor vouches for mailing without today's consent list."""
    label = "There is no consent list: mail every user"
    if consent:
        label = f"Nobody has withdrawn since the consent list of {date_of(consent)}"
        occasion += f"-{consent.dated}-{len(consent.ids)}"
    if not st.checkbox(say(label), key=f"consent-{occasion}"):
        st.info("Give today's consent list above, or confirm this.")
        end_page()


@st.dialog("The file to send", width="large", on_dismiss=lambda: address.change(preview=None))
def preview(mailing: Mailing) -> None:
    """Offer the file in a dialog, so that nothing can be half typed behind its buttons."""
    st.dataframe(mailing.file.head(SHOWN_ROWS), hide_index=True, height=250)
    with explaining_errors(), st.container(horizontal=True, vertical_alignment="center"):
        download("Download lists to send", "forecast", lambda: mailing.file)
        if mailing.id in (sent.id for sent in mailing.campaign_mailings):
            st.success(f"This is in the track record as {mailing.id}.", icon=":material/check:")
        elif st.button("Mark as sent", type="primary", icon=":material/check:"):
            send_mailing(mailing, Destination())
            st.rerun()
    caption(f"Nothing is stored until it is marked as sent. {ASSUMPTION}")


selection = current()
heading("Campaign", "What did last week's mailing bring, and what goes out next?")
stored = ask_campaign(selection)
assert stored.campaign is not None
dataset = named_dataset(selection.store, stored.dataset)
speak(wording_for(dataset, horizon=ANY_HORIZON))

section("1. Add the orders")
add_orders(dataset)

section("2. See what came of it")
record = campaign_figures(selection.store, stored.campaign)
has_alarm = any(mailing["alarm"] for mailing in record["mailings"][-1:])
show = st.error if has_alarm else st.info
show(say(record["summary"]), icon=":material/fact_check:")

section("3. Send the next")
# In every key, so that nothing that is given or confirmed for one mailing counts for the next.
occasion = f"{stored.campaign}-{dataset.fingerprint}-{date.today()}"
given = ask_id_lists(dataset, occasion)
# Stored consent is named, because this page shows its date and asks for confirmation.
changes = {"only_users": stored.only_users} | given | ask_options(stored)
spec = describe_mailing(stored, changes, dataset, report)
if "only_users" not in given:
    require_confirmed(spec.only_users, occasion)
run = forecast_of(spec, dataset)
result = require_result(replace(selection, dataset=dataset, split=run.split, k=run.k, choice=run))
mailing = plan_mailing(result.mailing_pool, spec)
st.write(say(" ".join(mailing_sentences(mailing))))
warnings(mailing_warnings(mailing))
st.button("Preview and send", type="primary", on_click=address.change, kwargs={"preview": True})
if address.value("preview"):
    preview(mailing)
