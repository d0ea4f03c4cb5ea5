"""From a fold and the members that were fitted to it, to a pool of candidates with features."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, as_pairs, row_lengths
from recunc_core.candidates import Candidates
from recunc_core.data.folds import Fold
from recunc_core.data.ids import IdIndex
from recunc_core.evaluation.metrics import find_hits
from recunc_core.features import Pairs, features_of
from recunc_core.models.abilities import Ability, Averages, Draws, HasUncertainty, ScoresItself
from recunc_core.models.base import Fitted, Model, Training
from recunc_core.models.ensemble import mean_ranker, member_scores
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import Lists, Ranker
from recunc_core.models.registry import MODELS
from recunc_core.models.second_opinions import second_opinions
from recunc_core.models.trending import Trending
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.seeds import seed_for
from recunc_core.specs import RunSpec
from recunc_core.store.pools import PLAIN, Pool


def make_pool(
    spec: RunSpec,
    fold: Fold,
    fitted: Sequence[Fitted],
    models: Sequence[Model[Any]],
    tell: Reporter = silent,
) -> Pool:
    """The candidates, with the baselines that they will be judged against."""
    train, index = fold.split.training(), IdIndex(**fold.split.data.id_fields())
    baselines: dict[str, Ranker] = {
        name: model.fitted_to(Training(train, history=fold.history))
        for name, model in MODELS.items()
        if model.is_baseline and (fold.history or not model.needs_horizon)
    }
    for_strangers = baselines.get(Trending.name) or baselines[Popular.name]
    nothing = Matrix(train.shape, dtype=np.float32)
    fallback = for_strangers.top_k(np.zeros(1, int), nothing, spec.depth, in_stock=fold.in_stock)
    baselines |= {PLAIN: models[0]} if spec.samples > 1 else {}
    return Pool(
        index,
        candidates_of(spec, fold, models, tell),
        {n: _ranked(b, spec, fold, fold.excluded, spec.depth).items for n, b in baselines.items()},
        fallback.items[0],
        train.shape[1] - row_lengths(fold.excluded),
        models[0].notes(fold.exclusions),
        [member.curve for member in fitted if member.curve],
        [member.epochs for member in fitted],
    )


def candidates_of(
    spec: RunSpec, fold: Fold, models: Sequence[Model[Any]], tell: Reporter = silent
) -> Candidates:
    samples: list[Any] = list(models)
    if spec.draws:
        samples = [
            sample
            for number, model in enumerate(models)
            for sample in cast(Draws, model).draws(spec.draws, seed_for("draws", spec.seed, number))
        ]
    ranker = mean_ranker(samples)
    tell(Progress("Ranking", 0))
    items, scores = _ranked(ranker, spec, fold, fold.excluded, spec.depth, tell)
    if spec.new_places and fold.owned is not None:
        # Where repeats are allowed, they can fill the whole pool.
        taken = fold.owned + as_pairs(items, fold.owned.shape)
        new = _ranked(ranker, spec, fold, taken, spec.new_places)
        items, scores = np.hstack([items, new.items]), np.hstack([scores, new.scores])
    outputs = {"score": scores} | _outputs(spec, models[0], samples, items)
    if spec.has_chances and not fold.history:
        # In a backtest they would double the time, and raise low chances above the truth.
        outputs |= second_opinions(fold.split.training(), fold.excluded, items)
    supports = fold.split.user_support, fold.split.item_support
    pairs = Pairs(np.arange(len(items)), items, *supports, fold.history, outputs, spec.top)
    return Candidates(
        items=items,
        scores=scores,
        features=features_of(pairs),
        member_scores=outputs["member_scores"].astype(np.float32) if len(samples) > 1 else None,
        repeats=None if fold.owned is None else find_hits(items, fold.owned),
    )


def recipients(spec: RunSpec, fold: Fold) -> Array:
    """Marks the users who get a list."""
    is_known = (fold.split.user_support > 0) | (not spec.model_type.needs_history)
    return np.asarray(is_known & fold.recipients)


def eigenvalues(model: Model[Any]) -> Array:
    """λ = ⟨r S, r⟩ / ⟨r, r⟩ for each profile r: the λ that minimises ‖r S − λ r‖²."""
    squares = model.train.power(2).sum(axis=1)
    return np.asarray(cast(ScoresItself, model).self_scores() / np.maximum(squares, 1e-12))


def _ranked(
    ranker: Ranker, spec: RunSpec, fold: Fold, excluded: Matrix, depth: int, tell: Reporter = silent
) -> Lists:
    """Every user has a row, and only the recipients' are filled."""
    users, lists = np.flatnonzero(recipients(spec, fold)), Lists.empty(excluded.shape[0], depth)
    lists.items[users], lists.scores[users] = ranker.top_k(
        users, excluded, depth, lambda done: tell(Progress("Ranking", done)), fold.in_stock
    )
    return lists


def _outputs(spec: RunSpec, model: Model[Any], samples: Sequence[Any], items: Array) -> Arrays:
    """What models say besides their scores. Features name what they need of this."""
    outputs = {}
    # Eigenvalues can take seconds, so they are computed only where they are used.
    if Ability.SIMILARITY in model.can and (
        spec.has_chances or spec.estimator_type.needs is Ability.SIMILARITY
    ):
        outputs["eigenvalue"] = eigenvalues(model)
    if len(samples) > 1:
        scale = spec.sampling.variance_scale
        squash = scale == "probability" or (scale == "auto" and not isinstance(model, Averages))
        outputs["member_scores"] = member_scores(samples, items, probabilities=squash)
    if isinstance(model, HasUncertainty) and (own := model.own_uncertainty(items)) is not None:
        outputs["supplied"] = own
    return outputs
