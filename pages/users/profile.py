"""Pick items or answer questions, and get a list with chances at once."""

from collections.abc import Sequence

import streamlit as st

from pages.common import address
from pages.common.display import (
    NATIVE_COLOURS,
    caption,
    charts_in_a_row,
    heading,
    section,
    warnings,
)
from pages.common.messages import end_page, say
from pages.common.results import active_job, live_progress
from pages.common.selection import current, new_users_of
from pages.users.widgets import find_item, recommendation_list
from recunc_core.errors import RecuncError
from recunc_core.jobs.work import ProfilesWork
from recunc_core.present.numbers import amount
from recunc_core.users.profiles.new_users import (
    CHANCE_NOTE,
    NewUsers,
    badge_ranges,
    hits_by_answer,
    measured_curves,
)
from recunc_core.users.search import ItemSearch, item_index

REPLIES = {"yes": ":material/check:", "no": ":material/close:", "skip": ":material/redo:"}
MOST_STEPS = 100


def linked_picks(search: ItemSearch) -> list[int]:
    def parse(ids: list[str]) -> list[int]:
        return list(dict.fromkeys(item_index(search.index, each) for each in ids[:MOST_STEPS]))

    return list(address.parsed("picks", "profile", parse, []))


def linked_answers(new_users: NewUsers, picks: Sequence[int]) -> list[tuple[int, str]]:
    """Each is in the link as `yes:ID`, `no:ID` or `skip:ID`."""
    ids = new_users.data.item_ids

    def parse(texts: list[str]) -> list[tuple[int, str]]:
        answers = []
        for reply, _, item in (text.partition(":") for text in texts[:MOST_STEPS]):
            if reply not in REPLIES:
                raise RecuncError("An answer is yes:, no: or skip: and then an item's id.")
            answers.append((item_index(new_users.data, item), reply))
        yes, no = ([ids[item] for item, own in answers if own == reply] for reply in ("yes", "no"))
        new_users.answered([*yes, *ids[list(picks)]], no)
        return [(item, reply) for item, reply in dict(answers).items() if item not in picks]

    return list(address.parsed("answers", "answers", parse, []))


def ask(search: ItemSearch, question: int | None, answers: Sequence[tuple[int, str]]) -> None:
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


POPULARITY = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POPULARITY_HELP = (
    "A few picks say little, so the likeliest items are those that everybody has. The other two "
    "discount popularity, and favour your items' genres. They expect fewer hits."
)

selection = current()
heading("Try a profile", "Be a new user. What would you be recommended, and how surely?")
if job := active_job(ProfilesWork(data=selection.dataset.fingerprint)):
    live_progress(job)
    end_page()
new_users, k = new_users_of(selection.dataset), selection.k
search, picks = new_users.search, linked_picks(new_users.search)
answers = linked_answers(new_users, picks)
ids = [str(search.index.item_ids[item]) for item in picks]


def add(item_id: str) -> None:
    address.change(picks=[*ids, item_id], search=None)


inputs, listed = st.columns([4, 5], gap="medium")
with listed:
    headline = st.container()
    popularity = address.segments(
        "Popular items", "popularity", POPULARITY, default="balanced", help_text=POPULARITY_HELP
    )
interview = new_users.interview(picks, answers, k, popularity)
rows = interview.table

with inputs:
    ask(search, interview.question, answers)
    answered = [item for item, reply in answers if reply != "skip"]
    find_item(search, "Add an item", "Add", add, [*picks, *answered])
    if picks:
        labels = dict(zip(ids, map(search.label, picks), strict=True))
        binding = address.linked("picks", ids, [])
        st.multiselect("Your picks", ids, ids, format_func=labels.__getitem__, wrap=True, **binding)
    if interview.rare:
        st.text(
            say("Too few users have these to tell us your taste: {}", "; ".join(interview.rare))
        )
    if len(rows):
        top = rows["item"].iloc[0]
        st.button("Add the top recommendation", on_click=add, args=(top,), icon=":material/add:")

with headline:
    section(f"Your list: about {amount(rows['chance'].sum())} hits among {len(rows)}")
with listed:
    if not interview.is_checked:
        warnings(["No profile this long was replayed, so these chances are not checked."])
    recommendation_list(rows, None, selection.ap, "profile-list")
    ranges = badge_ranges(new_users.model.thresholds).items()
    badges = (f":{NATIVE_COLOURS[name]}-badge[{name}]&nbsp;{chances}" for name, chances in ranges)
    st.markdown(f"{' &nbsp; '.join(badges)}")

charts_in_a_row([hits_by_answer(interview.steps, k), measured_curves(new_users.model.curves)])
caption(f"{CHANCE_NOTE} This page has a model of its own, fitted on all the data.")
