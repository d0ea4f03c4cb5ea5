"""Training any number of networks as one batched model."""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from recunc_core.arrays import Arrays, entry_rows, lacking_below
from recunc_core.identity import random_for, seed_for
from recunc_core.models.base import Training
from recunc_core.models.neural.network import (
    EMBEDDINGS,
    INITIAL_SPREAD,
    LATER_LAYERS,
    WIDTHS,
    Weights,
    initial_weights,
    kl_estimate,
    start_from_als,
)
from recunc_core.models.neural.settings import BayesianMLPSettings, MLPSettings, NetworkSettings
from recunc_core.models.training import averaging_share
from recunc_core.threads import spans

CHUNK_PAIRS = {"cpu": 3072, "cuda": 1_000_000}


class Batch(NamedTuple):
    users: Tensor
    """Members × batch."""
    items: Tensor
    """Members × batch × pairs. Each user's first item is observed, the others are not."""
    shares: Tensor
    """Like `items`: each pair's weight in the loss."""


class Dropout(NamedTuple):
    rate: float = 0.0
    apply: Callable[[Tensor], None] = lambda hidden: None
    """Zeroes units in place."""

    def scaled_mask(self, like: Tensor) -> Tensor:
        if not self.rate:
            return like.new_ones(())
        mask = torch.full_like(like, 1 / (1 - self.rate))
        self.apply(mask)
        return mask


def add_gradients(
    weights: Weights, batch: Batch, vector_dropout: Dropout, dropout: Dropout, gradients: Weights
) -> Tensor:
    """Add the loss's gradients to `gradients`, and return the loss.

    The first layer W [p; q] is computed as W₁ p + W₂ q: once a user, and once an item.
    """
    members, size, pairs = batch.items.shape
    users = _take(weights["users"], batch.users)
    items, places = weights["items"], batch.items
    named = None
    if items.shape[1] > size * pairs:  # a large catalogue: take only the items that are named
        named = batch.items.flatten(1)
        items = _take(items, named)
        places = torch.arange(size * pairs, device=items.device).view(size, pairs)
        places = places.expand(members, -1, -1)
    user_mask, item_mask = vector_dropout.scaled_mask(users), vector_dropout.scaled_mask(items)
    users, items = users * user_mask, items * item_mask
    left = torch.baddbmm(weights["first_bias"], users, weights["first_users"])
    right = items @ weights["first_items"]

    left_slope, right_slope = torch.empty_like(left), torch.zeros_like(right)
    scale = 1 / (1 - dropout.rate)
    layers = [(name, weights[name] * scale) for name in LATER_LAYERS]
    loss = torch.zeros((), device=left.device)
    for chunk in spans(size, CHUNK_PAIRS[left.device.type] // pairs):
        rows = places[:, chunk].flatten(1)
        hidden = _take(right, rows)
        hidden.view(members, -1, pairs, hidden.shape[-1]).add_(left[:, chunk, None])
        inputs = []
        for name, weight in layers:
            dropout.apply(hidden)
            inputs.append(hidden.relu_())
            hidden = (hidden @ weight).add_(weights[f"{name}_bias"])

        scores, shares = hidden.view(members, -1, pairs), batch.shares[:, chunk]
        observed = torch.zeros_like(scores)
        observed[..., 0] = 1
        loss += binary_cross_entropy_with_logits(scores, observed, shares, reduction="sum")
        slope = ((scores.sigmoid() - observed) * shares).view_as(hidden)
        for (name, weight), active in zip(reversed(layers), reversed(inputs), strict=True):
            gradients[name].baddbmm_(active.mT, slope, alpha=scale)
            gradients[f"{name}_bias"] += slope.sum(dim=1, keepdim=True)
            # A unit that was dropped, or below 0, passes nothing back.
            slope = (slope @ weight.mT).mul_(active.sign_())
        left_slope[:, chunk] = slope.view(members, -1, pairs, slope.shape[-1]).sum(dim=2)
        _add_at(right_slope, rows, slope)

    gradients["first_bias"] += left_slope.sum(dim=1, keepdim=True)
    gradients["first_users"].baddbmm_(users.mT, left_slope)
    gradients["first_items"].baddbmm_(items.mT, right_slope)
    _add_at(
        gradients["users"], batch.users, (left_slope @ weights["first_users"].mT).mul_(user_mask)
    )
    item_slope = (right_slope @ weights["first_items"].mT).mul_(item_mask)
    if named is None:
        gradients["items"] += item_slope
    else:
        _add_at(gradients["items"], named, item_slope)
    return loss


def _flat_rows(table: Tensor, rows: Tensor) -> Tensor:
    starts = torch.arange(len(table), device=rows.device) * table.shape[1]
    return (rows + starts[:, None]).flatten()


def _take(table: Tensor, rows: Tensor) -> Tensor:
    """`table[m, rows[m]]` for each member m."""
    return table.flatten(0, 1).index_select(0, _flat_rows(table, rows)).view(*rows.shape, -1)


def _add_at(table: Tensor, rows: Tensor, values: Tensor) -> None:
    flat, places = table.flatten(0, 1), _flat_rows(table, rows)
    if table.is_cuda:  # there, index_add_ sums in an order that changes from run to run
        flat.index_put_((places,), values.flatten(0, 1), accumulate=True)
    else:
        flat.index_add_(0, places, values.flatten(0, 1))


FEWEST_STEPS = 100


class Batches:
    def __init__(self, settings: NetworkSettings, training: Training) -> None:
        matrix, device, seeds = training.matrix, training.device, training.seeds
        self.negatives, self.negative_weight = settings.negatives, settings.negative_weight
        self.device, self.item_count = device, matrix.shape[1]
        self.size = min(settings.batch_size, max(matrix.nnz // FEWEST_STEPS, 16), matrix.nnz)
        self.steps = -(-matrix.nnz // self.size)
        self.streams = [torch.Generator(device).manual_seed(seed_for("batches", s)) for s in seeds]
        self.users, self.items, self.indptr, gaps = (
            torch.as_tensor(values, dtype=torch.int64, device=device)
            for values in (entry_rows(matrix), matrix.indices, matrix.indptr, lacking_below(matrix))
        )
        self.gap_keys = self.users * self.item_count + gaps
        self.lacking = self.item_count - self.indptr.diff()

    def draw(self, sampler: Callable[..., Tensor], *shape: int) -> Tensor:
        """`sampler(*shape)` from each member's stream, stacked."""
        return torch.stack([sampler(*shape, generator=s, device=self.device) for s in self.streams])

    def epoch(self) -> Iterator[Batch]:
        for entries in self.draw(torch.randperm, len(self.users)).split(self.size, dim=1):
            entries = entries.sort().values  # neighbouring users make the search below faster
            users = self.users[entries]
            lacking = self.lacking[users][..., None]
            nth = (self.draw(torch.rand, users.shape[1], self.negatives) * lacking).long()
            # The nth item that a user lacks is n plus the number of their own items below it.
            keys = users[..., None] * self.item_count + nth
            below = torch.searchsorted(self.gap_keys, keys, right=True)
            negatives = (nth + below - self.indptr[users][..., None]).clamp_(
                max=self.item_count - 1
            )
            items = torch.cat([self.items[entries][..., None], negatives], dim=2)
            shares = torch.full(items.shape, 1 / items[0].numel(), device=self.device)
            shares[..., 1:] *= self.negative_weight * (
                lacking > 0
            )  # a user who has every item has no negatives
            yield Batch(users, items, shares)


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
