"""All that is known at a window's start. Models and signals get this, and never the log."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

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


@dataclass(frozen=True, eq=False)
class Terms:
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
    terms: Terms
    origin: str
    """Names the log that it was cut from, for memos. Nothing else may depend on it."""

    @classmethod
    def of(cls, log: Events, start: int, terms: Terms) -> Self:
        untitled = replace(log, titles=None, genres=None, filtered_users=None, dropped={})
        return cls(untitled.between(-np.inf, start).compact(), start, terms, log.fingerprint)

    @property
    def horizon(self) -> int:
        return self.terms.rolling.horizon

    def earlier(self, horizons: int) -> Self:
        start = self.start - horizons * self.horizon
        return replace(self, known=self.known.between(-np.inf, start).compact(), start=start)

    @cached_property
    def key(self) -> str:
        """Equal wherever the same was known, whatever a longer log holds after it."""
        return self._key(self.known.fingerprint, self.start)

    def memo_key(self, horizons_earlier: int = 0) -> str:
        """Like `key`, without reading any event; so it is equal only within one log."""
        return self._key(self.origin, self.start - horizons_earlier * self.horizon)

    def _key(self, events: str, start: int) -> str:
        terms = self.terms
        rolling = terms.rolling.model_dump(exclude={"windows", "until"})
        filters = [each.model_dump(exclude_none=True) for each in terms.filters]
        return content_key(events, start, rolling, terms.target, filters)

    @cached_property
    def data(self) -> Interactions:
        """The pairs that pass the filters. The other properties use its rows and columns."""
        return filtered(self.known.interactions(), self.terms.filters)

    @cached_property
    def recency(self) -> Recency:
        events = self.known
        if self.terms.filters:
            events = events.reindexed(self.data)
            events = events.where(has_entries(self.data.matrix, events.users, events.items))
        return Recency(events, self.terms.target, self.start, self.horizon)

    def owned(self, names: IdIndex) -> Matrix:
        """What each user already has, even if a filter hides it."""
        return self.known.of_kinds(self.terms.target).reindexed(names).pairs()

    @cached_property
    def excluded(self) -> Matrix:
        if self.terms.rolling.repeats:
            return Matrix(self.data.shape, dtype=np.float32)
        return self.owned(self.data)

    @cached_property
    def recipients(self) -> Array:
        """Marks the users who get a list."""
        active = self.terms.rolling.active or np.inf
        recent = self.known.between(self.start - active, self.start)
        seen = np.bincount(recent.users, minlength=self.known.shape[0]) > 0
        return np.asarray(seen[positions_in(self.data.user_ids, self.known.user_ids)])

    @cached_property
    def stocked(self) -> Array | None:
        stock = self.terms.stock
        return None if stock is None else is_in(self.data.item_ids, stock)
