"""A new user's row of the matrix as a Gaussian of low rank, and the question that tells most."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays, Matrix, column_counts, row_lengths, with_values

RANK = 64
MOST_USERS = 100_000
"""Of more, it is fitted to evenly spaced ones."""
PRIOR_USERS = 10
"""Added to each item's noise as this many users, so that a rare item cannot say much."""
LISTABLE, ASKABLE, CANDIDATES = 2000, 150, 100
"""The popular items that a list and a question are chosen from; the best, to be told apart."""


class Profiles(NamedTuple):
    """Profiles of one length, a row each: items, and whether the user has each."""

    items: Array
    has: Array

    @classmethod
    def of_one(cls, yes: Array | list[int], no: Array | list[int]) -> Self:
        items = np.concatenate([yes, no]).astype(np.intp)
        return cls(items[None], np.arange(len(items))[None] < len(yes))

    @property
    def length(self) -> int:
        return int(self.items.shape[1])

    def first(self, length: int) -> "Profiles":
        return Profiles(self.items[:, :length], self.has[:, :length])

    def plus(self, items: Array, has: Array) -> "Profiles":
        return Profiles(np.column_stack([self.items, items]), np.column_stack([self.has, has]))

    def contain(self, items: Array) -> Array:
        """Profiles × `items`, which are sorted."""
        places = np.searchsorted(items, self.items).clip(max=len(items) - 1)
        rows, columns = np.nonzero(items[places] == self.items)
        marks = np.zeros((len(self.items), len(items)), bool)
        marks[rows, places[rows, columns]] = True
        return marks


