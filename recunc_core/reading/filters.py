"""Keeping the well-rated interactions, and the users and items that have enough of them."""

from collections import Counter
from dataclasses import replace

import numpy as np

from recunc_core.arrays import column_counts, entry_rows, keep_entries, row_lengths
from recunc_core.data.interactions import Interactions
from recunc_core.errors import RecuncError
from recunc_core.reading.options import FILTERS, ReadOptions


def apply_filters(data: Interactions, options: ReadOptions) -> Interactions:
    if not options.stated & FILTERS:
        return data
    keep = np.ones(data.matrix.nnz, dtype=bool)
    dropped = Counter(data.dropped)
    if options.min_rating is not None:
        if data.ratings is None:
            raise RecuncError(
                "This data has no ratings, so a minimum rating cannot apply. Leave out "
                "--min-rating, or name the column with --rating-column."
            )
        keep = data.ratings.astype(np.float32) >= np.float32(
            np.clip(options.min_rating, -1e38, 1e38)
        )
        dropped[f"rating below {options.min_rating:g}"] += int(np.count_nonzero(~keep))
    sides = [
        ("user", entry_rows(data.matrix), options.min_user_interactions or 0),
        ("item", data.matrix.indices, options.min_item_interactions or 0),
    ]
    # Removing an item can take a user below the minimum, and so on, until both minimums hold.
    before = None
    while before != (before := int(np.count_nonzero(keep))):
        for side, owners, minimum in sides:
            counts = np.bincount(owners[keep], minlength=max(data.matrix.shape))
            too_few = keep & (counts < minimum)[owners]
            dropped[f"{side} with fewer than {minimum} interactions"] += int(too_few.sum())
            keep &= ~too_few
    if not keep.any():
        raise RecuncError(
            "No interaction passes the filters. Lower --min-rating, --min-user-interactions or "
            "--min-item-interactions."
        )
    matrix = keep_entries(data.matrix, keep)
    users, items = row_lengths(matrix) > 0, column_counts(matrix) > 0
    filtered = data.user_ids[~users]
    if data.filtered_users is not None:
        filtered = filtered.append(data.filtered_users)
    return replace(
        data,
        user_ids=data.user_ids[users],
        item_ids=data.item_ids[items],
        matrix=matrix[users][:, items].sorted_indices(),
        ratings=None if data.ratings is None else data.ratings[keep],
        times=None if data.times is None else data.times[keep],
        titles=None if data.titles is None else data.titles[items],
        genres=None if data.genres is None else data.genres[items],
        dropped=dict(+dropped),
        filtered_users=filtered if len(filtered) else None,
    )
