"""Pick items or answer questions, and get a list with chances at once."""

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, link, panes, section
from pages.common.messages import end_page
from pages.common.results import job_control, offer_model, require_result
from pages.common.selection import current
from pages.users.widgets import badge, find_item, recommendation_list
from recunc_core.arrays import NO_ITEM
from recunc_core.errors import RecuncError
from recunc_core.jobs.work import RunWork
from recunc_core.present.numbers import amount
from recunc_core.users.histories import profiles
from recunc_core.users.search import item_index

REPLIES = {"pick": "Picked", "yes": "Seen", "no": "Not seen", "skip": "Skipped"}
MOST_STEPS = 100
POPULARITY = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POPULARITY_HELP = (
    "A few picks say little, so the likeliest items are those that everybody has. The other two "
    "choose less popular ones among the model's best, and expect fewer hits."
)


def parse(texts: list[str]) -> dict[int, str]:
    """Return the last reply about each item, from texts such as `yes:ID`."""
    pairs = [text.partition(":") for text in texts[:MOST_STEPS]]
    if any(reply not in REPLIES for reply, _, _ in pairs):
        raise RecuncError("An answer is yes:, no:, skip: or pick:, and then an item's id.")
    return {item_index(result.index, item): reply for reply, _, item in pairs}


def replies() -> dict[int, str]:
    return dict(address.parsed("answers", "answers", parse, {}))


def set_reply(item: int, reply: str | None) -> None:
    """Change the reply about an item, or take it back. It builds on any press not yet drawn."""
    changed = replies() | {item: reply}
    texts = [f"{own}:{result.index.item_ids[each]}" for each, own in changed.items() if own]
    address.change(answers=texts, search=None)


def answer(reply: str) -> None:
    question = profiles.question_after(result.questions, list(replies().items()))
    if question != NO_ITEM:
        set_reply(question, reply)


def action_for(item_id: str) -> str:
    reply = given.get(item_index(result.index, item_id))
    return f"{REPLIES[reply]}: take back" if reply else "Add"


def toggle(item_id: str) -> None:
    item = item_index(result.index, item_id)
    set_reply(item, None if item in given else "pick")


heading("Try a profile", "Be a new user. What would you be recommended, and how surely?")
result = require_result(current())
if not offer_model(result):
    link("profile", "Try it with item neighbours", model=None, estimator=None, horizon=None)
    end_page()
if not result.has_scorer:
    job_control(RunWork(spec=result.spec, then="scorer"), "Learn the chances", unasked=True)
    end_page()
scorer = result.scorer()
given = replies()
steps = list(given.items())
profile = profiles.Profile.after(steps)

inputs, listed = panes(2, 380)
with inputs:
    question = profiles.question_after(result.questions, steps)
    with st.container(border=True, key="question"):
        if question == NO_ITEM or len(steps) >= MOST_STEPS:
            st.text("There is nothing more to ask.")
        else:
            caption("Have you had this one?")
            st.text(result.search.titles[question])
            with st.container(horizontal=True, gap="xsmall"):
                st.button("Yes", on_click=answer, args=("yes",), type="primary", width=90)
                st.button("No", on_click=answer, args=("no",), type="primary", width=90)
                st.button("Skip", on_click=answer, args=("skip",), width=90)
    find_item(result.search, "Add an item", action_for, toggle)
    with st.container(gap=None, key="replies"):
        for item, reply in reversed(steps):
            with st.container(horizontal=True, vertical_alignment="center", wrap=False):
                st.text(f"{REPLIES[reply]}: {result.search.titles[item]}", width="stretch")
                st.button("Undo", f"undo-{item}", None, set_reply, (item, None), type="tertiary")

with listed:
    popularity = address.segments(
        "Popular items", "popularity", POPULARITY, default="balanced", help_text=POPULARITY_HELP
    )
    rows = result.titled(profile.list(scorer, popularity=popularity))
    if len(profile.yes):
        section(f"Your list: about {amount(rows['chance'].sum())} hits among {len(rows)}")
    else:
        section("We know none of your items, so these are popular ones")
        caption("These chances are an average over all users, so the uncertainty is high.")
    recommendation_list(rows, None, "profile-list")
    if len(profile.yes):
        ranges = profiles.badge_ranges(scorer.calibration.badge_thresholds).items()
        legend = "".join(f"<span>{badge(level)} {chances}</span>" for level, chances in ranges)
        st.html(f'<div class="legend">{legend}</div>')

chart(profiles.hits_by_step(scorer, steps, popularity))
gain, _ = profiles.questions_gain(scorer.calibration.hits_by_answers)
caption(f"{profiles.CHANCE_NOTE} {gain}")
