"""What the models that score by a dot product of user and item vectors share."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from recunc_core.arrays import Array, Matrix, row_items
from recunc_core.models.base import Contributions, Model, SettingsType, nearest_by_vectors
from recunc_core.threads import side_by_side, spans

RIDGE = 10.0
RIDGE_TOLERANCE = 0.01
RIDGE_STEPS = 100


class FactorModel(Model[SettingsType]):
    """Its arrays are `users` and `items`."""

    def score(self, users: Array) -> Array:
        scores: Array = self.arrays["users"][users] @ self.arrays["items"].T
        return scores

    def score_pairs(self, users: Array, items: Array) -> Array:
        left, right = self.arrays["users"], self.arrays["items"]
        blocks = spans(len(users), 256)
        return np.concatenate(
            [np.einsum("ud,ukd->uk", left[users[span]], right[items[span]]) for span in blocks]
        )

    def averaged_with(self, others: Sequence[Self]) -> Self:
        members = [self.arrays, *(other.arrays for other in others)]
        users, items = (np.hstack([m[side] for m in members]) for side in ("users", "items"))
        arrays = {"users": users / np.float32(len(members)), "items": items}
        model = type(self)(self.settings, self.train, arrays)
        model.item_support = self.item_support
        return model

    @cached_property
    def profile_map(self) -> Array:
        """C such that R C is nearest to the user vectors, which makes S = C Qᵀ a similarity."""
        targets = self.arrays["users"]
        columns = spans(targets.shape[1], 32)
        return np.hstack(list(side_by_side(lambda c: ridge(self.train, targets[:, c]), columns)))

    def self_scores(self) -> Array:
        products = (self.train @ self.profile_map) * (self.train @ self.arrays["items"])
        return np.asarray(products.sum(axis=1))

    def explain(self, user: int, item: int) -> Contributions:
        return nearest_by_vectors(self.arrays["items"], row_items(self.train, user), item)


def ridge(matrix: Matrix, targets: Array) -> Array:
    """Minimise ‖matrix C − targets‖² + RIDGE ‖C‖² by preconditioned conjugate gradients.

    scipy's solvers take one column at a time, and a direct solve needs items × items numbers.
    """
    diagonal = (matrix.power(2).sum(axis=0) + RIDGE).astype(np.float32)[:, None]
    residual = matrix.T @ targets
    solution: Array = np.zeros_like(residual)
    direction = residual / diagonal
    error = first_error = (residual * direction).sum(axis=0)
    for _ in range(RIDGE_STEPS):
        if (error <= RIDGE_TOLERANCE**2 * first_error).all():
            break
        image = matrix.T @ (matrix @ direction) + RIDGE * direction
        step = error / np.maximum((direction * image).sum(axis=0), 1e-30)
        solution += step * direction
        residual -= step * image
        scaled = residual / diagonal
        error, last_error = (residual * scaled).sum(axis=0), error
        direction = scaled + error / np.maximum(last_error, 1e-30) * direction
    return solution
