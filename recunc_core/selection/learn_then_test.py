"""A threshold that meets a wanted precision with 90% confidence, by Learn-then-Test."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.calibration.cross_fitted import FITTING, SHOWING, TESTING
from recunc_core.evaluation.groups import user_uncertainty

Abstain: TypeAlias = Literal["items", "users"]
ABSTAIN: tuple[Abstain, ...] = ("items", "users")

ERROR_RATE = 0.1
COVERAGES = np.concatenate([np.arange(1, 10), np.arange(10, 100, 2.5)]) / 100
STAKES = np.array([0.03, 0.06, 0.12, 0.25, 0.45, 0.7, 0.95])


def compared_values(values: Array, abstain: Abstain) -> Array:
    """What a threshold is compared with, for each pair. NaN where none is listed."""
    top = values.astype(np.float64)
    if abstain == "items":
        return top
    return np.where(np.isnan(top), np.nan, user_uncertainty(top)[:, None])


class Threshold(NamedTuple):
    value: float
    """Show a pair whose value is at most this."""
    coverage: float
    """This and `precision` are measured on the users who neither fitted nor tested."""
    precision: float | None


@dataclass(frozen=True)
class ThresholdCounts:
    """All that any guarantee needs to know about the users, whatever precision is wanted."""

    thresholds: Array
    """Rising. The last is infinite, and shows everything."""
    counts: Array
    """Role × threshold × pairs shown × hits among them: how many users."""

    @classmethod
    def of(cls, values: Array, hits: Array, roles: Array) -> "ThresholdCounts":
        """From the scored users' `compared_values`."""
        fitting = values[roles == FITTING]
        fitting = fitting[~np.isnan(fitting)]
        grid = np.quantile(fitting, COVERAGES, method="inverted_cdf") if len(fitting) else []
        thresholds = np.append(np.unique(grid), np.inf)
        size = hits.shape[1] + 1
        counts = np.empty((3, len(thresholds), size, size), np.int32)
        for place, threshold in enumerate(thresholds):
            shown = values <= threshold
            cells = (roles * size + shown.sum(axis=1)) * size + (shown & hits).sum(axis=1)
            counts[:, place] = np.bincount(cells, minlength=3 * size**2).reshape(3, size, size)
        return cls(thresholds, counts)

    @cached_property
    def start(self) -> int:
        """The threshold at which the fitting users prove the highest precision.

        It is the same whatever is wanted, so wanting more never shows more.
        """
        evidence = np.array([log_evidence(self.counts[FITTING], p / 100) for p in range(1, 100)])
        highest = max(int((evidence.max(axis=1) >= -np.log(ERROR_RATE)).sum()) - 1, 0)
        return int(evidence[highest].argmax())

    def curve(self, role: int | None = None) -> pd.DataFrame:
        """Precision and coverage at each threshold, for one role's users or for all."""
        counts = self.counts.sum(axis=0) if role is None else self.counts[role]
        sizes = np.arange(counts.shape[-1])
        shown, hits = counts.sum(axis=2) @ sizes, counts.sum(axis=1) @ sizes
        precision = hits / np.where(shown, shown, np.nan)
        return pd.DataFrame({"coverage": shown / max(shown[-1], 1), "precision": precision})

    def threshold(self, precision: float) -> Threshold | None:
        """The most lenient threshold that passes, or None.

        The fitting users choose where to start. Testing then moves to ever more lenient thresholds
        and stops at the first failure, which holds the family-wise error without a correction.
        """
        start = self.start
        passed = log_evidence(self.counts[TESTING, start:], precision) >= -np.log(ERROR_RATE)
        if not passed[0]:
            return None
        place = start + int(passed.cumprod().sum()) - 1
        coverage, measured = self.curve(SHOWING).to_numpy()[place]
        return Threshold(self.thresholds[place], coverage, None if np.isnan(measured) else measured)

    def refusal(self, precision: float) -> str:
        """What to say when no threshold passes."""
        best = next((p for p in range(99, 0, -1) if self.threshold(p / 100)), None)
        remedy = (
            f"The highest that does is {best}%." if best else "Try another method or more users."
        )
        return (
            f"No threshold meets a precision of {precision * 100:g}% with 90% confidence. {remedy}"
        )


def log_evidence(counts: Array, precision: float) -> Array:
    """For each threshold, the log of an e-value against "precision is at most the wanted one".

    Each user pays X = hits − precision · shown, which is at least −precision · k. If X's mean is at
    most 0, wealth that is staked on X user after user is not expected to grow, so by Markov's
    inequality it reaches 1 / ERROR_RATE with chance ERROR_RATE at most. That holds at any number
    of users, and for the mean over several stakes.
    """
    shown, hits = np.nonzero(counts.any(axis=0))
    worst_loss = precision * (counts.shape[-1] - 1)
    growth = np.log1p((hits - precision * shown)[:, None] / worst_loss * STAKES)
    wealth = counts[:, shown, hits] @ growth
    return np.asarray(np.logaddexp.reduce(wealth, axis=-1) - np.log(len(STAKES)))
