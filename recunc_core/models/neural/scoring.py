"""Scoring with one network's weights, in blocks small enough to stay in the processor's cache."""

import copy
from typing import Self

import numpy as np
import torch
from torch import Tensor

from recunc_core.arrays import Array, Arrays
from recunc_core.models.neural.network import LATER_LAYERS, WIDTHS
from recunc_core.threads import spans

BLOCK_PAIRS = {"cpu": 8192, "cuda": 2_000_000}
LEVELS = 256


class Scorer:
    def __init__(self, arrays: Arrays, device: str) -> None:
        self.device = device
        weights = {name: torch.as_tensor(values, device=device) for name, values in arrays.items()}
        self.left = torch.addmm(weights["first_bias"], weights["users"], weights["first_users"])
        self.right = weights["items"] @ weights["first_items"]
        self.layers = [(weights[name], weights[f"{name}_bias"]) for name in LATER_LAYERS]
        self.dropped_levels = 0
        self.dice: list[tuple[Tensor, Tensor]] = []

    def with_dropout(self, rate: float, random: np.random.Generator) -> Self:
        """One pass with dropout on, whose mask for a pair is the same whenever it is asked.

        Each user and item has a random byte for each unit. Their sum, wrapped, is a uniform byte
        for the pair, and independent between any two pairs.
        """
        scorer = copy.copy(self)
        scorer.dropped_levels = max(round(rate * LEVELS), 1)
        keep = 1 - scorer.dropped_levels / LEVELS
        scorer.layers = [(weight / keep, bias) for weight, bias in self.layers]

        def roll(rows: int, width: int) -> Tensor:
            return self._tensor(random.integers(LEVELS, size=(rows, width), dtype=np.uint8))

        scorer.dice = [(roll(len(self.left), w), roll(len(self.right), w)) for w in WIDTHS]
        return scorer

    def score(self, users: Array) -> Array:
        rows, block = self._tensor(users), BLOCK_PAIRS[self.device]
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
        if self.dice:
            return self._forward_with_dropout(users, items)
        # ReLU(x + c) = max(x, −c) + c. So each layer takes one pass over the pairs, and what is
        # added travels beside them, once a user.
        offset = self.left[users]
        hidden = torch.maximum(self.right[items], -offset[:, None])
        for weight, bias in self.layers[:-1]:
            offset = torch.addmm(bias, offset, weight)
            hidden = (hidden @ weight).clamp_(min=-offset[:, None])
        weight, bias = self.layers[-1]
        return hidden @ weight[:, 0] + torch.addmm(bias, offset, weight)

    def _forward_with_dropout(self, users: Tensor, items: Tensor | slice) -> Tensor:
        hidden = self.left[users][:, None] + self.right[items]
        for (weight, bias), (user_dice, item_dice) in zip(self.layers, self.dice, strict=True):
            kept = (user_dice[users][:, None] + item_dice[items]).ge_(self.dropped_levels)
            hidden = (hidden.relu_().mul_(kept) @ weight).add_(bias)
        return hidden[..., 0]
