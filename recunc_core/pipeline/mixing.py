"""A mix: lists that are chosen by chance from the candidates of several runs."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from recunc_core.arrays import NO_ITEM, Arrays
from recunc_core.errors import RecuncError
from recunc_core.evaluation.reranking import SPARE_PLACES
from recunc_core.models.external import External
from recunc_core.pipeline.planning import WITHOUT_HORIZON, plan_run
from recunc_core.specs import MOST_MEMBERS, RunSpec
from recunc_core.storage.datasets import Dataset
from recunc_core.storage.outside import import_lists
from recunc_core.storage.runs import RunRecord, load_run_pool
from recunc_core.uncertainty.calibration import Calibration, cross_fitted
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.estimators import Mixed
from recunc_core.uncertainty.splines import Splines

UNBOUNDED = np.array([[-100.0, 100.0]] * 2)
"""The curve of a feature that is already in log-odds."""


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
        pairs = pool.table(data, *np.nonzero(pool.listed))
        scores = pairs["score"].to_numpy(float)
        standard = (scores - scores.mean()) / (scores.std() or 1)
        tables.append(pairs[["user", "item"]].assign(score=standard, member=member))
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


def chosen_by_chance(candidates: Candidates, k: int, seed: int) -> tuple[Candidates, Calibration]:
    """Order each user's candidates by chances that were learnt from other users alone."""
    votes = _votes(candidates)
    others = {name: x for name, x in candidates.features.items() if name not in votes}
    # Any of the places may end up in a list, so more than the first k are learnt from in full.
    voted = replace(candidates, features=others | votes)
    found, calibration = cross_fitted(voted, k + SPARE_PLACES, seed)
    assert found.chances is not None

    # The runs' votes add up to one score, which explanations then treat as any model's.
    score = np.zeros(found.items.shape, np.float32)
    merged = []
    for number, splines in enumerate(calibration.splines):
        own = np.asarray(found.splines_used == number)
        of_votes = Splines({name: splines.curves[name] for name in votes}, 0.0)
        if own.any():
            score[own] = of_votes.log_odds({name: x[own] for name, x in votes.items()})
        curves = {name: splines.curves[name] for name in others} | {"score": UNBOUNDED}
        merged.append(Splines(curves, splines.intercept))
    found = replace(found, scores=found.chances, features=others | {"score": score})
    order = np.argsort(-found.scores, axis=1, kind="stable")
    return found.take(np.where(found.listed, order, NO_ITEM)), Calibration(merged)


def _votes(candidates: Candidates) -> Arrays:
    """Return the score and the rank that each run gives a pair, and the scores' mean and spread."""
    assert candidates.member_scores is not None
    votes = {name: candidates.pair_features[name] for name in ("score", "variance")}
    for member, scores in enumerate(np.moveaxis(candidates.member_scores, -1, 0)):
        ranks = pd.DataFrame(-candidates.on_listed(scores)).rank(axis=1, na_option="bottom")
        votes |= {f"score {member}": scores, f"rank {member}": ranks.to_numpy()}
    return votes
