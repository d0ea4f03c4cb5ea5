"""How far a forecast of hits or of revenue may be off, from how far earlier ones were.

log(observed ÷ predicted) has three parts. Whole windows are off together, by `spread`, however many
lists are sent. Each item is off by `item_spread`, which matters where many lists rest on the same
few. Single users add noise of variance `dispersion` ÷ predicted, which matters where few are sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.uncertainty.candidates import Recommendations
from recunc_core.uncertainty.guarantees import (
    Abstain,
    Cut,
    Guarantee,
    NoGuaranteeError,
    compared_values,
)

CONFIDENCE = 0.9
PRIOR_SPREAD = 0.15
"""Before a log has shown how far its forecasts of visits are off."""
PRIOR_WINDOWS = 6
"""Those errors count as so many windows, so that a short or a lucky record cannot set the range."""
PRIOR_DISPERSION = 2.0
PRIOR_ITEM_SPREAD = 0.3
MOST_TIMES_MEDIAN = 3
"""An error counts for at most so many times the median one."""
FURTHEST = 4
"""On a log scale. The noise of a tiny forecast would otherwise lift its upper end without bound."""
TOP_SHARE, PRIOR_TOP_HITS = 1 / 3, 20
GUARANTEE_QUANTILE = 0.07
"""Below 1 − CONFIDENCE, because real logs dip further than they rise."""


class Residual(NamedTuple):
    """How one earlier forecast turned out."""

    predicted: float
    observed: float
    scatter: float
    """The sum of users' squared errors, once the window's own level is taken out."""
    item_variance: float
    """The mean of items' squared relative errors likewise, less what chance explains."""
    concentration: float
    top_predicted: float
    top_observed: float
    """Among the likeliest pairs, which hold TOP_SHARE of what was predicted."""

    @classmethod
    def of(cls, expected: Array, actual: Array, items: Array) -> Self:
        """Measure it from each place's chance and hit, or its expected and actual revenue."""
        predicted = np.nansum(expected, axis=1, dtype=float)
        observed = actual.sum(axis=1)
        level = observed.sum() / max(predicted.sum(), 1e-9)
        scatter = np.square(observed - level * predicted).sum()
        listed = items != NO_ITEM
        expected, actual, items = expected[listed], actual[listed], items[listed]
        errors = actual - level * expected
        by_item = level * np.bincount(items, expected)
        together = np.square(np.bincount(items, errors)).sum() - np.square(errors).sum()
        ranked = -np.sort(-expected)
        place = np.searchsorted(ranked.cumsum(dtype=float), TOP_SHARE * predicted.sum())
        top = expected >= ranked[place]
        return cls(
            predicted.sum(),
            observed.sum(),
            scatter,
            together / max(np.square(by_item).sum(), 1e-9),
            concentration(items, expected),
            expected[top].sum(),
            actual[top].sum(),
        )


def concentration(items: Array, expected: Array) -> float:
    """Return the sum of the items' squared shares of what is expected: 1 ÷ n if equal."""
    by_item = np.bincount(pd.factorize(items.ravel())[0], np.nan_to_num(expected.ravel()))
    return float(np.square(by_item).sum() / max(by_item.sum() ** 2, 1e-18))


def running_concentration(items: Array, expected: Array) -> Array:
    """Return the concentration of the first pair, of the first two, and so on."""
    expected = expected.astype(float)
    so_far = pd.Series(expected).groupby(items).cumsum().to_numpy()
    squares = (expected * (2 * so_far - expected)).cumsum()
    return np.asarray(squares / np.square(expected.cumsum()).clip(1e-18))


