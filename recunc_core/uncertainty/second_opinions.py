"""Second opinions: how EASE and an SVD score and rank any model's candidates.

They need nothing from the model that is judged, so they also serve outside lists that have only
ranks. They know only the most popular items, which bounds their cost.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import diags_array

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, column_counts, row_lengths
from recunc_core.models.base import Training
from recunc_core.models.linear import EASE
from recunc_core.threads import side_by_side, spans

MOST_ITEMS = 3_000
FEWEST_ITEMS = 500
MOST_STEPS = 10**10  # for each item, scoring costs a step an interaction
RANKING_STEPS = 30  # and ranking costs about this many a user
MOST_TRAINING_PAIRS = 2_000_000
FACTORS = {"broad": 20, "svd": 48, "fine": 100}
"""Few factors see broad tastes, and many see niches. One decomposition gives all three."""
BLOCK_USERS = 64


@dataclass(frozen=True, eq=False)
class SecondOpinions:
    """The two fitted models. They score any history, and hold nothing about any user."""

    item_support: Array
    known: Array
    """The items that they know, in rising order."""
    ease: Array
    left: Array
    right: Array

    @classmethod
    def fit(cls, train: Matrix) -> Self:
        support = column_counts(train)
        affordable = MOST_STEPS // (train.nnz + RANKING_STEPS * train.shape[0])
        known = np.argsort(-support, kind="stable")[: np.clip(affordable, FEWEST_ITEMS, MOST_ITEMS)]
        known = np.sort(known[support[known] > 0])
        profiles = train[:, known]
        sample = profiles[:: 1 + profiles.nnz // MOST_TRAINING_PAIRS]
        # On a thread each, so that their last bits do not depend on what else is running.
        (ease,), (left, right) = side_by_side(lambda fit: fit(sample), [_ease, _normalised_svd])
        return cls(support, known, ease, left, right)

    def on(self, histories: Matrix, excluded: Matrix, items: Array) -> Arrays:
        """Return each model's score for `items`, and their rank among all that may be listed.

        An item that the models do not know scores 0 and ranks last. `usual_support` has a value
        for each history: the mean log support of its items.
        """
        profiles = histories[:, self.known]
        excluded = excluded[:, self.known]
        columns = self._column_of[items]
        names = ["ease_rank", "svd_rank", *(f"{model}_score" for model in ("ease", *FACTORS))]
        outputs = {name: np.empty(items.shape, np.float32) for name in names}

        def fill(users: slice) -> None:
            own = profiles[users]
            vectors = own @ self.left
            by_model = {name: vectors[:, :n] @ self.right[:n] for name, n in FACTORS.items()}
            by_model["ease"] = own @ self.ease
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
        return outputs | {"usual_support": usual_support}

    @cached_property
    def _column_of(self) -> Array:
        """Each item's place among the known ones. One more entry serves NO_ITEM."""
        columns = np.full(len(self.item_support) + 1, NO_ITEM)
        columns[self.known] = np.arange(len(self.known))
        return columns


def _ease(matrix: Matrix) -> tuple[Array, ...]:
    return (EASE.fitted_to(Training(matrix)).weights,)


def _normalised_svd(matrix: Matrix) -> tuple[Array, ...]:
    """Return two factors of an item similarity. Dividing by degrees holds best sellers back."""
    from sklearn.utils.extmath import randomized_svd

    user_roots = np.sqrt(row_lengths(matrix).clip(1), dtype=np.float32)
    item_roots = np.sqrt(column_counts(matrix).clip(1), dtype=np.float32)
    normalised = diags_array(1 / user_roots) @ matrix @ diags_array(1 / item_roots)
    factors = min(max(FACTORS.values()), *matrix.shape)
    *_, vectors = randomized_svd(normalised, factors, random_state=0)
    return np.ascontiguousarray((vectors / item_roots).T), vectors * item_roots
