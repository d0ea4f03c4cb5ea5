"""Who bought on which day. A visit is one user's target events of one day."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from recunc_core.arrays import Array, order_of
from recunc_core.data.events import Events
from recunc_core.data.windows import DAY, Window


@dataclass(frozen=True, eq=False)
class VisitLog:
    """Sorted by user and time. A visit has its first event's time, which no later event changes."""

    users: Array
    times: Array
    arrivals: Array
    """For each user, when they were first seen, with an event of any kind."""
    horizon: int

    @classmethod
    def of(cls, log: Events, targets: Events, horizon: int) -> Self:
        """Under a horizon of less than a day, a visit is that short."""
        assert log.times is not None
        assert targets.times is not None
        arrivals = np.full(log.shape[0], np.iinfo(np.int64).max)
        np.minimum.at(arrivals, log.users, log.times)
        days = targets.times // min(DAY, horizon)
        days -= days.min(initial=0)
        order = order_of(targets.users * (days.max(initial=0) + 1) + days)
        is_first = (np.diff(targets.users, prepend=-1) != 0) | (
            np.diff(days[order], prepend=-1) != 0
        )
        times = np.minimum.reduceat(targets.times[order], np.flatnonzero(is_first))
        return cls(targets.users[is_first], times, arrivals, horizon)

    @cached_property
    def sorted_times(self) -> Array:
        return np.sort(self.times)

    def came(self, window: Window) -> Array:
        """Marks the users who had a visit in it."""
        inside = (self.times >= window.start) & (self.times < window.end)
        return np.bincount(self.users[inside], minlength=len(self.arrivals)) > 0
