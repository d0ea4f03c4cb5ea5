"""Second opinions: how well any model's candidates suit a history, judged by other means.

An EASE and an SVD always judge. Where the data has times, so does an EASE of what people take in
a row, and where it has genres, so do those. None needs anything from the model that is judged, so
they also serve outside lists that have only ranks. The models know only the most popular items,
which bounds their cost.
"""

from collections import ChainMap
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import diags_array

from recunc_core.arrays import (
    NO_ITEM,
    Array,
    Arrays,
    Matrix,
    column_counts,
    entry_rows,
    row_lengths,
)
from recunc_core.data.splits import Split
from recunc_core.models.base import Training
from recunc_core.models.linear import EASE
from recunc_core.threads import side_by_side, spans
from recunc_core.uncertainty.genres import Genres, genre_pairs

MOST_ITEMS = 3_000
FEWEST_ITEMS = 500
MOST_STEPS = 10**10  # for each item, scoring costs a step an interaction
RANKING_STEPS = 30  # and ranking costs about this many a user
MOST_TRAINING_PAIRS = 2_000_000
FACTORS = {"broad": 20, "svd": 48, "fine": 100}
"""Few factors see broad tastes, and many see niches. One decomposition gives all three."""
WINDOW_ITEMS = 10
WINDOW_STRIDE = 2
"""What a user took in a row is a window of so many items, and a new one starts this often."""
BLOCK_USERS = 64


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """The fitted models. They score any history, and hold nothing about any user."""

    item_support: Array
    known: Array
    """The items that they know, in rising order."""
    ease: Array
    left: Array
    right: Array
    sequence: Array | None = None
    """The weights of an EASE whose rows are windows of histories, in order of time."""
    genres: Array | None = None
    """Two rows: an item, and the number of a genre that it has."""

    @classmethod
    def fit(cls, split: Split) -> Self:
        """Fit to a split's training pairs."""
        users = split.data.shape[0]
        support = split.item_support
        affordable = MOST_STEPS // (support.sum() + RANKING_STEPS * users)
        known = np.argsort(-support, kind="stable")[: np.clip(affordable, FEWEST_ITEMS, MOST_ITEMS)]
        known = np.sort(known[support[known] > 0])
        step = 1 + support[known].sum() // MOST_TRAINING_PAIRS
        sample = split.of_users(np.arange(0, users, step))
        profiles = sample.training()[:, known]
        fits: list[Callable[[], Arrays]] = [
            lambda: {"ease": _ease(profiles)},
            lambda: _normalised_svd(profiles),
        ]
        if split.data.times is not None:
            fits.append(lambda: {"sequence": _ease(_windows(sample)[:, known])})
        # On a thread each, so that their last bits do not depend on what else is running.
        fitted = ChainMap(*side_by_side(lambda fit: fit(), fits))
        return cls(support, known, **fitted, genres=genre_pairs(split.data))

    def to_arrays(self) -> Arrays:
        arrays = {each.name: getattr(self, each.name) for each in fields(self)}
        return {name: values for name, values in arrays.items() if values is not None}

    def on(self, histories: Matrix, excluded: Matrix, items: Array) -> Arrays:
        """Return each model's score for `items`, and their rank among all that may be listed.

        An item that the models do not know scores 0 and ranks last. `usual_support` has a value
        for each history: the mean log support of its items.
        """
        profiles = histories[:, self.known]
        excluded = excluded[:, self.known]
        columns = self._column_of[items]
        weights = {"ease": self.ease}
        if self.sequence is not None:
            weights["sequence"] = self.sequence
        names = [f"{model}_score" for model in (*weights, *FACTORS)]
        names += [f"{model}_rank" for model in (*weights, "svd")]
        outputs = {name: np.empty(items.shape, np.float32) for name in names}

        def fill(users: slice) -> None:
            own = profiles[users]
            vectors = own @ self.left
            by_model = {name: vectors[:, :n] @ self.right[:n] for name, n in FACTORS.items()}
            by_model |= {name: own @ matrix for name, matrix in weights.items()}
            is_unknown = columns[users] == NO_ITEM
            closed = excluded[users].nonzero()
            for name, scores in by_model.items():
                listed = np.take_along_axis(scores, columns[users], 1)
                outputs[f"{name}_score"][users] = np.where(is_unknown, 0, listed)
                if f"{name}_rank" in outputs:
                    scores[closed] = -np.inf
                    ahead = np.count_nonzero(scores[:, None, :] > listed[:, :, None], axis=2)
                    ahead[is_unknown] = len(self.known)
                    outputs[f"{name}_rank"][users] = 1 + ahead

        list(side_by_side(fill, spans(len(items), BLOCK_USERS)))
        usual_support = histories @ np.log1p(self.item_support) / row_lengths(histories).clip(1)
        if self.genres is not None:
            outputs |= self._genres.shares(histories, items)
        return outputs | {"usual_support": usual_support}

    @cached_property
    def _genres(self) -> Genres:
        assert self.genres is not None
        return Genres.of(self.genres, self.item_support)

    @cached_property
    def _column_of(self) -> Array:
        """Each item's place among the known ones. One more entry serves NO_ITEM."""
        columns = np.full(len(self.item_support) + 1, NO_ITEM)
        columns[self.known] = np.arange(len(self.known))
        return columns


def _ease(matrix: Matrix) -> Array:
    return EASE.fitted_to(Training(matrix)).weights


def _windows(split: Split) -> Matrix:
    """Return a row for each window of training items that one user took in a row."""
    data = split.data
    assert data.times is not None
    is_training = split.in_training()
    users = entry_rows(data.matrix)[is_training]
    items = data.matrix.indices[is_training][np.lexsort((data.times[is_training], users))]
    # A window's length lies empty after each history, so that no window has items of two users.
    first_windows = (np.arange(len(items)) + users * WINDOW_ITEMS) // WINDOW_STRIDE
    overlap = WINDOW_ITEMS // WINDOW_STRIDE
    rows = (first_windows[:, None] + np.arange(overlap)).ravel()
    pairs = np.ones(len(rows), np.float32), (rows, np.repeat(items, overlap))
    return Matrix(pairs, shape=(rows.max() + 1, data.shape[1]))


def _normalised_svd(matrix: Matrix) -> Arrays:
    """Return two factors of an item similarity. Dividing by degrees holds best sellers back."""
    from sklearn.utils.extmath import randomized_svd

    user_roots = np.sqrt(row_lengths(matrix).clip(1), dtype=np.float32)
    item_roots = np.sqrt(column_counts(matrix).clip(1), dtype=np.float32)
    normalised = diags_array(1 / user_roots) @ matrix @ diags_array(1 / item_roots)
    factors = min(max(FACTORS.values()), *matrix.shape)
    *_, vectors = randomized_svd(normalised, factors, random_state=0)
    return {"left": np.ascontiguousarray((vectors / item_roots).T), "right": vectors * item_roots}
