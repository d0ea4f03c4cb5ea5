"""A run's model and features, applied to any history. Everything else in this folder uses it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, row_lengths, with_values
from recunc_core.models.fold_in import FoldIn
from recunc_core.threads import spans
from recunc_core.uncertainty.estimators import eigenvalues
from recunc_core.uncertainty.features import Pairs, features_of, for_each_pair
from recunc_core.uncertainty.second_opinions import SecondOpinions

BLOCK_SCORES = 5_000_000


@dataclass(frozen=True, eq=False)
class HistoryModel:
    """Scores histories, ranks items for them, and computes those items' features."""

    members: Sequence[FoldIn]
    opinions: SecondOpinions
    k: int
    """How many items count as a history's list, for the features of a whole list."""

    @property
    def item_support(self) -> Array:
        return self.opinions.item_support

    def score(self, histories: Matrix) -> Array:
        """Return the members' mean score for each history and item."""
        return mean_scores(self.members, histories)

    def features(self, histories: Matrix, excluded: Matrix, scores: Array, items: Array) -> Arrays:
        """Return the features of any `items` for each history, given all items' `scores`."""
        open_scores = without(scores, excluded)
        # The history's own list goes in front, because some features describe that list.
        both = np.hstack([best_items(open_scores, self.item_support, self.k), items])
        listed_scores = np.take_along_axis(scores, both, 1)
        outputs = self.opinions.on(as_ones(histories), excluded, both)
        outputs |= {"score": listed_scores, "eigenvalue": eigenvalues_from(histories, scores)}
        supports = row_lengths(histories), self.item_support
        pairs = Pairs(np.arange(len(both)), both, *supports, None, outputs, self.k)
        features = for_each_pair(features_of(pairs), both)
        features = {name: values[:, self.k :] for name, values in features.items()}
        # An item may lie anywhere in the ranking, so its place is counted, on a log scale.
        ahead = [
            np.count_nonzero(row > own[:, None], axis=1)
            for row, own in zip(open_scores, listed_scores[:, self.k :], strict=True)
        ]
        usual_support = np.broadcast_to(outputs["usual_support"][:, None], items.shape)
        return features | {"rank": np.log1p(ahead), "usual_support": usual_support}


def mean_scores(members: Sequence[FoldIn], histories: Matrix) -> Array:
    return np.asarray(sum(each.score(histories) for each in members) / len(members))


def without(scores: Array, excluded: Matrix) -> Array:
    """Return a copy of the scores in which the excluded items can never be chosen."""
    scores = scores.copy()
    scores[excluded.nonzero()] = -np.inf
    return scores


def best_items(scores: Array, tie_breaker: Array, count: int) -> Array:
    """Return each row's best items, and then NO_ITEM. Of equals, the higher tie-breaker wins."""
    best = np.full((len(scores), count), NO_ITEM)
    place = min(count, scores.shape[1]) - 1
    for row, own in zip(best, scores, strict=True):
        least = -np.partition(-own, place)[place]
        items = np.flatnonzero((own >= least) & np.isfinite(own))
        items = items[np.lexsort((-tie_breaker[items], -own[items]))][:count]
        row[: len(items)] = items
    return best


def eigenvalues_from(histories: Matrix, scores: Array) -> Array:
    """Return each history's eigenvalue index, given its scores for all items."""
    return eigenvalues(histories, histories.multiply(scores).sum(axis=1))


def blocks_of(histories: Matrix) -> list[slice]:
    """Cut histories into blocks whose scores for all items fit in memory."""
    return spans(histories.shape[0], BLOCK_SCORES // histories.shape[1])


def as_rows(items: Sequence[Array], width: int, weights: Array | None = None) -> Matrix:
    """Return a sparse row for each array of distinct items. `weights` follow all of them."""
    columns = np.concatenate([np.zeros(0, int), *items]).astype(np.int32)
    starts = np.cumsum([0, *map(len, items)], dtype=np.int32)
    values = np.ones(len(columns)) if weights is None else weights
    rows = Matrix((values.astype(np.float32), columns, starts), shape=(len(items), width))
    rows.sort_indices()
    return rows


def as_ones(histories: Matrix) -> Matrix:
    return with_values(histories, np.ones(histories.nnz))
