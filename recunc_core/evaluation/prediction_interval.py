"""How far a forecast may be off, from how far earlier ones were.

log(observed ÷ predicted) has two parts. Whole windows are off together, by `spread`, however many
lists are sent. Single users add noise of variance `dispersion` ÷ predicted.
That matters where few are sent.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel
from scipy.special import stdtr, stdtrit

from recunc_core.arrays import Array

CONFIDENCE = 0.9
PRIOR_SPREAD = 0.15
"""It counts as one window, so that a short or a lucky record cannot give a narrow range."""
PRIOR_DISPERSION = 2.0
TOP_SHARE, PRIOR_TOP_HITS = 1 / 3, 20
GUARANTEE_QUANTILE = 0.07
"""Below 1 − CONFIDENCE, because real logs dip further than they rise."""


class Residual(NamedTuple):
    """How one earlier forecast turned out."""

    predicted: float
    observed: int
    scatter: float
    """The sum of users' squared errors, once the window's own level is taken out."""
    top_predicted: float
    top_observed: int
    """Among the likeliest pairs, which hold TOP_SHARE of what was predicted."""

    @classmethod
    def of(cls, chances: Array, hits: Array) -> Self:
        predicted, observed = np.nansum(chances, axis=1, dtype=float), hits.sum(axis=1)
        level = observed.sum() / max(predicted.sum(), 1e-9)
        scatter = np.square(observed - level * predicted).sum()
        ranked = -np.sort(-chances[~np.isnan(chances)])
        top = (
            chances
            >= ranked[np.searchsorted(ranked.cumsum(dtype=float), TOP_SHARE * predicted.sum())]
        )
        return cls(predicted.sum(), observed.sum(), scatter, chances[top].sum(), hits[top].sum())


class PredictionInterval(BaseModel, frozen=True):
    spread: float = PRIOR_SPREAD
    dispersion: float = PRIOR_DISPERSION
    windows: int = 0
    """The length of the record."""
    top_ratio: float = 1
    """Observed ÷ predicted among the likeliest pairs, which a guarantee rests on; at most 1."""

    @classmethod
    def of(cls, record: Sequence[Residual]) -> Self:
        if not record:
            return cls()
        predicted, observed, scatter, top_predicted, top_observed = np.array(record).T
        dispersion = (scatter.sum() + PRIOR_DISPERSION) / (observed.sum() + 1)
        # About 0, not about their mean: a forecast that is always low must widen its range too.
        squares = np.log((observed + 0.5) / (predicted + 0.5)) ** 2
        between = max((squares - dispersion / (predicted + 0.5)).sum(), 0)
        spread = np.sqrt((between + PRIOR_SPREAD**2) / (len(record) + 1))
        top = min((top_observed.sum() + PRIOR_TOP_HITS) / (top_predicted.sum() + PRIOR_TOP_HITS), 1)
        return cls(spread=spread, dispersion=dispersion, windows=len(record), top_ratio=top)

    def at_least(self, other: Self) -> Self:
        """As cautious as both."""
        return type(self)(
            spread=max(self.spread, other.spread),
            dispersion=max(self.dispersion, other.dispersion),
            windows=min(self.windows, other.windows),
            top_ratio=min(self.top_ratio, other.top_ratio),
        )

    def _deviation(self, predicted: Array | float) -> Array:
        return np.asarray(np.sqrt(self.spread**2 + self.dispersion / (predicted + 0.5)))

    def quantile(self, predicted: Array | float, share: float) -> Array:
        """The number of hits that is not reached with chance `share`, by Student's t."""
        factor = np.exp(stdtrit(self.windows + 1, share) * self._deviation(predicted))
        return np.asarray((predicted + 0.5) * factor - 0.5)

    def guaranteed_hits(self, predicted: Array) -> Array:
        """The hits that can be guaranteed of the likeliest pairs."""
        return self.top_ratio * self.quantile(predicted, GUARANTEE_QUANTILE)

    def bounds(self, predicted: float, shown: int) -> tuple[int, int]:
        tail = (1 - CONFIDENCE) / 2
        low, high = (round(float(self.quantile(predicted, share))) for share in (tail, 1 - tail))
        return max(low, 0), min(high, shown)

    def surprise(self, predicted: float, observed: int) -> float:
        """The chance of a result at least this far off, in either direction."""
        distance = abs(np.log((observed + 0.5) / (predicted + 0.5))) / self._deviation(predicted)
        return float(2 * stdtr(self.windows + 1, -distance))
