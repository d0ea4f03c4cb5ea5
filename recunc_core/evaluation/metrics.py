"""Measures of lists: each user's accuracy, the field's usual figures, and validation MAP."""

from typing import Literal, NamedTuple, Self, TypeAlias, get_args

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
SHARES_SHOWN = np.linspace(0.01, 1, 100)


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


class Measures(NamedTuple):
    """Figures at K, and the risk-coverage curve at each of SHARES_SHOWN."""

    recall: float
    mrr: float
    coverage: float
    aurc: float
    best_aurc: float
    uri: float | None
    risks: Array
    best_risks: Array
    """With every hit shown before any miss."""

    @classmethod
    def of(cls, hits: Array, test_counts: Array, uncertainty: Array, coverage: float) -> Self:
        """Measure the scored lists. The uncertainty is NaN after a list's end."""
        listed = ~np.isnan(uncertainty)
        misses = ~hits[listed]
        curve = risk_curve(uncertainty[listed], misses)
        best = risk_curve(misses, misses)
        points = np.ceil(SHARES_SHOWN * len(curve)).astype(int) - 1
        return cls(
            recall=float(np.mean(hits.sum(axis=1) / np.maximum(test_counts, 1))),
            mrr=float(np.mean(hits.any(axis=1) / (hits.argmax(axis=1) + 1))),
            coverage=coverage,
            aurc=float(curve.mean()),
            best_aurc=float(best.mean()),
            uri=uri(hits, uncertainty),
            risks=curve[points],
            best_risks=best[points],
        )

    @property
    def figures(self) -> dict[str, float | None]:
        return {name: getattr(self, name) for name in ("recall", "mrr", "coverage", "aurc", "uri")}


def risk_curve(uncertainty: Array, misses: Array) -> Array:
    """Return the miss rate of the surest 1, 2, 3, ... pairs. Equals share their misses evenly."""
    _, level, sizes = np.unique(uncertainty, return_inverse=True, return_counts=True)
    in_order = np.repeat(np.bincount(level, misses) / sizes, sizes)
    return np.asarray(in_order.cumsum() / np.arange(1, len(misses) + 1))


def uri(hits: Array, uncertainty: Array) -> float | None:
    """Return how much surer a list's hits are than the whole list, in its standard deviations.

    It is the mean over the lists that have a hit, and whose uncertainty varies.
    """
    varies = np.nanmax(uncertainty, axis=1) > np.nanmin(uncertainty, axis=1)
    counted = hits.any(axis=1) & varies
    if not counted.any():
        return None
    values = uncertainty[counted].astype(np.float64)
    gaps = np.nanmean(values, axis=1) - values.mean(axis=1, where=hits[counted])
    return float(np.mean(gaps / np.nanstd(values, axis=1)))
