"""Whether an estimator tells one user's hits from their misses any better than the order does."""

import numpy as np
import pandas as pd
from pydantic import BaseModel

from recunc_core.arrays import Array
from recunc_core.evaluation.metrics import AP_VARIANTS, APVariant, average_precision

TOP_PLACES = 3


class Ordering(BaseModel, frozen=True):
    """How the same lists do in one order."""

    auc: float | None
    """The share of pairs of a hit and a miss, from one list, with the hit first. Ties are half."""
    top_hits: float
    """Hits per list, in the first TOP_PLACES."""
    map: dict[APVariant, float]


class WithinLists(BaseModel, frozen=True):
    by_model: Ordering
    by_estimator: Ordering
    by_chance: Ordering | None


def within_lists(
    hits: Array, test_counts: Array, uncertainty: Array, chances: Array | None
) -> WithinLists:
    def ordering(values: Array) -> Ordering:
        """The least value first. NaN is after a list's end."""
        found, places = hits.sum(axis=1), pd.DataFrame(-values).rank(axis=1).to_numpy()
        pairs = found @ (np.isfinite(values).sum(axis=1) - found)
        wins = places[hits].sum() - found @ (found + 1) / 2
        in_order = np.take_along_axis(hits, np.argsort(values, axis=1, kind="stable"), 1)
        return Ordering(
            auc=wins / pairs if pairs else None,
            top_hits=in_order[:, :TOP_PLACES].sum(axis=1).mean(),
            map={v: average_precision(in_order, test_counts, v)[:, -1].mean() for v in AP_VARIANTS},
        )

    return WithinLists(
        by_model=ordering(np.where(np.isnan(uncertainty), np.nan, np.arange(hits.shape[1]))),
        by_estimator=ordering(uncertainty),
        by_chance=None if chances is None else ordering(-chances),
    )
