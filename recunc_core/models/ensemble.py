"""Several samples of each score: an ensemble's members, dropout passes or posterior draws.

As in Coscrato and Bridge, their mean ranks the items, and their variance is the uncertainty.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.base import Model
from recunc_core.models.ranking import Ranker

LARGEST_LOG_ODDS = 80  # exp() of more overflows float32


class MeanProbability(Ranker):
    """Scores by the log-odds of the samples' mean probability."""

    def __init__(self, samples: Sequence[Model[Any]]) -> None:
        self.samples = samples
        self.train = samples[0].train
        self.uses_all_cores = samples[0].uses_all_cores

    def score(self, users: Array) -> Array:
        # Both tails are summed, because 1 − p rounds to 0 for confident scores, which would tie.
        yes = no = np.zeros((), np.float32)
        for sample in self.samples:
            odds = np.exp(sample.score(users).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
            against = 1 / (1 + odds)
            yes = yes + odds * against
            no = no + against
        return np.asarray(np.log(yes / no))


def mean_ranker(samples: Sequence[Model[Any]]) -> Ranker:
    """Return what ranks by the samples' mean."""
    first, *others = samples
    if not others:
        return first
    return MeanProbability(samples) if first.gives_log_odds else first.averaged_with(others)


def member_scores(
    samples: Sequence[Ranker], items: Array, *, probabilities: bool, users: Array
) -> Array:
    """Return users × places × samples: each sample's score for the users' `items`."""
    scores = np.stack([sample.score_pairs(users, items.clip(0)) for sample in samples], axis=-1)
    if probabilities:
        return np.asarray(np.exp(-np.logaddexp(0, -scores.astype(np.float64))))
    return scores
