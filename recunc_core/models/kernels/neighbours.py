"""Cosine neighbours and their scores. Work is in proportion to the entries touched."""

from typing import TypeAlias

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.models.kernels import kernel
from recunc_core.models.kernels.top_k import offer, select_in_line

Index: TypeAlias = int | np.int64
Sparse: TypeAlias = tuple[Array, Array, Array]
"""A CSR matrix's indptr, indices and data."""
DENSE_FROM = 8
"""A row that adds to one item in this many is quicker with no record of what it touched."""


@kernel
def add_row_product(row: int, left: Sparse, right: Sparse, sums: Array, touched: Array) -> int:
    """Put `left[row] @ right` in `sums`, which holds NaN where untouched; list where, and count."""
    count = 0
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        start, stop = right[0][middle], right[0][middle + 1]
        columns, values = right[1][start:stop], right[2][start:stop]
        for place in range(len(columns)):
            column = np.uint32(columns[place])  # unsigned, to skip the check for a negative index
            total = sums[column]
            if np.isnan(total):
                total = np.float32(0)
                touched[count] = column
                count += 1
            sums[column] = total + weight * values[place]
    return count


@kernel
def row_work(row: int, left: Sparse, right: Sparse) -> int:
    work = 0
    for middle in left[1][left[0][row] : left[0][row + 1]]:
        work += right[0][middle + 1] - right[0][middle]
    return work


@kernel
def add_to_line(row: int, left: Sparse, right: Sparse, line: Array) -> None:
    for entry in range(left[0][row], left[0][row + 1]):
        middle, weight = left[1][entry], left[2][entry]
        start, stop = right[0][middle], right[0][middle + 1]
        columns, values = right[1][start:stop], right[2][start:stop]
        for place in range(len(columns)):
            line[np.uint32(columns[place])] += weight * values[place]


@kernel
def sift_down(items: Array, weights: Array, popularity: Array, size: Index, place: Index) -> None:
    """Restore a heap that has its weakest neighbour on top."""
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and is_weaker(items, weights, popularity, child + 1, child):
            child += 1
        if not is_weaker(items, weights, popularity, child, place):
            return
        items[place], items[child] = items[child], items[place]
        weights[place], weights[child] = weights[child], weights[place]
        place = child


@kernel
def is_weaker(items: Array, weights: Array, popularity: Array, one: Index, other: Index) -> bool:
    if weights[one] != weights[other]:
        return bool(weights[one] < weights[other])
    return bool(popularity[items[one]] < popularity[items[other]])


