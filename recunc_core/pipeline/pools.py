"""From a fold and the members that were fitted to it, to a pool of candidates with features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, as_pairs, in_rows, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Fold
from recunc_core.evaluation.metrics import find_hits
from recunc_core.identity import seed_for
from recunc_core.models.base import (
    Ability,
    Averages,
    Draws,
    Fitted,
    HasUncertainty,
    Model,
    Training,
)
from recunc_core.models.ensemble import mean_ranker, member_scores
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import Lists, Ranker
from recunc_core.models.registry import MODELS
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.specs import RunSpec
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.estimators import eigenvalues
from recunc_core.uncertainty.features import Pairs, features_of
from recunc_core.uncertainty.second_opinions import second_opinions

PLAIN = "plain"
"""The baseline of an ensemble or of dropout: the first member alone."""


@dataclass(frozen=True)
class Pool:
    """One fold's candidates, in its own rows and columns."""

    index: IdIndex
    candidates: Candidates
    baselines: Arrays
    """The items of the simple models' pools by name, and of the first member's under PLAIN."""
    fallback: Array
    """The items for a user of whom nothing is known."""
    eligible: Array
    """For each user, how many items could have been listed."""
    notes: dict[str, int]
    curves: list[list[float]]
    epochs: list[int]
    share: float = 1
    """Below 1, its users are a sample: this share of the window's recipients."""
    calibration: Calibration | None = None


def make_pool(
    spec: RunSpec,
    fold: Fold,
    fitted: Sequence[Fitted],
    models: Sequence[Model[Any]],
    tell: Reporter = silent,
    users: Array | None = None,
) -> Pool:
    """The candidates, with the baselines that they will be judged against.

    It has a row for each of `users`, or else for each of the fold's.
    """
    train, lister = fold.split.training(), PoolMaker(spec, fold, models)
    users = np.arange(train.shape[0]) if users is None else users
    baselines: dict[str, Ranker] = {
        name: model.fitted_to(Training(train, history=fold.history))
        for name, model in MODELS.items()
        if model.is_baseline and (fold.history or not model.needs_horizon)
    }
    # The last is the one that knows most: with times, what is popular lately.
    for_strangers = [each for each in baselines.values() if isinstance(each, Popular)][-1]
    nothing = Matrix(train.shape, dtype=np.float32)
    fallback = for_strangers.top_k(np.zeros(1, int), nothing, spec.depth, in_stock=fold.in_stock)
    baselines |= {PLAIN: models[0]} if spec.samples > 1 else {}
    return Pool(
        lister.index(users),
        lister.candidates(users, tell),
        {n: lister.ranked(b, users, fold.excluded, spec.depth).items for n, b in baselines.items()},
        fallback.items[0],
        train.shape[1] - row_lengths(fold.excluded)[users],
        models[0].notes(fold.exclusions),
        [member.curve for member in fitted if member.curve],
        [member.epochs for member in fitted],
    )


def candidates_of(
    spec: RunSpec, fold: Fold, models: Sequence[Model[Any]], tell: Reporter = silent
) -> Candidates:
    return PoolMaker(spec, fold, models).candidates(np.arange(fold.excluded.shape[0]), tell)


@dataclass(frozen=True, eq=False)
class PoolMaker:
    """It makes candidates for any of a fold's `users`, who are rows in rising order."""

    spec: RunSpec
    fold: Fold
    models: Sequence[Model[Any]]

    def index(self, users: Array) -> IdIndex:
        data = self.fold.split.data
        return IdIndex(**data.id_fields() | {"user_ids": data.user_ids[users]})

    def candidates(self, users: Array, tell: Reporter = silent) -> Candidates:
        spec, fold = self.spec, self.fold
        owned = None if fold.owned is None else fold.owned[users]
        tell(Progress("Ranking", 0))
        items, scores = self.ranked(self._ranker, users, fold.excluded, spec.depth, tell)
        if spec.new_places and owned is not None:
            # Where repeats are allowed, they can fill the whole pool.
            taken = in_rows(owned + as_pairs(items, owned.shape), users, fold.excluded.shape[0])
            new = self.ranked(self._ranker, users, taken, spec.new_places)
            items, scores = np.hstack([items, new.items]), np.hstack([scores, new.scores])
        outputs = {"score": scores} | self._outputs(users, items)
        supports = fold.split.user_support[users], fold.split.item_support
        is_sampled = "member_scores" in outputs
        return Candidates(
            items=items,
            scores=scores,
            features=features_of(Pairs(users, items, *supports, fold.history, outputs, spec.top)),
            member_scores=outputs["member_scores"].astype(np.float32) if is_sampled else None,
            repeats=None if owned is None else find_hits(items, owned),
        )

    def ranked(
        self, ranker: Ranker, users: Array, excluded: Matrix, depth: int, tell: Reporter = silent
    ) -> Lists:
        """Each of the users has a row, and only the recipients' are filled."""
        filled, lists = recipients(self.spec, self.fold)[users], Lists.empty(len(users), depth)
        lists.items[filled], lists.scores[filled] = ranker.top_k(
            users[filled],
            excluded,
            depth,
            lambda done: tell(Progress("Ranking", done)),
            self.fold.in_stock,
        )
        return lists

    @cached_property
    def _samples(self) -> list[Any]:
        spec = self.spec
        if not spec.draws:
            return list(self.models)
        return [
            sample
            for number, model in enumerate(self.models)
            for sample in cast(Draws, model).draws(spec.draws, seed_for("draws", spec.seed, number))
        ]

    @cached_property
    def _ranker(self) -> Ranker:
        return mean_ranker(self._samples)

    @cached_property
    def _eigenvalues(self) -> Array:
        return eigenvalues(self.models[0])

    def _outputs(self, users: Array, items: Array) -> Arrays:
        """What models say besides their scores. Features name what they need of this."""
        spec, fold, model, outputs = self.spec, self.fold, self.models[0], {}
        # Eigenvalues can take seconds, so they are computed only where they are used.
        if Ability.SIMILARITY in model.can and (
            spec.has_chances or spec.estimator_type.needs is Ability.SIMILARITY
        ):
            outputs["eigenvalue"] = self._eigenvalues[users]
        if len(self._samples) > 1:
            scale = spec.sampling.variance_scale
            squash = scale == "probability" or (scale == "auto" and not isinstance(model, Averages))
            outputs["member_scores"] = member_scores(
                self._samples, items, probabilities=squash, users=users
            )
        # The next two are only ever asked for all of a fold's users.
        if isinstance(model, HasUncertainty) and (own := model.own_uncertainty(items)) is not None:
            outputs["supplied"] = own
        if spec.has_chances and not fold.history:
            # In a backtest they would double the time, and raise low chances above the truth.
            outputs |= second_opinions(fold.split.training(), fold.excluded, items)
        return outputs


def recipients(spec: RunSpec, fold: Fold) -> Array:
    """Marks the users who get a list."""
    is_known = (fold.split.user_support > 0) | (not spec.model_type.needs_history)
    return np.asarray(is_known & fold.recipients)
