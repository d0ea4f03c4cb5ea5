"""Chances in a backtest: a window's are learnt from the outcomes of the windows before it.

The top of the lists, the spare places and the added new items each get splines and a level of
their own. So the depth of the pool takes nothing from the fit of what is usually sent.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy.special import logit

from recunc_core.arrays import Array, Arrays
from recunc_core.identity import random_for
from recunc_core.pipeline.pools import Pool
from recunc_core.threads import side_by_side
from recunc_core.uncertainty.calibration import Calibration
from recunc_core.uncertainty.candidates import Candidates
from recunc_core.uncertainty.features import FEATURES
from recunc_core.uncertainty.splines import Splines

MOST_HITS, MOST_MISSES = 3_000, 6_000
"""Of each window's top lists. The other places get a third as many."""
FEWEST_MISSES = 500
MISSES_PER_HIT = 20
"""Where hits are few, further misses cost time and teach next to nothing."""
KNOT_QUANTILES = (0.002, 0.15, 0.4, 0.65, 0.85, 0.95, 0.998)
"""Most hits are among the few pairs at the top of a feature, so the knots crowd there."""
INVERSE_PENALTY = 0.05
FADING = 0.85
"""A window's weight, against that of the next."""
LEVEL_FADING = 0.5
"""How much people buy changes sooner than what they choose."""
PER_VISIT_FADING = 0.7
"""What a visit brings changes more slowly than the number of visits."""
NEARLY_CLOSED = 0.25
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
        """Sample the pairs. `users` has each log user's row of the candidates, or −1."""
        assert candidates.hits is not None
        rows, columns = np.nonzero(candidates.listed[:, places])
        hits = candidates.hits[:, places][rows, columns]
        divisor = 3 if places.start else 1
        chosen, weights = balanced_sample(
            hits, MOST_HITS // divisor, MOST_MISSES // divisor, random_for("lesson", seed)
        )
        scales = _scales(_sampled_features(candidates, places))
        features = {
            name: values[:, places][rows[chosen], columns[chosen]] / scales[name]
            for name, values in candidates.pair_features.items()
        }
        return cls(features, hits[chosen], weights, _lengths(candidates, places, users))

    @property
    def hit_count(self) -> float:
        return float(self.weights @ self.hits)


def calibrated(
    pool: Pool,
    parts: Sequence[slice],
    sets: Sequence[Sequence[TrainingSet]],
    users: Array,
    visits: Array,
) -> Pool:
    """Give a pool its chances, from each earlier window's set for each part, oldest first.

    `visits` has the shop's visits in those windows, and then those expected in this one.
    """
    by_part = list(zip(parts, zip(*sets, strict=True), strict=True))
    splines = side_by_side(lambda part: _fit(pool.candidates, *part, users, visits), by_part)
    recent_hits = min(top.hit_count for top, *_ in sets[-2:])
    calibration = Calibration(list(splines), recent_hits=recent_hits)
    candidates = calibration.applied_to(pool.candidates, [(slice(None), part) for part in parts])
    return replace(pool, candidates=candidates, calibration=calibration)


def _fit(
    candidates: Candidates, places: slice, sets: Sequence[TrainingSet], users: Array, visits: Array
) -> Splines:
    hits = np.concatenate([each.hits for each in sets])
    weights = np.concatenate([each.weights for each in sets])
    hit_counts, pair_counts = np.array([(s.hit_count, s.weights.sum()) for s in sets]).T
    coming_rate = next_rate(hit_counts, pair_counts, visits)
    if not (has_both_outcomes(hits) and candidates.listed[:, places].any()):
        return Splines({}, float(logit(clipped_rate(coming_rate))))

    shared = [name for name in candidates.features if all(name in s.features for s in sets)]
    features = {name: np.concatenate([s.features[name] for s in sets]) for name in shared}
    ages = window_ages([each.hits for each in sets])
    splines = fit_over_windows(
        features, hits, weights, ages, quantiles=KNOT_QUANTILES, inverse_penalty=INVERSE_PENALTY
    )
    recent = weights * LEVEL_FADING**ages
    recent_rate = (recent @ hits + 0.5) / (recent.sum() + 1)
    now = _sampled_features(candidates, places)
    splines = splines.at_rate(features, recent, recent_rate).rescaled(_scales(now))

    # Lists like the last ones, to the same users, get the hits a visit that those got. The
    # features get a say in the level only as far as the users or the lengths differ.
    lengths, before = _lengths(candidates, places, users), sets[-1].lengths
    alike = (np.minimum(lengths, before).sum() / np.maximum(lengths, before).sum()) ** 2
    by_features = splines.chances(now).mean() / recent_rate
    return splines.at_rate(now, None, clipped_rate(coming_rate * by_features ** (1 - alike)))


