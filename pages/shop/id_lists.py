"""The lists of stock, consent and exclusions that a mailing obeys."""

from collections.abc import Callable
from dataclasses import replace
from datetime import date
from typing import TypeAlias

import streamlit as st

from pages.common.display import caption, panes, warnings
from pages.common.messages import CONTROLS, problem, say, warnings_to_show
from pages.common.uploads import ask_file
from recunc_core.errors import RecuncError
from recunc_core.present.numbers import counted
from recunc_core.progress import Progress
from recunc_core.shop.mailing.id_lists import date_of, read_id_list
from recunc_core.shop.mailing.spec import IdList, MailingSpec
from recunc_core.storage.datasets import Dataset

Use: TypeAlias = Callable[[str, IdList | None], None]
"""Takes a list's keyword and the list, or None to do without, and draws the page again."""

SUBJECTS = {"only_items": "Stock", "only_users": "Consent", "exclude_items": None}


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
            label = f"{word} {counted(len(each.ids), _side(keyword))}, as of {date_of(each)}"
            # Two clicks, because one slip would mail people who refused.
            if st.popover(say(label)).button("Stop using this list", f"without-{keyword}"):
                use(keyword, None)


def _side(keyword: str) -> str:
    return "user" if keyword == "only_users" else "item"


def _ask_list(
    dataset: Dataset, keyword: str, now: IdList | None, use: Use, occasion: str
) -> bool | None:
    """Ask for one list's file. Return whether it is in use, or None if none is shown."""
    side, subject = _side(keyword), SUBJECTS[keyword]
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
        told: list[Progress] = []
        try:
            found = read_id_list(
                keyword, source, dataset, told.append, column.strip() or None, yes or None
            )
        except RecuncError as error:
            problem(error.message)
            return False
        if keyword == "only_items":  # a stock may need a new run, which hides this part of a page
            warnings_to_show().append(told[-1].stage)
        st.session_state[f"{key}-used"] = asked, found.ids, told[-1].stage
        use(keyword, replace(found, path=None))  # an upload's file is gone after the visit
    used, ids, counts = st.session_state.get(f"{key}-used", (None, None, ""))
    is_used = used == asked and now is not None and ids.symmetric_difference(now.ids).empty
    if is_used:
        st.text(counts)
    return bool(is_used)