@kernel
def admit(items: Array, weights: Array, popularity: Array, size: Index, limit: int) -> np.int64:
    """Weigh the candidate that waits at `size`, and return the heap's new size."""
    top = np.int64(0)  # a literal 0 would have the helpers compiled twice
    if size == limit - 1:
        for place in range(limit // 2, -1, -1):
            sift_down(items, weights, popularity, size + 1, place)
    elif size == limit and is_weaker(items, weights, popularity, top, size):
        items[0], weights[0] = items[size], weights[size]
        sift_down(items, weights, popularity, size, top)
    return np.int64(min(size + 1, limit))


@kernel
def nearest_items(
    start: int,
    stop: int,
    by_item: Sparse,
    by_user: Sparse,
    giants: tuple[Array, Array, Array, Array],
    norms: Array,
    popularity: Array,
    shrink: np.float32,
    limit: int,
) -> tuple[Array, Array, Array]:
    """For the items start..stop: how many neighbours each has, which, and how similar.

    The users with the longest histories are not in the two matrices. `giants` has their dense rows,
    their largest values, and their items by rising norm, which are read only while one could win.
    """
    limit, (rows, peaks, bounds, by_norm) = min(limit, len(norms)), giants
    sums, touched = np.full(len(norms), np.nan, np.float32), np.empty(len(norms), np.int32)
    counts = np.zeros(stop - start, np.int32)
    # One spare place, where a candidate waits to be compared with the heap's top.
    items = np.empty((stop - start) * limit + 1, np.int32)
    weights, used = np.empty(len(items), np.float32), np.int64(0)
    for target in range(start, stop):
        heap, strengths, size = items[used:], weights[used:], np.int64(0)
        count = add_row_product(target, by_item, by_user, sums, touched)
        own, most, reached = np.flatnonzero(rows[:, target]), np.float32(0), count
        for giant in own:
            most += abs(rows[giant, target]) * peaks[giant]
        for turn in range(-1, len(own)):
            row = own[turn] if turn >= 0 else 0
            for other in by_norm[bounds[row] : bounds[row + 1]] if turn >= 0 else touched[:reached]:
                scale = norms[target] * norms[other] + shrink
                if turn >= 0:
                    if size == limit and most / scale <= strengths[0]:
                        break
                    if not np.isnan(sums[other]):
                        continue
                    sums[other], touched[count], count = 0, other, count + 1
                dot = sums[other]
                for giant in own:
                    dot += rows[giant, target] * rows[giant, other]
                if other != target and dot > 0 and (size < limit or dot / scale >= strengths[0]):
                    heap[size], strengths[size] = other, dot / scale
                    size = admit(heap, strengths, popularity, size, limit)
        for other in touched[:count]:
            sums[other] = np.nan
        counts[target - start] = size
        used += size
    return counts, items[:used].copy(), weights[:used].copy()


@kernel
def select_by_similarity(
    users: Array,
    profiles: Sparse,
    similarity: Sparse,
    excluded_indptr: Array,
    excluded_items: Array,
    popularity: Array,
    by_popularity: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill the lists from `profiles @ similarity`. Items that nothing points to score 0."""
    sums = np.full(len(popularity), np.nan, np.float32)
    touched = np.empty(len(popularity), np.int32)
    blank, line = sums.copy(), sums.copy()
    for item in by_popularity:
        blank[item] = 0
    for row in range(len(users)):
        user = users[row]
        excluded = excluded_items[excluded_indptr[user] : excluded_indptr[user + 1]]
        if DENSE_FROM * row_work(user, profiles, similarity) > len(line):
            for item in range(len(line)):
                line[item] = blank[item]
            add_to_line(user, profiles, similarity, line)
            select_in_line(line, excluded, popularity, items[row], scores[row])
            continue
        reached = touched[: add_row_product(user, profiles, similarity, sums, touched)]
        for item in excluded:
            sums[item] = -np.inf
        for item in reached:
            if sums[item] > -np.inf and not sums[item] < scores[row, -1]:
                offer(np.int64(item), sums[item], popularity, items[row], scores[row])
        spare = items.shape[1] if items[row, -1] == NO_ITEM or scores[row, -1] <= 0 else 0
        for item in by_popularity:
            if spare == 0:
                break
            if np.isnan(sums[item]):
                offer(np.int64(item), np.float32(0), popularity, items[row], scores[row])
                spare -= 1
        for item in reached:
            sums[item] = np.nan
        for item in excluded:
            sums[item] = np.nan


@kernel
def self_scores(start: int, stop: int, profiles: Sparse, similarity: Sparse) -> Array:
    """⟨r S, r⟩ for the profiles start..stop."""
    profile = np.zeros(len(similarity[0]) - 1, np.float32)
    totals = np.zeros(stop - start, np.float64)
    for user in range(start, stop):
        entries = range(profiles[0][user], profiles[0][user + 1])
        for entry in entries:
            profile[profiles[1][entry]] = profiles[2][entry]
        for entry in entries:
            first, last = similarity[0][profiles[1][entry]], similarity[0][profiles[1][entry] + 1]
            columns, values, total = similarity[1][first:last], similarity[2][first:last], 0.0
            for place in range(len(columns)):
                total += values[place] * profile[np.uint32(columns[place])]
            totals[user - start] += profiles[2][entry] * total
        for entry in entries:
            profile[profiles[1][entry]] = 0
    return totals


@kernel
def products_at(profiles: Sparse, similarity: Sparse, items: Array) -> Array:
    """`profiles @ similarity` at each row's `items`."""
    line = np.empty(len(similarity[0]) - 1, np.float32)
    scores = np.empty(items.shape, np.float32)
    for row in range(len(items)):
        for item in items[row]:  # the rest of the line is never read
            line[item] = 0
        add_to_line(row, profiles, similarity, line)
        for place in range(items.shape[1]):
            scores[row, place] = line[items[row, place]]
    return scores
