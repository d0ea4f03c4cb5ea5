"""Making lists from fitted members, and showing them as a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.data.interactions import Interactions
from recunc_core.evaluation.badges import BADGES, badge_levels
from recunc_core.evaluation.metrics import K
from recunc_core.models.base import Model
from recunc_core.models.committee import consensus, opinions
from recunc_core.models.ranking import Lists, Ranker
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.seeds import seed_for
from recunc_core.specs import RunSpec
from recunc_core.uncertainty.base import Evidence


def can_serve(spec: RunSpec, user_support: Array) -> Array:
    return (user_support > 0) | (not spec.model_type.needs_history)


def rank_users(ranker: Ranker, users: Array, known: Matrix, depth: int, report: Reporter) -> Lists:
    """A row for every user of `known`; only those in `users` are filled."""
    report(Progress("Ranking", 0))
    lists = Lists.empty(known.shape[0], depth)
    lists.items[users], lists.scores[users] = ranker.top_k(
        users, known, depth, lambda fraction: report(Progress("Ranking", fraction))
    )
    return lists


def gather_evidence(
    spec: RunSpec,
    models: Sequence[Model[Any]],
    known: Matrix,
    supports: tuple[Array, Array],
    *,
    depth: int = K,
    ratings: Matrix | None = None,
    report: Reporter = silent,
) -> Evidence:
    voters = list(models)
    if spec.draws:
        seeds = (seed_for("draws", spec.split.seed, number) for number in range(len(models)))
        voters = [v for m, s in zip(models, seeds, strict=True) for v in m.draws(spec.draws, s)]
    users = np.flatnonzero(can_serve(spec, supports[0]))
    lists = rank_users(consensus(voters), users, known, depth, report)
    views = None
    if len(voters) > 1:
        scale = spec.sampling.variance_scale
        squash = scale == "probability" or (scale == "auto" and voters[0].averages_probabilities)
        views = opinions(voters, lists.items, probabilities=squash)
    return Evidence(lists, models[0], *supports, views, ratings)


@dataclass(frozen=True)
class Listing:
    """Lists with their uncertainty: a run's, those to deploy, or a typed profile's."""

    lists: Lists
    uncertainty: Array
    cuts: Array
    gives_chances: bool
    hits: Array | None = None
    scored: Array | None = None

    def table(self, data: Interactions, rows: Array, places: Array) -> pd.DataFrame:
        """The pairs at (`rows`, `places`), without the users' ids."""
        items, uncertainty = self.lists.items[rows, places], self.uncertainty[rows, places]
        table = pd.DataFrame(
            {
                "rank": places + 1,
                "item": data.item_ids[items],
                "title": data.item_names[items],
                "score": self.lists.scores[rows, places],
                "uncertainty": uncertainty + 0,  # adding 0 turns −0 into 0
                "badge": pd.Index(BADGES)[badge_levels(uncertainty, self.cuts)],
            }
        )
        if self.gives_chances:
            table["chance"] = 1 - uncertainty
        if self.hits is not None and self.scored is not None:
            table["hit"] = pd.arrays.BooleanArray(self.hits[rows, places], ~self.scored[rows])
        return table

    def list_of(self, data: Interactions, user: int) -> pd.DataFrame:
        places = np.flatnonzero(self.lists.items[user, :K] >= 0)
        return self.table(data, np.full(len(places), user), places)

    def all_lists(self, data: Interactions, shown: Array | None = None) -> pd.DataFrame:
        rows, places = np.nonzero(self.lists.listed[:, :K] if shown is None else shown)
        table = self.table(data, rows, places)
        table.insert(0, "user", data.user_ids[rows])
        return table
