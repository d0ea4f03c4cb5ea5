"""Does estimating uncertainty cost accuracy?"""

import streamlit as st

from pages.common import address
from pages.common.display import caption, chart, heading, section
from pages.common.results import compared_runs, offer_missing_methods, start
from pages.common.selection import address_of, current
from pages.papers.common import paper_table
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.jobs.work import RunWork
from recunc_core.pipeline.mixing import plan_mix
from recunc_core.present import tables
from recunc_core.present.charts import map_curves
from recunc_core.present.style import named

selection = current()
heading("Accuracy", "Does estimating uncertainty cost accuracy? All runs on this data and split.")
records, ap = compared_runs(selection), selection.ap

chart(map_curves(records, ap))
paper_table(tables.accuracy_table(records, ap), "accuracy", ap=ap)
caption(
    "Rows with different numbers of users scored are not comparable. "
    * (len({record.summary.scored_users for record in records}) > 1)
    + f"HR is the share of users with at least one hit. MAP ({AP_LABELS[ap]}) and NDCG also "
    "reward hits near the top."
)

section(
    "Does each method change its model's accuracy?",
    "Each method against its own plain model, user by user, with a 95% interval. Only ensembles, "
    "dropout and posterior draws change the lists; every other estimator costs no accuracy at all.",
)
differences = tables.difference_table(records, ap)
if differences.empty:
    caption("None of those three has been run on this split yet.")
else:
    paper_table(differences, "differences", ap=ap)
offer_missing_methods(selection)

mixable = named([r for r in records if r.has_pool and not r.spec.is_mix], estimator=False)
if len(mixable) > 1 and not selection.split.rolling:
    section(
        "Would a mix do better?",
        "A mix lists each user's likeliest hits among the candidates of several runs. It learns "
        "those chances from other users' hidden items, which the models did not see.",
    )
    names = {record.spec.lists_id: name for name, record in mixable.items()}
    address.keep_only("mix", names)
    chosen = address.several("Lists to mix", "mix", names, placeholder="All of them") or names
    if st.button("Mix them", icon=":material/shuffle:", disabled=len(chosen) < 2):
        parts = {names[key]: mixable[names[key]] for key in chosen}
        spec = plan_mix(selection.dataset, parts)
        address.change(**address_of(selection.dataset, spec))  # so that its progress is shown
        start(RunWork(spec=spec))
