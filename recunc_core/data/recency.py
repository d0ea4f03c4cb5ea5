"""A history's events as purchases and visits, with their ages in horizons."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from recunc_core.arrays import Array, Matrix, entry_rows, order_of
from recunc_core.data.events import Events
from recunc_core.data.windows import DAY
from recunc_core.threads import spans

BLOCK_PAIRS = 1_000_000
NEVER = 1000.0
"""The age of what has not happened."""


class Visits(NamedTuple):
    """Each user's, the latest first."""

    users: Array
    ages: Array
    counts: Array
    """For each user."""
    after_purchase: Array
    """For each purchase, how many visits its user has made since."""


class Recency:
    """An array "for each pair" has a value for each entry of `pattern`."""

    def __init__(
        self, events: Events, pattern: Matrix, target: tuple[str, ...], now: int, horizon: int
    ) -> None:
        assert events.times is not None
        self.pattern, self.shape, self.users = pattern, events.shape, events.users
        self.pair_of_event = events.starts_pair.cumsum(dtype=np.int32) - 1
        self.ages = ((now - events.times) / horizon).astype(np.float32)
        # Several rows of one order, or several orders of one day, are one visit.
        visit = min(DAY, horizon // 4)
        self.visit_age = visit / horizon
        self._days = ((now - 1 - events.times) // visit).astype(np.int32)
        self.is_target = events.is_of(target)
        targets = np.flatnonzero(self.is_target).astype(np.int32)
        is_new = np.ones(len(targets), bool)
        is_new[1:] = (np.diff(self.pair_of_event[targets]) != 0) | (
            np.diff(self._days[targets]) != 0
        )
        self.purchases = targets[is_new]
        self._buyers: dict[float, Array] = {}

    def decayed(self, half_life: float, *, purchases: bool = True) -> Array:
        """For each pair, its purchases or its other events, each halved every `half_life`."""
        chosen = self.purchases if purchases else np.flatnonzero(~self.is_target)
        sums = np.zeros(self.pattern.nnz, np.float32)
        np.add.at(sums, self.pair_of_event[chosen], np.exp2(-self.ages[chosen] / half_life))
        return sums

    def buyers(self, within: float = np.inf) -> Array:
        """For each item, the users who took it at an age of at most `within`."""
        if within not in self._buyers:
            self._buyers[within] = self.by_item(self.since_bought <= min(within, NEVER - 1))
        return self._buyers[within].astype(int)

    def by_item(self, values: Array) -> Array:
        """The sums of a value for each pair."""
        sums = np.zeros(self.shape[1])
        for span in spans(len(values), BLOCK_PAIRS):  # bincount makes 64-bit copies of its inputs
            sums += np.bincount(self.pattern.indices[span], values[span], len(sums))
        return sums

    def by_pair(self, pick: np.ufunc, values: Array) -> Array:
        """The least or the greatest of a value for each purchase."""
        return extreme(pick, self.pair_of_event[self.purchases], values, self.pattern.nnz)

    @cached_property
    def owners(self) -> Array:
        """Each pair's user."""
        return entry_rows(self.pattern)

    @cached_property
    def counts(self) -> Array:
        """Each pair's purchases."""
        counts = np.zeros(self.pattern.nnz, np.int32)
        np.add.at(counts, self.pair_of_event[self.purchases], np.int32(1))
        return counts

    @cached_property
    def since_bought(self) -> Array:
        return self.by_pair(np.minimum, self.ages[self.purchases])

    @cached_property
    def since_first_bought(self) -> Array:
        return self.by_pair(np.maximum, self.ages[self.purchases])

    @cached_property
    def visits(self) -> Visits:
        order = order_of(self.users * np.int64(self._days.max(initial=0) + 1) + self._days)
        days = self._days[order]  # the users were in order already
        is_new = (np.diff(self.users, prepend=-1) != 0) | (np.diff(days, prepend=-1) != 0)
        of_events = np.empty(len(order), np.int32)
        of_events[order] = is_new.cumsum(dtype=np.int32) - 1
        counts = np.bincount(self.users[is_new], minlength=self.shape[0])
        later = of_events[self.purchases] - (counts.cumsum() - counts)[self.users[self.purchases]]
        ages = days[is_new] * self.visit_age
        return Visits(self.users[is_new], ages, counts, later.astype(np.float32))


def extreme(pick: np.ufunc, owners: Array, values: Array, size: int) -> Array:
    """The least or the greatest of each owner's values; NEVER for one who has none."""
    result = np.full(size, NEVER, np.float32)
    result[owners] = values
    pick.at(result, owners, values)
    return result
