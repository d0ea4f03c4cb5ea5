"""Files of stock, consent and exclusions. One that is shown and not yet in use stops a mailing."""

from collections.abc import Callable
from typing import TypeAlias

import pandas as pd
import streamlit as st

from pages.widgets.display import panes
from pages.widgets.problems import CONTROLS, warnings_to_show
from pages.widgets.uploads import ask_file
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present.numbers import counted

Use: TypeAlias = Callable[[str, "pd.Index[str] | None"], None]
"""Takes a file's keyword and its ids, or None to do without, and draws the page again."""

SUBJECTS = {"only_items": "Stock", "only_users": "Consent", "exclude_items": None}
IN_USE = {"only_items": "Only {}", "only_users": "Only {}", "exclude_items": "Never {}"}


def ask_id_files(result: api.Explorer, campaign: api.Campaign, use: Use) -> bool:
    """False while a file is shown that the lists would not obey."""
    obeyed = []
    for pane, name in zip(panes(len(SUBJECTS), 260), SUBJECTS, strict=True):
        with pane:
            obeyed.append(_ask_ids(result, name, campaign.ids(name), use))
    return all(obeyed)


def show_id_files(campaign: api.Campaign, use: Use) -> None:
    with st.container(horizontal=True):
        for name, each in campaign.files.items():
            label = IN_USE[name].format(counted(len(each.ids), _side(name)))
            # Two clicks, because one slip would mail people who refused.
            if st.popover(say(label)).button("Stop using this list", f"without-{name}"):
                use(name, None)


def _side(name: str) -> str:
    return "user" if name == "only_users" else "item"


def _ask_ids(result: api.Explorer, name: str, now: "pd.Index[str] | None", use: Use) -> bool:
    side, subject = _side(name), SUBJECTS[name]
    key = f"{side}-ids" if subject else "excluded-ids"
    help_text = f"{side.capitalize()} ids" + ", with any columns that say yes or no" * bool(subject)
    if not (source := ask_file(CONTROLS[name], key, f"{help_text}.")):
        return True
    column, yes = "", []
    if subject:
        column = st.text_input(f"{subject} column", placeholder="Guess")
        yes = st.multiselect(f"{subject} value", [], placeholder="Guess", accept_new_options=True)
    asked = source, source.stat().st_mtime_ns, column, yes
    if st.button(say(f"Use these {side}s" if subject else "Exclude these items")):
        told: list[api.Progress] = []
        ids = result.read_ids(name, source, told.append, column.strip() or None, yes or None)
        # The stock may need a new run, and then this part of the page is not drawn.
        warnings_to_show().extend([told[-1].stage] * (name == "only_items"))
        st.session_state[f"{key}-used"] = asked, ids, told[-1].stage
        use(name, ids)
    used, ids, counts = st.session_state.get(f"{key}-used", (None, None, ""))
    if is_used := used == asked and now is not None and ids.symmetric_difference(now).empty:
        st.text(counts)
    return bool(is_used)
