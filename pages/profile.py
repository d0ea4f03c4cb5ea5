"""Pick items, and get a list with badges at once."""

import streamlit as st

from pages.widgets.display import chart, heading, panes
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.loading import data_of
from pages.widgets.results import offer_models, require_run
from pages.widgets.selection import current
from recunc_core.present.people import profile_growth
from recunc_core.serving.profiles import MOST_PICKS, require_profiles, search_items, try_profile

selection = current()
heading(
    "Try a profile", "Pick some items. What would a user like that be recommended, and how surely?"
)
require_profiles(selection.spec)
run, data = require_run(selection), data_of(selection.dataset)
models = offer_models(selection)
if models is None:
    st.stop()

key = f"picks-{selection.dataset.fingerprint}"
picks: list[int] = st.session_state.setdefault(key, [])


def title(item: int) -> str:
    name, item_id = data.item_names[item], data.item_ids[item]
    return str(name if name == item_id else f"{name} · {item_id}")


def add(*items: int) -> None:
    st.session_state[key] = list(dict.fromkeys([*picks, *items]))[:MOST_PICKS]
    st.session_state["match"] = None


left, right = panes(2, 280)
text = left.text_input("Search titles", placeholder="Any words", icon=":material/search:")
matches = [i for i in search_items(data, run.item_support, text).tolist() if i not in picks]
right.selectbox(
    "Add an item",
    matches,
    None,
    title,
    key="match",
    on_change=lambda: add(st.session_state["match"]),
    placeholder="The most popular matches" if matches else "No title has those words",
)
if not picks:
    st.info("Add an item to get a list. The more you add, the more the model has to go on.")
    st.stop()
st.multiselect("Your profile", picks, format_func=title, key=key, persist_state="session")

trial = try_profile(run, models, data, picks)
if trial.too_short:
    st.warning(
        "This profile is shorter than any that was evaluated, the shortest having "
        f"{trial.shortest_seen} items. Its badges are a guess, and no chance is stated.",
        icon=":material/warning:",
    )
recommendation_table(trial.table, run.record, selection.ap, "profile-list")
if len(trial.table):
    st.button(
        "Add the top recommendation", on_click=add, args=(trial.top_item,), icon=":material/add:"
    )
badge_legend(run.record, selection.ap)
chart(profile_growth(trial.growth, trial.shortest_seen))
