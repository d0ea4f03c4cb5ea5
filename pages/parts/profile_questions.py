"""The question that a visitor answers, and their answers so far."""

from collections.abc import Sequence

import streamlit as st

from pages.widgets import address
from pages.widgets.display import caption, section
from recunc_core import api
from recunc_core.errors import RecuncError

REPLIES = {"yes": ":material/check:", "no": ":material/close:", "skip": ":material/redo:"}
MOST_STEPS = 100


def linked_picks(search: api.ItemSearch) -> list[int]:
    def parse(ids: list[str]) -> list[int]:
        return list(dict.fromkeys(api.item_index(search.index, each) for each in ids[:MOST_STEPS]))

    return list(address.parsed("picks", "profile", parse, []))


def linked_answers(new_users: api.NewUsers, picks: Sequence[int]) -> list[tuple[int, str]]:
    """Each is in the link as `yes:ID`, `no:ID` or `skip:ID`."""
    ids = new_users.data.item_ids

    def parse(texts: list[str]) -> list[tuple[int, str]]:
        answers = []
        for reply, _, item in (text.partition(":") for text in texts[:MOST_STEPS]):
            if reply not in REPLIES:
                raise RecuncError("An answer is yes:, no: or skip: and then an item's id.")
            answers.append((api.item_index(new_users.data, item), reply))
        yes, no = ([ids[item] for item, own in answers if own == reply] for reply in ("yes", "no"))
        new_users.answered([*yes, *ids[list(picks)]], no)
        return [(item, reply) for item, reply in dict(answers).items() if item not in picks]

    return list(address.parsed("answers", "answers", parse, []))


def ask(search: api.ItemSearch, question: int | None, answers: Sequence[tuple[int, str]]) -> None:
    ids, names = search.index.item_ids, search.index.item_names
    given = [f"{reply}:{ids[item]}" for item, reply in answers]
    is_over = question is None or len(answers) >= MOST_STEPS
    with st.container(border=True):
        section("Ask me")
        if question is None or is_over:
            st.text("There is nothing more to ask.")
        else:
            caption("Have you had this one?")
            with st.container(key="question"):
                st.text(names[question])
        with st.container(horizontal=True, gap="xsmall"):
            for reply, icon in REPLIES.items():
                then = given if question is None else [*given, f"{reply}:{ids[question]}"]
                st.button(
                    reply.title(),
                    on_click=address.change,
                    kwargs={"answers": then},
                    type="secondary" if reply == "skip" else "primary",
                    icon=icon,
                    disabled=is_over,
                )
            st.button(
                "Undo",
                on_click=address.change,
                kwargs={"answers": given[:-1]},
                icon=":material/undo:",
                disabled=not answers,
            )
        if answers:
            lines = [f"{reply.title()}: {names[item]}" for item, reply in reversed(answers)]
            with st.container(height=170 if len(lines) > 6 else "content", border=False):
                st.text("\n".join(lines))
