"""Selecting each user's list from their pool."""

from dataclasses import replace

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.candidates import Recommendations
from recunc_core.evaluation.badges import badge_thresholds
from recunc_core.evaluation.reranking import rerank, standardised


def select(
    pool: Recommendations, k: int, in_stock: Array | None = None, appetite: float = 0
) -> Recommendations:
    """The best k that are in stock. Badges are thirds of those, before any re-ranking."""
    places = first_places(pool.items, k, in_stock)
    lists = pool.take(places)
    thresholds = badge_thresholds(lists.uncertainty)
    if appetite:
        allowed = _allowed(pool.items, in_stock)
        order = rerank(allowed, standardised(pool.scores), standardised(pool.uncertainty), appetite)
        lists = pool.take(np.where(places == NO_ITEM, NO_ITEM, order[:, :k]))
    return replace(lists, badge_thresholds=thresholds)


def first_places(items: Array, k: int, in_stock: Array | None) -> Array:
    """Of each row's first k items that are in stock; NO_ITEM where it has no more."""
    allowed = _allowed(items, in_stock)
    places = np.argsort(~allowed, axis=1, kind="stable")[:, :k]
    return np.where(np.take_along_axis(allowed, places, 1), places, NO_ITEM)


def runs_dry(items: Array, k: int, in_stock: Array | None) -> bool:
    """Whether a pool that could have been deeper has too few in stock to fill somebody's list."""
    return bool(((items[:, -1] != NO_ITEM) & (_allowed(items, in_stock).sum(axis=1) < k)).any())


def _allowed(items: Array, in_stock: Array | None) -> Array:
    return np.asarray((items != NO_ITEM) & (True if in_stock is None else in_stock[items]))
