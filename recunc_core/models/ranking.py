"""From scores to top-K lists, a block of users at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import eye_array

from recunc_core.arrays import NO_ITEM, Array, Matrix, column_counts, keep_entries
from recunc_core.models.kernels import Sparse
from recunc_core.threads import side_by_side, spans

BLOCK_SCORES = 1_000_000


class Lists(NamedTuple):
    """A row a user, best first. A short list ends in NO_ITEM, with NaN scores."""

    items: Array
    scores: Array

    @classmethod
    def empty(cls, users: int, k: int) -> "Lists":
        return cls(np.full((users, k), NO_ITEM, np.int32), np.full((users, k), np.nan, np.float32))

    @property
    def listed(self) -> Array:
        return np.asarray(self.items != NO_ITEM)


class Ranker(ABC):
    """Anything that scores items for users: a model, or an ensemble."""

    train: Matrix
    uses_all_cores = False

    @abstractmethod
    def score(self, users: Array) -> Array:
        """Return these users' float32 scores for every item."""

    def score_pairs(self, users: Array, items: Array) -> Array:
        """Return the score of `items[n, k]` for `users[n]`. A subclass may skip the other items."""
        blocks = spans(len(users), BLOCK_SCORES // self.train.shape[1])
        return np.vstack([np.take_along_axis(self.score(users[b]), items[b], 1) for b in blocks])

    def vectors(self) -> tuple[Array, Array]:
        """Return a row for each user, and an equally long one for each item. It serves VECTORS."""
        raise NotImplementedError

    def self_scores(self) -> Array:
        """Return ⟨r S, r⟩ for each training profile r. It serves SIMILARITY."""
        raise NotImplementedError

    @cached_property
    def item_support(self) -> Array:
        return column_counts(self.train)

    @cached_property
    def tie_breaker(self) -> Array:
        """int64 for each item. Of two items with one score, the higher goes first."""
        return self.item_support

    @cached_property
    def _order(self) -> Array:
        """The items, as they are listed when nothing gives them a score."""
        return np.argsort(-self.tie_breaker, kind="stable").astype(np.int32)

    def top_k(
        self,
        users: Array,
        excluded: Matrix,
        k: int,
        on_progress: Callable[[float], None] = lambda fraction: None,
        in_stock: Array | None = None,
    ) -> Lists:
        """Return each user's k best items outside `excluded`, among those that `in_stock` marks."""
        assert users.max(initial=-1) < excluded.shape[0]  # the kernels check no index
        lists = Lists.empty(len(users), k)

        def rank(span: slice) -> int:
            block = Lists(lists.items[span], lists.scores[span])
            self._fill(users[span], excluded, in_stock, block)
            return int(span.stop)

        blocks = spans(len(users), self._block_users())
        finished = map(rank, blocks) if self.uses_all_cores else side_by_side(rank, blocks)
        for done in finished:
            on_progress(done / len(users))
        return lists

    def _block_users(self) -> int:
        # Very wide catalogues still get a few rows, or the matrix product is mostly memory reads.
        return max(BLOCK_SCORES // int(self.train.shape[1]), 16)

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        """Write one block's lists. A subclass may do so without scoring every item."""
        from recunc_core.models.kernels.top_k import select_dense

        scores = np.ascontiguousarray(self.score(users), np.float32)
        if in_stock is not None:
            scores[:, ~in_stock] = np.nan
        select_dense(scores, users, excluded.indptr, excluded.indices, self.tie_breaker, *lists)


class SparseProduct(Ranker):
    """Scores by `profiles @ similarity`, and ranks without making that dense."""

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
        order = self._order
        if in_stock is not None:
            similarity = keep_entries(similarity, in_stock[similarity.indices])
            order = order[in_stock[order]]
        select_by_similarity(
            users,
            for_kernel(self.profiles),
            for_kernel(similarity),
            excluded.indptr,
            excluded.indices,
            self.tie_breaker,
            order,
            *lists,
        )


class Product(SparseProduct):
    """A sparse product that belongs to no model. Without a similarity, profiles are the scores."""

    def __init__(
        self, profiles: Matrix, tie_breaker: Array, similarity: Matrix | None = None
    ) -> None:
        self.train = profiles
        self.tie_breaker = tie_breaker
        if similarity is not None:
            self.similarity = similarity

    def best(self, excluded: Matrix, k: int, in_stock: Array | None) -> Lists:
        """Return every profile's list."""
        lists = Lists.empty(self.train.shape[0], k)
        self._fill(np.arange(self.train.shape[0]), excluded, in_stock, lists)
        return lists


def for_kernel(matrix: Matrix) -> Sparse:
    return Sparse(matrix.indptr, matrix.indices, matrix.data)
