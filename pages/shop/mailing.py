"""Choosing what a forecast sends: its rules, its cut, and what that is expected to bring."""

from typing import Any

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, download, warnings
from pages.common.messages import CONTROLS, explaining_errors, say
from pages.common.results import ask_abstain, ask_cut
from pages.common.selection import OF_A_CAMPAIGN
from pages.common.uploads import ask_database, paths_allowed
from recunc_core.data.reading.databases import database_url
from recunc_core.errors import RecuncError
from recunc_core.exporting.files import Destination
from recunc_core.present.numbers import amount, exactly, percent
from recunc_core.result import Result
from recunc_core.shop.forecast.charts import guarantee_chart, profit_chart
from recunc_core.shop.forecast.guarantees import (
    FORECAST_ASSUMPTION,
    guarantee_history,
    guarantee_records,
)
from recunc_core.shop.mailing.plan import Mailing
from recunc_core.shop.mailing.sending import plan_mailing, send_mailing
from recunc_core.shop.mailing.sentences import mailing_sentences, mailing_warnings, sending_warnings
from recunc_core.shop.mailing.spec import MailingSpec
from recunc_core.uncertainty.guarantees import Abstain, Cut, NoGuaranteeError

GOALS = {
    "all": "Everything",
    "promise": "Promise a precision",
    "chance": "A least chance",
    "profit": "What pays best",
}
RULES = {
    "max_users": "Those with the most to expect. 0 mails everybody.",
    "new_items": "In each list, of those that the user has never had.",
    "per_category": "In each list. 0 allows any number.",
    "rest": "An item is not sent to a user again for this many mailings.",
}
MOST = 10**9


def choose_mailing(
    result: Result, spec: MailingSpec, uplift: float | None = None
) -> Mailing | None:
    """Ask for the options, starting from those of `spec`. None while there is nothing to send."""
    prefix = "" if spec.campaign is None else OF_A_CAMPAIGN
    rules = _ask_rules(result, spec, prefix)
    uncut = spec.with_changes(**rules, precision=None, min_chance=None, withhold=None)

    def mailing(**cut: Any) -> Mailing:
        return plan_mailing(result.mailing_pool, uncut.with_changes(**cut))

    cut = _ask_cut(result, mailing, spec.options, prefix, uplift)
    if cut is None:
        return None
    chosen = mailing(**cut)
    if not chosen.totals.rows:
        warnings(["Nothing is left to send. Allow more users, or relax a rule."])
        return None
    first, *others = mailing_sentences(chosen)
    st.markdown(say(f"**{first}** {others[0]}"))
    for sentence in others[1:]:
        caption(sentence)
    warnings(mailing_warnings(chosen))
    return chosen


def _ask_rules(result: Result, spec: MailingSpec, prefix: str) -> dict[str, Any]:
    stored, found = spec.options, dict[str, Any]()
    lacking = {"rest": spec.campaign is None, "per_category": result.index.genres is None}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        help_text = "These get nothing, every week, so that a check can tell what mailing adds."
        usual = round(100.0 * stored.get("holdout", 0), 6)
        look: dict[str, Any] = {"help": help_text, "width": 150, "step": 1.0, "format": "%g"}
        held = address.number(CONTROLS["holdout"], f"{prefix}holdout", 0.0, 90.0, usual, **look)
        found["holdout"] = round(held / 100, 8) or None
        for name, help_text in RULES.items():
            if not lacking.get(name):
                limits = 0, result.spec.k if name == "new_items" else MOST, stored.get(name, 0)
                number = address.number(
                    CONTROLS[name], prefix + name, *limits, help=help_text, width=150
                )
                found[name] = number or None
        if found["max_users"] and result.run.lists.spend is not None:
            worth = {"hits": "Hits", "revenue": "Revenue"}
            usual = stored.get("rank_by", "hits")
            found["rank_by"] = address.segments("By", f"{prefix}rank_by", worth, default=usual)
    with st.container(horizontal=True):
        help_text = "As mail tools import it: item_1, title_1, chance_1 and so on."
        found["wide"] = (
            address.toggle("One row a user", f"{prefix}wide", stored.get("wide", False), help_text)
            or None
        )
        by_chance = address.toggle(
            "Likeliest first", f"{prefix}by_chance", stored.get("order") == "chance"
        )
    return found | {"order": "chance" if by_chance else None}


def _ask_cut(
    result: Result, mailing: Any, stored: dict[str, Any], prefix: str, uplift: float | None
) -> dict[str, Any] | None:
    usual = "chance" if stored.get("min_chance") else "all"
    usual = "promise" if stored.get("precision") or address.value(f"{prefix}precision") else usual
    goal = address.segments("Send", f"{prefix}cut", GOALS, default=usual)
    abstain = stored.get("withhold", "items")
    if goal == "profit":
        return _best_paying(mailing, prefix, abstain, uplift)
    if goal == "chance":
        with st.container(horizontal=True):
            usual_chance = round(100.0 * stored.get("min_chance", 0), 6)
            least = address.number(
                "Least chance (%)",
                f"{prefix}min_chance",
                0.0,
                100.0,
                usual_chance,
                step=1.0,
                format="%g",
                width=200,
            )
            return {"min_chance": least / 100, "withhold": ask_abstain(prefix, abstain)}
    if goal == "promise":
        cut = ask_cut(result, prefix, Cut(stored.get("precision"), abstain))
        asked = {
            "precision": cut.precision,
            "withhold": cut.abstain,
            "min_chance": stored.get("min_chance"),
        }
        return asked if _can_promise(result, mailing(**asked)) else None
    return {}


