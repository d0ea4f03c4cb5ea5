"""A short profile's list, and the features that its chances are computed from."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Arrays, Matrix, row_lengths, with_values
from recunc_core.cold_start.gaussian import LISTABLE, Gaussian, Profiles, highest

DAMPINGS = {"model": 0.0, "balanced": 0.5, "niche": 1.0}
"""The power of an item's popularity that its score is divided by."""
RARE = 0.01
"""Added to popularity before dividing by it, or the rarest items would always win."""
TINY = 1e-4


class Recommendations(NamedTuple):
    """Each array is profiles × places, in no order."""

    items: Array
    listed: Array
    """False for the places that a short list leaves empty."""
    features: Arrays


def genre_matrix(genres: "pd.Index[str] | None", items: int) -> Matrix:
    """Items × genres, with rows of length 1; or no columns."""
    if genres is None:
        return Matrix((items, 0), dtype=np.float32)
    names = pd.Series(genres).str.split("|").explode()
    names = names[names != ""]
    codes, distinct = pd.factorize(names)
    marks = Matrix((np.ones(len(codes)), (names.index, codes)), shape=(items, len(distinct)))
    lengths = row_lengths(marks)
    return with_values(marks, np.repeat(lengths, lengths) ** -0.5)


@dataclass(frozen=True, eq=False)
class Ranker:
    gaussian: Gaussian
    genres: Matrix

    def recommend(
        self, profiles: Profiles, k: int, damping: Array | float = 0, allowed: Array | None = None
    ) -> Recommendations:
        """`damping` may be a column with a value for each profile. `allowed` marks some item."""
        model = self.gaussian
        listable = model.popular(max(LISTABLE, k) + profiles.length, allowed)
        tastes, likeness = model.tastes(profiles), self._likeness(profiles, listable)
        scores = model.expected(tastes, listable)
        leaning = (0.1 + likeness) / (model.mean[listable] + RARE) ** np.float32(damping)
        worth = np.where(np.greater(damping, 0), scores * leaning, scores)
        worth[profiles.contain(listable)] = -np.inf

        rows, places = np.arange(len(worth))[:, None], highest(worth, k)
        items, scores = listable[places], scores[rows, places]
        popularity = model.mean[items] + TINY
        activity = 1 + tastes @ self._activity
        features = {
            "score": np.log(np.maximum(scores, popularity / 10)),
            "popularity": np.log(popularity),
            "taste": (scores - popularity * activity[:, None]) / np.sqrt(popularity),
            "genres": likeness[rows, places],
        }
        for name, values in self._about(profiles, allowed, activity).items():
            features[name] = np.broadcast_to(values[:, None], items.shape)
        return Recommendations(items, np.isfinite(worth[rows, places]), features)

    @cached_property
    def _activity(self) -> Array:
        """How a taste changes the number of items that a user has, as a share of the mean."""
        return np.asarray(self.gaussian.loadings.sum(axis=0) / self.gaussian.mean.sum())

    def _about(self, profiles: Profiles, allowed: Array | None, activity: Array) -> Arrays:
        mean, yeses = self.gaussian.mean, profiles.has.sum(axis=1)
        rarity = -np.log(mean[profiles.items] + TINY) * profiles.has
        # Picks use up a user's items, but not those of a stock that the picks kept clear of.
        apart = np.zeros(len(yeses))
        if allowed is not None:
            is_apart = ~(allowed[profiles.items] & profiles.has).any(axis=1)
            apart = is_apart * yeses * mean[allowed].sum() / mean.sum()
        return {
            "activity": activity,
            "yeses": yeses,
            "rarity": rarity.sum(axis=1) / np.maximum(yeses, 1),
            "apart": apart,
        }

    def _likeness(self, profiles: Profiles, items: Array) -> Array:
        """Profiles × items: the cosine of an item's genres with those that the user has."""
        rows, places = np.nonzero(profiles.has)
        had = Matrix(
            (np.ones(len(rows), np.float32), (rows, profiles.items[rows, places])),
            shape=(len(profiles.items), self.genres.shape[0]),
        )
        wanted = (had @ self.genres).toarray()
        wanted /= np.maximum(np.linalg.norm(wanted, axis=1, keepdims=True), TINY)
        return np.asarray(wanted @ self.genres[items].T)
