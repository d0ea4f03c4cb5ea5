"""The precision guarantee: cutting lists so that a wanted share of what is shown are hits.

The method is Learn-then-Test (Angelopoulos et al. 2021), and holds nine times in ten.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from recunc_core.arrays import Array
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.statistics import finite, user_uncertainty
from recunc_core.uncertainty.calibration import FITTING, SHOWING, TESTING, user_roles
from recunc_core.uncertainty.candidates import Recommendations

Abstain: TypeAlias = Literal["items", "users"]
ABSTAIN: tuple[Abstain, ...] = ("items", "users")

ERROR_RATE = 0.1
ENOUGH_EVIDENCE = -np.log(ERROR_RATE)
COVERAGES = np.concatenate([np.arange(1, 10), np.arange(10, 100, 2.5)]) / 100
"""The thresholds that are tried show these shares of the fitting users' pairs."""
STAKES = np.array([0.03, 0.06, 0.12, 0.25, 0.45, 0.7, 0.95])


class NoGuaranteeError(RecuncError):
    """No threshold reaches the wanted precision, or the record is too poor to guarantee it."""


@dataclass(frozen=True)
class Cut:
    """How far down the lists to go. By default, all the way."""

    precision: float | None = None
    abstain: Abstain = "items"
    """Leave out single recommendations, or whole users by their list's mean."""
    min_chance: float | None = None

    def __post_init__(self) -> None:
        if self.precision is not None and not 0 < self.precision < 1:
            raise RecuncError(
                f"The precision is a share between 0 and 1, such as 0.4; not {self.precision}."
            )
        if not 0 <= (self.min_chance or 0) <= 1:
            raise RecuncError(
                f"{option('min_chance')} is a share from 0 to 1; not {self.min_chance}."
            )


class Threshold(NamedTuple):
    """A threshold that passed, and what it did for the users who neither fitted nor tested."""

    value: float
    """Show a pair whose value is at most this."""
    coverage: float
    precision: float | None


@dataclass(frozen=True)
class ThresholdCounts:
    """What each threshold shows of the users' lists. It serves any wanted precision."""

    thresholds: Array
    """Rising. The last is infinite, and shows everything."""
    counts: Array
    """Role × threshold × pairs shown × hits among them: how many users."""

    @classmethod
    def of(cls, values: Array, hits: Array, roles: Array) -> "ThresholdCounts":
        """Count the scored users, given their `compared_values`."""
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
        """The place of the threshold at which the fitting users prove the highest precision.

        It is the same whatever is wanted, so wanting more never shows more.
        """
        evidence = np.array([log_evidence(self.counts[FITTING], p / 100) for p in range(1, 100)])
        proven = int((evidence.max(axis=1) >= ENOUGH_EVIDENCE).sum())
        return int(evidence[max(proven - 1, 0)].argmax())

    def curve(self, role: int | None = None) -> pd.DataFrame:
        """Return precision and coverage at each threshold, for one role's users or for all."""
        counts = self.counts.sum(axis=0) if role is None else self.counts[role]
        sizes = np.arange(counts.shape[-1])
        shown = counts.sum(axis=2) @ sizes
        hits = counts.sum(axis=1) @ sizes
        precision = hits / np.where(shown, shown, np.nan)
        return pd.DataFrame({"coverage": shown / max(shown[-1], 1), "precision": precision})

    def threshold(self, precision: float) -> Threshold | None:
        """Return the most lenient threshold that passes, or None.

        The fitting users choose where to start. Testing then moves to ever more lenient thresholds
        and stops at the first failure, which holds the family-wise error without a correction.
        """
        passed = log_evidence(self.counts[TESTING, self.start :], precision) >= ENOUGH_EVIDENCE
        if not passed[0]:
            return None
        place = self.start + int(passed.cumprod().sum()) - 1
        result = self.curve(SHOWING).iloc[place]
        return Threshold(self.thresholds[place], result["coverage"], finite(result["precision"]))

    def refusal(self, precision: float) -> str:
        """Return what to say when no threshold passes."""
        best = next((p for p in range(99, 0, -1) if self.threshold(p / 100)), None)
        remedy = (
            f"The highest that does is {best}%." if best else "Try another method or more users."
        )
        return (
            f"No threshold meets a precision of {precision * 100:g}% with 90% confidence. {remedy}"
        )


class Guarantee(ABC):
    """A way to find the pairs that can be shown at a wanted precision."""

    @abstractmethod
    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        """Mark the pairs that pass a threshold which is chosen for the marked `users`."""


@dataclass(frozen=True)
class FromTestUsers(Guarantee):
    """For one split: Learn-then-Test on the same selection from the lists that were judged."""

    judged: Recommendations
    seed: int

    def counts(self, abstain: Abstain, users: Array | bool = True) -> ThresholdCounts:
        hits, _, scored = self.judged.outcomes
        rows = scored & users
        values = compared_values(self.judged.deciding[rows], abstain)
        return ThresholdCounts.of(values, hits[rows], user_roles(len(scored), self.seed)[rows])

    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        if cut.precision is None:
            return lists.listed
        counts = self.counts(cut.abstain, users)
        passed = counts.threshold(cut.precision)
        if passed is None:
            raise NoGuaranteeError(counts.refusal(cut.precision))
        values = compared_values(lists.deciding, cut.abstain)
        if lists is self.judged or lists.decision is not None:
            return np.asarray(values <= passed.value)
        # With no common scale, the threshold carries over as the share of pairs that it shows.
        judged = compared_values(self.judged.deciding, cut.abstain)
        share = (judged <= passed.value).sum() / np.isfinite(judged).sum()
        return np.asarray(values <= np.nanquantile(values, share, method="lower"))


def compared_values(uncertainty: Array, abstain: Abstain) -> Array:
    """Return what a threshold is compared with for each pair, and NaN where none is listed."""
    values = uncertainty.astype(np.float64)
    if abstain == "items":
        return values
    return np.where(np.isnan(values), np.nan, user_uncertainty(values)[:, None])


def log_evidence(counts: Array, precision: float) -> Array:
    """Return each threshold's log e-value against "precision is at most the wanted one".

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
