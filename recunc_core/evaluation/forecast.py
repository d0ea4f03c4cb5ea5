"""Said against happened, window by window."""

from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel
from scipy.special import bdtr

from recunc_core.arrays import Array
from recunc_core.evaluation.prediction_interval import CONFIDENCE, Margin
from recunc_core.evaluation.statistics import RESAMPLES, Interval
from recunc_core.seeds import random_for

FEWEST_WINDOWS = 3
MOST_BIAS, WIDEST_RANGE = 4 / 3, 5
"""As ratios: of said and happened, and of the range's two ends."""

Doubt: TypeAlias = Literal["short", "changed", "biased", "missed", "wide"]


class Count(BaseModel, frozen=True):
    shown: int
    said: float
    """The sum of the chances."""
    happened: int | None

    @classmethod
    def of(cls, chosen: Array, chances: Array, hits: Array | None) -> "Count":
        happened = None if hits is None else hits[chosen].sum()
        return cls(shown=chosen.sum(), said=chances[chosen].sum(dtype=float), happened=happened)


class WindowRecord(Count, frozen=True):
    start: int
    end: int
    recipients: int
    margin: Margin
    repeats: Count
    """The part that users already had."""
    rivals: dict[str, int] = {}
    """The hits of the simple models' lists, cut to the same lengths."""

    @property
    def bounds(self) -> tuple[int, int]:
        return self.margin.bounds(self.said, self.shown)

    @property
    def held(self) -> bool:
        low, high = self.bounds
        return low <= (self.happened or 0) <= high


class Track(BaseModel, frozen=True):
    windows: list[WindowRecord]
    """The reported ones, oldest first."""
    upcoming: WindowRecord | None
    """None for outside lists that all have their outcome."""

    @property
    def said(self) -> float:
        return sum(window.said for window in self.windows)

    @property
    def happened(self) -> Array:
        return np.array([window.happened for window in self.windows])

    @property
    def shown(self) -> Array:
        return np.array([window.shown for window in self.windows])

    @property
    def held(self) -> int:
        return sum(window.held for window in self.windows)

    @property
    def parts(self) -> dict[str, Count]:
        """Items that the user already had, and new ones: either can hide the other."""
        whole = np.sum([(w.shown, w.said, w.happened or 0) for w in self.windows], axis=0)
        had = np.sum([list(vars(w.repeats).values()) for w in self.windows], axis=0)
        sums = {"repeats": had, "new": whole - had}
        return {name: Count(shown=s[0], said=s[1], happened=s[2]) for name, s in sums.items()}

    @property
    def doubt(self) -> Doubt | None:
        """The first reason why this record is too poor to rely on; None if there is none."""
        last, (low, high) = self.windows[-1], (self.upcoming or self.windows[-1]).bounds
        ratio = (self.said + 0.5) / (self.happened.sum() + 0.5)
        doubts: dict[Doubt, bool] = {
            "short": len(self.windows) < FEWEST_WINDOWS,
            "changed": last.margin.surprise(last.said, last.happened or 0) < 0.01,
            "biased": max(ratio, 1 / ratio) > MOST_BIAS,
            "missed": bdtr(self.held, len(self.windows), CONFIDENCE) < 0.05,
            "wide": high > WIDEST_RANGE * low,
        }
        return next((doubt for doubt, applies in doubts.items() if applies), None)

    @property
    def rivals(self) -> dict[str, Array]:
        names = self.windows[-1].rivals
        return {name: np.array([w.rivals.get(name, 0) for w in self.windows]) for name in names}


def ratio_over_windows(above: Array, below: Array) -> Interval:
    """Σ above ÷ Σ below, with an interval from resampling whole windows."""
    draws = random_for("windows", 0).integers(len(above), size=(4 * RESAMPLES, len(above)))
    with np.errstate(divide="ignore", invalid="ignore"):
        value, resampled = above.sum() / below.sum(), above[draws].sum(1) / below[draws].sum(1)
    return Interval.of(value, resampled if len(above) >= FEWEST_WINDOWS else np.zeros(0))
