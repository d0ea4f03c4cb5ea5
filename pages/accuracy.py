"""Does estimating uncertainty cost accuracy?"""

from pages.widgets.display import caption, chart, heading, section, table
from pages.widgets.results import compared_runs, offer_missing_methods
from pages.widgets.selection import current
from recunc_core import api
from recunc_core.present import comparisons, tables

selection = current()
heading("Accuracy", "Does estimating uncertainty cost accuracy? All runs on this data and split.")
records, ap = compared_runs(selection), selection.ap

chart(comparisons.map_curves(records, ap))
table(tables.accuracy_table(records, ap), "accuracy", ap=ap)
caption(
    "Rows with different numbers of users scored are not comparable. "
    * (len({record.summary.scored_users for record in records}) > 1)
    + f"HR is the share of users with at least one hit. MAP ({api.AP_LABELS[ap]}) and NDCG also "
    "reward hits near the top."
)

section(
    "Does each method change its model's accuracy?",
    "Each method against its own plain model, user by user, with a 95% interval. Only ensembles, "
    "dropout and posterior draws change the lists; every other estimator costs no accuracy at all.",
)
differences = tables.difference_table(records, ap)
if differences.empty:
    caption("No method that changes the lists has been run on this split yet.")
else:
    table(differences, "differences", ap=ap)
offer_missing_methods(selection)
