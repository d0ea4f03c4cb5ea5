"""The history items behind a recommendation, and the user's list with another history."""

import pandas as pd
import streamlit as st

from pages.common import address, tour
from pages.common.display import caption, panes, section
from pages.common.messages import say
from pages.common.results import offer_model
from pages.users.widgets import ask_place, find_item, recommendation_list
from recunc_core.present.numbers import number
from recunc_core.report import story
from recunc_core.result import Result
from recunc_core.users.histories.what_if import compared

SHOWN_HISTORY = 30
"""The rest of a longer history is reached by the search."""


def what_if(result: Result, user: str) -> None:
    """Draw the reasons for a recommended item, and the list after any change."""
    if not offer_model(result):
        return
    original = result.titled(result.recommend(user))
    summary = st.container()
    left, right = panes(2, 380)
    with left:
        chosen = ask_place(original, "Which of their items lie behind it?")
    reasons = result.titled(result.why(user, chosen["item"]))
    history = set(reasons["item"])
    # Another split has other training items, so a link's change may no longer apply.
    remove = [item for item in address.view().get("remove", []) if item in history]
    others = result.index.item_ids.difference(list(history))
    add = [item for item in address.view().get("add", []) if item in others]
    address.complete(add=add, remove=remove)

    def action_for(item: str) -> str:
        return "Put back" if item in remove else "Remove" if item in [*history, *add] else "Add"

    def toggle(item: str) -> None:
        key = "remove" if item in history else "add"
        items = address.view().get(key, [])
        toggled = [each for each in items if each != item] if item in items else [*items, item]
        address.change(**{key: toggled}, search=None)

    needed = reasons.loc[reasons["needed"], "item"].tolist()
    with left:
        with st.container(horizontal=True):
            if not set(needed) <= set(remove):
                more = {"remove": list(dict.fromkeys([*remove, *needed]))}
                st.button(
                    "Remove what it needs", on_click=address.change, kwargs=more, type="primary"
                )
            if add or remove:
                reset = dict.fromkeys(["add", "remove", "search"])
                st.button("Reset", on_click=address.change, kwargs=reset, icon=":material/undo:")
        find_item(result.search, "Add or remove an item", action_for, toggle)
    with right:
        added = result.titled(pd.DataFrame({"item": add}, dtype="str")).assign(note="added")
        shown = reasons.sort_values("needed", ascending=False, kind="stable", ignore_index=True)
        shown = shown[(shown.index < SHOWN_HISTORY) | shown["item"].isin(remove)]
        notes = shown["contribution"].map(lambda value: number(value, "+.2g"))
        shown["note"] = notes.where(~shown["needed"], "needed · " + notes)
        with st.container(height=230, gap="xxsmall", border=True, key="ticks"):
            for row in pd.concat([added, shown]).to_dict("records"):
                with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                    key = f"keep-{row['item']}"
                    is_kept = st.session_state[key] = row["item"] not in remove
                    # A label is read as Markdown, so the title stands beside the box.
                    st.checkbox(
                        "In the history",
                        is_kept,
                        key,
                        on_change=toggle,
                        args=(row["item"],),
                        label_visibility="collapsed",
                    )
                    st.text(row["title"], width="stretch")
                    st.caption(row["note"], width="content")
        caption("Untick any, or search. The number is what an item adds to the score.")

    sentences = story.needed(reasons, chosen["title"], result.wording)
    if add or remove:
        before, after = compared(original, result.titled(result.what_if(user, add, remove)))
        sentences += f" {say(story.change(before, after, len(add), len(remove)))}"
        lists = {"As it is": before, "With the change": after}
        for pane, (title, rows) in zip(panes(2, 380), lists.items(), strict=True):
            with pane:
                section(title)
                name = title.lower().replace(" ", "-")
                recommendation_list(rows, result.record, name, beside=lists.values())
        caption("An item that was added or removed is never listed.")
    with summary:
        tour.answer(story.CHANGE, sentences)
