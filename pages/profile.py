"""Pick items or answer questions, and get a list with chances at once."""

import streamlit as st

from pages.parts.profile_questions import ask, linked_answers, linked_picks
from pages.widgets import address
from pages.widgets.display import caption, charts_in_a_row, heading, section, warnings
from pages.widgets.ending import end_page
from pages.widgets.jobs import active_job, live_progress
from pages.widgets.lists import NATIVE_COLOURS
from pages.widgets.loading import new_users_of
from pages.widgets.recommendations import recommendation_list
from pages.widgets.searching import find_item
from pages.widgets.selection import current
from pages.widgets.wording import say
from recunc_core import api
from recunc_core.present import profiles
from recunc_core.present.numbers import amount

POPULARITY = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POPULARITY_HELP = (
    "A few picks say little, so the likeliest items are those that everybody has. The other two "
    "discount popularity, and favour your items' genres. They expect fewer hits."
)

selection = current()
heading("Try a profile", "Be a new user. What would you be recommended, and how surely?")
if job := active_job(api.ProfilesRequest(data=selection.dataset.fingerprint)):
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
    ranges = profiles.badge_ranges(new_users.model.thresholds).items()
    badges = (f":{NATIVE_COLOURS[name]}-badge[{name}]&nbsp;{chances}" for name, chances in ranges)
    st.markdown(f"{' &nbsp; '.join(badges)}")

charts_in_a_row(
    [profiles.hits_by_answer(interview.steps, k), profiles.measured_curves(new_users.model.curves)]
)
caption(f"{profiles.CHANCE_NOTE} This page has a model of its own, fitted on all the data.")
