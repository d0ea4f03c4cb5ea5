"""Epochs of SGD on all cores, with the same result on any number of them (Gemulla et al. 2011).

Users and items are dealt anew into blocks. Cells on one diagonal of that grid share no vector, so
they run side by side; and a block's item vectors stay in the processor's cache.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from recunc_core.arrays import Array, Matrix
from recunc_core.threads import side_by_side

FEWEST_PAIRS, FEWEST_ITEMS, MOST_BLOCKS = 8_000, 64, 64
LARGEST_SOUND_WEIGHT = 1e3
CACHE_LINE = 64


class Blocks:
    def __init__(self, matrix: Matrix, random: np.random.Generator) -> None:
        self.matrix, self.random = matrix, random
        most = min((matrix.nnz / FEWEST_PAIRS) ** 0.5, matrix.shape[1] / FEWEST_ITEMS, MOST_BLOCKS)
        self.count = 1 << int(np.log2(max(most, 1)))

    def run_epoch(
        self, steps: Callable[..., None], users: Array, items: Array, *settings: Any
    ) -> None:
        """Apply a kernel to each cell. The vectors must be `padded`."""
        from recunc_core.models.kernels.sgd import LANES, deal

        matrix, count, lanes = self.matrix, self.count, (0,) * (users.shape[1] // LANES)
        user_order = self.random.permutation(len(users))
        # An item's rank gives its block, and its place in that block's stock.
        ranks = self.random.permutation(len(items)).astype(np.uint32)
        places, block_of = np.divmod(ranks, np.uint32(count))
        order = ranks.argsort().astype(np.uint32)
        stocks = [order[block::count].copy() for block in range(count)]
        states = self.random.integers(2**63, size=(count, count + 1), dtype=np.uint64)

        def deal_row(row: int) -> tuple[Array, Array]:
            own = user_order[row::count].copy()
            return deal(own, matrix.indptr, matrix.indices, block_of, count, states[row, -1])

        def run_cell(shift: int, row: int) -> None:
            (pairs, starts), block = rows[row], (row + shift) % count
            cell = pairs[starts[block] : starts[block + 1]]
            steps(users, items, lanes, cell, stocks[block], places, states[row, block], *settings)

        rows = list(side_by_side(deal_row, range(count)))
        for shift in range(count):
            list(side_by_side(partial(run_cell, shift), range(count)))


def padded(vectors: Array) -> Array:
    """With columns of 0, which stay 0, to fill the kernels' lanes; and starting a cache line."""
    from recunc_core.models.kernels.sgd import LANES

    rows, width = vectors.shape
    size = rows * (width + -width % LANES)
    room = np.zeros(size + CACHE_LINE, np.float32)
    start = -room.ctypes.data % CACHE_LINE // room.itemsize
    aligned = room[start : start + size].reshape(rows, -1)
    aligned[:, :width] = vectors
    return aligned


def is_sound(*sides: Array) -> bool:
    return all(max(side.max(), -side.min()) < LARGEST_SOUND_WEIGHT for side in sides)
