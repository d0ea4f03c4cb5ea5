"""A forecast, and its backtest: predicted against observed hits, window by window."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import BaseModel, Field
from scipy.special import bdtr, stdtrit

from recunc_core.arrays import Array
from recunc_core.evaluation.statistics import Interval, finite
from recunc_core.shop.forecast.intervals import CONFIDENCE, PredictionInterval, Residual

FEWEST_WINDOWS = 3
MOST_BIAS, WIDEST_RANGE = 4 / 3, 5
"""As ratios: of predicted and observed hits, and of the range's two ends."""
CHANGED = "the last window was far outside its range, so something has changed"
MISSED = "the range failed too often"


class Count(BaseModel, frozen=True):
    """How many pairs or users there were, and their expected and actual hits."""

    shown: int
    predicted: float = Field(serialization_alias="said")
    """The sum of the chances."""
    observed: int | None = Field(serialization_alias="happened")

    @classmethod
    def of(cls, chosen: Array, chances: Array, hits: Array | None) -> "Count":
        observed = None if hits is None else hits[chosen].sum()
        return cls(
            shown=chosen.sum(), predicted=chances[chosen].sum(dtype=float), observed=observed
        )

    @classmethod
    def total(cls, counts: Collection["Count"]) -> "Count":
        observed = [count.observed for count in counts if count.observed is not None]
        return cls(
            shown=sum(count.shown for count in counts),
            predicted=sum(count.predicted for count in counts),
            observed=sum(observed) if len(observed) == len(counts) else None,
        )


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

    def interval(self, record: Sequence[Residual], typical: float = 1) -> PredictionInterval:
        """Return the window's interval. A closure may be complete, or last year's may not recur."""
        floor = min(self.least_open / self.open_share, 1)
        ceiling = 1 if self.is_named else 1 / self.open_share
        found = PredictionInterval.of(record, self.spread, typical)
        return found.model_copy(update={"floor": floor, "ceiling": ceiling})


class Revenue(BaseModel, frozen=True):
    """What the listed items were expected to bring in, and what they did."""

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
    """One window's expected and actual hits, with its range."""

    start: int
    end: int
    recipients: int
    interval: PredictionInterval
    repeats: Count
    """The part that users already had."""
    baselines: dict[str, int] = {}
    """The hits of the simple models' lists, cut to the same lengths."""
    outlook: Outlook | None = None
    """Like the next two, it is missing from runs of cache format 2."""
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
        """Widen the ranges for chances that were learnt on this share of the recipients."""
        revenue = self.revenue
        if revenue:
            wider = revenue.interval.learnt_from(share, revenue.predicted)
            revenue = revenue.model_copy(update={"interval": wider})
        interval = self.interval.learnt_from(share, self.predicted)
        return self.model_copy(update={"interval": interval, "revenue": revenue})

    def as_cautious_as(self, other: "WindowRecord") -> "WindowRecord":
        """Widen the ranges to those of the other record."""
        revenue = self.revenue
        if revenue and other.revenue:
            wider = revenue.interval.at_least(other.revenue.interval)
            revenue = revenue.model_copy(update={"interval": wider})
        interval = self.interval.at_least(other.interval)
        return self.model_copy(update={"interval": interval, "revenue": revenue})


class Forecast(BaseModel, frozen=True):
    """The coming window, and the record of the same forecast in past ones."""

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
    def past(self) -> Count:
        return Count.total(self.windows)

    @property
    def observed(self) -> Array:
        return np.array([window.observed for window in self.windows])

    @property
    def held(self) -> int:
        return sum(window.held for window in self.windows)

    @property
    def errors(self) -> tuple[float, float] | None:
        """Absolute error ÷ hits: ours, and that of repeating the hit rate of the window before."""
        ours = repeated = hits = 0.0
        for window in self.windows:
            if earlier := [each for each in self.windows if each.end <= window.start]:
                last_rate = (earlier[-1].observed or 0) / earlier[-1].shown
                observed = window.observed or 0
                ours += abs(window.predicted - observed)
                repeated += abs(last_rate * window.shown - observed)
                hits += observed
        return (ours / hits, repeated / hits) if hits and repeated else None

    @property
    def buyers(self) -> dict[str, Count]:
        """The recipients and buyers of each status, summed over the windows."""
        statuses = self.windows[-1].buyers
        return {name: Count.total([w.buyers[name] for w in self.windows]) for name in statuses}

    @property
    def parts(self) -> dict[str, Count]:
        """Items that the user already had, and new ones: either can hide the other."""
        repeats = Count.total([window.repeats for window in self.windows])
        new = Count(**{name: total - getattr(repeats, name) for name, total in self.past})
        return {"repeats": repeats, "new": new}

    @property
    def doubt(self) -> str | None:
        """The first reason why this record is too poor to rely on; None if there is none."""
        last = self.windows[-1]
        low, high = self.current.bounds
        ratio = (self.past.predicted + 0.5) / (self.observed.sum() + 0.5)
        doubts = {
            "it is too short to tell": len(self.windows) < FEWEST_WINDOWS,
            CHANGED: last.interval.surprise(last.predicted, last.observed or 0) < 0.01,
            MISSED: bdtr(self.held, len(self.windows), CONFIDENCE) < 0.05,
            "expected and actual hits are too far apart": max(ratio, 1 / ratio) > MOST_BIAS,
            "windows differ so much that the range says little": high > WIDEST_RANGE * low,
        }
        return next((doubt for doubt, applies in doubts.items() if applies), None)

    @property
    def gives_range(self) -> bool:
        """Whether the coming window gets a range: not if the record shows that ranges fail.

        A backtest still scores the range that it would have had, so that the record can recover.
        """
        return self.doubt not in (CHANGED, MISSED)

    @property
    def baselines(self) -> dict[str, Array]:
        """Each simple model's hits in each window."""
        names = self.windows[-1].baselines
        return {name: np.array([w.baselines.get(name, 0) for w in self.windows]) for name in names}


def ratio_over_windows(above: Array, below: Array) -> Interval:
    """Return Σ above ÷ Σ below, with a 95% interval from the jackknife of its log.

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