class PredictionInterval(BaseModel, frozen=True):
    """The distribution of a forecast's outcome about its prediction."""

    spread: float = PRIOR_SPREAD
    dispersion: float = PRIOR_DISPERSION
    windows: int = 0
    """The length of the record."""
    top_ratio: float = 1
    """Observed ÷ predicted among the likeliest pairs, which a guarantee rests on; at most 1."""
    prior_windows: int = 1
    item_spread: float = 0
    concentration: float = 0
    """That of the lists in question. `on` gives the interval of others."""
    floor: float = 1
    ceiling: float = 1
    """Factors on the range's two ends, in a window that may be partly closed."""

    @classmethod
    def of(
        cls, record: Sequence[Residual], visits: float = PRIOR_SPREAD, typical: float = 1
    ) -> Self:
        """Estimate it from earlier forecasts' residuals.

        `visits` is the spread of the forecast of visits, and `typical` is what one hit adds.
        """
        if not record:
            spread = max(visits, PRIOR_SPREAD)
            dispersion = PRIOR_DISPERSION * typical
            return cls(spread=spread, dispersion=dispersion, item_spread=PRIOR_ITEM_SPREAD)
        past = Residual(*np.array(record).T)
        predicted, observed = np.array([past.predicted, past.observed]) + typical / 2
        dispersions = (past.scatter + PRIOR_DISPERSION * typical**2 / 2) / observed
        dispersion = np.average(
            dispersions.clip(0, MOST_TIMES_MEDIAN * np.median(dispersions)), weights=predicted
        )
        item_variance = (np.sum(past.item_variance) + PRIOR_ITEM_SPREAD**2) / (len(record) + 1)
        item_variance = max(item_variance, 0)
        # About 0, not about their mean: a forecast that is always low must widen its range too.
        noise = dispersion / predicted + item_variance * past.concentration
        squares = winsorised(np.log(observed / predicted) ** 2, noise + visits**2)
        between = max((squares - noise).sum(), 0)
        freedom = len(record) + PRIOR_WINDOWS
        average = (between + PRIOR_WINDOWS * visits**2) / freedom
        # Errors come in bursts that an average hides, so the range also covers the record's worst.
        worst = np.max(squares / stdtrit(freedom, (1 + CONFIDENCE) / 2) ** 2 - noise)
        prior_top = PRIOR_TOP_HITS * typical
        top = (np.sum(past.top_observed) + prior_top) / (np.sum(past.top_predicted) + prior_top)
        return cls(
            spread=np.sqrt(max(average, worst)),
            dispersion=dispersion,
            windows=len(record),
            prior_windows=PRIOR_WINDOWS,
            top_ratio=min(top, 1),
            item_spread=np.sqrt(item_variance),
        )

    def on(self, items: Array, expected: Array) -> Self:
        """Return the interval for pairs with these items and chances, or expected revenue."""
        return self.model_copy(update={"concentration": concentration(items, expected)})

    def at_least(self, other: Self) -> Self:
        """Return an interval that is as cautious as both."""
        changes = {}
        for name in ("spread", "dispersion", "item_spread"):
            changes[name] = max(getattr(self, name), getattr(other, name))
        for name in ("windows", "prior_windows", "top_ratio"):
            changes[name] = min(getattr(self, name), getattr(other, name))
        return self.model_copy(update=changes)

    @property
    def _freedom(self) -> int:
        return self.windows + self.prior_windows

    def learnt_from(self, share: float, predicted: float) -> Self:
        """Widen it for chances that were learnt on a sample, whose luck moves them all."""
        noise = self.dispersion * (1 - share) / (share * predicted + 0.5)
        return self.model_copy(update={"spread": float(np.sqrt(self.spread**2 + noise))})

    def _deviation(self, predicted: Array | float, concentrations: Array | None = None) -> Array:
        shared = self.concentration if concentrations is None else concentrations
        noise = self.item_spread**2 * shared + self.dispersion / (predicted + 0.5)
        return np.asarray(np.sqrt(self.spread**2 + noise))

    def quantile(
        self, predicted: Array | float, share: float, concentrations: Array | None = None
    ) -> Array:
        """Return the outcome that is not reached with chance `share`, by Student's t."""
        predicted = predicted * (self.floor if share < 0.5 else self.ceiling)
        distance = stdtrit(self._freedom, share) * self._deviation(predicted, concentrations)
        return np.asarray((predicted + 0.5) * np.exp(distance.clip(max=FURTHEST)) - 0.5)

    def ends(self, predicted: float) -> tuple[float, float]:
        """Return the low and the high end of the range."""
        tail = (1 - CONFIDENCE) / 2
        low, high = (max(float(self.quantile(predicted, share)), 0) for share in (tail, 1 - tail))
        return low, high

    def bounds(self, predicted: float, shown: int) -> tuple[int, int]:
        """Return the ends of a range of hits, which are whole and at most `shown`."""
        low, high = self.ends(predicted)
        return round(low), min(round(high), shown)

    def surprise(self, predicted: float, observed: float) -> float:
        """Return the chance of a result at least this far off, in either direction."""
        nearest = min(max(observed, predicted * self.floor), predicted * self.ceiling)
        distance = abs(np.log((observed + 0.5) / (nearest + 0.5))) / self._deviation(nearest)
        return float(2 * stdtr(self._freedom, -distance))


def winsorised(squares: Array, least: Array | float = 0) -> Array:
    """Cap squared errors, so that one failed week does not set the range for months."""
    usual = np.median(squares) if len(squares) else 0
    return np.asarray(np.minimum(squares, MOST_TIMES_MEDIAN**2 * np.maximum(usual, least)))


@dataclass(frozen=True)
class FromInterval(Guarantee):
    """Cuts a forecast so that even a poor window, by its interval, reaches the precision."""

    interval: PredictionInterval

    def curve(self, chances: Array, items: Array, abstain: Abstain) -> tuple[Array, Array]:
        """Return every least chance, falling, and the precision that each can guarantee.

        A cut that rests on few items guarantees less.
        """
        listed = ~np.isnan(chances)
        values = compared_values(chances, abstain)[listed]
        order = np.argsort(-values)
        ranked = values[order]
        ends = np.flatnonzero(np.diff(ranked, append=-1))
        shared = running_concentration(items[listed][order], chances[listed][order])[ends]
        poor = self.interval.quantile(ranked.cumsum()[ends], GUARANTEE_QUANTILE, shared)
        return ranked[ends], self.interval.top_ratio * poor / (ends + 1)

    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        assert lists.chances is not None
        least = cut.min_chance or 0.0
        if cut.precision is not None:
            chances, items = lists.chances[users], lists.items[users]
            thresholds, precisions = self.curve(chances, items, cut.abstain)
            enough = thresholds[(precisions >= cut.precision) & (thresholds >= least)]
            if not len(enough):
                best = np.floor(precisions.max(initial=0) * 1000) / 10
                remedy = f"The highest that can be is {best:g}%." if best > 0 else "None can be."
                raise NoGuaranteeError(
                    f"A precision of {cut.precision * 100:g}% cannot be guaranteed with 90% "
                    f"confidence. {remedy}"
                )
            least = enough.min()  # so that wanting more never shows more
        return np.asarray(compared_values(lists.chances, cut.abstain) >= least)
