"""Vectors for the gradient models to start from.

From random vectors, they spend many epochs on popularity; and the networks, whose optimiser moves
a rare item as fast as a common one, learn small data by heart before they learn taste.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from recunc_core.arrays import Array, Matrix, column_counts
from recunc_core.models.als import ALS, ALSSettings
from recunc_core.models.base import Training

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
