"""Folding in: a fitted model's scores for a history that it was not trained on.

These need only numpy and scipy, and hold nothing about any user, so a scorer can save them.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from scipy.sparse import issparse

from recunc_core.arrays import Array, Arrays, Matrix, pack, unpack


class FoldIn(ABC):
    """Scores histories, which are rows of a sparse matrix with a column for each item."""

    @abstractmethod
    def score(self, histories: Matrix) -> Array:
        """Return a score for each history and item."""

    @abstractmethod
    def contributions(self, history: Matrix, items: Array) -> Array:
        """Return what each item of one history adds to the score of each of `items`."""

    def to_arrays(self) -> Arrays:
        arrays: Arrays = {"kind": np.array(type(self).__name__)}
        for field in fields(self):  # type: ignore[arg-type]
            values = getattr(self, field.name)
            arrays |= pack(field.name, values) if issparse(values) else {field.name: values}
        return arrays

    @staticmethod
    def from_arrays(arrays: Arrays) -> "FoldIn":
        if "weights_indptr" in arrays:
            weights = unpack("weights", arrays, len(arrays["weights_indptr"]) - 1)
            weights.check_format(full_check=True)
            return Similarity(weights)
        kinds = {each.__name__: each for each in (Similarity, LowRank, DualEASE, Ridge)}
        kind = kinds[str(arrays["kind"])]
        fold_in: FoldIn = kind(*(arrays[field.name] for field in fields(kind)))
        return fold_in


@dataclass(frozen=True, eq=False)
class Similarity(FoldIn):
    """Scores a history r as r S."""

    weights: Matrix | Array
    """S: row j holds what having item j adds to the score of each item."""

    def score(self, histories: Matrix) -> Array:
        return _dense(histories @ self.weights)

    def contributions(self, history: Matrix, items: Array) -> Array:
        return np.asarray(history.data[:, None] * _dense(self.weights[history.indices][:, items]))


@dataclass(frozen=True, eq=False)
class LowRank(FoldIn):
    """Scores a history r as r S, where S = left rightᵀ is never formed."""

    left: Array
    right: Array

    def score(self, histories: Matrix) -> Array:
        return np.asarray((histories @ self.left) @ self.right.T)

    def contributions(self, history: Matrix, items: Array) -> Array:
        return np.asarray(history.data[:, None] * self.left[history.indices] @ self.right[items].T)


@dataclass(frozen=True, eq=False)
class DualEASE(FoldIn):
    """EASE for more items than users: S is F Fᵀ without its diagonal d, over 1 − d."""

    factors: Array

    def score(self, histories: Matrix) -> Array:
        products = (histories @ self.factors) @ self.factors.T
        return np.asarray((products - _dense(histories) * self._diagonal) / (1 - self._diagonal))

    def contributions(self, history: Matrix, items: Array) -> Array:
        products = self.factors[history.indices] @ self.factors[items].T
        products[history.indices[:, None] == items] = 0
        return np.asarray(history.data[:, None] * products / (1 - self._diagonal[items]))

    @cached_property
    def _diagonal(self) -> Array:
        return np.asarray(np.einsum("if,if->i", self.factors, self.factors))


@dataclass(frozen=True, eq=False)
class Ridge(FoldIn):
    """Finds a history's vector by the ridge regression that ALS solves for each of its users."""

    items: Array
    regularization: Array
    alpha: Array
    """The weight of an observed pair, where an unobserved one has 1."""

    def score(self, histories: Matrix) -> Array:
        vectors = np.zeros((histories.shape[0], self.items.shape[1]), np.float32)
        for row, vector in enumerate(vectors):
            own = self.items[histories.indices[histories.indptr[row] : histories.indptr[row + 1]]]
            vector[:] = np.linalg.solve(self._system(own), self.alpha * own.sum(axis=0))
        return np.asarray(vectors @ self.items.T)

    def contributions(self, history: Matrix, items: Array) -> Array:
        """Split each score into parts that add up to it, as Hu, Koren and Volinsky (2008) do."""
        own = self.items[history.indices]
        return np.asarray(
            self.alpha * own @ np.linalg.solve(self._system(own), self.items[items].T)
        )

    def _system(self, own: Array) -> Array:
        return np.asarray(self._unobserved + (self.alpha - 1) * (own.T @ own))

    @cached_property
    def _unobserved(self) -> Array:
        penalty = self.regularization * np.eye(self.items.shape[1])
        return np.asarray(self.items.T @ self.items + penalty)


def _dense(values: Matrix | Array) -> Array:
    return np.asarray(values if isinstance(values, np.ndarray) else values.toarray())
