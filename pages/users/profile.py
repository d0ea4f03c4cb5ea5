"""Pick items or answer questions, and get a list with chances at once."""

from collections.abc import Sequence

import streamlit as st

from pages.common import address
from pages.common.display import badge_markdown, caption, chart, heading, link, section
from pages.common.messages import end_page, say
from pages.common.results import job_control, offer_model, require_result, start_once
from pages.common.selection import current
from pages.users.widgets import Action, find_item, recommendation_list
from recunc_core.arrays import NO_ITEM
from recunc_core.data.ids import IdIndex
from recunc_core.errors import RecuncError
from recunc_core.jobs.work import RunWork
from recunc_core.present.numbers import amount
from recunc_core.users.histories.profiles import (
    CHANCE_NOTE,
    Profile,
    badge_ranges,
    hits_by_step,
    question_after,
    questions_gain,
)
from recunc_core.users.search import item_index

REPLIES = {"yes": ":material/check:", "no": ":material/close:", "skip": ":material/redo:"}
MOST_STEPS = 100
FEWEST_USERS = 3
POPULARITY = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POPULARITY_HELP = (
    "A few picks say little, so the likeliest items are those that everybody has. The other two "
    "choose less popular ones among the model's best, and expect fewer hits."
)


def linked_picks(index: IdIndex) -> list[int]:
    def parse(ids: list[str]) -> list[int]:
        return list(dict.fromkeys(item_index(index, each) for each in ids[:MOST_STEPS]))

    return list(address.parsed("picks", "profile", parse, []))


def linked_answers(index: IdIndex, picks: Sequence[int]) -> list[tuple[int, str]]:
    """Return the answers in the link, where each is `yes:ID`, `no:ID` or `skip:ID`."""
    ids = index.item_ids

    def parse(texts: list[str]) -> list[tuple[int, str]]:
        answers = []
        for reply, _, item in (text.partition(":") for text in texts[:MOST_STEPS]):
            if reply not in REPLIES:
                raise RecuncError("An answer is yes:, no: or skip: and then an item's id.")
            answers.append((item_index(index, item), reply))
        yes, no = ([ids[item] for item, own in answers if own == reply] for reply in ("yes", "no"))
        Profile.of(index, [*yes, *ids[list(picks)]], no)  # refuses a contradiction
        return [(item, reply) for item, reply in dict(answers).items() if item not in picks]

    return list(address.parsed("answers", "answers", parse, []))


def ask(index: IdIndex, question: int, answers: Sequence[tuple[int, str]]) -> None:
    ids, names = index.item_ids, index.item_names
    given = [f"{reply}:{ids[item]}" for item, reply in answers]
    is_over = question == NO_ITEM or len(answers) >= MOST_STEPS
    with st.container(border=True):
        section("Ask me")
        if is_over:
            st.text("There is nothing more to ask.")
        else:
            caption("Have you had this one?")
            with st.container(key="question"):
                st.text(names[question])
        with st.container(horizontal=True, gap="xsmall"):
            for reply, icon in REPLIES.items():
                st.button(
                    reply.title(),
                    on_click=address.change,
                    kwargs={"answers": [*given, f"{reply}:{ids[question]}"]},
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


selection = current()
heading("Try a profile", "Be a new user. What would you be recommended, and how surely?")
result = require_result(selection)
if not offer_model(result):
    without_horizon = dict.fromkeys(["model", "estimator", "horizon", "repeats"])
    link("profile", "Try it with item neighbours", **without_horizon)
    end_page()
if not result.has_scorer:
    start_once(calibrating := RunWork(spec=result.spec, then="scorer"))
    job_control(calibrating, "Learn the chances", "A new user's chances have to be learnt first.")
    end_page()
scorer, index = result.scorer(), result.index
picks = linked_picks(index)
answers = linked_answers(index, picks)
steps = [*((item, "pick") for item in picks), *answers]
profile = Profile.after(steps)
picked_ids = index.item_ids[picks].tolist()


def add(item_id: str) -> None:
    address.change(picks=[*picked_ids, item_id], search=None)


def action_for(item_id: str) -> Action:
    is_taken = item_id in index.item_ids[[*profile.yes, *profile.no]]
    return Action("In the profile") if is_taken else Action("Add", add)


inputs, listed = st.columns([4, 5], gap="medium")
with listed:
    headline = st.container()
    popularity = address.segments(
        "Popular items", "popularity", POPULARITY, default="balanced", help_text=POPULARITY_HELP
    )
    rows = profile.list(scorer, popularity=popularity)
    recommendation_list(rows, None, selection.ap, "profile-list")
    if len(profile.yes):
        title = f"Your list: about {amount(rows['chance'].sum())} hits among {len(rows)}"
        ranges = badge_ranges(scorer.calibration.badge_thresholds).items()
        st.markdown(" &nbsp; ".join(f"{badge_markdown(n)}&nbsp;{text}" for n, text in ranges))
    else:
        title = "We know none of your items, so these are popular ones"
        caption("These chances are an average over all users, so the uncertainty is high.")
    with headline:
        section(title)

with inputs:
    ask(index, question_after(result.questions, steps), answers)
    find_item(result.search, "Add an item", action_for)
    if picks:
        labels = dict(zip(picked_ids, map(result.search.label, picks), strict=True))
        binding = address.linked("picks", picked_ids, [])
        st.multiselect(
            "Your picks", picked_ids, picked_ids, labels.__getitem__, wrap=True, **binding
        )
    if len(rare := profile.yes[result.run.item_support[profile.yes] < FEWEST_USERS]):
        titles = "; ".join(index.item_names[rare])
        st.text(say("Too few users have these to tell us your taste: {}", titles))
    if len(rows):
        top = rows["item"].iloc[0]
        st.button("Add the top recommendation", on_click=add, args=(top,), icon=":material/add:")

chart(hits_by_step(scorer, steps, popularity))
gain, _ = questions_gain(scorer.calibration.hits_by_answers)
caption(f"{CHANCE_NOTE} {gain}")
