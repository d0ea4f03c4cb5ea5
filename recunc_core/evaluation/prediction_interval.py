"""How far a forecast may be off, from how far earlier ones were.

log(happened ÷ said) has two parts. Whole windows are off together, by `spread`, however many
lists are sent. Single users add noise of variance `dispersion` ÷ said, which matters for few.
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
PROMISE_POINT = 0.07
"""Below 1 − CONFIDENCE, because real logs dip further than they rise."""


class Miss(NamedTuple):
    """How one earlier forecast turned out."""

    said: float
    happened: int
    scatter: float
    """The sum of users' squared errors, once the window's own level is taken out."""
    top_said: float
    top_happened: int
    """Among the likeliest pairs, which hold TOP_SHARE of what was said."""

    @classmethod
    def of(cls, chances: Array, hits: Array) -> Self:
        said, happened = np.nansum(chances, axis=1, dtype=float), hits.sum(axis=1)
        level = happened.sum() / max(said.sum(), 1e-9)
        scatter = np.square(happened - level * said).sum()
        ranked = -np.sort(-chances[~np.isnan(chances)])
        top = chances >= ranked[np.searchsorted(ranked.cumsum(dtype=float), TOP_SHARE * said.sum())]
        return cls(said.sum(), happened.sum(), scatter, chances[top].sum(), hits[top].sum())


class Margin(BaseModel, frozen=True):
    spread: float = PRIOR_SPREAD
    dispersion: float = PRIOR_DISPERSION
    windows: int = 0
    """The length of the record."""
    top_ratio: float = 1
    """Happened ÷ said among the likeliest pairs, or 1 if more. A promise rests on those."""

    @classmethod
    def of(cls, record: Sequence[Miss]) -> Self:
        if not record:
            return cls()
        said, happened, scatter, top_said, top_happened = np.array(record).T
        dispersion = (scatter.sum() + PRIOR_DISPERSION) / (happened.sum() + 1)
        # About 0, not about their mean: a forecast that is always low must widen its range too.
        squares = np.log((happened + 0.5) / (said + 0.5)) ** 2
        between = max((squares - dispersion / (said + 0.5)).sum(), 0)
        spread = np.sqrt((between + PRIOR_SPREAD**2) / (len(record) + 1))
        top = min((top_happened.sum() + PRIOR_TOP_HITS) / (top_said.sum() + PRIOR_TOP_HITS), 1)
        return cls(spread=spread, dispersion=dispersion, windows=len(record), top_ratio=top)

    def _deviation(self, said: Array | float) -> Array:
        return np.asarray(np.sqrt(self.spread**2 + self.dispersion / (said + 0.5)))

    def quantile(self, said: Array | float, share: float) -> Array:
        """The number of hits that is not reached with chance `share`, by Student's t."""
        factor = np.exp(stdtrit(self.windows + 1, share) * self._deviation(said))
        return np.asarray((said + 0.5) * factor - 0.5)

    def assured(self, said: Array) -> Array:
        """The hits that can be promised of the likeliest pairs."""
        return self.top_ratio * self.quantile(said, PROMISE_POINT)

    def bounds(self, said: float, shown: int) -> tuple[int, int]:
        tail = (1 - CONFIDENCE) / 2
        low, high = (round(float(self.quantile(said, share))) for share in (tail, 1 - tail))
        return max(low, 0), min(high, shown)

    def surprise(self, said: float, happened: int) -> float:
        """The chance of a result at least this far off, in either direction."""
        distance = abs(np.log((happened + 0.5) / (said + 0.5))) / self._deviation(said)
        return float(2 * stdtr(self.windows + 1, -distance))
