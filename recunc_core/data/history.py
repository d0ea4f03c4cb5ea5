"""All that is known at a moment. Models and features get this, and never the log."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, entry_rows, has_entries, order_of
from recunc_core.data.events import Events, Filters, Interactions, filtered
from recunc_core.data.ids import IdIndex, is_in, positions_in
from recunc_core.data.times import DAY, Rolling, Window
from recunc_core.identity import content_key
from recunc_core.threads import Memo, spans

BLOCK_PAIRS = 1_000_000
NEVER = 1000.0
"""The age, in horizons, of what has not happened."""

Value = TypeVar("Value")
REMEMBERED_WINDOWS = 16
"""How many windows' results to keep, of those that are small and asked for again."""


class Visits(NamedTuple):
    """Every user's visits, the latest first."""

    users: Array
    ages: Array
    counts: Array
    """How many visits each user has made."""
    after_purchase: Array
    """For each purchase, how many visits its user has made since."""


class Recency:
    """How often, and how many horizons ago, each user took each item.

    An array "for each pair" has a value for each entry of `pattern`.
    """

    def __init__(
        self, events: Events, pattern: Matrix, target: tuple[str, ...], now: int, horizon: int
    ) -> None:
        assert events.times is not None
        self.pattern = pattern
        self.shape = events.shape
        self.users = events.users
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
        """Sum each pair's purchases, or its other events, each halved every `half_life`."""
        chosen = self.purchases if purchases else np.flatnonzero(~self.is_target)
        sums = np.zeros(self.pattern.nnz, np.float32)
        np.add.at(sums, self.pair_of_event[chosen], np.exp2(-self.ages[chosen] / half_life))
        return sums

    def buyers(self, within: float = np.inf) -> Array:
        """Count, for each item, the users who took it at an age of at most `within`."""
        if within not in self._buyers:
            self._buyers[within] = self.by_item(self.since_bought <= min(within, NEVER - 1))
        return self._buyers[within].astype(int)

    def by_item(self, values: Array) -> Array:
        """Sum a value for each pair over each item's pairs."""
        sums = np.zeros(self.shape[1])
        for span in spans(len(values), BLOCK_PAIRS):  # bincount makes 64-bit copies of its inputs
            sums += np.bincount(self.pattern.indices[span], values[span], len(sums))
        return sums

    def by_pair(self, pick: np.ufunc, values: Array) -> Array:
        """Return each pair's least or greatest of a value for each purchase."""
        return extreme(pick, self.pair_of_event[self.purchases], values, self.pattern.nnz)

    @cached_property
    def owners(self) -> Array:
        """Each pair's user."""
        return entry_rows(self.pattern)

    @cached_property
    def counts(self) -> Array:
        """Each pair's number of purchases."""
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
        visit_of_event = np.empty(len(order), np.int32)
        visit_of_event[order] = is_new.cumsum(dtype=np.int32) - 1
        counts = np.bincount(self.users[is_new], minlength=self.shape[0])
        latest_visit = counts.cumsum() - counts
        since = visit_of_event[self.purchases] - latest_visit[self.users[self.purchases]]
        ages = days[is_new] * self.visit_age
        return Visits(self.users[is_new], ages, counts, since.astype(np.float32))


def extreme(pick: np.ufunc, owners: Array, values: Array, size: int) -> Array:
    """Return the least or the greatest of each owner's values; NEVER for one who has none."""
    result = np.full(size, NEVER, np.float32)
    result[owners] = values
    pick.at(result, owners, values)
    return result


@dataclass(frozen=True, eq=False)
class BacktestRules:
    """Who gets a list, what may be in it, and what is a hit."""

    rolling: Rolling
    target: tuple[str, ...] = ()
    filters: tuple[Filters, ...] = ()
    stock: "pd.Index[str] | None" = None

    def hits_among(self, events: Events) -> Events:
        return events.of_kinds(self.target).well_rated(self.filters)

    def outcomes(self, log: Events, window: Window, names: IdIndex) -> Matrix:
        """Return the pairs that are hits in the window."""
        return self.hits_among(log.between(*window)).reindexed(names).pairs()


@dataclass(frozen=True, eq=False)
class History:
    """A log as it stood at `start`, and what the rules make of it."""

    known: Events
    """The events before the start, unfiltered. Even its ids are only those that had occurred."""
    start: int
    rules: BacktestRules
    memos: dict[str, Memo[Any]] = field(default_factory=dict)
    """One for all the windows of a backtest, which can so share work."""

    @classmethod
    def of(cls, log: Events, start: int, rules: BacktestRules, memos: dict[str, Memo[Any]]) -> Self:
        untitled = replace(log, titles=None, genres=None, filtered_users=None, dropped={})
        return cls(untitled.between(-np.inf, start).compact(), start, rules, memos)

    def shared(self, name: str, size: int, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what `make` gives, reusing the last `size` results under that name."""
        memo: Memo[Value] = self.memos.setdefault(name, Memo(size))
        return memo.get(key, make)

    @property
    def horizon(self) -> int:
        return self.rules.rolling.horizon

    def earlier(self, horizons: int) -> Self:
        """Return the history of so many horizons before."""
        start = self.start - horizons * self.horizon
        return replace(self, known=self.known.between(-np.inf, start).compact(), start=start)

    @cached_property
    def key(self) -> str:
        """A hash that is equal wherever the same was known, whatever happened later."""
        rolling = self.rules.rolling.model_dump(exclude={"windows", "until", "closed"})
        filters = [each.model_dump(exclude_none=True) for each in self.rules.filters]
        return content_key(self.known.fingerprint, self.start, rolling, self.rules.target, filters)

    @cached_property
    def data(self) -> Interactions:
        """The pairs that pass the filters. The other properties use its rows and columns."""
        return filtered(self.known.interactions(), self.rules.filters)

    @cached_property
    def _events(self) -> Events:
        """The events of the pairs that pass the filters."""
        if not self.rules.filters:
            return self.known
        events = self.known.reindexed(self.data)
        return events.where(has_entries(self.data.matrix, events.users, events.items))

    @cached_property
    def recency(self) -> Recency:
        return Recency(self._events, self.data.matrix, self.rules.target, self.start, self.horizon)

    def recency_of(self, users: Array) -> Recency:
        """Return the recency of these users alone, with a row for each."""
        if np.array_equal(users, np.arange(self._events.shape[0])):
            return self.recency
        events = self._events.of_users(users)
        return Recency(events, events.pairs(), self.rules.target, self.start, self.horizon)

    @cached_property
    def owned(self) -> Matrix:
        """What each user already has, even if a filter hides it."""
        if self.rules.target:
            return self.known.of_kinds(self.rules.target).reindexed(self.data).pairs()
        return self.known.reindexed(self.data).pairs() if self.rules.filters else self.data.matrix

    @cached_property
    def excluded(self) -> Matrix:
        if self.rules.rolling.repeats:
            return Matrix(self.data.shape, dtype=np.float32)
        return self.owned

    @cached_property
    def recipients(self) -> Array:
        """Marks the users who get a list."""
        active = self.rules.rolling.active
        if not active:
            return np.ones(self.data.shape[0], bool)
        recent = self.known.between(self.start - active, self.start)
        seen = np.bincount(recent.users, minlength=self.known.shape[0]) > 0
        return np.asarray(seen[positions_in(self.data.user_ids, self.known.user_ids)])

    @cached_property
    def in_stock(self) -> Array | None:
        stock = self.rules.stock
        return None if stock is None else is_in(self.data.item_ids, stock)
