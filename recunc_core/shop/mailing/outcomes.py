"""What came of a mailing: its hits, its guarantee, drift, and whether the log covers it."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recunc_core.arrays import Array
from recunc_core.data.events import Events
from recunc_core.data.times import DAY, HOUR, Window
from recunc_core.identity import later
from recunc_core.shop.forecast.intervals import PredictionInterval
from recunc_core.shop.forecast.record import Revenue
from recunc_core.shop.mailing.effect import Effect

FALSE_ALARMS = 0.05
"""The share of sound forecasts that raise the alarm."""


class Lift(BaseModel, frozen=True):
    """What one mailing added, with its interval. None for too small a control group."""

    controls: int
    """The users in the control group."""
    extra_hits: float | None = None
    low: float | None = None
    high: float | None = None
    counts: Literal["hits", "purchases"] = "hits"
    """All purchases. Records of cache format 2 count hits, which mail may only have moved."""

    @classmethod
    def of(cls, effect: Effect) -> Self:
        found = effect.purchases.model_dump() if effect.purchases else {"estimate": None}
        return cls(
            controls=effect.controls, extra_hits=found.pop("estimate"), **found, counts="purchases"
        )


class Outcome(BaseModel, frozen=True):
    shown: int
    """The rows that have a chance. Fallback rows have none, and are left out."""
    predicted: float
    low: int
    high: int
    observed: int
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
        """From `chance` and `hit`. With `controls`, a rise that they lack is the mail's work."""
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
        """None where there was no guarantee, or where it can still be kept."""
        if self.guaranteed is None:
            return None
        is_met = (self.precision or 0) >= self.guaranteed
        return is_met if is_met or not self.partial else None

    @property
    def verdict(self) -> Literal["partial", "as forecast", "below", "above"]:
        if self.partial:
            return "partial"
        if self.observed < self.low:
            return "below"
        return "above" if self.observed > self.high else "as forecast"


def _totals(rows: pd.DataFrame) -> tuple[float, int]:
    return rows["chance"].astype(float).sum(), int(rows["hit"][rows["chance"].notna()].sum())


WEEK = 7 * DAY
WEEKS_COMPARED = 6
SURELY_SOME = 5
"""So many visits are no stray rows. And where so many are usual, none is no chance."""
NEGLIGIBLE = 0.02
"""Of a window's visits."""


def has_begun(log: Events, window: Window) -> bool:
    """A stray row with a later date does not begin it."""
    visits = _visits(log, window.start)
    return len(visits) >= SURELY_SOME or bool((visits < window.end).any())


def covers(log: Events, window: Window, until: int | None = None) -> bool:
    """`until` says that the log is complete up to then, though its last event is earlier."""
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
        ends = np.searchsorted(visits, [start - shifts, end - shifts])
        return float(np.mean(ends[1] - ends[0]))

    little = NEGLIGIBLE * usual(*window)
    is_cut_off = usual(last + 1, midnight) > max(SURELY_SOME, little)
    return not is_cut_off and usual(midnight, window.end) <= little


def _visits(log: Events, since: int) -> Array:
    """Their times, in order. A user's events of one hour are one visit."""
    recent = log.between(since, np.inf)
    assert recent.times is not None
    order = np.argsort(-recent.times, kind="stable")
    hours = (recent.times[order] - since) // HOUR
    _, latest = np.unique(hours * log.shape[0] + recent.users[order], return_index=True)
    return np.sort(recent.times[order][latest])
