"""The same most popular items for everyone: the baseline to beat."""

import numpy as np

from recunc_core.arrays import Array, Matrix
from recunc_core.models.base import Fitted, Model, Settings, Shape, Training
from recunc_core.models.ranking import Lists


class Popular(Model[Settings]):
    name = "popular"
    label = "Most popular"
    description = "Recommends the most popular items that the user does not have."
    effort = 0

    @classmethod
    def on(cls, train: Matrix) -> "Popular":
        return cls(Settings(), train, {})

    @classmethod
    def fit(cls, settings: Settings, training: Training) -> list[Fitted]:
        return [Fitted({})]

    @classmethod
    def memory(cls, settings: Settings, shape: Shape) -> int:
        return 16 * shape.items

    def score(self, users: Array) -> Array:
        return np.tile(self.item_support.astype(np.float32), (len(users), 1))

    def _block_users(self) -> int:
        return 4096

    def _fill(self, users: Array, excluded: Matrix, lists: Lists) -> None:
        from recunc_core.models.kernels.top_k import select_in_order

        select_in_order(self.by_popularity, users, excluded.indptr, excluded.indices, lists.items)
        lists.scores[lists.listed] = self.item_support[lists.items[lists.listed]]
