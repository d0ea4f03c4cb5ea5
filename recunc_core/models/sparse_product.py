"""Ranking by sparse profiles times a sparse item matrix, with work in proportion to the entries."""

from functools import cached_property

import numpy as np
from scipy.sparse import eye_array

from recunc_core.arrays import Array, Matrix, keep_entries
from recunc_core.models.ranking import Lists, Ranker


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
