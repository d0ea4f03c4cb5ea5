"""Training any number of networks as one batched model."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from recunc_core.arrays import Arrays, entry_rows, lacking_below
from recunc_core.identity import random_for, seed_for
from recunc_core.models.base import Training
from recunc_core.models.neural.network import (
    EMBEDDINGS,
    LATER_LAYERS,
    WIDTHS,
    initial_weights,
    start_from_als,
)
from recunc_core.models.neural.settings import BayesianMLPSettings, MLPSettings, NetworkSettings
from recunc_core.models.training import averaging_share

CHUNK_PAIRS = {"cpu": 3072, "cuda": 1_000_000}  # on a CPU, few enough to stay in its cache
FEWEST_STEPS = 100  # of an epoch
LARGEST_SOUND_LOSS = 10  # guessing gives ln 2
AVERAGING_STRIDE = 4
INITIAL_SPREAD = 0.005  # of each weight's posterior
STARTED_VECTORS_RATE = 0.2
"""Of the learning rate. At the full rate, vectors that start well are soon overfitted."""

Weights: TypeAlias = dict[str, Tensor]
"""The first axis of each is the member."""
Dropout: TypeAlias = Callable[[Tensor], Tensor]


class Batch(NamedTuple):
    users: Tensor
    """Members × batch."""
    items: Tensor
    """Members × batch × pairs. Each user's first item is observed, the others are not."""
    shares: Tensor
    """Like `items`: each pair's weight in the loss."""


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
        dense_decay = settings.decay
        if isinstance(settings, BayesianMLPSettings):
            dense_decay = 0  # the prior holds the dense weights back
            rho = math.log(math.expm1(INITIAL_SPREAD))
            self.weights |= {f"{n}_rho": torch.full_like(self.weights[n], rho) for n in self.dense}
        self.average = {name: weight.clone() for name, weight in self.weights.items()}
        vectors = [self.weights[name].requires_grad_() for name in EMBEDDINGS]
        others = [w.requires_grad_() for name, w in self.weights.items() if name not in EMBEDDINGS]
        self.optimizer = torch.optim.AdamW(
            [
                {"params": vectors, "lr": vector_rate, "weight_decay": settings.decay},
                {"params": others, "lr": settings.learning_rate, "weight_decay": dense_decay},
            ],
            fused=True,
        )
        self.steps_done = 0

    def run_epoch(self) -> bool:
        settings = self.settings
        vector_dropout = self._dropout(settings.vector_dropout)
        dropout = self._dropout(settings.dropout if isinstance(settings, MLPSettings) else 0)
        total = torch.zeros((), device=self.batches.device)
        for batch in self.batches.epoch():
            weights, penalty = self._drawn_weights()
            loss = batch_loss(weights, batch, vector_dropout, dropout)
            (loss + penalty).backward()
            self.optimizer.step()
            self.optimizer.zero_grad()
            self._update_average()
            total += loss.detach()
        mean_loss = total / (self.batches.steps * len(self.randoms))
        return bool(mean_loss < LARGEST_SOUND_LOSS * max(settings.negative_weight, 1))

    def snapshot(self, member: int) -> Arrays:
        arrays = {}
        for name, weight in self.average.items():
            values = softplus(weight[member]) if name.endswith("_rho") else weight[member]
            arrays[name.replace("_rho", "_sd")] = values.cpu().numpy().copy()
        return arrays

    def _drawn_weights(self) -> tuple[Weights, Tensor | float]:
        """Return the weights for one step, and the KL term of the loss.

        Bayes by Backprop draws the dense weights from their posterior. A plain network has neither.
        """
        settings = self.settings
        if not isinstance(settings, BayesianMLPSettings):
            return self.weights, 0.0
        means = [self.weights[name].flatten(1) for name in self.dense]
        spread = softplus(torch.cat([self.weights[f"{n}_rho"].flatten(1) for n in self.dense], 1))
        noise = self.batches.draw(torch.randn, spread.shape[1])
        sample = torch.cat(means, 1) + spread * noise
        pieces = sample.split([mean.shape[1] for mean in means], dim=1)
        drawn = {n: p.view_as(self.weights[n]) for n, p in zip(self.dense, pieces, strict=True)}
        kl = kl_estimate(sample, noise, spread, settings).sum()
        pairs = len(self.batches.users) * (1 + settings.negatives)
        return self.weights | drawn, kl * (settings.kl_weight / pairs)

    def _dropout(self, rate: float) -> Dropout:
        """Return one epoch's dropout.

        Drawing a mask costs more than the layer, so each is a random window on one long mask.
        """
        if not rate:
            return lambda values: values
        pairs = self.batches.size * (1 + self.settings.negatives)
        units = pairs * max(*WIDTHS, self.settings.dimensions)
        masks = (self.batches.draw(torch.rand, 2 * units) >= rate) / (1 - rate)

        def dropout(values: Tensor) -> Tensor:
            windows = [
                mask.narrow(0, int(random.integers(units)), values[0].numel())
                for mask, random in zip(masks, self.randoms, strict=True)
            ]
            mask = torch.stack(windows) if len(windows) > 1 else windows[0]
            return values * mask.view_as(values)

        return dropout

    def _update_average(self) -> None:
        self.steps_done += 1
        if self.steps_done % AVERAGING_STRIDE == 0 or self.steps_done % self.batches.steps == 0:
            window = self.settings.averaging * self.batches.steps
            share = averaging_share(window, self.steps_done, AVERAGING_STRIDE)
            for name, weight in self.weights.items():
                self.average[name].lerp_(weight.detach(), share)


