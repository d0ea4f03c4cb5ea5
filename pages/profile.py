"""Pick items, and get a list with badges at once."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import chart, heading, link, warnings
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.results import offer_models, require_result
from pages.widgets.searching import find_item, item_label
from pages.widgets.selection import current
from recunc_core import api
from recunc_core.present.people import profile_growth

DAMPINGS = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POWERS = {"model": 0.0, "balanced": api.USUAL_DAMPING, "niche": 1.0}

selection = current()
heading(
    "Try a profile", "Pick some items. What would a user like that be recommended, and how surely?"
)
if selection.split.rolling:
    st.info("A forecast needs to know when things happened, and a typed profile has no times.")
    link("profile", "Try a profile without a horizon", horizon=None, model=None, estimator=None)
    st.stop()
api.require_profiles(selection.spec)
result = require_result(selection)
if not offer_models(result):
    st.stop()

picks = address.parsed(
    "picks",
    "profile",
    lambda ids: [*map(result.item_index, dict.fromkeys(ids))][: api.MOST_PICKS],
    [],
)
ids = [str(result.index.item_ids[item]) for item in picks]


def add(item_id: str) -> None:
    address.change(picks=[*ids, item_id], search=None)


find_item(result, "Add an item", "Add", add, picks)
if not picks:
    st.info("Add an item to get a list. The more you add, the more the model has to go on.")
    st.stop()
labels = {item_id: item_label(result, item) for item_id, item in zip(ids, picks, strict=True)}
st.multiselect(
    "Your profile", ids, ids, format_func=labels.__getitem__, **address.linked("picks", ids, [])
)
help_text = (
    "A few picks say little, so the model's own order leans towards what everybody has. The other "
    "two discount popularity, and favour your picks' genres where the data has them."
)
damping = address.segments(
    "Popular items", "popularity", DAMPINGS, default="balanced", help_text=help_text
)

trial = result.try_profile(picks, POWERS[damping])
if trial.too_short:
    warnings(
        [
            "This profile is shorter than any that was evaluated, the shortest having "
            f"{trial.shortest_seen} items. Its badges are a guess, and no chance is stated."
        ]
    )
recommendation_table(trial.table, result.record, selection.ap, "profile-list")
if len(trial.table):
    top = trial.table["item"].iloc[0]
    st.button("Add the top recommendation", on_click=add, args=(top,), icon=":material/add:")
badge_legend(result.record, selection.ap)
chart(profile_growth(trial.growth, trial.shortest_seen))
