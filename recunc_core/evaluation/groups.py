"""Users sorted by uncertainty and cut into equal groups, as both papers do."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.seeds import random_for

BINS = 10


def user_uncertainty(uncertainty: Array) -> Array:
    """The mean over each user's list, and NaN for a user with no list."""
    top = np.ma.masked_invalid(uncertainty.astype(np.float64))
    return np.asarray(top.mean(axis=1).filled(np.nan))


def group_count(users: int) -> int:
    """Groups of 200 users; of 50 under 2,000 users; and smaller still to keep ten groups."""
    return min(max(users // (200 if users >= 2000 else 50), BINS), users)


def equal_groups(uncertainty: Array, count: int, seed: int) -> Array:
    """Each user's group, least uncertain first. Sizes differ by one at most. Ties are random."""
    shuffled = random_for("ties", seed).permutation(len(uncertainty))
    order = shuffled[np.argsort(uncertainty[shuffled], kind="stable")]
    groups = np.empty(len(order), int)
    groups[order] = np.arange(len(order)) * count // len(order)
    return groups


def group_means(values: Array, groups: Array, count: int) -> Array:
    sizes = np.bincount(groups, minlength=count)
    return np.bincount(groups, values, count) / np.where(sizes, sizes, np.nan)


def commonest_share(values: Array) -> float:
    """The share of users that hold the commonest value. Chance alone puts them in groups."""
    return float(np.unique(values, return_counts=True)[1].max() / len(values))
