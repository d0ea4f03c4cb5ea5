"""The loss on a batch and its gradients. Every tensor's first axis is the ensemble member.

The backward pass is written out, so that it can follow the forward pass a chunk at a time, while
the activations are still in the processor's cache. Autograd would hold the whole batch's.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from recunc_core.models.neural.network import LATER_LAYERS, Weights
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
