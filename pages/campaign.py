"""A recurring mailing's week: add the orders, see what the last one brought, send the next."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from pages.widgets import address
from pages.widgets.display import caption, chart, charts_in_a_row, figures, heading, link, section
from pages.widgets.ending import end_page
from pages.widgets.mailing import choose_mailing
from pages.widgets.orders import add_orders
from pages.widgets.results import require_result
from pages.widgets.selection import OF_A_CAMPAIGN, choose, current
from pages.widgets.sending import offer_file
from pages.widgets.wording import say, speak
from recunc_core import api
from recunc_core.present import campaigns, checks
from recunc_core.present.effect_charts import effect_charts
from recunc_core.present.forecasts import sent_chart
from recunc_core.present.wording import ANY_HORIZON, wording_for

selection = current()
heading("Campaign", "What did last week's mailing bring, and what goes out next?")
if not (names := api.campaign_names(selection.store)):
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
dataset = api.named_dataset(selection.store, api.find_campaign(selection.store, name).dataset)


def forecast_from(longer: api.Dataset) -> None:
    planned = api.plan_campaign(api.current_campaign(name, longer), longer)
    api.submit(longer.store, api.RunRequest(spec=planned))


speak(wording_for(dataset, horizon=ANY_HORIZON))
section("1. Add the orders")
add_orders(dataset, forecast_from)

section("2. See what came of it")
record = api.CampaignRecord.of(selection.store, name)
has_alarm = any(sent.outcome and sent.outcome.alarm for sent in record.mailings[-1:])
(st.error if has_alarm else st.info)(
    say("\n\n".join(campaigns.campaign_sentences(record))), icon=":material/fact_check:"
)
if any(sent.is_scored for sent in record.mailings):
    figures(checks.record_figures(record.mailings))
    charts_in_a_row(effect_charts(record))
    chart(sent_chart(record.mailings))
if record.mailings:
    link("record", "See or remove single mailings", dataset=dataset.name)

section("3. Send the next", "By the campaign's own method, whatever the sidebar shows.")
campaign = api.current_campaign(name, dataset)
spec, other = api.plan_campaign(campaign, dataset), selection.choice
if (
    isinstance(other, api.RunSpec)
    and selection.dataset == dataset
    and other.split.rolling
    and api.method_of(other) != api.method_of(spec)
    and st.button("Use the sidebar's method and horizon from now on", type="tertiary")
):
    api.change_campaign(name, dataset, other)
    st.rerun()
result = require_result(
    replace(selection, dataset=dataset, split=spec.split, k=spec.k, choice=spec)
)


def use(keyword: str, ids: "pd.Index[str] | None") -> None:
    """At once, and never through the address: an old link must not bring back an old consent."""
    api.change_campaign(name, dataset, **{keyword: ids})  # type: ignore[arg-type]
    choose()


if chosen := choose_mailing(result, campaign, use, record.uplift):
    mailing, keywords = chosen
    offer_file(result, mailing, lambda out, table: api.export(name, out, table=table, **keywords))
    caption("The campaign keeps these options once the mailing is marked as sent.")
