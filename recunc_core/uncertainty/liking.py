"""Liking: the chance that a user rates an item well, if they take it.

It is learnt from training and validation ratings, and never from test ratings.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Self, TypeVar

import numpy as np
from scipy.sparse import diags_array

from recunc_core.arrays import (
    Array,
    Arrays,
    Matrix,
    column_counts,
    entry_rows,
    group,
    grouped,
    keep_entries,
    row_lengths,
    with_values,
)
from recunc_core.data.splits import TEST, VALIDATION, Split
from recunc_core.errors import RecuncError, option
from recunc_core.threads import spans
from recunc_core.uncertainty.calibration import FEWEST_OUTCOMES, MOST_FITTING_PAIRS
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.second_opinions import MOST_TRAINING_PAIRS
from recunc_core.uncertainty.splines import Splines

Lists = TypeVar("Lists", bound=Candidates)

REVISION = 2
"""Raise it when the method changes, so that stored models are made anew."""
GOOD_SHARE_OF_SCALE = 0.75
# Each mean is shrunk as if it had so many more ratings, all of them average.
USER_SHRINK = 3
ITEM_SHRINK = 5
RESIDUAL_SHRINK = 20
SWEEPS = 3
OPINION_FACTORS = 20
TASTE_FACTORS = 48
RIDGE = 0.65
# How far a user's ratings are expected to move with each of an item's traits.
LEVEL_SPREAD = 0.5
TASTE_SPREAD = 0.3
BIAS_SPREAD = 0.3
OPINION_SPREAD = 0.15
KNOT_QUANTILES = (0.002, 0.1, 0.5, 0.9, 0.998)
INVERSE_PENALTY = 0.3
BLOCK_USERS = 2_000


@dataclass(frozen=True, eq=False)
class RatingModel:
    """What ratings say about each item. It holds nothing about any user."""

    scale: Array
    """The lowest rating, the lowest good one, and the highest."""
    mean: Array
    liked_share: Array
    item_bias: Array
    item_ratings: Array
    opinions: Array
    """Items × factors: items are near if the same users over- and underrate them."""
    strengths: Array
    tastes: Array
    """Items × factors: items are near if the same users take them."""

    @classmethod
    def fit(cls, ratings: Matrix, liked: float) -> Self:
        from sklearn.utils.extmath import randomized_svd

        users, items = entry_rows(ratings), ratings.indices
        lengths, counts = row_lengths(ratings), column_counts(ratings)
        centred = ratings.data - ratings.data.mean()
        user_bias = np.zeros(len(lengths))
        for _ in range(SWEEPS):
            item_sums = np.bincount(items, centred - user_bias[users], len(counts))
            item_bias = item_sums / (counts + ITEM_SHRINK)
            user_sums = np.bincount(users, centred - item_bias[items], len(lengths))
            user_bias = user_sums / (lengths + USER_SHRINK)

        def factors(values: Array, count: int) -> tuple[Array, Array]:
            sample = with_values(ratings, values)[:: 1 + ratings.nnz // MOST_TRAINING_PAIRS]
            _, strengths, vectors = randomized_svd(sample, count, random_state=0)
            return vectors.T, strengths

        residuals = centred - item_bias[items] - user_bias[users]
        opinions = factors(residuals / np.sqrt(lengths[users] + RESIDUAL_SHRINK), OPINION_FACTORS)
        # The first factor is only popularity.
        tastes = factors(1 / np.sqrt(lengths[users] * counts[items]), TASTE_FACTORS)[0][:, 1:]
        return cls(
            np.array([ratings.data.min(), liked, ratings.data.max()]),
            np.array(ratings.data.mean()),
            np.array(np.mean(ratings.data >= liked)),
            item_bias,
            counts,
            *opinions,
            _unit_rows(tastes),
        )

    def features(self, ratings: Matrix, rows: Array, items: Array) -> Arrays:
        """Return the features of pairs, each of a row of `ratings` and an item."""
        users, lengths = entry_rows(ratings), row_lengths(ratings)
        departures = ratings.data - self.mean - self.item_bias[ratings.indices]
        user_bias = np.bincount(users, departures, len(lengths)) / (lengths + USER_SHRINK)
        is_liked = ratings.data >= self.scale[1]
        likes = np.bincount(users, is_liked, len(lengths))
        user_share = (likes + USER_SHRINK * self.liked_share) / (lengths + USER_SHRINK)
        residuals = with_values(ratings, departures - user_bias[users])

        def by_neighbours(left: Array, right: Array, power: float) -> Array:
            vectors = diags_array((lengths + RESIDUAL_SHRINK) ** -power) @ (residuals @ left)
            return np.asarray(np.einsum("pf,pf->p", vectors[rows], right))

        def nearness(weights: Array) -> Array:
            vectors = _unit_rows(with_values(ratings, weights) @ self.tastes)
            return np.asarray(np.einsum("pf,pf->p", vectors[rows], self.tastes[items]))

        counts = self.item_ratings[items]
        by_opinion = by_neighbours(self.opinions, self.opinions[items] * self.strengths, 0.5)
        return {
            "user_bias": user_bias[rows],
            "user_share": user_share[rows],
            "user_ratings": lengths[rows],
            "item_bias": self.item_bias[items],
            "item_ratings": counts,
            "by_opinion": by_opinion / np.sqrt(counts + RESIDUAL_SHRINK),
            "by_taste": by_neighbours(self.tastes, self.tastes[items], 0.75),
            "near_rated": nearness(np.ones(ratings.nnz)),
            "near_liked": nearness(is_liked.astype(float)),
            "predicted": self._predicted(with_values(ratings, departures), rows, items),
        }

    def _predicted(self, departures: Matrix, rows: Array, items: Array) -> Array:
        """Predict the pairs' ratings, less the mean, by a ridge regression for each user."""
        traits = self._traits
        penalty = RIDGE * np.eye(traits.shape[1])
        weights = np.zeros((departures.shape[0], traits.shape[1]), np.float32)
        for user in np.unique(rows):
            own = slice(*departures.indptr[user : user + 2])
            rated = traits[departures.indices[own]]
            weights[user] = np.linalg.solve(rated.T @ rated + penalty, departures.data[own] @ rated)
        return np.asarray(self.item_bias[items] + (weights[rows] * traits[items]).sum(axis=1))

    @cached_property
    def _traits(self) -> Array:
        shrink = np.sqrt(self.item_ratings + RESIDUAL_SHRINK)
        opinions = self.opinions * self.strengths / shrink[:, None]
        usual_length = np.average(np.linalg.norm(opinions, axis=1), weights=self.item_ratings)
        traits = [
            np.full(len(opinions), LEVEL_SPREAD),
            BIAS_SPREAD * self.item_bias,
            TASTE_SPREAD * self.tastes,
            OPINION_SPREAD * opinions / (usual_length or 1),
        ]
        return np.column_stack(traits).astype(np.float32)


