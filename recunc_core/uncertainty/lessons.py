"""Learning a window's chances from the windows before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import expit, logit

from recunc_core.arrays import Array, Arrays
from recunc_core.seeds import balanced_sample, random_for
from recunc_core.uncertainty.base import Evidence
from recunc_core.uncertainty.splines import Curves

MOST_HITS, MOST_MISSES = 3_000, 6_000
KNOT_QUANTILES = (0.002, 0.15, 0.4, 0.65, 0.85, 0.95, 0.998)
"""Most hits are among the few pairs at the top of a signal, so the knots crowd there."""
INVERSE_PENALTY = 0.05
FADING = 0.85
LEVEL_FADING = 0.5
"""How much people buy changes sooner than what they choose."""
TREND_DAMPING = 0.8
FEWEST_OUTCOMES = 5
ENOUGH_LISTS = 40_000
GROWING = {
    *("score", "list_mean", "list_spread", "eigenvalue", "variance", "user_support"),
    *("item_support", "since_first", "times_bought", "bought_usually", "repeat_rate"),
}
"""These grow with the log, whatever else happens, so they count against their window's mean."""


@dataclass(frozen=True)
class Lesson:
    """A sample of one window's listed pairs, with their outcomes."""

    signals: Arrays
    hits: Array
    weights: Array
    """How many pairs each one stands for."""
    lengths: Array
    """Of the list of each user of the whole log."""

    @classmethod
    def of(cls, evidence: Evidence, lengths: Array, hits: Array, seed: int) -> Self:
        rows, places = np.nonzero(evidence.lists.listed)
        outcomes, scales = hits[rows, places], _scales(_typical_pairs(evidence))
        random = random_for("lesson", seed)
        chosen, weights = balanced_sample(outcomes, MOST_HITS, MOST_MISSES, random)
        sample = rows[chosen], places[chosen]
        signals = {name: v[sample] / scales[name] for name, v in evidence.signals.items()}
        return cls(signals, outcomes[chosen], weights, lengths)


def learn(lessons: Sequence[Lesson], evidence: Evidence, lengths: Array) -> Curves:
    """Curves for the lists of `evidence`, from lessons that run from the oldest to the latest."""
    shared = [name for name in evidence.signals if all(name in each.signals for each in lessons)]
    signals = {name: np.concatenate([each.signals[name] for each in lessons]) for name in shared}
    hits = np.concatenate([each.hits for each in lessons])
    ages = np.concatenate([np.full(len(each.hits), -n) for n, each in enumerate(lessons, 1)])
    ages += len(lessons)
    weights = np.concatenate([each.weights for each in lessons])
    recent = weights * LEVEL_FADING**ages
    rate = (recent @ hits + 0.5) / (recent.sum() + 1)
    if min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES:
        return Curves({}, float(logit(rate)))
    # With a level for each window, the curves learn only from what differs within one.
    told = signals | {"window": ages}
    fitted = Curves.fit(told, hits, weights * FADING**ages, KNOT_QUANTILES, INVERSE_PENALTY)
    curves = Curves({name: fitted.curves[name] for name in shared}, fitted.intercept)
    now = _typical_pairs(evidence)
    curves = curves.at_rate(signals, recent, rate).rescaled(_scales(now))

    # Lists like the last ones, to the same users, are best expected to do as those did. The
    # signals get a say in the level only as far as the users or the lengths differ.
    before = lessons[-1].lengths
    alike = (np.minimum(lengths, before).sum() / np.maximum(lengths, before).sum()) ** 2
    rate = expit(logit(rate) + _trend(lessons))
    return curves.at_rate(now, None, rate**alike * curves.chances(now).mean() ** (1 - alike))


def _trend(lessons: Sequence[Lesson]) -> float:
    """How far a steady rise or fall takes the next log-odds from the recent mean.

    Following every wobble would add more error than it removes, so only a straight line counts.
    """
    rates = [(each.weights @ each.hits + 0.5) / (each.weights.sum() + 1) for each in lessons]
    if len(rates) < 3 or not np.ptp(rates):
        return 0
    ages, odds = np.arange(len(rates))[::-1], logit(rates)
    lag = 1 + np.average(ages, weights=LEVEL_FADING**ages)
    straightness = np.corrcoef(ages, odds)[0, 1] ** 4
    return float(TREND_DAMPING * straightness * np.polyfit(-ages, odds, 1)[0] * lag)


def _typical_pairs(evidence: Evidence) -> Arrays:
    """The signals of enough of the listed pairs to take their means."""
    listed = evidence.lists.listed
    rows = np.flatnonzero(listed[:, 0])
    rows = rows[:: 1 + len(rows) // ENOUGH_LISTS]
    return {name: values[rows][listed[rows]] for name, values in evidence.signals.items()}


def _scales(pairs: Arrays) -> dict[str, float]:
    return {
        name: float(np.abs(values).mean(dtype=float) or 1) if name in GROWING else 1
        for name, values in pairs.items()
    }
