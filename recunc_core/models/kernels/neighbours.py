"""Cosine neighbours and their scores. Work is in proportion to the entries touched."""

from typing import NamedTuple, TypeAlias

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.models.kernels import Sparse, inlined, kernel
from recunc_core.models.kernels.top_k import offer, select_in_line

Index: TypeAlias = int | np.int64
DENSE_FROM = 8
"""A row that adds to one item in this many is quicker with no record of what it touched."""


class LongHistories(NamedTuple):
    """The few users who have very many items."""

    rows: Array
    """Users × items, dense."""
    by_item: Sparse
    peaks: Array
    """Each row's largest absolute value."""
    indptr: Array
    by_norm: Array
    """Each user's items by rising norm, one user after another."""


@inlined
def filled(length: int, value: float) -> Array:
    line = np.empty(length, np.float32)
    for place in range(length):
        line[place] = value
    return line


@inlined
def row_of(matrix: Sparse, row: Index) -> tuple[Array, Array]:
    """Return a row's columns and values."""
    start, stop = matrix.indptr[row], matrix.indptr[row + 1]
    return matrix.indices[start:stop], matrix.data[start:stop]


@inlined
def add_row_product(row: int, left: Sparse, right: Sparse, sums: Array, touched: Array) -> int:
    """Put `left[row] @ right` in `sums`, which holds NaN where untouched; list where, and count."""
    count = 0
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        weight = left.data[entry]
        columns, values = row_of(right, left.indices[entry])
        for place in range(len(columns)):
            column = np.uint32(columns[place])  # unsigned, to skip the check for a negative index
            total = sums[column]
            if np.isnan(total):
                total = np.float32(0)
                touched[count] = column
                count += 1
            sums[column] = total + weight * values[place]
    return count


@inlined
def add_to_line(row: int, left: Sparse, right: Sparse, line: Array) -> None:
    """Add `left[row] @ right` to a dense line."""
    for entry in range(left.indptr[row], left.indptr[row + 1]):
        weight = left.data[entry]
        columns, values = row_of(right, left.indices[entry])
        for place in range(len(columns)):
            line[np.uint32(columns[place])] += weight * values[place]


@inlined
def row_work(row: int, left: Sparse, right: Sparse) -> int:
    """Count the multiplications of `left[row] @ right`."""
    work = 0
    for middle in left.indices[left.indptr[row] : left.indptr[row + 1]]:
        work += right.indptr[middle + 1] - right.indptr[middle]
    return work


@inlined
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


@inlined
def is_weaker(items: Array, weights: Array, popularity: Array, one: Index, other: Index) -> bool:
    if weights[one] != weights[other]:
        return bool(weights[one] < weights[other])
    return bool(popularity[items[one]] < popularity[items[other]])


@inlined
def admit(items: Array, weights: Array, popularity: Array, size: Index, limit: int) -> np.int64:
    """Weigh the candidate that waits at `size`, and return the heap's new size."""
    top = np.int64(0)  # a literal 0 would have the helpers compiled twice
    if size == limit - 1:
        for place in range(limit // 2, -1, -1):
            sift_down(items, weights, popularity, size + 1, place)
    elif size == limit and is_weaker(items, weights, popularity, top, size):
        items[0] = items[size]
        weights[0] = weights[size]
        sift_down(items, weights, popularity, size, top)
    return np.int64(min(size + 1, limit))


@kernel
def nearest_items(
    start: int,
    stop: int,
    by_item: Sparse,
    by_user: Sparse,
    long: LongHistories,
    norms: Array,
    popularity: Array,
    shrink: np.float32,
    limit: int,
) -> tuple[Array, Array, Array]:
    """Return how many neighbours each of the items start..stop has, which, and how similar.

    The `long` histories are not in the two matrices. Their items are read only while one could win.
    """
    limit = min(limit, len(norms))
    rows = long.rows
    sums = filled(len(norms), np.nan)
    touched = np.empty(len(norms), np.int32)
    counts = np.empty(stop - start, np.int32)
    # One spare place, where a candidate waits to be compared with the heap's top.
    items = np.empty((stop - start) * limit + 1, np.int32)
    weights = np.empty(len(items), np.float32)
    used = np.int64(0)

    def consider(target: int, other: int, holders: Array, used: Index, size: Index) -> np.int64:
        """Offer `other` to the heap that starts at `used`, and return the heap's new size."""
        dot = sums[other]
        for user in holders:
            dot += rows[user, target] * rows[user, other]
        cosine = dot / (norms[target] * norms[other] + shrink)
        if other != target and dot > 0 and (size < limit or cosine >= weights[used]):
            items[used + size] = other
            weights[used + size] = cosine
            return admit(items[used:], weights[used:], popularity, size, limit)
        return np.int64(size)

    for target in range(start, stop):
        size = np.int64(0)
        count = add_row_product(target, by_item, by_user, sums, touched)
        holders, _ = row_of(long.by_item, target)
        for other in touched[:count]:
            size = consider(target, other, holders, used, size)
        largest_dot = np.float32(0)
        for user in holders:
            largest_dot += abs(rows[user, target]) * long.peaks[user]
        for user in holders:
            for other in long.by_norm[long.indptr[user] : long.indptr[user + 1]]:
                best_case = largest_dot / (norms[target] * norms[other] + shrink)
                if size == limit and best_case <= weights[used]:
                    break
                if np.isnan(sums[other]):
                    sums[other] = 0
                    touched[count] = other
                    count += 1
                    size = consider(target, other, holders, used, size)
        for other in touched[:count]:
            sums[other] = np.nan
        counts[target - start] = size
        used += size
    return counts, items[:used], weights[:used]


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
    sums = filled(len(popularity), np.nan)
    touched = np.empty(len(popularity), np.int32)
    line = filled(len(popularity), np.nan)
    blank = filled(len(popularity), np.nan)  # 0 for the items that may be listed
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
        # Unreached items score 0, so they may end a list that is short or has fallen to 0.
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
def add_self_scores(first: int, profiles: Sparse, similarity: Sparse, totals: Array) -> None:
    """Add ⟨r S, r⟩ to `totals`, for the profiles from `first` on."""
    profile = filled(len(similarity.indptr) - 1, 0.0)
    for row in range(len(totals)):
        items, ratings = row_of(profiles, first + row)
        for entry in range(len(items)):
            profile[items[entry]] = ratings[entry]
        for entry in range(len(items)):
            columns, values = row_of(similarity, items[entry])
            total = 0.0
            for place in range(len(columns)):
                total += values[place] * profile[np.uint32(columns[place])]
            totals[row] += ratings[entry] * total
        for item in items:
            profile[item] = 0


@kernel
def products_at(profiles: Sparse, similarity: Sparse, items: Array) -> Array:
    """Return `profiles @ similarity` at each row's `items`."""
    line = np.empty(len(similarity.indptr) - 1, np.float32)
    scores = np.empty(items.shape, np.float32)
    for row in range(len(items)):
        for item in items[row]:  # the rest of the line is never read
            line[item] = 0
        add_to_line(row, profiles, similarity, line)
        for place in range(items.shape[1]):
            scores[row, place] = line[items[row, place]]
    return scores
