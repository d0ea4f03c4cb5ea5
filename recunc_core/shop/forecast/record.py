"""A forecast, and its backtest: predicted against observed hits, window by window."""

from collections.abc import Iterable
from typing import Literal, TypeAlias

import numpy as np
from pydantic import BaseModel
from scipy.special import bdtr, stdtrit

from recunc_core.arrays import Array
from recunc_core.evaluation.statistics import Interval, finite
from recunc_core.shop.forecast.intervals import CONFIDENCE, PredictionInterval

FEWEST_WINDOWS = 3
MOST_BIAS, WIDEST_RANGE = 4 / 3, 5
"""As ratios: of predicted and observed hits, and of the range's two ends."""

Doubt: TypeAlias = Literal["short", "changed", "biased", "missed", "wide"]
DOUBTS: dict[Doubt, str] = {
    "short": "it is too short to tell",
    "biased": "expected and actual hits are too far apart",
    "missed": "the range failed too often",
    "changed": "the last window was far outside its range, so something has changed",
    "wide": "windows differ so much that the range says little",
}


class Count(BaseModel, frozen=True):
    shown: int
    predicted: float
    """The sum of the chances."""
    observed: int | None

    @classmethod
    def of(cls, chosen: Array, chances: Array, hits: Array | None) -> "Count":
        observed = None if hits is None else hits[chosen].sum()
        return cls(
            shown=chosen.sum(), predicted=chances[chosen].sum(dtype=float), observed=observed
        )

    @classmethod
    def total(cls, counts: Iterable["Count"]) -> "Count":
        shown, predicted, observed = zip(
            *((c.shown, c.predicted, c.observed) for c in counts), strict=True
        )
        known = None if None in observed else sum(observed)
        return cls(shown=sum(shown), predicted=sum(predicted), observed=known)


class Outlook(BaseModel, frozen=True):
    """The visits to expect in a window: the recent level, and factors on it."""

    usual: float
    weekdays: float
    """It is 1 for whole weeks. It includes the time of day."""
    trend: float
    last_year: float
    open_share: float
    least_open: float
    """The open share, if every day of `closed` is."""
    closed: list[int]
    """The days that may be closed, counted from 1970."""
    is_named: bool
    """The user named them. Otherwise they were closed last year."""
    spread: float
    """How far such forecasts of whole windows were off on this log, on a log scale."""

    @property
    def visits(self) -> float:
        return self.usual * self.weekdays * self.trend * self.last_year * self.open_share

    @property
    def stretch(self) -> dict[str, float]:
        """For its range: a closure may be complete, and last year's may not come again."""
        return {
            "floor": min(self.least_open / self.open_share, 1),
            "ceiling": 1 if self.is_named else 1 / self.open_share,
        }


class Revenue(BaseModel, frozen=True):
    """Of the listed items."""

    predicted: float
    observed: float | None
    interval: PredictionInterval

    @property
    def bounds(self) -> tuple[float, float]:
        return self.interval.ends(self.predicted)

    @property
    def held(self) -> bool:
        low, high = self.bounds
        return low <= (self.observed or 0) <= high


class WindowRecord(Count, frozen=True):
    start: int
    end: int
    recipients: int
    interval: PredictionInterval
    repeats: Count
    """The part that users already had."""
    baselines: dict[str, int] = {}
    """The hits of the simple models' lists, cut to the same lengths."""
    outlook: Outlook | None = None
    """Like the next two, it is missing from runs of an earlier recunc."""
    buyers: dict[str, Count] = {}
    """By status: the recipients, and how many of them buy anything. For reported windows."""
    revenue: Revenue | None = None
    share: float = 1
    """Below 1, all its figures are those of a sample: this share of the recipients."""

    @property
    def bounds(self) -> tuple[int, int]:
        return self.interval.bounds(self.predicted, self.shown)

    @property
    def held(self) -> bool:
        low, high = self.bounds
        return low <= (self.observed or 0) <= high

    def learnt_from(self, share: float) -> "WindowRecord":
        """With ranges that allow for chances which were learnt on that share of the recipients."""
        revenue = self.revenue
        if revenue:
            wider = revenue.interval.learnt_from(share, revenue.predicted)
            revenue = revenue.model_copy(update={"interval": wider})
        interval = self.interval.learnt_from(share, self.predicted)
        return self.model_copy(update={"interval": interval, "revenue": revenue})

    def as_cautious_as(self, other: "WindowRecord") -> "WindowRecord":
        revenue = self.revenue
        if revenue and other.revenue:
            wider = revenue.interval.at_least(other.revenue.interval)
            revenue = revenue.model_copy(update={"interval": wider})
        interval = self.interval.at_least(other.interval)
        return self.model_copy(update={"interval": interval, "revenue": revenue})


