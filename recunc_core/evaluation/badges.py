"""Low, Medium and High uncertainty: thirds of a run's listed pairs."""

import numpy as np

from recunc_core.arrays import Array

BADGES = ("Low", "Medium", "High")


def badge_thresholds(uncertainty: Array) -> Array:
    """The least uncertainty that is Medium, and that is High. Equal values share their middle."""
    values, counts = np.unique(uncertainty[~np.isnan(uncertainty)], return_counts=True)
    middles = (counts.cumsum() - counts / 2) / counts.sum()
    return np.append(values, np.inf)[np.searchsorted(middles, [1 / 3, 2 / 3])]


def badge_levels(uncertainty: Array, cuts: Array) -> Array:
    """Positions in BADGES."""
    return np.searchsorted(cuts, uncertainty, side="right")
