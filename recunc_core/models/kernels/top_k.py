"""Selecting each user's best items."""

import numpy as np

from recunc_core.arrays import NO_ITEM, Array
from recunc_core.models.kernels import inlined, kernel

CHUNK = 32


@inlined
def offer(
    item: int | np.int64, score: np.float32, popularity: Array, items: Array, scores: Array
) -> None:
    """Insert an item into a sorted list if it belongs there. Ties: more popular, then first id."""
    place = len(items)
    while place > 0:
        other = items[place - 1]
        if other != NO_ITEM and scores[place - 1] >= score:
            lead = popularity[other] - popularity[item]
            if scores[place - 1] > score or lead > 0 or (lead == 0 and other < item):
                break
        if place < len(items):
            items[place] = other
            scores[place] = scores[place - 1]
        place -= 1
    if place < len(items):
        items[place] = item
        scores[place] = score


@inlined
def select_in_line(
    line: Array, excluded: Array, popularity: Array, items: Array, scores: Array
) -> None:
    """Fill one list from every item's score. NaN is never listed, and the excluded are given it."""
    for item in excluded:
        line[item] = np.nan
    lowest = np.float32(-np.inf)
    for start in range(0, len(line), CHUNK):
        # Counting has no branch, so it is vectorised, and most chunks end here.
        chunk = line[start : start + CHUNK]
        contenders = 0
        for place in range(len(chunk)):
            contenders += chunk[place] >= lowest
        if contenders:
            for place in range(len(chunk)):
                if chunk[place] >= lowest:
                    offer(start + place, chunk[place], popularity, items, scores)
                    if items[-1] != NO_ITEM:
                        lowest = scores[-1]


@kernel
def select_dense(
    block: Array,
    users: Array,
    excluded_indptr: Array,
    excluded_items: Array,
    popularity: Array,
    items: Array,
    scores: Array,
) -> None:
    """Fill the lists from a block of scores, which is overwritten."""
    for row, user in enumerate(users):
        excluded = excluded_items[excluded_indptr[user] : excluded_indptr[user + 1]]
        select_in_line(block[row], excluded, popularity, items[row], scores[row])


@kernel
def select_in_order(
    order: Array,
    users: Array,
    excluded_indptr: Array,
    excluded_items: Array,
    excluded_for: Array,
    items: Array,
) -> None:
    """Give each user the first items of `order` that are not excluded.

    `excluded_for` is working space: for each item, the last row that may not have it, or -1.
    """
    for row, user in enumerate(users):
        for item in excluded_items[excluded_indptr[user] : excluded_indptr[user + 1]]:
            excluded_for[item] = row
        filled = 0
        for item in order:
            if excluded_for[item] != row:
                items[row, filled] = item
                filled += 1
                if filled == items.shape[1]:
                    break
