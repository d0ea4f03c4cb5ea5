"""What came of a forecast that was sent: its hits, its guarantee, drift, and sending's lift."""

from typing import Literal, Self

import pandas as pd
from pydantic import BaseModel

from recunc_core.evaluation.effect import Effect
from recunc_core.evaluation.forecast import Revenue
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.identity import later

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
