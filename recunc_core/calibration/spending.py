"""What a hit is worth: the user's spending on the item within the window, if they take it.

A line's revenue is a product of factors for the shop, the item, the user and the pair. They are
means of logs, so one huge line moves them little. A level from earlier hits makes the sums right.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from recunc_core.arrays import NO_ITEM, Array, Matrix, values_at, with_values
from recunc_core.data.events import Events
from recunc_core.data.windows import DAY

HALF_LIFE = 120 * DAY
PRIOR_LINES = {"item": 0.3, "user": 2, "pair": 1}
"""Each factor is drawn towards 1, as by so many ordinary lines."""
FADING = 0.7
FREAKS, FREAK_SIZE = 2, 2
"""So many of the largest orders count for at most so many times the next."""


class SpendingSample(NamedTuple):
    """For each user with a hit in one window: `usual_spend` on their hits, and what they spent."""

    usual: Array
    spent: Array

    @classmethod
    def of(cls, usual: Array, spent: Array, hits: Array) -> Self:
        rows = hits.any(axis=1)
        return cls(
            *(np.where(hits, each, 0)[rows].sum(axis=1, dtype=float) for each in (usual, spent))
        )


def usual_spend(lines: Events, now: int, items: Array) -> Array | None:
    """For each user's `items`, from the lines before `now`. None if nothing was paid for."""
    assert lines.times is not None
    revenue = lines.revenue
    if revenue is None or not (is_paid := revenue > 0).any():
        return None
    weights = np.exp2((lines.times - lines.times.max()) / HALF_LIFE) + 1e-9  # never quite 0
    sold, paid_for = (
        np.bincount(lines.items, w, lines.shape[1]) for w in (weights, weights * is_paid)
    )
    paid, weights = lines.where(is_paid), weights[is_paid]
    assert paid.times is not None
    left = np.log(revenue[is_paid], dtype=float)
    days_ago = (now - paid.times) // DAY
    largest = np.full(days_ago.max() + 1, -np.inf)
    np.maximum.at(largest, days_ago, left)
    left = np.minimum(left, np.log(FREAK_SIZE) + _without_freaks(largest[largest > -np.inf]))
    left -= (shop := np.average(left, weights=weights))

    def factor(name: str, codes: Array, count: int) -> Array:
        sums, known = (np.bincount(codes, w, count) for w in (weights * left, weights))
        logs = sums / (known + PRIOR_LINES[name])
        left[:] -= logs[codes]
        return np.asarray(logs, np.float32)

    item, user = (
        factor("item", paid.items, paid.shape[1]),
        factor("user", paid.users, paid.shape[0]),
    )
    pair = with_values(paid.pairs(), factor("pair", paid.starts_pair.cumsum() - 1, 0))
    paid_share = np.divide(paid_for, sold, out=np.ones(len(sold)), where=sold > 0)
    by_item = (np.exp(shop + item) * paid_share).astype(np.float32)
    spend = by_item[items] * np.exp(user[:, None] + values_at(pair, items))
    return np.where(items == NO_ITEM, np.float32(np.nan), spend)


def paid_by_pair(lines: Events) -> Matrix:
    """A line with no price counts as nothing."""
    assert lines.revenue is not None
    paid = np.nan_to_num(lines.revenue.astype(float))
    return Matrix((paid, (lines.users, lines.items)), shape=lines.shape)


def spending_level(samples: Sequence[SpendingSample]) -> float:
    """Spent ÷ usual in the earlier windows, which are given oldest first."""
    ages = np.arange(len(samples))[::-1].repeat([len(each.usual) for each in samples])
    if not len(ages):
        return 1
    usual, spent = map(np.concatenate, zip(*samples, strict=True))
    spent = np.minimum(spent, usual + FREAK_SIZE * max(_without_freaks(spent - usual), 0))
    weights = FADING**ages
    return float(weights @ spent / (weights @ usual)) if usual.any() else 1


def _without_freaks(values: Array) -> float:
    """The largest of the others."""
    return float(np.sort(values)[-FREAKS - 1 :][0])
