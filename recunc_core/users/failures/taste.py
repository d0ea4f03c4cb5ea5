"""What users had before they were judged: as conditions, and as places on a map."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, column_counts, row_lengths
from recunc_core.data.ids import IdIndex
from recunc_core.users.failures.groups import Conditions

DIMENSIONS = 20
MOST_CLUSTERS = 12
CLUSTER_USERS = 40
"""There is at most one cluster for so many users, and with fewer there is no map."""
FITTED_USERS = 10_000
LANDMARKS = 400
MOST_CATEGORIES = 24
BANDS = 5
TITLES = 3


@dataclass(frozen=True, eq=False)
class Taste:
    """The tastes of the `users` who have a history. Arrays have a row for each of them."""

    index: IdIndex
    users: Array
    history: Matrix

    @property
    def is_enough(self) -> bool:
        return len(self.users) >= CLUSTER_USERS

    def conditions(self) -> Conditions:
        """Return how popular their items are, which categories they have, and their cluster."""
        if not self.is_enough:
            return {}
        counts = self._counts
        found = self._extremes(np.log1p(counts), "niche taste", "mainstream taste")
        by_genre = self.index.items_by_genre()
        by_size = sorted(by_genre.items(), key=lambda each: -counts[each[1]].sum())
        for name, items in by_size[:MOST_CATEGORIES]:
            is_in_it = np.bincount(items, minlength=len(counts))
            found |= self._extremes(is_in_it, f"little {name}", f"much {name}")
        for rows in self.clusters:
            titles = "; ".join(self.typical_titles(rows))
            found[f"a taste for {titles}"] = self.users[rows]
        return found

    def typical_titles(self, rows: Array) -> list[str]:
        """Return the items whose share of these users most exceeds their share of all users."""
        excess = column_counts(self.history[rows]) / len(rows) - self._counts / len(self.users)
        return list(self.index.item_names[np.argsort(-excess, kind="stable")[:TITLES]])

    @cached_property
    def clusters(self) -> list[Array]:
        """The rows of each cluster, by k-means."""
        from sklearn.cluster import KMeans

        fitted = self._vectors[some_rows(len(self.users), FITTED_USERS)]
        distinct = len(np.unique(fitted.round(3), axis=0))
        count = min(MOST_CLUSTERS, len(fitted) // CLUSTER_USERS, distinct)
        with threadpool_limits(1):  # beside a busy worker, its threads would wait for each other
            labels = KMeans(count, n_init=4, random_state=0).fit(fitted).predict(self._vectors)
        return [np.flatnonzero(labels == label) for label in np.unique(labels)]

    @cached_property
    def places(self) -> Array:
        """Two coordinates from 0 to 100.

        t-SNE is slow, so it places a few landmarks, and everybody lies among their nearest ones.
        """
        from sklearn.manifold import TSNE
        from sklearn.neighbors import KNeighborsRegressor

        random = np.random.default_rng(0)
        landmarks = self._vectors[some_rows(len(self.users), LANDMARKS)]
        layout = TSNE(perplexity=20, init="random", max_iter=500, random_state=0)
        nearest = KNeighborsRegressor(4, weights=lambda distances: (distances + 0.05) ** -3)
        with threadpool_limits(1):
            places = nearest.fit(landmarks, layout.fit_transform(landmarks)).predict(self._vectors)
        # Users of the same taste would hide one another.
        places = places + random.normal(0, 0.012 * np.ptp(places) + 1e-6, places.shape)
        return np.asarray(100 * (places - places.min(axis=0)) / np.ptp(places, axis=0))

    @cached_property
    def _counts(self) -> Array:
        return column_counts(self.history)

    @cached_property
    def _vectors(self) -> Array:
        from sklearn.preprocessing import normalize
        from sklearn.utils.extmath import randomized_svd

        fitted = normalize(self.history[some_rows(len(self.users), FITTED_USERS)])
        _, _, directions = randomized_svd(fitted, DIMENSIONS, random_state=0)
        return np.asarray(normalize(self.history @ directions.T))

    def _extremes(self, item_values: Array, low: str, high: str) -> Conditions:
        """Return the fifths whose items have the least and the most, within bands of history."""
        lengths = pd.Series(row_lengths(self.history))
        means = pd.Series(self.history @ item_values) / lengths
        standing = means.groupby(np.ceil(lengths.rank(pct=True) * BANDS)).rank(pct=True)
        is_above_least = means > means.min()
        return {
            low: self.users[standing <= 0.2],
            high: self.users[(standing > 0.8) & is_above_least],
        }


def some_rows(count: int, most: int) -> Array:
    """Return at most so many of `count` rows, in order: the same ones on every call."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])
