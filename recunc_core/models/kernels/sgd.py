"""An epoch of matrix factorisation in one loop: sample, multiply, update."""

import numpy as np

from recunc_core.arrays import Array
from recunc_core.models.kernels import inlined, kernel

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
HALF = np.uint64(32)


@kernel
def random_below(state: np.uint64, limit: int) -> int:
    """SplitMix64's output for a state, scaled to 0..limit − 1."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(((state >> HALF) * np.uint64(limit)) >> HALF))


@inlined
def draw_unobserved(
    gaps: Array, start: int, stop: int, item_count: int, state: np.uint64, drawn: Array, at: Array
) -> None:
    """Fill `drawn[1:]` uniformly with items that a user lacks, without rejecting any draw.

    `gaps[start + j]` is how many items the user lacks below their j-th own. So the r-th lacking
    item is r plus the number of gaps up to r. The binary searches advance together, unbranched.
    """
    width = stop - start
    for n in range(1, len(drawn)):
        drawn[n] = random_below(state + np.uint64(n) * GOLDEN, item_count - width)
        at[n] = start
    while width > 1:
        half = width >> 1
        for n in range(1, len(drawn)):
            at[n] += half * (gaps[np.uint32(at[n] + half - 1)] <= drawn[n])
        width -= half
    for n in range(1, len(drawn)):
        drawn[n] += at[n] - start + (gaps[np.uint32(at[n])] <= drawn[n])


@inlined
def step(
    users: Array,
    user: int,
    items: Array,
    chosen: Array,
    count: int,
    rate: np.float32,
    decay: np.float32,
    scratch: Array,
) -> None:
    """One gradient step for a user and `chosen[:count]`, of which only the first is observed.

    Each pair's loss is cross-entropy(σ(p·q), observed) + decay / 2 · (‖p‖² + ‖q‖²). All products
    are taken before any update, so that the processor can overlap their reads.
    """
    one, keep, width = np.float32(1), np.float32(1) - rate * decay, users.shape[1]
    u = np.uint32(user)  # unsigned, to skip the check for a negative index
    for d in range(width):
        scratch[0, d] = users[u, d]
        users[u, d] *= one - np.float32(count) * rate * decay
    for n in range(count):
        i, product = np.uint32(chosen[n]), np.float32(0)
        for d in range(width):
            product += scratch[0, d] * items[i, d]
        scratch[1, n] = product
    for n in range(count):
        scratch[1, n] = rate * (np.float32(n == 0) - one / (one + np.exp(-scratch[1, n])))
    for n in range(count):
        i, pull = np.uint32(chosen[n]), scratch[1, n]
        for d in range(width):
            q = items[i, d]
            users[u, d] += pull * q
            items[i, d] = keep * q + pull * scratch[0, d]


@kernel
def run_epoch(
    users: Array,
    items: Array,
    pairs: Array,
    indptr: Array,
    gaps: Array,
    negatives: int,
    rate: np.float32,
    decay: np.float32,
    state: np.uint64,
) -> None:
    """Shuffle the observed pairs, then step on each and on its fresh negatives."""
    for last in range(len(pairs) - 1, 0, -1):
        state += GOLDEN
        other = random_below(state, last + 1)
        for side in range(2):
            pairs[last, side], pairs[other, side] = pairs[other, side], pairs[last, side]
    chosen, at = np.empty(1 + negatives, np.int32), np.empty(1 + negatives, np.int32)
    scratch = np.empty((2, max(users.shape[1], len(chosen))), np.float32)
    for n in range(len(pairs)):
        user, chosen[0], count = pairs[n, 0], pairs[n, 1], 1
        start, stop = indptr[user], indptr[user + 1]
        if stop - start < len(items):
            state += np.uint64(negatives) * GOLDEN
            draw_unobserved(gaps, start, stop, len(items), state, chosen, at)
            count += negatives
        step(users, user, items, chosen, count, rate, decay, scratch)
