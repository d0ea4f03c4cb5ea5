"""The blend's first stage: the best pairs of several simple models, with their features.

What it learns is about items. Users are then taken a block at a time, from their own events alone.
"""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from recunc_core.arrays import (
    NO_ITEM,
    Array,
    Matrix,
    column_counts,
    entry_rows,
    row_lengths,
    with_values,
)
from recunc_core.data.history import History, Recency, extreme
from recunc_core.models.ranking import Lists, Product, for_kernel
from recunc_core.shop.forecast.models import RecentKNNSettings
from recunc_core.uncertainty.features import Pairs, features_of

LASTING, PASSING, CURRENT = 16, 2, 1
"""Half-lives, in horizons."""
MOST_ITEMS = 3_000


class Tastes(NamedTuple):
    """An SVD of the lasting history, and a regression of current purchases on its factors."""

    items: Array
    """Those that sell best now. It knows no others, which bounds its cost."""
    directions: Array
    current: Array
    """Both are items × factors."""

    @classmethod
    def fit(cls, recency: Recency, sales: Array, factors: int) -> Self:
        from sklearn.utils.extmath import randomized_svd

        items = np.sort(np.argsort(-sales, kind="stable")[:MOST_ITEMS])
        lasting = _profiles(recency, LASTING)[:, items]
        # Otherwise a few wholesale buyers would decide every direction.
        damping = _lengths(lasting).clip(1) ** -0.5
        lasting, current = (
            with_values(each, each.data * damping[entry_rows(each)])
            for each in (lasting, with_values(recency.pattern, recency.decayed(CURRENT))[:, items])
        )
        if not (factors := min(factors, min(lasting.shape) // 2)):
            return cls(items, *np.zeros((2, len(items), 0), np.float32))
        with threadpool_limits(1, "blas"):  # sums on several threads differ in the last bits
            directions = randomized_svd(lasting, factors, n_iter=2, random_state=0)[2].T.copy()
            users = lasting @ directions
            gram = users.T @ users + np.eye(factors, dtype=np.float32)
            return cls(items, directions, np.linalg.solve(gram, users.T @ current).T.copy())

    def scores(self, recency: Recency) -> list[tuple[Array, Array]]:
        """Users × `items`, with each profile's length.

        First for what the user's like take now; then for their lasting taste, and a passing one.
        """
        lasting, passing = (_profiles(recency, each)[:, self.items] for each in (LASTING, PASSING))
        users, broad = lasting @ self.directions, self.directions[:, : self.current.shape[1] // 2]
        return [
            (users @ self.current.T, _lengths(lasting)),
            (users @ self.directions.T, _lengths(lasting)),
            (passing @ broad @ broad.T, _lengths(passing)),
        ]


def _profiles(recency: Recency, half_life: float) -> Matrix:
    return with_values(recency.pattern, np.sqrt(recency.decayed(half_life)))


def _lengths(profiles: Matrix) -> Array:
    return np.asarray(np.sqrt(with_values(profiles, profiles.data**2).sum(axis=1)))


SOURCES = 4
BLOCK_USERS = 1024
MOST_PAIRS = 4_000_000
"""Of a larger log, neighbours and tastes are learnt from evenly spaced users with so many."""
NEIGHBOURS = RecentKNNSettings()
TINY = 1e-6


class Retrieved(NamedTuple):
    """Each of some users' candidates, in the order of rows and then of items."""

    rows: Array
    items: Array
    table: Array
    """A row for each feature. The first `SOURCES` are the places in the sources' lists."""


@dataclass(frozen=True, eq=False)
class Retriever:
    similarity: Matrix
    tastes: Tastes
    support: Array
    trending: Array
    """For each item, a number that orders them as the model of that name does."""
    popularity: Array
    item_table: Array
    """A row for each of the items' features that only the blend has."""

    @classmethod
    def of(cls, history: History, factors: int) -> Self:
        """The next windows train on this one's candidates, and are often fitted at once."""
        make = partial(cls._fit, history, factors)
        return history.shared("retrievers", 4, (history.start, factors), make)

    @classmethod
    def _fit(cls, history: History, factors: int) -> Self:
        past, (users, items) = history.recency, history.data.shape
        some = history.recency_of(np.arange(0, users, 1 + past.pattern.nnz // MOST_PAIRS))
        support, sold = column_counts(past.pattern), past.pattern.indices
        today, lately, usually = (
            past.by_item(np.exp2(-past.since_bought / half_life)) for half_life in (0.25, 1, 4)
        )
        newly = _shares(past.by_item(np.exp2(-past.since_first_bought / 0.5)))
        item_table = [
            extreme(np.maximum, sold, past.since_first_bought, items),
            extreme(np.minimum, sold, past.since_bought, items),
            support / users,
            *(_shares(today), _shares(lately), newly),
            newly / (1 - past.buyers() / (users + 1)),
            (lately + 0.1) / (usually + 1),
            _shares(today + 0.3) / _shares(lately + 1),
        ]
        return cls(
            NEIGHBOURS.similarity(NEIGHBOURS.profiles(some), past),
            Tastes.fit(some, lately, factors),
            support,
            past.buyers(1) * (users + 1) + support,
            np.log1p(past.buyers(4), dtype=np.float32),
            np.array(item_table, np.float32),
        )

    def retrieve(self, history: History, users: Array, depth: int) -> Retrieved:
        from recunc_core.models.kernels.neighbours import products_at

        own, excluded, stock = history.recency_of(users), history.excluded[users], history.in_stock
        weights, profiles = NEIGHBOURS.weights(own), NEIGHBOURS.profiles(own)
        tastes = self.tastes.scores(own)
        nothing = Matrix(own.shape, dtype=np.float32)
        sources = [
            Product(with_values(own.pattern, weights), self.trending).best(excluded, depth, stock),
            Product(profiles, self.support, self.similarity).best(excluded, depth, stock),
            Product(nothing, self.trending).best(excluded, depth, stock),
            self._new_items(tastes[0][0].copy(), history.owned[users], depth, stock),
        ]
        items, places = _union([lists.items for lists in sources], depth)
        pairs = Pairs(users, items, row_lengths(own.pattern), self.support, history, own=own)
        near = products_at(for_kernel(profiles), for_kernel(self.similarity), items)
        columns = [*places, pairs.lookup(weights), near, near / _best(sources[1])]

        in_tastes = np.full(own.shape[1], NO_ITEM)
        in_tastes[self.tastes.items] = np.arange(len(self.tastes.items))
        in_tastes = in_tastes[items]
        for scores, lengths in tastes:
            scores = np.take_along_axis(scores, in_tastes, 1) * (in_tastes != NO_ITEM)
            columns += [scores, scores / (lengths[:, None] + TINY)]
        columns.append(columns[-6] / _best(sources[3]))

        features = features_of(pairs, only="history")
        columns += [
            *features.values(),
            *self.item_table,
            pairs.user_support[:, None],
            (np.bincount(own.owners, own.counts, len(users)) / own.visits.counts)[:, None],
            self.popularity[items] - self._usual_popularity(own)[:, None],
            self.item_table[0][items] - features["since_last"],  # below 0: it is news to the user
        ]
        return _flattened(items, columns)

    def _new_items(self, scores: Array, owned: Matrix, depth: int, in_stock: Array | None) -> Lists:
        """Even with repeats, which the other sources are then full of."""
        from recunc_core.models.kernels.top_k import select_dense

        known, lists = self.tastes.items, Lists.empty(len(scores), depth)
        if in_stock is not None:
            scores[:, ~in_stock[known]] = np.nan
        owned, rows = owned[:, known], np.arange(len(scores))
        select_dense(scores, rows, owned.indptr, owned.indices, self.trending[known], *lists)
        return Lists(np.append(known, NO_ITEM)[lists.items].astype(np.int32), lists.scores)

    def _usual_popularity(self, own: Recency) -> Array:
        faded = with_values(own.pattern, own.decayed(16))
        return np.asarray(faded @ self.popularity / (faded.sum(axis=1) + TINY))


def _shares(values: Array) -> Array:
    return np.asarray(values / (values.sum() + TINY))


def _best(lists: Lists) -> Array:
    return np.asarray(np.abs(np.nan_to_num(lists.scores[:, :1])) + TINY)


def _union(lists: list[Array], depth: int) -> tuple[Array, Array]:
    """Each row's items once, rising, with gaps; and their places in each list, or else `depth`."""
    joined = np.hstack(lists).astype(np.int64)
    width = joined.shape[1]
    items, origins = np.divmod(np.sort(joined * width + np.arange(width), axis=1), width)
    is_first = np.diff(items, axis=1, prepend=NO_ITEM) != 0
    slots, rows = is_first.cumsum(axis=1), np.arange(len(items))[:, None]
    distinct = np.full((len(items), slots.max() + 1), NO_ITEM, np.int32)
    places = np.full((len(lists), *distinct.shape), depth, np.float32)
    distinct[rows, slots] = items
    places[origins // depth, rows, slots] = origins % depth
    return distinct, places


def _flattened(items: Array, columns: list[Array]) -> Retrieved:
    """From columns in any of the shapes that `features_of` gives."""
    entries = np.flatnonzero(items != NO_ITEM)
    rows, listed = entries // items.shape[1], items.take(entries).astype(np.intp)
    table = np.empty((len(columns), len(entries)), np.float32)
    for line, values in zip(table, columns, strict=True):
        line[:] = values.take(
            listed if values.ndim == 1 else entries if values.shape[1] > 1 else rows
        )
    return Retrieved(rows, listed, table)
