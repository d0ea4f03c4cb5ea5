"""The blend's first stage: the best pairs of several simple models, with their features."""

from typing import Any, NamedTuple

import numpy as np

from recunc_core.arrays import Array, Matrix, column_counts, ones_at, row_lengths
from recunc_core.data.history import History
from recunc_core.data.ids import IdIndex
from recunc_core.features.registry import Pairs, features_of, for_each_pair
from recunc_core.models.base import Model, Training
from recunc_core.models.buy_again import BuyAgain
from recunc_core.models.recent_knn import RecentKNN
from recunc_core.models.trending import Trending

SOURCES: tuple[type[Model[Any]], ...] = (BuyAgain, RecentKNN, Trending)


class Retrieved(NamedTuple):
    ids: IdIndex
    pattern: Matrix
    features: Array
    """A row for each entry of `pattern`."""
    reciprocal_ranks: Array
    """Their sum over the models that list the pair."""


def retrieve(history: History, depth: int) -> Retrieved:
    """The next windows train on this one's pairs, and are often fitted at the same time."""
    return history.shared("retrieved", 4, (history.start, depth), lambda: _retrieve(history, depth))


def _retrieve(history: History, depth: int) -> Retrieved:
    matrix, users = history.data.matrix, np.flatnonzero(history.recipients)
    found = []
    for kind in SOURCES:
        model = kind.fitted_to(Training(matrix, history=history))
        lists = model.top_k(users, history.excluded, depth, in_stock=history.in_stock)
        rows, places = np.nonzero(lists.listed)
        keys = users[rows] * matrix.shape[1] + lists.items[rows, places]
        found.append((keys, places, lists.scores[rows, places]))
    distinct = np.unique(np.concatenate([keys for keys, _, _ in found]))
    rows, items = np.divmod(distinct, matrix.shape[1])
    pairs = Pairs(
        rows[:, None], items[:, None], row_lengths(matrix), column_counts(matrix), history
    )
    columns = [
        *for_each_pair(features_of(pairs, only="history"), pairs.items).values(),
        pairs.user_support[rows],
        pairs.item_support[items] / matrix.shape[0],
    ]
    reciprocal_ranks = np.zeros(len(distinct))
    for keys, places, scores in found:
        where = np.searchsorted(distinct, keys)
        for values, unlisted in ((places, depth), (scores, 0)):
            columns.append(np.full(len(distinct), unlisted, np.float32))
            columns[-1][where] = values
        reciprocal_ranks[where] += 1 / (places + 1)
    index, pattern = IdIndex(**history.data.id_fields()), ones_at(rows, items, matrix.shape)
    return Retrieved(
        index, pattern, np.column_stack([c.astype(np.float32) for c in columns]), reciprocal_ranks
    )
