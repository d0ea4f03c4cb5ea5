"""What two quick models of other families make of any model's candidates.

They need nothing from the model that is judged, so they also serve outside lists that have only
ranks. They know only the most popular items, which bounds their cost.
"""

import numpy as np
from scipy.sparse import diags_array

from recunc_core.arrays import NO_ITEM, Array, Arrays, Matrix, column_counts, row_lengths
from recunc_core.models.base import Training
from recunc_core.models.ease import EASE
from recunc_core.threads import side_by_side, spans

MOST_ITEMS, FEWEST_ITEMS = 3_000, 500
MOST_WORK, USER_WORK = 10**10, 30
"""For each item, scoring costs a step an interaction, and ranking about 30 a user."""
MOST_TRAINING_PAIRS = 2_000_000
FACTORS = {"broad": 20, "svd": 48, "fine": 100}
"""Few factors see broad tastes, and many see niches. One decomposition gives all three."""
BLOCK_USERS = 64


def second_opinions(train: Matrix, excluded: Matrix, items: Array) -> Arrays:
    """For `items`, users × places: each model's score, and its rank among all that may be listed.

    An item that they do not know scores 0 and ranks last. `usual_support` is for each user: the
    mean log support of their own items.
    """
    counts = column_counts(train)
    affordable = MOST_WORK // (train.nnz + USER_WORK * train.shape[0])
    known = np.argsort(-counts, kind="stable")[: np.clip(affordable, FEWEST_ITEMS, MOST_ITEMS)]
    known = np.sort(known[counts[known] > 0])
    profiles, excluded = train[:, known], excluded[:, known]
    columns = np.full(len(counts), NO_ITEM)
    columns[known] = np.arange(len(known))
    columns = np.where(items == NO_ITEM, NO_ITEM, columns[items])

    sample = profiles[:: 1 + profiles.nnz // MOST_TRAINING_PAIRS]
    # On a thread each, so that their last bits do not depend on what else is running.
    (weights,), (left, right) = side_by_side(lambda fit: fit(sample), [_ease, _normalised_svd])
    names = ["ease_rank", "svd_rank", *(f"{model}_score" for model in ("ease", *FACTORS))]
    found = {name: np.empty(items.shape, np.float32) for name in names}

    def judge(users: slice) -> None:
        own, vectors = columns[users], profiles[users] @ left
        every = {name: vectors[:, :count] @ right[:count] for name, count in FACTORS.items()}
        for name, scores in (every | {"ease": profiles[users] @ weights}).items():
            listed = np.take_along_axis(scores, own, 1)
            found[f"{name}_score"][users] = np.where(own == NO_ITEM, 0, listed)
            if f"{name}_rank" in found:
                scores[excluded[users].nonzero()] = -np.inf
                ahead = np.count_nonzero(scores[:, None, :] > listed[:, :, None], axis=2)
                found[f"{name}_rank"][users] = 1 + np.where(own == NO_ITEM, len(known), ahead)

    list(side_by_side(judge, spans(len(items), BLOCK_USERS)))
    return found | {"usual_support": train @ np.log1p(counts) / row_lengths(train).clip(1)}


def _ease(matrix: Matrix) -> tuple[Array, ...]:
    return (EASE.fitted_to(Training(matrix)).weights,)


def _normalised_svd(matrix: Matrix) -> tuple[Array, ...]:
    """Two factors of an item similarity. Dividing by degrees keeps best sellers from filling it."""
    from sklearn.utils.extmath import randomized_svd

    users, items = (
        np.sqrt(n(matrix).clip(1), dtype=np.float32) for n in (row_lengths, column_counts)
    )
    normalised = diags_array(1 / users) @ matrix @ diags_array(1 / items)
    vectors = randomized_svd(normalised, min(max(FACTORS.values()), *matrix.shape), random_state=0)[
        2
    ]
    return np.ascontiguousarray((vectors / items).T), vectors * items