def window_ages(windows: Sequence[Array]) -> Array:
    """Return how many windows ago each example was, from each window's examples, oldest first."""
    return np.arange(len(windows))[::-1].repeat([len(examples) for examples in windows])


def has_both_outcomes(hits: Array) -> bool:
    return bool(min(hits.sum(), (~hits).sum()) >= FEWEST_OUTCOMES)


def fit_over_windows(
    features: Arrays, hits: Array, weights: Array, ages: Array, **settings: Any
) -> Splines:
    """Fit splines to what differs within a window, by giving each window a level of its own."""
    fitted = Splines.fit(features | {"window": ages}, hits, weights * FADING**ages, **settings)
    return Splines({name: fitted.curves[name] for name in features}, fitted.intercept)


def next_rate(counts: Array, trials: Array, visits: Array) -> float:
    """Return the next window's rate: that per visit so far, times the expected visits."""
    exposures = trials * visits[:-1]
    ages = np.arange(len(counts))[::-1]
    if not exposures.any():
        return 0.5
    weights = PER_VISIT_FADING**ages
    recent = (weights @ counts + 0.5) / (weights @ exposures)
    # A window that was nearly closed has too few visits to bend the line.
    is_full = exposures >= NEARLY_CLOSED * np.median(exposures[exposures > 0])
    lag = 1 + np.average(ages, weights=weights * exposures)
    slope = trend(ages[is_full], np.log((counts[is_full] + 0.5) / exposures[is_full]))
    return float(recent * np.exp(slope * lag) * visits[-1])


def clipped_rate(rate: float) -> float:
    return min(max(rate, LEAST_RATE), MOST_RATE)


def trend(ages: Array, values: Array) -> float:
    """Return the rise from one window to the next, as far as it is steady.

    Following every wobble would add more error than it removes, so only a straight line counts.
    """
    if len(values) < 3 or not np.ptp(values):
        return 0
    straightness = np.corrcoef(ages, values)[0, 1] ** 4
    return float(TREND_DAMPING * straightness * np.polyfit(-ages, values, 1)[0])


def balanced_sample(
    hits: Array, most_hits: int, most_misses: int, random: np.random.Generator
) -> tuple[Array, Array]:
    """Return the places of some hits and some misses, and how many places each stands for."""
    most_misses = min(most_misses, max(MISSES_PER_HIT * int(hits.sum()), FEWEST_MISSES))
    chosen, weights = [], []
    for places, most in ((np.flatnonzero(hits), most_hits), (np.flatnonzero(~hits), most_misses)):
        kept = places
        if len(places) > most:
            kept = np.sort(random.choice(places, most, replace=False))
        chosen.append(kept)
        weights.append(np.full(len(kept), len(places) / max(len(kept), 1)))
    return np.concatenate(chosen), np.concatenate(weights)


def _lengths(candidates: Candidates, places: slice, users: Array) -> Array:
    return np.append(candidates.listed[:, places].sum(axis=1, dtype=np.uint8), np.uint8(0))[users]


def _sampled_features(candidates: Candidates, places: slice) -> Arrays:
    """Return the features of enough of the pairs to take their means."""
    listed = candidates.listed[:, places]
    rows = np.flatnonzero(listed[:, 0])
    rows = rows[:: 1 + len(rows) // ENOUGH_LISTS]
    return {name: x[rows, places][listed[rows]] for name, x in candidates.pair_features.items()}


def _scales(features: Arrays) -> dict[str, float]:
    """Return what to divide each feature by, so that none grows with the log."""
    return {
        name: float(np.abs(x).mean(dtype=float) or 1) if FEATURES[name].grows and len(x) else 1
        for name, x in features.items()
    }
