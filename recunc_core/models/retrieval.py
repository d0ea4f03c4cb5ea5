"""The pairs that the blend chooses among: the best of several simple models, with their signals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, column_counts, ones_at, row_lengths
from recunc_core.data.history import History
from recunc_core.data.ids import IdIndex
from recunc_core.models.base import Model, Training
from recunc_core.models.buy_again import BuyAgain
from recunc_core.models.recent_knn import RecentKNN
from recunc_core.models.trending import Trending
from recunc_core.threads import Memo

SOURCES: tuple[type[Model[Any]], ...] = (BuyAgain, RecentKNN, Trending)
_remembered: Memo["Candidates"] = Memo(4)
"""A window's candidates are the next windows' lesson, and those are often made at the same time."""


@dataclass(frozen=True)
class Candidates:
    names: IdIndex
    pattern: Matrix
    signals: Arrays
    """A value for each entry of `pattern`."""
    votes: Array
    """The sum of 1 / rank over the models that list the pair."""


def candidates_of(history: History, depth: int) -> Candidates:
    return _remembered.get((history.memo_key(), depth), lambda: _find(history, depth))


def _find(history: History, depth: int) -> Candidates:
    matrix, users = history.data.matrix, np.flatnonzero(history.recipients)
    found = []
    for kind in SOURCES:
        model = kind.fitted_to(Training(matrix, history=history))
        lists = model.top_k(users, history.excluded, depth, stocked=history.stocked)
        rows, places = np.nonzero(lists.listed)
        pairs = users[rows] * matrix.shape[1] + lists.items[rows, places]
        found.append((kind.name, pairs, places, lists.scores[rows, places]))
    distinct = np.unique(np.concatenate([pairs for _, pairs, _, _ in found]))
    rows, items = np.divmod(distinct, matrix.shape[1])
    signals = history.recency.signals(rows, items)
    signals["user_support"] = row_lengths(matrix)[rows]
    signals["item_support"] = column_counts(matrix)[items] / matrix.shape[0]
    votes = np.zeros(len(distinct))
    for source, pairs, places, scores in found:
        where = np.searchsorted(distinct, pairs)
        for name, values, unlisted in (("rank", places, depth), ("score", scores, 0)):
            signals[f"{source} {name}"] = np.full(len(distinct), unlisted, np.float32)
            signals[f"{source} {name}"][where] = values
        votes[where] += 1 / (places + 1)
    names = IdIndex(**history.data.id_fields())
    return Candidates(names, ones_at(rows, items, matrix.shape), signals, votes)
