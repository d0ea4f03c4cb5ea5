"""What came of a forecast that was sent: its hits, its guarantee, drift, and sending's lift."""

from typing import Literal, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import stdtrit

from recunc_core.evaluation.prediction_interval import CONFIDENCE, PredictionInterval

FALSE_ALARMS = 0.05
"""The share of sound forecasts that raise the alarm."""
FEWEST_CONTROLS, FEWEST_CONTROL_HITS = 30, 15


class Lift(BaseModel, frozen=True):
    """The hits that sending added, with a 90% interval. None for too small a control group."""

    controls: int
    """The users in the control group."""
    extra_hits: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """From `user`, `chance`, `hit` and `control`."""
        users = rows.groupby(["control", "user"])[["chance", "hit"]].sum().reset_index()
        sent, kept = users[~users["control"]], users[users["control"]]
        if (
            min(len(sent), len(kept)) < FEWEST_CONTROLS
            or kept["chance"].sum() < FEWEST_CONTROL_HITS
        ):
            return cls(controls=len(kept))
        # Hits for each one expected: the chances take out most of what differs between the groups.
        rates, variances = [], []
        for group in (sent, kept):
            rates.append(rate := group["hit"].sum() / group["chance"].sum())
            errors = group["hit"] - rate * group["chance"]
            variances.append(len(group) * errors.var() / group["chance"].sum() ** 2)
        predicted = sent["chance"].sum()
        freedom = min(len(sent), len(kept), max(kept["hit"].gt(0).sum(), 2)) - 1
        half = stdtrit(freedom, (1 + CONFIDENCE) / 2) * np.sqrt(sum(variances)) * predicted
        extra = (rates[0] - rates[1]) * predicted
        return cls(controls=len(kept), extra_hits=extra, low=extra - half, high=extra + half)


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

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        interval: PredictionInterval,
        guaranteed: float | None,
        *,
        partial: bool,
    ) -> Self:
        """From `chance` and `hit`."""
        rows = rows[rows["chance"].notna()]
        predicted, observed = rows["chance"].astype(float).sum(), int(rows["hit"].sum())
        low, high = interval.bounds(predicted, len(rows))
        is_far = interval.surprise(predicted, observed) < FALSE_ALARMS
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
