"""All that is known at a window's start. Models and features get this, and never the log."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd

from recunc_core.arrays import Array, Matrix, has_entries
from recunc_core.data.events import Events
from recunc_core.data.filters import Filters, filtered
from recunc_core.data.ids import IdIndex, is_in, positions_in
from recunc_core.data.interactions import Interactions
from recunc_core.data.recency import Recency
from recunc_core.data.windows import Rolling, Window
from recunc_core.identity import content_key
from recunc_core.threads import Memo

Value = TypeVar("Value")
REMEMBERED_WINDOWS = 16
"""For results that are small, and that the next windows ask for again."""


@dataclass(frozen=True, eq=False)
class BacktestRules:
    """Who gets a list, what may be in it, and what is a hit."""

    rolling: Rolling
    target: tuple[str, ...] = ()
    filters: tuple[Filters, ...] = ()
    stock: "pd.Index[str] | None" = None

    def hits_among(self, events: Events) -> Events:
        events = events.of_kinds(self.target)
        for each in self.filters:
            events = events.where(each.well_rated(events.ratings, len(events)))
        return events

    def outcomes(self, log: Events, window: Window, names: IdIndex) -> Matrix:
        """The pairs that are hits in the window."""
        return self.hits_among(log.between(*window)).reindexed(names).pairs()


@dataclass(frozen=True, eq=False)
class History:
    known: Events
    """Before the start and the filters. Even its ids are only those that had occurred."""
    start: int
    rules: BacktestRules
    memos: dict[str, Memo[Any]] = field(default_factory=dict)
    """One for all the windows of a backtest, which can so share work."""

    @classmethod
    def of(cls, log: Events, start: int, rules: BacktestRules, memos: dict[str, Memo[Any]]) -> Self:
        untitled = replace(log, titles=None, genres=None, filtered_users=None, dropped={})
        return cls(untitled.between(-np.inf, start).compact(), start, rules, memos)

    def shared(self, name: str, size: int, key: Hashable, make: Callable[[], Value]) -> Value:
        """What `make` gives, unless it is among the last `size` results under that name."""
        memo: Memo[Value] = self.memos.setdefault(name, Memo(size))
        return memo.get(key, make)

    @property
    def horizon(self) -> int:
        return self.rules.rolling.horizon

    def earlier(self, horizons: int) -> Self:
        start = self.start - horizons * self.horizon
        return replace(self, known=self.known.between(-np.inf, start).compact(), start=start)

    @cached_property
    def key(self) -> str:
        """Equal wherever the same was known, whatever a longer log holds after it."""
        rolling = self.rules.rolling.model_dump(exclude={"windows", "until", "closed"})
        filters = [each.model_dump(exclude_none=True) for each in self.rules.filters]
        return content_key(self.known.fingerprint, self.start, rolling, self.rules.target, filters)

    @cached_property
    def data(self) -> Interactions:
        """The pairs that pass the filters. The other properties use its rows and columns."""
        return filtered(self.known.interactions(), self.rules.filters)

    @cached_property
    def _events(self) -> Events:
        """Those of the pairs that pass the filters."""
        if not self.rules.filters:
            return self.known
        events = self.known.reindexed(self.data)
        return events.where(has_entries(self.data.matrix, events.users, events.items))

    @cached_property
    def recency(self) -> Recency:
        return Recency(self._events, self.data.matrix, self.rules.target, self.start, self.horizon)

    def recency_of(self, users: Array) -> Recency:
        """With a row for each of these users alone."""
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
        if not (active := self.rules.rolling.active):
            return np.ones(self.data.shape[0], bool)
        recent = self.known.between(self.start - active, self.start)
        seen = np.bincount(recent.users, minlength=self.known.shape[0]) > 0
        return np.asarray(seen[positions_in(self.data.user_ids, self.known.user_ids)])

    @cached_property
    def in_stock(self) -> Array | None:
        stock = self.rules.stock
        return None if stock is None else is_in(self.data.item_ids, stock)
