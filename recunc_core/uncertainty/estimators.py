"""The estimators. Uncertainty is higher when less sure, and is given for listed pairs only."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal, cast

import numpy as np

from recunc_core.arrays import Array, entry_rows
from recunc_core.data.splits import Split
from recunc_core.models.base import Ability, Model, ScoresItself
from recunc_core.uncertainty.candidates import Candidates, Recommendations


class Estimator(ABC):
    name: ClassVar[str]
    label: ClassVar[str]
    description: ClassVar[str]
    revision: ClassVar[int] = 1
    """Raise it when a correction changes the results. Stored runs are then marked as outdated."""
    level: ClassVar[Literal["user", "item", "pair"]] = "pair"
    needs: ClassVar[Ability | None] = None
    needs_ratings: ClassVar[bool] = False
    needs_chances: ClassVar[bool] = False

    @abstractmethod
    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        """Users × places, or users × 1. It gets the `split` only if it `needs_ratings`."""

    def applied_to(self, candidates: Candidates, split: Split | None = None) -> Recommendations:
        uncertainty = candidates.on_listed(self.measure(candidates, split))
        return Recommendations.from_arrays(candidates.to_arrays() | {"uncertainty": uncertainty})


class Calibrated(Estimator):
    name = "calibrated"
    label = "Calibrated chance"
    description = "Learns from other users how often recommendations like this one were hits."
    needs_chances = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert candidates.chances is not None
        return 1 - candidates.chances


class Disagreement(Estimator):
    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["variance"]


class Ensemble(Disagreement):
    name = "ensemble"
    label = "Ensemble"
    description = "Trains the model several times, and is less sure where the copies disagree."
    needs = Ability.SEED


class MCDropout(Disagreement):
    name = "mc-dropout"
    label = "MC dropout"
    description = "Scores with random units switched off, and is less sure where that matters."
    needs = Ability.DROPOUT


class Posterior(Disagreement):
    name = "posterior"
    label = "Posterior draws"
    description = "Draws several networks from the posterior, and is less sure where they disagree."
    needs = Ability.POSTERIOR


class Eigenvalue(Estimator):
    name = "eigenvalue"
    label = "Eigenvalue index"
    description = "Less sure about users whose own history the model reproduces weakly."
    level = "user"
    needs = Ability.SIMILARITY

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["eigenvalue"]


class RatingVariance(Estimator):
    name = "rating-variance"
    label = "Rating variance"
    description = "Less sure about users whose ratings vary a lot."
    level = "user"
    needs_ratings = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert split is not None
        ratings = split.training(ratings=True)
        rows, users = entry_rows(ratings), ratings.shape[0]
        counts = np.maximum(np.bincount(rows, minlength=users), 1)
        means = np.bincount(rows, ratings.data, users) / counts
        return (np.bincount(rows, (ratings.data - means[rows]) ** 2, users) / counts)[:, None]


class Score(Estimator):
    name = "score"
    label = "Model score"
    description = "Less sure about items that the model itself scores lower."

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.scores


class Supplied(Estimator):
    name = "supplied"
    label = "Its own uncertainty"
    description = "The uncertainty column of the imported lists."
    needs = Ability.OWN_UNCERTAINTY

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["supplied"]


class UserSupport(Estimator):
    name = "user-support"
    label = "Profile length"
    description = "Less sure about users with short histories."
    level = "user"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["user_support"]


class ItemSupport(Estimator):
    name = "item-support"
    label = "Item popularity"
    description = "Less sure about items that few users have."
    level = "item"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.pair_features["item_support"]


_ALL: list[Estimator] = [
    Calibrated(),
    Eigenvalue(),
    Ensemble(),
    MCDropout(),
    Posterior(),
    Supplied(),
    Score(),
    UserSupport(),
    ItemSupport(),
    RatingVariance(),
]
ESTIMATORS = {estimator.name: estimator for estimator in _ALL}


def eigenvalues(model: Model[Any]) -> Array:
    """λ = ⟨r S, r⟩ / ⟨r, r⟩ for each profile r: the λ that minimises ‖r S − λ r‖²."""
    squares = model.train.power(2).sum(axis=1)
    return np.asarray(cast(ScoresItself, model).self_scores() / np.maximum(squares, 1e-12))
