"""Gradient steps for `mf` and `bpr`, on one cell of the pairs that `mf.Blocks` deals out.

A cell's `pairs` are rows of (user, item). `block` holds its items, and `places` says where in its
block each item is. Arrays are copied in loops, which numba compiles better than slices.
"""

from typing import TypeAlias

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.kernels import inlined, kernel

LANES = 8
Lanes: TypeAlias = tuple[int, ...]
"""An entry for each LANES columns. A tuple's length is compiled in, so the loops are unrolled."""
NEXT_STATE = np.uint64(0x9E3779B97F4A7C15)  # what SplitMix64 adds for each draw
HALF = np.uint64(32)
ONE = np.float32(1)


@inlined
def random_below(state: np.uint64, limit: int) -> np.uint32:
    """Return SplitMix64's output for a state, scaled to 0..limit − 1."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.uint32(((state >> HALF) * np.uint64(limit)) >> HALF)


@inlined
def sigmoid(x: np.float32) -> np.float32:
    """Return the sigmoid to within 0.00001. exp() would cost as much as the product before it."""
    y = min(max(x, np.float32(-16)), np.float32(16)) * np.float32(-1 / 32)
    y = ONE + y * (ONE + y * (np.float32(1 / 2) + y * (np.float32(1 / 6) + y * np.float32(1 / 24))))
    for _ in range(5):
        y *= y
    return ONE / (ONE + y)


@kernel
def deal(
    users: Array, indptr: Array, indices: Array, block_of: Array, blocks: int, state: np.uint64
) -> tuple[Array, Array]:
    """Return these users' pairs by their item's block, and where each block starts.

    Within a block a user's pairs stay together, in random order.
    """
    ends = np.zeros(blocks + 1, np.int64)
    for user in users:
        for item in indices[indptr[user] : indptr[user + 1]]:
            ends[block_of[np.uint32(item)] + 1] += 1
    starts = ends.cumsum()
    pairs = np.empty((starts[-1], 2), np.uint32)
    ends = starts.copy()
    firsts = starts.copy()
    for user in users:
        for block in range(blocks):
            firsts[block] = ends[block]
        for item in indices[indptr[user] : indptr[user + 1]]:
            block = block_of[np.uint32(item)]
            state += NEXT_STATE
            last = ends[block]
            other = firsts[block] + random_below(state, last - firsts[block] + 1)
            pairs[last, 0], pairs[last, 1] = user, pairs[other, 1]
            pairs[other, 1] = item
            ends[block] += 1
    return pairs, starts


@inlined
def swap_to_end(pairs: Array, start: int, block: Array, places: Array) -> tuple[int, int]:
    """Move one user's items to the end of `block`, so that negatives come from its start.

    Return where the user's pairs stop, and how many of the block's items they lack.
    """
    stop = start
    lacking = len(block)
    while stop < len(pairs) and pairs[stop, 0] == pairs[start, 0]:
        lacking -= 1
        own = pairs[stop, 1]
        other = block[lacking]
        block[places[own]], block[lacking] = other, own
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
    """Take one gradient step for a user and `chosen[:count]`, of which only the first is observed.

    Each pair's loss is cross-entropy(σ(p·q), observed) + decay / 2 · (‖p‖² + ‖q‖²). All products
    are taken before any update, so that the processor can overlap their reads.
    """
    width = LANES * len(lanes)
    keep = ONE - rate * decay
    for n in range(count):
        item = chosen[n]
        product = np.float32(0)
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
    block: Array,
    places: Array,
    state: np.uint64,
    negatives: int,
    rate: np.float32,
    decay: np.float32,
) -> None:
    """Take a step for each pair, with fresh negatives from `block` that its user lacks."""
    chosen = np.empty(1 + negatives, np.uint32)
    pulls = np.zeros((negatives // LANES + 1) * LANES, np.float32)
    user = np.empty(users.shape[1], np.float32)
    moved = np.empty_like(user)
    start = 0
    while start < len(pairs):
        stop, lacking = swap_to_end(pairs, start, block, places)
        count = 1 + negatives if lacking else 1
        owner = pairs[start, 0]
        for d in range(LANES * len(lanes)):
            user[d] = users[owner, d]
        for pair in range(start, stop):
            chosen[0] = pairs[pair, 1]
            for n in range(1, count):
                state += NEXT_STATE
                chosen[n] = block[random_below(state, lacking)]
            step(user, items, lanes, chosen, count, rate, decay, pulls, moved)
        for d in range(LANES * len(lanes)):
            users[owner, d] = user[d]
        start = stop


@kernel
def ranking_steps(
    users: Array,
    items: Array,
    lanes: Lanes,
    pairs: Array,
    block: Array,
    places: Array,
    state: np.uint64,
    biases: Array,
    rate: np.float32,
    decay: np.float32,
) -> None:
    """Take BPR's steps: raise each pair's item above another pair's, unless the user has that too.

    A user's pairs go LANES at a time, with all the products first, as in `step`.
    """
    width = LANES * len(lanes)
    keep = ONE - rate * decay
    user = np.empty(width, np.float32)
    moved = np.empty_like(user)
    chosen = np.empty((2, LANES), np.uint32)  # the liked items, and the others
    pulls = np.zeros(LANES, np.float32)
    start = 0
    while start < len(pairs):
        stop, lacking = swap_to_end(pairs, start, block, places)
        owner = pairs[start, 0]
        for first in range(start, stop, LANES):
            count = 0
            for pair in range(first, min(first + LANES, stop)):
                state += NEXT_STATE
                other = pairs[random_below(state, len(pairs)), 1]
                chosen[0, count], chosen[1, count] = pairs[pair, 1], other
                count += int(places[other] < lacking)  # or else the next pair overwrites it
            for d in range(width):
                user[d] = users[owner, d]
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
                    item = chosen[side, n]
                    pull = sign * pulls[n]
                    biases[item] = keep * biases[item] + pull
                    pull_together(user, moved, items, lanes, item, pull, keep)
            for d in range(width):
                users[owner, d] = moved[d]
        start = stop
