"""Does estimating uncertainty cost accuracy?"""

from pages.common.display import caption, chart, heading, section
from pages.common.results import compared_runs, offer_missing_methods
from pages.common.selection import current
from pages.papers.common import paper_table
from recunc_core.evaluation.metrics import AP_LABELS
from recunc_core.present import tables
from recunc_core.present.charts import map_curves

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
    caption("No method that changes the lists has been run on this split yet.")
else:
    paper_table(differences, "differences", ap=ap)
offer_missing_methods(selection)
