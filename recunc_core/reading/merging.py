"""From rows in any order to distinct pairs in one order."""

from collections import Counter

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix
from recunc_core.data.interactions import Interactions
from recunc_core.reading.rows import Ids, Rows
from recunc_core.reading.times import Times

REPEATED = "repeated pair (merged)"


def natural_order(ids: "pd.Index[str]") -> Array:
    """By length and then by text, which puts 2 before 10."""
    by_text = ids.argsort()
    order: Array = by_text[np.argsort(ids.str.len().to_numpy()[by_text], kind="stable")]
    return order


def pair_matrix(pairs: Array, users: int, items: int) -> Matrix:
    """The matrix of sorted, distinct values of `user * items + item`."""
    indptr = np.searchsorted(pairs, np.arange(users + 1, dtype=np.int64) * items).astype(np.int32)
    ones = np.ones(len(pairs), dtype=np.float32)
    return Matrix((ones, (pairs % items).astype(np.int32), indptr), shape=(users, items))


def concatenate(parts: list[Rows]) -> Rows:
    """The rows of several files. Ratings and times are kept if every file has them."""
    if len(parts) == 1:
        return parts[0]
    ratings = [part.ratings for part in parts if part.ratings is not None]
    times = [part.times.values for part in parts if part.times.values is not None]
    problem = next((part.times.problem for part in parts if part.times.problem), None)
    details = [part.details for part in parts if part.details is not None]
    return Rows(
        _join([part.users for part in parts]),
        _join([part.items for part in parts]),
        np.concatenate(ratings) if len(ratings) == len(parts) else None,
        Times(np.concatenate(times) if len(times) == len(parts) else None, problem),
        sum((part.dropped for part in parts), Counter()),
        pd.concat(details) if details else None,
    )


def merge(rows: Rows) -> Interactions:
    """A repeated pair gets its earliest time and its latest rating.

    Among ratings that are equally late the highest wins, because the rows' order must not matter.
    """
    users, user_ids, idle_users = _renumber(rows.users)
    items, item_ids, _ = _renumber(rows.items)
    pairs = users.astype(np.int64)
    pairs *= len(item_ids)
    pairs += items
    del users, items
    order = np.argsort(pairs)
    pairs = pairs[order]
    ratings = None if rows.ratings is None else rows.ratings[order]
    times = None if rows.times.values is None else rows.times.values[order]
    del order
    first = np.concatenate([[True], pairs[1:] != pairs[:-1]])
    repeats = len(pairs) - int(np.count_nonzero(first))
    if repeats:
        pairs = pairs[first]
        ratings, times = _settle_repeats(first, ratings, times)
    return Interactions(
        user_ids,
        item_ids,
        pair_matrix(pairs, len(user_ids), len(item_ids)),
        ratings,
        times,
        rows.times.problem,
        dropped=dict(rows.dropped + Counter({REPEATED: repeats})),
        filtered_users=idle_users.sort_values() if len(idle_users) else None,
    )


def _settle_repeats(
    first: Array, ratings: Array | None, times: Array | None
) -> tuple[Array | None, Array | None]:
    """One rating and time for each run of equal pairs. Only the repeated runs are worked on."""
    shared = np.flatnonzero(~(first & np.append(first[1:], True)))
    starts = np.flatnonzero(first[shared])
    if ratings is not None:
        candidates = ratings[shared]
        if times is not None:
            latest = np.maximum.reduceat(times[shared], starts)
            candidates[times[shared] < latest[np.cumsum(first[shared]) - 1]] = -np.inf
        ratings[shared[starts]] = np.maximum.reduceat(candidates, starts)
        ratings = ratings[first]
    if times is not None:
        times[shared[starts]] = np.minimum.reduceat(times[shared], starts)
        times = times[first]
    return ratings, times


def _join(parts: list[Ids]) -> Ids:
    values = parts[0].values.append([part.values for part in parts[1:]]).unique()
    codes = [values.get_indexer(part.values).astype(np.int32)[part.codes] for part in parts]
    return Ids(np.concatenate(codes), values)


def _renumber(ids: Ids) -> tuple[Array, "pd.Index[str]", "pd.Index[str]"]:
    """New codes, the ids in use in their natural order, and the ids that no row has."""
    used = np.zeros(len(ids.values), dtype=bool)
    used[ids.codes] = True
    order = natural_order(ids.values)
    order = order[used[order]]
    new_codes = np.zeros(len(ids.values), dtype=np.int32)
    new_codes[order] = np.arange(len(order))
    return new_codes[ids.codes], ids.values[order], ids.values[~used]
