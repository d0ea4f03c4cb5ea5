"""Training batches, drawn on the device. Each member has its own random stream."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from recunc_core.arrays import entry_rows, lacking_below
from recunc_core.models.base import Training
from recunc_core.models.neural.gradients import Batch
from recunc_core.models.neural.settings import NetworkSettings
from recunc_core.seeds import seed_for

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
