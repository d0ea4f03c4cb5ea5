"""The range that a list's hits fall in, nine times in ten.

A list's hits come together, since they share a user. So their count is taken as beta-binomial, and
both its spread and the level of its ranges are fitted to the lists that were judged.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln, gammaln, softmax

from recunc_core.arrays import Array
from recunc_core.threads import spans
from recunc_core.uncertainty.candidates import Candidates

COVERAGE = 0.915
"""A little above nine in ten, so that no kind of user falls far below that."""
LEAST_FOR_NONE = 0.9
"""A range is "0 to 0" only if that list's own chance of no hit is this high."""
CORRELATIONS = np.geomspace(0.001, 0.8, 20)
MOST_LISTS = 10_000


@dataclass(frozen=True, eq=False)
class HitRanges:
    """Gives a list's likeliest numbers of hits, until their chances add up to its level."""

    correlation: float
    """Between the outcomes of two items of one list."""
    thirds: Array
    """The expected hits that part the lists into thirds."""
    levels: Array
    """For each third."""
    most_hidden: int

    @classmethod
    def fit(cls, judged: Sequence[Candidates]) -> Self:
        most_hidden = max(int(lists.outcomes[1].max()) for lists in judged)
        chances = np.concatenate([np.asarray(each.chances)[each.scored] for each in judged])
        hits = np.concatenate([each.outcomes[0][each.scored].sum(axis=1) for each in judged])
        some = slice(None, None, 1 + len(hits) // MOST_LISTS)
        chances, happened = chances[some], (np.arange(len(hits[some])), hits[some])

        def likelihood(correlation: float) -> float:
            return float(np.log(_counts(chances, correlation, most_hidden)[happened]).sum())

        correlation = max(CORRELATIONS, key=likelihood)
        levels = _likelier(_counts(chances, correlation, most_hidden))[happened]
        expected = np.nansum(chances, axis=1)
        ordered = np.argsort(expected)
        by_third = [np.quantile(each, COVERAGE) for each in np.array_split(levels[ordered], 3)]
        thirds = np.quantile(expected, [1 / 3, 2 / 3])
        return cls(correlation, thirds, np.array(by_third), most_hidden)

    def of(self, chances: Array) -> tuple[Array, Array]:
        """Return the lowest and highest hits for each row of chances, where NaN ends a list."""
        ends = np.zeros((2, len(chances)), int)
        for rows in spans(len(chances), MOST_LISTS):
            counts = _counts(chances[rows], self.correlation, self.most_hidden)
            expected = np.nansum(chances[rows], axis=1)
            levels = self.levels[np.searchsorted(self.thirds, expected)]
            is_in = (_likelier(counts) <= levels[:, None]) & (counts > 0)
            if self.most_hidden > 1:  # with one hidden item, "0 to 1" would say nothing
                is_in[:, 1] |= is_in[:, 0] & (counts[:, 0] < LEAST_FOR_NONE)
            ends[:, rows] = is_in.argmax(axis=1), chances.shape[1] - is_in[:, ::-1].argmax(axis=1)
        return ends[0], ends[1]


def _counts(chances: Array, correlation: float, most_hidden: int) -> Array:
    """Return each list's chance of 0, 1, 2, ... hits."""
    trials = np.minimum(np.isfinite(chances).sum(axis=1, keepdims=True), most_hidden)
    mean = (np.nansum(chances, axis=1, keepdims=True) / trials.clip(1)).clip(1e-6, 1 - 1e-6)
    hits = np.arange(chances.shape[1] + 1)
    misses = (trials - hits).clip(0)
    weight = 1 / correlation - 1
    logs = betaln(hits + weight * mean, misses + weight * (1 - mean))
    logs -= gammaln(hits + 1) + gammaln(misses + 1)
    return np.asarray(softmax(np.where(hits <= trials, logs, -np.inf), axis=1))


def _likelier(counts: Array) -> Array:
    """Return, for each number of hits, the total chance of those that are likelier."""
    order = np.argsort(-counts, axis=1)
    descending = np.take_along_axis(counts, order, 1)
    return np.take_along_axis(descending.cumsum(axis=1) - descending, order.argsort(axis=1), 1)
