"""Oblivious trees: all the nodes of a level ask one question, so a leaf is a row of answers."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.kernels import kernel

BINS = 32
BLOCK_ROWS = 1024


@kernel
def best_question(
    bins: Array,
    features: Array,
    rows: Array,
    nodes: Array,
    slopes: Array,
    level: int,
    penalty: float,
) -> tuple[int, int]:
    """The feature, and its last bin to go left, that lower the loss most over a level's nodes.

    `nodes` and `slopes`, the loss's first two derivatives, are for each of `rows`.
    """
    best, question = 0.0, (features[0], BINS - 1)
    for feature in features:
        sums, line = np.zeros((BINS << level, 2), np.float32), bins[feature]
        for place in range(len(rows)):
            cell = np.uint32(nodes[place] * BINS + line[np.uint32(rows[place])])
            sums[cell, 0] += slopes[place, 0]
            sums[cell, 1] += slopes[place, 1]
        gains = np.zeros(BINS)
        for first in range(0, len(sums), BINS):
            left = sums[first : first + BINS]
            for low in range(1, BINS):
                left[low, 0] += left[low - 1, 0]
                left[low, 1] += left[low - 1, 1]
            for low in range(BINS):
                pull, weight = left[-1, 0] - left[low, 0], left[-1, 1] - left[low, 1]
                gains[low] += left[low, 0] * left[low, 0] / (left[low, 1] + penalty)
                gains[low] += pull * pull / (weight + penalty)
        for low in range(BINS - 1):
            if gains[low] - gains[-1] > best:
                best, question = gains[low] - gains[-1], (feature, low)
    return question


@kernel
def sum_of_leaves(table: Array, features: Array, thresholds: Array, values: Array) -> Array:
    """For each column of `table`. Answers need no branch, so many columns get them at once."""
    totals, leaves = np.zeros(table.shape[1], np.float32), np.empty(BLOCK_ROWS, np.uint32)
    for start in range(0, len(totals), BLOCK_ROWS):
        own = totals[start : start + BLOCK_ROWS]
        for tree in range(len(values)):
            for row in range(len(own)):
                leaves[row] = 0
            for level in range(features.shape[1]):
                line, bar = table[features[tree, level]][start:], thresholds[tree, level]
                for row in range(len(own)):
                    leaves[row] = np.uint32(leaves[row] + leaves[row] + (line[row] > bar))
            for row in range(len(own)):
                own[row] += values[tree, leaves[row]]
    return totals
