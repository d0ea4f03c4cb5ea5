"""Alternating least squares for implicit feedback (Hu, Koren and Volinsky 2008), from implicit."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field
from scipy.sparse import csr_matrix
from threadpoolctl import threadpool_limits

from recunc_core.arrays import Array, Matrix, column_counts
from recunc_core.models.base import Ability, Fitted, Settings, Shape, Span, Training
from recunc_core.models.factors import FactorModel
from recunc_core.models.training import Dimensions
from recunc_core.threads import free_cores


class ALSSettings(Settings):
    factors: Dimensions = 64
    regularization: float = Field(20, gt=0, le=1e5, description="Ridge penalty on the vectors.")
    alpha: float = Field(
        3, ge=1, le=1000, description="Weight of an observed pair; an unobserved one has 1."
    )
    iterations: int = Field(15, ge=1, le=500, description="Alternations of users and items.")


class ALS(FactorModel[ALSSettings]):
    name = "als"
    label = "ALS"
    description = "Matrix factorisation by alternating least squares, from the implicit library."
    settings_type = ALSSettings
    search_space = {
        "factors": Span(16, 256),
        "regularization": Span(1.0, 200.0),
        "alpha": Span(1.0, 30.0),
    }
    can = frozenset({Ability.SEED, Ability.SIMILARITY})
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


Start = Annotated[
    Literal["als", "random"],
    Field(description="Start from a few sweeps of ALS, or from random vectors as the paper does."),
]


def rough_vectors(matrix: Matrix, factors: int, sweeps: int, seed: int) -> tuple[Array, Array]:
    """The users' and the items', of one norm. Their product is roughly the chance of a pair."""
    # The usual penalty would shrink small data's vectors to nothing. A step of the power method
    # gives the largest singular value, which it must stay well below.
    counts = column_counts(matrix).astype(np.float32)
    largest = np.linalg.norm(matrix @ counts) / (np.linalg.norm(counts) + 1e-9)
    penalty = np.clip(largest / 3, 0.1, ALSSettings().regularization)
    settings = ALSSettings(factors=factors, iterations=sweeps, regularization=penalty)
    arrays = ALS.fit(settings, Training(matrix, seed=seed))[0].arrays
    users, items = arrays["users"], arrays["items"]
    balance = np.sqrt((np.linalg.norm(users) + 1e-9) / (np.linalg.norm(items) + 1e-9))
    return users / balance, items * balance
