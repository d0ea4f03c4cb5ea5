"""The network's layers and their random start."""

from typing import TypeAlias

import numpy as np
from torch import Tensor

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.models.start import rough_vectors

Weights: TypeAlias = dict[str, Tensor]
WIDTHS = (128, 64, 32)
EMBEDDINGS = ("users", "items")
LATER_LAYERS = ("second", "third", "output")
START_SWEEPS, START_LOG_ODDS = 6, -3


def initial_weights(
    shape: tuple[int, int], dimensions: int, scale: float, random: np.random.Generator
) -> Arrays:
    """One member's start. numpy draws it, so that it is the same on every device.

    From a plain random start, a network spends many epochs finding out how to compare a user with
    an item. So the first layer starts in fours that give |a + b| − |a − b|, for a projection a of
    the user and b of the item, which has the sign of a · b; and later layers start by adding those
    up, half of their units for and half against. Every weight is free from then on.
    """

    def uniform(rows: int, columns: int, fan_in: int) -> Array:
        limit = (6 / fan_in) ** 0.5
        return random.uniform(-limit, limit, (rows, columns))

    def positive(rows: int, columns: int) -> Array:
        return np.abs(uniform(rows, columns, rows))

    first, second, third = WIDTHS
    fours, sides = first // 4, np.resize([1, -1], second)
    sums = positive(first, second)[:fours] * sides
    weights = {
        "users": random.normal(0, scale, (shape[0], dimensions)),
        "items": random.normal(0, scale, (shape[1], dimensions)),
        "first_users": np.kron([1, -1, 1, -1], uniform(dimensions, fours, 2 * dimensions)),
        "first_items": np.kron([1, -1, -1, 1], uniform(dimensions, fours, 2 * dimensions)),
        "second": np.vstack([sums, sums, -sums, -sums]),
        "third": positive(second, third) * np.outer(sides, sides[:third]) / 4,
        "output": positive(third, 1) * sides[:third, None],
    }
    for name, width in zip(("first", *LATER_LAYERS), (*WIDTHS, 1), strict=True):
        weights[f"{name}_bias"] = np.zeros((1, width))
    return {name: values.astype(np.float32) for name, values in weights.items()}


def start_from_als(weights: Arrays, matrix: Matrix, seed: int) -> None:
    """Move the vectors so that their projections a and b are those of ALS."""
    fours = WIDTHS[0] // 4
    sides = rough_vectors(matrix, fours, START_SWEEPS, seed)
    for name, vectors in zip(EMBEDDINGS, sides, strict=True):
        weights[name] += vectors @ np.linalg.pinv(weights[f"first_{name}"][:, :fours])
    weights["output_bias"][:] = START_LOG_ODDS
