"""Second opinions: how EASE and an SVD score and rank any model's candidates.

They need nothing from the model that is judged, so they also serve outside lists that have only
ranks. They know only the most popular items, which bounds their cost.
"""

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


def second_opinions(train: Matrix, excluded: Matrix, items: Array) -> Arrays:
    """Return each model's score for `items`, and their rank among all that may be listed.

    An item that the models do not know scores 0 and ranks last. `usual_support` has a value for
    each user: the mean log support of their own items.
    """
    support = column_counts(train)
    affordable = MOST_STEPS // (train.nnz + RANKING_STEPS * train.shape[0])
    known = np.argsort(-support, kind="stable")[: np.clip(affordable, FEWEST_ITEMS, MOST_ITEMS)]
    known = np.sort(known[support[known] > 0])
    profiles = train[:, known]
    excluded = excluded[:, known]
    column_of = np.full(len(support), NO_ITEM)
    column_of[known] = np.arange(len(known))
    columns = np.where(items == NO_ITEM, NO_ITEM, column_of[items])

    sample = profiles[:: 1 + profiles.nnz // MOST_TRAINING_PAIRS]
    # On a thread each, so that their last bits do not depend on what else is running.
    (weights,), (left, right) = side_by_side(lambda fit: fit(sample), [_ease, _normalised_svd])
    names = ["ease_rank", "svd_rank", *(f"{model}_score" for model in ("ease", *FACTORS))]
    outputs = {name: np.empty(items.shape, np.float32) for name in names}

    def fill(users: slice) -> None:
        vectors = profiles[users] @ left
        by_model = {name: vectors[:, :count] @ right[:count] for name, count in FACTORS.items()}
        by_model["ease"] = profiles[users] @ weights
        is_unknown = columns[users] == NO_ITEM
        for name, scores in by_model.items():
            listed = np.take_along_axis(scores, columns[users], 1)
            outputs[f"{name}_score"][users] = np.where(is_unknown, 0, listed)
            if f"{name}_rank" in outputs:
                scores[excluded[users].nonzero()] = -np.inf
                ahead = np.count_nonzero(scores[:, None, :] > listed[:, :, None], axis=2)
                outputs[f"{name}_rank"][users] = 1 + np.where(is_unknown, len(known), ahead)

    list(side_by_side(fill, spans(len(items), BLOCK_USERS)))
    return outputs | {"usual_support": train @ np.log1p(support) / row_lengths(train).clip(1)}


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
