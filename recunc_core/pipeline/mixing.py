"""A mix: lists that are chosen by chance from the candidates of several runs."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from recunc_core.errors import RecuncError
from recunc_core.models.external import External
from recunc_core.pipeline.planning import WITHOUT_HORIZON, plan_run
from recunc_core.specs import MOST_MEMBERS, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import import_lists
from recunc_core.storage.runs import RunRecord, load_run_pool
from recunc_core.uncertainty.estimators import Mixed


def plan_mix(
    dataset: Dataset, by_name: Mapping[str, RunRecord], label: str | None = None
) -> RunSpec:
    """Store the runs' candidates as outside lists with a member for each, and plan their mix."""
    runs = [record.spec for record in by_name.values()]
    if not 2 <= len(runs) <= MOST_MEMBERS:
        raise RecuncError(f"A mix needs from 2 to {MOST_MEMBERS} runs with different lists.")
    first = runs[0]
    if any((run.split, run.k) != (first.split, first.k) for run in runs):
        raise RecuncError("The runs of a mix need the same data, protocol, split seed and k.")
    if first.split.rolling:
        raise RecuncError(f"A mix needs one split. {WITHOUT_HORIZON}")
    if any(run.is_mix for run in runs):
        # Its candidates rest on other users' outcomes, which would find a way back to those users.
        raise RecuncError("A mix cannot be mixed again. Give the runs that it was made from.")
    data = dataset.load()
    tables = []
    for member, run in enumerate(runs):
        pool = load_run_pool(dataset.store, run)
        rows, places = np.nonzero(pool.listed)
        scores = pool.scores[rows, places].astype(float)
        standard = (scores - scores.mean()) / (scores.std() or 1)
        pairs = {"user": data.user_ids[rows], "item": data.item_ids[pool.items[rows, places]]}
        tables.append(pd.DataFrame(pairs).assign(score=standard, member=member))
    name = label or f"Mix of {' + '.join(by_name)}"
    lists = import_lists(
        pd.concat(tables, ignore_index=True),
        dataset,
        name,
        from_model=True,
        is_named=True,
        is_mix=True,
    )
    params = {"lists": lists.key}
    return plan_run(dataset, first.split, External.name, Mixed.name, params, k=first.k)
