"""The uncertainty estimators, each with the paper that it comes from.

To add one, subclass `Estimator`, write `measure`, and list it in `ESTIMATORS`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from recunc_core.arrays import Array, Matrix, entry_rows, has_entries, keep_entries
from recunc_core.data.splits import Split
from recunc_core.identity import random_for
from recunc_core.models.base import Ability
from recunc_core.models.ranking import Ranker
from recunc_core.threads import spans
from recunc_core.uncertainty.candidates import Candidates, Recommendations
from recunc_core.uncertainty.splines import Splines

RESAMPLES = 5
KEPT_SHARE = 0.8
MOST_HEAD_PAIRS = 30_000
GAMMA = 0.01
MOST_HEAD_STEPS = 100
BLOCK_USERS = 1000

Refit: TypeAlias = Callable[[Matrix, int], Ranker]
"""Fits the same model to other training pairs. The number says which copy it is."""


class Estimator(ABC):
    """A way to give each candidate an uncertainty."""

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
        """Return the uncertainty, users × places or users × 1. `split` is for `needs_ratings`."""

    def applied_to(self, candidates: Candidates, split: Split | None = None) -> Recommendations:
        uncertainty = candidates.on_listed(self.measure(candidates, split))
        return Recommendations.from_arrays(candidates.to_arrays() | {"uncertainty": uncertainty})


class UserSupport(Estimator):
    """Coscrato and Bridge's user support, which is Bernardis et al.'s profile length."""

    name = "user-support"
    label = "Profile length"
    description = "Less sure about users with short histories."
    level = "user"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["user_support"]


class ItemSupport(Estimator):
    """Coscrato and Bridge's item support."""

    name = "item-support"
    label = "Item popularity"
    description = "Less sure about items that few users have."
    level = "item"

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.pair_features["item_support"]


class SampleVariance(Estimator):
    """Coscrato and Bridge's variance of several scores for one pair. Their mean ranks."""

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["variance"]


class Ensemble(SampleVariance):
    name = "ensemble"
    label = "Ensemble"
    description = "Trains the model several times, and is less sure where the copies disagree."
    needs = Ability.SEED


class MCDropout(SampleVariance):
    name = "mc-dropout"
    label = "MC dropout"
    description = "Scores with random units switched off, and is less sure where that matters."
    needs = Ability.DROPOUT


class Posterior(SampleVariance):
    name = "posterior"
    label = "Posterior draws"
    description = "Draws several networks from the posterior, and is less sure where they disagree."
    needs = Ability.POSTERIOR


class Eigenvalue(Estimator):
    """Bernardis et al.'s eigenvalue confidence index, which `eigenvalues` computes."""

    name = "eigenvalue"
    label = "Eigenvalue index"
    description = "Less sure about users whose own history the model reproduces weakly."
    level = "user"
    needs = Ability.SIMILARITY

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return -candidates.features["eigenvalue"]


def eigenvalues(profiles: Matrix, self_scores: Array) -> Array:
    """Return λ = ⟨r S, r⟩ / ⟨r, r⟩ for each profile r, where S is the model's item similarity.

    `self_scores` has each ⟨r S, r⟩. This λ minimises ‖r S − λ r‖²: Eq. 7 of Bernardis et al.
    """
    return np.asarray(self_scores / np.maximum(profiles.power(2).sum(axis=1), 1e-12))


class RatingVariance(Estimator):
    """A baseline that Bernardis et al. compare their index with."""

    name = "rating-variance"
    label = "Rating variance"
    description = "Less sure about users whose ratings vary a lot."
    level = "user"
    needs_ratings = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert split is not None
        ratings = split.training(ratings=True)
        users = ratings.shape[0]
        rows = entry_rows(ratings)
        counts = np.maximum(np.bincount(rows, minlength=users), 1)
        means = np.bincount(rows, ratings.data, users) / counts
        variances = np.bincount(rows, (ratings.data - means[rows]) ** 2, users) / counts
        return variances[:, None]


class Calibrated(Estimator):
    """Our own estimator: one minus the chance of a hit, which calibration.py learns."""

    name = "calibrated"
    label = "Calibrated chance"
    description = "Learns from other users how often recommendations like this one were hits."
    needs_chances = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert candidates.chances is not None
        return 1 - candidates.chances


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


class Own(Supplied):
    name = "own"
    label = "Your own estimator"
    description = "A function of yours, as it was last run in Python."
    needs = Ability.PYTHON


class Mixed(Calibrated):
    """The calibrated chance, which also chooses the lists; see pipeline/mixing.py."""

    name = "mixed"
    label = "Chosen by chance"
    description = "Lists the likeliest hits among the candidates of several runs."
    needs = Ability.SEVERAL_RUNS


