"""Users whose ratings vary more are held to be harder to predict (Adomavicius et al. 2007)."""

import numpy as np

from recunc_core.arrays import Array, entry_rows
from recunc_core.candidates import Candidates
from recunc_core.data.splits import Split
from recunc_core.uncertainty.base import Estimator


class RatingVariance(Estimator):
    name = "rating-variance"
    label = "Rating variance"
    description = "Less sure about users whose ratings vary a lot."
    level = "user"
    needs_ratings = True

    def measure(self, candidates: Candidates, split: Split | None) -> Array:
        assert split is not None
        ratings = split.training(ratings=True)
        rows, users = entry_rows(ratings), ratings.shape[0]
        counts = np.maximum(np.bincount(rows, minlength=users), 1)
        means = np.bincount(rows, ratings.data, users) / counts
        return (np.bincount(rows, (ratings.data - means[rows]) ** 2, users) / counts)[:, None]
