"""The Forecast page's second half: choosing what to send, and taking it away."""

from dataclasses import replace
from typing import Literal

import streamlit as st

from pages.widgets import address
from pages.widgets.display import chart, download, link, panes, section, showing_progress, warnings
from pages.widgets.precision import ask_abstain, ask_cut
from pages.widgets.selection import choose
from pages.widgets.uploads import ask_file
from recunc_core import api
from recunc_core.present import forecasts, words
from recunc_core.present.numbers import amount, counted, exactly, percent

CUTS = {"all": "Everything", "promise": "Promise a precision", "profit": "What pays best"}


def choose_mailing(result: api.Explorer, window: api.WindowRecord) -> None:
    dataset = result.dataset
    section("What should be sent?")
    with st.expander("Stock, recipients and a control group"):
        left, right = panes(2, 280)
        with left:
            _ask_ids(result, "item")
        with right:
            _ask_ids(result, "user")
        help_text = "These get nothing, so that a later check can tell what sending caused."
        held = address.number("Control group (%)", "holdout", 0, 90, 0, help=help_text, width=200)
    users = address.parsed(
        "only_users", "users", lambda texts: api.stored_ids(dataset.store, texts[-1]), None
    )
    if users is not None:
        st.button(
            f"Only {counted(len(users), 'user')}",
            on_click=address.change,
            kwargs={"only_users": None},
            icon=":material/close:",
        )
    options = api.ExportOptions(final=True, only_users=users, control_share=held / 100)

    usual = "promise" if address.value("precision") else "all"
    goal = address.segments("Send", "cut", CUTS, default=usual)
    chosen = None
    if goal == "promise":
        options = replace(options, cut=ask_cut(result))
    elif goal == "profit":
        with st.container(horizontal=True):
            money = {"format": "%g", "width": 170}
            value = address.number("Value of a hit", "hit_value", 0.0, 1e9, 1.0, step=1.0, **money)
            cost = address.number(
                "Cost of a message", "message_cost", 0.0, 1e9, 0.05, step=0.01, **money
            )
            options = replace(options, cut=api.Cut(abstain=ask_abstain()))
    curve, cut = result.threshold_curve(window, options), options.cut
    if len(curve.shown) and goal == "profit":
        profits = curve.profits(value, cost)
        chosen = int(profits.argmax()) if profits.max() > 0 else None
        chart(forecasts.profit_chart(curve, profits, chosen))
        message = "one user's list" if cut.abstain == "users" else "one recommendation"
        st.caption(f"A message is {message}. Give as the value only what sending adds to a hit.")
        if chosen is None:
            warnings(["At these prices, no message is expected to pay for itself."])
            return
        options = replace(options, cut=replace(cut, min_chance=float(curve.thresholds[chosen])))
        st.success(
            f"The best cut is expected to bring {amount(profits[chosen])} more than it costs."
        )
    elif len(curve.shown) and goal == "promise":
        chosen = curve.guaranteeing(cut.precision) if cut.precision else None
        chart(forecasts.guarantee_chart(curve, chosen))
        if cut.precision and chosen is None:
            warnings([curve.refusal(cut.precision)])
            return
        if cut.precision:
            records = result.guarantee_records(options)
            warnings([doubt := words.guarantee_doubt(records)])
            if not doubt:
                st.success(
                    f"With 90% confidence, at least {exactly(cut.precision)} of what is sent will "
                    f"be hits. {words.guarantee_history(records)}",
                    icon=":material/verified:",
                )
    if len(curve.shown):
        entry = -1 if chosen is None else chosen
        shown, predicted = int(curve.shown[entry]), float(curve.predicted[entry])
        low, high = window.interval.bounds(predicted, shown)
        st.markdown(
            f"That is **{counted(shown, 'recommendation')}** to "
            f"{counted(curve.users[entry], 'user')}. Expect about **{amount(predicted)} hits** "
            f"({low:,} to {high:,}), or {percent(predicted / shown)}."
        )
    elif users is None or goal != "all":
        warnings(["None of these users has a list with chances."])
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        download(
            "Download lists to send", "forecast", lambda: result.export(options), type="primary"
        )
        link("record", "See the track record")
    st.caption(f"A download enters the track record. {words.FORECAST_ASSUMPTION}")


def _ask_ids(result: api.Explorer, side: Literal["user", "item"]) -> None:
    label = {"item": "Items in stock", "user": "Users who may be mailed"}[side]
    source = ask_file(label, f"{side}-ids", f"A column of {side} ids.")
    if source and st.button(f"Use these {side}s"):
        with showing_progress() as tell:
            key = result.store_ids(source, side, tell)
        choose(**{f"only_{side}s": key})