class Trained(Estimator):
    """An estimator that has training of its own. The pipeline supplies what `train` returns."""

    @abstractmethod
    def train(self, model: Ranker, refit: Refit, items: Array, seed: int) -> Array:
        """Return the uncertainty of every user's `items`, given the fitted model."""

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        return candidates.features["supplied"]


class Resampling(Trained):
    """From Coscrato's toolkit, `uncertain`."""

    name = "resampling"
    label = "Resampling"
    description = "Trains on five random parts of the data, and is less sure where they disagree."
    needs = Ability.REFIT

    def train(self, model: Ranker, refit: Refit, items: Array, seed: int) -> Array:
        """Return the variance of the scores for `items`, over fits to random parts."""
        users = np.arange(len(items))
        scores = []
        for number in range(RESAMPLES):
            order = random_for("resampling", seed, number).permutation(model.train.nnz)
            part = keep_entries(model.train, order < KEPT_SHARE * model.train.nnz)
            scores.append(refit(part, number).score_pairs(users, items.clip(0)))
        return np.asarray(np.var(scores, axis=0, dtype=np.float64))


class LearnedVariance(Trained):
    """After the aleatoric uncertainty of Wang et al. (2023)."""

    name = "learned-variance"
    label = "Learned variance"
    description = "Learns where the model's errors on its training data are large."
    needs = Ability.VECTORS

    def train(self, model: Ranker, refit: Refit, items: Array, seed: int) -> Array:
        """Return eˢ for each user's `items`, where a head s is fitted to the model's errors.

        The head is linear in the user's vector, the item's, their product and the prediction.
        """
        user_vectors, item_vectors = model.vectors()
        rows, columns, labels = _examples(model.train, seed)
        scores = model.score_pairs(rows, columns[:, None])[:, 0]
        # Models score on different scales, so a curve turns each into a prediction of 0 or 1.
        curve = Splines.fit({"score": scores}, labels)

        def features(users: Array, candidates: Array, own_scores: Array) -> Array:
            left = user_vectors[users]
            right = item_vectors[candidates]
            log_odds = curve.log_odds({"score": own_scores})
            design = np.column_stack([left, right, left * right, log_odds, np.abs(log_odds)])
            return design.astype(np.float32)

        errors = np.square(labels - curve.chances({"score": scores}))
        head = fit_head(features(rows, columns, scores), errors)
        variances = np.empty(items.shape)
        for span in spans(len(items), BLOCK_USERS):
            users = np.arange(len(items))[span]
            listed = items[span].clip(0)
            own_scores = model.score_pairs(users, listed).ravel()
            design = features(users.repeat(listed.shape[1]), listed.ravel(), own_scores)
            variances[span] = np.exp(head(design)).reshape(listed.shape)
        return variances


def fit_head(design: Array, errors: Array) -> Callable[[Array], Array]:
    """Return the linear s that minimises errors ÷ eˢ + s ÷ 2 + GAMMA s² (Wang et al. 2023)."""
    from scipy.optimize import minimize
    from sklearn.preprocessing import StandardScaler

    scaler = StandardScaler().fit(design)
    design = scaler.transform(design)

    def loss_and_gradient(weights: Array) -> tuple[float, Array]:
        s = weights[0] + design @ weights[1:].astype(np.float32)
        scaled = errors * np.exp(-s)
        slopes = (0.5 - scaled + 2 * GAMMA * s) / len(s)
        gradient = np.append(slopes.sum(), slopes.astype(np.float32) @ design)
        return np.mean(scaled + s / 2 + GAMMA * s**2), gradient

    start = np.zeros(design.shape[1] + 1)
    options = {"maxiter": MOST_HEAD_STEPS}
    best = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return lambda rows: best[0] + scaler.transform(rows) @ best[1:]


def _examples(train: Matrix, seed: int) -> tuple[Array, Array, Array]:
    """Return users, items and labels: some training pairs, and a random item for each."""
    random = random_for("learned variance", seed)
    chosen = random.permutation(train.nnz)[:MOST_HEAD_PAIRS]
    rows = np.tile(entry_rows(train)[chosen], 2)
    columns = np.append(train.indices[chosen], random.integers(train.shape[1], size=len(chosen)))
    return rows, columns, has_entries(train, rows, columns)


ESTIMATORS: dict[str, Estimator] = {
    estimator.name: estimator
    for estimator in (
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
        Resampling(),
        LearnedVariance(),
        Own(),
        Mixed(),
    )
}
