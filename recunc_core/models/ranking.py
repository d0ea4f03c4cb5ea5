"""From scores to top-K lists, a block of users at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from recunc_core.arrays import NO_ITEM, Array, Matrix, column_counts, keep_entries
from recunc_core.threads import side_by_side, spans

BLOCK_SCORES = 1_000_000


class Lists(NamedTuple):
    """A row a user, best first. A short list ends in NO_ITEM, with NaN scores."""

    items: Array
    scores: Array

    @classmethod
    def empty(cls, users: int, k: int) -> "Lists":
        return cls(np.full((users, k), NO_ITEM, np.int32), np.full((users, k), np.nan, np.float32))

    def top(self, k: int) -> "Lists":
        return Lists(self.items[:, :k], self.scores[:, :k])

    @property
    def listed(self) -> Array:
        listed: Array = self.items != NO_ITEM
        return listed


class Ranker(ABC):
    """Anything that scores items for users: a model, or an ensemble."""

    train: Matrix
    uses_all_cores = False

    @abstractmethod
    def score(self, users: Array) -> Array:
        """float32 scores of these users for every item."""

    @cached_property
    def item_support(self) -> Array:
        return column_counts(self.train)

    @cached_property
    def tie_breaker(self) -> Array:
        """int64 for each item. Of two items with one score, the higher goes first."""
        return self.item_support

    @cached_property
    def _order(self) -> Array:
        return np.argsort(-self.tie_breaker, kind="stable").astype(np.int32)

    def _in_order(self, in_stock: Array | None) -> Array:
        return self._order if in_stock is None else self._order[in_stock[self._order]]

    def top_k(
        self,
        users: Array,
        excluded: Matrix,
        k: int,
        on_progress: Callable[[float], None] = lambda fraction: None,
        in_stock: Array | None = None,
    ) -> Lists:
        """Each user's k best items outside `excluded`, among those that `in_stock` marks."""
        lists = Lists.empty(len(users), k)

        def rank(span: slice) -> int:
            self._fill(
                users[span], excluded, in_stock, Lists(lists.items[span], lists.scores[span])
            )
            return int(span.stop)

        blocks = spans(len(users), self._block_users())
        for done in (map if self.uses_all_cores else side_by_side)(rank, blocks):
            on_progress(done / len(users))
        return lists

    def _block_users(self) -> int:
        # Very wide catalogues still get a few rows, or the matrix product is mostly memory reads.
        return max(BLOCK_SCORES // int(self.train.shape[1]), 16)

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        from recunc_core.models.kernels.top_k import select_dense

        scores = np.ascontiguousarray(self.score(users), np.float32)
        if in_stock is not None:
            scores[:, ~in_stock] = np.nan
        select_dense(scores, users, excluded.indptr, excluded.indices, self.tie_breaker, *lists)


class SparseProduct(Ranker):
    @property
    def profiles(self) -> Matrix:
        return self.train

    @cached_property
    def similarity(self) -> Matrix:
        """Row j holds what having item j adds to the score of each item."""
        return eye_array(self.train.shape[1], dtype=np.float32, format="csr")

    def score(self, users: Array) -> Array:
        return np.asarray((self.profiles[users] @ self.similarity).toarray())

    def _block_users(self) -> int:
        return 1024

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        from recunc_core.models.kernels.neighbours import select_by_similarity

        similarity = self.similarity
        if in_stock is not None:
            similarity = keep_entries(similarity, in_stock[similarity.indices])
        select_by_similarity(
            users,
            for_kernel(self.profiles),
            for_kernel(similarity),
            excluded.indptr,
            excluded.indices,
            self.tie_breaker,
            self._in_order(in_stock),
            *lists,
        )


class Product(SparseProduct):
    """Of given profiles, and any similarity."""

    def __init__(
        self, profiles: Matrix, tie_breaker: Array, similarity: Matrix | None = None
    ) -> None:
        self.train, self.tie_breaker = profiles, tie_breaker
        if similarity is not None:
            self.similarity = similarity

    def best(self, excluded: Matrix, k: int, in_stock: Array | None) -> Lists:
        """For every profile."""
        lists = Lists.empty(self.train.shape[0], k)
        self._fill(np.arange(self.train.shape[0]), excluded, in_stock, lists)
        return lists


def for_kernel(matrix: Matrix) -> tuple[Array, Array, Array]:
    return matrix.indptr, matrix.indices, matrix.data
