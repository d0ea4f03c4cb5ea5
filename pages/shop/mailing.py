"""Choosing a mailing: its lists of ids, its rules and its cut; and then its file."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import Any, TypeAlias

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, download, panes, warnings
from pages.common.messages import CONTROLS, explaining_errors, problem, say, warnings_to_show
from pages.common.results import ask_abstain, ask_cut
from pages.common.selection import OF_A_CAMPAIGN
from pages.common.uploads import ask_database, ask_file, paths_allowed
from recunc_core.data.reading.databases import database_url
from recunc_core.errors import RecuncError
from recunc_core.exporting.files import Destination
from recunc_core.present.numbers import amount, counted, exactly, percent
from recunc_core.progress import Progress
from recunc_core.result import Result
from recunc_core.shop.forecast.charts import guarantee_chart, profit_chart
from recunc_core.shop.forecast.guarantees import (
    FORECAST_ASSUMPTION,
    guarantee_history,
    guarantee_records,
)
from recunc_core.shop.mailing.id_lists import date_of, read_id_list, side_of
from recunc_core.shop.mailing.plan import (
    Mailing,
    mailing_sentences,
    mailing_warnings,
    sending_warnings,
)
from recunc_core.shop.mailing.sending import plan_mailing, send_mailing
from recunc_core.shop.mailing.spec import IdList, MailingSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.uncertainty.guarantees import Abstain, Cut, NoGuaranteeError

# The keys are in people's links.
GOALS = {
    "all": "Everything",
    "promise": "Guarantee a precision",
    "chance": "A least chance",
    "profit": "What pays best",
}
RULE_HELP = {
    "max_users": "Those with the most to expect. 0 mails everybody.",
    "new_items": "In each list, of those that the user has never had.",
    "per_category": "In each list. 0 allows any number.",
    "rest": "An item is not sent to a user again for this many mailings.",
}
MOST = 10**9
SHOWN_ROWS = 50
Use: TypeAlias = Callable[[str, IdList | None], None]
"""Takes a list's keyword and the list, or None to do without, and draws the page again."""
SUBJECTS = {"only_items": "Stock", "only_users": "Consent", "exclude_items": None}


def choose_mailing(
    result: Result, spec: MailingSpec, uplift: float | None = None
) -> Mailing | None:
    """Ask for the options, starting from those of `spec`. None while there is nothing to send."""
    prefix = "" if spec.campaign is None else OF_A_CAMPAIGN
    rules = _ask_rules(result, spec, prefix)
    uncut = spec.with_changes(**rules, precision=None, min_chance=None, withhold=None)
    usual_goal = "chance" if spec.min_chance else "all"
    if spec.precision or address.value(f"{prefix}precision"):
        usual_goal = "promise"
    goal = address.segments("Send", f"{prefix}cut", GOALS, default=usual_goal)
    if goal == "profit":
        cut = _ask_best_paying(result, uncut, prefix, spec.withhold, uplift)
        if cut is None:
            return None
    elif goal == "chance":
        with st.container(horizontal=True):
            least = _ask_share("Least chance (%)", f"{prefix}min_chance", 100, spec.min_chance)
            cut = {"min_chance": least, "withhold": ask_abstain(prefix, spec.withhold)}
    elif goal == "promise":
        asked = ask_cut(result, prefix, Cut(spec.precision, spec.withhold))
        cut = {"precision": asked.precision, "withhold": asked.abstain}
        cut["min_chance"] = spec.min_chance
    else:
        cut = {}
    mailing = plan_mailing(result.mailing_pool, uncut.with_changes(**cut))
    if goal == "promise" and not _show_guarantee(result, mailing):
        return None
    if not mailing.totals.rows:
        warnings(["Nothing is left to send. Allow more users, or relax a rule."])
        return None
    size, expected, *details = mailing_sentences(mailing)
    st.markdown(say(f"**{size}** {expected}"))
    for sentence in details:
        caption(sentence)
    warnings(mailing_warnings(mailing))
    return mailing


def offer_file(mailing: Mailing) -> None:
    """Offer the file in a dialog, so that nothing can be half typed behind its buttons."""
    asked = {"on_click": address.change, "kwargs": {"preview": True, "new_campaign": None}}
    st.button("Preview and send", type="primary", icon=":material/mail:", **asked)  # type: ignore[arg-type]
    if address.value("preview"):
        _preview(mailing)


def ask_id_lists(dataset: Dataset, spec: MailingSpec, use: Use) -> bool:
    """Offer to replace each list, and return whether the mailing may go ahead.

    It may not while a file is shown that it would not obey, or consent that nobody has confirmed.
    """
    # In every key, so that nothing given for one mailing counts for the next.
    occasion = f"{spec.campaign}-{dataset.fingerprint}-{date.today()}"
    is_in_use = {}
    with st.expander("Stock, consent and exclusions", key=f"id-lists-{occasion}"):
        for pane, keyword in zip(panes(len(SUBJECTS), 260), SUBJECTS, strict=True):
            with pane:
                now = spec.id_lists.get(keyword)
                is_in_use[keyword] = _ask_list(dataset, keyword, now, use, occasion)
    _show_lists(spec, use)
    if False in is_in_use.values():
        warnings(["A file above is not in use yet. Press its button, or remove it."])
        return False
    if spec.only_users is None:
        caption("There is no consent list, so every user is mailed.")
        return True
    return bool(is_in_use["only_users"]) or _confirm_consent(spec.only_users, occasion)


