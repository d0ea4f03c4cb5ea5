"""A list, at once, for a profile that the model has never seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, row_lengths
from recunc_core.data.folds import Fold
from recunc_core.data.interactions import Interactions
from recunc_core.data.splits import everything
from recunc_core.errors import RecuncError
from recunc_core.evaluation.groups import user_uncertainty
from recunc_core.models.abilities import Ability, TakesProfiles
from recunc_core.models.base import Model
from recunc_core.models.registry import MODELS
from recunc_core.runs.candidates import candidates_of
from recunc_core.specs import RunSpec
from recunc_core.store.runs import Run

MOST_PICKS = 100
CANDIDATES = 300
USUAL_DAMPING = 0.5


@dataclass(frozen=True)
class ProfileList:
    table: pd.DataFrame
    growth: pd.DataFrame
    """After each pick, the share of real users whose list is less certain."""
    shortest_seen: int
    too_short: bool
    """No scored user has so short a history, so no chance is stated."""


def require_profiles(spec: RunSpec) -> None:
    if Ability.NEW_PROFILES not in spec.model_type.abilities(spec.model_settings):
        able = [model.label for model in MODELS.values() if Ability.NEW_PROFILES in model.can]
        raise RecuncError(
            f"This needs {Ability.NEW_PROFILES.value}. Choose one of: {', '.join(able)}."
        )
    if spec.estimator_type.needs_ratings:
        raise RecuncError("Picked items have no ratings to vary. Choose another estimator.")


def try_profile(
    run: Run,
    models: Sequence[Model[Any]],
    data: Interactions,
    picks: Sequence[int],
    damping: float = 0,
) -> ProfileList:
    """Each beginning of `picks` is scored as a user of its own, which shows the profile growing.

    With `damping`, the list is ranked by score ÷ popularity ** `damping`, and by likeness of genre.
    Each item keeps the uncertainty that it has at its place in the model's own order.
    """
    spec = run.spec
    require_profiles(spec)
    rows, columns = np.tril_indices(len(picks))
    weight = models[0].train.data.mean()  # the mean rating, where ratings are the feedback
    profiles = Matrix(
        (
            np.full(len(rows), weight, np.float32),
            (rows.astype(np.int32), np.array(picks, np.int32)[columns]),
        ),
        shape=(len(picks), len(data.item_ids)),
    )
    typed: list[Any] = [cast(TakesProfiles, model).for_profiles(profiles) for model in models]
    split = everything(replace(data, matrix=profiles, ratings=None, times=None))
    vars(split)["item_support"] = run.item_support
    candidates = candidates_of(spec, Fold(split, profiles), typed, spare=CANDIDATES)
    if run.calibration:
        candidates = run.calibration.applied_to(candidates)
    pool = spec.estimator_type.applied_to(candidates)

    shortest = int(run.user_support[run.lists.outcomes[2]].min())
    worth = pool.scores / (run.item_support[pool.items] + 1.0) ** damping
    if damping:
        worth *= _likeness(data, picks, pool.items[-1])
    places = np.argsort(-worth, axis=1, kind="stable")[:, : spec.k]  # NaN goes last
    lists = replace(pool.take(places), badge_thresholds=run.lists.badge_thresholds)
    shown = np.flatnonzero(lists.listed[-1])
    table = lists.table(data, np.full(len(shown), len(picks) - 1), shown).drop(columns="user")
    if "chance" in table:  # they were not tested further down than the pool
        table["chance"] = table["chance"].where(places[-1, shown] < spec.depth)
    if too_short := len(picks) < shortest:
        table = table.drop(columns=["chance", "uncertainty"], errors="ignore")
    others = np.sort(run.user_uncertainty)
    others = others[~np.isnan(others)]
    own = user_uncertainty(pool.uncertainty[:, : spec.k])
    places = (np.searchsorted(others, own, "left") + np.searchsorted(others, own, "right")) / 2
    growth = pd.DataFrame({"picks": row_lengths(profiles), "certainty": 1 - places / len(others)})
    return ProfileList(table, growth, shortest, too_short)


def _likeness(data: Interactions, picks: Sequence[int], items: Array) -> Array:
    """The cosine of each item's genres with the picks', kept above 0; 1 where there are none."""
    if data.genres is None:
        return np.ones(len(items))
    genres = pd.Series(data.genres[[*picks, *items]]).str.get_dummies("|").to_numpy(float)
    wanted, offered = genres[: len(picks)].sum(axis=0), genres[len(picks) :]
    norms = np.linalg.norm(offered, axis=1) * np.linalg.norm(wanted)
    return np.asarray(0.1 + offered @ wanted / np.maximum(norms, 1))
