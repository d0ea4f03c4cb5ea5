"""Joining a user's own held-out pairs to the data that their recommender was trained on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, entry_rows, ones_at
from recunc_core.data.ids import union_of
from recunc_core.data.interactions import Interactions


def join_heldout(
    data: Interactions, heldout: Interactions
) -> tuple[Interactions, Array, dict[str, int]]:
    """Both sets of pairs, a mark on each held-out entry, and counts of what the two disagree on.

    A pair in both stays a training pair: the recommender has seen it, so it tests nothing. But if
    all of them are in the data, that is the whole log, and they are the part to hold out.
    If only the data has ratings, held-out pairs get its mean. Times are kept if both have them.
    """
    user_ids = union_of(data.user_ids, heldout.user_ids)
    item_ids = union_of(data.item_ids, heldout.item_ids)
    known, held = (_pairs(part, user_ids, item_ids) for part in (data, heldout))
    # Both orders are natural, so renumbering leaves each set of pairs sorted.
    places = np.searchsorted(known, held)
    new = known[np.minimum(places, len(known) - 1)] != held

    if not new.any():
        return data, np.isin(known, held), {}

    def joined(own: Array, added: Array) -> Array:
        return np.insert(own, places[new], added[new])

    ratings = times = None
    if data.ratings is not None:
        mean = np.full(len(held), data.ratings.mean())
        ratings = joined(data.ratings, mean if heldout.ratings is None else heldout.ratings)
    if data.times is not None and heldout.times is not None:
        times = joined(data.times, heldout.times)
    union = replace(
        data,
        user_ids=user_ids,
        item_ids=item_ids,
        matrix=ones_at(
            *np.divmod(joined(known, held), len(item_ids)), (len(user_ids), len(item_ids))
        ),
        ratings=ratings,
        times=times,
        time_problem=data.time_problem or heldout.time_problem,
        titles=None,
        genres=None,
    )
    for part in (heldout, data):
        union = union.titled(part.details())
    counts = {
        "held-out pairs that are also in the data": int(np.count_nonzero(~new)),
        "held-out users that the data lacks": len(user_ids) - len(data.user_ids),
        "held-out items that the data lacks": len(item_ids) - len(data.item_ids),
    }
    return union, joined(np.zeros(len(known), dtype=bool), new), counts


def _pairs(part: Interactions, user_ids: "pd.Index[str]", item_ids: "pd.Index[str]") -> Array:
    users = user_ids.get_indexer(part.user_ids).astype(np.int64)[entry_rows(part.matrix)]
    pairs: Array = users * len(item_ids) + item_ids.get_indexer(part.item_ids)[part.matrix.indices]
    return pairs
