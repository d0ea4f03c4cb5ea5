"""Gradient steps for `mf` and `bpr`, on one cell of the pairs. blocks.py deals out the cells."""

from typing import TypeAlias

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.kernels import inlined, kernel

LANES = 8
Lanes: TypeAlias = tuple[int, ...]
"""An entry for each LANES columns. A tuple's length is compiled in, so the loops are unrolled."""
GOLDEN = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)
ONE = np.float32(1)


@inlined
def random_below(state: np.uint64, limit: int) -> np.uint32:
    """SplitMix64's output for a state, scaled to 0..limit − 1."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint32(((state >> HALF) * np.uint64(limit)) >> HALF)


@inlined
def sigmoid(x: np.float32) -> np.float32:
    """To within 0.00001. A call to exp() would cost as much as the product before it."""
    y = min(max(x, np.float32(-16)), np.float32(16)) * np.float32(-1 / 32)
    y = ONE + y * (ONE + y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * np.float32(1 / 24))))
    for _ in range(5):
        y *= y
    return ONE / (ONE + y)


@kernel
def deal(
    users: Array, indptr: Array, indices: Array, block_of: Array, blocks: int, state: np.uint64
) -> tuple[Array, Array]:
    """These users' pairs by their item's block, and where each block starts.

    Within a block a user's pairs stay together, in random order.
    """
    ends = np.zeros(blocks + 1, np.int64)
    for user in users:
        for item in indices[indptr[user] : indptr[user + 1]]:
            ends[block_of[np.uint32(item)] + 1] += 1
    starts = ends.cumsum()
    pairs, ends, firsts = np.empty((starts[-1], 2), np.uint32), starts.copy(), starts.copy()
    for user in users:
        for block in range(blocks):
            firsts[block] = ends[block]
        for item in indices[indptr[user] : indptr[user + 1]]:
            block, state = block_of[np.uint32(item)], state + GOLDEN
            last = ends[block]
            other = firsts[block] + random_below(state, last - firsts[block] + 1)
            pairs[last, 0], pairs[last, 1] = user, pairs[other, 1]
            pairs[other, 1], ends[block] = item, last + 1
    return pairs, starts


@inlined
def swap_to_end(pairs: Array, start: int, stock: Array, places: Array) -> tuple[int, int]:
    """Move one user's items to the end of `stock`. Returns where their pairs and the rest stop."""
    stop, lacking = start, len(stock)
    while stop < len(pairs) and pairs[stop, 0] == pairs[start, 0]:
        lacking -= 1
        own, other = pairs[stop, 1], stock[lacking]
        stock[places[own]], stock[lacking] = other, own
        places[other], places[own] = places[own], lacking
        stop += 1
    return stop, lacking


@inlined
def pull_together(
    user: Array,
    moved: Array,
    items: Array,
    lanes: Lanes,
    item: int,
    pull: np.float32,
    keep: np.float32,
) -> None:
    """Move an item towards `user`, and add the user's own move to `moved`."""
    for d in range(LANES * len(lanes)):
        q = items[item, d]
        moved[d] += pull * q
        items[item, d] = keep * q + pull * user[d]


@inlined
def step(
    user: Array,
    items: Array,
    lanes: Lanes,
    chosen: Array,
    count: int,
    rate: np.float32,
    decay: np.float32,
    pulls: Array,
    moved: Array,
) -> None:
    """One gradient step for a user and `chosen[:count]`, of which only the first is observed.

    Each pair's loss is cross-entropy(σ(p·q), observed) + decay / 2 · (‖p‖² + ‖q‖²). All products
    are taken before any update, so that the processor can overlap their reads.
    """
    width, keep = LANES * len(lanes), ONE - rate * decay
    for n in range(count):
        item, product = chosen[n], np.float32(0)
        for d in range(width):
            product += user[d] * items[item, d]
        pulls[n] = product
    for n in range(len(pulls)):
        pulls[n] = -rate * sigmoid(pulls[n])
    pulls[0] += rate
    for d in range(width):
        moved[d] = user[d] * (ONE - np.float32(count) * rate * decay)
    for n in range(count):
        pull_together(user, moved, items, lanes, chosen[n], pulls[n], keep)
    for d in range(width):
        user[d] = moved[d]


@kernel
def logistic_steps(
    users: Array,
    items: Array,
    lanes: Lanes,
    pairs: Array,
    stock: Array,
    places: Array,
    state: np.uint64,
    negatives: int,
    rate: np.float32,
    decay: np.float32,
) -> None:
    """A step for each pair, with fresh negatives among the items of `stock` that its user lacks."""
    chosen = np.empty(1 + negatives, np.uint32)
    pulls = np.zeros((negatives // LANES + 1) * LANES, np.float32)
    user, moved = np.empty(users.shape[1], np.float32), np.empty(users.shape[1], np.float32)
    start = 0
    while start < len(pairs):
        stop, lacking = swap_to_end(pairs, start, stock, places)
        count, who = 1 + negatives * (lacking > 0), pairs[start, 0]
        for d in range(LANES * len(lanes)):
            user[d] = users[who, d]
        for pair in range(start, stop):
            chosen[0] = pairs[pair, 1]
            for n in range(1, count):
                state += GOLDEN
                chosen[n] = stock[random_below(state, lacking)]
            step(user, items, lanes, chosen, count, rate, decay, pulls, moved)
        for d in range(LANES * len(lanes)):
            users[who, d] = user[d]
        start = stop


@kernel
def ranking_steps(
    users: Array,
    items: Array,
    lanes: Lanes,
    pairs: Array,
    stock: Array,
    places: Array,
    state: np.uint64,
    biases: Array,
    rate: np.float32,
    decay: np.float32,
) -> None:
    """BPR: each pair's item is raised above another pair's, unless the user has that too.

    A user's pairs go LANES at a time, with all the products first, as in `step`.
    """
    width, keep, start = LANES * len(lanes), ONE - rate * decay, 0
    user, moved = np.empty(width, np.float32), np.empty(width, np.float32)
    chosen, pulls = np.empty((2, LANES), np.uint32), np.zeros(LANES, np.float32)
    while start < len(pairs):
        (stop, lacking), who = swap_to_end(pairs, start, stock, places), pairs[start, 0]
        for first in range(start, stop, LANES):
            count = 0
            for pair in range(first, min(first + LANES, stop)):
                state += GOLDEN
                other = pairs[random_below(state, len(pairs)), 1]
                chosen[0, count], chosen[1, count] = pairs[pair, 1], other
                count += places[other] < lacking
            for d in range(width):
                user[d] = users[who, d]
                moved[d] = user[d] * (ONE - np.float32(count) * rate * decay)
            for n in range(count):
                liked, other = chosen[0, n], chosen[1, n]
                lag = biases[other] - biases[liked]
                for d in range(width):
                    lag += user[d] * (items[other, d] - items[liked, d])
                pulls[n] = lag
            for n in range(LANES):
                pulls[n] = rate * sigmoid(pulls[n])
            for side, sign in enumerate((ONE, -ONE)):
                for n in range(count):
                    item, pull = chosen[side, n], sign * pulls[n]
                    biases[item] = keep * biases[item] + pull
                    pull_together(user, moved, items, lanes, item, pull, keep)
            for d in range(width):
                users[who, d] = moved[d]
        start = stop
