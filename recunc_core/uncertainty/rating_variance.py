"""Users whose ratings vary more are held to be harder to predict (Adomavicius et al. 2007)."""

import numpy as np

from recunc_core.arrays import Array, entry_rows
from recunc_core.errors import RecuncError
from recunc_core.uncertainty.base import Estimator, Evidence


class RatingVariance(Estimator):
    name = "rating-variance"
    label = "Rating variance"
    description = "Less sure about users whose ratings vary a lot."
    level = "user"
    needs_ratings = True

    def measure(self, evidence: Evidence) -> Array:
        ratings = evidence.ratings
        if ratings is None:
            raise RecuncError("Rating variance needs ratings. Choose another estimator.")
        rows, users = entry_rows(ratings), ratings.shape[0]
        counts = np.maximum(np.bincount(rows, minlength=users), 1)
        means = np.bincount(rows, ratings.data, users) / counts
        return (np.bincount(rows, (ratings.data - means[rows]) ** 2, users) / counts)[:, None]
