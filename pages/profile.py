"""Pick items, and get a list with badges at once."""

import streamlit as st

from pages.widgets import address
from pages.widgets.display import chart, heading, link, warnings
from pages.widgets.lists import badge_legend, recommendation_table
from pages.widgets.loading import data_of
from pages.widgets.results import offer_models, require_run
from pages.widgets.searching import find_item, item_label
from pages.widgets.selection import current
from recunc_core.present.people import profile_growth
from recunc_core.serving.audiences import item_index
from recunc_core.serving.profiles import MOST_PICKS, USUAL_DAMPING, require_profiles, try_profile

DAMPINGS = {"model": "As the model ranks", "balanced": "Balanced", "niche": "Favour the niche"}
POWERS = {"model": 0.0, "balanced": USUAL_DAMPING, "niche": 1.0}

selection = current()
heading(
    "Try a profile", "Pick some items. What would a user like that be recommended, and how surely?"
)
if selection.split.rolling:
    st.info("A forecast needs to know when things happened, and a typed profile has no times.")
    link("profile", "Try a profile without a horizon", horizon=None, model=None, estimator=None)
    st.stop()
require_profiles(selection.spec)
run, data = require_run(selection), data_of(selection.dataset)
models = offer_models(selection, run)
if models is None:
    st.stop()

picks = address.parsed(
    "picks",
    "profile",
    lambda ids: [item_index(data, i) for i in dict.fromkeys(ids)][:MOST_PICKS],
    [],
)
ids = [str(data.item_ids[item]) for item in picks]


def add(item_id: str) -> None:
    address.change(picks=[*ids, item_id], search=None)


find_item(selection, "Add an item", "Add", run.item_support, add, picks)
if not picks:
    st.info("Add an item to get a list. The more you add, the more the model has to go on.")
    st.stop()
labels = {item_id: item_label(data, item) for item_id, item in zip(ids, picks, strict=True)}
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

trial = try_profile(run, models, data, picks, POWERS[damping])
if trial.too_short:
    warnings(
        [
            "This profile is shorter than any that was evaluated, the shortest having "
            f"{trial.shortest_seen} items. Its badges are a guess, and no chance is stated."
        ]
    )
recommendation_table(trial.table, run.record, selection.ap, "profile-list")
if len(trial.table):
    top = trial.table["item"].iloc[0]
    st.button("Add the top recommendation", on_click=add, args=(top,), icon=":material/add:")
badge_legend(run.record, selection.ap)
chart(profile_growth(trial.growth, trial.shortest_seen))
