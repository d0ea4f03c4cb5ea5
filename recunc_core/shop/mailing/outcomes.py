"""What came of a mailing: its hits, its guarantee, drift, and whether the log covers it."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, HOUR, Window
from recunc_core.identity import later
from recunc_core.present.numbers import amount, counted
from recunc_core.shop.forecast.intervals import PredictionInterval
from recunc_core.shop.forecast.record import Revenue
from recunc_core.shop.mailing.effect import Effect

FALSE_ALARMS = 0.05
"""The share of sound forecasts that raise the alarm."""
WEEK = 7 * DAY
WEEKS_COMPARED = 6
SURELY_SOME = 5
"""So many visits are no stray rows. And where so many are usual, none is no chance."""
NEGLIGIBLE = 0.02
"""Of a window's visits."""
VERDICTS = {
    "partial": "so far. The log does not cover the whole period, so this result is partial",
    "as forecast": "in all, as forecast",
    "below": "in all, which is below the range",
    "above": "in all, which is above the range",
    "no range": "in all",
}


class Lift(BaseModel, frozen=True):
    """What one mailing added, with its interval. None for too small a control group."""

    controls: int = Field(serialization_alias="held_out")
    """The users in the control group."""
    extra_hits: float | None = None
    low: float | None = None
    high: float | None = None
    counts: Literal["hits", "purchases"] = "hits"
    """All purchases. Records of cache format 2 count hits, which mail may only have moved."""

    @classmethod
    def of(cls, effect: Effect) -> Self:
        ends = {}
        if added := effect.purchases:
            ends = {"extra_hits": added.estimate, "low": added.low, "high": added.high}
        return cls(controls=effect.controls, counts="purchases", **ends)


class Outcome(BaseModel, frozen=True):
    """A mailing's expected hits against its actual ones."""

    shown: int
    """The rows that have a chance. Fallback rows have none, and are left out."""
    predicted: float = Field(serialization_alias="said")
    low: int | None
    high: int | None
    """Both None if the forecast gave no range."""
    observed: int = Field(serialization_alias="happened")
    partial: bool
    """The log does not cover the whole window, so more may yet happen."""
    alarm: bool
    guaranteed: float | None
    lift: Lift | None = None
    revenue: Revenue | None = later(None)

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        interval: PredictionInterval,
        guaranteed: float | None,
        *,
        partial: bool,
        controls: pd.DataFrame | None = None,
    ) -> Self:
        """Score rows of `chance` and `hit`. A rise that `controls` lack raises no alarm."""
        rows = rows[rows["chance"].notna()]
        predicted, observed = _totals(rows)
        low, high = interval.bounds(predicted, len(rows))
        is_far = interval.surprise(predicted, observed) < FALSE_ALARMS
        if is_far and observed > predicted and controls is not None:
            expected, found = _totals(controls)
            is_far = found > expected and interval.surprise(expected, found) < FALSE_ALARMS
        return cls(
            shown=len(rows),
            predicted=predicted,
            low=low,
            high=high,
            observed=observed,
            partial=partial,
            alarm=is_far and not partial,
            guaranteed=guaranteed,
        )

    @property
    def precision(self) -> float | None:
        return self.observed / self.shown if self.shown else None

    @property
    def kept(self) -> bool | None:
        """Whether the guarantee was kept. None if there was none, or if it is still open."""
        if self.guaranteed is None:
            return None
        is_met = (self.precision or 0) >= self.guaranteed
        return is_met if is_met or not self.partial else None

    @property
    def verdict(self) -> Literal["partial", "as forecast", "below", "above", "no range"]:
        if self.partial:
            return "partial"
        if self.low is None or self.high is None:
            return "no range"
        if self.observed < self.low:
            return "below"
        return "above" if self.observed > self.high else "as forecast"

    @property
    def sentence(self) -> str:
        ends = "no range was given" if self.low is None else f"{self.low:,} to {self.high:,}"
        return (
            f"{amount(self.predicted)} hits were expected of "
            f"{counted(self.shown, 'recommendation')} ({ends}), and "
            f"{self.observed:,} happened {VERDICTS[self.verdict]}."
        )


def has_begun(log: Events, window: Window) -> bool:
    """Return whether the log reaches into the window. A stray later row does not count."""
    visits = _visits(log, window.start)
    return len(visits) >= SURELY_SOME or bool((visits < window.end).any())


def covers(log: Events, window: Window, until: int | None = None) -> bool:
    """Return whether the log lacks none of the window's hours in which the shop sells.

    `until` says that the log is complete up to then, though its last event is earlier.
    """
    assert log.times is not None
    length = window.end - window.start
    if log.times.min() > window.start + min(2 * DAY, length / 2):  # it may start after a weekend
        return False
    if until is not None:
        return until >= window.end
    visits = _visits(log, window.start - length - WEEKS_COMPARED * WEEK)
    if (visits >= window.end).sum() >= SURELY_SOME:
        return True
    last = visits[visits < window.end].max(initial=window.start - 1)
    midnight = min((last // DAY + 1) * DAY, window.end)
    shifts = WEEK * (np.arange(WEEKS_COMPARED) + 1 + (window.end - last) // WEEK)
    shifts = shifts[last - shifts >= log.times.min()]
    if last < window.start or not len(shifts):
        return bool(last >= window.start and midnight == window.end)

    def usual(start: int, end: int) -> float:
        return float(
            np.mean(visits.searchsorted(end - shifts) - visits.searchsorted(start - shifts))
        )

    little = NEGLIGIBLE * usual(*window)
    is_cut_off = usual(last + 1, midnight) > max(SURELY_SOME, little)
    return not is_cut_off and usual(midnight, window.end) <= little


def _totals(rows: pd.DataFrame) -> tuple[float, int]:
    return rows["chance"].astype(float).sum(), int(rows["hit"][rows["chance"].notna()].sum())


def _visits(log: Events, since: int) -> Array:
    """Return the visits' times, in order. A user's events of one hour are one visit."""
    recent = log.between(since, np.inf)
    assert recent.times is not None
    order = np.argsort(-recent.times, kind="stable")
    hours = (recent.times[order] - since) // HOUR
    _, latest = np.unique(hours * log.shape[0] + recent.users[order], return_index=True)
    return np.sort(recent.times[order][latest])
