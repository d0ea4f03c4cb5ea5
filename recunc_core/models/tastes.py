"""The main directions of taste in a faded history, and what people of each taste take now."""

from typing import NamedTuple, Self

import numpy as np
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, entry_rows, with_values
from recunc_core.data.recency import Recency

LASTING, PASSING, CURRENT = 16, 2, 1
"""Half-lives, in horizons."""
MOST_ITEMS = 3_000


class Tastes(NamedTuple):
    """An SVD of the lasting history, and a regression of current purchases on its factors."""

    items: Array
    """Those that sell best now. It knows no others, which bounds its cost."""
    directions: Array
    current: Array
    """Both are items × factors."""

    @classmethod
    def fit(cls, recency: Recency, sales: Array, factors: int) -> Self:
        from sklearn.utils.extmath import randomized_svd

        items = np.sort(np.argsort(-sales, kind="stable")[:MOST_ITEMS])
        lasting = _profiles(recency, LASTING)[:, items]
        # Otherwise a few wholesale buyers would decide every direction.
        damping = _lengths(lasting).clip(1) ** -0.5
        lasting, current = (
            with_values(each, each.data * damping[entry_rows(each)])
            for each in (lasting, with_values(recency.pattern, recency.decayed(CURRENT))[:, items])
        )
        if not (factors := min(factors, min(lasting.shape) // 2)):
            return cls(items, *np.zeros((2, len(items), 0), np.float32))
        with threadpool_limits(1, "blas"):  # sums on several threads differ in the last bits
            directions = randomized_svd(lasting, factors, n_iter=2, random_state=0)[2].T.copy()
            users = lasting @ directions
            gram = users.T @ users + np.eye(factors, dtype=np.float32)
            return cls(items, directions, np.linalg.solve(gram, users.T @ current).T.copy())

    def scores(self, recency: Recency) -> list[tuple[Array, Array]]:
        """Users × `items`, with each profile's length.

        First for what the user's like take now; then for their lasting taste, and a passing one.
        """
        lasting, passing = (_profiles(recency, each)[:, self.items] for each in (LASTING, PASSING))
        users, broad = lasting @ self.directions, self.directions[:, : self.current.shape[1] // 2]
        return [
            (users @ self.current.T, _lengths(lasting)),
            (users @ self.directions.T, _lengths(lasting)),
            (passing @ broad @ broad.T, _lengths(passing)),
        ]


def _profiles(recency: Recency, half_life: float) -> Matrix:
    return with_values(recency.pattern, np.sqrt(recency.decayed(half_life)))


def _lengths(profiles: Matrix) -> Array:
    return np.asarray(np.sqrt(with_values(profiles, profiles.data**2).sum(axis=1)))