class Forecast(BaseModel, frozen=True):
    windows: list[WindowRecord]
    """The reported ones, oldest first."""
    upcoming: WindowRecord | None
    """None for outside lists that all have their outcome."""
    unrestricted: list[WindowRecord] = []
    """With a stock, `windows` are a what-if, and these are the same windows with every item."""

    @property
    def current(self) -> WindowRecord:
        """The window whose lists are browsed."""
        return self.upcoming or self.windows[-1]

    @property
    def predicted(self) -> float:
        return sum(window.predicted for window in self.windows)

    @property
    def observed(self) -> Array:
        return np.array([window.observed for window in self.windows])

    @property
    def shown(self) -> Array:
        return np.array([window.shown for window in self.windows])

    @property
    def held(self) -> int:
        return sum(window.held for window in self.windows)

    @property
    def errors(self) -> tuple[float, float] | None:
        """Absolute error ÷ hits: ours, and that of repeating the hit rate of the window before."""
        ours = repeated = hits = 0.0
        for window in self.windows:
            if earlier := [each for each in self.windows if each.end <= window.start]:
                rate, observed = (
                    (earlier[-1].observed or 0) / earlier[-1].shown,
                    window.observed or 0,
                )
                ours += abs(window.predicted - observed)
                repeated += abs(rate * window.shown - observed)
                hits += observed
        return (ours / hits, repeated / hits) if hits and repeated else None

    @property
    def skill(self) -> float | None:
        """The share of the error of "as last time" that the forecast avoids."""
        return 1 - self.errors[0] / self.errors[1] if self.errors else None

    @property
    def buyers(self) -> dict[str, Count]:
        """By status, over the windows."""
        statuses = self.windows[-1].buyers
        return {status: Count.total(w.buyers[status] for w in self.windows) for status in statuses}

    @property
    def parts(self) -> dict[str, Count]:
        """Items that the user already had, and new ones: either can hide the other."""
        whole = np.sum([(w.shown, w.predicted, w.observed or 0) for w in self.windows], axis=0)
        had = np.sum([list(vars(w.repeats).values()) for w in self.windows], axis=0)
        sums = {"repeats": had, "new": whole - had}
        return {name: Count(shown=s[0], predicted=s[1], observed=s[2]) for name, s in sums.items()}

    @property
    def doubt(self) -> Doubt | None:
        """The first reason why this record is too poor to rely on; None if there is none."""
        last, (low, high) = self.windows[-1], self.current.bounds
        ratio = (self.predicted + 0.5) / (self.observed.sum() + 0.5)
        doubts: dict[Doubt, bool] = {
            "short": len(self.windows) < FEWEST_WINDOWS,
            "changed": last.interval.surprise(last.predicted, last.observed or 0) < 0.01,
            "missed": bdtr(self.held, len(self.windows), CONFIDENCE) < 0.05,
            "biased": max(ratio, 1 / ratio) > MOST_BIAS,
            "wide": high > WIDEST_RANGE * low,
        }
        return next((doubt for doubt, applies in doubts.items() if applies), None)

    @property
    def gives_range(self) -> bool:
        """The coming window gets no range if its record shows that ranges do not hold."""
        return self.doubt not in ("changed", "missed")

    @property
    def baselines(self) -> dict[str, Array]:
        names = self.windows[-1].baselines
        return {name: np.array([w.baselines.get(name, 0) for w in self.windows]) for name in names}


def ratio_over_windows(above: Array, below: Array) -> Interval:
    """Σ above ÷ Σ below, with a 95% interval from the jackknife of its log over windows.

    A bootstrap of so few windows gives intervals that are much too narrow.
    """
    count = len(above)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = above.sum() / below.sum()
        left_out = np.log((above.sum() - above) / (below.sum() - below))
    if count < FEWEST_WINDOWS or not np.isfinite(left_out).all():
        return Interval(value=finite(ratio))
    factor = np.exp(stdtrit(count - 1, 0.975) * np.sqrt((count - 1) * left_out.var()))
    return Interval(value=ratio, low=ratio / factor, high=ratio * factor)
