"""A recurring mailing's week: add the orders, see what the last one brought, send the next."""

from dataclasses import replace

import streamlit as st

from pages.common import address
from pages.common.display import (
    caption,
    chart,
    charts_in_a_row,
    figures,
    heading,
    link,
    section,
    warnings,
)
from pages.common.messages import end_page, problem, say, speak
from pages.common.results import require_result
from pages.common.selection import OF_A_CAMPAIGN, choose, current
from pages.shop.mailing import ask_id_lists, choose_mailing, offer_file
from pages.shop.orders import add_orders
from recunc_core.errors import RecuncError
from recunc_core.jobs.queue import submit
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.request import RunRequest
from recunc_core.present.wording import ANY_HORIZON, wording_for
from recunc_core.progress import silent
from recunc_core.shop.mailing.results import (
    CampaignRecord,
    campaign_sentences,
    effect_charts,
    record_figures,
    sent_chart,
)
from recunc_core.shop.mailing.sending import describe_mailing, forecast_of, method_of
from recunc_core.shop.mailing.storage import campaign_names, find_campaign
from recunc_core.specs import RunSpec
from recunc_core.storage.datasets import Dataset, named_dataset

selection = current()
heading("Campaign", "What did last week's mailing bring, and what goes out next?")
names, unreadable = campaign_names(selection.store)
warnings([f"The campaign {key} is damaged. Remove it on the Runs page." for key in unreadable])
if not names:
    st.info(
        "A campaign keeps a mailing's data, rules and control group from week to week. To start "
        "one, choose what to send on the Forecast page, and press “Send this every week”."
    )
    link("forecast", "Make a forecast")
    end_page()
edits = [key for key in address.view() if key.startswith(OF_A_CAMPAIGN)]
name = address.select(
    "Campaign", "campaign", {n: n for n in names}, default="", clears=edits, width=320
)
stored = find_campaign(selection.store, name)
dataset = named_dataset(selection.store, stored.dataset)


def forecast_from(longer: Dataset) -> None:
    submit(longer.store, RunWork(spec=forecast_of(stored, longer)))


speak(wording_for(dataset, horizon=ANY_HORIZON))
section("1. Add the orders")
add_orders(dataset, forecast_from)

section("2. See what came of it")
record = CampaignRecord.of(selection.store, name)
has_alarm = any(sent.outcome and sent.outcome.alarm for sent in record.mailings[-1:])
show = st.error if has_alarm else st.info
show(say("\n\n".join(campaign_sentences(record))), icon=":material/fact_check:")
if any(sent.is_scored for sent in record.mailings):
    figures(record_figures(record.mailings))
    charts_in_a_row(effect_charts(record))
    chart(sent_chart(record.mailings))
if record.mailings:
    link("record", "See or remove single mailings", dataset=dataset.name)

section("3. Send the next", "By the campaign's own method, whatever the sidebar shows.")
# Changes wait in the visit, never in the address: an old link must not bring back an old consent.
last_sent = max((sent.exported for sent in record.mailings), default=0)
changes = st.session_state.setdefault(f"changes-{name}-{dataset.fingerprint}-{last_sent}", {})


def use(keyword: str, value: object) -> None:
    changes[keyword] = value
    choose()


is_readable = True
try:
    # The stored lists are named, because this page shows their dates and asks for confirmation.
    spec = describe_mailing(stored, stored.id_lists | changes, dataset, silent)
except RecuncError as error:
    problem(error.message)
    spec = stored.with_changes(**changes)
    is_readable = False
spec = spec.with_changes(method=changes.get("method", stored.method))
sidebar = selection.choice
if (
    isinstance(sidebar, RunSpec)
    and selection.dataset == dataset
    and sidebar.split.rolling
    and RunRequest.of(**method_of(sidebar)) != RunRequest.of(**spec.method)
    and st.button("Use the sidebar's method and horizon", type="tertiary")
):
    use("method", method_of(sidebar))
if not (ask_id_lists(dataset, spec, use) and is_readable):
    end_page()
run = forecast_of(spec, dataset)
result = require_result(replace(selection, dataset=dataset, split=run.split, k=run.k, choice=run))
if mailing := choose_mailing(result, spec, record.uplift):
    offer_file(mailing)
    caption("The campaign keeps these options once the mailing is marked as sent.")
