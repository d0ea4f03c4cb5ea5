"""The Forecast page's second half: choosing what to send, and taking it away."""

from dataclasses import replace
from typing import Literal

import streamlit as st

from pages.widgets import address
from pages.widgets.display import chart, download, link, panes, section, showing_progress, warnings
from pages.widgets.loading import events_of
from pages.widgets.precision import ask_precision, ask_withhold
from pages.widgets.selection import Selection, choose
from pages.widgets.uploads import ask_file
from recunc_core.evaluation.forecast import WindowRecord
from recunc_core.present import forecasts
from recunc_core.present.numbers import amount, counted, exactly, percent
from recunc_core.present.words import FORECAST_ASSUMPTION
from recunc_core.runs.outside import known_ids
from recunc_core.serving.forecasts import Mailing, forecast_table, kept_before, promise_doubt
from recunc_core.store.logs import store_ids, stored_ids
from recunc_core.store.runs import Run

CUTS = {"all": "Everything", "promise": "Promise a precision", "profit": "What pays best"}


def choose_mailing(selection: Selection, run: Run, window: WindowRecord) -> None:
    dataset, names = selection.dataset, events_of(selection.dataset)
    section("What should be sent?")
    with st.expander("Stock, recipients and a control group"):
        left, right = panes(2, 280)
        with left:
            _ask_ids(selection, "item")
        with right:
            _ask_ids(selection, "user")
        help_text = "These get nothing, so that a later check can tell what sending caused."
        held = address.number("Control group (%)", "holdout", 0, 90, 0, help=help_text, width=200)
    users = address.parsed(
        "only_users", "users", lambda texts: stored_ids(dataset.store, texts[-1]), None
    )
    if users is not None:
        st.button(
            f"Only {counted(len(users), 'user')}",
            on_click=address.change,
            kwargs={"only_users": None},
            icon=":material/close:",
        )
    mailing = Mailing(only_users=users, holdout=held / 100)
    recipients = mailing.recipients(run.listing, names) & ~mailing.withheld(run, names)

    usual = "promise" if address.value("precision") else "all"
    goal = address.segments("Send", "cut", CUTS, default=usual)
    chosen = None
    if goal == "promise":
        wanted = ask_precision(run)
        mailing = replace(mailing, precision=wanted.precision, withhold=wanted.withhold)
    elif goal == "profit":
        with st.container(horizontal=True):
            money = {"format": "%g", "width": 170}
            value = address.number("Value of a hit", "hit_value", 0.0, 1e9, 1.0, step=1.0, **money)
            cost = address.number(
                "Cost of a message", "message_cost", 0.0, 1e9, 0.05, step=0.01, **money
            )
            mailing = replace(mailing, withhold=ask_withhold())
    cuts = mailing.cuts(run.listing, window, recipients)
    if len(cuts.shown) and goal == "profit":
        profits = cuts.profits(value, cost)
        chosen = int(profits.argmax()) if profits.max() > 0 else None
        chart(forecasts.profit_chart(cuts, profits, chosen))
        message = "one user's list" if mailing.withhold == "users" else "one recommendation"
        st.caption(f"A message is {message}. Give as the value only what sending adds to a hit.")
        if chosen is None:
            warnings(["At these prices, no message is expected to pay for itself."])
            return
        mailing = replace(mailing, min_chance=float(cuts.thresholds[chosen]))
        st.success(
            f"The best cut is expected to bring {amount(profits[chosen])} more than it costs."
        )
    elif len(cuts.shown) and goal == "promise":
        chosen = cuts.promising(mailing.precision) if mailing.precision else None
        chart(forecasts.promise_chart(cuts, chosen))
        if mailing.precision and chosen is None:
            warnings([cuts.refusal(mailing.precision)])
            return
        if mailing.precision:
            kept, made = kept_before(run, names, mailing)
            warnings([doubt := promise_doubt(kept, made)])
            (st.info if doubt else st.success)(
                f"With 90% confidence, at least {exactly(mailing.precision)} of what is sent will "
                f"be hits. In the windows tried, this promise was made {counted(made, 'time')} and "
                f"kept {counted(kept, 'time')}.",
                icon=":material/verified:",
            )
    if len(cuts.shown):
        cut = -1 if chosen is None else chosen
        shown, said = int(cuts.shown[cut]), float(cuts.said[cut])
        low, high = window.margin.bounds(said, shown)
        reached = int((cuts.values >= cuts.thresholds[cut]).any(axis=1).sum())
        st.markdown(
            f"That is **{counted(shown, 'recommendation')}** to {counted(reached, 'user')}. Expect "
            f"about **{amount(said)} hits** ({low:,} to {high:,}), or {percent(said / shown)}."
        )
    elif users is None or goal != "all":
        warnings(["None of these users has a list with chances."])
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        download(
            "Download lists to send",
            "forecast",
            lambda: forecast_table(dataset, run, names, mailing),
            type="primary",
        )
        link("record", "See the track record")
    st.caption(f"A download enters the track record. {FORECAST_ASSUMPTION}")


def _ask_ids(selection: Selection, side: Literal["user", "item"]) -> None:
    label = {"item": "Items in stock", "user": "Users who may be mailed"}[side]
    source = ask_file(label, f"{side}-ids", f"A column of {side} ids.")
    if source and st.button(f"Use these {side}s"):
        with showing_progress() as tell:
            ids = known_ids(source, side, events_of(selection.dataset), tell)
        choose(**{f"only_{side}s": store_ids(selection.dataset, ids)})
