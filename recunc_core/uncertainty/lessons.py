"""Learning a window's chances from the windows before it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import logit

from recunc_core.arrays import Array, Arrays
from recunc_core.seeds import balanced_sample, random_for
from recunc_core.uncertainty.base import Evidence
from recunc_core.uncertainty.curves import Curves

MOST_HITS, MOST_MISSES = 5_000, 10_000
KNOT_QUANTILES = (0.002, 0.15, 0.4, 0.65, 0.85, 0.95, 0.998)
"""Most hits are among the few pairs at the top of a signal, so the knots crowd there."""
FADING = 0.7
LEVEL_FADING = 0.5
"""How much people buy changes sooner than what they choose."""
FEWEST_OUTCOMES = 5


@dataclass(frozen=True)
class Lesson:
    """A sample of one window's listed pairs, with their outcomes."""

    signals: Arrays
    hits: Array
    weights: Array
    """How many pairs each one stands for."""

    @classmethod
    def of(cls, evidence: Evidence, hits: Array, seed: int) -> Self:
        rows, places = np.nonzero(evidence.lists.listed)
        outcomes = hits[rows, places]
        chosen, weights = balanced_sample(
            outcomes, MOST_HITS, MOST_MISSES, random_for("lesson", seed)
        )
        signals = {name: v[rows[chosen], places[chosen]] for name, v in evidence.signals.items()}
        return cls(signals, outcomes[chosen], weights)


def learn(lessons: Sequence[Lesson]) -> Curves:
    """From the oldest to the latest, on the signals that they all have."""
    names = [name for name in lessons[-1].signals if all(name in each.signals for each in lessons)]
    signals = {name: np.concatenate([each.signals[name] for each in lessons]) for name in names}
    hits = np.concatenate([each.hits for each in lessons])
    weights, level_weights = (
        np.concatenate([each.weights * rate**age for age, each in enumerate(lessons[::-1])][::-1])
        for rate in (FADING, LEVEL_FADING)
    )
    if min(hits.sum(), (~hits).sum()) < FEWEST_OUTCOMES:
        return Curves({}, float(logit((weights @ hits + 0.5) / (weights.sum() + 1))))
    curves = Curves.fit(signals, hits, weights, KNOT_QUANTILES)
    return curves.at_level(signals, hits, level_weights)
