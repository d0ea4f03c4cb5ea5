"""From a fold and the members that were fitted to it, to a pool of candidates with features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit

from recunc_core.arrays import Array, Arrays, Matrix, as_pairs, in_rows, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.data.splits import Fold
from recunc_core.evaluation.metrics import find_hits
from recunc_core.identity import seed_for
from recunc_core.models.base import Ability, Fitted, Model, Training
from recunc_core.models.popular import Popular
from recunc_core.models.ranking import Lists, Ranker
from recunc_core.models.registry import MODELS
from recunc_core.progress import Progress, Reporter, silent
from recunc_core.specs import RunSpec
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.estimators import eigenvalues
from recunc_core.uncertainty.features import Pairs, features_of
from recunc_core.uncertainty.second_opinions import SecondOpinions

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
    progress: Reporter = silent,
    users: Array | None = None,
) -> Pool:
    """Rank the candidates of `users`, or of everybody, and the baselines to judge them against."""
    train = fold.split.training()
    maker = PoolMaker(spec, fold, models)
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
    if spec.samples > 1:
        baselines[PLAIN] = models[0]
    return Pool(
        maker.index(users),
        maker.candidates(users, progress),
        {n: maker.ranked(b, users, fold.excluded, spec.depth).items for n, b in baselines.items()},
        fallback.items[0],
        train.shape[1] - row_lengths(fold.excluded)[users],
        models[0].notes(fold.exclusions),
        [member.curve for member in fitted if member.curve],
        [member.epochs for member in fitted],
    )


@dataclass(frozen=True, eq=False)
class PoolMaker:
    """Makes candidates for any of a fold's users, who are given as rows in rising order."""

    spec: RunSpec
    fold: Fold
    models: Sequence[Model[Any]]

    def index(self, users: Array) -> IdIndex:
        data = self.fold.split.data
        return IdIndex(**data.id_fields() | {"user_ids": data.user_ids[users]})

    def candidates(self, users: Array, progress: Reporter = silent) -> Candidates:
        """Rank the users' best items, and compute each one's features."""
        spec = self.spec
        fold = self.fold
        owned = None if fold.owned is None else fold.owned[users]
        progress(Progress("Ranking", 0))
        items, scores = self.ranked(self._ranker, users, fold.excluded, spec.depth, progress)
        if spec.new_places and owned is not None:
            # Where repeats are allowed, they can fill the whole pool.
            taken = in_rows(owned + as_pairs(items, owned.shape), users, fold.excluded.shape[0])
            new = self.ranked(self._ranker, users, taken, spec.new_places)
            items = np.hstack([items, new.items])
            scores = np.hstack([scores, new.scores])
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
        self,
        ranker: Ranker,
        users: Array,
        excluded: Matrix,
        depth: int,
        progress: Reporter = silent,
    ) -> Lists:
        """Return a row for each of the users, of which only the recipients' are filled."""
        filled = recipients(self.spec, self.fold)[users]
        lists = Lists.empty(len(users), depth)
        lists.items[filled], lists.scores[filled] = ranker.top_k(
            users[filled],
            excluded,
            depth,
            lambda done: progress(Progress("Ranking", done)),
            self.fold.in_stock,
        )
        return lists

    @cached_property
    def _samples(self) -> list[Model[Any]]:
        """What scores: the members, or their dropout passes or posterior draws."""
        spec = self.spec
        if not spec.draws:
            return list(self.models)
        return [
            sample
            for number, model in enumerate(self.models)
            for sample in model.draws(spec.draws, seed_for("draws", spec.seed, number))
        ]

    @cached_property
    def _ranker(self) -> Ranker:
        first, *others = self._samples
        return first.averaged_with(others) if others else first

    @cached_property
    def _eigenvalues(self) -> Array:
        return eigenvalues(self.models[0].train, self.models[0].self_scores())

    def _outputs(self, users: Array, items: Array) -> Arrays:
        """Return what the models say beside their scores, for the features that need it."""
        spec = self.spec
        fold = self.fold
        model = self.models[0]
        outputs = {}
        # Eigenvalues can take seconds, so they are computed only where they are used.
        if Ability.SIMILARITY in model.can and (
            spec.has_chances or spec.estimator_type.needs is Ability.SIMILARITY
        ):
            outputs["eigenvalue"] = self._eigenvalues[users]
        if len(self._samples) > 1:
            scores = np.stack([s.score_pairs(users, items.clip(0)) for s in self._samples], axis=-1)
            scale = spec.sampling.variance_scale
            if scale == "probability" or (scale == "auto" and model.gives_log_odds):
                scores = expit(scores.astype(np.float64))
            outputs["member_scores"] = scores
        # The next two are only ever asked for all of a fold's users.
        supplied = model.own_uncertainty(items)
        if supplied is not None:
            outputs["supplied"] = supplied
        if spec.has_chances and not fold.history:
            # In a backtest they would double the time, and raise low chances above the truth.
            train = fold.split.training()
            outputs |= SecondOpinions.fit(fold.split).on(train, fold.excluded, items)
        return outputs


def recipients(spec: RunSpec, fold: Fold) -> Array:
    """Mark the users who get a list."""
    is_known = (fold.split.user_support > 0) | (not spec.model_type.needs_history)
    return np.asarray(is_known & fold.recipients)
