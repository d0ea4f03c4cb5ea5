"""The Forecast page's second half: choosing what to send, and taking it away."""

from dataclasses import replace
from typing import Any, Literal

import streamlit as st

from pages.widgets import address
from pages.widgets.display import (
    CARRIED,
    chart,
    download,
    link,
    panes,
    section,
    warnings,
)
from pages.widgets.precision import ask_abstain, ask_cut
from pages.widgets.problems import explaining_errors, problem
from pages.widgets.selection import choose
from pages.widgets.uploads import ask_database, ask_file, paths_allowed
from recunc_core import api
from recunc_core.errors import RecuncError
from recunc_core.present import forecasts, words
from recunc_core.present.numbers import amount, counted, exactly, percent

CUTS = {"all": "Everything", "promise": "Promise a precision", "profit": "What pays best"}


def choose_mailing(result: api.Explorer, window: api.WindowRecord) -> None:
    dataset = result.dataset
    section("What should be sent?")
    with st.expander("Stock, recipients and a control group"):
        left, right = panes(2, 280)
        with left:
            has_stock = _ask_ids(result, "item")
        with right:
            has_consent = _ask_ids(result, "user")
        help_text = "These get nothing, so that a later check can tell what sending caused."
        held = address.number("Control group (%)", "holdout", 0, 90, 0, help=help_text, width=200)
    if not (has_stock and has_consent):
        warnings(["A file above is not in use yet. Press its button, or remove it."])
        return
    users = None
    if key := address.value("only_users"):
        remove: dict[str, Any] = {"on_click": address.change, "kwargs": {"only_users": None}}
        try:
            users = api.stored_ids(dataset.store, key)
        except RecuncError as error:  # going on without the list would mail everybody
            problem(error.message)
            st.button("Send to everybody instead", **remove)
            return
        st.button(f"Only {counted(len(users), 'user')}", icon=":material/close:", **remove)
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
        if paths_allowed():
            _write_to_database(result, options)
        link("record", "See the track record")
    st.caption(f"A download enters the track record. {words.FORECAST_ASSUMPTION}")


def _ask_ids(result: api.Explorer, side: Literal["user", "item"]) -> bool:
    """False while a file is shown that the lists would not obey."""
    label = {"item": "Items in stock", "user": "Users who may be mailed"}[side]
    help_text = f"{side.capitalize()} ids, with any columns that say yes or no."
    if not (source := ask_file(label, f"{side}-ids", help_text)):
        return True
    subject = {"item": "Stock", "user": "Consent"}[side]
    with st.container(horizontal=True):
        column = st.text_input(f"{subject} column", placeholder="Guess")
        yes = st.multiselect(f"{subject} value", [], placeholder="Guess", accept_new_options=True)
    if st.button(f"Use these {side}s"):
        told: list[api.Progress] = []
        key = result.store_ids(source, side, told.append, column.strip() or None, yes or None)
        # The stock may need a new run, and then this part of the page is not drawn.
        st.session_state[CARRIED] = [told[-1].stage] * (side == "item")
        st.session_state[f"{side}-ids-used"] = (source, column, yes, key), told[-1].stage
        choose(**{f"only_{side}s": key})
    used, counts = st.session_state.get(f"{side}-ids-used", (None, ""))
    if is_used := used == (source, column, yes, address.value(f"only_{side}s")):
        st.text(counts)
    return bool(is_used)


def _write_to_database(result: api.Explorer, options: api.ExportOptions) -> None:
    with st.popover("Write to a database", icon=":material/database:"), explaining_errors():
        with st.form("database", border=False):
            url, table = ask_database("Database URL"), st.text_input("Table", "recunc_lists")
            is_asked = st.form_submit_button("Write the lists", type="primary")
        if is_asked and not api.database_url(url):
            raise RecuncError("Give a database's URL, such as sqlite:///shop.db.")
        if is_asked:
            st.success(f"Wrote {counted(len(result.export(options, url, table)), 'row')}.")
