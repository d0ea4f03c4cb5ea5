"""From fitted members to lists, with all that an estimator may look at."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.models.abilities import Ability, Averages, Draws, HasUncertainty, ScoresItself
from recunc_core.models.base import Model
from recunc_core.models.ensemble import consensus, opinions
from recunc_core.models.ranking import Lists
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.seeds import seed_for
from recunc_core.specs import RunSpec
from recunc_core.uncertainty.base import Evidence


def can_serve(spec: RunSpec, user_support: Array) -> Array:
    return (user_support > 0) | (not spec.model_type.needs_history)


def eigenvalues(model: Model[Any]) -> Array:
    """λ = ⟨r S, r⟩ / ⟨r, r⟩ for each profile r: the λ that minimises ‖r S − λ r‖²."""
    squares = model.train.power(2).sum(axis=1)
    return np.asarray(cast(ScoresItself, model).self_scores() / np.maximum(squares, 1e-12))


def gather_evidence(
    spec: RunSpec,
    models: Sequence[Model[Any]],
    known: Matrix,
    supports: tuple[Array, Array],
    *,
    spare: int = 0,
    users: Array | None = None,
    stocked: Array | None = None,
    ratings: Matrix | None = None,
    all_signals: bool = False,
    tell: Reporter = silent,
) -> Evidence:
    """Lists of `spare` places more than are shown, without the pairs in `known`.

    Every user has a row, and only those in `users` are filled. Eigenvalues can take seconds, so
    they are computed for an estimator that uses them, or with `all_signals`.
    """
    voters: list[Any] = list(models)
    if spec.draws:
        voters = [
            voter
            for number, model in enumerate(models)
            for voter in cast(Draws, model).draws(spec.draws, seed_for("draws", spec.seed, number))
        ]
    if users is None:
        users = np.flatnonzero(can_serve(spec, supports[0]))
    tell(Progress("Ranking", 0))
    lists = Lists.empty(known.shape[0], spec.k + spare)
    lists.items[users], lists.scores[users] = consensus(voters).top_k(
        users, known, spec.k + spare, lambda done: tell(Progress("Ranking", done)), stocked
    )
    model, views = models[0], None
    extras: Arrays = {}
    if (all_signals or spec.estimator_type.uses_eigenvalues) and Ability.SIMILARITY in model.can:
        extras["eigenvalue"] = eigenvalues(model)[:, None]
    if len(voters) > 1:
        scale = spec.sampling.variance_scale
        squash = scale == "probability" or (scale == "auto" and not isinstance(model, Averages))
        views = opinions(voters, lists.items, probabilities=squash)
        extras["variance"] = views.var(axis=-1)
    if (
        isinstance(model, HasUncertainty)
        and (own := model.own_uncertainty(lists.items)) is not None
    ):
        extras["supplied"] = own
    return Evidence(lists, spec.k, *supports, extras, views, ratings)
