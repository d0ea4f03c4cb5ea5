"""The history items behind a recommendation, and the user's list with another history."""

from dataclasses import dataclass

import pandas as pd
import streamlit as st

from pages.common import address
from pages.common.display import caption, download, panes, section
from pages.common.messages import say
from pages.users.widgets import Action, find_item, recommendation_list
from recunc_core.arrays import row_items
from recunc_core.errors import RecuncError
from recunc_core.evaluation.metrics import APVariant
from recunc_core.present.numbers import counted, number
from recunc_core.present.presenter import expected_hits
from recunc_core.result import Result
from recunc_core.users.histories.what_if import compared
from recunc_core.users.search import item_index

SHOWN_HISTORY = 30
"""The rest of a longer history is reached by the search."""
VISIBLE_TICKS = 9
TICK_HEIGHT = 32


@dataclass(frozen=True)
class Change:
    """The ids of the items that the address adds to a user's history, and removes from it."""

    history: list[str]
    add: list[str]
    remove: list[str]

    @classmethod
    def linked(cls, result: Result, user: int) -> "Change":
        ids = result.index.item_ids
        history = ids[row_items(result.members.histories, user)].tolist()

        def parse(texts: list[str], *, are_in_history: bool) -> list[str]:
            items = list(dict.fromkeys(ids[item_index(result.index, text)] for text in texts))
            for item in items:
                if (item in history) != are_in_history:
                    where = "not" if are_in_history else "already"
                    raise RecuncError(f"Item '{item}' is {where} among their training items.")
            return items

        add = address.parsed("add", "addition", lambda t: parse(t, are_in_history=False), [])
        remove = address.parsed("remove", "removal", lambda t: parse(t, are_in_history=True), [])
        return cls(history, add, remove)

    def toggle(self, item: str) -> None:
        """Put an item into the history, or take it out."""
        key, items = ("remove", self.remove) if item in self.history else ("add", self.add)
        toggled = [each for each in items if each != item] if item in items else [*items, item]
        address.change(**{key: toggled}, search=None)

    def action(self, item: str) -> Action:
        if item in self.remove:
            return Action("Put back", self.toggle)
        return Action("Remove" if item in (*self.history, *self.add) else "Add", self.toggle)


def what_if(result: Result, user: int, item: str, ap: APVariant) -> None:
    """Draw the reasons for a recommended item, and the list after any change."""
    user_id = result.index.user_ids[user]
    original = result.recommend(user_id)
    change = Change.linked(result, user)
    left, right = panes(2, 380)
    with left:
        section("Which of their items lie behind it?")
        _reasons(result.why(user_id, item), _title(result, item), change)
    with right:
        section("What if their history were different?", "Untick their items, or add others.")
        find_item(result.search, "Add or remove an item", change.action)
        for added in change.add:
            _tick(change, added, _title(result, added), "added")
        if change.add or change.remove:
            st.text(say(f"Added: {len(change.add)}. Removed: {len(change.remove)}."))
            reset = {"add": None, "remove": None, "search": None}
            st.button("Reset", on_click=address.change, kwargs=reset, icon=":material/undo:")
    if change.add or change.remove:
        changed = result.what_if(user_id, change.add, change.remove)
        _before_and_after(result, *compared(original, changed), ap)


def _title(result: Result, item: str) -> str:
    return str(result.index.item_names[item_index(result.index, item)])


def _reasons(reasons: pd.DataFrame, title: str, change: Change) -> None:
    st.text(f"{title}. {say(reasons.attrs['summary'])}")
    if needed := reasons.loc[reasons["needed"], "item"].tolist():
        st.button(
            say(f"Remove the {counted(len(needed), 'needed item')}"),
            on_click=address.change,
            kwargs={"remove": list(dict.fromkeys([*change.remove, *needed]))},
            type="primary",
            icon=":material/remove:",
            disabled=set(needed) <= set(change.remove),
        )
    shown = reasons.sort_values("needed", ascending=False, kind="stable").head(SHOWN_HISTORY)
    height = min(len(shown) + 1, VISIBLE_TICKS) * TICK_HEIGHT
    with st.container(height=height, gap="xxsmall", border=True, key="ticks"):
        for row in shown.to_dict("records"):
            note = number(row["contribution"], "+.2g")
            _tick(change, row["item"], row["title"], f"needed · {note}" if row["needed"] else note)
    rest = f" These are {len(shown)} of {len(reasons):,}; the search finds the others."
    is_cut = len(shown) < len(reasons)
    caption(f"The number is what an item adds to the score.{rest if is_cut else ''}")
    download("Download CSV", "reasons", lambda: reasons, key="download-reasons", type="tertiary")


def _tick(change: Change, item: str, title: str, note: str) -> None:
    key, is_kept = f"keep-{item}", item not in change.remove
    st.session_state[key] = is_kept
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        # A label is read as Markdown, so the title stands beside the box.
        st.checkbox(
            "In the history",
            is_kept,
            key,
            on_change=change.toggle,
            args=(item,),
            label_visibility="collapsed",
        )
        st.text(title, width="stretch")
        st.caption(note, width="content")


def _before_and_after(
    result: Result, before: pd.DataFrame, after: pd.DataFrame, ap: APVariant
) -> None:
    lists = {"As it is": before, "With the change": after}
    for pane, (title, rows) in zip(panes(2, 380), lists.items(), strict=True):
        with pane:
            section(title)
            if "chance" in rows:
                st.text(f"Expected hits: {expected_hits(result.run, rows['chance'])}")
            recommendation_list(rows, result.record, ap, title.lower().replace(" ", "-"))
    caption(
        f"{counted(int(after['entered'].sum()), 'item')} entered the list, and "
        f"{int(before['left'].sum())} left. An item that was added or removed is never listed."
    )
