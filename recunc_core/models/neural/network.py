"""The network's layers: how they start, and scoring with them."""

import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recunc_core.arrays import Array, Arrays, Matrix
from recunc_core.models.factors import rough_vectors
from recunc_core.threads import spans

WIDTHS = (128, 64, 32)
EMBEDDINGS = ("users", "items")
LATER_LAYERS = ("second", "third", "output")
START_SWEEPS = 6
START_LOG_ODDS = -3
BLOCK_PAIRS = {"cpu": 8192, "cuda": 2_000_000}
BYTE_VALUES = 256


def initial_weights(
    shape: tuple[int, int], dimensions: int, scale: float, random: np.random.Generator
) -> Arrays:
    """Return one member's start. numpy draws it, so that it is the same on every device.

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
    fours = first // 4
    sides = np.resize([1, -1], second)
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


class Scorer:
    """Scores pairs with one member. The first layer is computed once a user and once an item."""

    def __init__(self, arrays: Arrays, device: str) -> None:
        self.device = device
        weights = {name: torch.as_tensor(values, device=device) for name, values in arrays.items()}
        self.left = torch.addmm(weights["first_bias"], weights["users"], weights["first_users"])
        self.right = weights["items"] @ weights["first_items"]
        self.layers = [(weights[name], weights[f"{name}_bias"]) for name in LATER_LAYERS]
        self.dropped_below = 0
        self.masks: list[tuple[Tensor, Tensor]] = []

    def with_dropout(self, rate: float, random: np.random.Generator) -> Self:
        """Return one pass of MC dropout, whose mask for a pair is the same whenever it is asked.

        Each user and item has a random byte for each unit. Their sum, wrapped, is a uniform byte
        for the pair, and independent between any two pairs.
        """
        scorer = copy.copy(self)
        scorer.dropped_below = max(round(rate * BYTE_VALUES), 1)
        keep = 1 - scorer.dropped_below / BYTE_VALUES
        scorer.layers = [(weight / keep, bias) for weight, bias in self.layers]

        def draw(rows: int, width: int) -> Tensor:
            return self._tensor(random.integers(BYTE_VALUES, size=(rows, width), dtype=np.uint8))

        scorer.masks = [(draw(len(self.left), w), draw(len(self.right), w)) for w in WIDTHS]
        return scorer

    def score(self, users: Array) -> Array:
        rows = self._tensor(users)
        block = BLOCK_PAIRS[self.device]
        scores = torch.empty(len(rows), len(self.right), device=self.device)
        for columns in spans(len(self.right), block):
            for span in spans(len(rows), block // (columns.stop - columns.start)):
                scores[span, columns] = self._forward(rows[span], columns)
        return scores.cpu().numpy()

    def score_pairs(self, users: Array, items: Array) -> Array:
        rows, columns = self._tensor(users), self._tensor(items)
        blocks = spans(len(rows), BLOCK_PAIRS[self.device] // items.shape[1])
        return torch.cat([self._forward(rows[s], columns[s]) for s in blocks]).cpu().numpy()

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=self.device)

    def _forward(self, users: Tensor, items: Tensor | slice) -> Tensor:
        hidden = self.left[users][:, None] + self.right[items]
        for layer, (weight, bias) in enumerate(self.layers):
            hidden.relu_()
            if self.masks:
                user_bytes, item_bytes = self.masks[layer]
                hidden *= (user_bytes[users][:, None] + item_bytes[items]).ge_(self.dropped_below)
            hidden = (hidden @ weight).add_(bias)
        return hidden[..., 0]
