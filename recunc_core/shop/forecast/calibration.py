"""Chances in a backtest: a window's are learnt from the outcomes of the windows before it.

The top of the lists, the spare places and the added new items each get splines and a level of
their own. So the depth of the pool takes nothing from the fit of what is usually sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from recunc_core.arrays import Array, Arrays
from recunc_core.identity import balanced_sample, random_for
from recunc_core.threads import side_by_side
from recunc_core.uncertainty.calibration import Calibration, Calibrator
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.features import FEATURES
from recunc_core.uncertainty.splines import Splines

MOST_HITS, MOST_MISSES = 3_000, 6_000
"""Of each window's top lists. The other places get a third as many."""
KNOT_QUANTILES = (0.002, 0.15, 0.4, 0.65, 0.85, 0.95, 0.998)
"""Most hits are among the few pairs at the top of a feature, so the knots crowd there."""
INVERSE_PENALTY = 0.05
FADING = 0.85
LEVEL_FADING = 0.5
"""How much people buy changes sooner than what they choose."""
YIELD_FADING = 0.7
"""What a visit brings changes more slowly than the number of visits."""
THIN = 0.25
LEAST_RATE, MOST_RATE = 1e-9, 0.99
TREND_DAMPING = 0.8
FEWEST_OUTCOMES = 5
ENOUGH_LISTS = 40_000


@dataclass(frozen=True)
class TrainingSet:
    """A sample of one window's pairs at some places, with their outcomes."""

    features: Arrays
    hits: Array
    weights: Array
    """How many pairs each one stands for."""
    lengths: Array
    """For each user of the whole log, how many of those places were filled."""

    @classmethod
    def of(cls, candidates: Candidates, places: slice, users: Array, seed: int) -> Self:
        """`users` has, for each user of the whole log, their row of the candidates or −1."""
        assert candidates.hits is not None
        pairs = np.nonzero(candidates.listed[:, places])
        hits, scales = candidates.hits[:, places][pairs], _scales(_typical(candidates, places))
        fewer, random = 3 if places.start else 1, random_for("lesson", seed)
        chosen, weights = balanced_sample(hits, MOST_HITS // fewer, MOST_MISSES // fewer, random)
        features = {
            name: values[:, places][pairs[0][chosen], pairs[1][chosen]] / scales[name]
            for name, values in candidates.pair_features.items()
        }
        return cls(features, hits[chosen], weights, _lengths(candidates, places, users))

    @property
    def hit_count(self) -> float:
        return float(self.weights @ self.hits)


@dataclass(frozen=True)
class EarlierWindows(Calibrator):
    pool_parts: Sequence[slice]
    training_sets: Sequence[Sequence[TrainingSet]]
    """For each earlier window, oldest first: one for each part."""
    users: Array
    traffic: Array
    """The shop's visits in each of those windows, and then those expected in this one."""

    def calibrate(self, candidates: Candidates) -> tuple[Candidates, Calibration]:
        by_part = list(zip(self.pool_parts, zip(*self.training_sets, strict=True), strict=True))
        recent_hits = min(top.hit_count for top, *_ in self.training_sets[-2:])
        splines = list(side_by_side(lambda each: self._fit(candidates, *each), by_part))
        calibration = Calibration(splines, recent_hits=recent_hits)
        parts = [(slice(None), places) for places in self.pool_parts]
        return calibration.applied_to(candidates, parts), calibration

    def _fit(self, candidates: Candidates, places: slice, sets: Sequence[TrainingSet]) -> Splines:
        shared = [name for name in candidates.features if all(name in s.features for s in sets)]
        features = {name: np.concatenate([s.features[name] for s in sets]) for name in shared}
        hits = np.concatenate([s.hits for s in sets])
        weights = np.concatenate([s.weights for s in sets])
        ages = np.arange(len(sets))[::-1].repeat([len(s.hits) for s in sets])
        recent = weights * LEVEL_FADING**ages
        rate = (recent @ hits + 0.5) / (recent.sum() + 1)
        counts, pairs = np.array([(s.hit_count, s.weights.sum()) for s in sets]).T
        coming = next_rate(counts, pairs, self.traffic)
        if (
            min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES
            or not candidates.listed[:, places].any()
        ):
            return Splines({}, float(logit(bounded(coming))))
        # With a level for each window, the splines learn only from what differs within one.
        told = features | {"window": ages}
        fitted = Splines.fit(told, hits, weights * FADING**ages, KNOT_QUANTILES, INVERSE_PENALTY)
        splines = Splines({name: fitted.curves[name] for name in shared}, fitted.intercept)
        now = _typical(candidates, places)
        splines = splines.at_rate(features, recent, rate).rescaled(_scales(now))

        # Lists like the last ones, to the same users, get the hits a visit that those got. The
        # features get a say in the level only as far as the users or the lengths differ.
        lengths, before = _lengths(candidates, places, self.users), sets[-1].lengths
        alike = (np.minimum(lengths, before).sum() / np.maximum(lengths, before).sum()) ** 2
        by_features = splines.chances(now).mean() / rate
        return splines.at_rate(now, None, bounded(coming * by_features ** (1 - alike)))


def next_rate(counts: Array, trials: Array, traffic: Array) -> float:
    """What each visit brought in the earlier windows, times the visits that are expected."""
    exposures, ages = trials * traffic[:-1], np.arange(len(counts))[::-1]
    if not exposures.any():
        return 0.5
    weights = YIELD_FADING**ages
    recent = (weights @ counts + 0.5) / (weights @ exposures)
    # A window that was nearly closed has too few visits to bend the line.
    is_full = exposures >= THIN * np.median(exposures[exposures > 0])
    lag = 1 + np.average(ages, weights=weights * exposures)
    slope = trend(ages[is_full], np.log((counts[is_full] + 0.5) / exposures[is_full]))
    return float(recent * np.exp(slope * lag) * traffic[-1])


def bounded(rate: float) -> float:
    return min(max(rate, LEAST_RATE), MOST_RATE)


def trend(ages: Array, values: Array) -> float:
    """The rise from one window to the next, as far as it is steady.

    Following every wobble would add more error than it removes, so only a straight line counts.
    """
    if len(values) < 3 or not np.ptp(values):
        return 0
    straightness = np.corrcoef(ages, values)[0, 1] ** 4
    return float(TREND_DAMPING * straightness * np.polyfit(-ages, values, 1)[0])


def _lengths(candidates: Candidates, places: slice, users: Array) -> Array:
    return np.append(candidates.listed[:, places].sum(axis=1, dtype=np.uint8), np.uint8(0))[users]


def _typical(candidates: Candidates, places: slice) -> Arrays:
    """The features of enough of the pairs to take their means."""
    listed = candidates.listed[:, places]
    rows = np.flatnonzero(listed[:, 0])
    rows = rows[:: 1 + len(rows) // ENOUGH_LISTS]
    return {name: x[rows, places][listed[rows]] for name, x in candidates.pair_features.items()}


def _scales(features: Arrays) -> dict[str, float]:
    return {
        name: float(np.abs(x).mean(dtype=float) or 1) if FEATURES[name].grows and len(x) else 1
        for name, x in features.items()
    }
