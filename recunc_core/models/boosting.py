"""Gradient boosting of oblivious trees, the kind in CatBoost (Prokhorenkova et al. 2018).

They rank as well as scikit-learn's trees, and are much quicker to fit and to apply.
"""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import expit, logit

from recunc_core.arrays import Array

PENALTY = 20.0
FEATURE_SHARE, ROW_SHARE = 0.3, 0.3
"""Each question is chosen from such a share of the features, on such a share of the examples."""
ENOUGH_ROWS = 5_000


class Trees(NamedTuple):
    """A table has a row for each feature, and a column for each example."""

    features: Array
    thresholds: Array
    """Both are trees × levels."""
    values: Array
    """Trees × leaves."""

    @classmethod
    def fit(
        cls,
        table: Array,
        hits: Array,
        count: int,
        depth: int,
        learning_rate: float,
        random: np.random.Generator,
    ) -> Self:
        from recunc_core.models.kernels.boosting import BINS, best_question

        edges = np.sort(table, axis=1)[:, np.arange(1, BINS + 1) * len(hits) // BINS - 1]
        bins = np.array(list(map(np.searchsorted, edges, table)), np.uint8)
        features, lows = np.zeros((2, count, depth), int)
        values, start = np.zeros((count, 2**depth), np.float32), logit(hits.mean())
        log_odds = np.full(len(hits), start, np.float32)
        share = max(ROW_SHARE, ENOUGH_ROWS / len(hits))
        for tree in range(count):
            chances = expit(log_odds)
            slopes = hits - chances, chances * (1 - chances)
            rows = np.flatnonzero(random.random(len(hits), np.float32) < share)
            leaves, some = np.zeros(len(hits), np.uint8), np.column_stack([s[rows] for s in slopes])
            for level in range(depth):
                tried = random.permutation(len(table))[: int(np.ceil(FEATURE_SHARE * len(table)))]
                feature, low = best_question(bins, tried, rows, leaves[rows], some, level, PENALTY)
                features[tree, level], lows[tree, level] = feature, low
                leaves += leaves + (bins[feature] > low)
            pull, weight = (np.bincount(leaves, each, 2**depth) for each in slopes)
            values[tree] = learning_rate * pull / (weight + PENALTY)
            log_odds += values[tree].take(leaves)
        values[0] += start
        # A level that found no useful question must not split what lies beyond the examples.
        edges[:, -1] = np.inf
        return cls(features, edges[features, lows], values)

    def log_odds(self, table: Array) -> Array:
        from recunc_core.models.kernels.boosting import sum_of_leaves

        return sum_of_leaves(np.ascontiguousarray(table), *self)
