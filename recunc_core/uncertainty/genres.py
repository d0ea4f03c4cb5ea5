"""How much of a history has an item's genres."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse import diags_array

from recunc_core.arrays import Array, Arrays, Matrix, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.threads import spans

BLOCK_USERS = 256


@dataclass(frozen=True, eq=False)
class Genres:
    """The items' genres, and how common each is among everybody's items."""

    of_items: Matrix
    """Items × genres, ones."""
    weights: Matrix
    """The same with rows that sum to 1, which give a mean over an item's genres."""
    usual_shares: Array
    """For each item, its genres' share of all training pairs."""

    @classmethod
    def of(cls, pairs: Array, item_support: Array) -> Self:
        """`pairs` is what `genre_pairs` gave."""
        items, genres = pairs
        shape = len(item_support), genres.max() + 1
        of_items = Matrix((np.ones(len(items), np.float32), (items, genres)), shape=shape)
        weights = diags_array(1 / row_lengths(of_items).clip(1)) @ of_items
        return cls(of_items, weights, weights @ (item_support @ of_items) / item_support.sum())

    def shares(self, histories: Matrix, items: Array) -> Arrays:
        """Return, for each history's `items`, the share of it and of everybody's in their genres.

        For an item with several genres that is the mean of their shares, and for one with none, 0.
        """
        shares = np.empty(items.shape, np.float32)
        for users in spans(len(items), BLOCK_USERS):
            listed = items[users]
            counts = histories[users] @ self.of_items
            by_pair = counts[np.repeat(np.arange(len(listed)), listed.shape[1])]
            mean_counts = self.weights[listed.ravel()].multiply(by_pair).sum(axis=1)
            shares[users] = mean_counts.reshape(listed.shape)
        shares /= row_lengths(histories).clip(1)[:, None]
        return {"genre_share": shares, "usual_genre_share": self.usual_shares[items]}


def genre_pairs(index: IdIndex) -> Array | None:
    """Return two rows: an item, and the number of a genre that it has. None without genres."""
    members = list(index.items_by_genre().values())
    if not members:
        return None
    numbers = np.repeat(np.arange(len(members)), [len(items) for items in members])
    return np.stack([np.concatenate(members), numbers])
