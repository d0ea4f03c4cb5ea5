"""A new user's row of the matrix as a Gaussian of low rank, and the question that tells most."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import Array, Matrix, column_counts, with_values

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
