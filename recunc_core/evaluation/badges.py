"""Low, Medium and High uncertainty: thirds of a run's listed pairs."""

import numpy as np

from recunc_core.arrays import Array

BADGES = ("Low", "Medium", "High")


def badge_thresholds(uncertainty: Array) -> Array:
    """Return the least uncertainty that is Medium, and that is High.

    Equal values all get the badge of their middle.
    """
    values, counts = np.unique(uncertainty[~np.isnan(uncertainty)], return_counts=True)
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    return np.append(values, np.inf)[np.searchsorted(middles, [1 / 3, 2 / 3])]


def badge_levels(uncertainty: Array, thresholds: Array) -> Array:
    """Return each value's badge, as a position in BADGES."""
    return np.searchsorted(thresholds, uncertainty, side="right")
