"""What the times of past events say about users, items and pairs. Ages are in horizons."""

from functools import cached_property

import numpy as np

from recunc_core.arrays import Array, Arrays, Matrix, order_of, with_values
from recunc_core.data.events import Events
from recunc_core.data.windows import DAY

NEVER = 1000.0
"""The age of what has not happened."""
VISIT_FADING = 0.9
RECENCY_LABELS = {
    "times_bought": "Days on which the user took it",
    "bought_lately": "The same, recent days counting most",
    "bought_usually": "The same, over a longer time",
    "visits_with_it": "Share of the user's visits that had it",
    "since_bought": "Time since the user took it",
    "overdue": "That time, against the usual gap",
    "visits_without": "The user's visits since they took it",
    "latest_visits": "Share of the latest visits that had it",
    "visits_since_first": "Share of the visits since they first took it",
    "seen_lately": "Recent views and other events",
    "since_first": "Time since the user's first event",
    "since_last": "Time since the user's last event",
    "visits_1": "The user's visits in the last horizon",
    "visits_4": "The user's visits in the last 4 horizons",
    "visits_12": "The user's visits in the last 12 horizons",
    "visit_rate": "The user's visits a horizon",
    "new_lately": "New items that the user took lately",
    "share_quarter": "Users who took it in the last quarter horizon",
    "share_1": "Users who took it in the last horizon",
    "share_4": "Users who took it in the last 4 horizons",
    "rising": "The item's rise",
    "repeat_rate": "How often people take it again",
    "loyalty": "Share of its earlier buyers who are still at it",
}


