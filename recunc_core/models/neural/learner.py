"""Training any number of networks as one batched model."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import softplus

from recunc_core.arrays import Arrays
from recunc_core.models.base import Training
from recunc_core.models.neural.batches import Batches
from recunc_core.models.neural.gradients import Batch, Dropout, add_gradients
from recunc_core.models.neural.network import (
    EMBEDDINGS,
    WIDTHS,
    Weights,
    initial_weights,
    start_from_als,
)
from recunc_core.models.neural.posterior import INITIAL_SPREAD, kl_estimate
from recunc_core.models.neural.settings import BayesianMLPSettings, MLPSettings, NetworkSettings
from recunc_core.models.training import averaging_share
from recunc_core.seeds import random_for

LARGEST_SOUND_LOSS = 10  # guessing gives ln 2
AVERAGING_STRIDE = 4
STARTED_VECTORS_RATE = 0.2
"""Of the learning rate. At the full rate, vectors that start well are soon overfitted."""


class NetworkLearner:
    """Members share no weight and their losses add up, so each learns as it would alone."""

    def __init__(self, settings: NetworkSettings, training: Training) -> None:
        self.settings = settings
        self.batches = Batches(settings, training)
        self.randoms = [random_for("network", seed) for seed in training.seeds]
        starts = [
            initial_weights(training.matrix.shape, settings.dimensions, settings.initial_scale, r)
            for r in self.randoms
        ]
        vector_rate = settings.learning_rate
        if settings.start == "als":
            vector_rate *= STARTED_VECTORS_RATE
            for start, seed in zip(starts, training.seeds, strict=True):
                start_from_als(start, training.matrix, seed)
        self.weights: Weights = {
            name: torch.tensor(np.stack([start[name] for start in starts]), device=training.device)
            for name in starts[0]
        }
        self.dense = [name for name in self.weights if name not in EMBEDDINGS]
        self.dropout = settings.dropout if isinstance(settings, MLPSettings) else 0.0
        dense_decay = settings.decay
        if isinstance(settings, BayesianMLPSettings):
            dense_decay = 0  # the prior holds the dense weights back
            rho = math.log(math.expm1(INITIAL_SPREAD))
            self.weights |= {f"{n}_rho": torch.full_like(self.weights[n], rho) for n in self.dense}
        self.average = {name: weight.clone() for name, weight in self.weights.items()}
        self.gradients = {name: torch.zeros_like(weight) for name, weight in self.weights.items()}
        for name, weight in self.weights.items():
            weight.grad = self.gradients[name]
        groups = [
            {"params": [self.weights[name] for name in EMBEDDINGS], "lr": vector_rate},
            {
                "params": [w for name, w in self.weights.items() if name not in EMBEDDINGS],
                "weight_decay": dense_decay,
            },
        ]
        self.optimizer = torch.optim.AdamW(
            groups, settings.learning_rate, weight_decay=settings.decay, fused=True
        )
        self.steps_done = 0

    def run_epoch(self) -> bool:
        dropouts = [self._fresh_dropout(r) for r in (self.settings.vector_dropout, self.dropout)]
        total = torch.zeros((), device=self.batches.device)
        for batch in self.batches.epoch():
            self.optimizer.zero_grad(set_to_none=False)
            if isinstance(self.settings, BayesianMLPSettings):
                total += self._add_posterior_gradients(batch, dropouts[0], self.settings)
            else:
                total += add_gradients(
                    self.weights, batch, dropouts[0], dropouts[1], self.gradients
                )
            self.optimizer.step()
            self._update_average()
        loss = total / (self.batches.steps * len(self.randoms))
        return bool(loss < LARGEST_SOUND_LOSS * max(self.settings.negative_weight, 1))

    def snapshot(self, member: int) -> Arrays:
        arrays = {}
        for name, weight in self.average.items():
            values = weight[member]
            if name.endswith("_rho"):
                name, values = name.replace("_rho", "_sd"), softplus(values)
            arrays[name] = values.cpu().numpy().copy()
        return arrays

    def _add_posterior_gradients(
        self, batch: Batch, vector_dropout: Dropout, settings: BayesianMLPSettings
    ) -> Tensor:
        """Draw the dense weights, and pass their gradients and the KL's to the posterior."""
        names = [*self.dense, *(f"{name}_rho" for name in self.dense)]
        joined = torch.cat([self.weights[name].flatten(1) for name in names], dim=1)
        mean, rho = joined.requires_grad_().chunk(2, dim=1)
        spread, noise = softplus(rho), self.batches.draw(torch.randn, mean.shape[1])
        sample = mean + spread * noise

        slope = torch.zeros_like(sample)
        loss = add_gradients(
            self.weights | self._separate(sample.detach(), self.dense),
            batch,
            vector_dropout,
            Dropout(),
            self.gradients | self._separate(slope, self.dense),
        )
        pairs = len(self.batches.users) * (1 + settings.negatives)
        kl = kl_estimate(sample, noise, spread, settings) * (settings.kl_weight / pairs)
        (joined_slope,) = torch.autograd.grad((sample * slope + kl).sum(), joined)
        for name, gradient in self._separate(joined_slope, names).items():
            self.gradients[name] += gradient
        return loss

    def _separate(self, joined: Tensor, names: list[str]) -> Weights:
        pieces = joined.split([self.weights[name][0].numel() for name in names], dim=1)
        return {n: piece.view_as(self.weights[n]) for n, piece in zip(names, pieces, strict=True)}

    def _fresh_dropout(self, rate: float) -> Dropout:
        if not rate:
            return Dropout()
        # Drawing a mask costs more than the layer, so each is a random window on one long mask.
        units = (
            self.batches.size
            * (1 + self.settings.negatives)
            * max(WIDTHS[0], self.settings.dimensions)
        )
        masks = (self.batches.draw(torch.rand, 2 * units) >= rate).float()

        def apply(hidden: Tensor) -> None:
            for member, mask, random in zip(hidden, masks, self.randoms, strict=True):
                start = int(random.integers(units))
                member.mul_(mask[start : start + member.numel()].view_as(member))

        return Dropout(rate, apply)

    def _update_average(self) -> None:
        self.steps_done += 1
        if self.steps_done % AVERAGING_STRIDE == 0 or self.steps_done % self.batches.steps == 0:
            window = self.settings.averaging * self.batches.steps
            share = averaging_share(window, self.steps_done, AVERAGING_STRIDE)
            for name, weight in self.weights.items():
                self.average[name].lerp_(weight, share)