class Batches:
    """Each member's shuffled interactions, with negatives among the items that the user lacks."""

    def __init__(self, settings: NetworkSettings, training: Training) -> None:
        matrix = training.matrix
        self.settings = settings
        self.device = training.device
        self.item_count = matrix.shape[1]
        self.size = min(settings.batch_size, max(matrix.nnz // FEWEST_STEPS, 16), matrix.nnz)
        self.steps = math.ceil(matrix.nnz / self.size)
        self.streams = [
            torch.Generator(self.device).manual_seed(seed_for("batches", s)) for s in training.seeds
        ]
        self.users, self.items, self.indptr, gaps = (
            torch.as_tensor(values, dtype=torch.int64, device=self.device)
            for values in (entry_rows(matrix), matrix.indices, matrix.indptr, lacking_below(matrix))
        )
        self.gap_keys = self.users * self.item_count + gaps
        self.lacking = self.item_count - self.indptr.diff()

    def draw(self, sampler: Callable[..., Tensor], *shape: int) -> Tensor:
        """Return `sampler(*shape)` from each member's stream, stacked."""
        return torch.stack([sampler(*shape, generator=s, device=self.device) for s in self.streams])

    def epoch(self) -> Iterator[Batch]:
        for entries in self.draw(torch.randperm, len(self.users)).split(self.size, dim=1):
            entries = entries.sort().values  # neighbouring users make the search below faster
            users = self.users[entries][..., None]
            lacking = self.lacking[users]
            nth = (self.draw(torch.rand, users.shape[1], self.settings.negatives) * lacking).long()
            # The nth item that a user lacks is n plus the number of their own items below it.
            below = torch.searchsorted(self.gap_keys, users * self.item_count + nth, right=True)
            negatives = (nth + below - self.indptr[users]).clamp_(max=self.item_count - 1)
            items = torch.cat([self.items[entries][..., None], negatives], dim=2)
            shares = torch.full(items.shape, 1 / items[0].numel(), device=self.device)
            # A user who has every item has no negatives.
            shares[..., 1:] *= torch.where(lacking > 0, self.settings.negative_weight, 0)
            yield Batch(users[..., 0], items, shares)


def batch_loss(weights: Weights, batch: Batch, vector_dropout: Dropout, dropout: Dropout) -> Tensor:
    """Return the weighted cross-entropy of a batch, summed over the members.

    The first layer W [p; q] is computed as W₁ p + W₂ q: once a user, and once an item.
    """
    members, size, pairs = batch.items.shape
    users = vector_dropout(_take(weights["users"], batch.users))
    left = torch.baddbmm(weights["first_bias"], users, weights["first_users"])
    items = batch.items.flatten(1)
    if weights["items"].shape[1] > size * pairs:  # the catalogue is larger than the batch
        right = vector_dropout(_take(weights["items"], items)) @ weights["first_items"]
    else:
        right = _take(vector_dropout(weights["items"]) @ weights["first_items"], items)
    right = right.view(members, size, pairs, -1)

    chunk = max(CHUNK_PAIRS[left.device.type] // pairs, 1)
    outputs = []
    for by_user, by_item in zip(left.split(chunk, 1), right.split(chunk, 1), strict=True):
        hidden = (by_user[:, :, None] + by_item).flatten(1, 2)
        for name in LATER_LAYERS:
            hidden = torch.baddbmm(weights[f"{name}_bias"], dropout(hidden).relu_(), weights[name])
        outputs.append(hidden)
    scores = torch.cat(outputs, 1).view(members, size, pairs)
    observed = torch.zeros_like(scores)
    observed[..., 0] = 1
    return binary_cross_entropy_with_logits(scores, observed, batch.shares, reduction="sum")


def kl_estimate(
    weight: Tensor, noise: Tensor, spread: Tensor, prior: BayesianMLPSettings
) -> Tensor:
    """Return log q(w) − log p(w) at w = mean + spread · noise, which is unbiased for KL(q ‖ p).

    The two densities' factors of √(2π) cancel.
    """

    def log_component(share: float, minus_log_sd: float) -> Tensor:
        return math.log(share) + minus_log_sd - (weight * math.exp(minus_log_sd)).square() / 2

    log_prior = torch.logaddexp(
        log_component(prior.prior_mix, prior.prior_wide),
        log_component(1 - prior.prior_mix, prior.prior_narrow),
    )
    return -spread.log() - noise.square() / 2 - log_prior


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """Return `table[m, rows[m]]` for each member m."""
    starts = torch.arange(len(table), device=rows.device) * table.shape[1]
    places = (rows + starts[:, None]).flatten()
    flat = table.flatten(0, 1)
    # On each device, only one of these has a gradient that is summed in a repeatable order.
    taken = flat[places] if table.is_cuda else flat.index_select(0, places)
    return taken.view(*rows.shape, -1)
