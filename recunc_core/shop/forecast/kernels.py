"""The compiled loops of the blend's trees. They are apart so that numba loads only if needed."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.kernels import kernel

BINS = 32
BLOCK_ROWS = 1024


@kernel
def best_split(
    bins: Array,
    features: Array,
    rows: Array,
    nodes: Array,
    derivatives: Array,
    level: int,
    penalty: float,
) -> tuple[int, int]:
    """Return the feature, and its last bin to go left, that lower a level's loss most.

    `nodes` and `derivatives`, the loss's first two, are for each of `rows`.
    """
    best_gain = 0.0
    split = features[0], BINS - 1
    for feature in features:
        sums = np.zeros((BINS << level, 2), np.float32)
        column = bins[feature]
        for place in range(len(rows)):
            cell = np.uint32(nodes[place] * BINS + column[np.uint32(rows[place])])
            sums[cell, 0] += derivatives[place, 0]
            sums[cell, 1] += derivatives[place, 1]
        gains = np.zeros(BINS)
        for first in range(0, len(sums), BINS):
            left = sums[first : first + BINS]
            for low in range(1, BINS):
                left[low, 0] += left[low - 1, 0]
                left[low, 1] += left[low - 1, 1]
            for low in range(BINS):
                gradient, hessian = left[-1, 0] - left[low, 0], left[-1, 1] - left[low, 1]
                gains[low] += left[low, 0] * left[low, 0] / (left[low, 1] + penalty)
                gains[low] += gradient * gradient / (hessian + penalty)
        for low in range(BINS - 1):
            if gains[low] - gains[-1] > best_gain:
                best_gain = gains[low] - gains[-1]
                split = feature, low
    return split


@kernel
def sum_of_leaves(table: Array, features: Array, thresholds: Array, values: Array) -> Array:
    """Return the sum of the trees' values for each example, a block of them at a time."""
    totals = np.zeros(table.shape[1], np.float32)
    leaves = np.empty(BLOCK_ROWS, np.uint32)
    for start in range(0, len(totals), BLOCK_ROWS):
        own = totals[start : start + BLOCK_ROWS]
        for tree in range(len(values)):
            for row in range(len(own)):
                leaves[row] = 0
            for level in range(features.shape[1]):
                column = table[features[tree, level]][start:]
                threshold = thresholds[tree, level]
                for row in range(len(own)):
                    goes_right = column[row] > threshold
                    leaves[row] = np.uint32(leaves[row] + leaves[row] + goes_right)
            for row in range(len(own)):
                own[row] += values[tree, leaves[row]]
    return totals
