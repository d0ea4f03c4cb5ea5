"""Statistics of uncertainty against accuracy. What is undefined is None, never NaN."""

from itertools import combinations_with_replacement
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recunc_core.arrays import Array
from recunc_core.identity import random_for
from recunc_core.threads import spans

BINS = 10
RESAMPLES = 500
SMALLEST_SIGNAL = 0.05
FEWEST_USERS = 20  # below this, a percentile interval is much too narrow

Verdict: TypeAlias = Literal["informative", "inverted", "no signal"]


class Interval(BaseModel, frozen=True):
    """An estimate with its 95% bootstrap interval."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, value: float, resampled: Array) -> "Interval":
        """Return the percentile interval, or no ends if most resamples are undefined."""
        defined = resampled[np.isfinite(resampled)]
        if not np.isfinite(value) or len(defined) < RESAMPLES / 2:
            return cls(value=finite(value))
        low, high = np.quantile(defined, [0.025, 0.975])
        return cls(value=value, low=low, high=high)

    @property
    def sign(self) -> int:
        """1 or −1 where the interval excludes 0, and otherwise 0."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return 0
        return 1 if self.low > 0 else -1

    @property
    def verdict(self) -> Verdict:
        if not self.sign or abs(self.value or 0) < SMALLEST_SIGNAL:
            return "no signal"
        return "informative" if self.sign > 0 else "inverted"


class Reliability(BaseModel, frozen=True):
    """How well stated chances match the observed hit rates."""

    stated: list[float]
    """The mean chance in each of ten equal-count bins."""
    observed: list[float]
    ece: float
    """The mean gap between the two, weighted by the bins' sizes."""
    brier: float
    constant_brier: float
    """The Brier score of stating the overall hit rate for every pair."""


def finite(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None


def ranks(values: Array) -> Array:
    """Return ranks from 1, with equal values sharing their mean rank."""
    return pd.Series(values).rank().to_numpy()


def pearson(x: Array, y: Array) -> float | None:
    # Means of equal values can differ in the last bits, which is not variation.
    if len(x) < 3 or any(np.ptp(v) <= 1e-12 * np.abs(v).max() for v in (x, y)):
        return None
    return finite(np.corrcoef(x, y)[0, 1])


def spearman(x: Array, y: Array) -> float | None:
    return pearson(ranks(x), ranks(y))


def auc(confidence: Array, hits: Array) -> float | None:
    """Return the chance that a hit is more confident than a miss; a tie counts half."""
    from sklearn.metrics import roc_auc_score

    return None if hits.all() or not hits.any() else float(roc_auc_score(hits, confidence))


def resampled_means(columns: Array, seed: int, owners: Array | None = None) -> Array:
    """Return resamples × columns: the column means of users drawn with replacement.

    A row is a user, unless `owners` says whose each row is.
    """
    sizes: Array = np.ones(len(columns))
    if owners is not None:
        by_user = pd.DataFrame(columns).groupby(owners)
        columns = by_user.sum().to_numpy()
        sizes = by_user.size().to_numpy(float)
    users = len(columns)
    random = random_for("bootstrap", seed)
    means = np.full((RESAMPLES, columns.shape[1]), np.nan)
    if users >= FEWEST_USERS:
        for block in spans(RESAMPLES, 1_000_000 // users):
            draws = random.integers(users, size=(block.stop - block.start, users))
            counts = np.array([np.bincount(draw, minlength=users) for draw in draws], float)
            means[block] = counts @ columns / (counts @ sizes)[:, None]
    return means


def mean_intervals(columns: list[Array], seed: int, owners: Array | None = None) -> list[Interval]:
    """Return each column's mean, with its bootstrap interval."""
    resampled = resampled_means(np.column_stack(columns), seed, owners)
    return [Interval.of(column.mean(), resampled[:, n]) for n, column in enumerate(columns)]


def spearman_intervals(
    x: Array, y: Array, controls: list[Array], seed: int, owners: Array | None = None
) -> list[Interval]:
    """Return Spearman's correlation of x and y, then their partial one given each control.

    The values are ranked once. A covariance is made of means, so one resampling serves them all.
    """
    ranked = [ranks(values) / len(x) for values in (x, y, *controls)]
    ranked = [values - values.mean() if np.ptp(values) else np.zeros(len(x)) for values in ranked]
    pairs = list(combinations_with_replacement(range(len(ranked)), 2))
    columns = np.column_stack([*ranked, *(ranked[a] * ranked[b] for a, b in pairs)])
    moments = np.vstack([columns.mean(axis=0), resampled_means(columns, seed, owners)]).T

    def covariance(a: int, b: int, given: int | None = None) -> Array:
        plain: Array = moments[len(ranked) + pairs.index((a, b))] - moments[a] * moments[b]
        if given is None:
            return plain
        spread = np.maximum(covariance(given, given), 1e-15)  # a constant control explains nothing
        return np.asarray(plain - covariance(a, given) * covariance(b, given) / spread)

    def correlation(given: int | None) -> Interval:
        x_variance = covariance(0, 0, given)
        y_variance = covariance(1, 1, given)
        both_vary = np.minimum(x_variance, y_variance) > 1e-12
        scale = np.sqrt(np.where(both_vary, x_variance * y_variance, np.nan))
        values = (covariance(0, 1, given) / scale).clip(-1, 1)
        return Interval.of(values[0], resampled=values[1:])

    return [correlation(given) for given in (None, *range(2, len(ranked)))]


def user_uncertainty(uncertainty: Array) -> Array:
    """Return the mean over each user's list, and NaN for a user with no list."""
    top = np.ma.masked_invalid(uncertainty.astype(np.float64))
    return np.asarray(top.mean(axis=1).filled(np.nan))


def group_count(users: int) -> int:
    """Return how many groups Bernardis et al.'s correlations take, which is ten at least."""
    size = 200 if users >= 2000 else 50
    return min(max(users // size, BINS), users)


def equal_groups(uncertainty: Array, count: int, seed: int) -> Array:
    """Deal users into equal groups, from the least uncertain. Ties fall at random."""
    shuffled = random_for("ties", seed).permutation(len(uncertainty))
    order = shuffled[np.argsort(uncertainty[shuffled], kind="stable")]
    groups = np.empty(len(order), int)
    groups[order] = np.arange(len(order)) * count // len(order)
    return groups


def group_means(values: Array, groups: Array, count: int) -> Array:
    sizes = np.bincount(groups, minlength=count)
    return np.bincount(groups, values, count) / np.where(sizes, sizes, np.nan)


def commonest_share(values: Array) -> float:
    """Return the share of users that hold the commonest value."""
    return float(np.unique(values, return_counts=True)[1].max() / len(values))


def reliability(chances: Array, hits: Array, seed: int) -> Reliability:
    bins = equal_groups(chances, BINS, seed)
    stated = group_means(chances, bins, BINS)
    observed = group_means(hits, bins, BINS)
    return Reliability(
        stated=stated.tolist(),
        observed=observed.tolist(),
        ece=np.average(np.abs(stated - observed), weights=np.bincount(bins)),
        brier=np.square(chances - hits).mean(),
        constant_brier=hits.var(),
    )