@dataclass(frozen=True, eq=False)
class Liking:
    """Gives the calibrated chance of a good rating, for any user's ratings."""

    model: RatingModel
    splines: Splines

    @classmethod
    def fit(cls, split: Split, liked: float | None = None) -> Self | None:
        """Learn from a split. Without `liked`, ratings that tell too little give None."""
        if split.data.ratings is None:
            if liked is None:
                return None
            raise RecuncError(f"{option('liked')} needs ratings, and this data has none.")
        if not isinstance(liked, Real | None):
            raise RecuncError(f"{option('liked')} must be a number, not {liked!r}.")
        known = known_ratings(split)
        threshold = usual_liked(known.data) if liked is None else liked
        validation = keep_entries(split.data.rated, split.parts == VALIDATION)
        some = slice(None, None, 1 + validation.nnz // MOST_FITTING_PAIRS)
        is_liked = validation.data[some] >= threshold
        if min(is_liked.sum(), (~is_liked).sum()) < FEWEST_OUTCOMES:
            if liked is None:
                return None
            raise RecuncError(
                f"{option('liked', liked)} leaves fewer than {FEWEST_OUTCOMES} good or bad "
                f"ratings to learn from. They run from {known.data.min():g} to "
                f"{known.data.max():g}."
            )
        train = split.training(validated=True, ratings=True)
        pairs = entry_rows(validation)[some], validation.indices[some]
        features = RatingModel.fit(train, threshold).features(train, *pairs)
        splines = Splines.fit(features, is_liked, None, KNOT_QUANTILES, INVERSE_PENALTY)
        return cls(RatingModel.fit(known, threshold), splines)

    @property
    def liked(self) -> float:
        """The lowest good rating."""
        return float(self.model.scale[1])

    def chances(self, ratings: Matrix, items: Array) -> Array:
        """Return the liking of each row's `items`, given that row of `ratings`."""
        liking = np.empty(items.shape, np.float32)
        for block in spans(len(items), BLOCK_USERS):
            own = items[block]
            rows = np.repeat(np.arange(len(own)), own.shape[1])
            features = self.model.features(ratings[block], rows, own.ravel())
            liking[block] = self.splines.chances(features).reshape(own.shape)
        return liking

    def applied_to(self, lists: Lists, ratings: Matrix) -> Lists:
        """Return the lists with their liking. `ratings` has a row for each."""
        return replace(lists, liking=lists.on_listed(self.chances(ratings, lists.items)))

    def to_arrays(self) -> Arrays:
        return grouped("model", asdict(self.model)) | grouped("splines", self.splines.to_arrays())

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self | None:
        if not arrays:
            return None
        model = RatingModel(**group("model", arrays))
        return cls(model, Splines.from_arrays(group("splines", arrays)))


def known_ratings(split: Split) -> Matrix:
    return keep_entries(split.data.rated, split.parts != TEST)


def usual_liked(ratings: Array) -> float:
    """Return the lowest rating in the top quarter of the scale: 4 of 5, or 8 of 10."""
    low, high = min(ratings.min(), 1), ratings.max()  # a filter may have dropped the low ones
    return float(ratings[ratings >= min(low + GOOD_SHARE_OF_SCALE * (high - low), high)].min())


def _unit_rows(vectors: Array) -> Array:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9))
