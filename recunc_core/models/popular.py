"""The same most popular items for everyone: the baseline to beat."""

from functools import cached_property

import numpy as np

from recunc_core.arrays import Array, Matrix
from recunc_core.models.base import Fitted, Model, Settings, Shape, Training
from recunc_core.models.ranking import Lists


class Popular(Model[Settings]):
    name = "popular"
    label = "Most popular"
    description = "Recommends the items that the most users have."
    effort = 0
    is_baseline = True

    @classmethod
    def fit(cls, settings: Settings, training: Training) -> list[Fitted]:
        return [Fitted({})]

    @classmethod
    def memory(cls, settings: Settings, shape: Shape) -> int:
        return 16 * shape.items

    @cached_property
    def item_scores(self) -> Array:
        return self.item_support

    @cached_property
    def tie_breaker(self) -> Array:
        return np.asarray(self.item_scores * (self.train.shape[0] + 1) + self.item_support)

    def score(self, users: Array) -> Array:
        return np.tile(self.item_scores.astype(np.float32), (len(users), 1))

    def _block_users(self) -> int:
        return 4096

    def _fill(self, users: Array, excluded: Matrix, in_stock: Array | None, lists: Lists) -> None:
        from recunc_core.models.kernels.top_k import select_in_order

        order = self._order if in_stock is None else self._order[in_stock[self._order]]
        excluded_for = np.full(excluded.shape[1], -1, np.int32)
        select_in_order(order, users, excluded.indptr, excluded.indices, excluded_for, lists.items)
        lists.scores[lists.listed] = self.item_scores[lists.items[lists.listed]]