@dataclass(frozen=True, eq=False)
class Gaussian:
    """Factor analysis: row = mean + loadings · taste + noise, where taste is standard normal."""

    mean: Array
    loadings: Array
    noise: Array

    @classmethod
    def fit(cls, matrix: Matrix, seed: int = 0) -> Self:
        from sklearn.utils.extmath import randomized_svd

        matrix = matrix[:: 1 + matrix.shape[0] // MOST_USERS]
        users = matrix.shape[0]
        mean = (column_counts(matrix) / users).astype(np.float32)
        variance, prior = mean * (1 - mean), PRIOR_USERS / users
        # Halfway to correlations, or the most popular items would take every factor.
        scaled = with_values(matrix, ((variance + prior) ** -0.25)[matrix.indices])
        rank = max(1, min(RANK, min(matrix.shape) // 4))
        tastes, *_ = randomized_svd(scaled, rank, n_iter=2, random_state=seed)
        tastes, _ = np.linalg.qr(tastes - tastes.mean(axis=0))
        loadings = (matrix.T @ tastes / users**0.5).astype(np.float32)
        return cls(mean, loadings, (variance - np.square(loadings).sum(axis=1)).clip(0) + prior)

    @cached_property
    def by_popularity(self) -> Array:
        return np.argsort(-self.mean, kind="stable")

    def popular(self, count: int, allowed: Array | None = None) -> Array:
        """The most popular of the marked items, sorted by index."""
        items = self.by_popularity
        return np.sort((items if allowed is None else items[allowed[items]])[:count])

    def expected(self, tastes: Array, items: Array) -> Array:
        """Profiles × items: the posterior mean."""
        return np.asarray(self.mean[items] + tastes @ self.loadings[items].T)

    def tastes(self, profiles: Profiles) -> Array:
        """The posterior mean of each profile's taste."""
        return self._tastes(profiles, self._gain(profiles))

    def questions(self, profiles: Profiles, allowed: Array | None = None) -> Array:
        """For each profile, the marked item to ask about. Each must have one left."""
        askable = self.popular(ASKABLE + profiles.length, allowed)
        return np.asarray(askable[self.worth_of_asking(profiles, askable).argmax(axis=1)])

    def worth_of_asking(self, profiles: Profiles, askable: Array) -> Array:
        """Profiles × sorted items: the variance that an answer removes from the best candidates."""
        listable = self.popular(LISTABLE)
        gain = self._gain(profiles)
        tastes = self._tastes(profiles, gain)
        covariance = np.eye(gain.shape[1], dtype=np.float32) - gain @ self.loadings[profiles.items]

        scores = np.where(profiles.contain(listable), -np.inf, self.expected(tastes, listable))
        best = self.loadings[listable[highest(scores, CANDIDATES)]]
        # What raises all candidates alike only tells heavy users from light ones.
        best -= best.mean(axis=1, keepdims=True)
        reach = self.loadings[askable] @ covariance
        variance = np.einsum("pqr,qr->pq", reach, self.loadings[askable]) + self.noise[askable]
        shift = np.einsum("pqr,pqr->pq", reach @ (best.mT @ best), reach) / variance**2
        # An answer is yes or no, so one that is nearly certain moves little.
        yes = self.expected(tastes, askable).clip(0.02, 0.98)
        return np.where(profiles.contain(askable), -np.inf, shift * yes * (1 - yes))

    def _tastes(self, profiles: Profiles, gain: Array) -> Array:
        return np.asarray(np.matvec(gain, profiles.has - self.mean[profiles.items]))

    def _gain(self, profiles: Profiles) -> Array:
        """The Kalman gain, profiles × rank × length, by whichever system is smaller."""
        loadings, noise = self.loadings[profiles.items], self.noise[profiles.items][:, :, None]
        length, rank = loadings.shape[1:]
        if length <= rank:
            system = loadings @ loadings.mT + noise * np.eye(length, dtype=np.float32)
            return np.asarray(np.linalg.solve(system, loadings).mT)
        weighted = (loadings / noise).mT
        system = weighted @ loadings + np.eye(rank, dtype=np.float32)
        return np.asarray(np.linalg.solve(system, weighted))


def highest(values: Array, count: int) -> Array:
    """The columns of each row's highest values, in no order."""
    count = min(count, values.shape[1])
    return np.argpartition(-values, count - 1, axis=1)[:, :count]


DAMPINGS = {"model": 0.0, "balanced": 0.5, "niche": 1.0}
"""The power of an item's popularity that its score is divided by."""
RARE = 0.01
"""Added to popularity before dividing by it, or the rarest items would always win."""
TINY = 1e-4


class Recommendations(NamedTuple):
    """Each array is profiles × places, in no order."""

    items: Array
    listed: Array
    """False for the places that a short list leaves empty."""
    features: Arrays


def genre_matrix(genres: "pd.Index[str] | None", items: int) -> Matrix:
    """Items × genres, with rows of length 1; or no columns."""
    if genres is None:
        return Matrix((items, 0), dtype=np.float32)
    names = pd.Series(genres).str.split("|").explode()
    names = names[names != ""]
    codes, distinct = pd.factorize(names)
    marks = Matrix((np.ones(len(codes)), (names.index, codes)), shape=(items, len(distinct)))
    lengths = row_lengths(marks)
    return with_values(marks, np.repeat(lengths, lengths) ** -0.5)


@dataclass(frozen=True, eq=False)
class Ranker:
    gaussian: Gaussian
    genres: Matrix

    def recommend(
        self, profiles: Profiles, k: int, damping: Array | float = 0, allowed: Array | None = None
    ) -> Recommendations:
        """`damping` may be a column with a value for each profile. `allowed` marks some item."""
        model = self.gaussian
        listable = model.popular(max(LISTABLE, k) + profiles.length, allowed)
        tastes, likeness = model.tastes(profiles), self._likeness(profiles, listable)
        scores = model.expected(tastes, listable)
        leaning = (0.1 + likeness) / (model.mean[listable] + RARE) ** np.float32(damping)
        worth = np.where(np.greater(damping, 0), scores * leaning, scores)
        worth[profiles.contain(listable)] = -np.inf

        rows, places = np.arange(len(worth))[:, None], highest(worth, k)
        items, scores = listable[places], scores[rows, places]
        popularity = model.mean[items] + TINY
        activity = 1 + tastes @ self._activity
        features = {
            "score": np.log(np.maximum(scores, popularity / 10)),
            "popularity": np.log(popularity),
            "taste": (scores - popularity * activity[:, None]) / np.sqrt(popularity),
            "genres": likeness[rows, places],
        }
        for name, values in self._about(profiles, allowed, activity).items():
            features[name] = np.broadcast_to(values[:, None], items.shape)
        return Recommendations(items, np.isfinite(worth[rows, places]), features)

    @cached_property
    def _activity(self) -> Array:
        """How a taste changes the number of items that a user has, as a share of the mean."""
        return np.asarray(self.gaussian.loadings.sum(axis=0) / self.gaussian.mean.sum())

    def _about(self, profiles: Profiles, allowed: Array | None, activity: Array) -> Arrays:
        mean, yeses = self.gaussian.mean, profiles.has.sum(axis=1)
        rarity = -np.log(mean[profiles.items] + TINY) * profiles.has
        # Picks use up a user's items, but not those of a stock that the picks kept clear of.
        apart = np.zeros(len(yeses))
        if allowed is not None:
            is_apart = ~(allowed[profiles.items] & profiles.has).any(axis=1)
            apart = is_apart * yeses * mean[allowed].sum() / mean.sum()
        return {
            "activity": activity,
            "yeses": yeses,
            "rarity": rarity.sum(axis=1) / np.maximum(yeses, 1),
            "apart": apart,
        }

    def _likeness(self, profiles: Profiles, items: Array) -> Array:
        """Profiles × items: the cosine of an item's genres with those that the user has."""
        rows, places = np.nonzero(profiles.has)
        had = Matrix(
            (np.ones(len(rows), np.float32), (rows, profiles.items[rows, places])),
            shape=(len(profiles.items), self.genres.shape[0]),
        )
        wanted = (had @ self.genres).toarray()
        wanted /= np.maximum(np.linalg.norm(wanted, axis=1, keepdims=True), TINY)
        return np.asarray(wanted @ self.genres[items].T)