def _can_promise(result: Result, mailing: Mailing) -> bool:
    curve, precision = mailing.curve, mailing.spec.cut.precision
    if not len(curve.shown):
        warnings(["None of these users has a list with chances."])
        return False
    try:
        _ = mailing.shown
    except NoGuaranteeError as refusal:
        warnings([refusal.message])
        return False
    chosen = curve.guaranteeing(precision, mailing.spec.cut.min_chance or 0) if precision else None
    forecast = mailing.pool.run.record.forecast
    if forecast and not forecast.doubt:
        chart(guarantee_chart(curve, chosen))
    if precision:
        records = guarantee_records(result.run, result.index, mailing.past_options)
        st.success(
            f"With 90% confidence, at least {exactly(precision)} of what is sent will be hits. "
            f"{say(guarantee_history(records))}",
            icon=":material/verified:",
        )
    return True


def _best_paying(
    mailing: Any, prefix: str, abstain: Abstain, uplift: float | None
) -> dict[str, Any] | None:
    def ask(label: str, key: str, high: float, usual: float | None, **more: Any) -> Any:
        return address.number(label, prefix + key, 0.0, high, usual, format="%g", width=170, **more)

    with st.container(horizontal=True):
        value = ask("Profit on a purchase", "hit_value", 1e9, 1.0, step=1.0)
        cost = ask("Cost of a message", "message_cost", 1e9, 0.05, step=0.01)
        hint = f"Measured: {100 * uplift:.0f}" if uplift else "Not measured yet"
        stated = ask(
            "Purchases added for 100 hits", "uplift", 1e4, None, step=1.0, placeholder=hint
        )
        kinds = {"items": "Each product", "users": "Each mail"}
        abstain = address.segments("A message is", f"{prefix}withhold", kinds, default=abstain)
    if (share := uplift if stated is None else stated / 100) is None:
        st.info(
            "Most hits would happen without mail, so only what it adds can pay for it. Type what "
            "you expect it to add, until a campaign's control group has measured that.",
            icon=":material/info:",
        )
        return None
    curve = mailing(withhold=abstain).curve
    profits = curve.profits(value * share, cost)
    chosen = int(profits.argmax()) if profits.max(initial=0) > 0 else None
    if len(profits):
        chart(profit_chart(curve, profits, chosen))
    if chosen is None:
        warnings(["At these prices, no message is expected to pay for itself."])
        return None
    source = "as this campaign has measured" if stated is None else "as you stated"
    st.success(
        f"If mail adds {percent(share)} of the expected hits, {source}, the mail that pays brings "
        f"{amount(profits[chosen])} more than it costs, in the currency of those prices."
    )
    return {"min_chance": float(curve.thresholds[chosen]), "withhold": abstain}


SHOWN_ROWS = 50


def offer_file(mailing: Mailing) -> None:
    """Offer the file in a dialog, so that nothing can be half typed behind its buttons."""
    asked = {"on_click": address.change, "kwargs": {"preview": True, "new_campaign": None}}
    st.button("Preview and send", type="primary", icon=":material/mail:", **asked)  # type: ignore[arg-type]
    if address.value("preview"):
        _preview(mailing)


def _close() -> None:
    address.change(preview=None, new_campaign=None)


@st.dialog("The file to send", width="large", on_dismiss=_close)
def _preview(mailing: Mailing) -> None:
    st.markdown(say(" ".join(mailing_sentences(mailing)[:2])))
    st.dataframe(mailing.file.head(SHOWN_ROWS), hide_index=True, height=250)
    recorded = mailing.track_record.mailings
    is_sent = any(sent.id == mailing.id and not sent.is_replaced for sent in recorded)
    if is_sent:
        st.success(f"This is in the track record as {mailing.id}.", icon=":material/check:")
    warnings(sending_warnings(mailing))
    with explaining_errors(), st.container(horizontal=True, vertical_alignment="center"):
        download("Download lists to send", "forecast", lambda: mailing.file)
        if not is_sent and st.button("Mark as sent", type="primary", icon=":material/check:"):
            send_mailing(mailing, Destination())
            st.rerun()
        download("Who will buy", "who-will-buy", lambda: mailing.per_user, type="tertiary")
    if paths_allowed():
        _write_to_database(mailing)
    caption(f"Nothing is stored until it is marked as sent. {FORECAST_ASSUMPTION}")


def _write_to_database(mailing: Mailing) -> None:
    with st.expander("Write to a database", icon=":material/database:"), explaining_errors():
        with st.form("database", border=False):
            url, table = ask_database("Database URL"), st.text_input("Table", "recunc_lists")
            is_asked = st.form_submit_button("Write the lists", help="This marks them as sent.")
        if is_asked and not database_url(url):
            raise RecuncError("Give a database's URL, such as sqlite:///shop.db.")
        if is_asked:
            send_mailing(mailing, Destination.of(url, table))
            st.rerun()
