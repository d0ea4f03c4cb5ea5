"""Accuracy of each user's list, and the validation figure that training watches."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from recunc_core.arrays import Array, Matrix, row_lengths, values_at
from recunc_core.errors import TooLittleDataError
from recunc_core.identity import random_for
from recunc_core.models.ranking import Ranker

USUAL_K = 10
LONGEST_LIST = 100
VALIDATION_K = 5

APVariant: TypeAlias = Literal["hits", "relevant", "none"]
AP_VARIANTS: tuple[APVariant, ...] = get_args(APVariant)
AP_LABELS: dict[APVariant, str] = {
    "hits": "AP divided by hits",
    "relevant": "AP divided by held-out items",
    "none": "AP undivided",
}


def find_hits(items: Array, wanted: Matrix) -> Array:
    """Mark the listed items that are in their user's row of `wanted`."""
    return values_at(wanted, items).astype(bool)


def average_precision(hits: Array, test_counts: Array, variant: APVariant = "hits") -> Array:
    """Return AP@1 to AP@K for each user: the sum of precision at each hit, over a divisor.

    The divisor is the hits so far (`hits`, as in Coscrato and Bridge's figures), the lesser of K
    and the held-out items (`relevant`), or nothing (`none`, their Eq. 13).
    """
    ranks = np.arange(1, hits.shape[1] + 1)
    found = hits.cumsum(axis=1)
    total: Array = (hits * found / ranks).cumsum(axis=1)
    if variant == "none":
        return total
    divisor = found if variant == "hits" else np.minimum(ranks, test_counts[:, None])
    return np.asarray(total / np.maximum(divisor, 1))


def map_by_variant(hits: Array, test_counts: Array) -> dict[APVariant, float]:
    """Return the mean AP of whole lists, under each variant."""
    return {
        variant: average_precision(hits, test_counts, variant)[:, -1].mean()
        for variant in AP_VARIANTS
    }


def ndcg(hits: Array, test_counts: Array) -> Array:
    """Return Σ hit / log₂(rank + 1), divided by the most that the user's held-out items allow."""
    gains = 1 / np.log2(np.arange(2, hits.shape[1] + 2))
    ideal = gains.cumsum()[test_counts.clip(1, len(gains)) - 1]
    return np.asarray(hits @ gains / ideal)


def user_accuracy(hits: Array, test_counts: Array, variant: APVariant) -> dict[str, Array]:
    """Return each user's hit rate, AP and NDCG, under the names of their means."""
    return {
        "hit_rate": hits.any(axis=1).astype(float),
        "map": average_precision(hits, test_counts, variant)[:, -1],
        "ndcg": ndcg(hits, test_counts),
    }


class Validator:
    """Measures a ranker's MAP@k on the validation pairs of a fixed sample of users."""

    def __init__(
        self,
        train: Matrix,
        validation: Matrix,
        most_users: int,
        excluded: Matrix | None = None,
        k: int = VALIDATION_K,
    ) -> None:
        users = np.flatnonzero((row_lengths(validation) > 0) & (row_lengths(train) > 0))
        if not len(users):
            raise TooLittleDataError(
                "The data is too small: no user has an item to validate on, which early stopping "
                "and tuning need. Use itemknn or puresvd with their defaults, or more data."
            )
        self.users = np.sort(random_for("validation users", 0).permutation(users)[:most_users])
        self.excluded = train if excluded is None else excluded
        self.k = k
        self.wanted = validation[self.users]

    def __call__(self, ranker: Ranker) -> float:
        hits = find_hits(ranker.top_k(self.users, self.excluded, self.k).items, self.wanted)
        return float(average_precision(hits, row_lengths(self.wanted))[:, -1].mean())
