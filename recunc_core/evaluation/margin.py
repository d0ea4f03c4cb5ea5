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


class Miss(NamedTuple):
    """How one earlier forecast turned out."""

    said: float
    happened: int
    scatter: float
    """The sum of users' squared errors, once the window's own level is taken out."""

    @classmethod
    def of(cls, chances: Array, hits: Array) -> Self:
        said, happened = np.nansum(chances, axis=1, dtype=float), hits.sum(axis=1)
        level = happened.sum() / max(said.sum(), 1e-9)
        return cls(said.sum(), int(happened.sum()), np.square(happened - level * said).sum())


class Margin(BaseModel, frozen=True):
    spread: float = PRIOR_SPREAD
    dispersion: float = PRIOR_DISPERSION
    windows: int = 0
    """The length of the record."""

    @classmethod
    def of(cls, record: Sequence[Miss]) -> Self:
        if not record:
            return cls()
        said, happened, scatter = np.array(record).T
        dispersion = (scatter.sum() + PRIOR_DISPERSION) / (happened.sum() + 1)
        # About 0, not about their mean: a forecast that is always low must widen its range too.
        squares = np.log((happened + 0.5) / (said + 0.5)) ** 2
        between = max((squares - dispersion / (said + 0.5)).sum(), 0)
        spread = np.sqrt((between + PRIOR_SPREAD**2) / (len(record) + 1))
        return cls(spread=spread, dispersion=dispersion, windows=len(record))

    def _deviation(self, said: Array | float) -> Array:
        return np.asarray(np.sqrt(self.spread**2 + self.dispersion / (said + 0.5)))

    def quantile(self, said: Array | float, share: float) -> Array:
        """The number of hits that is not reached with chance `share`, by Student's t."""
        factor = np.exp(stdtrit(self.windows + 1, share) * self._deviation(said))
        return np.asarray((said + 0.5) * factor - 0.5)

    def bounds(self, said: float, shown: int) -> tuple[int, int]:
        tail = (1 - CONFIDENCE) / 2
        low, high = (round(float(self.quantile(said, share))) for share in (tail, 1 - tail))
        return max(low, 0), min(high, shown)

    def surprise(self, said: float, happened: int) -> float:
        """The chance of a result at least this far off, in either direction."""
        distance = abs(np.log((happened + 0.5) / (said + 0.5))) / self._deviation(said)
        return float(2 * stdtr(self.windows + 1, -distance))