class Recency:
    def __init__(self, events: Events, target: tuple[str, ...], now: int, horizon: int) -> None:
        assert events.times is not None
        self.pattern, self.shape = events.pairs(), events.shape
        self.users, self._starts_pair = events.users, events.starts_pair
        self.pairs = events.starts_pair.cumsum(dtype=np.int32) - 1
        self.ages = ((now - events.times) / horizon).astype(np.float32)
        # Several rows of one order, or several orders of one day, are one visit.
        visit = min(DAY, horizon // 4)
        self.visit_age = visit / horizon
        self.visits = ((now - 1 - events.times) // visit).astype(np.int32)
        self.is_target = events.is_of(target)
        targets = np.flatnonzero(self.is_target)
        is_new = np.ones(len(targets), bool)
        is_new[1:] = (np.diff(self.pairs[targets]) != 0) | (np.diff(self.visits[targets]) != 0)
        self.purchases = targets[is_new]

    def decayed(self, half_life: float, *, purchases: bool = True) -> Array:
        """For each pair, its purchases or its other events, each halved every `half_life`."""
        chosen = self.purchases if purchases else np.flatnonzero(~self.is_target)
        weights = np.exp2(-self.ages[chosen] / half_life)
        return np.bincount(self.pairs[chosen], weights, self.pattern.nnz).astype(np.float32)

    def as_matrix(self, values: Array) -> Matrix:
        return with_values(self.pattern, values)

    def buyers(self, within: float = np.inf) -> Array:
        """For each item, the users who took it at an age of at most `within`."""
        recent = self._since_bought <= min(within, NEVER - 1)
        return np.bincount(self.pattern.indices[recent], minlength=self.shape[1])

    def signals(self, users: Array, items: Array) -> Arrays:
        """For the pairs that the two broadcast to. A user's signals keep the shape of `users`."""
        rows, columns = (np.ravel(side) for side in np.broadcast_arrays(users, items))
        numbered = np.arange(1, self.pattern.nnz + 1, dtype=np.int32)
        places = Matrix((numbered, self.pattern.indices, self.pattern.indptr), shape=self.shape)
        found = places[rows, columns].reshape(items.shape) if len(rows) else items * 0
        is_asked = np.zeros(self.pattern.nnz + 1, bool)
        is_asked[found] = found > 0
        slots = is_asked.cumsum(dtype=np.int32)[found]
        return (
            {name: values[slots] for name, values in self._by_pair(is_asked[1:]).items()}
            | {name: values[users] for name, values in self._by_user.items()}
            | {name: values[items] for name, values in self._by_item.items()}
        )

    @cached_property
    def _counts(self) -> Array:
        return np.bincount(self.pairs[self.purchases], minlength=self.pattern.nnz).astype(np.int32)

    @cached_property
    def _since_bought(self) -> Array:
        return self._purchase_ages(np.minimum)

    @cached_property
    def _since_first_bought(self) -> Array:
        return self._purchase_ages(np.maximum)

    def _purchase_ages(self, pick: np.ufunc) -> Array:
        return _ages(pick, self.pairs[self.purchases], self.ages[self.purchases], self.pattern.nnz)

    @cached_property
    def _visits(self) -> tuple[Array, Array, Array]:
        """The user and the age of each visit, a user's latest first; and each event's visit."""
        span = np.int64(self.visits.max(initial=0) + 1)
        order = order_of(self.users * span + self.visits)
        visits = self.visits[order]  # the users were in order already
        is_new = (np.diff(self.users, prepend=-1) != 0) | (np.diff(visits, prepend=-1) != 0)
        of_events = np.empty(len(order), np.int32)
        of_events[order] = is_new.cumsum(dtype=np.int32) - 1
        return self.users[is_new], visits[is_new] * self.visit_age, of_events

    def _by_pair(self, asked: Array) -> Arrays:
        """For the marked pairs, after a first entry that stands for a pair with no event."""
        size, slots = int(asked.sum()), asked.cumsum(dtype=np.int32) - 1
        is_asked, owners = asked[self.pairs], self.users[self._starts_pair][asked]
        bought = self.purchases[is_asked[self.purchases]]
        seen, pairs = np.flatnonzero(is_asked & ~self.is_target), slots[self.pairs[bought]]

        def decayed(events: Array, half_life: float) -> Array:
            weights = np.exp2(-self.ages[events] / half_life)
            return np.bincount(slots[self.pairs[events]], weights, size).astype(np.float32)

        counts, since = self._counts[asked].astype(np.int64), self._since_bought[asked]
        gap = (self._since_first_bought[asked] - since) / np.maximum(counts - 1, 1)
        visitors, ages, of_events = self._visits
        usual_visits = np.bincount(visitors, np.exp2(-ages / 16), self.shape[0])[owners]
        usually = decayed(bought, 16)
        # Time counted in the user's own visits tells a lapsed habit from a lapsed user.
        visits = np.bincount(visitors, minlength=self.shape[0])
        latest = (visits.cumsum() - visits)[self.users[bought]]
        later = (of_events[bought] - latest).astype(np.float32)
        last, first = (_ages(pick, pairs, later, size) for pick in (np.minimum, np.maximum))
        every_visit = (1 - VISIT_FADING ** visits[owners]) / (1 - VISIT_FADING)
        known = {
            "times_bought": (counts, 0.0),
            "bought_lately": (decayed(bought, 2), 0),
            "bought_usually": (usually, 0),
            "visits_with_it": (usually / (usual_visits + 1), 0),
            "since_bought": (since, NEVER),
            "overdue": (np.where(counts > 1, since / np.maximum(gap, self.visit_age), 0), 0),
            "seen_lately": (decayed(seen, 1), 0),
            "visits_without": (last, NEVER),
            "latest_visits": (np.bincount(pairs, VISIT_FADING**later, size) / every_visit, 0),
            "visits_since_first": (counts / (first + 3), 0),
        }
        return {
            name: np.concatenate([[none], values], dtype=np.float32)
            for name, (values, none) in known.items()
        }

    @cached_property
    def _by_user(self) -> Arrays:
        (visitors, ages, _), users = self._visits, self.shape[0]
        first = _ages(np.maximum, self.users, self.ages, users)
        owners = self.users[self._starts_pair]
        newness = np.exp2(-self._since_first_bought / 4)
        return _single(
            {
                "since_first": first,
                "since_last": _ages(np.minimum, self.users, self.ages, users),
                **{f"visits_{n}": np.bincount(visitors, ages < n, users) for n in (1, 4, 12)},
                "visit_rate": np.bincount(visitors, minlength=users) / (first + 2),
                "new_lately": np.bincount(owners, newness, users),
            }
        )

    def _usual_buyers(self, horizons: int) -> Array:
        """For each item, its mean number of buyers a horizon: one who returns counts each time."""
        recent = self.purchases[self.ages[self.purchases] <= horizons]
        pairs, periods = self.pairs[recent], np.ceil(self.ages[recent])
        is_new = (np.diff(pairs, prepend=-1) != 0) | (np.diff(periods, prepend=-1) != 0)
        return np.bincount(self.pattern.indices[pairs[is_new]], minlength=self.shape[1]) / horizons

    @cached_property
    def _by_item(self) -> Arrays:
        quarter, last, four, ever = (self.buyers(age) for age in (0.25, 1, 4, np.inf))
        users = max(self.shape[0], 1)
        again = np.bincount(self.pattern.indices, self._counts > 1, self.shape[1])
        is_earlier = (self._since_first_bought > 2) & (self._counts > 0)
        earlier, still = (
            np.bincount(self.pattern.indices, marks, self.shape[1])
            for marks in (is_earlier, is_earlier & (self._since_bought <= 2))
        )
        return _single(
            {
                "share_quarter": quarter / users,
                "share_1": last / users,
                "share_4": four / users,
                "rising": (last + 1) / (self._usual_buyers(4) + 1),
                "repeat_rate": again / (ever + 5),
                "loyalty": still / (earlier + 10),
            }
        )


def _ages(pick: np.ufunc, owners: Array, ages: Array, size: int) -> Array:
    """The least or the greatest age of each owner's events."""
    result = np.full(size, NEVER, np.float32)
    result[owners] = ages
    pick.at(result, owners, ages)
    return result


def _single(signals: Arrays) -> Arrays:
    return {name: values.astype(np.float32) for name, values in signals.items()}
