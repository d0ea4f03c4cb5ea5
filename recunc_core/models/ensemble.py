"""Several opinions on each pair: an ensemble's members, dropout passes or posterior draws."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.abilities import Averages, Votes
from recunc_core.models.base import Model
from recunc_core.models.ranking import Ranker

LARGEST_LOG_ODDS = 80  # exp() of more overflows float32


class MeanProbability(Ranker):
    """Scores by the log-odds of the voters' mean probability."""

    def __init__(self, voters: Sequence[Model[Any]]) -> None:
        self.voters = voters
        self.train = voters[0].train
        self.uses_all_cores = voters[0].uses_all_cores

    def score(self, users: Array) -> Array:
        # Both tails are summed, because 1 − p rounds to 0 for confident scores, which would tie.
        yes = no = np.zeros((), np.float32)
        for voter in self.voters:
            odds = np.exp(voter.score(users).clip(-LARGEST_LOG_ODDS, LARGEST_LOG_ODDS))
            against = 1 / (1 + odds)
            yes, no = yes + odds * against, no + against
        return np.asarray(np.log(yes / no))


def consensus(voters: Sequence[Model[Any]]) -> Ranker:
    """What ranks by the voters' mean."""
    if len(voters) == 1:
        return voters[0]
    first, *others = voters
    if isinstance(first, Averages):
        return first.averaged_with(cast(Any, others))
    return MeanProbability(voters)


def opinions(voters: Sequence[Votes], items: Array, *, probabilities: bool) -> Array:
    """Users × places × voters: each voter's view of each listed item."""
    users = np.arange(len(items))
    scores = np.stack([voter.score_pairs(users, items.clip(0)) for voter in voters], axis=-1)
    if probabilities:
        return np.asarray(np.exp(-np.logaddexp(0, -scores.astype(np.float64))))
    return scores
