"""Whether stated chances come true."""

import numpy as np
from pydantic import BaseModel

from recunc_core.arrays import Array
from recunc_core.evaluation.groups import BINS, equal_groups, group_means


class Reliability(BaseModel, frozen=True):
    stated: list[float]
    """The mean chance in each of ten equal-count bins."""
    observed: list[float]
    ece: float
    """The mean gap between the two, weighted by the bins' sizes."""
    brier: float
    constant_brier: float
    """The Brier score of stating the overall hit rate for every pair."""


def reliability(chances: Array, hits: Array, seed: int) -> Reliability:
    bins = equal_groups(chances, BINS, seed)
    stated, observed = (group_means(values, bins, BINS) for values in (chances, hits))
    return Reliability(
        stated=stated.tolist(),
        observed=observed.tolist(),
        ece=np.average(np.abs(stated - observed), weights=np.bincount(bins)),
        brier=np.square(chances - hits).mean(),
        constant_brier=hits.var(),
    )
