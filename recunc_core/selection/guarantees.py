"""Cutting lists so that a wanted share of what is shown are hits, nine times in ten."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from recunc_core.arrays import Array
from recunc_core.calibration.cross_fitted import user_roles
from recunc_core.candidates import Recommendations
from recunc_core.errors import RecuncError, option
from recunc_core.evaluation.prediction_interval import PredictionInterval
from recunc_core.selection.learn_then_test import Abstain, ThresholdCounts, compared_values
from recunc_core.selection.thresholds import ThresholdCurve


class NoGuaranteeError(RecuncError):
    """No threshold reaches the wanted precision, or the record is too poor to promise it."""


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


class Guarantee(ABC):
    @abstractmethod
    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        """Marks the pairs that pass a threshold which is chosen for the marked `users`."""


@dataclass(frozen=True)
class FromInterval(Guarantee):
    """For a forecast: even a poor window, by its prediction interval, reaches the precision."""

    interval: PredictionInterval

    def curve(self, lists: Recommendations, abstain: Abstain, users: Array) -> ThresholdCurve:
        assert lists.chances is not None
        return ThresholdCurve.of(lists.chances[users], self.interval, abstain, lists.items[users])

    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        assert lists.chances is not None
        threshold = cut.min_chance or 0.0
        if cut.precision is not None:
            curve = self.curve(lists, cut.abstain, users)
            if (entry := curve.guaranteeing(cut.precision, threshold)) is None:
                raise NoGuaranteeError(curve.refusal(cut.precision))
            threshold = curve.thresholds[entry]
        return np.asarray(compared_values(lists.chances, cut.abstain) >= threshold)


@dataclass(frozen=True)
class FromTestUsers(Guarantee):
    """For one split: Learn-then-Test on the same selection from the lists that were judged."""

    judged: Recommendations
    seed: int

    def counts(self, abstain: Abstain, users: Array | bool = True) -> ThresholdCounts:
        hits, _, scored = self.judged.outcomes
        rows, roles = scored & users, user_roles(len(scored), self.seed)
        values = compared_values(self.judged.deciding[rows], abstain)
        return ThresholdCounts.of(values, hits[rows], roles[rows])

    def shown(self, lists: Recommendations, cut: Cut, users: Array) -> Array:
        if cut.precision is None:
            return lists.listed
        counts = self.counts(cut.abstain, users)
        if not (passed := counts.threshold(cut.precision)):
            raise NoGuaranteeError(counts.refusal(cut.precision))
        threshold, values = passed.value, compared_values(lists.deciding, cut.abstain)
        if lists is not self.judged and lists.decision is None:
            # With no common scale, the threshold carries over as the share of pairs that it shows.
            judged = compared_values(self.judged.deciding, cut.abstain)
            share = (judged <= threshold).sum() / np.isfinite(judged).sum()
            threshold = np.nanquantile(values, share, method="lower")
        return np.asarray(values <= threshold)
