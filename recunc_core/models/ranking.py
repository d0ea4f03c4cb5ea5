"""From scores to top-K lists, a block of users at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, Matrix, column_counts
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
    """Anything that scores items for users: a model, or a committee of them."""

    train: Matrix
    uses_all_cores = False

    @abstractmethod
    def score(self, users: Array) -> Array:
        """float32 scores of these users for every item."""

    @cached_property
    def item_support(self) -> Array:
        return column_counts(self.train)

    @cached_property
    def by_popularity(self) -> Array:
        return np.argsort(-self.item_support, kind="stable").astype(np.int32)

    def top_k(
        self,
        users: Array,
        excluded: Matrix,
        k: int,
        on_progress: Callable[[float], None] = lambda fraction: None,
    ) -> Lists:
        """Each user's k best items outside `excluded`. Ties go to the more popular item."""
        lists = Lists.empty(len(users), k)

        def rank(span: slice) -> int:
            self._fill(users[span], excluded, Lists(lists.items[span], lists.scores[span]))
            return int(span.stop)

        blocks = spans(len(users), self._block_users())
        for done in (map if self.uses_all_cores else side_by_side)(rank, blocks):
            on_progress(done / len(users))
        return lists

    def _block_users(self) -> int:
        # Very wide catalogues still get a few rows, or the matrix product is mostly memory reads.
        return max(BLOCK_SCORES // int(self.train.shape[1]), 16)

    def _fill(self, users: Array, excluded: Matrix, lists: Lists) -> None:
        from recunc_core.models.kernels.top_k import select_dense

        scores = np.ascontiguousarray(self.score(users), np.float32)
        select_dense(scores, users, excluded.indptr, excluded.indices, self.item_support, *lists)
