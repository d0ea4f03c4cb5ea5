"""Scoring by the product of a user's and an item's vector, and ALS, which fits such vectors."""

from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, column_counts
from recunc_core.models.base import (
    Ability,
    Fitted,
    Model,
    Settings,
    SettingsType,
    Shape,
    Span,
    Training,
)
from recunc_core.models.fold_in import FoldIn, LowRank, Ridge
from recunc_core.models.training import Dimensions
from recunc_core.threads import free_cores, side_by_side, spans

RIDGE = 10.0
RIDGE_TOLERANCE = 0.01
RIDGE_STEPS = 100


class FactorModel(Model[SettingsType]):
    """A model whose arrays are the vectors of `users` (P) and of `items` (Q)."""

    folds_in = True

    def score(self, users: Array) -> Array:
        return np.asarray(self.arrays["users"][users] @ self.arrays["items"].T)

    def score_pairs(self, users: Array, items: Array) -> Array:
        def block(span: slice) -> Array:
            vectors = self.arrays["users"][users[span]], self.arrays["items"][items[span]]
            return np.asarray(np.einsum("ud,ukd->uk", *vectors))

        return np.concatenate([block(span) for span in spans(len(users), 256)])

    def vectors(self) -> tuple[Array, Array]:
        return self.arrays["users"], self.arrays["items"]

    def averaged_with(self, others: Sequence[Self]) -> Self:
        members = [self.arrays, *(other.arrays for other in others)]
        users = np.hstack([member["users"] for member in members]) / np.float32(len(members))
        items = np.hstack([member["items"] for member in members])
        return type(self)(self.settings, self.train, {"users": users, "items": items})

    def self_scores(self) -> Array:
        products = (self.train @ self._profile_map) * (self.train @ self.arrays["items"])
        return np.asarray(products.sum(axis=1))

    def fold_in(self) -> FoldIn:
        return LowRank(self._profile_map, self.arrays["items"])

    @cached_property
    def _profile_map(self) -> Array:
        return profile_map(self.train, self.arrays["users"])


class ALSSettings(Settings):
    factors: Dimensions = 64
    regularization: float = Field(20, gt=0, le=1e5, description="Ridge penalty on the vectors.")
    alpha: float = Field(
        3, ge=1, le=1000, description="Weight of an observed pair; an unobserved one has 1."
    )
    iterations: int = Field(15, ge=1, le=500, description="Alternations of users and items.")


class ALS(FactorModel[ALSSettings]):
    """Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008)."""

    name = "als"
    label = "ALS"
    description = "Matrix factorisation by alternating least squares, from the implicit library."
    settings_type = ALSSettings
    search_space = {
        "factors": Span(16, 256),
        "regularization": Span(1.0, 200.0),
        "alpha": Span(1.0, 30.0),
    }
    can = frozenset({Ability.SEED, Ability.SIMILARITY, Ability.VECTORS})
    effort = 3

    @classmethod
    def fit(cls, settings: ALSSettings, training: Training) -> list[Fitted]:
        from implicit.cpu.als import AlternatingLeastSquares

        (seed,) = training.seeds
        with threadpool_limits(1, "blas"):  # implicit runs threads of its own
            model = AlternatingLeastSquares(
                **settings.model_dump(), random_state=seed, num_threads=free_cores()
            )
            model.fit(csr_matrix(training.matrix), show_progress=False)
        return [Fitted({"users": model.user_factors, "items": model.item_factors})]

    @classmethod
    def memory(cls, settings: ALSSettings, shape: Shape) -> int:
        return 8 * (shape.users + shape.items) * settings.factors + 24 * shape.interactions

    def fold_in(self) -> FoldIn:
        settings = self.settings
        return Ridge(
            self.arrays["items"], np.array(settings.regularization), np.array(settings.alpha)
        )


def profile_map(train: Matrix, users: Array) -> Array:
    """Return C such that R C is nearest to the users' vectors P.

    Any history r then has the vector r C, and C Qᵀ is a similarity (Bernardis et al., §4.1).
    """
    columns = spans(users.shape[1], 32)
    return np.hstack(list(side_by_side(lambda some: _ridge(train, users[:, some]), columns)))


def rough_vectors(matrix: Matrix, factors: int, sweeps: int, seed: int) -> tuple[Array, Array]:
    """Return users' and items' vectors from a few sweeps of ALS, for other models to start from.

    The two have one norm, and their product is roughly the chance of a pair.
    """
    # The usual penalty would shrink small data's vectors to nothing. A step of the power method
    # gives the largest singular value, which it must stay well below.
    counts = column_counts(matrix).astype(np.float32)
    largest = np.linalg.norm(matrix @ counts) / (np.linalg.norm(counts) + 1e-9)
    penalty = np.clip(largest / 3, 0.1, ALSSettings().regularization)
    settings = ALSSettings(factors=factors, iterations=sweeps, regularization=penalty)
    (fitted,) = ALS.fit(settings, Training(matrix, seed=seed))
    users, items = fitted.arrays["users"], fitted.arrays["items"]
    balance = np.sqrt((np.linalg.norm(users) + 1e-9) / (np.linalg.norm(items) + 1e-9))
    return users / balance, items * balance


def _ridge(matrix: Matrix, targets: Array) -> Array:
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
        last_error = error
        error = (residual * scaled).sum(axis=0)
        direction = scaled + error / np.maximum(last_error, 1e-30) * direction
    return solution