def _ask_share(label: str, key: str, most: float, usual: float | None, **look: Any) -> float:
    """Ask for a percentage, and return it as a share."""
    default = round(100.0 * (usual or 0), 6)
    look |= {"step": 1.0, "format": "%g", "width": 150}
    return float(address.number(label, key, 0.0, float(most), default, **look) / 100)


def _ask_rules(result: Result, spec: MailingSpec, prefix: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    lacking = {"rest": spec.campaign is None, "per_category": result.index.genres is None}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        tip = "These get nothing, every week, so that a check can tell what mailing adds."
        share = _ask_share(CONTROLS["holdout"], f"{prefix}holdout", 90, spec.holdout, help=tip)
        found["holdout"] = round(share, 8)
        for name, tip in RULE_HELP.items():
            if not lacking.get(name):
                most = result.spec.k if name == "new_items" else MOST
                found[name] = address.number(
                    CONTROLS[name], prefix + name, 0, most, getattr(spec, name), help=tip, width=150
                )
        if found["max_users"] and result.run.lists.spend is not None:
            worth = {"hits": "Hits", "revenue": "Revenue"}
            found["rank_by"] = address.segments(
                "By", f"{prefix}rank_by", worth, default=spec.rank_by
            )
    with st.container(horizontal=True):
        tip = "As mail tools import it: item_1, title_1, chance_1 and so on."
        found["wide"] = address.toggle("One row a user", f"{prefix}wide", spec.wide, tip)
        by_chance = address.toggle("Likeliest first", f"{prefix}by_chance", spec.order == "chance")
    return found | {"order": "chance" if by_chance else "model"}


def _show_guarantee(result: Result, mailing: Mailing) -> bool:
    """Show what can be guaranteed, and return whether the mailing's precision can be."""
    curve = mailing.curve
    precision = mailing.spec.precision
    if not len(curve.shown):
        warnings(["None of these users has a list with chances."])
        return False
    try:
        _ = mailing.shown
    except NoGuaranteeError as refusal:
        warnings([refusal.message])
        return False
    chosen = curve.guaranteeing(precision, mailing.spec.min_chance or 0) if precision else None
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


def _ask_best_paying(
    result: Result, uncut: MailingSpec, prefix: str, abstain: Abstain, uplift: float | None
) -> dict[str, Any] | None:
    """Ask for prices, and return the cut with the most expected profit, if any has some."""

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
    share = uplift if stated is None else stated / 100
    if share is None:
        st.info(
            "Most hits would happen without mail, so only what it adds can pay for it. Type what "
            "you expect it to add, until a campaign's control group has measured that.",
            icon=":material/info:",
        )
        return None
    curve = plan_mailing(result.mailing_pool, uncut.with_changes(withhold=abstain)).curve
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


def _confirm_consent(consent: IdList, occasion: str) -> bool:
    label = f"Nobody has withdrawn since the consent list of {date_of(consent)}"
    is_confirmed = st.checkbox(label, key=f"consent-{occasion}-{consent.dated}-{len(consent.ids)}")
    if not is_confirmed:
        st.info(
            "Give today's consent list under “Stock, consent and exclusions”, or confirm this one.",
            icon=":material/how_to_reg:",
        )
    return is_confirmed


def _show_lists(spec: MailingSpec, use: Use) -> None:
    with st.container(horizontal=True):
        for keyword, each in spec.id_lists.items():
            word = "Never" if keyword == "exclude_items" else "Only"
            label = f"{word} {counted(len(each.ids), side_of(keyword))}, as of {date_of(each)}"
            # Two clicks, because one slip would mail people who refused.
            if st.popover(say(label)).button("Stop using this list", f"without-{keyword}"):
                use(keyword, None)


def _ask_list(
    dataset: Dataset, keyword: str, now: IdList | None, use: Use, occasion: str
) -> bool | None:
    """Ask for one list's file. Return whether it is in use, or None if none is shown."""
    side = side_of(keyword)
    subject = SUBJECTS[keyword]
    key = f"{keyword}-{occasion}"
    help_text = f"{side.capitalize()} ids."
    if subject:
        help_text = f"{side.capitalize()} ids, with any columns that say yes or no."
    source = ask_file(CONTROLS[keyword], key, help_text)
    if not source:
        return None
    column, yes = "", []
    if subject:
        column = st.text_input(f"{subject} column", placeholder="Guess")
        yes = st.multiselect(f"{subject} value", [], placeholder="Guess", accept_new_options=True)
    asked = source, source.stat().st_mtime_ns, column, yes
    if st.button(say(f"Use these {side}s" if subject else "Exclude these items")):
        reports: list[Progress] = []
        try:
            found = read_id_list(
                keyword, source, dataset, reports.append, column.strip() or None, yes or None
            )
        except RecuncError as error:
            problem(error.message)
            return False
        if keyword == "only_items":  # a stock may need a new run, which hides this part of a page
            warnings_to_show().append(reports[-1].stage)
        st.session_state[f"{key}-used"] = asked, found.ids, reports[-1].stage
        use(keyword, replace(found, path=None))  # an upload's file is gone after the visit
    used, ids, counts = st.session_state.get(f"{key}-used", (None, None, ""))
    is_used = used == asked and now is not None and ids.symmetric_difference(now.ids).empty
    if is_used:
        st.text(counts)
    return bool(is_used)
